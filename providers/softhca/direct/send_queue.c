// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Checks work requests and writes them into the send queue, or says why it cannot. */
#include "providers/softhca/check/check.h"
#include "providers/softhca/direct/direct.h"

#define KNOWN_FLAGS (SHCA_SEND_FENCE | SHCA_SEND_SIGNALED | SHCA_SEND_SOLICITED | SHCA_SEND_INLINE)

_Static_assert((int)SHCA_OP_SEND == IBV_WR_SEND &&
		       (int)SHCA_OP_FETCH_ADD == IBV_WR_ATOMIC_FETCH_AND_ADD,
	       "opcodes");
_Static_assert((int)SHCA_SEND_SIGNALED == IBV_SEND_SIGNALED &&
		       (int)SHCA_SEND_INLINE == IBV_SEND_INLINE,
	       "flags");

/* Opcodes that verbs has and softhca lacks. */
static bool is_unbuilt(u32 opcode)
{
	return opcode > SHCA_OP_SEND_INV && opcode < SHCA_OP_ATOMIC_WRITE;
}

int shca_refuse_sges(const struct softhca_qp *qp, long count)
{
	return shca_because(EINVAL, "num_sge is %ld, above the QP's max_send_sge of %u", count,
			    qp->cap.max_send_sge);
}

int shca_refuse_inline(const struct softhca_qp *qp, u64 length)
{
	return shca_because(EINVAL, "%llu inline bytes are above the QP's max_inline_data of %u",
			    length, qp->cap.max_inline_data);
}

shca_outlined static int refuse_state(const struct softhca_qp *qp)
{
	if (qp->verbs.qp.qp_type == IBV_QPT_XRC_RECV)
		return shca_because(EINVAL, "a QP of type XRC_RECV has no send queue");
	return shca_because(EINVAL, "the QP is in %s, not yet in RTS",
			    shca_state_name(shca_load(&qp->requester.record->state)));
}

shca_outlined static int refuse_opcode(const struct softhca_qp *qp, u32 opcode)
{
	if (!shca_op_suits(opcode, SHCA_QPT_RC))
		return shca_because(is_unbuilt(opcode) ? EOPNOTSUPP : EINVAL,
				    "the device has no opcode %u", opcode);
	return shca_because(EINVAL, "a %s QP cannot do %s", shca_qp_type_name(qp->requester.type),
			    shca_opcode_name(opcode));
}

struct search {
	u32 qpn;
	bool found;
};

static void match_send(void *argument, struct shca_cq_slot slot)
{
	struct search *search = argument;

	if (slot.cqe->qpn == search->qpn && !(slot.cqe->opcode & SHCA_WC_RECV) &&
	    !(slot.cqe->flags & SHCA_CQE_VOID))
		search->found = true;
}

static bool has_unpolled_completion(struct softhca_qp *qp)
{
	struct softhca_cq *cq = to_softhca_cq(qp->verbs.qp.send_cq);
	struct search search = { qp->requester.qpn, false };

	shca_lock_cq(cq);
	shca_cq_for_each_entry(&cq->ring, match_send, &search);
	shca_unlock_cq(cq);
	return search.found;
}

/*
 * Requests that took the fast path have no WQE, so only those from the driver's head on are looked
 * at.
 */
static bool has_signalled_request(const struct softhca_qp *qp)
{
	const struct shca_qp_record *record = qp->requester.record;
	u32 pending = qp->tail - qp->requester.head;

	if (shca_doorbell_owner(shca_load_acquire(&record->doorbell)) != SHCA_SQ_PROVIDER)
		pending = qp->tail - shca_load(&record->head);
	for (u32 i = 1; i <= min_t(u32, pending, qp->cap.max_send_wr); i++)
		if (shca_send_entry(&qp->requester, qp->tail - i)->flags & SHCA_SEND_SIGNALED)
			return true;
	return false;
}

shca_outlined static int refuse_full(struct softhca_qp *qp, u32 count)
{
	u32 size = qp->cap.max_send_wr;
	bool running;

	if (!shca_verb_is_unexplained(ENOMEM))
		return ENOMEM;
	if (!size)
		return shca_because(ENOMEM, "the QP was created with a max_send_wr of 0");
	if (count > size)
		return shca_because(ENOMEM, "the batch is longer than the QP's max_send_wr of %u",
				    size);

	/* In the order in which a request moves on, so that none slips between two looks. */
	running = has_signalled_request(qp);
	if (has_unpolled_completion(qp) || shca_sq_used(qp) + count <= size)
		return shca_because(
			ENOMEM,
			"the send queue is full: its %u requests keep their places until the send CQ is polled",
			size);
	if (running)
		return shca_because(
			ENOMEM,
			"the send queue is full: none of its %u requests has a completion yet",
			size);
	return shca_because(
		ENOMEM,
		"the send queue is full of %u unsignalled requests: only polling the completion of one with IBV_SEND_SIGNALED frees their places",
		size);
}

static int check_bind(const struct ibv_send_wr *wr)
{
	const struct ibv_mw_bind_info *info = &wr->bind_mw.bind_info;
	const struct ibv_mw *mw = wr->bind_mw.mw;

	if (!mw || (!info->mr && info->length))
		return shca_because(EINVAL, "the bind names no %s", mw ? "region" : "window");
	if ((mw->type == IBV_MW_TYPE_1) != !!(wr->send_flags & SHCA_SEND_TYPE_1))
		return shca_because(
			EINVAL,
			"ibv_bind_mw binds windows of type 1, and a posted request those of type 2");
	return 0;
}

shca_inline int check_inline(const struct softhca_qp *qp, const struct ibv_send_wr *wr)
{
	u64 length = 0;

	if (shca_op_has_response(wr->opcode))
		return shca_because(EINVAL, "%s cannot have IBV_SEND_INLINE",
				    shca_opcode_name(wr->opcode));
	for (int i = 0; i < wr->num_sge; i++)
		length += wr->sg_list[i].length;
	return length > qp->cap.max_inline_data ? shca_refuse_inline(qp, length) : 0;
}

shca_inline bool is_inline(const struct ibv_send_wr *wr)
{
	return (wr->send_flags & IBV_SEND_INLINE) || (int)wr->opcode == SHCA_OP_ATOMIC_WRITE;
}

shca_inline int check_request(const struct softhca_qp *qp, const struct ibv_send_wr *wr)
{
	if (qp->requester.type == SHCA_QPT_UD && unlikely(!wr->wr.ud.ah))
		return shca_because(EINVAL, "a datagram needs an address handle");
	if (unlikely(shca_op_is_local(wr->opcode)))
		return wr->opcode == IBV_WR_BIND_MW ? check_bind(wr) : 0;
	if (unlikely((u32)wr->num_sge > qp->cap.max_send_sge))
		return shca_refuse_sges(qp, wr->num_sge);
	return is_inline(wr) ? check_inline(qp, wr) : 0;
}

int shca_check_batch(struct softhca_qp *qp, const struct ibv_send_wr *wr, u32 count)
{
	u32 room = qp->cap.max_send_wr - shca_sq_used(qp);
	int err = 0;

	if (unlikely(shca_load(&qp->requester.record->state) < SHCA_QPS_RTS))
		return refuse_state(qp);
	for (u32 i = 0; i < count && !err; i++, wr = wr->next) {
		if (unlikely(!shca_op_suits(wr->opcode, qp->requester.type)))
			return refuse_opcode(qp, wr->opcode);
		err = unlikely(i == room) ? refuse_full(qp, count) : check_request(qp, wr);
	}
	return err;
}

shca_inline void encode_inline(struct shca_send_wqe *wqe, const struct ibv_sge *sge, int count)
{
	u32 length = 0;

	for (int i = 0; i < count; length += sge[i++].length)
		if (sge[i].length)
			shca_move((u8 *)wqe->sge + length, (void *)(uintptr_t)sge[i].addr,
				  sge[i].length);
	wqe->flags |= SHCA_SEND_INLINE;
	wqe->count = length;
}

/* Empty entries are left out, with whatever key they have, as on mlx5. */
shca_inline void encode_list(struct shca_send_wqe *wqe, const struct ibv_sge *sge, int count)
{
	u32 used = 0;

	for (int i = 0; i < count; i++)
		if (likely(sge[i].length))
			wqe->sge[used++] =
				(struct shca_sge){ sge[i].addr, sge[i].length, sge[i].lkey };
	/* mlx5 gives an atomic one word, however long its entry says that the buffer is. */
	if (shca_op_is_atomic(wqe->opcode) && used && wqe->sge[0].length >= sizeof(u64)) {
		wqe->sge[0].length = sizeof(u64);
		used = 1;
	}
	wqe->count = used;
}

/* Everything but the data. */
shca_inline void encode_header(const struct softhca_qp *qp, struct shca_send_wqe *wqe,
			       const struct ibv_send_wr *wr, u8 opcode)
{
	wqe->opcode = opcode;
	wqe->flags = (wr->send_flags & KNOWN_FLAGS) | qp->signal_flag;
	/* A key to invalidate shares its place with immediate data. */
	wqe->imm = shca_op_has_imm(opcode) || opcode == SHCA_OP_SEND_INV ||
				   opcode == SHCA_OP_LOCAL_INV ?
			   wr->imm_data :
			   0;
	if (shca_op_is_atomic(opcode)) {
		wqe->remote.addr = wr->wr.atomic.remote_addr;
		wqe->remote.compare_add = wr->wr.atomic.compare_add;
		wqe->remote.swap = wr->wr.atomic.swap;
		wqe->key = wr->wr.atomic.rkey;
	} else if (!shca_op_is_send(opcode) && !shca_op_is_local(opcode)) {
		wqe->remote.addr = wr->wr.rdma.remote_addr;
		wqe->key = wr->wr.rdma.rkey;
	}
}

static void encode_destination(const struct softhca_qp *qp, struct shca_send_wqe *wqe,
			       const struct ibv_send_wr *wr)
{
	if (qp->verbs.qp.qp_type == IBV_QPT_XRC_SEND)
		wqe->dest_qpn = wr->qp_type.xrc.remote_srqn & SHCA_QPN_MASK;
	if (qp->requester.type != SHCA_QPT_UD)
		return;
	wqe->av = to_softhca_ah(wr->wr.ud.ah)->av;
	wqe->dest_qpn = wr->wr.ud.remote_qpn & SHCA_QPN_MASK;
	wqe->key = wr->wr.ud.remote_qkey;
}

/* Only the key's tag is the program's to choose. */
static void encode_bind(struct shca_send_wqe *wqe, const struct ibv_send_wr *wr)
{
	const struct ibv_mw_bind_info *info = &wr->bind_mw.bind_info;
	const struct ibv_mw *mw = wr->bind_mw.mw;

	wqe->mw_key = (mw->rkey & ~SHCA_KEY_TAG_MASK) | (wr->bind_mw.rkey & SHCA_KEY_TAG_MASK);
	wqe->key = info->mr ? info->mr->lkey : 0;
	wqe->bind.iova = info->addr;
	wqe->bind.length = info->length;
	wqe->bind.access = info->mw_access_flags;
}

static void encode_data(struct shca_send_wqe *wqe, const struct ibv_send_wr *wr)
{
	if (shca_op_is_local(wqe->opcode)) {
		wqe->count = 0;
		if (wqe->opcode == SHCA_OP_BIND_MW)
			encode_bind(wqe, wr);
	} else if (is_inline(wr)) {
		encode_inline(wqe, wr->sg_list, wr->num_sge);
	} else {
		encode_list(wqe, wr->sg_list, wr->num_sge);
	}
}

static int enqueue(struct softhca_qp *qp, const struct ibv_send_wr *wr)
{
	struct shca_send_wqe *wqe = shca_send_entry(&qp->requester, qp->tail);
	int err = shca_check_batch(qp, wr, 1);

	if (err)
		return err;
	encode_header(qp, wqe, wr, wr->opcode);
	encode_destination(qp, wqe, wr);
	encode_data(wqe, wr);
	if (unlikely(qp->checked))
		shca_check_send(qp, wqe, wr->wr_id);
	qp->wr_ids[qp->tail++ & qp->requester.mask] = wr->wr_id;
	return 0;
}

shca_folded int shca_post_through_queue(struct softhca_qp *qp, struct ibv_send_wr *wr,
					struct ibv_send_wr **bad)
{
	int err = 0;

	while (wr && !err) {
		err = enqueue(qp, wr);
		if (!err)
			wr = wr->next;
	}
	if (err)
		*bad = wr;
	if (qp->requester.head != qp->tail)
		shca_submit(qp);
	shca_unlock(&qp->sq_lock);
	return err;
}
