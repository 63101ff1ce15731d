// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Keeps staging invisible. Staged data is not in its buffer until the receiver polls, so no
 * one-sided access may reach memory that guests can stage for, and the driver places what is left
 * when a region or a QP goes.
 */
#include "drivers/common/internal.h"

/* Bounds the search at each region's first one-sided use. */
#define MAX_STAGED_REGIONS 1024

static bool overlap(const struct shca_mr *a, const struct shca_mr *b)
{
	return shca_ranges_overlap(a->region.addr, a->region.length, b->region.addr,
				   b->region.length);
}

static u64 last_byte(const struct shca_mr *mr)
{
	return mr->region.addr + max_t(u64, mr->region.length, 1) - 1;
}

static struct shca_context *next_in_space(struct shca_context *context)
{
	return list_next_entry(context, same_space);
}

static void place_entry(void *argument, struct shca_cq_slot slot)
{
	struct shca_cqe *cqe = slot.cqe;
	struct shca_cq *cq = argument;
	struct shca_staged staged;
	struct shca_recv_wqe *wqe;
	struct shca_mr *mr;
	struct shca_qp *qp;
	u32 lkey;
	u64 iova;
	u8 flags;

	flags = shca_load(&cqe->flags);
	qp = shca_qp_find(cq->context, shca_load(&cqe->qpn));
	if (!(flags & SHCA_CQE_STAGED) || !qp ||
	    !shca_cq_staged(&cq->ring, slot, flags, shca_load(&cqe->byte_len), &staged))
		return;

	/* The receive entry stays as it is until its completion has been polled. */
	wqe = shca_rq_entry(&qp->rq->ring, shca_load(&cqe->wqe_position));
	lkey = shca_load(&wqe->sge[0].lkey);
	iova = shca_load(&wqe->sge[0].addr) + staged.offset;
	mr = shca_mr_at(cq->context, lkey);
	if (mr && staged.length &&
	    shca_region_permits(&mr->region, lkey, qp->responder.receive_pd,
				SHCA_ACCESS_LOCAL_WRITE, iova, staged.length))
		shca_host_write(mr, shca_region_addr(&mr->region, iova), staged.data, staged.length,
				false);
	/* A guest that finds it placed may copy a later message over it. */
	shca_store_release(&cqe->flags, flags & ~SHCA_CQE_STAGED);
}

void shca_staging_place_locked(struct shca_cq *cq)
{
	shca_cq_for_each_entry(&cq->ring, place_entry, cq);
}

static void note_staged(void *found, struct shca_cq_slot slot)
{
	if (shca_load_acquire(&slot.cqe->flags) & SHCA_CQE_STAGED)
		*(bool *)found = true;
}

int shca_staging_place_cq(struct shca_cq *cq)
{
	struct shca_cq_header *header = cq->ring.header;
	bool found = false;

	if (!cq->context->staged_count || cq->context->abandoned)
		return 0;
	/* A busy poller nearly always has the lock, so it is taken only for a reason. */
	shca_cq_search(&cq->ring, note_staged, &found);
	if (!found)
		return 0;
	if (!shca_cas(&header->lock, SHCA_CQ_UNLOCKED, SHCA_CQ_LOCKED_BY_DRIVER))
		return -EAGAIN;
	shca_staging_place_locked(cq);
	shca_store_release(&header->lock, SHCA_CQ_UNLOCKED);
	return 0;
}

int shca_staging_place_all(struct shca_context *context)
{
	struct shca_cq *cq;
	int err = 0;

	list_for_each_entry(cq, &context->cqs, in_context)
		if (cq->users && shca_staging_place_cq(cq))
			err = -EAGAIN;
	return err;
}

/* No guest may be staging for the region any more. */
int shca_staging_forget(struct shca_mr *mr)
{
	struct shca_context *context = mr->pd->context;

	if (mr->use == SHCA_MR_STAGED || mr->use == SHCA_MR_UNSTAGING) {
		if (shca_staging_place_all(context))
			return -EAGAIN;
		context->staged_count--;
		list_del_init(&mr->in_staged);
	} else if (mr->use == SHCA_MR_ONE_SIDED) {
		shca_ranges_remove(&context->one_sided_mrs, &mr->in_one_sided);
	}
	mr->use = SHCA_MR_UNSTAGED;
	return 0;
}

static int unstage(struct shca_mr *mr)
{
	struct shca_context *context = mr->pd->context;

	if (mr->use == SHCA_MR_STAGED) {
		mr->use = SHCA_MR_UNSTAGING;
		shca_mr_publish(mr);
		mr->epoch = shca_guests_new_epoch(context);
	}
	if (shca_guests_linger(context, mr->epoch, SHCA_ANY_QP, mr->guest_filter))
		return -EAGAIN;
	return shca_staging_forget(mr);
}

int shca_staging_allow_one_sided(struct shca_mr *mr)
{
	struct shca_context *first = mr->pd->context, *context = first;
	struct shca_mr *other, *later;
	int err = 0;

	if (mr->use == SHCA_MR_ONE_SIDED || mr->region.mw_type)
		return 0;
	do {
		list_for_each_entry_safe(other, later, &context->staged_mrs, in_staged)
			if (overlap(mr, other) && (context->suspended || unstage(other)))
				err = -EAGAIN;
		context = next_in_space(context);
	} while (context != first);
	if (err)
		return err;

	mr->use = SHCA_MR_ONE_SIDED;
	shca_ranges_add(&first->one_sided_mrs, &mr->in_one_sided, mr->region.addr, last_byte(mr));
	return 0;
}

static bool overlaps_one_sided(const struct shca_mr *mr)
{
	struct shca_context *first = mr->pd->context, *context = first;

	do {
		if (shca_ranges_find(&context->one_sided_mrs, mr->region.addr, last_byte(mr)))
			return true;
		context = next_in_space(context);
	} while (context != first);
	return false;
}

void shca_staging_consider(struct shca_mr *mr)
{
	struct shca_context *context = mr->pd->context;

	if (mr->use != SHCA_MR_UNUSED || mr->region.mw_type)
		return;
	if (context->staged_count >= MAX_STAGED_REGIONS || overlaps_one_sided(mr)) {
		mr->use = SHCA_MR_UNSTAGED;
		return;
	}
	mr->use = SHCA_MR_STAGED;
	list_add_tail(&mr->in_staged, &context->staged_mrs);
	context->staged_count++;
	shca_mr_publish(mr);
}
