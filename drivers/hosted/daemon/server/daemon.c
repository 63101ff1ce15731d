// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "drivers/hosted/daemon/server/server.h"

#include "drivers/common/fabric/switch.h"
#include "drivers/hosted/daemon/cm/cm.h"
#include "drivers/hosted/daemon/core/daemon.h"
#include "drivers/hosted/daemon/mad/agent.h"

/* After these, a subnet manager no longer has the port in its multicast groups. */
#define FORGETTING (SHCA_PORT_EVENT_ERROR | SHCA_PORT_EVENT_LID | SHCA_PORT_EVENT_REREGISTER)

/* Whoever gets an event finds the new state in sysfs, too. */
static void port_changed(struct shca_adapter *adapter, u32 events)
{
	struct shca_hca *hca = shca_hca_of(adapter);
	int err;

	if (!hca || hca->index >= hca->node->hca_count)
		return;
	err = shca_sysfs_update_port(&hca->sysfs, &adapter->port);
	if (err)
		shca_daemon_log("cannot update the sysfs of %s/%s: %s", hca->node->name, hca->name,
				strerror(-err));
	for (u32 type = 0; events >> type; type++)
		if (events >> type & 1)
			shca_hca_post_port_event(hca, type);
	if ((events & FORGETTING) && adapter->fabric->sw->managers && !adapter->port.ethernet)
		shca_cm_reset_groups(hca->node->daemon->cm, adapter);
	if (events & SHCA_PORT_EVENT_ACTIVE)
		shca_cm_addresses_changed(hca->node->daemon->cm);
}

const struct shca_management_ops shca_hosted_management = {
	.receive = shca_mads_receive,
	.port_changed = port_changed,
};
