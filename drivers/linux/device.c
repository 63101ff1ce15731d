// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Registers an adapter with the RDMA core. */
#include <linux/module.h>

#include "drivers/linux/verbs.h"

/* Without disassociate_ucontext, the core holds the module for as long as a device is open. */
static const struct ib_device_ops ops = {
	.owner = THIS_MODULE,
	.driver_id = RDMA_DRIVER_UNKNOWN,
	.uverbs_abi_ver = SHCA_ABI_VERSION,
	.device_group = &shca_ib_attribute_group,

	.alloc_mr = shca_ib_alloc_mr,
	.alloc_mw = shca_ib_alloc_mw,
	.alloc_pd = shca_ib_alloc_pd,
	.alloc_ucontext = shca_ib_alloc_ucontext,
	.alloc_xrcd = shca_ib_alloc_xrcd,
	.attach_mcast = shca_ib_attach_mcast,
	.create_ah = shca_ib_create_ah,
	.create_cq = shca_ib_create_cq,
	.create_qp = shca_ib_create_qp,
	.create_srq = shca_ib_create_srq,
	.dealloc_mw = shca_ib_dealloc_mw,
	.dealloc_pd = shca_ib_dealloc_pd,
	.dealloc_ucontext = shca_ib_dealloc_ucontext,
	.dealloc_xrcd = shca_ib_dealloc_xrcd,
	.dereg_mr = shca_ib_dereg_mr,
	.destroy_ah = shca_ib_destroy_ah,
	.destroy_cq = shca_ib_destroy_cq,
	.destroy_qp = shca_ib_destroy_qp,
	.destroy_srq = shca_ib_destroy_srq,
	.detach_mcast = shca_ib_detach_mcast,
	.enable_driver = shca_ib_start_port_events,
	.get_dev_fw_str = shca_ib_get_dev_fw_str,
	.get_dma_mr = shca_ib_get_dma_mr,
	.get_port_immutable = shca_ib_get_port_immutable,
	.map_mr_sg = shca_ib_map_mr_sg,
	.mmap = shca_ib_mmap,
	.modify_device = shca_ib_modify_device,
	.modify_port = shca_ib_modify_port,
	.modify_qp = shca_ib_modify_qp,
	.modify_srq = shca_ib_modify_srq,
	.poll_cq = shca_ib_poll_cq,
	.post_recv = shca_ib_post_recv,
	.post_send = shca_ib_post_send,
	.post_srq_recv = shca_ib_post_srq_recv,
	.process_mad = shca_ib_process_mad,
	.query_ah = shca_ib_query_ah,
	.query_device = shca_ib_query_device,
	.query_gid = shca_ib_query_gid,
	.query_pkey = shca_ib_query_pkey,
	.query_port = shca_ib_query_port,
	.query_qp = shca_ib_query_qp,
	.query_srq = shca_ib_query_srq,
	.reg_user_mr = shca_ib_reg_user_mr,
	.req_notify_cq = shca_ib_req_notify_cq,
	.rereg_user_mr = shca_ib_rereg_user_mr,
	.resize_cq = shca_ib_resize_cq,

	INIT_RDMA_OBJ_SIZE(ib_ah, shca_ib_ah, ib),
	INIT_RDMA_OBJ_SIZE(ib_cq, shca_ib_cq, ib),
	INIT_RDMA_OBJ_SIZE(ib_mw, shca_ib_mw, ib),
	INIT_RDMA_OBJ_SIZE(ib_pd, shca_ib_pd, ib),
	INIT_RDMA_OBJ_SIZE(ib_qp, shca_ib_qp, ib),
	INIT_RDMA_OBJ_SIZE(ib_srq, shca_ib_srq, ib),
	INIT_RDMA_OBJ_SIZE(ib_ucontext, shca_ib_ucontext, ib),
	INIT_RDMA_OBJ_SIZE(ib_xrcd, shca_ib_xrcd, ib),
};

/* The core's default commands leave out posting and polling, which are for kernel queues only. */
static int register_device(struct shca_ib_device *device, struct device *parent)
{
	struct ib_device *ib = &device->ib;

	ib->dev.parent = parent;
	ib->node_type = RDMA_NODE_IB_CA;
	ib->node_guid = device->model->guid;
	ib->phys_port_cnt = SHCA_PORTS;
	ib->num_comp_vectors = shca_vector_count();
	ib->driver_def = shca_ib_methods;
	snprintf(ib->node_desc, sizeof(ib->node_desc), "softhca%u", device->model->number - 1);
	shca_ib_publish_description(ib);
	ib_set_device_ops(ib, &ops);
	return ib_register_device(ib, "softhca%d", NULL);
}

static void destroy_model(struct shca_ib_device *device)
{
	shca_engine_lock();
	shca_adapter_destroy(device->model);
	shca_engine_unlock();
}

struct shca_ib_device *shca_ib_device_create(struct device *parent)
{
	struct shca_ib_device *device = ib_alloc_device(shca_ib_device, ib);
	int err;

	if (!device)
		return ERR_PTR(-ENOMEM);
	xa_init(&device->kernel_qps);

	err = shca_adapter_create(shca_engine_lock(), &device->model);
	shca_engine_unlock();
	if (err)
		goto err_free;
	err = shca_ib_context_init(&device->kernel, device->model, false);
	if (err)
		goto err_model;
	err = register_device(device, parent);
	if (err)
		goto err_context;
	return device;

err_context:
	shca_ib_context_uninit(&device->kernel);
err_model:
	destroy_model(device);
err_free:
	ib_dealloc_device(&device->ib);
	return ERR_PTR(err);
}

void shca_ib_device_destroy(struct shca_ib_device *device)
{
	shca_ib_stop_port_events(&device->ib);
	ib_unregister_device(&device->ib);
	shca_ib_context_uninit(&device->kernel);
	destroy_model(device);
	ib_dealloc_device(&device->ib);
}
