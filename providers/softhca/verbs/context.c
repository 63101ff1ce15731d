// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Contexts, their queries, and the table of verbs. */
#include <stdio.h>

#include "providers/softhca/poll/poll.h"
#include "providers/softhca/verbs/verbs.h"

#define CLOCK_KHZ 1000000

static int query_device(struct ibv_context *context, const struct ibv_query_device_ex_input *input,
			struct ibv_device_attr_ex *attr, size_t attr_size)
{
	struct ib_uverbs_ex_query_device_resp resp = {};
	size_t resp_size = sizeof(resp);
	int err = shca_verbs(context)->ibv_cmd_query_device_any(context, input, attr, attr_size,
								&resp, &resp_size);
	u64 version = resp.base.fw_ver;

	if (err)
		return err;
	snprintf(attr->orig_attr.fw_ver, sizeof(attr->orig_attr.fw_ver), "%u.%u.%u",
		 (u16)(version >> 32), (u16)(version >> 16), (u16)version);

	/* Timestamps are the provider's doing, and a driver may lack the extended query. */
	if (attr_size >= offsetof(struct ibv_device_attr_ex, rss_caps)) {
		attr->completion_timestamp_mask = U64_MAX;
		attr->hca_core_clock = CLOCK_KHZ;
		attr->device_cap_flags_ex |= attr->orig_attr.device_cap_flags;
	}
	if (attr_size >= offsetof(struct ibv_device_attr_ex, phys_port_cnt_ex) + sizeof(u32))
		attr->phys_port_cnt_ex = attr->orig_attr.phys_port_cnt;
	return 0;
}

static int query_rt_values(struct ibv_context *context, struct ibv_values_ex *values)
{
	if (values->comp_mask & ~IBV_VALUES_MASK_RAW_CLOCK)
		return shca_because(EINVAL, "comp_mask 0x%x asks for more than the raw clock",
				    values->comp_mask);
	/* The raw clock is all in one field, as on mlx5. */
	if (values->comp_mask)
		values->raw_clock = (struct timespec){ .tv_nsec = (long)shca_clock_ns() };
	return 0;
}

static void free_context(struct ibv_context *ibv_context)
{
	struct softhca_context *context = to_softhca_context(ibv_context);
	struct shca_close_req req = {};
	struct softhca_qp *qp;
	u32 qpn;

	shca_repeat(shca_method(context, SHCA_METHOD_CLOSE, &req, sizeof(req), NULL, 0));
	shca_fence_if_orphaned(context);

	/* Any QPs that are left hold mappings, and those would keep the device open. */
	shca_table_for_each(&context->qps, qpn, qp)
		shca_free_qp(qp);
	shca_unmap_segments(context->segments);
	shca_free_table(&context->regions);
	shca_free_table(&context->xrc_srqs);
	shca_close_context(&context->verbs);
}

const struct verbs_context_ops shca_context_ops = {
	.alloc_mw = shca_alloc_mw,
	.alloc_parent_domain = shca_alloc_parent_domain,
	.alloc_pd = shca_alloc_pd,
	.alloc_td = shca_alloc_td,
	.attach_mcast = shca_attach_mcast,
	.bind_mw = shca_bind_mw,
	.close_xrcd = shca_close_xrcd,
	.create_ah = shca_create_ah,
	.create_cq = shca_create_cq,
	.create_cq_ex = shca_create_cq_ex,
	.create_qp = shca_create_qp,
	.create_qp_ex = shca_create_qp_ex,
	.create_srq = shca_create_srq,
	.create_srq_ex = shca_create_srq_ex,
	.dealloc_mw = shca_dealloc_mw,
	.dealloc_pd = shca_dealloc_pd,
	.dealloc_td = shca_dealloc_td,
	.dereg_mr = shca_dereg_mr,
	.destroy_ah = shca_destroy_ah,
	.destroy_cq = shca_destroy_cq,
	.destroy_qp = shca_destroy_qp,
	.destroy_srq = shca_destroy_srq,
	.detach_mcast = shca_detach_mcast,
	.free_context = free_context,
	.get_srq_num = shca_get_srq_num,
	.modify_qp = shca_modify_qp,
	.modify_srq = shca_modify_srq,
	.open_qp = shca_open_qp,
	.open_xrcd = shca_open_xrcd,
	.poll_cq = shca_poll_cq,
	.post_recv = shca_post_recv,
	.post_send = shca_post_send,
	.post_srq_recv = shca_post_srq_recv,
	.query_device_ex = query_device,
	.query_port = shca_query_port,
	.query_qp = shca_query_qp,
	.query_rt_values = query_rt_values,
	.query_srq = shca_query_srq,
	.reg_mr = shca_reg_mr,
	.req_notify_cq = shca_req_notify_cq,
	.rereg_mr = shca_rereg_mr,
	.resize_cq = shca_resize_cq,
};
