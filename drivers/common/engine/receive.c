// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Takes the bursts that have reached a QP to its responder and its completer. Requests run in order
 * and each to its end, so what follows a READ stays in the inbox until the last response has left.
 */
#include "drivers/common/engine/internal.h"
#include "drivers/common/verbs/chaos.h"

/* Whether the QP has stopped receiving, or a link has gone down, while the burst was on its way. */
static bool misses(struct shca_qp *qp, const struct shca_burst *burst, struct shca_cause *cause)
{
	return !shca_burst_has_arrived(burst, &qp->endpoint, cause) ||
	       !shca_qp_is_receiving(qp, cause);
}

/* Returns "requester", which may be NULL, if the fabric has a route to it. */
static struct shca_endpoint *route_back(const struct shca_qp *qp, struct shca_endpoint *requester,
					const struct shca_av *av, struct shca_cause *cause)
{
	return requester && shca_route_check(&qp->endpoint, av, requester, cause) ? requester :
										    NULL;
}

static void send_cnp(struct shca_qp *qp, const struct shca_burst *marked)
{
	struct shca_endpoint *endpoint = &qp->endpoint;
	struct shca_endpoint *source = shca_burst_sender(endpoint->fabric, marked);
	const struct shca_av back = { .dlid = marked->path.slid, .sl = marked->av.sl, .port = 1 };
	const struct shca_chunk cnp = { .kind = SHCA_CHUNK_CNP, .psns = 1, .src_qpn = qp->qpn };
	struct shca_burst *burst;

	if (shca_qpn_is_management(marked->chunk.src_qpn))
		return;
	burst = shca_burst_create(endpoint, endpoint->av ?: &back, marked->chunk.src_qpn, 0);
	if (!burst)
		return;
	shca_burst_set_chunk(burst, &cnp);
	burst->becn = true;
	shca_transit_send(burst, endpoint, route_back(qp, source, &burst->av, NULL),
			  marked->arrival, NULL);
}

static void take_marks(struct shca_qp *qp, const struct shca_burst *burst)
{
	/* The answer to an RC request has told its source. */
	bool answered = qp->type == SHCA_QPT_RC && burst->chunk.kind == SHCA_CHUNK_REQUEST;

	if (burst->becn)
		shca_congestion_slow_down(&qp->endpoint, burst);
	if (burst->fecn && !answered)
		send_cnp(qp, burst);
}

/* ---- Requests ---- */

enum outcome {
	DONE, /* with the burst */
	BLOCKED,
	UNFINISHED, /* and the task will be run again */
};

static struct shca_burst *create_reply(const struct shca_qp *qp, u32 size)
{
	return shca_burst_create(&qp->endpoint, &qp->attr.av, qp->attr.dest_qpn, size);
}

/* A NAK has its cause in place of data, so that the requester's log can give it. */
static struct shca_burst *create_ack(const struct shca_qp *qp, const struct shca_chunk *answer,
				     struct shca_cause *cause)
{
	const struct shca_qp *peer = shca_rc_peer(qp);
	bool has_cause = peer && answer->syndrome != SHCA_SYNDROME_ACK;
	struct shca_burst *reply = create_reply(qp, has_cause ? sizeof(*cause) : 0);

	if (reply && has_cause) {
		shca_cause_show_to(cause, peer);
		memcpy(reply->data, cause, sizeof(*cause));
	}
	return reply;
}

static void send_reply(struct shca_qp *qp, const struct shca_burst *request,
		       struct shca_burst *reply, const struct shca_chunk *answer)
{
	struct shca_endpoint *endpoint = &qp->endpoint;
	struct shca_qp *peer = shca_rc_peer(qp);
	struct shca_cause cause = {};

	shca_burst_set_chunk(reply, answer);
	reply->becn = request->fecn && !endpoint->answered_psns;
	shca_transit_send(
		reply, endpoint, route_back(qp, shca_endpoint_of(peer), &reply->av, &cause),
		max_t(u64, request->arrival, endpoint->response_flow.ready_since), &cause);
	if (peer && cause.text)
		shca_remember_loss(peer, &cause);
}

/* "response" is a burst with room for the request's response, or NULL. It is taken over. */
static enum shca_verdict run(struct shca_qp *qp, const struct shca_burst *burst,
			     const struct shca_chunk *request, struct shca_burst *response,
			     struct shca_chunk *answer)
{
	const struct shca_origin origin = { .blocked_since = qp->endpoint.requests.blocked_since,
					    .remote = burst->remote,
					    .malformed = burst->malformed };
	struct shca_cause cause = {};
	enum shca_verdict verdict = shca_qp_deliver(qp, &origin, request, answer, &cause);
	struct shca_burst *reply = response;

	if (reply && (!answer->psns || answer->kind != SHCA_CHUNK_RESPONSE)) {
		shca_burst_destroy(qp->endpoint.fabric, reply);
		reply = NULL;
	}
	if (!reply && answer->psns)
		reply = create_ack(qp, answer, &cause);
	if (reply)
		send_reply(qp, burst, reply, answer);
	else if (verdict == SHCA_DROPPED && shca_rc_peer(qp))
		shca_remember_loss(shca_rc_peer(qp), &cause);
	return verdict;
}

/* Has the responder make the next burst of the response to a READ or an atomic. */
static enum outcome respond(struct shca_qp *qp, const struct shca_burst *burst)
{
	struct shca_endpoint *endpoint = &qp->endpoint;
	struct shca_flow *flow = &endpoint->response_flow;
	struct shca_chunk part = burst->chunk, answer;
	struct shca_qp *peer = shca_rc_peer(qp);
	struct shca_burst *response;

	flow->ready_since = max_t(u64, flow->ready_since, burst->arrival);
	if (shca_transit_admit(flow, endpoint, &qp->attr.av, shca_endpoint_of(peer),
			       peer ? &peer->endpoint.answers : NULL))
		return UNFINISHED;
	shca_chunk_trim(&part, endpoint->answered_psns,
			shca_burst_limit(endpoint, shca_endpoint_of(peer), part.mtu_shift));
	response = create_reply(qp, part.length);
	if (!response)
		return DONE;
	part.spans = &response->span;
	part.data_offset = 0;
	if (run(qp, burst, &part, response, &answer) == SHCA_BLOCKED)
		return BLOCKED;
	if (!answer.psns || answer.last)
		return DONE;
	endpoint->answered_psns += part.psns;
	shca_schedule(shca_qp_scheduler(qp), &endpoint->requests.task, 0);
	return UNFINISHED;
}

/* A network can double a packet by itself, so another host must ask for this very READ again. */
static bool is_given_up(const struct shca_burst *read, const struct shca_burst *rewind)
{
	if (read->chunk.opcode != SHCA_OP_READ || !rewind || rewind->arrival > shca_backend_now())
		return false;
	return !read->remote ||
	       (rewind->chunk.opcode == SHCA_OP_READ &&
		(u32)shca_psn_distance(read->chunk.psn, rewind->chunk.psn) < read->chunk.psns);
}

static enum outcome take_request(struct shca_qp *qp, const struct shca_burst *burst)
{
	struct shca_qp *peer = shca_rc_peer(qp);
	struct shca_cause cause = {};
	struct shca_chunk answer;
	u64 delay;

	if (misses(qp, burst, &cause)) {
		if (peer)
			shca_remember_loss(peer, &cause);
		return DONE;
	}
	/* The requester has gone back, and would throw the rest of this response away. */
	if (is_given_up(burst, qp->endpoint.requests.rewind)) {
		if (peer)
			shca_inbox_recall(&peer->endpoint.answers);
		return DONE;
	}
	delay = shca_overtake(qp);
	if (delay) {
		shca_schedule(shca_qp_scheduler(qp), &qp->endpoint.requests.task, delay);
		return UNFINISHED;
	}
	if (shca_op_has_response(burst->chunk.opcode))
		return respond(qp, burst);
	return run(qp, burst, &burst->chunk, NULL, &answer) == SHCA_BLOCKED ? BLOCKED : DONE;
}

void shca_receive_request(struct shca_task *task)
{
	struct shca_qp *qp = container_of(task, struct shca_qp, endpoint.requests.task);
	struct shca_endpoint *endpoint = &qp->endpoint;
	const struct shca_burst *burst = shca_inbox_first(&endpoint->requests);
	enum outcome outcome;

	if (endpoint->requests.rewind == burst)
		endpoint->requests.rewind = NULL;
	outcome = take_request(qp, burst);
	if (outcome == BLOCKED)
		shca_inbox_retry(&qp->endpoint, &endpoint->requests);
	if (outcome != DONE)
		return;
	take_marks(qp, burst);
	list_del_init(&endpoint->response_flow.in_pipe);
	endpoint->answered_psns = 0;
	shca_inbox_pop(&qp->endpoint, &endpoint->requests);
}

/* ---- Answers ---- */

/* Its syndrome is all that another host says. */
static const char *remote_nak_text(u8 syndrome)
{
	switch (syndrome) {
	case SHCA_SYNDROME_SEQUENCE:
		return "the peer on another host expects an earlier PSN";
	case SHCA_SYNDROME_INVALID_REQUEST:
		return "the peer on another host calls the request invalid, as for a short receive or another path MTU";
	case SHCA_SYNDROME_ACCESS:
		return "the peer on another host refuses the rkey, the range or the kind of access";
	case SHCA_SYNDROME_OPERATION:
		return "the peer on another host has a fault of its own, such as a receive with a bad lkey";
	default:
		return "the peer on another host has no receive posted";
	}
}

static void find_nak_cause(struct shca_qp *qp, const struct shca_burst *nak,
			   struct shca_cause *cause)
{
	if (!nak->remote) {
		if (nak->span.length == sizeof(*cause))
			memcpy(cause, nak->data, sizeof(*cause));
		return;
	}
	shca_cause_format(cause, NULL, remote_nak_text(nak->chunk.syndrome),
			  "dgid " SHCA_GID_FORMAT, SHCA_GID_ARGS(&qp->attr.av.dgid));
	if (nak->chunk.syndrome == SHCA_SYNDROME_SEQUENCE)
		shca_remember_loss(qp, cause);
}

/* An old acknowledgement is only a duplicate. Any other stray answer shows a wrong first PSN. */
static void explain_stray(struct shca_qp *qp, const struct shca_burst *burst)
{
	const struct shca_chunk *answer = &burst->chunk;
	bool names_expected = answer->syndrome == SHCA_SYNDROME_SEQUENCE;
	const struct shca_qp *peer = shca_rc_peer(qp);
	u32 head_psn = qp->rc.head_psn;
	struct shca_cause cause;

	if (shca_rc_is_idle(&qp->rc) ||
	    (shca_psn_distance(answer->psn, head_psn) > 0 && !names_expected))
		return;
	if (burst->remote) {
		shca_cause_format(
			&cause, NULL, "the PSNs differ",
			"the sender's sq_psn is at 0x%x, and the other host answers with 0x%x",
			head_psn, answer->psn);
		shca_remember_loss(qp, &cause);
	} else if (peer) {
		shca_psns_differ(head_psn, shca_psn_add(answer->psn, !names_expected),
				 shca_qp_context(peer), &cause);
		shca_explain_drop(qp, &cause);
	}
}

static void take_answer(struct shca_qp *qp, const struct shca_burst *burst)
{
	struct shca_remote_errors *errors = &shca_qp_context(qp)->adapter->gateway.errors;
	const struct shca_chunk *answer = &burst->chunk;
	struct shca_cause cause = {};

	if (!shca_rc_awaits(&qp->rc, answer)) {
		errors->stray_answers += burst->remote ? answer->psns : 0;
		explain_stray(qp, burst);
		return;
	}
	if (misses(qp, burst, NULL))
		return;
	if (answer->syndrome != SHCA_SYNDROME_ACK)
		find_nak_cause(qp, burst, &cause);
	shca_rc_take_answer(&qp->rc, answer, &cause);
	errors->sequence_naks += burst->remote && answer->syndrome == SHCA_SYNDROME_SEQUENCE;
	/* One that waits for a pipe is run in its turn. */
	if (shca_rc_is_idle(&qp->rc) || list_empty(&qp->endpoint.request_flow.in_pipe))
		shca_sq_wake(qp);
}

void shca_receive_answer(struct shca_task *task)
{
	struct shca_qp *qp = container_of(task, struct shca_qp, endpoint.answers.task);
	struct shca_inbox *inbox = &qp->endpoint.answers;
	const struct shca_burst *burst = shca_inbox_first(inbox);
	u64 delay;

	if (shca_qp_context(qp)->suspended) {
		shca_inbox_retry(&qp->endpoint, inbox);
		return;
	}
	/* It has arrived, so this wait does not count towards the time-out. */
	delay = shca_chaos_answer_delay(qp, burst->arrival);
	if (delay) {
		shca_schedule(shca_qp_scheduler(qp), task, delay);
		return;
	}
	take_marks(qp, burst);
	if (burst->chunk.kind != SHCA_CHUNK_CNP)
		take_answer(qp, burst);
	shca_inbox_pop(&qp->endpoint, inbox);
}
