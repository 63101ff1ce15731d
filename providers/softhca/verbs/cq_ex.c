// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The extended poll interface, which reads the fields of one decoded completion at a time. */
#include "providers/softhca/check/check.h"
#include "providers/softhca/poll/poll.h"
#include "providers/softhca/verbs/verbs.h"

#define TIMESTAMPS \
	(IBV_WC_EX_WITH_COMPLETION_TIMESTAMP | IBV_WC_EX_WITH_COMPLETION_TIMESTAMP_WALLCLOCK)
#define WC_FLAGS ((u64)(IBV_WC_STANDARD_FLAGS | TIMESTAMPS))

static struct softhca_cq *to_cq(struct ibv_cq_ex *cq)
{
	return container_of(cq, struct softhca_cq, verbs.cq_ex);
}

static int next_poll(struct ibv_cq_ex *cq)
{
	struct shca_wc *current = &to_cq(cq)->current;

	if (!shca_poll_one(to_cq(cq), current))
		return ENOENT;
	cq->wr_id = current->wc.wr_id;
	cq->status = current->wc.status;
	return 0;
}

static void end_poll(struct ibv_cq_ex *cq)
{
	shca_unlock(&to_cq(cq)->batch_lock);
}

static int start_poll(struct ibv_cq_ex *cq, struct ibv_poll_cq_attr *attr)
{
	int err;

	if (attr && attr->comp_mask)
		return shca_because(EINVAL, "comp_mask is 0x%x, not 0", attr->comp_mask);
	shca_lock(&to_cq(cq)->batch_lock);
	err = next_poll(cq);
	if (err)
		end_poll(cq);
	return err;
}

#define READER(type, field)                            \
	static type read_##field(struct ibv_cq_ex *cq) \
	{                                              \
		return to_cq(cq)->current.wc.field;    \
	}

READER(enum ibv_wc_opcode, opcode)
READER(uint32_t, vendor_err)
READER(uint32_t, byte_len)
READER(__be32, imm_data)
READER(uint32_t, qp_num)
READER(uint32_t, src_qp)
READER(unsigned int, wc_flags)
READER(uint32_t, slid)
READER(uint8_t, sl)
READER(uint8_t, dlid_path_bits)

static uint64_t read_completion_ts(struct ibv_cq_ex *cq)
{
	return to_cq(cq)->current.timestamp;
}

static uint64_t read_completion_wallclock_ns(struct ibv_cq_ex *cq)
{
	struct timespec wall;

	clock_gettime(CLOCK_REALTIME, &wall);
	return wall.tv_sec * SHCA_SECOND + wall.tv_nsec -
	       (shca_clock_ns() - read_completion_ts(cq));
}

static void set_operations(struct ibv_cq_ex *cq)
{
	cq->start_poll = start_poll;
	cq->next_poll = next_poll;
	cq->end_poll = end_poll;
	cq->read_opcode = read_opcode;
	cq->read_vendor_err = read_vendor_err;
	cq->read_byte_len = read_byte_len;
	cq->read_imm_data = read_imm_data;
	cq->read_qp_num = read_qp_num;
	cq->read_src_qp = read_src_qp;
	cq->read_wc_flags = read_wc_flags;
	cq->read_slid = read_slid;
	cq->read_sl = read_sl;
	cq->read_dlid_path_bits = read_dlid_path_bits;
	cq->read_completion_ts = read_completion_ts;
	cq->read_completion_wallclock_ns = read_completion_wallclock_ns;
}

struct ibv_cq_ex *shca_create_cq_ex(struct ibv_context *context, struct ibv_cq_init_attr_ex *init)
{
	u32 flags = init->comp_mask & IBV_CQ_INIT_ATTR_MASK_FLAGS ? init->flags : 0;
	bool has_parent = init->comp_mask & IBV_CQ_INIT_ATTR_MASK_PD;
	struct ibv_cq *ibv_cq;
	struct softhca_cq *cq;

	if (init->comp_mask & ~(IBV_CQ_INIT_ATTR_MASK_FLAGS | IBV_CQ_INIT_ATTR_MASK_PD))
		return shca_none_because(EOPNOTSUPP, "comp_mask 0x%x has unknown bits",
					 init->comp_mask);
	if (init->wc_flags & ~WC_FLAGS)
		return shca_none_because(EOPNOTSUPP, "the device lacks bits 0x%llx of wc_flags",
					 init->wc_flags & ~WC_FLAGS);
	if (flags & ~IBV_CREATE_CQ_ATTR_SINGLE_THREADED)
		return shca_none_because(EOPNOTSUPP, "the device lacks bits 0x%x of flags",
					 flags & ~IBV_CREATE_CQ_ATTR_SINGLE_THREADED);
	if (has_parent && (!init->parent_domain || !to_softhca_pd(init->parent_domain)->protection))
		return shca_none_because(EINVAL,
					 "parent_domain is not from ibv_alloc_parent_domain");
	ibv_cq = shca_create_cq(context, init->cqe, init->channel, init->comp_vector);
	if (!ibv_cq)
		return NULL;

	cq = to_softhca_cq(ibv_cq);
	cq->parent_domain = has_parent ? init->parent_domain : NULL;
	shca_count_pd_user(cq->parent_domain, 1);
	cq->batch_lock.unneeded = flags || (has_parent && to_softhca_pd(cq->parent_domain)->td);
	cq->ring.header->timestamps = !!(init->wc_flags & TIMESTAMPS);
	set_operations(&cq->verbs.cq_ex);
	shca_guard_cq(&cq->verbs.cq_ex);
	return &cq->verbs.cq_ex;
}
