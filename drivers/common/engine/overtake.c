// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * A request that lags in its responder's inbox is overtaken by the WRITEs that directly follow it.
 * Without a fence, any WRITE may land before an earlier READ has fetched its data. With relaxed
 * ordering, one may land before an earlier WRITE. Only the data goes ahead: each request still has
 * its turn in the protocol, so answers and completions keep their order.
 */
#include "drivers/common/engine/internal.h"
#include "drivers/common/verbs/mr.h"

/* Gives the region, if the request would succeed. */
static const struct shca_mr *try_out(struct shca_qp *qp, const struct shca_chunk *request)
{
	struct shca_chunk empty = *request;

	empty.length = 0;
	return shca_qp_run_early(qp, &empty);
}

/* Two WRITEs of the same bytes keep their order, so that memory ends up as it would have. */
static bool may_overtake(struct shca_qp *qp, const struct shca_chunk *write,
			 const struct shca_chunk *first, const struct shca_mr *first_mr)
{
	const struct shca_mr *mr;

	if (write->opcode != SHCA_OP_WRITE)
		return false;
	if (first->opcode == SHCA_OP_READ)
		return true;
	mr = try_out(qp, write);
	return mr && mr->relaxed_ordering &&
	       !shca_ranges_overlap(
		       shca_region_addr(&mr->region, write->addr), write->message_length,
		       shca_region_addr(&first_mr->region, first->addr), first->message_length);
}

/* It stops at a request that is missing or would fail, since nothing after that may be run. */
static void place_writes(struct shca_qp *qp, const struct shca_chunk *first,
			 const struct shca_mr *first_mr)
{
	struct shca_rc *rc = &qp->rc;
	const struct shca_burst *burst;
	u64 now = shca_backend_now();
	u32 psn = first->psn;

	list_for_each_entry(burst, &qp->endpoint.requests.bursts, in_inbox) {
		const struct shca_chunk *chunk = &burst->chunk;

		if (burst->arrival > now || chunk->psn != psn)
			return;
		psn = shca_chunk_end(chunk);
		if (chunk == first)
			continue;
		if (first->opcode == SHCA_OP_READ && chunk->opcode == SHCA_OP_READ &&
		    !rc->early_psns && try_out(qp, chunk))
			continue;
		if (!may_overtake(qp, chunk, first, first_mr) || !shca_qp_run_early(qp, chunk))
			return;
		if (!rc->early_psns)
			rc->early_psn = chunk->psn;
		rc->early_psns += chunk->psns;
	}
}

/* It lags once for others to catch up, and once more for programs to see what they have done. */
u64 shca_overtake(struct shca_qp *qp)
{
	struct shca_burst *burst = shca_inbox_first(&qp->endpoint.requests);
	const struct shca_chunk *first = &burst->chunk;
	const struct shca_mr *mr;
	u32 lag = burst->lag;
	u64 now;

	if (!lag || qp->rc.early_psns || first->psn != shca_expected_psn(&qp->responder))
		return 0;
	mr = try_out(qp, first);
	if (!mr || (first->opcode == SHCA_OP_WRITE && !mr->relaxed_ordering))
		return 0;
	now = shca_backend_now();
	if (now < burst->arrival + lag)
		return burst->arrival + lag - now;
	burst->lag = 0;
	place_writes(qp, first, mr);
	return qp->rc.early_psns ? lag : 0;
}
