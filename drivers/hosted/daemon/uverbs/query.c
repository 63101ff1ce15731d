// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The commands that describe the adapter. */
#include "drivers/common/verbs/multicast.h"
#include "drivers/hosted/daemon/uverbs/uverbs.h"

#include <infiniband/verbs.h>
#include <unistd.h>

int shca_uverbs_query_device(struct shca_command *command)
{
	const struct shca_adapter *adapter = command->ufile->context->adapter;
	struct ib_uverbs_query_device_resp *resp = command->response;

	*resp = (struct ib_uverbs_query_device_resp){
		.fw_ver = SHCA_FIRMWARE_VERSION,
		.node_guid = adapter->guid,
		.sys_image_guid = adapter->guid,
		.max_mr_size = shca_machine_memory(),
		.page_size_cap = ~((u64)getpagesize() - 1),
		.vendor_id = SHCA_VENDOR_ID,
		.hw_ver = SHCA_HARDWARE_VERSION,
		.max_qp = SHCA_MAX_QP,
		.max_qp_wr = SHCA_MAX_WR,
		.device_cap_flags = SHCA_DEVICE_CAPS,
		.max_sge = SHCA_MAX_SGE,
		.max_sge_rd = SHCA_MAX_SGE,
		.max_cq = SHCA_MAX_CQ,
		.max_cqe = SHCA_MAX_CQE,
		.max_mr = SHCA_MAX_MR,
		.max_pd = SHCA_MAX_PD,
		.max_qp_rd_atom = SHCA_MAX_RD_ATOMIC,
		.max_res_rd_atom = SHCA_MAX_RD_ATOMIC * SHCA_MAX_QP,
		.max_qp_init_rd_atom = SHCA_MAX_RD_ATOMIC,
		.atomic_cap = IBV_ATOMIC_HCA,
		.max_mw = SHCA_MAX_MW,
		.max_mcast_grp = SHCA_MAX_MCAST_GROUPS,
		.max_mcast_qp_attach = SHCA_MAX_MCAST_MEMBERS,
		.max_total_mcast_qp_attach = SHCA_MAX_MCAST_ATTACHMENTS,
		.max_ah = SHCA_MAX_AH,
		.max_srq = SHCA_MAX_SRQ,
		.max_srq_wr = SHCA_MAX_WR,
		.max_srq_sge = SHCA_MAX_SGE,
		.max_pkeys = adapter->port.pkey_table_length,
		.local_ca_ack_delay = SHCA_ACK_DELAY,
		.phys_port_cnt = SHCA_PORTS,
	};
	return 0;
}

int shca_uverbs_query_port(struct shca_command *command)
{
	const struct shca_port *port = &command->ufile->context->adapter->port;
	const struct ib_uverbs_query_port *req = command->request;
	struct ib_uverbs_query_port_resp *resp = command->response;

	if (req->port_num < 1 || req->port_num > SHCA_PORTS)
		return -EINVAL;
	*resp = (struct ib_uverbs_query_port_resp){
		.port_cap_flags = port->cap_mask,
		.max_msg_sz = SHCA_MAX_MESSAGE,
		.bad_pkey_cntr = port->management.pkey_violations,
		.qkey_viol_cntr = port->qkey_violations,
		.gid_tbl_len = port->gid_table_length,
		.pkey_tbl_len = port->pkey_table_length,
		.lid = port->lid,
		.sm_lid = port->sm_lid,
		.state = port->state,
		.max_mtu = port->ethernet ? port->mtu : IBV_MTU_4096,
		.active_mtu = port->mtu,
		.lmc = port->lmc,
		.max_vl_num = port->vl_cap,
		.sm_sl = port->sm_sl,
		.subnet_timeout = port->management.subnet_timeout,
		.active_width = port->width,
		.active_speed = port->speed,
		.phys_state = port->phys_state,
		.link_layer = port->ethernet ? IBV_LINK_LAYER_ETHERNET : IBV_LINK_LAYER_INFINIBAND,
		.flags = port->ethernet ? IBV_QPF_GRH_REQUIRED : 0,
	};
	return 0;
}
