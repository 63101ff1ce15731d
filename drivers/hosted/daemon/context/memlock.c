// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "drivers/hosted/daemon/context/ufile.h"

#include <unistd.h>

#include "drivers/common/verbs/log.h"
#include "transport/queue/capacity.h"

/* The sizes of mlx5's formats. */
#define CQE 64
#define DOORBELL 64
#define MAX_SRQ_SLOTS 32767

#define KIB 1024

static u64 in_pages(u64 bytes)
{
	return ALIGN(bytes, getpagesize());
}

static u64 cq_bytes(u32 entries)
{
	return entries && entries <= SHCA_MAX_CQE ? (shca_mlx5_capacity(entries) + 1) * CQE : 0;
}

static u64 srq_bytes(u32 max_wr, u32 max_sge)
{
	/* It keeps as many entries again in reserve, where it can. */
	u32 slots = 2 * max_wr + 1 <= MAX_SRQ_SLOTS ? 2 * max_wr + 1 : max_wr + 1;

	if (!max_wr || max_wr > SHCA_MAX_WR || max_sge > SHCA_MAX_SGE)
		return 0;
	return roundup_pow_of_two(slots) * (1 + shca_mlx5_srq_sges(max_sge)) * SHCA_MLX5_SEGMENT;
}

static u64 sq_bytes(u32 type, const struct shca_qp_cap *cap)
{
	if (!cap->max_send_wr)
		return 0;
	return shca_mlx5_sq(cap->max_send_wr, cap->max_send_sge, cap->max_inline_data,
			    shca_mlx5_longest_headers(type == SHCA_QPT_UD),
			    type == SHCA_QPT_XRC_INITIATOR)
		.bytes;
}

static u64 rq_bytes(const struct shca_qp_cap *cap)
{
	return (u64)shca_mlx5_rq_capacity(cap->max_recv_wr, cap->max_recv_sge) *
	       shca_mlx5_rq_sges(cap->max_recv_sge) * SHCA_MLX5_SEGMENT;
}

static u64 qp_bytes(const struct shca_qp_init *init)
{
	const struct shca_qp_cap *cap = &init->cap;
	bool receives = !init->srq && init->type != SHCA_QPT_XRC_INITIATOR;

	if (cap->max_send_wr > SHCA_MAX_WR || cap->max_send_sge > SHCA_MAX_SGE ||
	    cap->max_inline_data > SHCA_MAX_INLINE ||
	    (receives && (cap->max_recv_wr > SHCA_MAX_WR || cap->max_recv_sge > SHCA_MAX_SGE)))
		return 0;
	return sq_bytes(init->type, cap) + (receives ? rq_bytes(cap) : 0);
}

/* A context's queues share pages of doorbells. */
static u64 doorbell_bytes(u32 count)
{
	return in_pages((u64)count * DOORBELL);
}

static int check_room(struct shca_ufile *ufile, const char *verb, u64 needed)
{
	struct shca_context *context = ufile->context;
	u64 limit = ufile->memlock.limit, regions = 0, queues = 0;

	if (!needed || limit == SHCA_NO_MEMLOCK)
		return 0;
	if (!limit)
		return shca_refusal(context, verb, -EPERM, "--memlock 0 allows no locked memory");
	do {
		const struct shca_ufile *sibling = context->backend_data;

		if (sibling) {
			regions += sibling->memlock.regions;
			queues += sibling->memlock.queues +
				  doorbell_bytes(sibling->memlock.doorbells);
		}
		context = list_next_entry(context, same_space);
	} while (context != ufile->context);

	if (regions + queues + needed <= limit)
		return 0;
	return shca_refusal(
		context, verb, -ENOMEM,
		"it needs %llu KiB of locked memory, and --memlock allows the process %llu KiB, of which its regions have %llu KiB and its queues %llu KiB",
		needed / KIB, limit / KIB, regions / KIB, queues / KIB);
}

int shca_memlock_add_region(struct shca_ufile *ufile, struct shca_uobject *object, u64 addr,
			    u64 length)
{
	u64 bytes = in_pages(addr % getpagesize() + length);
	int err = check_room(ufile, "ibv_reg_mr", bytes);

	if (!err) {
		object->locked = bytes;
		ufile->memlock.regions += bytes;
	}
	return err;
}

static int add_queue(struct shca_ufile *ufile, struct shca_uobject *object, const char *verb,
		     u64 bytes)
{
	struct shca_memlock *memlock = &ufile->memlock;
	u64 doorbell = doorbell_bytes(memlock->doorbells + 1) - doorbell_bytes(memlock->doorbells);
	int err = bytes ? check_room(ufile, verb, in_pages(bytes) + doorbell) : 0;

	if (!err && bytes) {
		object->locked = in_pages(bytes);
		memlock->queues += object->locked;
		memlock->doorbells++;
	}
	return err;
}

int shca_memlock_add_cq(struct shca_ufile *ufile, struct shca_uobject *object, u32 entries)
{
	return add_queue(ufile, object, "ibv_create_cq", cq_bytes(entries));
}

int shca_memlock_add_srq(struct shca_ufile *ufile, struct shca_uobject *object, u32 max_wr,
			 u32 max_sge)
{
	return add_queue(ufile, object, "ibv_create_srq", srq_bytes(max_wr, max_sge));
}

int shca_memlock_add_qp(struct shca_ufile *ufile, struct shca_uobject *object,
			const struct shca_qp_init *init)
{
	return add_queue(ufile, object, "ibv_create_qp", qp_bytes(init));
}

int shca_memlock_resize_cq(struct shca_ufile *ufile, struct shca_uobject *object, u32 entries)
{
	u64 bytes = in_pages(cq_bytes(entries));
	int err = bytes == object->locked ? 0 : check_room(ufile, "ibv_resize_cq", bytes);

	if (!err)
		err = shca_cq_resize(object->cq, entries);
	if (!err) {
		ufile->memlock.queues += bytes - object->locked;
		object->locked = bytes;
	}
	return err;
}

void shca_memlock_remove(struct shca_ufile *ufile, struct shca_uobject *object)
{
	if (object->kind == SHCA_KIND_MR) {
		ufile->memlock.regions -= object->locked;
	} else if (object->locked) {
		ufile->memlock.queues -= object->locked;
		ufile->memlock.doorbells--;
	}
}
