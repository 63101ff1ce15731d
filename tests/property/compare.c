// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "tests/property/compare.h"

#include <inttypes.h>

#include "tests/property/sequence.h"
#include "tests/property/wire.h"

#define compare_member(found, expected, member)                                    \
	require((found)->member == (expected)->member, #member " is %#x, not %#x", \
		(unsigned int)(found)->member, (unsigned int)(expected)->member)

static unsigned int statuses[IBV_WC_RNR_RETRY_EXC_ERR + 1];

unsigned int take_count_of(enum ibv_wc_status status)
{
	const unsigned int count = statuses[status];

	statuses[status] = 0;
	return count;
}

void compare_result(int found, int expected)
{
	if (found)
		note("  -> %s", strerror(found));
	require(found == expected, "the result is errno %d, not %d", found, expected);
}

static void compare_completion(const struct ibv_wc *found, const struct completion *due)
{
	const struct ibv_wc *expected = &due->wc;

	require(found->status == expected->status ||
			(due->may_time_out && found->status == IBV_WC_RETRY_EXC_ERR),
		"the status should be %s", ibv_wc_status_str(expected->status));
	compare_member(found, expected, qp_num);
	statuses[found->status]++;
	if (found->status)
		return;
	compare_member(found, expected, opcode);
	compare_member(found, expected, byte_len);
	compare_member(found, expected, wc_flags);
	compare_member(found, expected, src_qp);
	compare_member(found, expected, slid);
	if (found->wc_flags & (IBV_WC_WITH_IMM | IBV_WC_WITH_INV))
		compare_member(found, expected, imm_data);
}

static bool is_next(const struct stream *stream, const struct cq *cq, const struct ibv_wc *wc)
{
	if (stream->cq != cq || !stream->due.count || stream->due.at[0].wc.wr_id != wc->wr_id)
		return false;
	compare_completion(wc, &stream->due.at[0]);
	return true;
}

static void take(struct side *side, const struct cq *cq, const struct ibv_wc *wc)
{
	note("  -> #%" PRIu64 " %s", wc->wr_id, ibv_wc_status_str(wc->status));
	for (EACH(qp, side->qps)) {
		if (is_next(&qp->sends, cq, wc)) {
			reference_retire_send(qp);
			return;
		}
		if (is_next(&qp->receives, cq, wc)) {
			reference_retire_receive(side, qp->rq, &qp->receives);
			return;
		}
	}
	for (EACH(srq, side->srqs)) {
		if (is_next(&srq->receives, cq, wc)) {
			reference_retire_receive(side, &srq->rq, &srq->receives);
			return;
		}
	}
	fail_msg("#%" PRIu64 " is not the next of any queue", wc->wr_id);
}

static unsigned int count_in(const struct stream *stream, const struct cq *cq,
			     unsigned int *streams)
{
	*streams += stream->cq == cq && stream->due.count;
	return stream->cq == cq ? stream->due.count : 0;
}

static unsigned int count_due(const struct side *side, const struct cq *cq, unsigned int *streams)
{
	unsigned int due = 0;

	*streams = 0;
	for (EACH(qp, side->qps)) {
		due += count_in(&qp->sends, cq, streams);
		due += count_in(&qp->receives, cq, streams);
	}
	for (EACH(srq, side->srqs))
		due += count_in(&srq->receives, cq, streams);
	return due;
}

void compare_completions(struct side *side, struct cq *cq, bool some)
{
	unsigned int streams, due = count_due(side, cq, &streams);
	unsigned int wanted = some && streams == 1 ? 1 + pick(due) : due;
	struct ibv_wc wcs[4];
	const unsigned int batch = 1 + pick(COUNT_OF(wcs));

	note("poll CQ %s for %u of %u", NAME(side, cqs, cq), wanted, due);
	cq->must_poll = false;
	while (wanted) {
		int count;

		wait_until((count = ibv_poll_cq(cq->ibv, wanted < batch ? wanted : batch, wcs)));
		assert_in_range(count, 1, wanted);
		for (int i = 0; i < count; i++)
			take(side, cq, &wcs[i]);
		wanted -= count;
		due -= count;
	}
	if (!due && ibv_poll_cq(cq->ibv, 1, wcs))
		take(side, cq, wcs);
}

static void take_event(struct side *side)
{
	struct ibv_async_event event;
	unsigned int i = 0;

	assert_ok(ibv_get_async_event(side->context, &event));
	ibv_ack_async_event(&event);
	note("  -> event: %s", ibv_event_type_str(event.event_type));
	while (i < side->events.count && (side->events.at[i].type != event.event_type ||
					  side->events.at[i].object != event.element.qp))
		i++;
	require(i < side->events.count, "%s", "no such event is due");
	side->events.at[i] = side->events.at[--side->events.count];
}

static void take_cq_event(struct side *side)
{
	struct ibv_cq *ibv;
	struct cq *cq;

	assert_ok(ibv_get_cq_event(side->channel, &ibv, (void **)&cq));
	ibv_ack_cq_events(ibv, 1);
	note("  -> event on CQ %s", NAME(side, cqs, cq));
	require(cq->event_due, "%s", "no such event is due");
	cq->event_due = false;
}

static void await_events(struct side *side)
{
	while (side->events.count) {
		require(is_readable(side->context->async_fd, WAIT_LIMIT_MS), "no event '%s' came",
			ibv_event_type_str(side->events.at[0].type));
		take_event(side);
	}
	for (EACH(cq, side->cqs)) {
		while (cq->event_due) {
			require(is_readable(side->channel->fd, WAIT_LIMIT_MS),
				"no event came on CQ %s", NAME(side, cqs, cq));
			take_cq_event(side);
		}
	}
}

static void expect_no_events(struct side *side)
{
	if (is_readable(side->context->async_fd, 0))
		take_event(side);
	if (is_readable(side->channel->fd, 0))
		take_cq_event(side);
}

/* On a wire, a QP may have failed in the middle of a message. */
static bool has_known_psns(const struct qp *qp)
{
	return !has_wire() || qp->attr.qp_state != IBV_QPS_ERR;
}

/* The state and the PSN are what shows how far the driver has come. */
static void await_qp(struct qp *qp)
{
	const int mask = IBV_QP_STATE | IBV_QP_SQ_PSN;
	struct patience patience = { 0 };
	struct ibv_qp_init_attr init;
	struct ibv_qp_attr attr;

	do
		assert_ok(ibv_query_qp(qp->ibv, &attr, mask, &init));
	while ((attr.qp_state != qp->attr.qp_state || attr.sq_psn != qp->attr.sq_psn) &&
	       attr.qp_state != IBV_QPS_ERR && keep_waiting(&patience));
	require(attr.qp_state == qp->attr.qp_state &&
			(attr.sq_psn == qp->attr.sq_psn || !has_known_psns(qp)),
		"QP %u is in state %d at PSN %#x, not in state %d at %#x", qp->qpn, attr.qp_state,
		attr.sq_psn, qp->attr.qp_state, qp->attr.sq_psn);
}

static void compare_qp(struct qp *qp)
{
	const int mask =
		IBV_QP_STATE | IBV_QP_RQ_PSN | IBV_QP_QKEY | IBV_QP_DEST_QPN | IBV_QP_ACCESS_FLAGS;
	struct ibv_qp_init_attr init;
	struct ibv_qp_attr attr;

	assert_ok(ibv_query_qp(qp->ibv, &attr, mask, &init));
	compare_member(&attr, &qp->attr, qp_state);
	if (has_known_psns(qp))
		compare_member(&attr, &qp->attr, rq_psn);
	compare_member(&attr, &qp->attr, qkey);
	compare_member(&attr, &qp->attr, dest_qp_num);
	compare_member(&attr, &qp->attr, qp_access_flags);
}

static void compare_range(const struct side *side, struct range range)
{
	uint32_t at = range.offset;

	if (!memcmp(side->memory + at, side->expected + at, range.length))
		return;
	while (side->memory[at] == side->expected[at])
		at++;
	fail_msg("the byte at %p, offset %#x of side %s, is %#x, not %#x", side->memory + at, at,
		 side_name(side), side->memory[at], side->expected[at]);
}

static void compare_memory(struct side *side)
{
	while (side->undefined.count) {
		const struct range range = pop(side->undefined);

		memcpy(side->expected + range.offset, side->memory + range.offset, range.length);
	}
	compare_range(side, (struct range){ 0, INBOX_START });
	for (unsigned int slot = 0; slot < SLOTS; slot++)
		if (side->slots[slot] != SLOT_FILLED)
			compare_range(side, slot_range(slot));
}

void settle(void)
{
	reference_run();
	for (EACH(side, world.sides)) {
		await_events(side);
		for (EACH(cq, side->cqs))
			if (cq->must_poll)
				compare_completions(side, cq, false);
		for (EACH(qp, side->qps)) {
			if (qp->ibv && qp->touched)
				await_qp(qp);
			qp->touched = false;
		}
	}
	if (has_wire() && world.has_sent)
		drain_wire();
	world.has_sent = false;
	for (EACH(side, world.sides)) {
		expect_no_events(side);
		compare_memory(side);
	}
}

void compare_everything(void)
{
	for (EACH(side, world.sides)) {
		for (EACH(cq, side->cqs))
			if (cq->ibv)
				compare_completions(side, cq, false);
		for (EACH(qp, side->qps))
			if (qp->ibv)
				compare_qp(qp);
	}
	settle();
}
