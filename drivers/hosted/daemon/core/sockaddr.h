/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The three families of address that rdma_cm takes. */
#ifndef SHCA_DAEMON_CORE_SOCKADDR_H
#define SHCA_DAEMON_CORE_SOCKADDR_H

#include <netinet/in.h>

/* It defines AF_IB unless libc already has. */
#include <infiniband/ib.h>

#include "util/base.h"

union shca_sockaddr {
	sa_family_t family;
	struct sockaddr_in in;
	struct sockaddr_in6 in6;
	struct sockaddr_ib ib;
};

static inline struct in6_addr shca_map_ipv4(const void *ipv4)
{
	struct in6_addr ip = { .s6_addr = { [10] = 0xff, [11] = 0xff } };

	memcpy(&ip.s6_addr32[3], ipv4, sizeof(struct in_addr));
	return ip;
}

/* Is 0 for any other family. */
size_t shca_sockaddr_size(const union shca_sockaddr *addr);

/* The host part: an IPv6 address, an IPv4-mapped one, or a GID. */
struct in6_addr shca_sockaddr_host(const union shca_sockaddr *addr);
void shca_sockaddr_set_host(union shca_sockaddr *addr, const void *host);
void shca_sockaddr_set_loopback(union shca_sockaddr *addr);

u16 shca_sockaddr_port(const union shca_sockaddr *addr);
void shca_sockaddr_set_port(union shca_sockaddr *addr, u16 port);

bool shca_sockaddr_is_loopback(const union shca_sockaddr *addr);
/* Whether it is the wildcard, or a loopback address, which Linux treats alike. */
bool shca_sockaddr_is_any(const union shca_sockaddr *addr);
bool shca_sockaddr_is_multicast(const union shca_sockaddr *addr);
bool shca_sockaddr_is_link_local(const union shca_sockaddr *addr);
bool shca_sockaddr_same_host(const union shca_sockaddr *a, const union shca_sockaddr *b);

/* InfiniBand's service ID for the address's port. */
u64 shca_sockaddr_service(const union shca_sockaddr *addr, u16 port_space);

#endif
