// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The completer. It moves the head of the send queue as answers come. After a loss or an RNR NAK it
 * takes the requester back to the head, to send everything again.
 */
#include "transport/rc/internal.h"

/* The process can change its queue at any time, so all work is done on a checked copy. */
const struct shca_send_wqe *shca_rc_fetch(struct shca_rc *rc, u32 position)
{
	struct shca_send_wqe *wqe = rc->wqe;

	if (rc->has_wqe && rc->fetched == position)
		return wqe;
	rc->has_wqe = true;
	rc->fetched = position;
	memcpy(wqe, shca_send_entry(rc->requester, position), rc->requester->stride);
	if (wqe->count > (wqe->flags & SHCA_SEND_INLINE ? rc->max_inline : rc->max_sge)) {
		wqe->opcode = SHCA_OPCODES;
		wqe->count = 0;
	}
	return wqe;
}

static const struct shca_send_wqe *fetch_head(struct shca_rc *rc)
{
	return shca_rc_fetch(rc, rc->requester->head);
}

/* The next packet to send is the oldest that has no answer. */
static void go_to_head(struct shca_rc *rc)
{
	rc->position = rc->requester->head;
	rc->offset = rc->requester->offset;
	rc->psn = rc->head_psn;
	rc->reads = 0;
	shca_cwnd_leave(rc);
	shca_rc_stop_timer(rc);
}

/* 9.7.6.1.3: each answer that moves the head reloads the retry counters. */
static void forget_retries(struct shca_rc *rc)
{
	rc->retries = rc->rnr_retries = 0;
	rc->rnr_due = 0;
	rc->recovering = false;
}

void shca_rc_stop(struct shca_rc *rc)
{
	rc->end_psn = rc->head_psn;
	rc->reads = 0;
	forget_retries(rc);
	shca_cwnd_leave(rc);
	shca_rc_stop_timer(rc);
}

void shca_rc_complete(struct shca_rc *rc, enum shca_wc_status status,
		      const struct shca_cause *cause)
{
	struct shca_transport_errors *errors = rc->errors;

	if (status) {
		shca_rc_stop(rc);
		errors->failed_requests += status != SHCA_WC_WR_FLUSH_ERR;
		errors->remote_access_errors += status == SHCA_WC_REM_ACCESS_ERR;
		errors->remote_invalid_requests += status == SHCA_WC_REM_INV_REQ_ERR;
		errors->retries_exceeded += status == SHCA_WC_RETRY_EXC_ERR;
		errors->rnr_retries_exceeded += status == SHCA_WC_RNR_RETRY_EXC_ERR;
	}
	rc->first_offset = 0;
	rc->ops->complete(rc, fetch_head(rc), status, cause);
}

void shca_rc_retire(struct shca_rc *rc, u32 psns)
{
	struct shca_requester *requester = rc->requester;
	const struct shca_send_wqe *wqe = fetch_head(rc);
	u32 rest = shca_request_length(wqe) - requester->offset;
	struct shca_chunk done = {
		.opcode = wqe->opcode,
		.mtu_shift = requester->mtu_shift,
		.last = true,
		.psn = rc->head_psn,
		.psns = shca_psns_for(rest, requester->mtu_shift),
		.length = rest,
		.offset = requester->offset,
	};

	shca_chunk_trim(&done, 0, psns);
	rc->head_psn = shca_chunk_end(&done);
	shca_request_advance(requester, requester->record, &done);
	shca_cwnd_credit(rc, &done);
	forget_retries(rc);
	if (rc->traffic)
		shca_count_chunk(rc->traffic, &done);
	if (done.last)
		shca_rc_complete(rc, SHCA_WC_SUCCESS, NULL);

	/* The answer may be to an earlier attempt, which had got further than this one. */
	if (!shca_rc_is_idle(rc) && shca_psn_distance(rc->head_psn, rc->psn) > 0)
		shca_rc_start_transport_timer(rc);
	else
		go_to_head(rc);
}

/*
 * Retires all before the PSN. Fails at a READ or an atomic, which needs its own response, and after
 * a whole lap of a queue whose process has shortened what was sent.
 */
static bool retire_until(struct shca_rc *rc, u32 psn)
{
	u32 slots = rc->requester->mask + 1;

	while (!shca_rc_is_idle(rc) && shca_psn_distance(rc->head_psn, psn) > 0) {
		if (!slots-- || shca_op_has_response(fetch_head(rc)->opcode))
			return false;
		shca_rc_retire(rc, shca_psn_distance(rc->head_psn, psn));
	}
	return true;
}

static void go_back(struct shca_rc *rc)
{
	rc->ops->rewind(rc);
	shca_cwnd_shrink(rc);
	go_to_head(rc);
	rc->recovering = true;
}

/* 9.7.6.1.3: a time-out, a sequence NAK and an implied NAK each use one of retry_cnt. */
static void retry(struct shca_rc *rc)
{
	rc->errors->ack_timeouts++;
	if (rc->retries++ < rc->attr->retry_cnt)
		go_back(rc);
	else
		shca_rc_complete(rc, SHCA_WC_RETRY_EXC_ERR, NULL);
}

void shca_rc_time_out(struct shca_task *timer)
{
	struct shca_rc *rc = container_of(timer, struct shca_rc, timer);

	if (rc->awaits_receive) {
		shca_rc_stop_timer(rc);
	} else if (rc->ops->is_late(rc)) {
		shca_rc_start_transport_timer(rc);
		return;
	} else {
		retry(rc);
	}
	rc->ops->wake(rc);
}

/* 9.7.5.2.8. An attempt that the link has brought forward does not count towards rnr_retry. */
static void take_rnr_nak(struct shca_rc *rc, u8 syndrome, const struct shca_cause *cause)
{
	u64 now = rc->ops->now();

	rc->retries = 0;
	if (now >= rc->rnr_due) {
		if (rc->attr->rnr_retry != SHCA_RNR_RETRY_ENDLESS &&
		    rc->rnr_retries++ >= rc->attr->rnr_retry) {
			shca_rc_complete(rc, SHCA_WC_RNR_RETRY_EXC_ERR, cause);
			return;
		}
		rc->rnr_due = now + shca_rnr_delay(syndrome & SHCA_RNR_TIMER_MASK);
	}
	go_back(rc);
	shca_rc_start_rnr_timer(rc, rc->ops->await_receive(rc, rc->rnr_due - now, cause));
}

/* 9.7.6.1.2 */
static void take_nak(struct shca_rc *rc, u8 syndrome, const struct shca_cause *cause)
{
	switch (syndrome) {
	case SHCA_SYNDROME_SEQUENCE:
		retry(rc);
		break;
	case SHCA_SYNDROME_INVALID_REQUEST:
		shca_rc_complete(rc, SHCA_WC_REM_INV_REQ_ERR, cause);
		break;
	case SHCA_SYNDROME_ACCESS:
		shca_rc_complete(rc, SHCA_WC_REM_ACCESS_ERR, cause);
		break;
	case SHCA_SYNDROME_OPERATION:
		shca_rc_complete(rc, SHCA_WC_REM_OP_ERR, cause);
		break;
	default:
		take_rnr_nak(rc, syndrome, cause);
	}
}

/* Only the last packet of a response may be shorter than the MTU. */
static bool response_suits(const struct shca_chunk *response, const struct shca_chunk *room)
{
	if (shca_op_is_atomic(response->opcode) ? !shca_op_is_atomic(room->opcode) :
						  room->opcode != SHCA_OP_READ)
		return false;
	return room->length == response->length &&
	       (room->last || room->length == room->psns << room->mtu_shift);
}

/* Copies a response into the memory of the request at the head, or fails that. */
static shca_outlined bool place(struct shca_rc *rc, const struct shca_chunk *response)
{
	struct shca_cause cause = {};
	struct shca_payload payload;
	struct shca_chunk room;
	enum shca_wc_status status =
		shca_request_chunk(rc->requester, fetch_head(rc), rc->requester->offset,
				   response->length, &payload, &room, &cause);

	if (!status && !response_suits(response, &room)) {
		shca_cause_set(&cause, "the response has the wrong opcode or length");
		status = SHCA_WC_BAD_RESP_ERR;
	}
	if (!status && shca_copy(NULL, room.spans, room.data_offset, response->spans,
				 response->data_offset, room.length, room.scattered, room.last)) {
		shca_copy_verdict(SHCA_COPY_BAD_DEST, false, &cause);
		status = SHCA_WC_LOC_PROT_ERR;
	}
	if (status)
		shca_rc_complete(rc, status, &cause);
	return !status;
}

static void take_response(struct shca_rc *rc, const struct shca_chunk *response)
{
	/* An atomic write is confirmed as an empty READ would be. */
	bool confirms = !response->length && fetch_head(rc)->opcode == SHCA_OP_ATOMIC_WRITE;
	struct shca_chunk news = *response;

	shca_chunk_trim(&news, shca_psn_distance(news.psn, rc->head_psn), news.psns);
	if (!confirms && news.spans && !place(rc, &news))
		return;
	rc->reads -= !confirms && news.last && rc->reads;
	shca_rc_retire(rc, news.psns);
}

bool shca_rc_awaits(const struct shca_rc *rc, const struct shca_chunk *answer)
{
	u32 end = shca_chunk_end(answer);

	return shca_psn_distance(rc->head_psn, end) > 0 &&
	       shca_psn_distance(end, rc->end_psn) >= 0 && !shca_rc_is_idle(rc);
}

void shca_rc_take_answer(struct shca_rc *rc, const struct shca_chunk *answer,
			 const struct shca_cause *cause)
{
	bool is_ack = answer->kind == SHCA_CHUNK_ACK && answer->syndrome == SHCA_SYNDROME_ACK;

	/* 9.7.5.1.2: any answer acknowledges all that comes before the PSN that it names. */
	if (!retire_until(rc, is_ack ? shca_chunk_end(answer) : answer->psn)) {
		/* A response is missing. All that follows it implies a NAK, and one is enough. */
		if (!rc->recovering)
			retry(rc);
	} else if (!shca_rc_is_idle(rc) && answer->kind == SHCA_CHUNK_RESPONSE) {
		take_response(rc, answer);
	} else if (!shca_rc_is_idle(rc) && !is_ack) {
		take_nak(rc, answer->syndrome, cause);
	}
}
