// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * A requester's link. Where nothing is to delay, lose or capture its packets, the link is instant:
 * the responder takes each chunk straight from the requester's memory, and answers within the call.
 * Any other chunk is copied into a burst, which crosses the fabric in its own time.
 */
#include "drivers/common/engine/inject.h"
#include "drivers/common/engine/internal.h"
#include "drivers/common/fabric/lanes.h"
#include "drivers/common/management/management.h"
#include "drivers/common/verbs/chaos.h"

/* Any older post has waited for more than our wake-up, or comes from another clock. */
#define MAX_POST_AGE (200 * SHCA_MICROSECOND)

/* ---- The instant link ---- */

static enum shca_verdict deliver(struct shca_qp *qp, struct shca_qp *target,
				 const struct shca_chunk *chunk, struct shca_chunk *answer,
				 struct shca_cause *cause)
{
	const struct shca_origin origin = { .sender = qp, .blocked_since = qp->sq.blocked_since };
	const struct shca_responder *responder = &target->responder;
	enum shca_verdict verdict;

	if (!shca_route_passes(qp->endpoint.adapter, &target->endpoint, shca_chunk_packets(chunk),
			       cause))
		return SHCA_DROPPED;
	/* This link repeats nothing, so a PSN that is not the next is wrong, and no duplicate. */
	if (qp->type == SHCA_QPT_RC && !shca_is_in_sequence(responder, chunk->psn, chunk->first)) {
		shca_psns_differ(chunk->psn, shca_expected_psn(responder), responder->keys, cause);
		shca_explain_arrival(target, qp, chunk, NULL, cause);
		return SHCA_DROPPED;
	}
	verdict = shca_qp_deliver(target, &origin, chunk, answer, cause);
	if (verdict != SHCA_NAK_RNR || qp->type != SHCA_QPT_RC)
		return verdict;

	/* Pairs with shca_rq_post(): the next attempt sees a new receive, or its poster rings. */
	if (!shca_exchange(&target->rq->ring.header->wanted, 1))
		verdict = shca_qp_deliver(target, &origin, chunk, answer, cause);
	if (verdict == SHCA_NAK_RNR) {
		list_add_tail(&qp->sq.in_waiters, &target->rq->waiters);
		qp->sq.awaits_srq = target->srq;
	}
	return verdict;
}

/* Whether a request on an InfiniBand port is from QP 0 or 1, or for QP 1. */
static bool is_mad(const struct shca_qp *qp, const struct shca_send_wqe *wqe)
{
	return qp->type == SHCA_QPT_UD && !qp->endpoint.port->ethernet &&
	       !shca_is_multicast(qp, &wqe->av) &&
	       (shca_qpn_is_management(qp->qpn) || shca_qp_dest(qp, wqe) == SHCA_QPT_GSI);
}

static enum shca_verdict post_mad(struct shca_qp *qp, const struct shca_send_wqe *wqe,
				  const struct shca_chunk *chunk, struct shca_cause *cause)
{
	const struct shca_mad_address to = {
		.av = wqe->av,
		.qpn = shca_qp_dest(qp, wqe),
		.qkey = chunk->key,
		.pkey_index = qp->qpn == SHCA_QPT_GSI ? wqe->av.pkey_index : qp->attr.pkey_index,
	};
	union shca_mad mad = {};
	const struct shca_span span = shca_plain_span(&mad, min_t(u32, chunk->length, sizeof(mad)));

	if (shca_copy(NULL, &span, 0, chunk->spans, 0, span.length, chunk->scattered, false))
		return shca_copy_verdict(SHCA_COPY_BAD_SOURCE, true, cause);
	return shca_mad_transmit(shca_endpoint_find(qp->endpoint.adapter, qp->qpn), &to, &mad,
				 chunk->length, cause) ?
		       SHCA_ACK :
		       SHCA_DROPPED;
}

static enum shca_tx send_instantly(struct shca_qp *qp, struct shca_qp *target,
				   const struct shca_send_wqe *wqe, struct shca_chunk *chunk,
				   struct shca_chunk *answer, struct shca_cause *cause)
{
	enum shca_verdict verdict = SHCA_DROPPED;

	shca_chunk_trim(chunk, 0, SHCA_DRIVER_CHUNK >> chunk->mtu_shift);
	qp->sq.turn -= (int)chunk->length;
	qp->endpoint.request_flow.ready_since = 0;
	answer->psns = 0;
	if (target)
		verdict = deliver(qp, target, chunk, answer, cause);
	else if (shca_is_multicast(qp, &wqe->av))
		verdict = shca_multicast(qp, wqe, chunk, cause);
	else if (is_mad(qp, wqe))
		verdict = post_mad(qp, wqe, chunk, cause);

	if (verdict == SHCA_BLOCKED) {
		shca_sq_back_off(qp);
		return SHCA_TX_BUSY;
	}
	qp->sq.blocked_since = 0;
	if (verdict == SHCA_REQUESTER_COPY_ERROR)
		return SHCA_TX_COPY_ERROR;
	if (answer->psns)
		return SHCA_TX_ANSWERED;
	if (verdict != SHCA_ACK)
		shca_explain_drop(qp, cause);
	return SHCA_TX_SENT;
}

/* A posted receive ends the wait early, so endless retries need no timer. */
u64 shca_transmit_await_receive(struct shca_rc *rc, u64 delay, const struct shca_cause *cause)
{
	struct shca_qp *qp = shca_qp_of(rc);
	u64 until_told;

	if (qp->attr.rnr_retry != SHCA_RNR_RETRY_ENDLESS)
		return delay;
	until_told = shca_explain_wait(qp, cause);
	if (list_empty(&qp->sq.in_waiters))
		return delay;
	/* Another sender may give an SRQ's entry back, and nobody rings for that. */
	return qp->sq.awaits_srq ? SHCA_MAX_BACK_OFF : until_told;
}

/* ---- Bursts ---- */

static void read_post_time(struct shca_qp *qp, u32 tail)
{
	u32 posted_at = shca_load(&qp->record->posted_at);
	u64 now = shca_backend_now();
	u32 age = (u32)now - posted_at;

	qp->sq.posted_tail = tail;
	qp->sq.posted_at = age <= MAX_POST_AGE ? now - age : now;
}

/*
 * Requests that we have not seen before were ready once the last of them was posted. We look ahead
 * for them, or a late backend would take a queue that was full all along for one that had run
 * empty.
 */
void shca_transmit_date_requests(struct shca_qp *qp, u32 tail)
{
	struct shca_sq *sq = &qp->sq;
	u32 position = shca_rc_position(&qp->rc);
	bool has_more = shca_has_requests(position, sq->dated_tail, tail);
	u32 undated = has_more ? sq->dated_tail : position;

	if (undated == tail || qp->rc.awaits_receive)
		return;
	if (!shca_has_requests(undated, sq->posted_tail, tail))
		read_post_time(qp, tail);
	if (!has_more)
		qp->endpoint.request_flow.ready_since = sq->posted_at;
	if (!has_more || sq->posted_at <= qp->endpoint.paced_until)
		sq->dated_tail = sq->posted_tail;
}

static void cut_to_burst(const struct shca_qp *qp, const struct shca_qp *target,
			 struct shca_chunk *chunk)
{
	shca_chunk_trim(
		chunk, 0,
		shca_burst_limit(&qp->endpoint, shca_endpoint_of(target), chunk->mtu_shift));
	/* Only its last packet needs a receive, and an RNR NAK is to name that one. */
	if (chunk->opcode == SHCA_OP_WRITE_IMM && chunk->last && chunk->psns > 1)
		shca_chunk_trim(chunk, 0, chunk->psns - 1);
}

/* Sets the cause if any of it is lost. Fails only if the requester's memory has gone. */
static bool emit(struct shca_qp *qp, struct shca_qp *target, const struct shca_send_wqe *wqe,
		 const struct shca_chunk *chunk, struct shca_cause *cause)
{
	u32 size = shca_chunk_size(chunk);
	struct shca_burst *burst =
		shca_burst_create(&qp->endpoint, shca_qp_av(qp, wqe), shca_qp_dest(qp, wqe), size);
	enum shca_copy_error error;

	if (!burst)
		return true;
	shca_burst_set_chunk(burst, chunk);
	burst->lag = shca_chaos_lag(qp, chunk);
	qp->sq.turn -= (int)size;
	error = shca_copy(NULL, &burst->span, 0, chunk->spans, chunk->data_offset, size,
			  chunk->scattered, false);
	if (error) {
		shca_burst_destroy(shca_fabric_of(shca_qp_context(qp)), burst);
		return shca_copy_verdict(error, true, cause) == SHCA_DROPPED;
	}
	qp->rc.sent_until = shca_transit_send(burst, &qp->endpoint, shca_endpoint_of(target),
					      qp->endpoint.request_flow.ready_since, cause);
	return true;
}

/* RC recovers from a loss by chance, but not from having no way to its peer. */
static void explain_loss(struct shca_qp *qp, const struct shca_qp *target,
			 const struct shca_cause *cause)
{
	const struct shca_qp *end = qp->endpoint.remote ? qp : target;
	bool has_way = end && shca_cables_connect(shca_qp_context(qp)->adapter,
						  shca_qp_context(end)->adapter);

	if (qp->type != SHCA_QPT_RC || (!has_way && qp->rc.psn == qp->rc.head_psn))
		shca_explain_drop(qp, cause);
	else
		shca_remember_loss(qp, cause);
}

/* Whether a supervised request would leave before the step that starts it at the head. */
static bool starts_ahead(const struct shca_qp *qp)
{
	const struct shca_rc *rc = &qp->rc;

	return qp->supervised && rc->psn == rc->end_psn && !rc->offset &&
	       rc->position != qp->requester.head;
}

static enum shca_tx send_burst(struct shca_qp *qp, struct shca_qp *target,
			       const struct shca_send_wqe *wqe, struct shca_chunk *chunk,
			       struct shca_cause *cause)
{
	qp->sq.stall = shca_transit_admit(&qp->endpoint.request_flow, &qp->endpoint,
					  shca_qp_av(qp, wqe), shca_endpoint_of(target),
					  target ? &target->endpoint.requests : NULL);
	if (qp->sq.stall)
		return SHCA_TX_BUSY;
	if (!shca_op_has_response(chunk->opcode))
		cut_to_burst(qp, target, chunk);
	if (!emit(qp, target, wqe, chunk, cause))
		return SHCA_TX_COPY_ERROR;
	if (cause->text)
		explain_loss(qp, target, cause);
	if (starts_ahead(qp))
		shca_inject_request(qp, wqe);
	return SHCA_TX_SENT;
}

/* Once the way is instant again, the queue drains and goes back to the instant link. */
bool shca_transmit_may_send_ahead(struct shca_rc *rc, const struct shca_send_wqe *wqe)
{
	struct shca_qp *qp = shca_qp_of(rc);
	struct shca_path path;
	const struct shca_qp *target = shca_route(qp, NULL, 0, &path, NULL);

	if (!shca_chaos_needs_wire(qp) &&
	    !shca_needs_wire(&qp->endpoint, &qp->attr.av, shca_endpoint_of(target)))
		return false;
	if (!rc->offset && qp->attr.state == SHCA_QPS_SQD)
		return false;
	return !starts_ahead(qp) || shca_inject_spares(qp, wqe);
}

void shca_transmit_rewind(struct shca_rc *rc)
{
	struct shca_qp *qp = shca_qp_of(rc), *target = shca_rc_peer(qp);

	if (target)
		shca_inbox_recall(&target->endpoint.requests);
	shca_inbox_recall(&qp->endpoint.answers);
	qp->endpoint.request_flow.ready_since = 0;
}

/* The answer may be there already, if it is the model that is behind, or wait in the switch. */
bool shca_transmit_is_late(struct shca_rc *rc)
{
	const struct shca_qp *qp = shca_qp_of(rc);
	const struct shca_burst *burst;
	u64 now = shca_backend_now();
	const struct shca_qp *target;
	struct shca_path path;

	if (shca_inbox_has_arrival_by(&qp->endpoint.answers, now))
		return true;
	target = shca_route(qp, NULL, 0, &path, NULL);
	if (!target)
		return false;
	list_for_each_entry(burst, &target->endpoint.requests.held, in_inbox)
		if (shca_psn_distance(rc->head_psn, burst->chunk.psn) <= 0)
			return true;
	return shca_inbox_has_arrival_by(&target->endpoint.requests, now) ||
	       !list_empty(&qp->endpoint.answers.held);
}

/* ---- The choice between them ---- */

static bool takes_bursts(const struct shca_qp *qp, const struct shca_av *av,
			 const struct shca_qp *target)
{
	/* What has left in a burst may have arrived, so the responder may see it twice. */
	if (qp->sq.in_bursts && !shca_rc_is_idle(&qp->rc))
		return true;
	/* A burst would reach the members that have had the datagram again. */
	if (shca_is_multicast(qp, av))
		return !qp->requester.last_member && shca_multicast_needs_wire(&qp->endpoint, av);
	return shca_chaos_needs_wire(qp) ||
	       shca_takes_wire(&qp->endpoint, av, shca_endpoint_of(target)) ||
	       (!target && shca_goes_to_remote(&qp->endpoint, av));
}

enum shca_tx shca_transmit_chunk(struct shca_rc *rc, const struct shca_send_wqe *wqe,
				 struct shca_chunk *chunk, struct shca_chunk *answer,
				 struct shca_cause *cause)
{
	struct shca_qp *qp = shca_qp_of(rc), *target = NULL;
	const struct shca_av *av = shca_qp_av(qp, wqe);
	bool mad = is_mad(qp, wqe);
	struct shca_path path;
	enum shca_tx tx;

	shca_qp_steer(qp, av);
	if (!mad && !shca_is_multicast(qp, av))
		target = shca_route(qp, av, shca_qp_dest(qp, wqe), &path, cause);
	chunk->av = av;
	chunk->path = &path;
	if (rc->position == qp->requester.head)
		chunk->injected = qp->sq.injected;

	qp->sq.in_bursts = !mad && takes_bursts(qp, av, target);
	tx = qp->sq.in_bursts ? send_burst(qp, target, wqe, chunk, cause) :
				send_instantly(qp, target, wqe, chunk, answer, cause);
	chunk->path = NULL;
	return tx;
}
