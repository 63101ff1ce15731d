// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Staged data reaches its buffer in the poll that returns it, and never in a teardown. But once its
 * QP is in ERR or its region has gone, a program may take the buffer back before it polls, as the
 * data would be there already on hardware. So the poll then leaves alone a buffer that has changed.
 */
#include <sys/mman.h>
#include <sys/syscall.h>
#include <valgrind/memcheck.h>

#include "providers/softhca/provider.h"

/* Where the data belongs. The region is NULL if that is nowhere. */
static struct shca_span find_buffer(struct softhca_cq *cq, const struct shca_rq_note *note,
				    const struct shca_staged *staged,
				    const struct shca_local_region **local)
{
	struct shca_span span = { NULL, note->addr + staged->offset, staged->length };

	*local = shca_find_region(to_softhca_context(cq->verbs.cq.context), note->lkey);
	if (*local && (*local)->region.key == note->lkey &&
	    shca_range_holds((*local)->region.iova, (*local)->region.length, span.iova,
			     span.length))
		span.region = &(*local)->region;
	return span;
}

static bool find_data(struct softhca_cq *cq, struct shca_cq_slot slot, struct shca_staged *staged)
{
	return shca_cq_staged(&cq->ring, slot, slot.cqe->flags, slot.cqe->byte_len, staged) &&
	       staged->length;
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

static void copy_through_driver(struct softhca_cq *cq, struct shca_span buffer, const void *data,
				u32 flags)
{
	struct softhca_context *context = to_softhca_context(cq->verbs.cq.context);
	const struct shca_copy_req req = {
		.peer = context->driver.id,
		.key = buffer.region->key,
		.length = buffer.length,
		.flags = flags,
		.reader = SHCA_OWNER_SELF,
		.peer_addr = shca_region_addr(buffer.region, buffer.iova),
		.local_addr = (uintptr_t)data,
	};
	unsigned int attempts = 0;

	while (shca_should_repeat(
		shca_method(context, SHCA_METHOD_COPY, &req, sizeof(req), NULL, 0), &attempts))
		;
}

static void drop_if_changed(const struct shca_staged_receive *receive, const void *unused)
{
	const struct shca_rq_note *note = receive->note;
	struct shca_staged staged;

	if (note->returned && find_data(receive->cq, receive->slot, &staged) &&
	    !(is_present_and_writable(note->addr, staged.length) &&
	      checksum(note->addr, staged.length) == note->checksum))
		receive->slot.cqe->flags &= ~SHCA_CQE_STAGED;
}

static void place_if_returned(const struct shca_staged_receive *receive, const void *unused)
{
	struct shca_staged staged;

	if (!receive->note->returned || !find_data(receive->cq, receive->slot, &staged))
		return;
	memcpy((void *)(uintptr_t)receive->note->addr, staged.data, staged.length);
	receive->slot.cqe->flags &= ~SHCA_CQE_STAGED;
}

void shca_place_with_care(struct softhca_cq *cq, struct shca_rq_note *note,
			  struct shca_cq_slot slot)
{
	const struct shca_local_region *local;
	struct shca_staged staged;
	struct shca_span buffer;

	if (!find_data(cq, slot, &staged))
		return;
	/* All at once, since one would look like a change to another that names the same bytes. */
	if (note->returned) {
		shca_for_each_staged(cq, drop_if_changed, NULL);
		shca_for_each_staged(cq, place_if_returned, NULL);
		return;
	}
	buffer = find_buffer(cq, note, &staged, &local);
	if (buffer.region && shca_is_detached(local))
		copy_through_driver(cq, buffer, staged.data, 0);
	else if (buffer.region)
		memcpy(shca_own_pointer(buffer.region, buffer.iova), staged.data, buffer.length);
}

static void place(const struct shca_staged_receive *receive, const void *unused)
{
	shca_place_with_care(receive->cq, receive->note, receive->slot);
	receive->slot.cqe->flags &= ~SHCA_CQE_STAGED;
}

void shca_place_all_staged(struct softhca_cq *cq)
{
	shca_for_each_staged(cq, place, NULL);
}

static void return_buffer(const struct shca_staged_receive *receive)
{
	struct shca_rq_note *note = receive->note;
	const struct shca_local_region *local;
	struct shca_staged staged;
	struct shca_span buffer;

	if (!find_data(receive->cq, receive->slot, &staged))
		return;
	buffer = find_buffer(receive->cq, note, &staged, &local);
	if (!buffer.region)
		return;

	/* The driver finds the buffer by this key. */
	shca_rq_entry(&receive->qp->rq->poster.ring, receive->slot.cqe->wqe_position)->sge->lkey =
		0;
	note->addr = shca_region_addr(buffer.region, buffer.iova);
	note->returned = true;
	if (shca_is_detached(local)) {

		u8 registered[SHCA_STAGE_SIZE] = {};

		copy_through_driver(receive->cq, buffer, registered, SHCA_COPY_FROM_PEER);
		note->checksum = checksum((uintptr_t)registered, buffer.length);
		/* Its addresses may lead to a new mapping, and zeroes would not tell. */
		if (!registered[0] && !memcmp(registered, registered + 1, buffer.length - 1))
			receive->slot.cqe->flags &= ~SHCA_CQE_STAGED;

	} else if (is_present_and_writable(note->addr, buffer.length)) {
		note->checksum = checksum(note->addr, buffer.length);
	} else {
		receive->slot.cqe->flags &= ~SHCA_CQE_STAGED;
	}
}

/* The poll gives a detached region's data to the driver, which knows where its pages are. */
static void return_if_of_qp(const struct shca_staged_receive *receive, const void *qp)
{
	const struct shca_local_region *local;

	if (receive->qp != qp || receive->note->returned)
		return;
	local = shca_find_region(shca_qp_context(receive->qp), receive->note->lkey);
	if (local && !shca_is_detached(local))
		return_buffer(receive);
}

static void return_if_of_region(const struct shca_staged_receive *receive, const void *local)
{
	if (!receive->note->returned &&
	    receive->note->lkey == ((const struct shca_local_region *)local)->region.key)
		return_buffer(receive);
}

static void search(struct softhca_cq *cq, shca_staged_viewer *show, const void *argument)
{
	shca_lock_cq(cq);
	shca_for_each_staged(cq, show, argument);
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
	/* The ring of a CQ without QPs may be on its way back to the driver. */
	list_for_each_entry(cq, &context->cqs, in_context)
		if (cq->receiving_qps)
			search(cq, return_if_of_region, local);
}
