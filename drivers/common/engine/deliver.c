// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Runs a request at the QP that it has reached, with the events and state changes that follow. */
#include "drivers/common/engine/grant.h"
#include "drivers/common/engine/inject.h"
#include "drivers/common/engine/internal.h"
#include "drivers/common/verbs/key.h"
#include "drivers/common/verbs/staging.h"
#include "drivers/common/verbs/xrc.h"
#include "transport/exec/mw.h"

#define PATIENCE (100 * SHCA_MILLISECOND)

/* A datagram's sender has other addressees, so none of them may hold its queue for ever. */
#define DATAGRAM_LIFETIME (1000 * SHCA_MILLISECOND)

/* Once one has expired, those that follow closely do not each wait as long again. */
static bool has_expired(struct shca_qp *qp, u64 blocked)
{
	u64 now = shca_backend_now();

	if (qp->type != SHCA_QPT_UD || shca_qp_context(qp)->suspended ||
	    (blocked <= DATAGRAM_LIFETIME && now >= qp->given_up_until))
		return false;
	qp->given_up_until = now + DATAGRAM_LIFETIME;
	return true;
}

static enum shca_verdict execute(struct shca_qp *qp, const struct shca_chunk *request)
{
	struct shca_delivery *delivery = &qp->delivery;
	enum shca_verdict verdict;

	if (qp->xrcd &&
	    !shca_xrc_aim(qp, request->xrc_srq, shca_op_has_response(request->opcode))) {
		shca_cause_set(delivery->cause,
			       "the target's XRC domain has no SRQ with that number");
		return SHCA_NAK_INVALID_REQUEST;
	}
	if (shca_inject_response(qp, request, &verdict))
		return verdict;
	if (shca_responder_context(qp)->suspended)
		return SHCA_BLOCKED;
	/* An earlier message may be waiting to be placed in the same buffer. */
	if (shca_op_is_send(request->opcode) && request->first &&
	    shca_staging_place_cq(qp->recv_cq))
		return SHCA_BLOCKED;

	/* Its loads must not pass the stores of an earlier request. */
	if (shca_op_has_response(request->opcode))
		shca_full_barrier();
	verdict = shca_execute(&qp->responder, delivery, request);
	shca_mw_end_use(delivery);

	return verdict;
}

/* The receive's completion tells of it. Anyone can send a UD QP too much. */
static void fail_with_receive(struct shca_qp *qp, const struct shca_qp *sender,
			      const struct shca_chunk *request, enum shca_verdict verdict,
			      const struct shca_cause *cause)
{
	char outcome[64];
	struct shca_text text = SHCA_TEXT(outcome);

	shca_text_add(&text, "failed its receive with %s", shca_status_name(qp->delivery.status));
	shca_explain_arrival(qp, sender, request, outcome, cause);
	if (qp->type != SHCA_QPT_UD || verdict != SHCA_NAK_INVALID_REQUEST) {
		shca_qp_set_error_cause(qp, "an earlier receive failed");
		shca_qp_enter_error(qp, false);
	}
}

static void fail_with_event(struct shca_qp *qp, const struct shca_qp *sender,
			    const struct shca_chunk *request, enum shca_verdict verdict,
			    const struct shca_cause *cause)
{
	enum shca_event event = SHCA_EVENT_QP_FATAL;
	const char *outcome = "was refused with IBV_EVENT_QP_FATAL";

	if (verdict == SHCA_NAK_ACCESS) {
		event = SHCA_EVENT_QP_ACCESS_ERR;
		outcome = "was refused with IBV_EVENT_QP_ACCESS_ERR";
	} else if (verdict == SHCA_NAK_INVALID_REQUEST) {
		event = SHCA_EVENT_QP_REQ_ERR;
		outcome = "was refused with IBV_EVENT_QP_REQ_ERR";
	}
	shca_explain_arrival(qp, sender, request, outcome, cause);
	shca_qp_set_error_cause(qp, "it refused a request of its peer");
	shca_qp_fail(qp, event);
}

static void drop(struct shca_qp *qp, const struct shca_qp *sender, const struct shca_chunk *request,
		 const struct shca_cause *cause)
{
	shca_explain_arrival(qp, sender, request, NULL, cause);
	shca_delivery_abort(&qp->responder, &qp->delivery);
}

/* 9.9.3: RC ends the connection for a request that it refuses. UC and UD only drop that. */
static void act_on(struct shca_qp *qp, const struct shca_qp *sender,
		   const struct shca_chunk *request, enum shca_verdict verdict,
		   const struct shca_cause *cause)
{
	struct shca_context *context = shca_qp_context(qp);

	if (sender && (verdict == SHCA_NAK_ACCESS || verdict == SHCA_DROPPED_BAD_QKEY))
		shca_count_wrong_key(sender, qp);
	switch (verdict) {
	case SHCA_ACK:
		qp->given_up_until = 0;
		if (!shca_qpn_is_management(qp->qpn))
			shca_count_chunk(&context->received_traffic, request);
		break;
	case SHCA_NAK_INVALID_REQUEST:
	case SHCA_NAK_ACCESS:
	case SHCA_NAK_OPERATION:
		if (qp->delivery.completed)
			fail_with_receive(qp, sender, request, verdict, cause);
		else if (qp->type == SHCA_QPT_RC)
			fail_with_event(qp, sender, request, verdict, cause);
		else
			drop(qp, sender, request, cause);
		break;
	case SHCA_NAK_RNR:
	case SHCA_OUT_OF_SEQUENCE:
		if (qp->type != SHCA_QPT_RC)
			drop(qp, sender, request, cause);
		break;
	case SHCA_DROPPED_BAD_QKEY:
		context->adapter->port.qkey_violations++;
		drop(qp, sender, request, cause);
		break;
	case SHCA_DROPPED:
		drop(qp, sender, request, cause);
		break;
	case SHCA_CQ_OVERRUN:
		shca_delivery_abort(&qp->responder, &qp->delivery);
		shca_cq_overrun(qp->recv_cq);
		break;
	case SHCA_REQUESTER_COPY_ERROR:
		shca_delivery_abort(&qp->responder, &qp->delivery);
		break;
	default:
		break;
	}
}

/* "verdict" is that of the responder's check. */
static void count_remote(struct shca_qp *qp, const struct shca_chunk *request,
			 enum shca_verdict verdict)
{
	struct shca_remote_errors *errors = &shca_qp_context(qp)->adapter->gateway.errors;
	s32 known = shca_psn_distance(request->psn, shca_expected_psn(&qp->responder));
	u32 packets = shca_chunk_packets(request);

	errors->invalid_requests += verdict == SHCA_NAK_INVALID_REQUEST;
	if (verdict == SHCA_OUT_OF_SEQUENCE)
		errors->out_of_sequence += packets;
	if (verdict == SHCA_OUT_OF_SEQUENCE && qp->type == SHCA_QPT_UC)
		shca_remote_tell(qp, "a message from another host was dropped",
				 &request->path->sgid, "one of its packets is missing");
	if (known > 0 && qp->type == SHCA_QPT_RC &&
	    (request->opcode != SHCA_OP_READ || request->first))
		errors->duplicates += min_t(u32, known, packets);
}

enum shca_verdict shca_qp_deliver(struct shca_qp *qp, const struct shca_origin *origin,
				  const struct shca_chunk *request, struct shca_chunk *answer,
				  struct shca_cause *cause)
{
	u64 blocked = shca_time_blocked(origin->blocked_since);
	struct shca_delivery *delivery = &qp->delivery;
	struct shca_chunk news = *request;
	enum shca_verdict verdict = shca_rc_check_request(&qp->rc, &news, origin->malformed, cause);

	if (origin->remote)
		count_remote(qp, request, verdict);
	if (verdict != SHCA_OUT_OF_SEQUENCE && verdict != SHCA_DUPLICATE &&
	    shca_qp_awaits_first_packet(qp)) {
		qp->established = true;
		shca_backend_event(shca_qp_context(qp), SHCA_EVENT_COMM_EST, qp->backend_data);
	}

	delivery->taker = blocked > PATIENCE ? SHCA_TAKER_IMPATIENT_DRIVER : SHCA_TAKER_DRIVER;
	delivery->completed = false;
	if (verdict == SHCA_ACK) {
		struct shca_chunk rest = news;

		shca_rc_skip_early_data(&qp->rc, &rest);
		delivery->cause = cause;
		verdict = execute(qp, &rest);
		delivery->cause = NULL;
		shca_xrc_aim_back(qp);
	}
	verdict = shca_rc_answer(&qp->rc, &news, verdict, delivery->original, answer);
	if (verdict == SHCA_BLOCKED && has_expired(qp, blocked)) {
		shca_cause_set(cause,
			       "a stopped process has held the receiver's queue for a second");
		return SHCA_DROPPED;
	}

	if (qp->srq && (delivery->completed || delivery->holding))
		shca_srq_check_limit(qp->srq, &delivery->receive);
	if (delivery->completed && verdict == SHCA_ACK)
		shca_inject_count_receive(qp, &news);
	act_on(qp, origin->sender, &news, verdict, cause);
	return verdict;
}

const struct shca_mr *shca_qp_run_early(struct shca_qp *qp, const struct shca_chunk *request)
{
	const struct shca_mr *mr = NULL;

	if (request->mtu_shift == qp->requester.mtu_shift && execute(qp, request) == SHCA_ACK)
		mr = shca_mr_find(shca_responder_context(qp), request->key);
	shca_xrc_aim_back(qp);
	return mr;
}

bool shca_deliver_mad(struct shca_adapter *adapter, const struct shca_burst *burst)
{
	struct shca_qp *qp = shca_adapter_qp(adapter, burst->dest_qpn);
	struct shca_chunk chunk = burst->chunk, answer;
	struct shca_cause cause = {};

	if (qp->qpn == SHCA_QPT_SMI)
		chunk.key = qp->attr.qkey;
	return shca_qp_is_receiving(qp, NULL) &&
	       shca_qp_deliver(qp, &(struct shca_origin){}, &chunk, &answer, &cause) == SHCA_ACK;
}
