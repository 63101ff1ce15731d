// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Puts the daemon together, and passes events from its lower parts to the upper ones. */
#include "drivers/common/engine/engine.h"
#include "drivers/hosted/daemon/context/ufile.h"
#include "drivers/hosted/daemon/server/server.h"

#include "drivers/common/fabric/switch.h"
#include "drivers/hosted/daemon/cm/cm.h"
#include "drivers/hosted/daemon/inject/inject.h"
#include "drivers/hosted/daemon/mad/agent.h"
#include "drivers/hosted/daemon/mad/sa.h"
#include "drivers/hosted/daemon/packet/packet.h"

#define STAGE_BUFFERS 256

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
			shca_post_port_event(hca, type);
	if ((events & FORGETTING) && adapter->fabric->sw->managers && !adapter->port.ethernet)
		shca_cm_reset_groups(hca->node->daemon->cm, adapter);
	if (events & SHCA_PORT_EVENT_ACTIVE)
		shca_cm_addresses_changed(hca->node->daemon);
}

/* As on Linux, the connection manager has its class before any umad agent. */
static bool receive_mad(struct shca_adapter *adapter, u32 qpn, const struct shca_mad_address *from,
			const void *mad, u32 length)
{
	return (length == SHCA_MAD_SIZE && shca_cm_take_mad(adapter, from, mad)) ||
	       (!adapter->port.ethernet && shca_mads_receive(adapter, qpn, from, mad, length));
}

static const struct shca_management_ops management_ops = {
	.receive = receive_mad,
	.port_changed = port_changed,
};

static const struct shca_node_ops node_ops = {
	.port_event = shca_post_port_event,
	.addresses_changed = shca_cm_addresses_changed,
};

int shca_daemon_init(struct shca_daemon *daemon, struct event_base *base,
		     const struct shca_identity *identity, const struct shca_directory *directory)
{
	int err = -ENOMEM;

	*daemon = (struct shca_daemon){
		.base = base, .identity = *identity, .directory = directory, .node_ops = &node_ops
	};
	INIT_LIST_HEAD(&daemon->ufiles);
	INIT_LIST_HEAD(&daemon->captures);
	INIT_LIST_HEAD(&daemon->jobs);
	INIT_LIST_HEAD(&daemon->nodes);
	INIT_LIST_HEAD(&daemon->networks);
	if (shca_daemon_create_timer(daemon))
		return err;
	daemon->fabric = shca_model_create(STAGE_BUFFERS);
	if (!daemon->fabric)
		goto free_timer;
	daemon->fabric->on_log_entry = shca_recent_add_for;
	daemon->fabric->copies_by_address = true;
	daemon->fabric->locate_owner = shca_locate_owner;
	daemon->faults = shca_faults_create(daemon);
	if (!daemon->faults)
		goto destroy_fabric;
	shca_fault_watch_work(daemon->faults);
	daemon->mads = shca_mads_create(daemon);
	if (!daemon->mads)
		goto destroy_faults;
	daemon->fabric->sw->ops = &management_ops;
	daemon->cm = shca_cm_create(daemon);
	if (daemon->cm)
		return 0;

	shca_mads_destroy(daemon->mads);
destroy_faults:
	shca_faults_destroy(daemon->faults);
destroy_fabric:
	shca_fabric_destroy(daemon->fabric);
free_timer:
	event_free(daemon->timer);
	return err;
}

void shca_daemon_uninit(struct shca_daemon *daemon)
{
	shca_jobs_uninit(daemon);
	shca_captures_end(daemon);
	daemon->fabric->sw->ops = NULL;
	shca_cm_destroy(daemon->cm);
	shca_sa_cancel_all(daemon);
	shca_mads_destroy(daemon->mads);
	shca_faults_destroy(daemon->faults);
	shca_nodes_destroy(daemon);
	shca_fabric_destroy(daemon->fabric);
	event_free(daemon->timer);
}
