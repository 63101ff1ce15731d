// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "providers/softhca/check/races.h"

#include "providers/softhca/provider.h"

/* NULL unless the program has ThreadSanitizer's runtime. */
__attribute__((weak)) void shca_tsan_acquire(void *object) __asm__("__tsan_acquire");
__attribute__((weak)) void shca_tsan_release(void *object) __asm__("__tsan_release");
__attribute__((weak)) void shca_tsan_ignore(const char *file,
					    int line) __asm__("AnnotateIgnoreWritesBegin");
__attribute__((weak)) void shca_tsan_heed(const char *file,
					  int line) __asm__("AnnotateIgnoreWritesEnd");

/* The wrapped functions, which are the same for every object. */
static struct ibv_qp_ex plain_qp;
static struct ibv_cq_ex plain_cq;

static bool is_wanted(void)
{
#ifdef __SANITIZE_THREAD__
	/* It is the provider that is being checked. */
	return false;
#else
	return shca_tsan_ignore;
#endif
}

static void begin_post(struct ibv_context *context)
{
	shca_tsan_release(context);
	shca_tsan_ignore(__FILE__, __LINE__);
}

static int end_post(int result)
{
	shca_tsan_heed(__FILE__, __LINE__);
	return result;
}

static void begin_poll(void)
{
	shca_tsan_ignore(__FILE__, __LINE__);
}

static void end_poll(struct ibv_context *context, bool found)
{
	shca_tsan_heed(__FILE__, __LINE__);
	if (found)
		shca_tsan_acquire(context);
}

static int post_send(struct ibv_qp *qp, struct ibv_send_wr *wr, struct ibv_send_wr **bad)
{
	begin_post(qp->context);
	return end_post(shca_post_send(qp, wr, bad));
}

static int post_recv(struct ibv_qp *qp, struct ibv_recv_wr *wr, struct ibv_recv_wr **bad)
{
	begin_post(qp->context);
	return end_post(shca_post_recv(qp, wr, bad));
}

static int post_srq_recv(struct ibv_srq *srq, struct ibv_recv_wr *wr, struct ibv_recv_wr **bad)
{
	begin_post(srq->context);
	return end_post(shca_post_srq_recv(srq, wr, bad));
}

static int poll_cq(struct ibv_cq *cq, int count, struct ibv_wc *wc)
{
	int taken;

	begin_poll();
	taken = shca_poll_cq(cq, count, wc);
	end_poll(cq->context, taken > 0);
	return taken;
}

void shca_guard_ops(struct verbs_context_ops *ops)
{
	if (!is_wanted())
		return;
	ops->post_send = post_send;
	ops->post_recv = post_recv;
	ops->post_srq_recv = post_srq_recv;
	ops->poll_cq = poll_cq;
}

/* Any builder may copy inline data, so the whole batch is ignored. */
static void wr_start(struct ibv_qp_ex *qp)
{
	begin_post(qp->qp_base.context);
	plain_qp.wr_start(qp);
}

static int wr_complete(struct ibv_qp_ex *qp)
{
	shca_tsan_release(qp->qp_base.context);
	return end_post(plain_qp.wr_complete(qp));
}

static void wr_abort(struct ibv_qp_ex *qp)
{
	plain_qp.wr_abort(qp);
	end_post(0);
}

void shca_guard_wr_ex(struct ibv_qp_ex *qp)
{
	if (!is_wanted())
		return;
	shca_store(&plain_qp.wr_start, qp->wr_start);
	shca_store(&plain_qp.wr_complete, qp->wr_complete);
	shca_store(&plain_qp.wr_abort, qp->wr_abort);
	qp->wr_start = wr_start;
	qp->wr_complete = wr_complete;
	qp->wr_abort = wr_abort;
}

static int start_poll(struct ibv_cq_ex *cq, struct ibv_poll_cq_attr *attr)
{
	int err;

	begin_poll();
	err = plain_cq.start_poll(cq, attr);
	end_poll(cq->context, !err);
	return err;
}

static int next_poll(struct ibv_cq_ex *cq)
{
	int err;

	begin_poll();
	err = plain_cq.next_poll(cq);
	end_poll(cq->context, !err);
	return err;
}

void shca_guard_cq(struct ibv_cq_ex *cq)
{
	if (!is_wanted())
		return;
	shca_store(&plain_cq.start_poll, cq->start_poll);
	shca_store(&plain_cq.next_poll, cq->next_poll);
	cq->start_poll = start_poll;
	cq->next_poll = next_poll;
}
