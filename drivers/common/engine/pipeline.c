// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The requester on the wire. UC and UD are done with a packet once it has left. RC sends ahead of
 * the head of its queue, moves the head as acknowledgements come, and after a loss goes back to the
 * head and sends everything again. Whatever is not a packet to send waits until all before it is
 * acknowledged; the pipeline then closes, and an ordinary step deals with it.
 */
#include "drivers/common/engine/diagnose.h"
#include "drivers/common/engine/inject.h"
#include "drivers/common/engine/report.h"
#include "drivers/common/engine/scratch.h"
#include "drivers/common/fabric/route.h"
#include "drivers/common/fabric/transit.h"
#include "drivers/common/verbs/log.h"

/* With each packet counted as full. */
#define MAX_BYTES_AHEAD (64U << 20)

/* Any older post has waited for more than our wake-up, or comes from another clock. */
#define MAX_POST_AGE (200 * SHCA_MICROSECOND)

/* ---- Sending ---- */

static bool has_requests(u32 position, u32 end, u32 tail)
{
	return end - position - 1 < tail - position;
}

static void sight(struct shca_qp *qp, u32 tail)
{
	u32 posted_at = shca_load(&qp->record->posted_at);
	u64 now = shca_backend_now();
	u32 age = (u32)now - posted_at;

	qp->pipeline.sighted_tail = tail;
	qp->pipeline.sighted_ready = age <= MAX_POST_AGE ? now - age : now;
}

/*
 * Requests that we have not seen before were ready once the last of them was posted. We look ahead
 * for them, or a late backend would take a queue that was full all along for one that had run
 * empty.
 */
static void notice(struct shca_qp *qp, u32 position, u32 tail)
{
	struct shca_pipeline *pipeline = &qp->pipeline;
	bool has_more = has_requests(position, pipeline->seen_tail, tail);
	u32 unseen = has_more ? pipeline->seen_tail : position;

	if (unseen == tail)
		return;
	if (!has_requests(unseen, pipeline->sighted_tail, tail))
		sight(qp, tail);
	if (!has_more)
		pipeline->flow.ready_since = pipeline->sighted_ready;
	if (!has_more || pipeline->sighted_ready <= pipeline->paced_until)
		pipeline->seen_tail = pipeline->sighted_tail;
}

static void cut_to_burst(const struct shca_qp *qp, const struct shca_qp *target,
			 struct shca_chunk *chunk)
{
	u8 mtu_shift = qp->requester.mtu_shift;

	*chunk = shca_chunk_part(chunk, mtu_shift, 0, shca_burst_limit(qp, target, mtu_shift));
	/* Only its last packet needs a receive, and an RNR NAK is to name that one. */
	if (chunk->opcode == SHCA_OP_WRITE_IMM && shca_chunk_is_last(chunk) && chunk->psns > 1)
		*chunk = shca_chunk_part(chunk, mtu_shift, 0, chunk->psns - 1);
}

/* Sends as much of the packet as it leaves in it. Fails only if the requester's memory has gone. */
static bool emit(struct shca_qp *qp, struct shca_qp *target, struct shca_chunk *chunk, int *turn)
{
	struct shca_pipeline *pipeline = &qp->pipeline;
	struct shca_adapter *adapter = shca_qp_context(qp)->adapter;
	struct shca_burst *burst = NULL;
	enum shca_copy_error copy_error;

	if (!shca_op_has_response(chunk->opcode))
		cut_to_burst(qp, target, chunk);
	if (shca_port_can_send(&adapter->port, shca_qp_av(qp, chunk->wqe)))
		burst = shca_burst_create(qp, SHCA_BURST_REQUEST, chunk, qp->requester.mtu_shift);
	if (!burst)
		return true;

	*turn -= (int)burst->size;
	copy_error = shca_copy(NULL, &burst->span, chunk->offset, chunk->spans, chunk->offset,
			       burst->size, chunk->scattered, false);
	if (copy_error) {
		shca_burst_destroy(adapter->fabric, burst);
		shca_diagnose_packet(qp, chunk, SHCA_REQUESTER_COPY_ERROR);
		return copy_error == SHCA_COPY_PROCESS_GONE;
	}
	pipeline->sent_until = shca_transit_send(burst, qp, target, pipeline->flow.ready_since);
	return true;
}

static bool is_admitted(struct shca_qp *qp, const struct shca_av *av, const struct shca_qp *target)
{
	qp->sender.stall = shca_transit_admit(&qp->pipeline.flow, qp, av, target,
					      target ? &target->answerer.requests : NULL);
	return !qp->sender.stall;
}

static void go_to_head(struct shca_qp *qp)
{
	struct shca_pipeline *pipeline = &qp->pipeline;

	pipeline->position = qp->requester.head;
	pipeline->offset = qp->requester.offset;
	pipeline->psn = qp->pipeline.head_psn;
	pipeline->reads = 0;
	shca_send_window_leave(qp);
	shca_cancel(shca_qp_scheduler(qp), &pipeline->timer);
}

enum shca_progress shca_pipeline_start(struct shca_qp *qp, struct shca_qp *target,
				       const struct shca_chunk *chunk, u32 tail, int *turn)
{
	struct shca_pipeline *pipeline = &qp->pipeline;
	struct shca_chunk sent = *chunk;

	if (qp->type == SHCA_QPT_RC) {
		pipeline->head_psn = pipeline->end_psn = chunk->psn;
		pipeline->cause = NULL;
		go_to_head(qp);
		pipeline->open = true;
		return SHCA_GO_ON;
	}
	notice(qp, qp->requester.head, tail);
	if (!is_admitted(qp, shca_qp_av(qp, chunk->wqe), target))
		return SHCA_WAIT;
	if (!emit(qp, target, &sent, turn))
		return shca_sender_fail(qp, sent.wqe, SHCA_WC_LOC_PROT_ERR);
	if (shca_is_blamed(shca_qp_context(qp)))
		shca_report_drop(qp, sent.wqe);
	return shca_sender_advance(qp, &sent);
}

void shca_pipeline_close(struct shca_qp *qp)
{
	struct shca_pipeline *pipeline = &qp->pipeline;

	pipeline->open = pipeline->recovering = false;
	pipeline->resume_at = 0;
	shca_send_window_leave(qp);
	shca_cancel(shca_qp_scheduler(qp), &pipeline->timer);
}

static enum shca_progress drain(struct shca_qp *qp)
{
	qp->pipeline.flow.ready_since = 0;
	if (qp->pipeline.psn != qp->pipeline.head_psn)
		return shca_sender_wait(qp, SHCA_STALL_ACK, SHCA_NEVER);
	shca_pipeline_close(qp);
	return SHCA_GO_ON;
}

static void restart_timer(struct shca_qp *qp)
{
	u64 timeout = shca_ack_timeout(qp);

	if (timeout != SHCA_NEVER)
		shca_schedule_at(shca_qp_scheduler(qp), &qp->pipeline.timer,
				 max_t(u64, shca_backend_now(), qp->pipeline.sent_until) + timeout);
}

static enum shca_wc_status packet_to_send(struct shca_qp *qp, const struct shca_send_wqe *wqe,
					  struct shca_chunk *chunk)
{
	struct shca_requester ahead = qp->requester;
	enum shca_wc_status status;

	ahead.offset = qp->pipeline.offset;
	status = shca_request_chunk(&ahead, wqe, SHCA_MAX_MESSAGE,
				    &shca_fabric_of(shca_qp_context(qp))->scratch->payload, chunk);
	chunk->psn = qp->pipeline.psn;
	return status;
}

static bool must_await_reads(const struct shca_qp *qp, const struct shca_send_wqe *wqe)
{
	u32 limit = shca_op_has_response(wqe->opcode) ? qp->attr.max_rd_atomic : SHCA_MAX_WR;

	return qp->pipeline.reads &&
	       ((wqe->flags & SHCA_SEND_FENCE) || qp->pipeline.reads >= limit);
}

/* For a packet that has never been sent. */
static bool may_send_new(const struct shca_qp *qp, const struct shca_qp *target)
{
	const struct shca_pipeline *pipeline = &qp->pipeline;
	u32 ahead = shca_psn_distance(qp->pipeline.head_psn, pipeline->psn);

	if (!ahead)
		return shca_takes_wire(qp, &qp->attr.av, target);
	return ahead < MAX_BYTES_AHEAD >> qp->requester.mtu_shift &&
	       shca_needs_wire(qp, &qp->attr.av, target) &&
	       (pipeline->offset || qp->attr.state != SHCA_QPS_SQD);
}

/* Whether a supervised request would leave before the ordinary step that starts it. */
static bool starts_ahead(const struct shca_qp *qp)
{
	const struct shca_pipeline *pipeline = &qp->pipeline;

	return qp->supervised && pipeline->psn == pipeline->end_psn && !pipeline->offset &&
	       pipeline->position != qp->requester.head;
}

static void move_past(struct shca_qp *qp, const struct shca_chunk *chunk)
{
	struct shca_pipeline *pipeline = &qp->pipeline;
	bool last = shca_chunk_is_last(chunk);

	pipeline->psn = shca_psn_add(chunk->psn, (s32)chunk->psns);
	if (shca_psn_distance(pipeline->end_psn, pipeline->psn) > 0)
		pipeline->end_psn = pipeline->psn;
	pipeline->offset = last ? 0 : chunk->offset + chunk->length;
	pipeline->position += last;
	pipeline->reads += shca_op_has_response(chunk->opcode);
	if (qp->remote.on)
		shca_send_window_charge(qp, chunk);
	if (!shca_task_is_scheduled(&pipeline->timer))
		restart_timer(qp);
}

/* A request that fails does so at the head of the queue, in its turn. */
static enum shca_progress fail_in_turn(struct shca_qp *qp, const struct shca_send_wqe *wqe,
				       enum shca_wc_status status)
{
	return qp->pipeline.psn == qp->pipeline.head_psn ? shca_sender_fail(qp, wqe, status) :
							   drain(qp);
}

/* A loss by chance is no error, unless the retries run out. */
static void report_loss(struct shca_qp *qp, const struct shca_qp *target,
			const struct shca_send_wqe *wqe)
{
	const struct shca_qp *end = qp->remote.on ? qp : target;
	bool has_way = end && shca_cables_connect(shca_qp_context(qp)->adapter,
						  shca_qp_context(end)->adapter);

	shca_report_keep_cause(qp);
	if (!has_way && qp->pipeline.psn == qp->pipeline.head_psn)
		shca_report_drop(qp, wqe);
}

enum shca_progress shca_pipeline_step(struct shca_qp *qp, u32 tail, int *turn)
{
	struct shca_pipeline *pipeline = &qp->pipeline;
	const struct shca_send_wqe *wqe;
	u64 now = shca_backend_now();
	enum shca_wc_status status;
	struct shca_chunk chunk;
	struct shca_qp *target;
	struct shca_path path;

	if (now < pipeline->resume_at)
		return shca_sender_wait(qp, SHCA_STALL_RECEIVE, pipeline->resume_at - now);
	if (pipeline->position == tail)
		return drain(qp) == SHCA_WAIT ? SHCA_WAIT_FOR_POST : SHCA_GO_ON;

	notice(qp, pipeline->position, tail);
	wqe = shca_sender_fetch(qp, pipeline->position);
	target = shca_route(qp, NULL, 0, &path);
	if (must_await_reads(qp, wqe) ||
	    (pipeline->psn == pipeline->end_psn && !may_send_new(qp, target)))
		return drain(qp);
	if (starts_ahead(qp) && (shca_qp_context(qp)->chaos.on || !shca_inject_spares(qp, wqe)))
		return drain(qp);
	status = packet_to_send(qp, wqe, &chunk);
	if (status) {
		shca_diagnose_request(qp, wqe, status);
		return fail_in_turn(qp, wqe, status);
	}
	if (qp->remote.on && !shca_send_window_admit(qp, &chunk))
		return shca_sender_wait(qp, SHCA_STALL_ACK, SHCA_NEVER);
	if (!is_admitted(qp, &qp->attr.av, target))
		return SHCA_WAIT;
	if (!emit(qp, target, &chunk, turn))
		return fail_in_turn(qp, wqe, SHCA_WC_LOC_PROT_ERR);
	report_loss(qp, target, wqe);
	if (starts_ahead(qp))
		shca_inject_request(qp, wqe);
	move_past(qp, &chunk);
	return SHCA_GO_ON;
}

/* ---- Acknowledgements ---- */

static void go_back(struct shca_qp *qp)
{
	struct shca_qp *target = shca_wire_peer(qp);

	if (target)
		shca_inbox_recall(&target->answerer.requests);
	shca_inbox_recall(&qp->pipeline.responses);
	if (qp->remote.on)
		shca_send_window_shrink(qp);
	go_to_head(qp);
	qp->pipeline.recovering = true;
	qp->pipeline.flow.ready_since = 0;
}

static void recover_from_loss(struct shca_qp *qp)
{
	if (shca_sender_may_retry(qp, shca_sender_fetch(qp, qp->requester.head)))
		go_back(qp);
}

static bool has_oldest_request(const struct shca_qp *qp, const struct shca_burst *burst)
{
	return shca_psn_distance(qp->pipeline.head_psn, burst->chunk.psn) <= 0;
}

void shca_pipeline_note_hold_up(struct shca_fabric *fabric, const struct shca_burst *burst)
{
	bool is_request = burst->kind == SHCA_BURST_REQUEST;
	struct shca_qp *qp = is_request ? shca_burst_sender(fabric, burst) : burst->target;

	if (qp && shca_task_is_scheduled(&qp->pipeline.timer) &&
	    (!is_request || has_oldest_request(qp, burst)))
		restart_timer(qp);
}

static bool is_held_up(const struct shca_qp *qp, const struct shca_qp *target)
{
	const struct shca_burst *burst;

	list_for_each_entry(burst, &target->answerer.requests.held, in_inbox)
		if (has_oldest_request(qp, burst))
			return true;
	return !list_empty(&qp->pipeline.responses.held);
}

/* The answer may be there already, if it is the model that is behind, or wait in the switch. */
static bool may_yet_be_answered(const struct shca_qp *qp)
{
	struct shca_path path;
	const struct shca_qp *target = shca_look_up_route(qp, NULL, 0, &path);
	u64 now = shca_backend_now();

	return shca_inbox_has_arrival_by(&qp->pipeline.responses, now) ||
	       (target && (shca_inbox_has_arrival_by(&target->answerer.requests, now) ||
			   is_held_up(qp, target)));
}

static void time_out(struct shca_task *task)
{
	struct shca_qp *qp = container_of(task, struct shca_qp, pipeline.timer);

	if (shca_qp_context(qp)->broken)
		return;
	if (may_yet_be_answered(qp)) {
		restart_timer(qp);
		return;
	}
	shca_report_recall_cause(qp);
	recover_from_loss(qp);
	shca_sender_wake(qp);
}

/* Moves the head past a packet. */
static void retire(struct shca_qp *qp, struct shca_chunk *chunk)
{
	struct shca_pipeline *pipeline = &qp->pipeline;
	u32 psn = shca_psn_add(pipeline->head_psn, (s32)chunk->psns);

	chunk->psn = pipeline->head_psn;
	pipeline->head_psn = psn;
	if (pipeline->reads && shca_op_has_response(chunk->opcode) &&
	    (shca_chunk_is_last(chunk) || (qp->remote.on && shca_send_window_ends_read(qp, chunk))))
		pipeline->reads--;
	if (qp->remote.on) {
		pipeline->cause = NULL;
		shca_send_window_credit(qp, chunk);
	}
	if (psn == pipeline->end_psn)
		shca_pipeline_close(qp);
	shca_sender_advance(qp, chunk);
	if (!pipeline->open)
		return;
	pipeline->recovering = false;
	if (shca_psn_distance(psn, pipeline->psn) > 0)
		restart_timer(qp);
	else
		go_to_head(qp);
}

/* Retires all before the PSN. Fails at a READ or an atomic, which needs its own response. */
static bool retire_until(struct shca_qp *qp, u32 psn)
{
	const struct shca_requester *requester = &qp->requester;
	s32 psns;

	while (qp->pipeline.open && (psns = shca_psn_distance(qp->pipeline.head_psn, psn)) > 0) {
		const struct shca_send_wqe *wqe = shca_sender_fetch(qp, requester->head);
		u32 length = shca_request_length(wqe), offset = requester->offset;
		struct shca_chunk rest =
			shca_request_part(requester, wqe, NULL, length, offset, length - offset);

		if (shca_op_has_response(wqe->opcode))
			return false;
		rest = shca_chunk_part(&rest, requester->mtu_shift, 0, psns);
		retire(qp, &rest);
	}
	return true;
}

static void take_response(struct shca_qp *qp, const struct shca_burst *burst)
{
	const struct shca_send_wqe *wqe = shca_sender_fetch(qp, qp->requester.head);
	struct shca_payload *payload = &shca_fabric_of(shca_qp_context(qp))->scratch->payload;
	struct shca_chunk news = shca_chunk_part(
		&burst->chunk, burst->mtu_shift,
		shca_psn_distance(burst->chunk.psn, qp->pipeline.head_psn), SHCA_PSN_MASK);
	struct shca_chunk room;
	enum shca_wc_status status =
		shca_request_chunk(&qp->requester, wqe, news.length, payload, &room);

	if (!status && burst->remote && !shca_response_suits(qp, &news, &room)) {
		shca_blame(shca_qp_context(qp), "the response has the wrong opcode or length");
		shca_sender_fail(qp, wqe, SHCA_WC_BAD_RESP_ERR);
		return;
	}
	if (!status && !burst->remote &&
	    (room.opcode != news.opcode || room.offset != news.offset ||
	     room.length != news.length))
		return;
	if (!status && shca_copy(NULL, room.spans, room.offset, news.spans, news.offset,
				 room.length, room.scattered, shca_chunk_is_last(&room)))
		status = SHCA_WC_LOC_PROT_ERR;
	if (!status) {
		retire(qp, &room);
		return;
	}
	shca_diagnose_request(qp, wqe, status);
	shca_sender_fail(qp, wqe, status);
}

static void take_nak(struct shca_qp *qp, u8 syndrome)
{
	const struct shca_send_wqe *wqe = shca_sender_fetch(qp, qp->requester.head);

	shca_report_recall_cause(qp);
	if (qp->remote.on)
		shca_remote_note_nak(qp, syndrome);
	if (syndrome == SHCA_SYNDROME_SEQUENCE) {
		recover_from_loss(qp);
	} else if (syndrome > SHCA_SYNDROME_SEQUENCE) {
		shca_sender_take_nak(qp, wqe, shca_syndrome_verdict(syndrome));
	} else if (shca_sender_may_await_receive(qp, wqe)) {
		if (qp->attr.rnr_retry == SHCA_RNR_RETRY_ENDLESS)
			shca_report_wait(qp, wqe);
		go_back(qp);
		qp->pipeline.resume_at =
			shca_backend_now() + shca_rnr_delay(syndrome & SHCA_RNR_TIMER_MASK);
	}
}

/* On a real wire, that is done with the response to an empty READ. */
static bool confirms_atomic_write(struct shca_qp *qp, const struct shca_burst *burst)
{
	return !burst->size &&
	       shca_sender_fetch(qp, qp->requester.head)->opcode == SHCA_OP_ATOMIC_WRITE;
}

/* Any answer acknowledges all that comes before the PSN that it names. */
static void take_answer(struct shca_qp *qp, const struct shca_burst *burst)
{
	const struct shca_chunk *chunk = &burst->chunk;
	struct shca_pipeline *pipeline = &qp->pipeline;
	bool is_ack = burst->kind == SHCA_BURST_ACK && burst->syndrome == SHCA_SYNDROME_ACK;
	u32 end = shca_psn_add(chunk->psn, (s32)chunk->psns);

	if (!retire_until(qp, is_ack ? end : chunk->psn)) {
		/* A response is missing. All that follows it says so, and once is enough. */
		shca_report_recall_cause(qp);
		if (!pipeline->recovering)
			recover_from_loss(qp);
	} else if (pipeline->open && burst->kind == SHCA_BURST_RESPONSE) {
		if (confirms_atomic_write(qp, burst))
			retire_until(qp, end);
		else
			take_response(qp, burst);
	} else if (pipeline->open && !is_ack) {
		take_nak(qp, burst->syndrome);
	}
}

static bool is_awaited(const struct shca_qp *qp, const struct shca_chunk *answer)
{
	u32 end = shca_psn_add(answer->psn, (s32)answer->psns);

	return qp->pipeline.open && shca_psn_distance(qp->pipeline.head_psn, end) > 0 &&
	       shca_psn_distance(end, qp->pipeline.end_psn) >= 0;
}

static void receive(struct shca_task *task)
{
	struct shca_qp *qp = container_of(task, struct shca_qp, pipeline.responses.task);
	struct shca_inbox *inbox = &qp->pipeline.responses;
	const struct shca_burst *burst = shca_inbox_first(inbox);

	if (shca_qp_context(qp)->suspended) {
		shca_inbox_retry(qp, inbox);
		return;
	}
	shca_congestion_take(qp, burst);
	shca_blame(shca_qp_context(qp), NULL);
	if (burst->remote && !is_awaited(qp, &burst->chunk))
		shca_remote_note_stray(qp, burst);
	if (burst->kind != SHCA_BURST_NOTIFICATION && !shca_inbox_misses(qp, burst) &&
	    is_awaited(qp, &burst->chunk) && !shca_qp_context(qp)->broken) {
		take_answer(qp, burst);
		/* One that waits for a pipe is run in its turn. */
		if (!qp->pipeline.open || list_empty(&qp->pipeline.flow.in_pipe))
			shca_sender_wake(qp);
	}
	shca_inbox_pop(qp, inbox);
}

void shca_pipeline_init(struct shca_qp *qp)
{
	qp->pipeline.timer.run = time_out;
	shca_remote_init(qp);
	shca_flow_init(&qp->pipeline.flow, &qp->sender.task);
	shca_inbox_init(&qp->pipeline.responses, receive);
}

void shca_pipeline_reset(struct shca_qp *qp)
{
	shca_pipeline_close(qp);
	list_del_init(&qp->pipeline.flow.in_pipe);
	qp->pipeline.flow.ready_since = qp->pipeline.paced_until = 0;
	qp->pipeline.seen_tail = qp->pipeline.sighted_tail = qp->pipeline.throttle.index = 0;
	shca_inbox_clear(qp, &qp->pipeline.responses);
	shca_remote_init(qp);
}
