// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* What a message does where it arrives. */
#include <netinet/in.h>
#include <sys/param.h>

#include "tests/property/reference.h"

#define NO_ANSWER IBV_WC_RETRY_EXC_ERR
#define NOT_READY IBV_WC_RNR_RETRY_EXC_ERR

#define NEXT_HEADER_IBA 0x1b
#define UD_OVERHEAD 24
#define UDP_HEADER_SIZE 8

int reference_post_recv(struct side *side, struct rq *rq, const struct ibv_recv_wr *wr,
			unsigned int slot)
{
	struct receive receive = { .id = wr->wr_id, .slot = slot, .count = wr->num_sge };

	if (rq->unpolled == rq->depth)
		return ENOMEM;
	if (receive.count > rq->max_sge)
		return EINVAL;
	memcpy(receive.sge, wr->sg_list, receive.count * sizeof(*receive.sge));
	push(rq->posted, receive);
	rq->unpolled++;
	side->slots[slot] = SLOT_POSTED;
	return 0;
}

static void complete_receive(struct qp *qp, struct ibv_wc wc, bool solicited)
{
	const struct receive receive = pop(qp->rq->posted);

	wc.wr_id = receive.id;
	wc.qp_num = qp->qpn;
	reference_complete(is_xrc_target(qp) ? &qp->srq->receives : &qp->receives,
			   (struct completion){ wc, .slot = receive.slot }, solicited);
	if (!wc.status)
		qp->side->slots[receive.slot] = SLOT_FILLED;
	if (qp->srq && qp->rq->posted.count < qp->srq->limit) {
		qp->srq->limit = 0;
		push(qp->side->events, (struct event){ IBV_EVENT_SRQ_LIMIT_REACHED, qp->srq->ibv });
	}
}

void reference_flush_receives(struct qp *qp)
{
	while (qp->attr.qp_state == IBV_QPS_ERR && qp->own_rq.posted.count)
		complete_receive(qp, (struct ibv_wc){ .status = IBV_WC_WR_FLUSH_ERR }, false);
}

static enum ibv_wc_status fail_receive(struct qp *qp, const struct qp *sender,
				       const struct send *send, enum ibv_wc_status status)
{
	const struct range slot = slot_range(qp->rq->posted.at[0].slot);

	if (reference_on_wire(qp, sender) && reference_packets(sender, send) > 1)
		reference_spoil(qp->side, qp->side->expected + slot.offset, slot.length);
	complete_receive(qp, (struct ibv_wc){ .status = status }, false);
	if (qp->type != IBV_QPT_UD || status != IBV_WC_LOC_LEN_ERR)
		reference_enter_error(qp);
	return status == IBV_WC_LOC_PROT_ERR ? IBV_WC_REM_OP_ERR : IBV_WC_REM_INV_REQ_ERR;
}

static enum ibv_wc_status refuse(struct qp *qp, enum ibv_wc_status status)
{
	const enum ibv_event_type type =
		status == IBV_WC_REM_ACCESS_ERR ? IBV_EVENT_QP_ACCESS_ERR : IBV_EVENT_QP_REQ_ERR;

	if (qp->type == IBV_QPT_RC) {
		push(qp->side->events, (struct event){ type, qp->ibv });
		reference_enter_error(qp);
	}
	return status;
}

static bool has_immediate(const struct send *send)
{
	return send->wr.opcode == IBV_WR_SEND_WITH_IMM ||
	       send->wr.opcode == IBV_WR_RDMA_WRITE_WITH_IMM;
}

static bool has_grh(const struct qp *qp, const struct send *send)
{
	return qp->type == IBV_QPT_UD && qp->side->address_attrs[send->address].is_global;
}

static void announce(struct qp *qp, const struct qp *sender, const struct send *send)
{
	const bool datagram = qp->type == IBV_QPT_UD;
	struct ibv_wc wc = {
		.opcode = is_send(send->wr.opcode) ? IBV_WC_RECV : IBV_WC_RECV_RDMA_WITH_IMM,
		.byte_len = send->length + (datagram ? GRH_SIZE : 0),
		.imm_data = send->wr.imm_data,
		.src_qp = datagram ? sender->qpn : qp->attr.dest_qp_num,
		.slid = world.lid,
	};

	if (is_xrc_target(qp))
		wc.src_qp = qp->srq->number;
	if (has_immediate(send))
		wc.wc_flags |= IBV_WC_WITH_IMM;
	if (send->wr.opcode == IBV_WR_SEND_WITH_INV)
		wc.wc_flags |= IBV_WC_WITH_INV;
	if (has_grh(qp, send))
		wc.wc_flags |= IBV_WC_GRH;
	complete_receive(qp, wc, send->wr.send_flags & IBV_SEND_SOLICITED);
}

/* The part of a receive that a message fills. */
struct buffer {
	unsigned int count;
	struct {
		uint8_t *bytes;
		uint32_t length;
	} parts[MAX_SGE];
};

static enum ibv_wc_status find_buffer(struct qp *qp, uint32_t length, struct buffer *buffer)
{
	const struct receive *receive = &qp->rq->posted.at[0];

	buffer->count = 0;
	for (unsigned int i = 0; i < receive->count; i++) {
		struct ibv_sge sge = receive->sge[i];
		uint8_t *bytes;

		sge.length = MIN(sge.length, length);
		if (!sge.length)
			continue;
		bytes = reference_local_bytes(qp->side, qp->rq->pd, sge, IBV_ACCESS_LOCAL_WRITE);
		if (!bytes)
			return IBV_WC_LOC_PROT_ERR;
		buffer->parts[buffer->count].bytes = bytes;
		buffer->parts[buffer->count++].length = sge.length;
		length -= sge.length;
	}
	return length ? IBV_WC_LOC_LEN_ERR : IBV_WC_SUCCESS;
}

static void put(const struct buffer *buffer, uint32_t offset, const void *data, uint32_t length)
{
	for (unsigned int i = 0; i < buffer->count; i++) {
		const uint32_t skipped = MIN(offset, buffer->parts[i].length);
		const uint32_t part = MIN(length, buffer->parts[i].length - skipped);

		reference_touch(buffer->parts[i].bytes + skipped, part, true);
		memcpy(buffer->parts[i].bytes + skipped, data, part);
		data = (const uint8_t *)data + part;
		offset -= skipped;
		length -= part;
	}
}

/* Between hosts it is an IPv6 header. */
static void put_grh(const struct buffer *buffer, const struct qp *qp, const struct qp *sender,
		    const struct send *send)
{
	const struct ibv_grh grh = {
		.version_tclass_flow = htobe32(6U << 28),
		.paylen = htobe16(UD_OVERHEAD + roundup(send->length, 4) +
				  (has_immediate(send) ? 4 : 0) +
				  (world.two_hosts ? UDP_HEADER_SIZE : 0)),
		.next_hdr = world.two_hosts ? IPPROTO_UDP : NEXT_HEADER_IBA,
		.hop_limit = HOP_LIMIT,
		.sgid = sender->side->gid,
		.dgid = qp->side->gid,
	};

	put(buffer, 0, &grh, sizeof(grh));
}

static enum ibv_wc_status receive_message(struct qp *qp, const struct qp *sender,
					  const struct send *send, const uint8_t *data)
{
	const uint32_t header = qp->type == IBV_QPT_UD ? GRH_SIZE : 0;
	enum ibv_wc_status status;
	struct buffer buffer;

	if (!qp->rq->posted.count)
		return NOT_READY;
	status = find_buffer(qp, header + send->length, &buffer);
	if (status)
		return fail_receive(qp, sender, send, status);
	if (send->wr.opcode == IBV_WR_SEND_WITH_INV &&
	    !reference_invalidate(qp, send->wr.invalidate_rkey))
		return fail_receive(qp, sender, send, IBV_WC_REM_INV_REQ_ERR);

	if (send->wr.opcode == IBV_WR_SEND_WITH_INV)
		reference_revoke();
	if (has_grh(qp, send))
		put_grh(&buffer, qp, sender, send);
	put(&buffer, header, data, send->length);
	announce(qp, sender, send);
	return IBV_WC_SUCCESS;
}

static void apply_atomic(const struct ibv_send_wr *wr, uint8_t *target, uint8_t *result)
{
	uint64_t word;

	memcpy(&word, target, sizeof(word));
	memcpy(result, &word, sizeof(word));
	if (wr->opcode == IBV_WR_ATOMIC_FETCH_AND_ADD)
		word += wr->wr.atomic.compare_add;
	else if (word == wr->wr.atomic.compare_add)
		word = wr->wr.atomic.swap;
	memcpy(target, &word, sizeof(word));
}

static enum ibv_wc_status access_memory(struct qp *qp, const struct qp *sender,
					const struct send *send, uint8_t *data)
{
	const struct ibv_send_wr *wr = &send->wr;
	const bool atomic = is_atomic(wr->opcode), reads = wr->opcode == IBV_WR_RDMA_READ;
	const struct ibv_sge remote = { wr->wr.rdma.remote_addr, send->length,
					atomic ? wr->wr.atomic.rkey : wr->wr.rdma.rkey };
	const unsigned int access = atomic ? IBV_ACCESS_REMOTE_ATOMIC :
				    reads  ? IBV_ACCESS_REMOTE_READ :
					     IBV_ACCESS_REMOTE_WRITE;
	uint8_t *target =
		send->length ? reference_remote_bytes(qp, remote, access) : qp->side->expected;

	if (is_one_word(wr->opcode) && remote.addr % sizeof(uint64_t))
		return refuse(qp, IBV_WC_REM_INV_REQ_ERR);
	if (!target || !(qp->attr.qp_access_flags & access))
		return refuse(qp, IBV_WC_REM_ACCESS_ERR);
	if (is_one_word(wr->opcode) && (target - qp->side->expected) % sizeof(uint64_t))
		return refuse(qp, IBV_WC_REM_INV_REQ_ERR);
	if (reads)
		reference_await_response(target, send->length, false);
	else
		reference_touch(target, send->length, true);
	if (has_immediate(send) && !qp->rq->posted.count) {
		/* Only its last packet needs the receive. */
		if (reference_on_wire(qp, sender))
			memcpy(target, data,
			       (size_t)(reference_packets(sender, send) - 1) *
				       reference_mtu(sender));
		return NOT_READY;
	}

	if (atomic)
		apply_atomic(wr, target, data);
	else
		memcpy(reads ? data : target, reads ? target : data, send->length);
	if (has_immediate(send))
		announce(qp, sender, send);
	return IBV_WC_SUCCESS;
}

bool reference_can_receive_from(const struct qp *qp, const struct qp *sender)
{
	return qp->type == sender->type && is_xrc_target(qp) == is_xrc_initiator(sender) &&
	       is_xrc_initiator(qp) == is_xrc_target(sender);
}

void reference_borrow(struct qp *target, struct srq *srq)
{
	target->srq = srq;
	target->rq = &srq->rq;
	target->pd = srq->rq.pd;
}

static bool finds_its_queue(struct qp *qp, const struct send *send)
{
	if (!is_xrc_target(qp))
		return true;
	for (EACH(srq, qp->side->srqs)) {
		if (srq->ibv && is_xrc_srq(srq) &&
		    srq->number == send->wr.qp_type.xrc.remote_srqn) {
			reference_borrow(qp, srq);
			return true;
		}
	}
	return false;
}

static bool listens_to(const struct qp *qp, const struct qp *sender, const struct send *send)
{
	const uint32_t qkey = send->wr.wr.ud.remote_qkey;

	if (!reference_can_receive_from(qp, sender) || qp->attr.qp_state < IBV_QPS_RTR ||
	    qp->attr.qp_state == IBV_QPS_ERR)
		return false;
	if (qp->type == IBV_QPT_UD)
		return qp->attr.qkey == (qkey & OWN_QKEY ? sender->attr.qkey : qkey);
	/* A packet from another host does not name the QP that sent it. */
	return reference_reaches(&qp->attr.ah_attr, sender->side) &&
	       (qp->attr.dest_qp_num == sender->qpn || reference_crosses_hosts(qp, sender));
}

static bool is_malformed(const struct qp *qp, const struct qp *sender, const struct send *send)
{
	const uint32_t own = reference_mtu(qp), theirs = reference_mtu(sender);

	if (own == theirs || send->length <= MIN(own, theirs))
		return has_response(send->wr.opcode) && !qp->attr.max_dest_rd_atomic;
	/* Another host sees only the packets: a READ's request is right, and UC may ignore any. */
	world.outlook.ambiguous |= reference_crosses_hosts(qp, sender) &&
				   (send->wr.opcode == IBV_WR_RDMA_READ || qp->type == IBV_QPT_UC);
	return true;
}

enum ibv_wc_status reference_respond(struct qp *qp, const struct qp *sender,
				     const struct send *send, uint8_t *data)
{
	qp->touched = true;
	if (!listens_to(qp, sender, send))
		return NO_ANSWER;
	if (qp->type == IBV_QPT_RC && !reference_is_in_sequence(qp, sender))
		return NO_ANSWER;
	if (qp->type != IBV_QPT_UD && qp->attr.qp_state == IBV_QPS_RTR && !qp->established) {
		qp->established = true;
		push(qp->side->events, (struct event){ IBV_EVENT_COMM_EST, qp->ibv });
	}
	if (is_malformed(qp, sender, send) || !finds_its_queue(qp, send))
		return refuse(qp, IBV_WC_REM_INV_REQ_ERR);
	return is_send(send->wr.opcode) ? receive_message(qp, sender, send, data) :
					  access_memory(qp, sender, send, data);
}
