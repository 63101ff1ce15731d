// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Send queues: what they take, and how each request ends. */
#include "tests/property/reference.h"

bool reference_suits(enum ibv_wr_opcode opcode, enum ibv_qp_type type)
{
	if (opcode == IBV_WR_SEND || opcode == IBV_WR_SEND_WITH_IMM)
		return true;
	if (has_response(opcode) || opcode == IBV_WR_ATOMIC_WRITE)
		return type == IBV_QPT_RC;
	return opcode <= IBV_WR_SEND_WITH_INV && type != IBV_QPT_UD;
}

static int take_bind(struct send *send, bool by_verb)
{
	const struct ibv_mw_bind_info *info = &send->wr.bind_mw.bind_info;
	const struct ibv_mw *mw = send->wr.bind_mw.mw;

	if ((mw->type == IBV_MW_TYPE_1) != by_verb)
		return EINVAL;
	send->wr.bind_mw.rkey = (mw->rkey & ~KEY_TAG) | (send->wr.bind_mw.rkey & KEY_TAG);
	send->region_key = info->mr->lkey;
	return 0;
}

static int take_data(const struct qp *qp, struct send *send)
{
	struct ibv_send_wr *wr = &send->wr;

	if (wr->opcode == IBV_WR_ATOMIC_WRITE)
		wr->send_flags |= IBV_SEND_INLINE;
	if ((uint32_t)wr->num_sge > qp->cap.max_send_sge ||
	    ((wr->send_flags & IBV_SEND_INLINE) && has_response(wr->opcode)))
		return EINVAL;

	for (int i = 0; i < wr->num_sge; i++) {
		const struct ibv_sge sge = send->sge[i] = wr->sg_list[i];

		if (wr->send_flags & IBV_SEND_INLINE) {
			if (send->length + sge.length > qp->cap.max_inline_data)
				return EINVAL;
			memcpy(send->data + send->length,
			       qp->side->expected + (sge.addr - (uintptr_t)qp->side->memory),
			       sge.length);
		}
		send->length += sge.length;
		/* An atomic uses the first word of a buffer that is long enough. */
		if (has_response(wr->opcode) && is_one_word(wr->opcode) &&
		    send->length == sge.length && sge.length >= sizeof(uint64_t)) {
			send->length = send->sge[i].length = sizeof(uint64_t);
			wr->num_sge = i + 1;
		}
	}
	return 0;
}

int reference_post_send(struct qp *qp, const struct ibv_send_wr *wr, bool by_verb)
{
	struct send send = { .wr = *wr, .position = qp->posted };
	int err = 0;

	if (qp->attr.qp_state < IBV_QPS_RTS)
		return EINVAL;
	if (!reference_suits(wr->opcode, qp->type))
		return wr->opcode == IBV_WR_TSO ? EOPNOTSUPP : EINVAL;
	if (qp->posted - qp->retired == qp->cap.max_send_wr)
		return ENOMEM;

	if (wr->opcode == IBV_WR_BIND_MW)
		err = take_bind(&send, by_verb);
	else if (wr->opcode != IBV_WR_LOCAL_INV)
		err = take_data(qp, &send);
	if (err)
		return err;
	while (qp->type == IBV_QPT_UD && qp->side->addresses[send.address] != wr->wr.ud.ah)
		send.address++;
	push(qp->sq, send);
	qp->posted++;
	return 0;
}

/* Copies from or to the request's own memory. Fails if a key does not allow what it needs. */
static bool exchange(struct qp *qp, const struct send *send, uint8_t *data, bool store)
{
	const unsigned int access = has_response(send->wr.opcode) ? IBV_ACCESS_LOCAL_WRITE : 0;

	for (int i = 0; i < send->wr.num_sge; i++) {
		const struct ibv_sge sge = send->sge[i];
		uint8_t *bytes = reference_local_bytes(qp->side, qp->pd, sge, access);

		if (!sge.length)
			continue;
		if (!bytes)
			return false;
		if (store)
			reference_await_response(bytes, sge.length, true);
		else if (!access)
			reference_touch(bytes, sge.length, false);
		memcpy(store ? bytes : data, store ? data : bytes, sge.length);
		data += sge.length;
	}
	return true;
}

/* Until the request has that many of its packets behind it. */
static void advance_psns(struct qp *qp, struct qp *acceptor, struct send *send, uint32_t packets)
{
	if (packets == send->acknowledged)
		return;
	qp->attr.sq_psn = (qp->attr.sq_psn + packets - send->acknowledged) & PSN_MASK;
	send->acknowledged = packets;
	if (acceptor && qp->type != IBV_QPT_UD)
		acceptor->attr.rq_psn = qp->attr.sq_psn;
}

static struct qp *find_target(const struct qp *qp, const struct send *send)
{
	if (qp->type == IBV_QPT_UD)
		return reference_find_qp(&qp->side->address_attrs[send->address],
					 send->wr.wr.ud.remote_qpn);
	return reference_find_qp(&qp->attr.ah_attr, qp->attr.dest_qp_num);
}

static bool is_fatal_nak(enum ibv_wc_status status)
{
	return status == IBV_WC_REM_INV_REQ_ERR || status == IBV_WC_REM_ACCESS_ERR ||
	       status == IBV_WC_REM_OP_ERR;
}

static void fail_on_wire(struct qp *qp, struct qp *target, struct send *send,
			 enum ibv_wc_status status, bool follows_another)
{
	const uint32_t packets = reference_packets(qp, send);

	/* A QP that has failed itself takes no NAK, and may have sent more by then. */
	world.outlook.ambiguous |= qp->attr.qp_state == IBV_QPS_ERR;
	/* A responder that has failed does not repeat its earlier answers. */
	world.outlook.ambiguous |= world.lossy && is_fatal_nak(status) && follows_another;

	if (status == IBV_WC_RNR_RETRY_EXC_ERR && send->wr.opcode == IBV_WR_RDMA_WRITE_WITH_IMM)
		advance_psns(qp, target, send, packets - 1);
	/* A requester may ask for a long READ in parts. */
	if (status != IBV_WC_REM_ACCESS_ERR || send->wr.opcode != IBV_WR_RDMA_READ || packets == 1)
		return;
	for (int i = 0; i < send->wr.num_sge; i++)
		if (send->sge[i].length)
			reference_spoil(qp->side,
					reference_local_bytes(qp->side, qp->pd, send->sge[i], 0),
					send->sge[i].length);
}

static enum ibv_wc_status transmit(struct qp *qp, struct send *send, bool follows_another)
{
	static uint8_t data[MAX_SGE * LONG_MESSAGE];
	struct qp *target = find_target(qp, send);
	enum ibv_wc_status status;

	if (send->wr.send_flags & IBV_SEND_FENCE)
		reference_fence();
	if (send->wr.send_flags & IBV_SEND_INLINE)
		memcpy(data, send->data, send->length);
	else if (!exchange(qp, send, data, false))
		return IBV_WC_LOC_PROT_ERR;
	if ((qp->type == IBV_QPT_UD && send->length > MTU) ||
	    (is_one_word(send->wr.opcode) && send->length != sizeof(uint64_t)))
		return IBV_WC_LOC_LEN_ERR;

	world.has_sent = true;
	status = target ? reference_respond(target, qp, send, data) : IBV_WC_RETRY_EXC_ERR;
	world.outlook.unanswered |= status == IBV_WC_RETRY_EXC_ERR;
	if (status && target && reference_on_wire(qp, target))
		fail_on_wire(qp, target, send, status, follows_another);
	if (status && qp->type == IBV_QPT_RC)
		return status;
	if (has_response(send->wr.opcode))
		exchange(qp, send, data, true);
	advance_psns(qp, status ? NULL : target, send, reference_packets(qp, send));
	world.successes[send->wr.opcode] += !status;
	world.xrc_successes += is_xrc_initiator(qp);
	return IBV_WC_SUCCESS;
}

static enum ibv_wc_status change_mw(struct qp *qp, const struct send *send, bool follows_another)
{
	const struct qp *peer = reference_peer(qp);

	/* An earlier UC message may still be on its way to this very window. */
	world.outlook.ambiguous |=
		follows_another && qp->type == IBV_QPT_UC && peer && peer->side == qp->side;
	qp->sends.cq->must_poll = true;
	if (send->wr.opcode == IBV_WR_BIND_MW ? !reference_bind(qp, send) :
						!reference_invalidate(qp, send->wr.invalidate_rkey))
		return IBV_WC_MW_BIND_ERR;
	world.successes[send->wr.opcode]++;
	return IBV_WC_SUCCESS;
}

static void finish(struct qp *qp, enum ibv_wc_status status)
{
	static const enum ibv_wc_opcode opcodes[OPCODES] = {
		[IBV_WR_RDMA_WRITE] = IBV_WC_RDMA_WRITE,
		[IBV_WR_RDMA_WRITE_WITH_IMM] = IBV_WC_RDMA_WRITE,
		[IBV_WR_SEND] = IBV_WC_SEND,
		[IBV_WR_SEND_WITH_IMM] = IBV_WC_SEND,
		[IBV_WR_SEND_WITH_INV] = IBV_WC_SEND,
		[IBV_WR_RDMA_READ] = IBV_WC_RDMA_READ,
		[IBV_WR_ATOMIC_CMP_AND_SWP] = IBV_WC_COMP_SWAP,
		[IBV_WR_ATOMIC_FETCH_AND_ADD] = IBV_WC_FETCH_ADD,
		[IBV_WR_LOCAL_INV] = IBV_WC_LOCAL_INV,
		[IBV_WR_BIND_MW] = IBV_WC_BIND_MW,
		[IBV_WR_ATOMIC_WRITE] = IBV_WC_ATOMIC_WRITE,
	};
	const struct send send = pop(qp->sq);
	const struct ibv_wc wc = { .wr_id = send.wr.wr_id,
				   .status = status,
				   .opcode = opcodes[send.wr.opcode],
				   .byte_len = send.length,
				   .qp_num = qp->qpn };

	if (status || qp->signals_all || (send.wr.send_flags & IBV_SEND_SIGNALED))
		reference_complete(
			&qp->sends,
			(struct completion){ wc, .position = send.position,
					     .may_time_out = world.lossy && is_fatal_nak(status) },
			false);
	if (status && qp->type == IBV_QPT_RC)
		reference_enter_error(qp);
	else if (status && qp->attr.qp_state == IBV_QPS_RTS)
		qp->attr.qp_state = IBV_QPS_SQE;
}

static void run_queue(struct qp *qp)
{
	reference_fence();
	for (bool follows = false; qp->sq.count && qp->attr.qp_state != IBV_QPS_SQD;
	     follows = true) {
		struct send *send = &qp->sq.at[0];
		enum ibv_wc_status status = IBV_WC_WR_FLUSH_ERR;

		qp->touched = true;
		if (qp->attr.qp_state == IBV_QPS_RTS)
			status = is_local(send->wr.opcode) ? change_mw(qp, send, follows) :
							     transmit(qp, send, follows);
		if (status == IBV_WC_RNR_RETRY_EXC_ERR && qp->attr.rnr_retry == RETRY_FOREVER) {
			world.stalled = qp;
			return;
		}
		finish(qp, status);
	}
}

void reference_run(void)
{
	world.has_sent |= world.stalled != NULL;
	world.stalled = NULL;
	/* Twice, since one QP can fail another whose requests waited in SQD. */
	for (int round = 0; round < 2; round++)
		for (EACH(side, world.sides))
			for (EACH(qp, side->qps))
				if (qp->ibv)
					run_queue(qp);
}
