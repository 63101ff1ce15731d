// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "drivers/hosted/daemon/core/sockaddr.h"

size_t shca_sockaddr_size(const union shca_sockaddr *addr)
{
	switch (addr->family) {
	case AF_INET:
		return sizeof(addr->in);
	case AF_INET6:
		return sizeof(addr->in6);
	case AF_IB:
		return sizeof(addr->ib);
	default:
		return 0;
	}
}

struct in6_addr shca_sockaddr_host(const union shca_sockaddr *addr)
{
	struct in6_addr host = addr->in6.sin6_addr;

	if (addr->family == AF_IB)
		memcpy(&host, &addr->ib.sib_addr, sizeof(host));
	return addr->family == AF_INET ? shca_map_ipv4(&addr->in.sin_addr) : host;
}

void shca_sockaddr_set_host(union shca_sockaddr *addr, const void *host)
{
	struct in6_addr ip;

	memcpy(&ip, host, sizeof(ip));
	if (addr->family == AF_INET)
		addr->in.sin_addr.s_addr = ip.s6_addr32[3];
	else if (addr->family == AF_INET6)
		addr->in6.sin6_addr = ip;
	else
		memcpy(&addr->ib.sib_addr, &ip, sizeof(ip));
}

void shca_sockaddr_set_loopback(union shca_sockaddr *addr)
{
	if (addr->family == AF_INET)
		addr->in.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
	else
		shca_sockaddr_set_host(addr, &in6addr_loopback);
}

u16 shca_sockaddr_port(const union shca_sockaddr *addr)
{
	if (addr->family == AF_IB)
		return (u16)be64_to_cpu(addr->ib.sib_sid & addr->ib.sib_sid_mask);
	return ntohs(addr->family == AF_INET ? addr->in.sin_port : addr->in6.sin6_port);
}

void shca_sockaddr_set_port(union shca_sockaddr *addr, u16 port)
{
	if (addr->family == AF_INET)
		addr->in.sin_port = htons(port);
	else
		addr->in6.sin6_port = htons(port);
}

bool shca_sockaddr_is_loopback(const union shca_sockaddr *addr)
{
	struct in6_addr host = shca_sockaddr_host(addr);

	if (addr->family == AF_INET)
		return ntohl(addr->in.sin_addr.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
	return IN6_IS_ADDR_LOOPBACK(&host);
}

bool shca_sockaddr_is_any(const union shca_sockaddr *addr)
{
	struct in6_addr host = shca_sockaddr_host(addr);

	if (shca_sockaddr_is_loopback(addr))
		return true;
	return addr->family == AF_INET ? !addr->in.sin_addr.s_addr : IN6_IS_ADDR_UNSPECIFIED(&host);
}

bool shca_sockaddr_is_multicast(const union shca_sockaddr *addr)
{
	struct in6_addr host = shca_sockaddr_host(addr);

	if (addr->family == AF_INET)
		return IN_MULTICAST(ntohl(addr->in.sin_addr.s_addr));
	return IN6_IS_ADDR_MULTICAST(&host);
}

bool shca_sockaddr_is_link_local(const union shca_sockaddr *addr)
{
	return addr->family == AF_INET6 && IN6_IS_ADDR_LINKLOCAL(&addr->in6.sin6_addr);
}

bool shca_sockaddr_same_host(const union shca_sockaddr *a, const union shca_sockaddr *b)
{
	struct in6_addr first = shca_sockaddr_host(a), second = shca_sockaddr_host(b);

	return a->family == b->family && IN6_ARE_ADDR_EQUAL(&first, &second) &&
	       (!shca_sockaddr_is_link_local(a) || a->in6.sin6_scope_id == b->in6.sin6_scope_id);
}

u64 shca_sockaddr_service(const union shca_sockaddr *addr, u16 port_space)
{
	if (addr->family == AF_IB)
		return be64_to_cpu(addr->ib.sib_sid);
	return (u64)port_space << 16 | shca_sockaddr_port(addr);
}
