// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "tests/property/steps.h"

#define BAD_PKEY_INDEX 0x7fff
#define ATTRIBUTES 21
#define SHORTEST_TIMEOUT 1
#define FAR_PSN 0x400000

struct qp *pick_partner(struct qp *qp)
{
	struct side *side = chance(85) ? other_side(qp->side) : qp->side;
	struct qp *partner = pick_where(side->qps, reference_can_receive_from(it, qp));

	return partner ? partner : qp;
}

/* Timers are as short as they can be, since nothing else happens while they run. */
static struct ibv_qp_attr pick_attr(const struct qp *qp, const struct qp *peer, uint32_t psn,
				    enum ibv_mtu mtu)
{
	return (struct ibv_qp_attr){
		.cur_qp_state = errs() ? IBV_QPS_INIT : qp->attr.qp_state,
		.path_mtu = errs() ? IBV_MTU_512 : mtu,
		.qkey = QKEY + errs(),
		.rq_psn = psn ^ (errs() ? one_of(1, FAR_PSN) : 0),
		.sq_psn = psn,
		.dest_qp_num = peer->qpn + errs(),
		.qp_access_flags = chance(90) ? REMOTE_ACCESS : pick(16) & REMOTE_ACCESS,
		.ah_attr = errs() ? wrong_address_of(peer->side) : address_of(peer->side),
		.en_sqd_async_notify = chance(70),
		.max_rd_atomic = 1 + pick(MAX_RD_ATOMIC),
		.max_dest_rd_atomic = errs() ? 0 : 1 + pick(MAX_RD_ATOMIC),
		.min_rnr_timer = 1,
		.port_num = PORT,
		.timeout = has_wire() ? patient_timeout() : SHORTEST_TIMEOUT,
		.retry_cnt = has_wire() ? MOST_RETRIES : pick(3),
		.rnr_retry = one_of(0, 2, RETRY_FOREVER, RETRY_FOREVER),
	};
}

static void modify(struct qp *qp, struct ibv_qp_attr attr, enum ibv_qp_state state, int mask)
{
	attr.qp_state = state;
	note("modify QP %u from state %d to %d, mask %#x", qp->qpn, qp->attr.qp_state, state, mask);
	if (mask & ~IBV_QP_STATE)
		note("  peer %u at LID %u, PSNs %#x and %#x, MTU %d, access %#x, Q_Key %#x, depths %u and %u, RNR retries %u, port %u, P_Key %u",
		     attr.dest_qp_num, attr.ah_attr.dlid, attr.sq_psn, attr.rq_psn, attr.path_mtu,
		     attr.qp_access_flags, attr.qkey, attr.max_rd_atomic, attr.max_dest_rd_atomic,
		     attr.rnr_retry, attr.port_num, attr.pkey_index);
	compare_result(ibv_modify_qp(qp->ibv, &attr, mask), reference_modify(qp, &attr, mask));
}

void move_to(struct qp *qp, enum ibv_qp_state state)
{
	modify(qp, (struct ibv_qp_attr){ 0 }, state, IBV_QP_STATE);
}

void suit_timeout(struct qp *qp, struct outlook outlook)
{
	const struct ibv_qp_attr attr = { .timeout = outlook.unanswered ? SHORTEST_TIMEOUT :
									  patient_timeout() };
	const enum ibv_qp_state state = qp->attr.qp_state;

	if (!world.two_hosts || qp->type != IBV_QPT_RC || qp->attr.timeout == attr.timeout ||
	    (state != IBV_QPS_RTS && state != IBV_QPS_SQD))
		return;
	if (state == IBV_QPS_RTS)
		move_to(qp, IBV_QPS_SQD);
	modify(qp, attr, IBV_QPS_SQD, IBV_QP_STATE | IBV_QP_TIMEOUT);
	if (state == IBV_QPS_RTS)
		move_to(qp, IBV_QPS_RTS);
}

static int without_one_attribute(int mask)
{
	int bit;

	do
		bit = 1 << pick(ATTRIBUTES);
	while (!(mask & bit));
	return mask & ~bit;
}

static void bring_up(struct qp *qp, struct ibv_qp_attr attr, enum ibv_qp_state goal)
{
	move_to(qp, IBV_QPS_RESET);
	for (enum ibv_qp_state state = IBV_QPS_INIT; state <= goal; state++) {
		const int mask = required_mask(qp->ibv->qp_type, state);

		if (chance(10))
			modify(qp, attr, state, without_one_attribute(mask));
		modify(qp, attr, state, mask);
	}
}

void step_connect(struct qp *qp)
{
	const uint32_t psn = chance(50) ? PSN_MASK - pick(16) : pick(PSN_MASK);
	const enum ibv_mtu mtu = one_of(IBV_MTU_256, IBV_MTU_1024, IBV_MTU_4096);
	struct qp *peer = pick_partner(qp);

	bring_up(qp, pick_attr(qp, peer, psn, mtu), IBV_QPS_RTS);
	if (peer != qp && (peer->type != IBV_QPT_UD || peer->attr.qp_state != IBV_QPS_RTS))
		bring_up(peer, pick_attr(peer, qp, psn, mtu),
			 chance(88) ? IBV_QPS_RTS : IBV_QPS_RTR);
}

static enum ibv_qp_state pick_state(const struct qp *qp)
{
	static const enum ibv_qp_state onward[] = {
		[IBV_QPS_RESET] = IBV_QPS_INIT, [IBV_QPS_INIT] = IBV_QPS_RTR,
		[IBV_QPS_RTR] = IBV_QPS_RTS,	[IBV_QPS_RTS] = IBV_QPS_SQD,
		[IBV_QPS_SQD] = IBV_QPS_RTS,	[IBV_QPS_SQE] = IBV_QPS_RTS,
		[IBV_QPS_ERR] = IBV_QPS_RESET,
	};

	if (chance(60))
		return onward[qp->attr.qp_state];
	return chance(50) ? qp->attr.qp_state : pick(IBV_QPS_ERR + 1);
}

void step_modify(struct qp *qp)
{
	const int unmodelled = IBV_QP_ALT_PATH | IBV_QP_PATH_MIG_STATE | IBV_QP_CAP;
	struct qp *peer = reference_peer(qp);
	const enum ibv_qp_state state = pick_state(qp);
	struct ibv_qp_attr attr =
		pick_attr(qp, peer ? peer : pick_partner(qp), qp->attr.rq_psn, IBV_MTU_1024);
	int required, optional, mask;
	struct outlook outlook;

	reference_transition(qp, state, &required, &optional);
	mask = IBV_QP_STATE | required | (optional & pick(1U << 31));
	if (chance(15))
		mask ^= 1 << pick(ATTRIBUTES) & ~unmodelled;
	if (chance(10)) {
		attr.port_num += chance(30);
		attr.pkey_index = chance(30) ? BAD_PKEY_INDEX : 0;
		attr.max_rd_atomic = MAX_RD_ATOMIC + chance(30);
		attr.max_dest_rd_atomic = MAX_RD_ATOMIC + chance(30);
	}
	attr.qp_state = state;
	outlook = foresee(reference_modify(qp, &attr, mask));
	if (outlook.ambiguous) {
		move_to(qp, IBV_QPS_ERR);
		return;
	}
	suit_timeout(qp, outlook);
	modify(qp, attr, state, mask);
}
