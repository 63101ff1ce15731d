// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Where a message travels as packets, and when that gives a step more than one right result. */
#include "tests/property/reference.h"

/* More than a send queue can have unacknowledged. */
#define NEARBY_PSNS 0x4000

struct bytes {
	const uint8_t *start;
	uint32_t length;
};

/* What READs and atomics have touched, whose responses may still be due. */
static QUEUE(struct bytes, (MAX_SGE + 1) * MAX_DEPTH) awaited[2];

bool reference_reaches(const struct ibv_ah_attr *address, const struct side *side)
{
	if (world.two_hosts)
		return !memcmp(&address->grh.dgid, &side->gid, sizeof(side->gid));
	return address->dlid == world.lid;
}

bool reference_crosses_hosts(const struct qp *a, const struct qp *b)
{
	return world.two_hosts && a->side != b->side;
}

bool reference_on_wire(const struct qp *a, const struct qp *b)
{
	/* Only the first host's link has the shape. */
	return reference_crosses_hosts(a, b) ||
	       (world.shaped && (!world.two_hosts || a->side == world.sides));
}

uint32_t reference_mtu(const struct qp *qp)
{
	return qp->type == IBV_QPT_UD ? MTU : 128U << qp->attr.path_mtu;
}

uint32_t reference_packets(const struct qp *qp, const struct send *send)
{
	return send->length ? (send->length - 1) / reference_mtu(qp) + 1 : 1;
}

void reference_fence(void)
{
	for (EACH(queue, awaited))
		queue->count = 0;
}

void reference_await_response(const uint8_t *start, uint32_t length, bool stores)
{
	push(awaited[stores], (struct bytes){ start, length });
}

void reference_touch(const uint8_t *start, uint32_t length, bool stores)
{
	for (unsigned int i = 0; i < awaited[!stores].count; i++) {
		const struct bytes other = awaited[!stores].at[i];

		world.outlook.ambiguous |=
			start < other.start + other.length && other.start < start + length;
	}
}

void reference_revoke(void)
{
	world.outlook.ambiguous |= awaited[false].count;
}

void reference_spoil(struct side *side, const uint8_t *start, uint32_t length)
{
	push(side->undefined, (struct range){ start - side->expected, length });
}

bool reference_is_in_sequence(const struct qp *qp, const struct qp *sender)
{
	const uint32_t behind = (qp->attr.rq_psn - sender->attr.sq_psn) & PSN_MASK;
	const bool mutual = qp->attr.dest_qp_num == sender->qpn;

	if (mutual && !behind)
		return true;
	if (!reference_on_wire(qp, sender))
		return false;
	/* It may pass for the real peer's, be answered as a duplicate, or establish the connection.
	 */
	world.outlook.ambiguous |= behind > PSN_MASK - NEARBY_PSNS ||
				   behind < NEARBY_PSNS + (mutual ? PSN_MASK / 2 : 0) ||
				   (qp->attr.qp_state == IBV_QPS_RTR && !qp->established);
	return false;
}
