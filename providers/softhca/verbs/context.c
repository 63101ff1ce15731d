// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The provider's devices and contexts. */
#include <stdio.h>

#include "providers/softhca/check/races.h"
#include "providers/softhca/poll/poll.h"
#include "providers/softhca/provider.h"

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

int shca_query_port(struct ibv_context *context, uint8_t port, struct ibv_port_attr *attr)
{
	VERBS_COMMAND(query_port) cmd = {};

	return shca_verbs(context)->ibv_cmd_query_port(context, port, attr, &cmd, sizeof(cmd));
}

static void free_context(struct ibv_context *ibv_context)
{
	struct softhca_context *context = to_softhca_context(ibv_context);
	struct shca_close_req req = {};
	unsigned int attempts = 0;
	struct softhca_qp *qp;
	u32 qpn;

	while (shca_should_repeat(
		shca_method(context, SHCA_METHOD_CLOSE, &req, sizeof(req), NULL, 0), &attempts))
		;
	shca_fence_if_orphaned(context);

	/* Any QPs that are left hold mappings, and those would keep the device open. */
	shca_table_for_each(&context->qps, qpn, qp)
		shca_free_qp(qp);
	shca_unmap_segments(context->segments);
	shca_free_table(&context->regions);
	shca_free_table(&context->xrc_srqs);
	shca_free_ah_pages(context);
	shca_close_context(&context->verbs);
}

static const struct verbs_context_ops context_ops = {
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

static struct verbs_context *alloc_context(struct ibv_device *device, int fd, void *private_data)
{
	VERBS_RESPONSE(get_context, struct shca_context_resp) resp = {};
	struct verbs_context_ops ops = context_ops;
	struct softhca_context *context;
	struct verbs_context *verbs;

	_Static_assert(!offsetof(struct softhca_context, verbs), "shca_open_context() fills it in");
	context = shca_open_context(device, fd, sizeof(*context), &resp, sizeof(resp));
	if (!context)
		return NULL;

	context->driver = resp.driver;
	context->numbers_lock.unneeded = !shca_has_chaos(context);
	/* A signal handler that tears everything down may have interrupted their holder. */
	context->objects_lock = context->mappings_lock =
		(pthread_mutex_t)PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
	INIT_LIST_HEAD(&context->peers);
	INIT_LIST_HEAD(&context->mws);
	INIT_LIST_HEAD(&context->cqs);
	context->page = shca_map_own(context, resp.driver.page);
	if (!context->page) {
		int err = errno;

		shca_close_context(&context->verbs);
		return shca_refuse(err, NULL);
	}
	shca_guard_ops(&ops);
	verbs = shca_set_ops(&context->verbs, &ops);
	shca_explain_verbs(context, &ops);

	return verbs;
}

/* libibverbs points only into the middle of a device, which Memcheck would call a possible leak. */
static struct listed_device {
	struct verbs_device verbs;
	struct listed_device *next;
} * devices;
static pthread_mutex_t devices_lock = PTHREAD_MUTEX_INITIALIZER;

static struct verbs_device *alloc_device(struct verbs_sysfs_dev *sysfs)
{
	struct listed_device *device = calloc(1, sizeof(*device));

	if (!device)
		return NULL;
	pthread_mutex_lock(&devices_lock);
	device->next = devices;
	devices = device;
	pthread_mutex_unlock(&devices_lock);
	return &device->verbs;
}

static void free_device(struct verbs_device *verbs)
{
	struct listed_device **link = &devices, *device;

	pthread_mutex_lock(&devices_lock);
	while (&(*link)->verbs != verbs)
		link = &(*link)->next;
	device = *link;
	*link = device->next;
	pthread_mutex_unlock(&devices_lock);
	free(device);
}

/* By modalias, since a device can be renamed. */
static const struct verbs_match_ent matches[] = {
	{ .kind = VERBS_MATCH_MODALIAS, .u.modalias = SHCA_MODALIAS },
	{},
};

const struct verbs_device_ops shca_device_ops = {
	.name = "softhca",
	.match_min_abi_version = SHCA_ABI_VERSION,
	.match_max_abi_version = SHCA_ABI_VERSION,
	.match_table = matches,
	.alloc_context = alloc_context,
	.alloc_device = alloc_device,
	.uninit_device = free_device,
};
