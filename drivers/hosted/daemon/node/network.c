// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "drivers/hosted/daemon/node/node.h"

#include "drivers/hosted/ipc/message.h"

static bool was_given(const struct shca_identity *identity, const struct in6_addr *ip)
{
	for (unsigned int i = 0; i < identity->address_count; i++)
		if (IN6_ARE_ADDR_EQUAL(&identity->addresses[i].ip, ip))
			return true;
	return false;
}

int shca_network_check_addresses(struct shca_daemon *daemon, const struct shca_identity *wanted,
				 char why[SHCA_WHY_SIZE])
{
	struct shca_node *node;

	for (unsigned int i = 0; i < wanted->address_count; i++)
		shca_for_each_node(node, daemon)
			if (node->members && was_given(&node->identity, &wanted->addresses[i].ip))
				return shca_refuse(
					why, -EMEDIUMTYPE, "the address %s belongs to its node %s",
					shca_ip_text(&wanted->addresses[i].ip).text, node->name);
	return 0;
}

/* An address that no interface has is shown on lo, since libibverbs looks the name up. */
static struct shca_address describe_given(const struct shca_node *node, unsigned int adapter)
{
	const struct shca_given_address *given = &node->identity.addresses[adapter];
	struct shca_address address = shca_loopback_address;
	const struct shca_address *real;

	address.ip = given->ip;
	address.prefix_length = given->prefix_length;
	address.family = IN6_IS_ADDR_V4MAPPED(&given->ip) ? AF_INET : AF_INET6;
	shca_for_each_address(real, &node->network->current)
		if (IN6_ARE_ADDR_EQUAL(&real->ip, &given->ip))
			address = *real;
	address.interface_flags = 0;
	address.adapter = adapter;
	address.given = true;
	return address;
}

static bool owns_real(const struct shca_identity *identity, const struct shca_address *address)
{
	return *identity->interface ? !strcmp(identity->interface, address->interface_name) :
				      !was_given(identity, &address->ip);
}

static int list_addresses(struct shca_node *node)
{
	const struct shca_address_list *real = &node->network->current;
	struct shca_address *list = calloc(SHCA_MAX_ADAPTERS + real->count, sizeof(*list));
	const struct shca_address *address;
	size_t count;

	if (!list)
		return -ENOMEM;
	for (count = 0; count < node->identity.address_count; count++)
		list[count] = describe_given(node, count);
	shca_for_each_address(address, real)
		if (owns_real(&node->identity, address))
			list[count++] = *address;
	free(node->addresses.list);
	node->addresses = (struct shca_address_list){ list, count };
	return 0;
}

void shca_network_announce(struct shca_node *node)
{
	struct shca_hca *hca;

	shca_for_each_hca(hca, node)
		shca_netdev_update(hca);
	node->daemon->node_ops->addresses_changed(node->daemon);
}

static void on_change(struct shca_address_watcher *watcher)
{
	struct shca_node *node = container_of(watcher, struct shca_node, watcher);

	if (!list_addresses(node))
		shca_network_announce(node);
}

static struct shca_addresses *find_or_follow(struct shca_daemon *daemon,
					     struct shca_namespace *namespace)
{
	struct shca_addresses *network;

	list_for_each_entry(network, &daemon->networks, in_nodes)
		if (network->namespace == namespace->id) {
			shca_addresses_refresh(network);
			return network;
		}
	network = shca_addresses_create(namespace, daemon->base);
	if (network)
		list_add_tail(&network->in_nodes, &daemon->networks);
	return network;
}

int shca_network_enter(struct shca_node *node, int namespace_fd)
{
	struct shca_namespace namespace;
	int err = shca_namespace_unpack(namespace_fd, &namespace);

	if (err)
		return err;
	node->network = find_or_follow(node->daemon, &namespace);
	shca_namespace_close(&namespace);
	if (!node->network)
		return -ENOMEM;
	node->watcher.changed = on_change;
	list_add_tail(&node->watcher.in_addresses, &node->network->watchers);
	err = list_addresses(node);
	if (err)
		shca_network_leave(node);
	return err;
}

void shca_network_leave(struct shca_node *node)
{
	list_del_init(&node->watcher.in_addresses);
	if (list_empty(&node->network->watchers)) {
		list_del_init(&node->network->in_nodes);
		shca_addresses_destroy(node->network);
	}
	node->network = NULL;
	free(node->addresses.list);
	node->addresses = (struct shca_address_list){};
	if (node->hca_count && *node->identity.interface)
		shca_netdev_update(&node->hcas[0]);
}

void shca_networks_refresh(struct shca_daemon *daemon)
{
	struct shca_addresses *network;

	list_for_each_entry(network, &daemon->networks, in_nodes)
		shca_addresses_refresh(network);
}
