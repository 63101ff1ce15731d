// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include <inttypes.h>
#include <sys/param.h>

#include "tests/property/paths.h"
#include "tests/property/steps.h"

#define MAX_LIST 4
/*
 * What a longer message does can depend on the size of packets: if only its last one is refused,
 * or if its first one fails the QP that is sending it.
 */
#define ONE_PACKET (64 * KIB)

static const struct range local_area = { LOCAL_START, LONG_MESSAGE };
static const struct range target_area = { TARGET_START, LONG_MESSAGE };
static uint64_t last_id;

struct draft {
	struct ibv_send_wr wr;
	struct ibv_sge sge[MAX_SGE + 1];
};

static struct range intersect(struct range a, struct range b)
{
	const uint32_t start = MAX(a.offset, b.offset);
	const uint32_t end = MIN(a.offset + a.length, b.offset + b.length);

	return (struct range){ start, end > start ? end - start : 0 };
}

/* Lengths crowd around those at which the product changes its ways. */
static uint32_t pick_length(uint32_t longest)
{
	const uint32_t edge = one_of(1, 8, 16, 24, 32, 32, 64, 256, 512, 1024, 4096, 64 * KIB);
	const uint32_t length = chance(50) ? edge - 1 + pick(3) : pick(200);

	return chance(3) ? pick(longest + 1) : MIN(longest, length);
}

static uint32_t pick_wrong_key(struct side *side)
{
	const struct region *other = pick_where(pick_from(world.sides)->regions, true);
	const struct window *window = pick_where(side->windows, true);

	return one_of(side->former_key, side->former_key, JUNK_KEY, other ? other->key : 0,
		      window ? window->key : 0);
}

/* Names bytes of "area" through a key that grants "granted" at "iova", or now and then fails to. */
static struct ibv_sge aim(struct side *side, uint32_t key, uint64_t iova, struct range granted,
			  struct range area, uint32_t length)
{
	const struct range room = intersect(granted, area);
	struct ibv_sge sge = { iova + room.offset - granted.offset, MIN(length, room.length), key };
	const uint32_t slack = room.length - sge.length;

	sge.addr += one_of(0, slack, pick(slack + 1), pick(slack + 1));
	if (!errs())
		return sge;
	/* A receive may be used only in part, so one that is too long must still start in its slot.
	 */
	if (chance(40) && room.offset + room.length == granted.offset + granted.length)
		sge.addr = iova + granted.length - sge.length + 1;
	else if (chance(30))
		sge.addr = iova - 1;
	else
		sge.lkey = pick_wrong_key(side);
	return sge;
}

static struct region *pick_region(struct side *side, const struct domain *pd, struct range area)
{
	const bool careless = errs();

	return pick_where(
		side->regions,
		intersect(it->range, area).length >= MIN(area.length / 2, 4 * KIB) &&
			(careless || (it->pd == pd && (it->access & IBV_ACCESS_LOCAL_WRITE))));
}

static struct ibv_sge pick_bytes(struct side *side, const struct domain *pd, struct range area,
				 uint32_t length)
{
	const struct region *region = pick_region(side, pd, area);

	if (!region)
		return (struct ibv_sge){ (uintptr_t)side->memory + area.offset, length, JUNK_KEY };
	return aim(side, region->key, region->iova, region->range, area, length);
}

static struct ibv_sge pick_remote_bytes(struct qp *peer, uint32_t length)
{
	const bool careless = chance(5);
	const struct window *window =
		pick_where(peer->side->windows, it->range.length && (careless || it->bound) &&
							(careless || it->qpn == peer->qpn ||
							 it->ibv->type == IBV_MW_TYPE_1));

	if (window && chance(50))
		return aim(peer->side, window->key, window->iova, window->range, target_area,
			   length);
	return pick_bytes(peer->side, peer->pd, chance(95) ? target_area : slot_range(pick(4)),
			  length);
}

static int pick_count(unsigned int max_sge)
{
	if (errs())
		return (int)max_sge + 1;
	return chance(65) ? 1 : (int)pick(max_sge + 1);
}

static void note_list(const struct ibv_sge *sge, int count)
{
	for (int i = 0; i < count; i++)
		note("    %#" PRIx64 "+%u, key %#x", sge[i].addr, sge[i].length, sge[i].lkey);
}

static bool post_receive(struct qp *qp)
{
	struct ibv_sge sge[MAX_SGE + 1];
	struct ibv_recv_wr wr = { ++last_id, NULL, sge, pick_count(qp->rq->max_sge) }, *bad = NULL;
	unsigned int slot = chance(30) ? SLOTS - 1 : 0;
	struct range part;
	int result;

	for (int tries = 0; qp->side->slots[slot] != SLOT_FREE; slot = (slot + 1) % SLOTS)
		if (++tries == SLOTS)
			return false;
	part = slot_range(slot);
	part.length /= MAX(wr.num_sge, 1);
	for (int i = 0; i < wr.num_sge; i++, part.offset += part.length)
		sge[i] =
			pick_bytes(qp->side, qp->rq->pd, part,
				   chance(i + 1 < wr.num_sge ? 40 : 95) ? part.length :
									  pick_length(part.length));

	if (world.stalled && foresee(reference_post_recv(qp->side, qp->rq, &wr, slot)).ambiguous) {
		move_to(world.stalled, IBV_QPS_ERR);
		return false;
	}
	note("post receive #%" PRIu64 " for QP %u", wr.wr_id, qp->qpn);
	note_list(sge, wr.num_sge);
	if (qp->srq && !errs()) {
		result = ibv_post_srq_recv(qp->srq->ibv, &wr, &bad);
		compare_result(result, reference_post_recv(qp->side, qp->rq, &wr, slot));
	} else {
		result = ibv_post_recv(qp->ibv, &wr, &bad);
		compare_result(result, qp->srq || is_xrc_initiator(qp) ||
						       qp->attr.qp_state == IBV_QPS_RESET ?
					       EINVAL :
					       reference_post_recv(qp->side, qp->rq, &wr, slot));
	}
	assert_ptr_equal(bad, result ? &wr : NULL);
	reference_flush_receives(qp);
	return !result;
}

/* For the requests or receives that are drafted next. */
static void pick_xrc_srq(struct qp *qp)
{
	struct srq *srq = is_xrc_target(qp) ? pick_where(qp->side->srqs, is_xrc_srq(it)) : NULL;

	if (srq)
		reference_borrow(qp, srq);
}

void step_post_recv(struct qp *qp)
{
	if (qp->srq && !qp->srq->ibv)
		return;
	/* A stalled sender goes on at once, and might take the first before the second is there. */
	while (post_receive(qp) && !world.stalled && chance(60))
		continue;
}

static uint32_t pick_window_key(struct qp *qp)
{
	const struct window *window =
		pick_where(qp->side->windows,
			   it->bound && it->qpn == qp->qpn && it->ibv->type == IBV_MW_TYPE_2);

	return window && chance(90) ? window->key : 0;
}

static bool draft_bind(struct qp *qp, struct ibv_send_wr *wr, enum ibv_mw_type type)
{
	const bool careless = errs();
	const struct window *window = pick_where(
		qp->side->windows, careless || (it->ibv->type == type && it->pd == qp->pd &&
						(type == IBV_MW_TYPE_1 || !it->bound)));
	const struct region *region = pick_region(qp->side, qp->pd, target_area);
	struct ibv_mw_bind_info *info = &wr->bind_mw.bind_info;
	struct ibv_sge bytes;

	if (!window || !region)
		return false;
	bytes = aim(qp->side, 0, region->iova, region->range, target_area,
		    chance(10) ? 0 : 1 + pick(LONG_MESSAGE));
	*info = (struct ibv_mw_bind_info){ region->ibv, bytes.addr, bytes.length,
					   chance(80) ? REMOTE_ACCESS : pick(16) & REMOTE_ACCESS };
	if (chance(type == IBV_MW_TYPE_2 ? 30 : 3))
		info->mw_access_flags |= IBV_ACCESS_ZERO_BASED;
	wr->opcode = IBV_WR_BIND_MW;
	wr->bind_mw.mw = window->ibv;
	wr->bind_mw.rkey = ibv_inc_rkey(type == IBV_MW_TYPE_1 ? window->ibv->rkey : window->key);
	note("    window %#x onto %#" PRIx64 "+%u of %#x, access %#x", wr->bind_mw.rkey, bytes.addr,
	     bytes.length, region->key, info->mw_access_flags);
	return true;
}

/* Sets the request's own memory, to at most that many bytes. Returns how many it has. */
static uint32_t draft_data(struct qp *qp, struct draft *draft, uint32_t length)
{
	struct ibv_send_wr *wr = &draft->wr;
	const bool by_pointer =
		(wr->send_flags & IBV_SEND_INLINE) || wr->opcode == IBV_WR_ATOMIC_WRITE;
	uint32_t total = 0;

	wr->sg_list = draft->sge;
	wr->num_sge = pick_count(qp->cap.max_send_sge);
	if (!wr->num_sge && length && chance(80))
		wr->num_sge = 1;
	for (int i = 0; i < wr->num_sge; i++) {
		const uint32_t part =
			i + 1 < wr->num_sge ? pick(length - total + 1) : length - total;
		/* Apart, so that a response does not overwrite itself. */
		const uint32_t share = local_area.length / wr->num_sge;
		const struct range area = { local_area.offset + i * share, share };

		if (by_pointer)
			draft->sge[i] =
				(struct ibv_sge){ (uintptr_t)qp->side->memory + pick(SLOT_SIZE),
						  part, JUNK_KEY };
		else
			draft->sge[i] = pick_bytes(qp->side, qp->pd, area, part);
		total += draft->sge[i].length;
	}
	note_list(draft->sge, wr->num_sge);
	return total;
}

static void draft_atomic(struct qp *peer, struct ibv_send_wr *wr, struct ibv_sge remote)
{
	const uint8_t *word = reference_remote_bytes(peer, remote, IBV_ACCESS_REMOTE_ATOMIC);

	wr->wr.atomic.rkey = remote.lkey;
	fill_at_random((uint8_t *)&wr->wr.atomic.swap, sizeof(uint64_t));
	fill_at_random((uint8_t *)&wr->wr.atomic.compare_add, sizeof(uint64_t));
	if (word && remote.length == sizeof(uint64_t) && chance(50))
		memcpy(&wr->wr.atomic.compare_add, word, sizeof(uint64_t));
}

static void draft_one_sided(struct qp *qp, struct qp *peer, struct draft *draft, uint32_t length)
{
	struct ibv_send_wr *wr = &draft->wr;
	struct ibv_sge remote = pick_remote_bytes(peer, length);

	if (is_one_word(wr->opcode) && !errs())
		remote.addr &= ~7ULL;
	draft_data(qp, draft, remote.length);
	note("    remote %#" PRIx64 ", key %#x", remote.addr, remote.lkey);
	wr->wr.rdma.remote_addr = remote.addr;
	wr->wr.rdma.rkey = remote.lkey;
	if (is_atomic(wr->opcode))
		draft_atomic(peer, wr, remote);
}

static void draft_destination(struct qp *qp, const struct qp *peer, struct ibv_send_wr *wr)
{
	const bool global = world.two_hosts ? peer->side != qp->side : chance(50);
	const enum address address = errs() ? ADDRESS_NOWHERE :
				     global ? ADDRESS_GLOBAL :
					      ADDRESS_LOCAL;

	wr->wr.ud.ah = qp->side->addresses[address];
	wr->wr.ud.remote_qpn = peer->qpn + errs();
	wr->wr.ud.remote_qkey = chance(15) ? OWN_QKEY : (uint32_t)QKEY + errs();
	note("    to QP %u by address %d, Q_Key %#x", wr->wr.ud.remote_qpn, address,
	     wr->wr.ud.remote_qkey);
}

static enum ibv_wr_opcode pick_opcode(struct qp *qp, struct qp *peer, uint32_t *key)
{
	for (;;) {
		const enum ibv_wr_opcode opcode = one_of(
			pick(IBV_WR_TSO + 1), pick(IBV_WR_TSO + 1), pick(IBV_WR_TSO + 1),
			one_of(IBV_WR_SEND, IBV_WR_SEND, IBV_WR_RDMA_WRITE, IBV_WR_ATOMIC_WRITE));

		*key = pick(1U << 31);
		if (opcode == IBV_WR_LOCAL_INV || opcode == IBV_WR_SEND_WITH_INV)
			*key = pick_window_key(opcode == IBV_WR_LOCAL_INV ? qp : peer);
		if (*key && reference_suits(opcode, qp->type))
			return opcode;
		if (errs()) {
			*key = pick_wrong_key(opcode == IBV_WR_LOCAL_INV ? qp->side : peer->side);
			return opcode;
		}
	}
}

static uint32_t pick_message_length(const struct qp *qp, const struct ibv_send_wr *wr)
{
	if (is_one_word(wr->opcode))
		return errs() ? one_of(0, 4, 16) : sizeof(uint64_t);
	if (wr->send_flags & IBV_SEND_INLINE)
		return pick_length(qp->cap.max_inline_data + errs());
	if (qp->type == IBV_QPT_UD)
		return pick_length(MTU + errs());
	if (wr->opcode == IBV_WR_RDMA_WRITE_WITH_IMM || wr->opcode == IBV_WR_SEND_WITH_INV ||
	    (qp->type == IBV_QPT_UC && qp->attr.dest_qp_num == qp->qpn))
		return pick_length(ONE_PACKET);
	return pick_length(LONG_MESSAGE);
}

static void draft_request(struct qp *qp, struct qp *peer, struct draft *draft)
{
	struct ibv_send_wr *wr = &draft->wr;

	*wr = (struct ibv_send_wr){ .wr_id = ++last_id };
	if (chance(25))
		pick_xrc_srq(peer);
	wr->opcode = pick_opcode(qp, peer, &wr->invalidate_rkey);
	wr->send_flags = (chance(70) || is_local(wr->opcode) ? IBV_SEND_SIGNALED : 0) |
			 (chance(20) ? IBV_SEND_SOLICITED : 0) | (chance(5) ? IBV_SEND_FENCE : 0) |
			 (chance(has_response(wr->opcode) ? 1 : 20) ? IBV_SEND_INLINE : 0);
	note("  #%" PRIu64 ": opcode %d, flags %#x, immediate or key %#x", wr->wr_id, wr->opcode,
	     wr->send_flags, wr->invalidate_rkey);

	if (wr->opcode == IBV_WR_BIND_MW && !draft_bind(qp, wr, IBV_MW_TYPE_2)) {
		note("    no window is free, so it is a SEND");
		wr->opcode = IBV_WR_SEND;
	}
	if (is_send(wr->opcode))
		draft_data(qp, draft, pick_message_length(qp, wr));
	else if (!is_local(wr->opcode))
		draft_one_sided(qp, peer, draft, pick_message_length(qp, wr));
	if (qp->type == IBV_QPT_UD)
		draft_destination(qp, peer, wr);
	if (is_xrc_initiator(qp)) {
		wr->qp_type.xrc.remote_srqn = (peer->srq ? peer->srq->number : 0) + errs();
		note("    to SRQ %u", wr->qp_type.xrc.remote_srqn);
	}
}

static int post_to_reference(struct qp *qp, struct ibv_send_wr *list, struct ibv_send_wr **refused)
{
	int err = 0;

	while (list && !(err = reference_post_send(qp, list, false)))
		list = list->next;
	*refused = list;
	return err;
}

/* Drops requests from the end until the list has one right result. Fails if none is left. */
static bool make_unambiguous(struct qp *qp, struct draft *drafts, unsigned int count)
{
	struct ibv_send_wr *refused;
	struct outlook outlook;

	while ((outlook = foresee(post_to_reference(qp, &drafts[0].wr, &refused))).ambiguous) {
		note("  but without #%" PRIu64, drafts[--count].wr.wr_id);
		if (!count)
			return false;
		drafts[count - 1].wr.next = NULL;
	}
	suit_timeout(qp, outlook);
	return true;
}

/* These calls post all of a list or nothing. */
static void post_by_builders(struct qp *qp, struct ibv_send_wr *list)
{
	const unsigned int queued = qp->sq.count, posted = qp->posted;
	struct ibv_qp_ex *ex = build_list(qp, list);
	struct ibv_send_wr *refused;
	int expected;

	if (errs()) {
		note("  by ibv_wr_abort()");
		ibv_wr_abort(ex);
		return;
	}
	note("  by ibv_wr_complete()");
	expected = post_to_reference(qp, list, &refused);
	if (expected) {
		qp->sq.count = queued;
		qp->posted = posted;
	}
	compare_result(ibv_wr_complete(ex), expected);
}

static void post_list(struct qp *qp, struct ibv_send_wr *list)
{
	struct ibv_send_wr *bad = NULL, *refused;
	const bool idle = !qp->sq.count;

	begin_post();
	if (can_build(qp, list) && chance(70)) {
		post_by_builders(qp, list);
	} else {
		const int expected = post_to_reference(qp, list, &refused);

		compare_result(ibv_post_send(qp->ibv, list, &bad), expected);
		assert_ptr_equal(bad, refused);
	}
	reference_run();
	if (idle)
		end_post();
}

void step_post_send(struct qp *qp)
{
	struct qp *peer = reference_peer(qp);
	const unsigned int count = chance(60) ? 1 : 1 + pick(MAX_LIST);
	struct draft drafts[MAX_LIST] = { 0 };

	if (!peer)
		peer = pick_partner(qp);
	pick_xrc_srq(peer);
	if (!world.stalled && peer->rq->posted.count < count && chance(80))
		step_post_recv(peer);
	if (qp->posted - qp->retired + count > qp->cap.max_send_wr && chance(85))
		compare_completions(qp->side, qp->sends.cq, false);

	note("post to QP %u", qp->qpn);
	for (unsigned int i = 0; i < count; i++) {
		draft_request(qp, peer, &drafts[i]);
		drafts[i].wr.next = i + 1 < count ? &drafts[i + 1].wr : NULL;
	}
	if (make_unambiguous(qp, drafts, count))
		post_list(qp, &drafts[0].wr);
	else if (chance(30))
		move_to(qp, IBV_QPS_ERR);
}

void step_bind(struct qp *qp)
{
	struct ibv_send_wr wr = { .wr_id = ++last_id, .send_flags = IBV_SEND_SIGNALED };
	struct ibv_mw_bind bind = { .wr_id = wr.wr_id, .send_flags = wr.send_flags };
	struct ibv_mw *mw;
	int expected;

	note("bind #%" PRIu64 " on QP %u, if there is a window", wr.wr_id, qp->qpn);
	if (!draft_bind(qp, &wr, IBV_MW_TYPE_1))
		return;
	mw = wr.bind_mw.mw;
	bind.bind_info = wr.bind_mw.bind_info;
	if (mw->type != IBV_MW_TYPE_1)
		expected = EINVAL;
	else
		expected = mw->pd == bind.bind_info.mr->pd ? reference_post_send(qp, &wr, true) :
							     EPERM;
	compare_result(ibv_bind_mw(qp->ibv, mw, &bind), expected);
}
