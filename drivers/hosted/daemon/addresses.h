/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The IP addresses of the daemon's network namespace, kept up to date from the kernel's notices. */
#ifndef SHCA_DAEMON_ADDRESSES_H
#define SHCA_DAEMON_ADDRESSES_H

#include <event2/event.h>
#include <net/if.h>
#include <netinet/in.h>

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
};

struct shca_address_watcher {
	struct list_head in_addresses;
	/* Called once the list has changed. */
	void (*changed)(struct shca_address_watcher *watcher);
};

struct shca_addresses {
	/* The usable addresses of the interfaces that are up, in the kernel's order. */
	struct shca_address *list;
	size_t count;

	struct list_head watchers;
	struct nl_sock *notices, *requests;
	struct event *readable;
	bool stale;
};

#define shca_for_each_address(address, addresses)                                                \
	for ((address) = (addresses)->list; (address) != (addresses)->list + (addresses)->count; \
	     (address)++)

/* The list is empty until it is followed. */
void shca_addresses_init(struct shca_addresses *addresses);
void shca_addresses_uninit(struct shca_addresses *addresses);

/* Reads the list and keeps it current. Once it has succeeded, further calls do nothing. */
int shca_addresses_follow(struct shca_addresses *addresses, struct event_base *base);

/* Takes in the changes that the event loop has not come to yet. It may call the watchers. */
void shca_addresses_refresh(struct shca_addresses *addresses);

/* The latest watcher is called first. */
void shca_addresses_watch(struct shca_addresses *addresses, struct shca_address_watcher *watcher);
void shca_addresses_unwatch(struct shca_address_watcher *watcher);

/* The address that stands for the machine: IPv4 before IPv6, and 127.0.0.1 if it has no other. */
const struct shca_address *shca_addresses_primary(const struct shca_addresses *addresses);

/* 127.0.0.1, which serves within a fabric even while its interface is down. */
extern const struct shca_address shca_loopback_address;

struct in6_addr shca_map_ipv4(const void *ipv4);

#endif
