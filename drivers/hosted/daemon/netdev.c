// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * An Ethernet port's GIDs come in pairs, RoCE v1 and then v2, as on mlx5. The first pair is the
 * port's link-local address, and each of the others is an IP address for as long as that exists.
 */
#include "drivers/hosted/daemon/netdev.h"

#include <infiniband/verbs.h>

#include "drivers/hosted/daemon/user.h"

#define PAIRS (SHCA_ROCE_GID_TABLE_LENGTH / 2)
/* Scripts take index 3 to be RoCE v2 over IPv4, so no IPv6 address gets this pair. */
#define IPV4_PAIR 1

/* The address for each pair of GIDs, or NULL. */
struct plan {
	const struct shca_address *pairs[PAIRS];
};

static bool is_gid_of(const struct shca_gid *gid, const struct shca_address *address)
{
	return !memcmp(gid, &address->ip, sizeof(*gid));
}

static void keep(struct plan *plan, const struct shca_port *port,
		 const struct shca_address *address)
{
	for (size_t i = IPV4_PAIR; i < PAIRS; i++)
		if (!plan->pairs[i] && is_gid_of(&port->gids[2 * i], address))
			plan->pairs[i] = address;
}

/* An address for which there is no room waits until another one goes. */
static void add(struct plan *plan, const struct shca_address *address)
{
	size_t i;

	for (i = IPV4_PAIR; i < PAIRS; i++)
		if (plan->pairs[i] && IN6_ARE_ADDR_EQUAL(&plan->pairs[i]->ip, &address->ip))
			return;
	for (i = IPV4_PAIR + (address->family != AF_INET); i < PAIRS && plan->pairs[i];)
		i++;
	if (i < PAIRS)
		plan->pairs[i] = address;
}

static struct plan make_plan(const struct shca_port *port, const struct shca_addresses *addresses)
{
	const struct shca_address *address;
	struct plan plan = {};

	shca_for_each_address(address, addresses)
		keep(&plan, port, address);
	keep(&plan, port, &shca_loopback_address);

	add(&plan, shca_addresses_primary(addresses));
	add(&plan, &shca_loopback_address);
	shca_for_each_address(address, addresses)
		add(&plan, address);
	return plan;
}

static int show_pair(struct shca_netdev *netdev, unsigned int pair, const struct shca_gid *gid,
		     const char *interface)
{
	int err = shca_sysfs_set_gid(&netdev->sysfs, 2 * pair, gid, interface);

	return err ? err : shca_sysfs_set_gid(&netdev->sysfs, 2 * pair + 1, gid, interface);
}

/* Returns whether that changed it. */
static bool set_pair(struct shca_netdev *netdev, unsigned int pair, const struct shca_gid *gid,
		     const char *interface)
{
	struct shca_adapter *adapter = netdev->engine->adapter;
	unsigned int index = 2 * pair;

	if (shca_gid_equal(gid, &adapter->port.gids[index]) &&
	    !strcmp(interface, netdev->interfaces[pair]))
		return false;
	/* Programs learn of GIDs from sysfs. If it cannot be written, the next change tries again.
	 */
	if (show_pair(netdev, pair, gid, interface))
		return false;
	snprintf(netdev->interfaces[pair], IF_NAMESIZE, "%s", interface);
	shca_adapter_set_gid(adapter, index, gid);
	shca_adapter_set_gid(adapter, index + 1, gid);
	return true;
}

static bool update_gids(struct shca_netdev *netdev)
{
	const struct shca_port *port = &netdev->engine->adapter->port;
	struct plan plan = make_plan(port, &netdev->engine->addresses);
	bool changed = set_pair(netdev, 0, &port->gids[0], netdev->sysfs.interface);

	for (unsigned int i = IPV4_PAIR; i < PAIRS; i++) {
		const struct shca_address *address = plan.pairs[i];
		struct shca_gid gid = {};

		if (address)
			memcpy(&gid, &address->ip, sizeof(gid));
		changed |= set_pair(netdev, i, &gid, address ? address->interface_name : "");
	}
	return changed;
}

static void announce_gid_change(struct shca_engine *engine)
{
	static const struct ib_uverbs_async_event_desc event = {
		.element = 1,
		.event_type = IBV_EVENT_GID_CHANGE,
	};
	struct shca_user *user;

	list_for_each_entry(user, &engine->users, in_engine)
		if (user->async)
			shca_channel_post(user->async, &event);
}

static const char *primary_interface(const struct shca_netdev *netdev)
{
	return shca_addresses_primary(&netdev->engine->addresses)->interface_name;
}

static void on_change(struct shca_address_watcher *watcher)
{
	struct shca_netdev *netdev = container_of(watcher, struct shca_netdev, watcher);
	struct shca_engine *engine = netdev->engine;

	shca_sysfs_set_interface(&netdev->sysfs, primary_interface(netdev));
	if (engine->adapter->port.ethernet && update_gids(netdev)) {
		announce_gid_change(engine);
		shca_engine_run(engine);
	}
}

int shca_netdev_init(struct shca_netdev *netdev, struct shca_engine *engine, int root)
{
	int err;

	*netdev = (struct shca_netdev){
		.engine = engine,
		.watcher.changed = on_change,
		.sysfs = { .root = root, .name = engine->identity.name },
	};
	/* Verbs need no netlink: where it is refused, the adapter has only the loopback address. */
	shca_addresses_follow(&engine->addresses, engine->base);
	err = shca_sysfs_publish(&netdev->sysfs, engine->adapter, primary_interface(netdev));
	if (err)
		return err;
	on_change(&netdev->watcher);
	shca_addresses_watch(&engine->addresses, &netdev->watcher);
	return 0;
}

void shca_netdev_uninit(struct shca_netdev *netdev)
{
	shca_addresses_unwatch(&netdev->watcher);
}
