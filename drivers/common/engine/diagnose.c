// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Finds out why the transport refused a request or a packet. */
#include "drivers/common/engine/diagnose.h"
#include "drivers/common/verbs/log.h"

static bool diagnose_list(const struct shca_context *context, const char *name, u32 pd, u32 access,
			  const struct shca_sge *sge, u32 count, u64 length)
{
	for (u32 i = 0; i < count && length; i++) {
		struct shca_key_claim use = { context,
					      name,
					      sge[i].lkey,
					      pd,
					      access,
					      sge[i].addr,
					      min_t(u64, sge[i].length, length) };

		if (shca_diagnose_region(&use))
			return true;
		length -= use.length;
	}
	return false;
}

static void diagnose_length(const struct shca_qp *qp, const struct shca_send_wqe *wqe)
{
	const struct shca_context *context = shca_qp_context(qp);

	if (shca_op_is_atomic(wqe->opcode) || wqe->opcode == SHCA_OP_ATOMIC_WRITE)
		shca_blame(context, "an atomic operation takes exactly 8 bytes");
	else if (qp->type == SHCA_QPT_UD)
		shca_blame_with(context, "a datagram cannot be longer than the MTU", "%u bytes",
				1U << qp->requester.mtu_shift);
	else
		shca_blame_with(context, "the message is longer than max_msg_sz", "%u bytes",
				SHCA_MAX_MESSAGE);
}

void shca_diagnose_request(const struct shca_qp *qp, const struct shca_send_wqe *wqe,
			   enum shca_wc_status status)
{
	const struct shca_context *context = shca_qp_context(qp);
	const struct shca_key_claim mw = {
		.context = context, .name = "rkey", .key = wqe->mw_key, .pd = qp->requester.pd
	};

	if (!shca_is_logging(context))
		return;
	if (status == SHCA_WC_LOC_PROT_ERR)
		diagnose_list(context, "lkey", qp->requester.pd,
			      shca_op_has_response(wqe->opcode) ? SHCA_ACCESS_LOCAL_WRITE : 0,
			      wqe->sge, wqe->count, U64_MAX);
	else if (status == SHCA_WC_LOC_LEN_ERR)
		diagnose_length(qp, wqe);
	else if (status != SHCA_WC_MW_BIND_ERR)
		shca_blame(context, "its entry in the send queue was overwritten");
	else if (wqe->opcode == SHCA_OP_BIND_MW)
		shca_diagnose_bind(qp, wqe);
	else
		shca_diagnose_invalidation(&mw, qp->qpn);
}

u64 shca_receive_room(const struct shca_receive *receive)
{
	u64 room = 0;

	for (u32 i = 0; i < receive->count; i++)
		room += receive->sge[i].length;
	return room;
}

u64 shca_receive_need(const struct shca_qp *qp, const struct shca_chunk *chunk)
{
	return chunk->message_length + (qp->type == SHCA_QPT_UD ? SHCA_GRH_SIZE : 0);
}

static void blame_unmapped_target(const struct shca_qp *qp)
{
	shca_blame(qp->responder.keys,
		   "the receiver's buffer was unmapped or protected after its registration");
}

static void diagnose_receive(const struct shca_qp *qp, const struct shca_chunk *chunk,
			     enum shca_verdict verdict)
{
	const struct shca_receive *receive = &qp->delivery.receive;
	const struct shca_responder *responder = &qp->responder;
	const struct shca_key_claim mw = { .context = responder->keys,
					   .name = "rkey",
					   .key = chunk->wqe->mw_key,
					   .pd = responder->pd };
	u64 needed = shca_receive_need(qp, chunk), room = shca_receive_room(receive);

	if (verdict == SHCA_NAK_OPERATION) {
		if (!diagnose_list(responder->keys, "the receive's lkey", responder->receive_pd,
				   SHCA_ACCESS_LOCAL_WRITE, receive->sge, receive->count, needed))
			blame_unmapped_target(qp);
	} else if (room < needed) {
		shca_blame_with(responder->keys, "the receive is too short",
				"it has %llu bytes, and the message needs %llu%s", room, needed,
				qp->type == SHCA_QPT_UD ? ", with 40 for a GRH" : "");
	} else {
		shca_diagnose_invalidation(&mw, qp->qpn);
	}
}

static void diagnose_access(const struct shca_qp *qp, const struct shca_chunk *chunk)
{
	struct shca_key_claim use = {
		.context = qp->responder.keys,
		.name = "rkey",
		.key = chunk->wqe->key,
		.pd = qp->responder.pd,
		.access = SHCA_ACCESS_REMOTE_WRITE,
		.iova = chunk->wqe->remote.addr,
		.length = chunk->message_length,
	};

	if (shca_op_has_response(chunk->opcode))
		use.access = chunk->opcode == SHCA_OP_READ ? SHCA_ACCESS_REMOTE_READ :
							     SHCA_ACCESS_REMOTE_ATOMIC;
	if (qp->responder.access & use.access)
		shca_diagnose_target(&use, qp->qpn);
	else
		shca_blame_with(use.context, "the responding QP lacks an access right",
				"its qp_access_flags have no %s", shca_access_name(use.access));
}

static void diagnose_drop(const struct shca_qp *qp, const struct shca_chunk *chunk)
{
	u32 expected = shca_load(qp->responder.expected_psn);

	if (qp->type != SHCA_QPT_UD && chunk->psn != expected &&
	    (qp->type == SHCA_QPT_RC || chunk->offset))
		shca_blame_with(qp->responder.keys, "the PSNs differ",
				"the sender's sq_psn is at 0x%x, and the receiver's rq_psn at 0x%x",
				chunk->psn, expected);
	else if (shca_op_is_send(chunk->opcode) && chunk->offset && !qp->delivery.holding)
		shca_blame(qp->responder.keys, "the receiver did not get the start of the message");
	else
		shca_blame(qp->responder.keys, "the peer's process has ended");
}

/* Where the Q_Key is what lets a reader in, a sender is never told it. */
static void diagnose_qkey(const struct shca_qp *qp, const struct shca_chunk *chunk)
{
	const struct shca_context *context = shca_qp_context(qp);
	const char *kind = "the Q_Keys differ";

	if (shca_fabric_of(context)->confines_readers)
		shca_blame_with(context, kind, "the datagram has 0x%x", chunk->qkey);
	else
		shca_blame_with(context, kind, "the datagram has 0x%x, and the receiving QP 0x%x",
				chunk->qkey, qp->responder.qkey);
}

void shca_diagnose_packet(const struct shca_qp *qp, const struct shca_chunk *chunk,
			  enum shca_verdict verdict)
{
	const struct shca_context *context = qp->responder.keys;

	if (!shca_is_logging(context))
		return;
	switch (verdict) {
	case SHCA_DROPPED:
		diagnose_drop(qp, chunk);
		break;
	case SHCA_DROPPED_BAD_QKEY:
		diagnose_qkey(qp, chunk);
		break;
	case SHCA_NAK_RNR:
		shca_blame(context,
			   qp->srq ? "no receive was posted to the SRQ" : "no receive was posted");
		break;
	case SHCA_NAK_ACCESS:
		diagnose_access(qp, chunk);
		break;
	case SHCA_NAK_INVALID_REQUEST:
	case SHCA_NAK_OPERATION:
		if (shca_op_is_send(chunk->opcode))
			diagnose_receive(qp, chunk, verdict);
		else if (verdict == SHCA_NAK_OPERATION)
			blame_unmapped_target(qp);
		else
			shca_blame_with(context,
					"an atomic operation needs a word aligned to 8 bytes",
					"remote_addr 0x%llx", chunk->wqe->remote.addr);
		break;
	case SHCA_REQUESTER_COPY_ERROR:
		shca_blame(context,
			   "the sender's buffer was unmapped or protected after its registration");
		break;
	case SHCA_CQ_OVERRUN:
		shca_blame(context, "the receiver's CQ is full");
		break;
	default:
		break;
	}
}
