/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The IP addresses of a network namespace, kept up to date from the kernel's notices. */
#ifndef SHCA_DAEMON_NODE_ADDRESSES_H
#define SHCA_DAEMON_NODE_ADDRESSES_H

#include <event2/event.h>
#include <net/ethernet.h>
#include <net/if.h>
#include <netinet/in.h>

#include "drivers/hosted/daemon/core/sockaddr.h"
#include "drivers/hosted/ipc/message.h"
#include "util/list.h"

struct shca_address {
	/* An IPv4 address is in its IPv4-mapped form, and its prefix is 96 bits longer. */
	struct in6_addr ip;
	unsigned int prefix_length;
	int family;
	unsigned int interface_index;
	/* IFF_LOOPBACK, if it applies. */
	unsigned int interface_flags;
	char interface_name[IF_NAMESIZE];
	/* In a node's list: the index of its adapter, and whether it was given to that one. */
	unsigned int adapter;
	bool given;
};

struct shca_address_list {
	struct shca_address *list;
	size_t count;
};

struct shca_interface {
	char name[IF_NAMESIZE];
	unsigned int index, mtu;
	/* It is up, and has a carrier. */
	bool running;
	bool has_mac;
	unsigned char mac[ETH_ALEN];
};

struct shca_address_watcher {
	struct list_head in_addresses;
	/* Called once an address or an interface has changed. */
	void (*changed)(struct shca_address_watcher *watcher);
};

struct shca_addresses {
	struct list_head in_nodes;
	u64 namespace;
	/* The usable addresses of the interfaces that are up, in the kernel's order. */
	struct shca_address_list current;
	struct shca_interface *interfaces;
	size_t interface_count;

	struct list_head watchers;
	struct nl_sock *notices, *requests;
	struct event *readable;
	bool stale;
};

#define shca_for_each_address(address, addresses) \
	for ((address) = (addresses)->list;       \
	     (address) && (address) != (addresses)->list + (addresses)->count; (address)++)

/* Takes the namespace's sockets. Verbs need no netlink: where it is refused, the list is empty. */
struct shca_addresses *shca_addresses_create(struct shca_namespace *namespace,
					     struct event_base *base);
void shca_addresses_destroy(struct shca_addresses *addresses);

/* Takes in the changes that the event loop has not come to yet. It may call the watchers. */
void shca_addresses_refresh(struct shca_addresses *addresses);

/* Is NULL if there is none of that name. */
const struct shca_interface *shca_addresses_interface(const struct shca_addresses *addresses,
						      const char *name);

/* The one that stands for an adapter: as given, or IPv4 before IPv6, or else 127.0.0.1. */
const struct shca_address *shca_addresses_primary(const struct shca_address_list *addresses,
						  unsigned int adapter);

/* 127.0.0.1, which serves within a fabric even while its interface is down. */
extern const struct shca_address shca_loopback_address;

struct shca_ip_text {
	char text[INET6_ADDRSTRLEN];
};

/* Gives an IPv4-mapped address as plain IPv4. */
struct shca_ip_text shca_ip_text(const struct in6_addr *ip);

#endif
