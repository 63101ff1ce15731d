// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The responder on the wire. It runs requests in order and each to its end, so what follows a READ
 * stays in the inbox until the last response has left. Of the requests that come again, it runs
 * only READs; an atomic gets the answer that it had before.
 */
#include "drivers/common/engine/diagnose.h"
#include "drivers/common/engine/receiver.h"
#include "drivers/common/engine/report.h"
#include "drivers/common/engine/scratch.h"
#include "drivers/common/fabric/route.h"
#include "drivers/common/fabric/transit.h"
#include "drivers/common/verbs/log.h"

enum outcome {
	DONE, /* with the burst */
	BLOCKED,
	UNFINISHED, /* and the task will be run again */
};

static u32 expected_psn(const struct shca_qp *qp)
{
	return shca_load(&qp->record->expected_psn) & SHCA_PSN_MASK;
}

struct shca_qp *shca_wire_peer(const struct shca_qp *qp)
{
	struct shca_qp *peer =
		shca_table_find(&shca_fabric_of(shca_qp_context(qp))->qps, qp->attr.dest_qpn);

	if (qp->remote.on)
		return NULL;
	return peer && peer->type == SHCA_QPT_RC && peer->attr.dest_qpn == qp->qpn ? peer : NULL;
}

static enum shca_verdict run(struct shca_qp *qp, const struct shca_burst *request,
			     const struct shca_chunk *chunk)
{
	const struct shca_origin origin = { .mtu_shift = request->mtu_shift,
					    .blocked_since = qp->answerer.requests.blocked_since };
	enum shca_verdict verdict = request->remote ? shca_assemble(qp, origin, request, chunk) :
						      shca_receive_chunk(qp, &origin, chunk);

	if (verdict == SHCA_ACK && shca_chunk_is_last(chunk))
		qp->answerer.msn++;
	return verdict;
}

static struct shca_burst *start_answer(struct shca_qp *qp, const struct shca_burst *request,
				       enum shca_burst_kind kind, const struct shca_chunk *chunk)
{
	if (!shca_port_can_send(&shca_qp_context(qp)->adapter->port, &qp->attr.av))
		return NULL;
	return shca_burst_create(qp, kind, chunk, request->mtu_shift);
}

static void send_answer(struct shca_qp *qp, const struct shca_burst *request,
			struct shca_burst *answer)
{
	struct shca_flow *flow = &qp->answerer.flow;

	answer->msn = qp->answerer.msn;
	answer->becn = request->fecn && !qp->answerer.read_psns;
	answer->read_offset = request->chunk.offset;
	shca_transit_send(answer, qp, shca_wire_peer(qp),
			  max_t(u64, request->arrival, flow->ready_since));
}

static enum outcome acknowledge(struct shca_qp *qp, const struct shca_burst *request, u8 syndrome,
				u32 psn)
{
	struct shca_chunk chunk = request->chunk;
	struct shca_burst *answer;

	chunk.psn = psn;
	chunk.psns = 1;
	answer = start_answer(qp, request, SHCA_BURST_ACK, &chunk);
	qp->answerer.awaits_resend |= syndrome != SHCA_SYNDROME_ACK;
	if (answer) {
		answer->syndrome = syndrome;
		send_answer(qp, request, answer);
	}
	return DONE;
}

static enum outcome acknowledge_all(struct shca_qp *qp, const struct shca_burst *request)
{
	/* What answers an atomic write is a response, and so has the PSN of that. */
	u32 psn = request->chunk.opcode == SHCA_OP_ATOMIC_WRITE ?
			  request->chunk.psn :
			  shca_psn_add(expected_psn(qp), -1);

	if (request->remote && !request->marks.ack_request)
		return DONE;
	return acknowledge(qp, request, SHCA_SYNDROME_ACK, psn);
}

static enum outcome answer_with(struct shca_qp *qp, const struct shca_burst *request,
				enum shca_verdict verdict, u32 psn)
{
	switch (verdict) {
	case SHCA_ACK:
		return acknowledge_all(qp, request);
	case SHCA_NAK_RNR:
		return acknowledge(qp, request, SHCA_SYNDROME_RNR + qp->attr.min_rnr_timer, psn);
	case SHCA_NAK_INVALID_REQUEST:
	case SHCA_NAK_ACCESS:
	case SHCA_NAK_OPERATION:
		return acknowledge(qp, request, shca_verdict_syndrome(verdict), psn);
	case SHCA_BLOCKED:
		return BLOCKED;
	default:
		return DONE;
	}
}

/* Fills in the response, even one that has been given before. */
static enum shca_verdict read_into(struct shca_qp *qp, const struct shca_burst *request,
				   const struct shca_chunk *chunk)
{
	u32 expected = expected_psn(qp), msn = qp->answerer.msn;
	enum shca_verdict verdict;
	__u32 psn = chunk->psn;

	qp->responder.expected_psn = &psn;
	verdict = run(qp, request, chunk);
	qp->responder.expected_psn = &qp->record->expected_psn;
	if (shca_psn_distance(expected, psn) > 0)
		shca_store(&qp->record->expected_psn, psn);
	else
		qp->answerer.msn = msn;
	return verdict;
}

static enum shca_verdict apply_once(struct shca_qp *qp, const struct shca_burst *request,
				    const struct shca_chunk *chunk, u64 *original)
{
	struct shca_answerer *answerer = &qp->answerer;
	u32 count = answerer->atomics;
	enum shca_verdict verdict;

	if (chunk->psn == expected_psn(qp)) {
		verdict = run(qp, request, chunk);
		if (verdict == SHCA_ACK)
			answerer->recent_atomics[answerer->atomics++ % SHCA_MAX_RD_ATOMIC] =
				(struct shca_atomic_result){ chunk->psn, *original };
		return verdict;
	}
	for (u32 age = 1; age <= min_t(u32, count, SHCA_MAX_RD_ATOMIC); age++) {
		const struct shca_atomic_result *result =
			&answerer->recent_atomics[(count - age) % SHCA_MAX_RD_ATOMIC];

		if (result->psn == chunk->psn) {
			*original = result->original;
			return SHCA_ACK;
		}
	}
	return SHCA_DROPPED;
}

/* Sends the next burst of the response to a READ or an atomic. */
static enum outcome respond(struct shca_qp *qp, const struct shca_burst *request)
{
	struct shca_answerer *answerer = &qp->answerer;
	struct shca_qp *requester = shca_wire_peer(qp);
	struct shca_chunk chunk =
		shca_chunk_part(&request->chunk, request->mtu_shift, answerer->read_psns,
				shca_burst_limit(qp, requester, request->mtu_shift));
	struct shca_burst *response;
	enum shca_verdict verdict;

	answerer->flow.ready_since = max_t(u64, answerer->flow.ready_since, request->arrival);
	if (shca_transit_admit(&answerer->flow, qp, &qp->attr.av, requester,
			       requester ? &requester->pipeline.responses : NULL))
		return UNFINISHED;
	response = start_answer(qp, request, SHCA_BURST_RESPONSE, &chunk);
	if (!response)
		return DONE;

	chunk.spans = &response->span;
	verdict = chunk.opcode == SHCA_OP_READ ?
			  read_into(qp, request, &chunk) :
			  apply_once(qp, request, &chunk, shca_burst_data(response));
	if (verdict != SHCA_ACK) {
		shca_burst_destroy(shca_fabric_of(shca_qp_context(qp)), response);
		return answer_with(qp, request, verdict, chunk.psn);
	}
	send_answer(qp, request, response);
	answerer->read_psns += chunk.psns;
	if (shca_chunk_is_last(&chunk))
		return DONE;
	shca_schedule(shca_qp_scheduler(qp), &answerer->requests.task, 0);
	return UNFINISHED;
}

/* No loss leads to a PSN outside of all that is unacknowledged, only a wrong one to start with. */
static void report_wrong_psn(const struct shca_qp *qp, const struct shca_chunk *chunk)
{
	struct shca_qp *requester = shca_wire_peer(qp);
	const struct shca_pipeline *theirs = requester ? &requester->pipeline : NULL;

	if (!theirs || !theirs->open || chunk->psn != theirs->head_psn ||
	    (shca_psn_distance(theirs->head_psn, expected_psn(qp)) >= 0 &&
	     shca_psn_distance(theirs->end_psn, expected_psn(qp)) <= 0))
		return;
	shca_diagnose_packet(qp, chunk, SHCA_DROPPED);
	shca_report_drop(requester, shca_sender_fetch(requester, requester->requester.head));
}

static void count_disorder(const struct shca_qp *qp, const struct shca_burst *request, s32 known)
{
	struct shca_remote_errors *errors = &shca_qp_context(qp)->adapter->gateway.errors;
	u32 packets = shca_burst_packets(request);

	if (known < 0)
		errors->out_of_sequence += packets;
	else if (!qp->answerer.read_psns)
		errors->duplicates += min_t(u32, known, packets);
}

static enum outcome take_reliably(struct shca_qp *qp, const struct shca_burst *request)
{
	const struct shca_chunk *chunk = &request->chunk;
	s32 known = shca_psn_distance(chunk->psn, expected_psn(qp));
	struct shca_chunk news;

	if (known && request->remote)
		count_disorder(qp, request, known);
	else if (known)
		report_wrong_psn(qp, chunk);
	if (known < 0)
		return qp->answerer.awaits_resend ?
			       DONE :
			       acknowledge(qp, request, SHCA_SYNDROME_SEQUENCE, expected_psn(qp));
	if ((u32)known < chunk->psns)
		qp->answerer.awaits_resend = false;
	if (shca_op_has_response(chunk->opcode))
		return respond(qp, request);
	if ((u32)known >= chunk->psns)
		return acknowledge_all(qp, request);
	news = shca_chunk_part(chunk, request->mtu_shift, known, chunk->psns);
	return answer_with(qp, request, run(qp, request, &news), news.psn);
}

/* A network can double a packet by itself, so another host must ask for this very READ again. */
static bool is_given_up(const struct shca_burst *read, const struct shca_burst *rewind)
{
	if (!rewind || rewind->arrival > shca_backend_now())
		return false;
	return !read->remote ||
	       (rewind->chunk.opcode == SHCA_OP_READ &&
		(u32)shca_psn_distance(read->chunk.psn, rewind->chunk.psn) < read->chunk.psns);
}

static enum outcome take(struct shca_qp *qp, const struct shca_burst *request)
{
	if (shca_inbox_misses(qp, request))
		return DONE;
	if (qp->type != SHCA_QPT_RC)
		return run(qp, request, &request->chunk) == SHCA_BLOCKED ? BLOCKED : DONE;
	/* The requester would throw the rest of this response away. */
	if (request->chunk.opcode == SHCA_OP_READ && is_given_up(request, qp->answerer.rewind)) {
		if (shca_wire_peer(qp))
			shca_inbox_recall(&shca_wire_peer(qp)->pipeline.responses);
		return DONE;
	}
	return take_reliably(qp, request);
}

static void receive(struct shca_task *task)
{
	struct shca_qp *qp = container_of(task, struct shca_qp, answerer.requests.task);
	struct shca_answerer *answerer = &qp->answerer;
	const struct shca_burst *request = shca_inbox_first(&answerer->requests);
	enum outcome outcome;

	if (answerer->rewind == request)
		answerer->rewind = NULL;
	shca_blame(shca_qp_context(qp), NULL);
	outcome = take(qp, request);
	if (shca_is_blamed(shca_qp_context(qp)) && shca_wire_peer(qp))
		shca_report_keep_cause(shca_wire_peer(qp));
	if (outcome == BLOCKED)
		shca_inbox_retry(qp, &answerer->requests);
	if (outcome != DONE)
		return;
	shca_congestion_take(qp, request);
	list_del_init(&answerer->flow.in_pipe);
	answerer->read_psns = 0;
	shca_inbox_pop(qp, &answerer->requests);
}

void shca_answerer_expect(struct shca_qp *qp, struct shca_burst *burst)
{
	struct shca_answerer *answerer = &qp->answerer;
	struct list_head *bursts = &answerer->requests.bursts;

	if (!answerer->rewind && !list_empty(bursts)) {
		const struct shca_chunk *last =
			&container_of(bursts->prev, struct shca_burst, in_inbox)->chunk;

		if (shca_psn_distance(last->psn, burst->chunk.psn) < (s32)last->psns)
			answerer->rewind = burst;
	}
	shca_inbox_add(qp, &answerer->requests, burst);
}

void shca_answerer_init(struct shca_qp *qp)
{
	qp->answerer = (struct shca_answerer){};
	shca_inbox_init(&qp->answerer.requests, receive);
	shca_flow_init(&qp->answerer.flow, &qp->answerer.requests.task);
}

void shca_answerer_reset(struct shca_qp *qp)
{
	shca_inbox_clear(qp, &qp->answerer.requests);
	list_del_init(&qp->answerer.flow.in_pipe);
	shca_answerer_init(qp);
}
