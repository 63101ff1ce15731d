// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * For programs built with ThreadSanitizer. It sees the provider's calls of memmove() and malloc()
 * but not the atomics that order them, so it is told to ignore them, as it would an adapter's DMA.
 * It is also told that a post happens before its completion.
 */
#include "providers/softhca/check/internal.h"

/* NULL unless the program has ThreadSanitizer's runtime. */
__attribute__((weak)) void shca_tsan_acquire(void *object) __asm__("__tsan_acquire");
__attribute__((weak)) void shca_tsan_release(void *object) __asm__("__tsan_release");
__attribute__((weak)) void shca_tsan_ignore(const char *file,
					    int line) __asm__("AnnotateIgnoreWritesBegin");
__attribute__((weak)) void shca_tsan_heed(const char *file,
					  int line) __asm__("AnnotateIgnoreWritesEnd");

/* The wrapped functions, which are the same for every object. */
static struct verbs_context_ops plain;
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

void shca_hide_from_tsan(bool hides)
{
	if (is_wanted())
		(hides ? shca_tsan_ignore : shca_tsan_heed)(__FILE__, __LINE__);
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
	return end_post(plain.post_send(qp, wr, bad));
}

static int post_recv(struct ibv_qp *qp, struct ibv_recv_wr *wr, struct ibv_recv_wr **bad)
{
	begin_post(qp->context);
	return end_post(plain.post_recv(qp, wr, bad));
}

static int post_srq_recv(struct ibv_srq *srq, struct ibv_recv_wr *wr, struct ibv_recv_wr **bad)
{
	begin_post(srq->context);
	return end_post(plain.post_srq_recv(srq, wr, bad));
}

static int poll_cq(struct ibv_cq *cq, int count, struct ibv_wc *wc)
{
	int taken;

	begin_poll();
	taken = plain.poll_cq(cq, count, wc);
	end_poll(cq->context, taken > 0);
	return taken;
}

void shca_guard_ops(struct verbs_context_ops *ops)
{
	if (!is_wanted())
		return;
	shca_wrap(plain, ops, post_send);
	shca_wrap(plain, ops, post_recv);
	shca_wrap(plain, ops, post_srq_recv);
	shca_wrap(plain, ops, poll_cq);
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
	shca_wrap(plain_qp, qp, wr_start);
	shca_wrap(plain_qp, qp, wr_complete);
	shca_wrap(plain_qp, qp, wr_abort);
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
	shca_wrap(plain_cq, cq, start_poll);
	shca_wrap(plain_cq, cq, next_poll);
}
