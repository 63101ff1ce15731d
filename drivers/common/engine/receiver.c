// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* What a packet does to the QP that it reaches, beyond the transport's memory effects. */
#include "drivers/common/engine/receiver.h"
#include "drivers/common/engine/diagnose.h"
#include "drivers/common/engine/grant.h"
#include "drivers/common/engine/inject.h"
#include "drivers/common/engine/report.h"
#include "drivers/common/engine/scratch.h"
#include "drivers/common/engine/timers.h"
#include "drivers/common/verbs/log.h"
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

	if (qp->type != SHCA_QPT_UD || (blocked <= DATAGRAM_LIFETIME && now >= qp->given_up_until))
		return false;
	qp->given_up_until = now + DATAGRAM_LIFETIME;
	shca_blame(shca_qp_context(qp),
		   "a stopped process has held the receiver's queue for a second");
	return true;
}

/* With different MTUs, the packets of a long message have the wrong size for the responder. */
static bool is_malformed(const struct shca_qp *qp, u32 theirs, const struct shca_chunk *chunk)
{
	u32 own = qp->requester.mtu_shift;

	if (shca_op_has_response(chunk->opcode) && !qp->attr.max_dest_rd_atomic) {
		shca_blame(shca_qp_context(qp), "the responding QP's max_dest_rd_atomic is 0");
		return true;
	}
	if (own == theirs || chunk->message_length <= 1U << min_t(u32, own, theirs))
		return false;
	shca_blame_with(qp->responder.keys, "the path MTUs differ",
			"the sender's is %u, and the receiver's %u", 1U << theirs, 1U << own);
	return true;
}

static bool finds_its_queue(struct shca_qp *qp, const struct shca_chunk *chunk)
{
	if (!qp->xrcd || shca_xrc_aim(qp, chunk))
		return true;
	shca_blame(shca_qp_context(qp), "the target's XRC domain has no SRQ with that number");
	return false;
}

static enum shca_verdict respond(struct shca_qp *qp, const struct shca_chunk *chunk)
{
	struct shca_context *context = qp->responder.keys;
	struct shca_scratch *scratch = shca_fabric_of(context)->scratch;
	enum shca_verdict verdict;

	if (context->suspended)
		return SHCA_BLOCKED;
	/* An earlier message may be waiting to be placed in the same buffer. */
	if (shca_op_is_send(chunk->opcode) && !chunk->offset && shca_staging_place_cq(qp->recv_cq))
		return SHCA_BLOCKED;

	/* Its loads must not pass the stores of an earlier request. */
	if (shca_op_has_response(chunk->opcode))
		shca_full_barrier();

	scratch->key_not_ready = false;
	verdict = shca_respond(&qp->responder, &qp->delivery, chunk);
	shca_mw_end_use(&qp->delivery);
	if (scratch->key_not_ready)
		return SHCA_BLOCKED;
	if (verdict != SHCA_ACK)
		shca_diagnose_packet(qp, chunk, verdict);
	return verdict;
}

static u8 receive_status(const struct shca_qp *qp, const struct shca_chunk *chunk,
			 enum shca_verdict verdict)
{
	if (qp->injected)
		return qp->injected;
	if (verdict == SHCA_NAK_OPERATION)
		return SHCA_WC_LOC_PROT_ERR;
	return shca_receive_room(&qp->delivery.receive) < shca_receive_need(qp, chunk) ?
		       SHCA_WC_LOC_LEN_ERR :
		       SHCA_WC_REM_INV_REQ_ERR;
}

static void report_failed_receive(struct shca_qp *qp, const struct shca_qp *sender,
				  const struct shca_chunk *chunk, enum shca_verdict verdict)
{
	char outcome[64];
	struct shca_text text = SHCA_TEXT(outcome);

	shca_text_add(&text, "failed its receive with %s",
		      shca_status_name(receive_status(qp, chunk, verdict)));
	shca_report_arrival(qp, sender, chunk, outcome);
}

static void refuse(struct shca_qp *qp, const struct shca_qp *sender, const struct shca_chunk *chunk,
		   enum shca_verdict verdict)
{
	enum shca_event event = SHCA_EVENT_QP_FATAL;
	const char *outcome = "was refused with IBV_EVENT_QP_FATAL";

	if (qp->delivery.completed) {
		report_failed_receive(qp, sender, chunk, verdict);
		/* The receive's completion tells of it. Anyone can send a UD QP too much. */
		if (qp->type != SHCA_QPT_UD || verdict != SHCA_NAK_INVALID_REQUEST) {
			shca_blame_state(qp, "an earlier receive failed");
			shca_qp_enter_error(qp, false);
		}
		return;
	}
	if (qp->type != SHCA_QPT_RC) {
		shca_report_arrival(qp, sender, chunk, NULL);
		shca_delivery_abort(&qp->responder, &qp->delivery);
		return;
	}
	if (verdict == SHCA_NAK_ACCESS) {
		event = SHCA_EVENT_QP_ACCESS_ERR;
		outcome = "was refused with IBV_EVENT_QP_ACCESS_ERR";
	} else if (verdict == SHCA_NAK_INVALID_REQUEST) {
		event = SHCA_EVENT_QP_REQ_ERR;
		outcome = "was refused with IBV_EVENT_QP_REQ_ERR";
	}
	shca_report_arrival(qp, sender, chunk, outcome);
	shca_blame_state(qp, "it refused a request of its peer");
	shca_qp_fail(qp, event);
}

enum shca_verdict shca_receive_chunk(struct shca_qp *qp, const struct shca_origin *origin,
				     const struct shca_chunk *chunk)
{
	u64 blocked = shca_time_blocked(origin->blocked_since);
	const struct shca_qp *sender = origin->sender;
	struct shca_context *context = shca_qp_context(qp);
	struct shca_delivery *delivery = &qp->delivery;
	enum shca_verdict verdict = SHCA_NAK_INVALID_REQUEST;

	if (shca_qp_awaits_first_packet(qp)) {
		qp->established = true;
		shca_backend_event(context, SHCA_EVENT_COMM_EST, qp->backend_data);
	}

	delivery->taker = blocked > PATIENCE ? SHCA_TAKER_IMPATIENT_DRIVER : SHCA_TAKER_DRIVER;
	delivery->completed = false;
	qp->injected = SHCA_WC_SUCCESS;
	if (origin->flaw)
		shca_blame(context, origin->flaw);
	else if (!is_malformed(qp, origin->mtu_shift, chunk) && finds_its_queue(qp, chunk) &&
		 !shca_inject_response(qp, chunk, &verdict))
		verdict = respond(qp, chunk);
	shca_xrc_aim_back(qp);
	if (origin->is_duplicate && verdict != SHCA_ACK && verdict != SHCA_BLOCKED)
		return SHCA_DROPPED;
	if (qp->srq && (delivery->completed || delivery->holding))
		shca_srq_check_limit(qp->srq, &delivery->receive);
	if (delivery->completed && (verdict == SHCA_ACK || qp->injected))
		shca_inject_count_receive(qp, chunk);

	if (verdict == SHCA_DROPPED || verdict == SHCA_DROPPED_BAD_QKEY ||
	    (verdict == SHCA_NAK_RNR && qp->type != SHCA_QPT_RC))
		shca_report_arrival(qp, sender, chunk, NULL);

	if (sender && (verdict == SHCA_NAK_ACCESS || verdict == SHCA_DROPPED_BAD_QKEY))
		shca_count_wrong_key(sender, qp);
	context->adapter->errors.refused_accesses += verdict == SHCA_NAK_ACCESS;
	context->adapter->errors.missing_receives += verdict == SHCA_NAK_RNR;
	switch (verdict) {
	case SHCA_ACK:
		qp->given_up_until = 0;
		if (!shca_qpn_is_management(qp->qpn))
			shca_count_chunk(&context->received_traffic, chunk);
		break;
	case SHCA_NAK_INVALID_REQUEST:
	case SHCA_NAK_ACCESS:
	case SHCA_NAK_OPERATION:
		refuse(qp, sender, chunk, verdict);
		break;
	case SHCA_CQ_OVERRUN:
		shca_delivery_abort(&qp->responder, delivery);
		shca_cq_overrun(qp->recv_cq);
		return SHCA_DROPPED;
	case SHCA_DROPPED_BAD_QKEY:
		context->adapter->port.qkey_violations++;
		return SHCA_DROPPED;
	case SHCA_BLOCKED:
		return !context->suspended && has_expired(qp, blocked) ? SHCA_DROPPED : verdict;
	case SHCA_DROPPED:
	case SHCA_REQUESTER_COPY_ERROR:
		shca_delivery_abort(&qp->responder, delivery);
		break;
	default:
		break;
	}
	return verdict;
}
