// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * A context whose driver has died. Grants outlive the driver, so the provider does the last of its
 * work: it shuts peers out, and flushes what was outstanding.
 */
#include <poll.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "providers/softhca/direct/direct.h"
#include "providers/softhca/mailbox/mailbox.h"
#include "providers/softhca/poll/poll.h"

#define PROBE_INTERVAL_NS (10 * SHCA_MILLISECOND)

/* The first look cannot block and is no cancellation point, but a forked child passes it too. */
static bool driver_is_gone(struct softhca_context *context)
{
	struct pollfd connection = { .fd = context->verbs.context.cmd_fd };
	int saved = errno;
	bool gone = syscall(SYS_ppoll, &connection, 1L, &(struct timespec){}, NULL, 0L) > 0 &&
		    shca_driver_has_died(&context->verbs.context);

	errno = saved;
	return gone;
}

static bool await_readers(const struct shca_context_page *page)
{
	u64 deadline = shca_clock_ns() + SHCA_EVICTION_WAIT;
	unsigned int attempts = 0;

	for (int i = 0; i < SHCA_READERS; i++) {
		while (shca_load_acquire(&page->readers[i].section)) {
			if (shca_clock_ns() > deadline)
				return false;
			shca_back_off(&attempts);
		}
	}
	return true;
}

static void fence(struct softhca_context *context)
{
	struct softhca_qp *qp;
	u32 qpn;

	shca_table_for_each(&context->qps, qpn, qp) {
		shca_store(&qp->requester.record->state, SHCA_QPS_ERR);
		shca_add32(&qp->requester.record->generation, 1);
	}
	shca_add32(&context->page->xrc_generation, 1);
	shca_epoch_start(context->page, shca_load(&context->page->epoch) + 1);
	if (await_readers(context->page))
		return;
	for (u32 i = 0; i < SHCA_READERS; i++)
		if (shca_load(&context->page->readers[i].section))
			shca_evict(context->page, i,
				   context->driver.comp_mask & SHCA_CONTEXT_COPY_LIST);
	await_readers(context->page);
}

void shca_fence_if_orphaned(struct softhca_context *context)
{
	shca_withdraw_interrupted();
	if (shca_load_acquire(&context->orphaned) || !driver_is_gone(context))
		return;
	pthread_mutex_lock(&context->objects_lock);
	if (!context->orphaned)
		fence(context);
	shca_store_release(&context->orphaned, true);
	pthread_mutex_unlock(&context->objects_lock);
}

int shca_orphan_is_busy(struct ibv_context *ibv_context, const void *queue)
{
	struct softhca_context *context = to_softhca_context(ibv_context);
	const struct softhca_srq *srq;
	const struct softhca_qp *qp;
	bool busy = false;
	u32 number;

	if (!shca_load_acquire(&context->orphaned) && !driver_is_gone(context))
		return 0;
	pthread_mutex_lock(&context->objects_lock);
	shca_table_for_each(&context->qps, number, qp)
		busy |= qp->verbs.qp.send_cq == queue || qp->verbs.qp.recv_cq == queue ||
			qp->verbs.qp.srq == queue;
	shca_table_for_each(&context->xrc_srqs, number, srq)
		busy |= srq->verbs.cq == queue;
	pthread_mutex_unlock(&context->objects_lock);
	return busy ? shca_because(EBUSY, "a QP or an XRC SRQ still uses it") : 0;
}

static bool flush_one(struct softhca_cq *cq, const struct softhca_qp *qp, u8 opcode, u32 position)
{
	struct shca_cq_slot slot;

	if (!shca_cq_claim(&cq->ring, (struct shca_producer){ .owner = SHCA_OWNER_SELF }, false,
			   &slot))
		return false;
	shca_cq_publish(&cq->ring, NULL, slot,
			&(struct shca_cqe){ .qpn = qp->requester.qpn,
					    .wqe_position = position,
					    .opcode = opcode,
					    .status = SHCA_WC_WR_FLUSH_ERR });
	return true;
}

/* The record does not say how far the driver got, so some of these may have had their effect. */
static void flush_sends(struct softhca_cq *cq, struct softhca_qp *qp)
{
	const struct shca_qp_record *record = qp->requester.record;
	u32 position, retired;

	shca_lock(&qp->sq_lock);
	position = shca_doorbell_owner(shca_load(&record->doorbell)) == SHCA_SQ_PROVIDER ?
			   qp->tail :
			   shca_load(&record->head);
	retired = shca_load_acquire(&qp->retired);
	if (qp->tail - position > qp->tail - retired)
		position = retired;
	while (position != qp->tail && flush_one(cq, qp, SHCA_WC_SEND, position))
		position++;
	shca_unlock(&qp->sq_lock);
}

static void flush_receives(struct softhca_cq *cq, struct softhca_qp *qp)
{
	const struct shca_rq_poster *rq = &qp->own_rq.poster;

	shca_lock(&qp->own_rq.lock);
	if (rq->posted != shca_load_acquire(&rq->retired))
		for (u32 at = rq->position - rq->ring.mask - 1; at != rq->position; at++)
			if (shca_load_acquire(&shca_rq_note(rq, at)->outstanding) &&
			    !flush_one(cq, qp, SHCA_WC_RECV, at))
				break;
	shca_unlock(&qp->own_rq.lock);
}

static bool is_empty(struct softhca_cq *cq)
{
	struct shca_cq_slot slot;
	bool empty;

	shca_lock_cq(cq);
	empty = !shca_cq_peek(&cq->ring, &slot);
	shca_unlock_cq(cq);
	return empty;
}

/* Only with the CQ empty is a request that has not been retired one that has no completion. */
static void flush(struct softhca_context *context, struct softhca_cq *cq)
{
	struct softhca_qp *qp;
	u32 qpn;

	if (!is_empty(cq))
		return;
	shca_table_for_each(&context->qps, qpn, qp) {
		if (qp->leaving)
			continue;
		if (qp->verbs.qp.send_cq == &cq->verbs.cq)
			flush_sends(cq, qp);
		if (qp->rq == &qp->own_rq && qp->verbs.qp.recv_cq == &cq->verbs.cq)
			flush_receives(cq, qp);
	}
}

static void lend_thread(struct softhca_context *context)
{
	static const struct shca_idle_req req;
	int saved = errno;

	if (context->driver.comp_mask & SHCA_CONTEXT_IDLE)
		shca_method(context, SHCA_METHOD_IDLE, &req, sizeof(req), NULL, 0);
	errno = saved;
}

void shca_flush_if_orphaned(struct softhca_cq *cq)
{
	struct softhca_context *context = to_softhca_context(cq->verbs.cq.context);
	u64 now = shca_clock_ns();

	if (now >= shca_load(&context->next_probe_ns)) {
		shca_store(&context->next_probe_ns, now + PROBE_INTERVAL_NS);
		shca_fence_if_orphaned(context);
		shca_sweep_mappings(context);
		lend_thread(context);
	}
	if (!shca_load_acquire(&context->orphaned))
		return;
	shca_store(&cq->orphaned, true);
	pthread_mutex_lock(&context->objects_lock);
	flush(context, cq);
	pthread_mutex_unlock(&context->objects_lock);
}
