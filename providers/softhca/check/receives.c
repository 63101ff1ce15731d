// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The checker's records of posted receives, by their places in the queue. */
#include "providers/softhca/check/internal.h"

static struct shca_posted_request **place_of(const struct softhca_rq *rq, u32 position)
{
	return &rq->checked_receives[position & rq->poster.ring.mask];
}

void shca_track_receive(struct softhca_context *context, struct softhca_rq *rq,
			const struct ibv_recv_wr *wr)
{
	struct shca_posted_request *request = shca_posted_create(
		(struct shca_posted_request){
			.context = context,
			.wr_id = wr->wr_id,
			.queue_number = rq->ring_req.id,
			.queue_name = rq->ring_req.queue == SHCA_RING_SRQ ? "SRQ" : "QP",
			.name = "receive",
			.is_written = true,
			.is_receive = true,
		},
		(const struct shca_sge *)wr->sg_list, wr->num_sge);
	struct shca_posted_request **place;

	if (!rq->checked_receives)
		rq->checked_receives =
			shca_check_must(calloc(rq->poster.ring.mask + 1, sizeof(void *)));
	place = place_of(rq, shca_rq_skip_outstanding(&rq->poster));
	if (*place)
		shca_posted_destroy(*place);
	*place = request;
	request->was_stale =
		shca_report_if_stale(request, SHCA_FINDING_STALE_KEY, "since their registration");
	shca_claim_buffers(request);
}

void shca_retire_receive(struct softhca_rq *rq, u32 position, const struct shca_cqe *cqe)
{
	struct shca_posted_request *request = rq->checked_receives ? *place_of(rq, position) : NULL;

	if (!request)
		return;
	if (cqe && cqe->status == SHCA_WC_LOC_PROT_ERR)
		shca_report_if_deregistered(request);
	else if (cqe && !cqe->status && cqe->opcode == SHCA_WC_RECV && !request->was_stale)
		shca_report_if_stale(request, SHCA_FINDING_BUFFER_FREED,
				     "after the post, and before its completion was polled");
	*place_of(rq, position) = NULL;
	shca_posted_destroy(request);
}

void shca_forget_receives(struct softhca_rq *rq)
{
	for (u32 i = 0; rq->checked_receives && i <= rq->poster.ring.mask; i++)
		shca_retire_receive(rq, i, NULL);
	free(rq->checked_receives);
	rq->checked_receives = NULL;
}
