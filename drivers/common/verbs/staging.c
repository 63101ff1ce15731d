// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "drivers/common/verbs/staging.h"
#include "drivers/common/verbs/key.h"
#include "drivers/common/verbs/readers.h"

/* Bounds the search at each region's first one-sided use. */
#define MAX_STAGED_REGIONS 1024

/* A walk through long queues lets other users in, and goes on where it stopped. */
#define LONGEST_WALK (10 * SHCA_MILLISECOND)
#define ENTRIES_PER_CLOCK_READ 256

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

/* The queue whose receive the entry completes, and its PD. NULL if nothing is to be placed. */
static struct shca_rq *find_queue(struct shca_cq *cq, const struct shca_cqe *cqe, bool after_error,
				  u32 *pd)
{
	struct shca_srq *srq;
	struct shca_qp *qp;

	if (shca_load(&cqe->flags) & SHCA_CQE_XRC) {
		srq = shca_xrc_srq_find(cq->context, shca_load(&cqe->src_qpn));
		if (!srq || srq->closing)
			return NULL;
		*pd = srq->pd->id;
		return &srq->rq;
	}
	qp = shca_qp_find(cq->context, shca_load(&cqe->qpn));
	if (!qp || qp->resetting || (qp->attr.state == SHCA_QPS_ERR && !after_error))
		return NULL;
	*pd = qp->responder.receive_pd;
	return qp->rq;
}

static void place_entry(struct shca_cq *cq, struct shca_cq_slot slot, bool after_error)
{
	struct shca_cqe *cqe = slot.cqe;
	struct shca_staged staged;
	struct shca_recv_wqe *wqe;
	struct shca_mr *mr;
	struct shca_rq *rq;
	u32 lkey, pd;
	u64 iova;
	u8 flags;

	flags = shca_load(&cqe->flags);
	rq = find_queue(cq, cqe, after_error, &pd);
	if (!(flags & SHCA_CQE_STAGED) || !rq ||
	    !shca_cq_staged(&cq->ring, slot, flags, shca_load(&cqe->byte_len), &staged))
		return;

	/* The receive entry stays as it is until its completion has been polled. */
	wqe = shca_rq_entry(&rq->ring, shca_load(&cqe->wqe_position));
	lkey = shca_load(&wqe->sge[0].lkey);
	iova = shca_load(&wqe->sge[0].addr) + staged.offset;
	mr = shca_mr_at(cq->context, lkey);
	if (!mr ||
	    shca_region_check(&mr->region, lkey, pd, SHCA_ACCESS_LOCAL_WRITE, iova, staged.length))
		return;
	if (staged.length)
		shca_backend_write(mr, shca_region_addr(&mr->region, iova), staged.data,
				   staged.length, false);
	/* A reader that finds it placed may copy a later message over it. */
	shca_store_release(&cqe->flags, flags & ~SHCA_CQE_STAGED);
}

static void place_in_any_state(void *cq, struct shca_cq_slot slot)
{
	place_entry(cq, slot, true);
}

void shca_staging_place_locked(struct shca_cq *cq)
{
	shca_cq_for_each_entry(&cq->ring, place_in_any_state, cq);
}

/*
 * A busy poller nearly always has the lock, so it is taken only for a reason. Returns whether it
 * was held already: entries can move until then, so the walk must start again.
 */
static bool take_lock(struct shca_cq *cq, bool *locked)
{
	if (*locked)
		return true;
	*locked = shca_cas(&cq->ring.header->lock, SHCA_CQ_UNLOCKED, SHCA_CQ_LOCKED_BY_DRIVER);
	return false;
}

static bool place_at(struct shca_cq *cq, u64 position, bool *locked)
{
	struct shca_cq_slot slot = { shca_cq_entry(&cq->ring, position), position };

	if (!(shca_load_acquire(&slot.cqe->flags) & SHCA_CQE_STAGED))
		return true;
	if (!take_lock(cq, locked))
		return false;
	place_entry(cq, slot, false);
	return true;
}

/*
 * Goes through the entries that have not been seen before, oldest first. It stops at the deadline,
 * and at the first staged one unless it has the lock. Returns whether it came to the end.
 */
static bool walk(struct shca_cq *cq, u64 deadline, bool *locked)
{
	const struct shca_cq_ring *ring = &cq->ring;
	u64 position = max_t(u64, shca_load_acquire(&ring->header->head), cq->placed_below);
	bool past_hole = false;
	u32 parked = shca_load_acquire(&ring->header->parked_count);

	/* Only the lock keeps the list of parked positions still. */
	if (parked && !take_lock(cq, locked))
		return false;
	for (u32 i = 0; i < min_t(u32, parked, SHCA_CQ_MAX_PARKED); i++) {
		u64 at = shca_load(&ring->header->parked[i]);

		if (shca_cq_is_published(ring, at))
			place_at(cq, at, locked);
	}
	for (u32 i = 1; i <= ring->mask + 1; i++, position++) {
		if (shca_cq_is_published(ring, position)) {
			if (!place_at(cq, position, locked))
				return false;
		} else if (shca_claim_sequence(shca_load(&ring->claims[position & ring->mask])) <=
			   position) {
			break;
		} else {
			past_hole = true;
		}
		if (!past_hole)
			cq->placed_below = position + 1;
		if (!(i % ENTRIES_PER_CLOCK_READ) && shca_backend_now() > deadline)
			return false;
	}
	return true;
}

static int place_cq(struct shca_cq *cq, u64 deadline)
{
	bool locked = false, done = walk(cq, deadline, &locked);

	if (locked) {
		done = walk(cq, deadline, &locked);
		shca_store_release(&cq->ring.header->lock, SHCA_CQ_UNLOCKED);
	}
	return done ? 0 : -EAGAIN;
}

int shca_staging_place_cq(struct shca_cq *cq)
{
	return cq->context->staged_count ? place_cq(cq, shca_backend_now() + LONGEST_WALK) : 0;
}

static int place_all(struct shca_context *context, u64 deadline)
{
	struct shca_cq *cq;

	list_for_each_entry(cq, &context->cqs, in_context) {
		u64 before = cq->placed_below;

		if ((cq->users && place_cq(cq, deadline)) ||
		    (cq->placed_below != before && shca_backend_now() > deadline))
			return -EAGAIN;
	}
	return 0;
}

void shca_staging_forget(struct shca_mr *mr)
{
	struct shca_context *context = mr->pd->context;

	if (mr->use == SHCA_MR_STAGED || mr->use == SHCA_MR_UNSTAGING) {
		context->staged_count--;
		list_del_init(&mr->in_staged);
	} else if (mr->use == SHCA_MR_ONE_SIDED) {
		shca_ranges_remove(&context->one_sided_mrs, &mr->in_one_sided);
	}
	mr->use = SHCA_MR_UNSTAGED;
}

int shca_staging_end(struct shca_mr *mr)
{
	struct shca_context *context = mr->pd->context;

	if ((mr->use == SHCA_MR_STAGED || mr->use == SHCA_MR_UNSTAGING) &&
	    (context->suspended || place_all(context, shca_backend_now() + LONGEST_WALK)))
		return -EAGAIN;
	shca_staging_forget(mr);
	return 0;
}

/* Ends staging for those of the context's regions that overlap "mr", all in one walk. */
static int unstage(struct shca_context *context, const struct shca_mr *mr, u64 deadline)
{
	struct shca_mr *other, *later;
	bool withdrew = false;
	u64 filter = 0;

	list_for_each_entry(other, &context->staged_mrs, in_staged) {
		if (!overlap(mr, other))
			continue;
		filter |= other->reader_filter;
		if (other->use == SHCA_MR_STAGED) {
			other->use = SHCA_MR_UNSTAGING;
			shca_mr_publish(other);
			withdrew = true;
		}
	}
	if (!filter)
		return 0;
	if (withdrew)
		context->unstaging_epoch = shca_grace_period_start(context);
	if (context->suspended ||
	    shca_grace_period_pending(context, context->unstaging_epoch, SHCA_ANY_QP, filter) ||
	    place_all(context, deadline))
		return -EAGAIN;

	list_for_each_entry_safe(other, later, &context->staged_mrs, in_staged)
		if (overlap(mr, other))
			shca_staging_forget(other);
	return 0;
}

int shca_staging_allow_one_sided(struct shca_mr *mr)
{
	struct shca_context *first = mr->pd->context, *context = first;
	u64 deadline;

	if (mr->use == SHCA_MR_ONE_SIDED || mr->region.mw_type)
		return 0;
	deadline = shca_backend_now() + LONGEST_WALK;
	do {
		if (unstage(context, mr, deadline))
			return -EAGAIN;
		context = next_in_space(context);
	} while (context != first);

	shca_staging_forget(mr);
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
	shca_store(&((struct shca_key_record *)shca_block_memory(mr->slot->record))->staged, 1);
	mr->use = SHCA_MR_STAGED;
	list_add_tail(&mr->in_staged, &context->staged_mrs);
	context->staged_count++;
	shca_mr_publish(mr);
}
