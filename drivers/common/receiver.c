// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* What a packet does to the QP that it reaches, beyond the transport's memory effects. */
#include "drivers/common/internal.h"
#include "transport/mw.h"

/* A datagram's sender has other addressees, so none of them may hold its queue for ever. */
#define DATAGRAM_LIFETIME (1000 * SHCA_MILLISECOND)

static bool has_expired(const struct shca_qp *sender)
{
	u64 since = sender->sender.blocked_since;

	return sender->type == SHCA_QPT_UD && since && shca_host_now() - since > DATAGRAM_LIFETIME;
}

/* With different MTUs, the packets of a long message have the wrong size for the responder. */
static bool is_malformed(const struct shca_qp *qp, const struct shca_qp *sender,
			 const struct shca_packet *packet)
{
	u32 own = qp->requester.mtu_shift, theirs = sender->requester.mtu_shift;

	if (shca_op_has_response(packet->opcode) && !qp->attr.max_dest_rd_atomic)
		return true;
	return own != theirs && packet->message_length > 1U << min_t(u32, own, theirs);
}

static enum shca_verdict respond(struct shca_qp *qp, const struct shca_packet *packet)
{
	struct shca_context *context = qp->responder.keys;
	struct shca_scratch *scratch = shca_fabric_of(context)->scratch;
	enum shca_verdict verdict;

	if (context->suspended)
		return SHCA_BLOCKED;
	/* An earlier message may be waiting to be placed in the same buffer. */
	if (shca_op_is_send(packet->opcode) && !packet->offset &&
	    shca_staging_place_cq(qp->recv_cq))
		return SHCA_BLOCKED;

	scratch->key_not_ready = false;
	verdict = shca_respond(&qp->responder, &qp->delivery, packet);
	shca_mw_end_use(&qp->delivery);
	return scratch->key_not_ready ? SHCA_BLOCKED : verdict;
}

static void refuse(struct shca_qp *qp, enum shca_verdict verdict)
{
	if (qp->delivery.completed) {
		/* The receive's completion tells of it. Anyone can send a UD QP too much. */
		if (qp->type != SHCA_QPT_UD || verdict != SHCA_NAK_INVALID_REQUEST)
			shca_qp_enter_error(qp);
	} else if (qp->type != SHCA_QPT_RC) {
		shca_delivery_abort(&qp->responder, &qp->delivery);
	} else if (verdict == SHCA_NAK_ACCESS) {
		shca_qp_fail(qp, SHCA_EVENT_QP_ACCESS_ERR);
	} else if (verdict == SHCA_NAK_INVALID_REQUEST) {
		shca_qp_fail(qp, SHCA_EVENT_QP_REQ_ERR);
	} else {
		shca_qp_fail(qp, SHCA_EVENT_QP_FATAL);
	}
}

enum shca_verdict shca_receive_packet(struct shca_qp *qp, const struct shca_qp *sender,
				      const struct shca_packet *packet, bool impatient)
{
	struct shca_context *context = shca_qp_context(qp);
	struct shca_delivery *delivery = &qp->delivery;
	enum shca_verdict verdict = SHCA_NAK_INVALID_REQUEST;

	if (shca_qp_awaits_first_packet(qp)) {
		qp->established = true;
		shca_host_event(context, SHCA_EVENT_COMM_EST, qp->host_data);
	}

	delivery->taker = impatient ? SHCA_TAKER_IMPATIENT_DRIVER : SHCA_TAKER_DRIVER;
	delivery->completed = false;
	if (!is_malformed(qp, sender, packet) &&
	    (!qp->xrcd || shca_xrc_aim(qp, packet->wqe->dest_qpn)))
		verdict = respond(qp, packet);
	if (qp->srq && (delivery->completed || delivery->holding))
		shca_srq_check_limit(qp->srq, &delivery->receive);

	switch (verdict) {
	case SHCA_ACK:
		shca_count_packet(&context->received_traffic, packet);
		break;
	case SHCA_NAK_INVALID_REQUEST:
	case SHCA_NAK_ACCESS:
	case SHCA_NAK_OPERATION:
		refuse(qp, verdict);
		break;
	case SHCA_CQ_OVERRUN:
		shca_delivery_abort(&qp->responder, delivery);
		shca_cq_overrun(qp->recv_cq);
		return SHCA_DROPPED;
	case SHCA_DROPPED_BAD_QKEY:
		context->adapter->port.qkey_violations++;
		return SHCA_DROPPED;
	case SHCA_BLOCKED:
		return !context->suspended && has_expired(sender) ? SHCA_DROPPED : verdict;
	case SHCA_DROPPED:
	case SHCA_REQUESTER_FAULT:
		shca_delivery_abort(&qp->responder, delivery);
		break;
	default:
		break;
	}
	return verdict;
}
