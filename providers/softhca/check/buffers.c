// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Tells Valgrind's Memcheck and AddressSanitizer what the adapter does to a program's buffers.
 * Neither sees a peer or the driver at work, and what they see of the direct path comes too soon.
 */
#include "providers/softhca/check/internal.h"

#include <valgrind/memcheck.h>

#define REMOTE_CHANGES (SHCA_ACCESS_REMOTE_WRITE | SHCA_ACCESS_REMOTE_ATOMIC)

/* What Memcheck answers when it has read a range's validity bits. Other tools answer 0. */
#define GOT_VBITS 1

/* NULL unless the program has AddressSanitizer's runtime. */
__attribute__((weak)) void *
shca_asan_first_poisoned(void *start, size_t length) __asm__("__asan_region_is_poisoned");
__attribute__((weak)) void shca_asan_report_load(void *addr,
						 size_t length) __asm__("__asan_report_load_n");
__attribute__((weak)) void shca_asan_report_store(void *addr,
						  size_t length) __asm__("__asan_report_store_n");

bool shca_buffers_are_checked(void)
{
#ifdef __SANITIZE_ADDRESS__
	/* It is the provider that is being checked, so it takes its usual paths. */
	return shca_checker_is_on();
#else
	u8 byte = 0, vbits;

	return shca_checker_is_on() || shca_asan_first_poisoned ||
	       VALGRIND_GET_VBITS(&byte, &vbits, 1) == GOT_VBITS;
#endif
}

/* Inlined, since Memcheck merges the errors whose four innermost frames agree. */
shca_inline void report_if_not_allocated(struct softhca_context *context, struct shca_sge sge,
					 bool written)
{
	const struct shca_local_region *local =
		shca_find_range(context, sge.lkey, sge.addr, sge.length);
	void *start, *poisoned;

	/* The adapter would refuse the entry. */
	if (!local || shca_load_acquire(&local->region.pd) == SHCA_NO_PD)
		return;
	start = shca_own_pointer(&local->region, sge.addr);
	VALGRIND_CHECK_MEM_IS_ADDRESSABLE(start, sge.length);
	poisoned = shca_asan_first_poisoned ? shca_asan_first_poisoned(start, sge.length) : NULL;
	if (poisoned)
		(written ? shca_asan_report_store : shca_asan_report_load)(poisoned, sge.length);
}

/* Data stays valid when its region goes, which may be before its completion is polled. */
static void define(struct softhca_context *context, struct shca_sge sge)
{
	const struct shca_local_region *local = shca_find_region(context, sge.lkey);
	u64 addr = local && local->region.key == sge.lkey ?
			   shca_region_addr(&local->region, sge.addr) :
			   sge.addr;

	VALGRIND_MAKE_MEM_DEFINED_IF_ADDRESSABLE(addr, sge.length);
}

void shca_check_region(const struct shca_region *region)
{
	if (region->access & REMOTE_CHANGES)
		VALGRIND_MAKE_MEM_DEFINED_IF_ADDRESSABLE(region->addr, region->length);
}

static void open_mw(struct softhca_context *context, const struct shca_send_wqe *wqe)
{
	const struct shca_local_region *local =
		shca_find_range(context, wqe->key, wqe->bind.iova, wqe->bind.length);

	if (local && (wqe->bind.access & REMOTE_CHANGES))
		VALGRIND_MAKE_MEM_DEFINED_IF_ADDRESSABLE(
			shca_own_pointer(&local->region, wqe->bind.iova), wqe->bind.length);
}

/*
 * A program may send undefined bytes, such as padding, and leave unused fields unset. Memcheck must
 * not remember that of shared memory, which others write without its knowledge.
 */
static void show_send(struct softhca_qp *qp, struct shca_send_wqe *wqe)
{
	struct softhca_context *context = shca_qp_context(qp);

	if (wqe->opcode == SHCA_OP_FETCH_ADD)
		VALGRIND_MAKE_MEM_DEFINED(&wqe->remote.swap, sizeof(wqe->remote.swap));
	if (wqe->opcode == SHCA_OP_BIND_MW)
		open_mw(context, wqe);

	if (wqe->flags & SHCA_SEND_INLINE) {
		VALGRIND_MAKE_MEM_DEFINED(wqe->sge, wqe->count);
		return;
	}
	for (u32 i = 0; i < wqe->count; i++)
		report_if_not_allocated(context, wqe->sge[i], shca_op_has_response(wqe->opcode));
}

void shca_check_send(struct softhca_qp *qp, struct shca_send_wqe *wqe, u64 wr_id)
{
	show_send(qp, wqe);
	SHCA_CHECKING(shca_track_send(qp, wqe, wr_id));
}

void shca_check_receive(struct softhca_context *context, struct softhca_rq *rq,
			const struct ibv_recv_wr *wr)
{
	const struct shca_sge *sge = (const struct shca_sge *)wr->sg_list;

	if ((u32)wr->num_sge > rq->poster.ring.max_sge)
		return;
	for (int i = 0; i < wr->num_sge; i++)
		if (sge[i].length)
			report_if_not_allocated(context, sge[i], true);
	if (!shca_rq_is_full(&rq->poster))
		SHCA_CHECKING(shca_track_receive(context, rq, wr));
}

/* Requests before it were unsignalled and succeeded, and the program may have freed theirs. */
static void check_send_completion(struct softhca_qp *qp, const struct shca_cqe *cqe)
{
	struct softhca_context *context = shca_qp_context(qp);
	u32 end = cqe->wqe_position + (cqe->status == SHCA_WC_SUCCESS);

	for (u32 position = qp->retired; (s32)(end - position) > 0; position++) {
		const struct shca_send_wqe *wqe = shca_send_entry(&qp->requester, position);

		if (!shca_op_has_response(wqe->opcode))
			continue;
		for (u32 i = 0; i < wqe->count; i++) {
			if (position == cqe->wqe_position)
				report_if_not_allocated(context, wqe->sge[i], true);
			define(context, wqe->sge[i]);
		}
	}
}

static void check_receive_completion(struct softhca_context *context, const struct softhca_qp *qp,
				     const struct softhca_rq *rq, const struct shca_cqe *cqe)
{
	bool lacks_grh = qp && qp->requester.type == SHCA_QPT_UD && !(cqe->flags & SHCA_CQE_GRH);
	u32 skipped = lacks_grh ? SHCA_GRH_SIZE : 0, left = cqe->byte_len;
	struct shca_receive receive;

	if (cqe->status != SHCA_WC_SUCCESS || cqe->opcode != SHCA_WC_RECV)
		return;
	shca_rq_read(&rq->poster.ring, cqe->wqe_position, &receive);
	for (u32 i = 0; i < receive.count && left; i++) {
		struct shca_sge sge = receive.sge[i];
		u32 end = min_t(u32, sge.length, left), start = min_t(u32, end, skipped);

		sge.addr += start;
		sge.length = end - start;
		report_if_not_allocated(context, sge, true);
		define(context, sge);
		skipped -= start;
		left -= end;
	}
}

void shca_check_completion(struct softhca_cq *cq, struct softhca_qp *qp, struct softhca_rq *rq,
			   const struct shca_cqe *cqe)
{
	if (rq) {
		check_receive_completion(to_softhca_context(cq->verbs.cq.context), qp, rq, cqe);
		SHCA_CHECKING(shca_retire_receive(rq, cqe->wqe_position, cqe));
	} else if (qp) {
		check_send_completion(qp, cqe);
		SHCA_CHECKING(shca_retire_sends(qp, cqe));
	}
}

void shca_check_emptied(struct softhca_qp *qp, struct softhca_rq *rq)
{
	if (qp)
		SHCA_CHECKING(shca_forget_sends(qp));
	SHCA_CHECKING(shca_forget_receives(rq));
}
