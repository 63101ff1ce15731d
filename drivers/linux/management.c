// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Joins the model's agents to the core's MAD layer, which owns QP 0 and QP 1, does an adapter's
 * part of directed routing, and offers each MAD that arrives to the driver first.
 */
#include <rdma/ib_mad.h>

#include "drivers/common/fabric/switch.h"
#include "drivers/common/management/management.h"
#include "drivers/linux/verbs.h"

static_assert(sizeof(struct ib_mad) == sizeof(union shca_mad));
static_assert(SHCA_PORT_EVENT_ACTIVE == BIT(IB_EVENT_PORT_ACTIVE) &&
	      SHCA_PORT_EVENT_ERROR == BIT(IB_EVENT_PORT_ERR) &&
	      SHCA_PORT_EVENT_LID == BIT(IB_EVENT_LID_CHANGE) &&
	      SHCA_PORT_EVENT_PKEY == BIT(IB_EVENT_PKEY_CHANGE) &&
	      SHCA_PORT_EVENT_SM == BIT(IB_EVENT_SM_CHANGE) &&
	      SHCA_PORT_EVENT_REREGISTER == BIT(IB_EVENT_CLIENT_REREGISTER) &&
	      SHCA_PORT_EVENT_GID == BIT(IB_EVENT_GID_CHANGE));

/* The core hands them on from a workqueue, once it has read the port anew. */
static void dispatch_events(struct shca_adapter *adapter, u32 events)
{
	struct ib_event event = { .device = adapter->backend_data, .element.port_num = 1 };
	unsigned long types = event.device ? events : 0;
	unsigned int type;

	for_each_set_bit(type, &types, BITS_PER_TYPE(events))
	{
		event.event = type;
		ib_dispatch_event(&event);
	}
}

void shca_ib_switch_init(unsigned int ports)
{
	static const struct shca_management_ops ops = { .port_changed = dispatch_events };
	struct shca_switch *sw = shca_engine_lock()->sw;

	sw->ops = &ops;
	sw->port_count = ports;
	shca_engine_unlock();
}

static void send_events_to(struct ib_device *device, struct ib_device *listener)
{
	shca_engine_lock();
	to_shca_device(device)->model->backend_data = listener;
	shca_engine_unlock();
}

/* The core calls this before it starts its MAD layer, and so before the port can change. */
int shca_ib_start_port_events(struct ib_device *device)
{
	send_events_to(device, device);
	return 0;
}

void shca_ib_stop_port_events(struct ib_device *device)
{
	send_events_to(device, NULL);
}

int shca_ib_process_mad(struct ib_device *device, int flags, u32 port, const struct ib_wc *wc,
			const struct ib_grh *grh, const struct ib_mad *in, struct ib_mad *out,
			size_t *out_size, u16 *out_pkey_index)
{
	static const int results[] = {
		[SHCA_MAD_ANSWERED] = IB_MAD_RESULT_SUCCESS | IB_MAD_RESULT_REPLY,
		[SHCA_MAD_CONSUMED] = IB_MAD_RESULT_SUCCESS | IB_MAD_RESULT_CONSUMED,
		[SHCA_MAD_DECLINED] = IB_MAD_RESULT_SUCCESS,
	};
	bool needs_key = wc && !(flags & IB_MAD_IGNORE_MKEY);
	struct shca_mad_address from = {};
	enum shca_mad_outcome outcome;

	if (needs_key) {
		from.av.dlid = ib_lid_cpu16(wc->slid);
		from.av.sl = wc->sl;
		from.qpn = wc->src_qp;
	}
	shca_engine_lock();
	outcome = shca_mad_process(to_shca_device(device)->model, needs_key ? &from : NULL,
				   (const union shca_mad *)in, (union shca_mad *)out);
	shca_engine_unlock();
	return results[outcome];
}

/* This is how the connection manager and a subnet manager announce themselves. */
int shca_ib_modify_port(struct ib_device *device, u32 number, int mask,
			struct ib_port_modify *change)
{
	struct shca_adapter *adapter = to_shca_device(device)->model;

	if (mask & ~IB_PORT_RESET_QKEY_CNTR)
		return -EOPNOTSUPP;
	shca_engine_lock();
	if (mask)
		adapter->port.qkey_violations = 0;
	shca_port_change_caps(adapter, change->set_port_cap_mask, change->clr_port_cap_mask);
	shca_engine_unlock();
	return 0;
}

void shca_ib_publish_description(struct ib_device *device)
{
	shca_engine_lock();
	shca_adapter_set_description(to_shca_device(device)->model, device->node_desc);
	shca_engine_unlock();
}

int shca_ib_modify_device(struct ib_device *device, int mask, struct ib_device_modify *change)
{
	if (mask != IB_DEVICE_MODIFY_NODE_DESC)
		return -EOPNOTSUPP;
	memcpy(device->node_desc, change->node_desc, sizeof(device->node_desc));
	shca_ib_publish_description(device);
	return 0;
}
