// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* What an adapter and its port say about themselves. */
#include <rdma/ib_mad.h>

#include "drivers/common/verbs/multicast.h"
#include "drivers/linux/verbs.h"

int shca_ib_query_device(struct ib_device *device, struct ib_device_attr *attr,
			 struct ib_udata *udata)
{
	*attr = (struct ib_device_attr){
		.fw_ver = SHCA_FIRMWARE_VERSION,
		.hw_ver = SHCA_HARDWARE_VERSION,
		.vendor_id = SHCA_VENDOR_ID,
		.sys_image_guid = device->node_guid,
		.device_cap_flags = SHCA_DEVICE_CAPS | IB_DEVICE_MEM_MGT_EXTENSIONS,
		.atomic_cap = IB_ATOMIC_HCA,
		.page_size_cap = PAGE_MASK,
		.local_ca_ack_delay = SHCA_ACK_DELAY,
		.max_ah = SHCA_MAX_AH,
		.max_cq = SHCA_MAX_CQ,
		.max_cqe = SHCA_MAX_CQE,
		.max_fast_reg_page_list_len = SHCA_MAX_FAST_PAGES,
		.max_mcast_grp = SHCA_MAX_MCAST_GROUPS,
		.max_mcast_qp_attach = SHCA_MAX_MCAST_MEMBERS,
		.max_total_mcast_qp_attach = SHCA_MAX_MCAST_ATTACHMENTS,
		.max_mw = SHCA_MAX_MW,
		.max_mr = SHCA_MAX_MR,
		.max_mr_size = shca_machine_memory(),
		.max_pd = SHCA_MAX_PD,
		.max_pkeys = SHCA_PKEY_TABLE_LENGTH,
		.max_qp = SHCA_MAX_QP,
		.max_qp_init_rd_atom = SHCA_MAX_RD_ATOMIC,
		.max_qp_rd_atom = SHCA_MAX_RD_ATOMIC,
		.max_qp_wr = SHCA_MAX_WR,
		.max_recv_sge = SHCA_MAX_SGE,
		.max_res_rd_atom = SHCA_MAX_RD_ATOMIC * SHCA_MAX_QP,
		.max_send_sge = SHCA_MAX_SGE,
		.max_sge_rd = SHCA_MAX_SGE,
		.max_srq = SHCA_MAX_SRQ,
		.max_srq_sge = SHCA_MAX_SGE,
		.max_srq_wr = SHCA_MAX_WR,
	};
	return 0;
}

void shca_ib_get_dev_fw_str(struct ib_device *device, char *text)
{
	u64 version = SHCA_FIRMWARE_VERSION;

	snprintf(text, IB_FW_VERSION_NAME_MAX, "%u.%u.%u", upper_32_bits(version),
		 upper_16_bits(lower_32_bits(version)), lower_16_bits(version));
}

/* The core has checked the port's number. */
static struct shca_port *lock_port(struct ib_device *device)
{
	shca_engine_lock();
	return &to_shca_device(device)->model->port;
}

int shca_ib_query_port(struct ib_device *device, u32 number, struct ib_port_attr *attr)
{
	const struct shca_port *port = lock_port(device);

	*attr = (struct ib_port_attr){
		.state = port->state,
		.phys_state = port->phys_state,
		.lid = port->lid,
		.lmc = port->lmc,
		.sm_lid = port->sm_lid,
		.sm_sl = port->sm_sl,
		.port_cap_flags = port->cap_mask,
		.max_mtu = IB_MTU_4096,
		.active_mtu = port->mtu,
		.active_width = port->width,
		.active_speed = port->speed,
		.max_vl_num = port->vl_cap,
		.bad_pkey_cntr = port->management.pkey_violations,
		.qkey_viol_cntr = port->qkey_violations,
		.max_msg_sz = SHCA_MAX_MESSAGE,
		.gid_tbl_len = SHCA_GID_TABLE_LENGTH,
		.pkey_tbl_len = SHCA_PKEY_TABLE_LENGTH,
		.subnet_timeout = port->management.subnet_timeout,
	};
	shca_engine_unlock();
	return 0;
}

int shca_ib_get_port_immutable(struct ib_device *device, u32 number,
			       struct ib_port_immutable *immutable)
{
	*immutable = (struct ib_port_immutable){
		.pkey_tbl_len = SHCA_PKEY_TABLE_LENGTH,
		.gid_tbl_len = SHCA_GID_TABLE_LENGTH,
		.core_cap_flags = RDMA_CORE_PORT_IBA_IB,
		.max_mad_size = IB_MGMT_MAD_SIZE,
	};
	return 0;
}

int shca_ib_query_gid(struct ib_device *device, u32 number, int index, union ib_gid *gid)
{
	if (index < 0 || index >= SHCA_GID_TABLE_LENGTH)
		return -EINVAL;
	memcpy(gid, &lock_port(device)->gids[index], sizeof(*gid));
	shca_engine_unlock();
	return 0;
}

int shca_ib_query_pkey(struct ib_device *device, u32 number, u16 index, u16 *pkey)
{
	if (index >= SHCA_PKEY_TABLE_LENGTH)
		return -EINVAL;
	*pkey = lock_port(device)->pkeys[index];
	shca_engine_unlock();
	return 0;
}

static ssize_t show_name(struct device *device, struct device_attribute *attribute, char *text)
{
	return sysfs_emit(text, KBUILD_MODNAME "\n");
}

static ssize_t hw_rev_show(struct device *device, struct device_attribute *attribute, char *text)
{
	return sysfs_emit(text, "%x\n", SHCA_HARDWARE_VERSION);
}

static DEVICE_ATTR(board_id, 0444, show_name, NULL);
static DEVICE_ATTR(hca_type, 0444, show_name, NULL);
static DEVICE_ATTR_RO(hw_rev);

static struct attribute *attributes[] = {
	&dev_attr_board_id.attr,
	&dev_attr_hca_type.attr,
	&dev_attr_hw_rev.attr,
	NULL,
};

const struct attribute_group shca_ib_attribute_group = { .attrs = attributes };
