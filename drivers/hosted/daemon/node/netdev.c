// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * An Ethernet port's GIDs come in pairs, RoCE v1 and then v2, as on mlx5. The first pair is the
 * port's link-local address, and each of the others is an IP address for as long as that exists.
 */
#include "drivers/hosted/daemon/node/node.h"

#include <infiniband/verbs.h>

/* Scripts take index 3 to be RoCE v2 over IPv4, so no IPv6 address gets this pair. */
#define IPV4_PAIR 1

/* The first pair's GID, and the address for each pair, or NULL. */
struct plan {
	struct shca_gid first;
	const struct shca_address *pairs[SHCA_GID_PAIRS];
};

static bool is_gid_of(const struct shca_gid *gid, const struct shca_address *address)
{
	return !memcmp(gid, &address->ip, sizeof(*gid));
}

static void keep(struct plan *plan, const struct shca_port *port,
		 const struct shca_address *address)
{
	for (size_t i = IPV4_PAIR; i < SHCA_GID_PAIRS; i++)
		if (!plan->pairs[i] && is_gid_of(&port->gids[2 * i], address))
			plan->pairs[i] = address;
}

/* An address for which there is no room waits until another one goes. */
static void add(struct plan *plan, const struct shca_address *address)
{
	size_t i;

	for (i = 0; i < SHCA_GID_PAIRS; i++)
		if (plan->pairs[i] && IN6_ARE_ADDR_EQUAL(&plan->pairs[i]->ip, &address->ip))
			return;
	for (i = IPV4_PAIR + (address->family != AF_INET); i < SHCA_GID_PAIRS && plan->pairs[i];)
		i++;
	if (i < SHCA_GID_PAIRS)
		plan->pairs[i] = address;
}

static const struct shca_address *primary_address(const struct shca_hca *hca)
{
	return shca_addresses_primary(&hca->node->addresses, hca->index);
}

static const char *interface_of(const struct shca_hca *hca)
{
	return shca_roce_if_name(hca) ?: primary_address(hca)->interface_name;
}

/* On a real interface it follows from the MAC address, as Linux's default GID does. */
static struct shca_gid first_gid(const struct shca_hca *hca)
{
	const struct shca_interface *interface = shca_roce_if_find(hca);
	struct shca_gid gid = { hca->adapter->port.gids[0].prefix, hca->adapter->guid };

	if (interface && interface->has_mac) {
		const u8 *mac = interface->mac;
		const u8 eui64[] = {
			mac[0] ^ 2, mac[1], mac[2], 0xff, 0xfe, mac[3], mac[4], mac[5]
		};

		memcpy(&gid.guid, eui64, sizeof(eui64));
	}
	return gid;
}

/* No other host could reach a loopback address, and programs might choose it. */
static struct plan make_roce_if_plan(const struct shca_hca *hca)
{
	struct plan plan = { .first = first_gid(hca) };
	const struct shca_address *address;

	shca_for_each_address(address, &hca->node->addresses)
		if (is_gid_of(&plan.first, address))
			plan.pairs[0] = address;
		else
			keep(&plan, &hca->adapter->port, address);
	shca_for_each_address(address, &hca->node->addresses)
		add(&plan, address);
	return plan;
}

static struct plan make_plan(const struct shca_hca *hca)
{
	const struct shca_port *port = &hca->adapter->port;
	const struct shca_address *address;
	struct plan plan = { .first = first_gid(hca) };

	shca_for_each_address(address, &hca->node->addresses)
		if (address->adapter == hca->index)
			keep(&plan, port, address);
	keep(&plan, port, &shca_loopback_address);

	add(&plan, primary_address(hca));
	add(&plan, &shca_loopback_address);
	shca_for_each_address(address, &hca->node->addresses)
		if (address->adapter == hca->index)
			add(&plan, address);
	return plan;
}

static int show_pair(struct shca_hca *hca, unsigned int pair, const struct shca_gid *gid,
		     const char *interface)
{
	int err = shca_sysfs_set_gid(&hca->sysfs, 2 * pair, gid, interface);

	return err ? err : shca_sysfs_set_gid(&hca->sysfs, 2 * pair + 1, gid, interface);
}

/* Returns whether that changed it. */
static bool set_pair(struct shca_hca *hca, unsigned int pair, const struct shca_gid *gid,
		     const char *interface)
{
	struct shca_adapter *adapter = hca->adapter;
	unsigned int index = 2 * pair;

	if (shca_gid_equal(gid, &adapter->port.gids[index]) &&
	    !strcmp(interface, hca->gid_interfaces[pair]))
		return false;
	/*
	 * Programs learn of GIDs from sysfs. If it cannot be written, the next change tries again.
	 */
	if (show_pair(hca, pair, gid, interface))
		return false;
	snprintf(hca->gid_interfaces[pair], IF_NAMESIZE, "%s", interface);
	shca_adapter_set_gid(adapter, index, gid);
	shca_adapter_set_gid(adapter, index + 1, gid);
	return true;
}

static bool update_gids(struct shca_hca *hca)
{
	struct plan plan = shca_roce_if_name(hca) ? make_roce_if_plan(hca) : make_plan(hca);
	bool changed;

	/* Whoever sees a GID can use it. */
	shca_roce_if_follow(hca, plan.pairs);
	changed = set_pair(hca, 0, &plan.first, hca->sysfs.interface);
	for (unsigned int i = IPV4_PAIR; i < SHCA_GID_PAIRS; i++) {
		const struct shca_address *address = plan.pairs[i];
		struct shca_gid gid = {};

		if (address)
			memcpy(&gid, &address->ip, sizeof(gid));
		changed |= set_pair(hca, i, &gid, address ? address->interface_name : "");
	}
	return changed;
}

void shca_netdev_update(struct shca_hca *hca)
{
	shca_sysfs_set_interface(&hca->sysfs, interface_of(hca));
	if (!hca->adapter->port.ethernet)
		return;
	if (update_gids(hca))
		hca->node->daemon->node_ops->port_event(hca, IBV_EVENT_GID_CHANGE);
	shca_daemon_run(hca->node->daemon);
}

int shca_netdev_publish(struct shca_hca *hca)
{
	memset(hca->gid_interfaces, 0, sizeof(hca->gid_interfaces));
	for (unsigned int i = 2 * IPV4_PAIR; i < hca->adapter->port.gid_table_length; i++)
		shca_adapter_set_gid(hca->adapter, i, &(struct shca_gid){});
	return shca_sysfs_publish(&hca->sysfs, hca->adapter, interface_of(hca));
}
