// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * A notice only says that the list must be read again. Applying each one instead would go wrong
 * when the socket overflows, and when a link changes the use of addresses that it does not name.
 */
#include "drivers/hosted/daemon/node/addresses.h"

#include <arpa/inet.h>
#include <netlink/route/addr.h>
#include <netlink/route/link.h>
#include <stdio.h>

#define MAPPED_PREFIX_BYTES 12

const struct shca_address shca_loopback_address = {
	.ip.s6_addr = { [10] = 0xff, 0xff, 127, 0, 0, 1 },
	.prefix_length = 8 * MAPPED_PREFIX_BYTES + 8,
	.family = AF_INET,
	.interface_index = 1,
	.interface_flags = IFF_LOOPBACK,
	.interface_name = "lo",
};

struct shca_ip_text shca_ip_text(const struct in6_addr *ip)
{
	struct shca_ip_text result;

	if (IN6_IS_ADDR_V4MAPPED(ip))
		inet_ntop(AF_INET, &ip->s6_addr32[3], result.text, sizeof(result.text));
	else
		inet_ntop(AF_INET6, ip, result.text, sizeof(result.text));
	return result;
}

static bool describe(struct rtnl_addr *entry, struct rtnl_link *link, struct shca_address *address)
{
	struct nl_addr *local = rtnl_addr_get_local(entry);
	int family = rtnl_addr_get_family(entry);

	if (!link || !local || (family != AF_INET && family != AF_INET6) ||
	    !(rtnl_link_get_flags(link) & IFF_UP) || (rtnl_addr_get_flags(entry) & IFA_F_TENTATIVE))
		return false;

	address->family = family;
	address->prefix_length = rtnl_addr_get_prefixlen(entry);
	if (family == AF_INET) {
		address->ip = shca_map_ipv4(nl_addr_get_binary_addr(local));
		address->prefix_length += 8 * MAPPED_PREFIX_BYTES;
	} else {
		memcpy(&address->ip, nl_addr_get_binary_addr(local), sizeof(address->ip));
	}
	address->interface_index = rtnl_link_get_ifindex(link);
	address->interface_flags = rtnl_link_get_flags(link) & IFF_LOOPBACK;
	snprintf(address->interface_name, IF_NAMESIZE, "%s", rtnl_link_get_name(link));
	return true;
}

static void describe_interface(struct rtnl_link *link, struct shca_interface *interface)
{
	struct nl_addr *mac = rtnl_link_get_addr(link);
	unsigned int flags = rtnl_link_get_flags(link);

	snprintf(interface->name, IF_NAMESIZE, "%s", rtnl_link_get_name(link));
	interface->index = rtnl_link_get_ifindex(link);
	interface->mtu = rtnl_link_get_mtu(link);
	interface->running = flags & IFF_UP && rtnl_link_get_carrier(link);
	interface->has_mac = mac && nl_addr_get_len(mac) == ETH_ALEN;
	if (interface->has_mac)
		memcpy(interface->mac, nl_addr_get_binary_addr(mac), ETH_ALEN);
}

static bool differ(const void *a, size_t a_count, const void *b, size_t b_count, size_t size)
{
	return a_count != b_count || (a_count && memcmp(a, b, a_count * size) != 0);
}

/* Each of these takes over an array with room for all, and returns whether anything has changed. */
static bool take_interfaces(struct shca_addresses *addresses, struct shca_interface *list,
			    struct nl_cache *links)
{
	size_t count = 0;
	bool changed;

	for (struct nl_object *it = nl_cache_get_first(links); it; it = nl_cache_get_next(it))
		describe_interface((struct rtnl_link *)it, &list[count++]);
	changed = differ(list, count, addresses->interfaces, addresses->interface_count,
			 sizeof(*list));
	free(addresses->interfaces);
	addresses->interfaces = list;
	addresses->interface_count = count;
	return changed;
}

static bool take_addresses(struct shca_address_list *current, struct shca_address *list,
			   struct nl_cache *entries, struct nl_cache *links)
{
	size_t count = 0;
	bool changed;

	for (struct nl_object *it = nl_cache_get_first(entries); it; it = nl_cache_get_next(it)) {
		struct rtnl_addr *entry = (struct rtnl_addr *)it;
		struct rtnl_link *link = rtnl_link_get(links, rtnl_addr_get_ifindex(entry));

		count += describe(entry, link, &list[count]);
		rtnl_link_put(link);
	}
	changed = differ(list, count, current->list, current->count, sizeof(*list));
	free(current->list);
	*current = (struct shca_address_list){ list, count };
	return changed;
}

static int rebuild(struct shca_addresses *addresses, struct nl_cache *entries,
		   struct nl_cache *links)
{
	struct shca_interface *interfaces = calloc(nl_cache_nitems(links) + 1, sizeof(*interfaces));
	struct shca_address *list = calloc(nl_cache_nitems(entries) + 1, sizeof(*list));
	struct shca_address_watcher *watcher, *later;
	bool changed;

	if (!interfaces || !list) {
		free(interfaces);
		free(list);
		return -ENOMEM;
	}
	changed = take_interfaces(addresses, interfaces, links);
	changed |= take_addresses(&addresses->current, list, entries, links);
	addresses->stale = false;
	if (changed)
		list_for_each_entry_safe(watcher, later, &addresses->watchers, in_addresses)
			watcher->changed(watcher);
	return 0;
}

static int reload(struct shca_addresses *addresses)
{
	struct nl_cache *entries = NULL, *links = NULL;
	int err = -EIO;

	if (!rtnl_addr_alloc_cache(addresses->requests, &entries) &&
	    !rtnl_link_alloc_cache(addresses->requests, AF_UNSPEC, &links))
		err = rebuild(addresses, entries, links);
	nl_cache_free(links);
	nl_cache_free(entries);
	return err;
}

void shca_addresses_refresh(struct shca_addresses *addresses)
{
	if (!addresses->readable)
		return;
	while (recv(nl_socket_get_fd(addresses->notices), NULL, 0, MSG_DONTWAIT) >= 0 ||
	       errno == ENOBUFS)
		addresses->stale = true;
	if (addresses->stale)
		reload(addresses);
}

static void on_notice(evutil_socket_t fd, short what, void *addresses)
{
	shca_addresses_refresh(addresses);
}

static void stop_following(struct shca_addresses *addresses)
{
	if (addresses->readable)
		event_free(addresses->readable);
	nl_socket_free(addresses->requests);
	nl_socket_free(addresses->notices);
	addresses->readable = NULL;
	addresses->requests = addresses->notices = NULL;
}

/* Takes over the descriptor if it succeeds. */
static struct nl_sock *adopt(int *fd)
{
	const struct sockaddr_nl any_port = { .nl_family = AF_NETLINK };
	struct nl_sock *adopted = nl_socket_alloc();

	if (!adopted || bind(*fd, (const struct sockaddr *)&any_port, sizeof(any_port)) ||
	    nl_socket_set_fd(adopted, NETLINK_ROUTE, *fd)) {
		nl_socket_free(adopted);
		return NULL;
	}
	*fd = -1;
	return adopted;
}

static bool start_following(struct shca_addresses *addresses, struct shca_namespace *namespace,
			    struct event_base *base)
{
	addresses->notices = adopt(&namespace->sockets[0]);
	addresses->requests = adopt(&namespace->sockets[1]);
	if (!addresses->notices || !addresses->requests ||
	    nl_socket_add_memberships(addresses->notices, RTNLGRP_LINK, RTNLGRP_IPV4_IFADDR,
				      RTNLGRP_IPV6_IFADDR, 0))
		return false;
	addresses->readable = event_new(base, nl_socket_get_fd(addresses->notices),
					EV_READ | EV_PERSIST, on_notice, addresses);
	return addresses->readable && !event_add(addresses->readable, NULL);
}

struct shca_addresses *shca_addresses_create(struct shca_namespace *namespace,
					     struct event_base *base)
{
	struct shca_addresses *addresses = shca_zalloc(sizeof(*addresses));

	if (!addresses)
		return NULL;
	addresses->namespace = namespace->id;
	addresses->stale = true;
	INIT_LIST_HEAD(&addresses->watchers);
	if (!start_following(addresses, namespace, base))
		stop_following(addresses);
	shca_addresses_refresh(addresses);
	return addresses;
}

void shca_addresses_destroy(struct shca_addresses *addresses)
{
	stop_following(addresses);
	free(addresses->current.list);
	free(addresses->interfaces);
	shca_free(addresses);
}

const struct shca_interface *shca_addresses_interface(const struct shca_addresses *addresses,
						      const char *name)
{
	for (size_t i = 0; i < addresses->interface_count; i++)
		if (!strcmp(addresses->interfaces[i].name, name))
			return &addresses->interfaces[i];
	return NULL;
}

const struct shca_address *shca_addresses_primary(const struct shca_address_list *addresses,
						  unsigned int adapter)
{
	const struct shca_address *address, *ipv6 = NULL;

	shca_for_each_address(address, addresses) {
		if (address->adapter != adapter || address->interface_flags & IFF_LOOPBACK)
			continue;
		if (address->given || address->family == AF_INET)
			return address;
		if (!ipv6 && !IN6_IS_ADDR_LINKLOCAL(&address->ip))
			ipv6 = address;
	}
	return ipv6 ? ipv6 : &shca_loopback_address;
}
