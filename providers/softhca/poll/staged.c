// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Staged data reaches its buffer in the poll that returns it, and never in a teardown. But once its
 * QP is in ERR or its region has gone, a program may take the buffer back before it polls, as the
 * data would be there already on hardware. So the poll then leaves alone a buffer that has changed.
 */
#include <sys/mman.h>
#include <sys/syscall.h>
#include <valgrind/memcheck.h>

#include "providers/softhca/poll/poll.h"

/* A receive whose data waits in its CQ. */
struct staged_receive {
	struct softhca_cq *cq;
	struct softhca_qp *qp; /* NULL on XRC */
	struct softhca_rq *rq;
	struct shca_rq_note *note;
	struct shca_cqe *cqe;
	struct shca_staged staged;
};

typedef void staged_fn(const struct staged_receive *receive, const void *argument);

struct staged_walk {
	struct softhca_cq *cq;
	staged_fn *action;
	const void *argument;
};

static struct softhca_context *context_of(const struct staged_receive *receive)
{
	return to_softhca_context(receive->cq->verbs.cq.context);
}

static void call_if_staged(void *argument, struct shca_cq_slot slot)
{
	const struct staged_walk *walk = argument;
	struct shca_cqe_origin origin = shca_origin_of(walk->cq, slot.cqe);
	struct staged_receive receive = { walk->cq, origin.qp, origin.rq, .cqe = slot.cqe };

	if (!origin.rq || !(slot.cqe->flags & SHCA_CQE_STAGED) ||
	    !shca_cq_staged(&walk->cq->ring, slot, slot.cqe->flags, slot.cqe->byte_len,
			    &receive.staged) ||
	    !receive.staged.length)
		return;
	receive.note = shca_rq_note(&origin.rq->poster, slot.cqe->wqe_position);
	walk->action(&receive, walk->argument);
}

/* Oldest first. Needs the CQ's lock. */
static void for_each_staged(struct softhca_cq *cq, staged_fn *action, const void *argument)
{
	shca_cq_for_each_entry(&cq->ring, call_if_staged,
			       &(struct staged_walk){ cq, action, argument });
}

/* Where the data belongs. Returns NULL if that is nowhere. */
static const struct shca_local_region *find_buffer(const struct staged_receive *receive, u64 *addr)
{
	u64 iova = receive->note->addr + receive->staged.offset;
	const struct shca_local_region *local = shca_find_range(
		context_of(receive), receive->note->lkey, iova, receive->staged.length);

	if (local)
		*addr = shca_region_addr(&local->region, iova);
	return local;
}

/* Registration made its pages present, which those of a new mapping are not. */
static bool is_present_and_writable(u64 addr, u32 length)
{
	u64 page = getpagesize(), start = addr & -page, size = addr + length - start;
	unsigned char present[SHCA_STAGE_SIZE / 4096 + 2];
	int saved = errno;
	bool is = !syscall(SYS_mincore, start, size, present);

	for (u64 i = 0; is && i * page < size; i++)
		is = present[i] & 1;
	is = is && !syscall(SYS_madvise, start, size, MADV_POPULATE_WRITE);
	errno = saved;
	return is;
}

/* FNV-1a. The buffer may have been freed, so no checker is to see this. */
__attribute__((no_sanitize("address", "thread"))) static u32 checksum(u64 addr, u32 length)
{
	u32 sum = 2166136261U;

	VALGRIND_DISABLE_ERROR_REPORTING;
	for (u32 i = 0; i < length; i++)
		sum = (sum ^ ((const u8 *)(uintptr_t)addr)[i]) * 16777619U;
	VALGRIND_ENABLE_ERROR_REPORTING;
	VALGRIND_MAKE_MEM_DEFINED(&sum, sizeof(sum));
	return sum;
}

static void copy_through_driver(const struct staged_receive *receive, u64 addr, const void *data,
				u32 flags)
{
	struct softhca_context *context = context_of(receive);
	const struct shca_copy_req req = {
		.peer = context->driver.id,
		.key = receive->note->lkey,
		.length = receive->staged.length,
		.flags = flags,
		.reader = SHCA_OWNER_SELF,
		.peer_addr = addr,
		.local_addr = (uintptr_t)data,
	};

	shca_repeat(shca_method(context, SHCA_METHOD_COPY, &req, sizeof(req), NULL, 0));
}

static void drop_if_changed(const struct staged_receive *receive, const void *unused)
{
	const struct shca_rq_note *note = receive->note;
	u32 length = receive->staged.length;

	if (note->returned && !(is_present_and_writable(note->addr, length) &&
				checksum(note->addr, length) == note->checksum))
		receive->cqe->flags &= ~SHCA_CQE_STAGED;
}

static void place_if_returned(const struct staged_receive *receive, const void *unused)
{
	if (!receive->note->returned)
		return;
	memcpy((void *)(uintptr_t)receive->note->addr, receive->staged.data,
	       receive->staged.length);
	receive->cqe->flags &= ~SHCA_CQE_STAGED;
}

static void place(const struct staged_receive *receive, const void *unused)
{
	const struct shca_local_region *local;
	u64 addr;

	/* All at once, since one would look like a change to another that names the same bytes. */
	if (receive->note->returned) {
		for_each_staged(receive->cq, drop_if_changed, NULL);
		for_each_staged(receive->cq, place_if_returned, NULL);
		return;
	}
	local = find_buffer(receive, &addr);
	if (local && shca_is_detached(local))
		copy_through_driver(receive, addr, receive->staged.data, 0);
	else if (local)
		memcpy((void *)(uintptr_t)addr, receive->staged.data, receive->staged.length);
	receive->cqe->flags &= ~SHCA_CQE_STAGED;
}

void shca_place_with_care(struct softhca_cq *cq, struct shca_cq_slot slot)
{
	call_if_staged(&(struct staged_walk){ cq, place, NULL }, slot);
}

void shca_place_all_staged(struct softhca_cq *cq)
{
	for_each_staged(cq, place, NULL);
}

static void return_buffer(const struct staged_receive *receive)
{
	struct shca_rq_note *note = receive->note;
	u32 length = receive->staged.length;
	u64 addr;
	const struct shca_local_region *local = find_buffer(receive, &addr);

	if (!local)
		return;

	/* The driver finds the buffer by this key. */
	shca_rq_entry(&receive->rq->poster.ring, receive->cqe->wqe_position)->sge->lkey = 0;
	note->addr = addr;
	note->returned = true;
	if (shca_is_detached(local)) {
		u8 registered[SHCA_STAGE_SIZE] = {};

		copy_through_driver(receive, addr, registered, SHCA_COPY_FROM_PEER);
		note->checksum = checksum((uintptr_t)registered, length);
		/* Its addresses may lead to a new mapping, and zeroes would not tell. */
		if (!registered[0] && !memcmp(registered, registered + 1, length - 1))
			receive->cqe->flags &= ~SHCA_CQE_STAGED;
	} else if (is_present_and_writable(addr, length)) {
		note->checksum = checksum(addr, length);
	} else {
		receive->cqe->flags &= ~SHCA_CQE_STAGED;
	}
}

/* The poll gives a detached region's data to the driver, which knows where its pages are. */
static void return_if_of_qp(const struct staged_receive *receive, const void *qp)
{
	const struct shca_local_region *local;

	if (receive->qp != qp || receive->note->returned)
		return;
	local = shca_find_region(context_of(receive), receive->note->lkey);
	if (local && !shca_is_detached(local))
		return_buffer(receive);
}

static void return_if_of_region(const struct staged_receive *receive, const void *local)
{
	if (!receive->note->returned &&
	    receive->note->lkey == ((const struct shca_local_region *)local)->region.key)
		return_buffer(receive);
}

static void search(struct softhca_cq *cq, staged_fn *action, const void *argument)
{
	shca_lock_cq(cq);
	for_each_staged(cq, action, argument);
	shca_unlock_cq(cq);
}

void shca_return_buffers_of_qp(struct softhca_qp *qp)
{
	if (qp->rq)
		search(to_softhca_cq(qp->verbs.qp.recv_cq), return_if_of_qp, qp);
}

void shca_return_buffers_of_region(struct softhca_context *context,
				   const struct shca_local_region *local)
{
	struct softhca_cq *cq;

	if (!shca_load(&local->record->staged))
		return;
	/* The ring of a CQ without receivers may be on its way back to the driver. */
	list_for_each_entry(cq, &context->cqs, in_context)
		if (cq->receivers)
			search(cq, return_if_of_region, local);
}
