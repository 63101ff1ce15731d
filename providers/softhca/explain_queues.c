// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Says why a queue has no room for a request. */
#include "providers/softhca/provider.h"

struct search {
	u32 qpn;
	bool found;
};

static void match_send(void *argument, struct shca_cq_slot slot)
{
	struct search *search = argument;

	if (slot.cqe->qpn == search->qpn && !(slot.cqe->opcode & SHCA_WC_RECV) &&
	    !(slot.cqe->flags & SHCA_CQE_VOID))
		search->found = true;
}

static bool has_unpolled_completion(struct softhca_qp *qp)
{
	struct softhca_cq *cq = to_softhca_cq(qp->verbs.qp.send_cq);
	struct search search = { qp->requester.qpn, false };

	shca_lock_cq(cq);
	shca_cq_for_each_entry(&cq->ring, match_send, &search);
	shca_unlock_cq(cq);
	return search.found;
}

/*
 * Requests that ran at once have no entry, so only those from the driver's head on are looked at.
 */
static bool has_signalled_request(const struct softhca_qp *qp)
{
	const struct shca_qp_record *record = qp->requester.record;
	u32 pending = qp->tail - qp->requester.head;

	if (shca_doorbell_owner(shca_load_acquire(&record->doorbell)) != SHCA_SQ_PROVIDER)
		pending = qp->tail - shca_load(&record->head);
	for (u32 i = 1; i <= min_t(u32, pending, qp->cap.max_send_wr); i++)
		if (shca_send_entry(&qp->requester, qp->tail - i)->flags & SHCA_SEND_SIGNALED)
			return true;
	return false;
}

int shca_send_queue_is_full(struct softhca_qp *qp)
{
	u32 size = qp->cap.max_send_wr;
	bool running;

	if (!shca_verb_is_unexplained(ENOMEM))
		return ENOMEM;
	if (!size)
		return shca_because(ENOMEM, "the QP was created with a max_send_wr of 0");

	/* In the order in which a request moves on, so that none slips between two looks. */
	running = has_signalled_request(qp);
	if (has_unpolled_completion(qp) || qp->tail - shca_load_acquire(&qp->retired) < size)
		return shca_because(
			ENOMEM,
			"the send queue is full: its %u requests keep their places until the send CQ is polled",
			size);
	if (running)
		return shca_because(
			ENOMEM,
			"the send queue is full: none of its %u requests has a completion yet",
			size);
	return shca_because(
		ENOMEM,
		"the send queue is full of %u unsignalled requests: only polling the completion of one with IBV_SEND_SIGNALED frees their places",
		size);
}

int shca_receive_was_refused(const struct softhca_rq *rq, const struct ibv_recv_wr *wr, int err)
{
	if (err == ENOMEM)
		return shca_because(
			err,
			"the receive queue is full: its %u receives keep their places until their completions are polled",
			rq->poster.capacity);
	return shca_because(err, "num_sge is %d, above the queue's %u", wr->num_sge,
			    rq->poster.ring.max_sge);
}
