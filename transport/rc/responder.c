// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The responder. It checks a request's place in the sequence, the driver runs the request, and the
 * responder answers it. Between packets it keeps what only a message's first packet tells.
 */
#include "transport/rc/rc.h"

#define OUT_OF_ORDER "its opcode does not follow from that of the packet before"
#define NO_START "the receiver missed its start, as when sq_psn is below the receiver's rq_psn"

bool shca_psns_differ(u32 sq_psn, u32 rq_psn, const void *owner, struct shca_cause *cause)
{
	return shca_cause_format(
		cause, owner, "the PSNs differ",
		"the sender's sq_psn is at 0x%x, and the receiver's rq_psn at 0x%x", sq_psn,
		rq_psn);
}

/* How many of its PSNs have come before. It is negative if a packet before it is missing. */
static s32 known_psns(const struct shca_rc *rc, const struct shca_chunk *request)
{
	if (rc->responder->type != SHCA_QPT_RC)
		return 0;
	return shca_psn_distance(request->psn, shca_expected_psn(rc->responder));
}

/* 9.7.4.1. UC drops the rest of a message of which it has missed a packet. */
static enum shca_verdict check_psn(struct shca_rc *rc, struct shca_chunk *request,
				   struct shca_cause *cause)
{
	const struct shca_responder *responder = rc->responder;
	s32 known = known_psns(rc, request);

	if (responder->type != SHCA_QPT_RC) {
		if (!shca_is_in_sequence(responder, request->psn, request->first))
			shca_psns_differ(request->psn, shca_expected_psn(responder),
					 responder->keys, cause);
		else if (!request->first && !rc->message.open)
			shca_cause_set(cause, SHCA_MISSED_START);
		else
			return SHCA_ACK;
		return SHCA_OUT_OF_SEQUENCE;
	}
	if (known < 0)
		return SHCA_OUT_OF_SEQUENCE;
	rc->sent_nak &= (u32)known >= request->psns;
	/* 9.7.5.1.4: of the requests that come again, only a READ is run again. */
	if (request->opcode == SHCA_OP_READ)
		return SHCA_ACK;
	if ((u32)known >= request->psns)
		return SHCA_DUPLICATE;
	shca_chunk_trim(request, known, request->psns);
	return SHCA_ACK;
}

/* With different MTUs, the packets of a long message have the wrong size. */
static bool suits_mtu(const struct shca_rc *rc, const struct shca_chunk *request,
		      struct shca_cause *cause)
{
	u32 own = 1U << rc->requester->mtu_shift, theirs = 1U << request->mtu_shift;

	return own == theirs ||
	       (request->first && request->last && request->length <= min_t(u32, own, theirs)) ||
	       shca_cause_format(cause, rc->responder->keys, "the path MTUs differ",
				 "the sender's is %u, and the receiver's %u", theirs, own);
}

static bool may_respond(const struct shca_rc *rc, const struct shca_chunk *request,
			struct shca_cause *cause)
{
	/* A READ may come again in the middle of a later message. */
	if (rc->message.open && !known_psns(rc, request))
		return shca_cause_set(cause, OUT_OF_ORDER);
	return rc->attr->max_dest_rd_atomic ||
	       shca_cause_set(cause, "the responding QP's max_dest_rd_atomic is 0");
}

/* 9.7.4.1: opcodes come in the order FIRST, MIDDLE, LAST, and a WRITE has the length that it gave.
 */
static bool place_in_message(const struct shca_rc *rc, struct shca_chunk *request,
			     struct shca_cause *cause)
{
	const struct shca_rc_message *message = &rc->message;
	bool is_send = shca_op_is_send(request->opcode);
	u64 end;

	if (!request->first && !message->open)
		return shca_cause_set(cause, NO_START);
	/* UC gives up a message when the next one starts. */
	if (request->first ? message->open && rc->responder->type == SHCA_QPT_RC :
			     message->is_send != is_send)
		return shca_cause_set(cause, OUT_OF_ORDER);
	if (!request->first) {
		request->offset = message->offset;
		request->message_length = message->length;
		request->addr = message->addr;
		request->key = message->key;
	}

	end = (u64)request->offset + request->length;
	if (!is_send)
		return (request->last ? end == request->message_length :
					end < request->message_length) ||
		       shca_cause_set(
			       cause,
			       "the packets of the WRITE do not add up to the length that it gave");
	/* Only its last packet tells how long a SEND is. */
	request->message_length = end;
	return end + !request->last <= SHCA_MAX_MESSAGE ||
	       shca_cause_set(cause, "the message is longer than max_msg_sz");
}

enum shca_verdict shca_rc_check_request(struct shca_rc *rc, struct shca_chunk *request,
					const char *malformed, struct shca_cause *cause)
{
	enum shca_verdict verdict = check_psn(rc, request, cause);

	if (verdict != SHCA_ACK)
		return verdict;
	if (malformed)
		shca_cause_set(cause, malformed);
	else if ((shca_op_has_response(request->opcode) ? may_respond(rc, request, cause) :
							  place_in_message(rc, request, cause)) &&
		 suits_mtu(rc, request, cause))
		return SHCA_ACK;
	return SHCA_NAK_INVALID_REQUEST;
}

/* Its program may have changed those bytes since, so they must not land twice. */
void shca_rc_skip_early_data(const struct shca_rc *rc, struct shca_chunk *request)
{
	u32 before = shca_psn_distance(rc->early_psn, request->psn);
	u32 placed = rc->early_psns - before;

	if (before >= rc->early_psns || request->opcode != SHCA_OP_WRITE)
		return;
	if (placed < request->psns)
		shca_chunk_trim(request, placed, request->psns);
	else
		request->length = 0;
}

/* For a request that has been run. One that came again does not move the expected PSN (C9-103). */
static void commit(struct shca_rc *rc, const struct shca_chunk *request, u64 original)
{
	if (known_psns(rc, request) >= (s32)request->psns)
		return;
	shca_expect_psn(rc->responder, NULL, shca_chunk_end(request));
	rc->msn += request->last;
	if (shca_psn_distance(rc->early_psn, shca_chunk_end(request)) >= (s32)rc->early_psns)
		rc->early_psns = 0;
	if (shca_op_is_atomic(request->opcode)) {
		u32 i = rc->atomics++ % SHCA_MAX_RD_ATOMIC;

		rc->recent_atomics[i].psn = request->psn;
		rc->recent_atomics[i].original = original;
	} else if (request->opcode != SHCA_OP_READ) {
		rc->message = (struct shca_rc_message){
			.open = !request->last,
			.is_send = shca_op_is_send(request->opcode),
			.offset = request->offset + request->length,
			.length = request->message_length,
			.key = request->key,
			.addr = request->addr,
		};
	}
}

/* An atomic that comes again gets the result that it had, or else nothing (o9-66, o9-67). */
static bool repeat_result(const struct shca_rc *rc, const struct shca_chunk *request)
{
	for (u32 age = 1; age <= min_t(u32, rc->atomics, SHCA_MAX_RD_ATOMIC); age++) {
		u32 i = (rc->atomics - age) % SHCA_MAX_RD_ATOMIC;

		if (rc->recent_atomics[i].psn == request->psn)
			return shca_respond_original(request, rc->recent_atomics[i].original,
						     NULL) == SHCA_ACK;
	}
	return false;
}

static void acknowledge(struct shca_rc *rc, u8 syndrome, u32 psn, struct shca_chunk *answer)
{
	*answer = (struct shca_chunk){
		.kind = SHCA_CHUNK_ACK,
		.opcode = SHCA_OP_SEND,
		.mtu_shift = rc->requester->mtu_shift,
		.syndrome = syndrome,
		.first = true,
		.last = true,
		.psn = psn,
		.psns = 1,
		.src_qpn = rc->responder->qpn,
		.msn = rc->msn,
	};
	rc->sent_nak |= syndrome != SHCA_SYNDROME_ACK;
}

/* An ACK names the latest new request (C9-95, C9-105), and a response its own (C9-96). */
static void confirm(struct shca_rc *rc, const struct shca_chunk *request, struct shca_chunk *answer)
{
	if (request->opcode == SHCA_OP_ATOMIC_WRITE) {
		acknowledge(rc, SHCA_SYNDROME_ACK, request->psn, answer);
		answer->kind = SHCA_CHUNK_RESPONSE;
		answer->opcode = SHCA_OP_READ;
	} else if (shca_op_has_response(request->opcode)) {
		acknowledge(rc, SHCA_SYNDROME_ACK, request->psn, answer);
		answer->kind = SHCA_CHUNK_RESPONSE;
		answer->opcode = request->opcode;
		answer->first = request->first;
		answer->last = request->last;
		answer->psns = request->psns;
		answer->length = request->length;
	} else if (request->ack_request) {
		acknowledge(rc, SHCA_SYNDROME_ACK,
			    shca_psn_add(shca_expected_psn(rc->responder), -1), answer);
	}
}

static void answer_with(struct shca_rc *rc, const struct shca_chunk *request,
			enum shca_verdict verdict, struct shca_chunk *answer)
{
	switch (verdict) {
	case SHCA_ACK:
		confirm(rc, request, answer);
		break;
	case SHCA_DUPLICATE:
		if (!shca_op_is_atomic(request->opcode) || repeat_result(rc, request))
			confirm(rc, request, answer);
		break;
	case SHCA_OUT_OF_SEQUENCE:
		/* One NAK is all, until the packet that it names has come (C9-114). */
		if (!rc->sent_nak)
			acknowledge(rc, SHCA_SYNDROME_SEQUENCE, shca_expected_psn(rc->responder),
				    answer);
		break;
	case SHCA_NAK_RNR:
		acknowledge(rc, SHCA_SYNDROME_RNR + rc->attr->min_rnr_timer, request->psn, answer);
		break;
	case SHCA_NAK_INVALID_REQUEST:
		acknowledge(rc, SHCA_SYNDROME_INVALID_REQUEST, request->psn, answer);
		break;
	case SHCA_NAK_ACCESS:
		acknowledge(rc, SHCA_SYNDROME_ACCESS, request->psn, answer);
		break;
	case SHCA_NAK_OPERATION:
		acknowledge(rc, SHCA_SYNDROME_OPERATION, request->psn, answer);
		break;
	default:
		break;
	}
}

enum shca_verdict shca_rc_answer(struct shca_rc *rc, const struct shca_chunk *request,
				 enum shca_verdict verdict, u64 original, struct shca_chunk *answer)
{
	bool rereads = request->opcode == SHCA_OP_READ && known_psns(rc, request) > 0;

	answer->psns = 0;
	if (verdict == SHCA_BLOCKED)
		return verdict;
	/* A NAK for an old request could be taken for one for a new request (C9-106). */
	if (rereads && verdict != SHCA_ACK)
		return SHCA_DUPLICATE;

	if (verdict == SHCA_ACK)
		commit(rc, request, original);
	else if (rc->responder->type != SHCA_QPT_RC)
		rc->message.open = false;
	if (rc->responder->type == SHCA_QPT_RC)
		answer_with(rc, request, verdict, answer);
	rc->errors->refused_accesses += verdict == SHCA_NAK_ACCESS;
	rc->errors->missing_receives += verdict == SHCA_NAK_RNR;
	return rereads ? SHCA_DUPLICATE : verdict;
}
