// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * All that the connection manager knows of the fabric's shape and its link layer: which node has
 * an address, the GID that stands for it, and how a message gets there. Each of a node's IP
 * addresses leads to its adapter's first GID, as if the interface were IPoIB.
 */
#include <infiniband/verbs.h>

#include "drivers/hosted/daemon/cm/internal.h"

/* 4.096 microseconds times two to this power: 268 ms. */
#define PACKET_LIFETIME 16
#define PKEY_FULL_MEMBER 0x8000
#define MULTICAST_PREFIX 0xff

struct letter {
	struct list_head in_flight;
	struct shca_cm_message message;
};

static bool has_gid(const struct shca_cm_node *node, const void *gid)
{
	return !memcmp(&node->adapter->port.gids[0], gid, sizeof(struct shca_gid));
}

static struct shca_cm_node *node_with_gid(struct shca_cm *cm, const struct shca_gid *gid)
{
	return has_gid(&cm->node, gid) ? &cm->node : NULL;
}

static struct shca_cm_node *node_with_ip(struct shca_cm *cm, const union shca_sockaddr *addr)
{
	return shca_cm_local_address(&cm->node, addr) ? &cm->node : NULL;
}

static struct shca_cm_node *node_at_end(struct shca_cm *cm, const struct shca_cm_path *path)
{
	return cm->node.adapter->port.lid == path->dlid ? &cm->node : NULL;
}

static bool is_in_scope(const struct shca_address *address, const union shca_sockaddr *addr)
{
	return address->family == addr->family &&
	       (!shca_sockaddr_is_link_local(addr) || !addr->in6.sin6_scope_id ||
		addr->in6.sin6_scope_id == address->interface_index);
}

const struct shca_address *shca_cm_local_address(const struct shca_cm_node *node,
						 const union shca_sockaddr *addr)
{
	struct in6_addr host = shca_sockaddr_host(addr);
	const struct shca_address *address;

	shca_for_each_address(address, node->addresses)
		if (is_in_scope(address, addr) && IN6_ARE_ADDR_EQUAL(&address->ip, &host))
			return address;
	return NULL;
}

static bool is_in_subnet(const struct shca_address *address, const struct in6_addr *host)
{
	for (unsigned int bit = 0; bit < address->prefix_length; bit++)
		if ((address->ip.s6_addr[bit / 8] ^ host->s6_addr[bit / 8]) & 0x80 >> bit % 8)
			return false;
	return true;
}

/* The node's address on the link where it would look for "addr", or NULL. */
static const struct shca_address *address_towards(const struct shca_cm_node *node,
						  const union shca_sockaddr *addr)
{
	struct in6_addr host = shca_sockaddr_host(addr);
	const struct shca_address *address;

	shca_for_each_address(address, node->addresses)
		if (is_in_scope(address, addr) &&
		    (shca_sockaddr_is_multicast(addr) ? !(address->interface_flags & IFF_LOOPBACK) :
							is_in_subnet(address, &host)))
			return address;
	return NULL;
}

static void use_adapter(struct shca_cm_id *id)
{
	id->adapter = id->session->node->adapter;
	id->path.sgid = id->adapter->port.gids[0];
	id->path.pkey = id->adapter->port.pkeys[0];
}

int shca_cm_attach(struct shca_cm_id *id)
{
	const struct shca_cm_node *node = id->session->node;
	bool is_gid = id->source.family == AF_IB;

	if (is_gid && !has_gid(node, &id->source.ib.sib_addr))
		return -ENODEV;
	if (!is_gid && !shca_cm_local_address(node, &id->source))
		return -EADDRNOTAVAIL;
	use_adapter(id);
	if (is_gid)
		id->path.pkey = be16_to_cpu(id->source.ib.sib_pkey);
	return 0;
}

static int find_pkey(const struct shca_port *port, u16 pkey)
{
	for (size_t i = 0; i < ARRAY_SIZE(port->pkeys); i++)
		if (!((port->pkeys[i] ^ pkey) & ~PKEY_FULL_MEMBER))
			return (int)i;
	return -ENOENT;
}

int shca_cm_pkey_index(const struct shca_cm_id *id)
{
	return find_pkey(&id->adapter->port, id->path.pkey);
}

/* An id without an adapter gets one, and a source: the loopback address if "ip" is NULL. */
static void choose_source(struct shca_cm_id *id, const struct shca_address *ip)
{
	if (id->adapter)
		return;
	use_adapter(id);
	if (!ip) {
		shca_sockaddr_set_loopback(&id->source);
		return;
	}
	shca_sockaddr_set_host(&id->source, &ip->ip);
	if (shca_sockaddr_is_link_local(&id->source))
		id->source.in6.sin6_scope_id = ip->interface_index;
}

static int locate_gid(struct shca_cm_id *id)
{
	const struct shca_port *port = &id->session->node->adapter->port;
	const struct sockaddr_ib *destination = &id->destination.ib;

	if (!id->adapter) {
		if (destination->sib_addr.sib_subnet_prefix != port->gids[0].prefix ||
		    find_pkey(port, be16_to_cpu(destination->sib_pkey)) < 0)
			return -ENODEV;
		use_adapter(id);
		shca_sockaddr_set_host(&id->source, &id->path.sgid);
	}
	memcpy(&id->path.dgid, &destination->sib_addr, sizeof(id->path.dgid));
	return 0;
}

int shca_cm_locate(struct shca_cm_id *id)
{
	const union shca_sockaddr *destination = &id->destination;
	const struct shca_cm_node *own = id->session->node, *owner;

	if (shca_sockaddr_is_any(destination)) {
		choose_source(id, NULL);
		id->path.dgid = id->path.sgid;
		return 0;
	}
	if (destination->family == AF_IB)
		return locate_gid(id);
	if (shca_sockaddr_is_multicast(destination)) {
		choose_source(id, address_towards(own, destination));
		id->path.dgid = shca_cm_group_gid(id, destination);
		return 0;
	}

	owner = node_with_ip(id->session->cm, destination);
	if (!owner)
		return address_towards(own, destination) ? -EHOSTDOWN : -ENETUNREACH;
	choose_source(id, shca_cm_local_address(own, destination));
	id->path.dgid = owner->adapter->port.gids[0];
	return 0;
}

static struct shca_cm_path path_to(const struct shca_cm_id *id, const struct shca_gid *gid, u16 lid)
{
	const struct shca_port *port = &id->adapter->port;

	return (struct shca_cm_path){
		.sgid = id->path.sgid,
		.dgid = *gid,
		.slid = port->lid,
		.dlid = lid,
		.pkey = id->path.pkey,
		.mtu = port->mtu,
		.rate = IBV_RATE_100_GBPS,
		.traffic_class = id->tos,
		.packet_lifetime = PACKET_LIFETIME,
	};
}

int shca_cm_find_path(struct shca_cm_id *id)
{
	const struct shca_cm_node *node = node_with_gid(id->session->cm, &id->path.dgid);

	if (!node || shca_cm_pkey_index(id) < 0)
		return -EINVAL;
	id->path = path_to(id, &id->path.dgid, node->adapter->port.lid);
	return 0;
}

/* IPoIB's mapping (RFC 4391), with the signature that Linux gives to the UDP port space. */
struct shca_gid shca_cm_group_gid(const struct shca_cm_id *id, const union shca_sockaddr *addr)
{
	struct in6_addr mgid = shca_sockaddr_host(addr);
	bool is_assigned =
		addr->family == AF_INET6 && (ntohl(mgid.s6_addr32[0]) & 0xfff0ffff) == 0xff10a01b;
	struct shca_gid gid = {};

	if (shca_sockaddr_is_any(addr))
		return gid;
	if (addr->family == AF_INET) {
		mgid.s6_addr32[2] = 0;
		mgid.s6_addr[12] &= 0x0f;
	}
	if (addr->family != AF_IB && !is_assigned) {
		mgid.s6_addr16[0] = htons(0xff12);
		mgid.s6_addr[2] = addr->family == AF_INET ? 0x40 : 0x60;
		mgid.s6_addr[3] = id->port_space == RDMA_PS_UDP ? 0x01 : 0x1b;
		mgid.s6_addr16[2] = htons(id->path.pkey | PKEY_FULL_MEMBER);
	}
	memcpy(&gid, &mgid, sizeof(gid));
	return gid;
}

struct shca_cm_path shca_cm_group_path(const struct shca_cm_id *id, const struct shca_gid *mgid,
				       u16 mlid)
{
	return path_to(id, mgid, mlid);
}

void shca_cm_path_to_ah(const struct shca_cm_path *path, struct ib_uverbs_ah_attr *ah)
{
	*ah = (struct ib_uverbs_ah_attr){
		.dlid = path->dlid,
		.sl = path->sl,
		.static_rate = path->rate,
		.port_num = SHCA_CM_PORT,
		.is_global = path->hop_limit > 1 ||
			     be64_to_cpu(path->dgid.prefix) >> 56 == MULTICAST_PREFIX,
	};
	if (!ah->is_global)
		return;
	memcpy(ah->grh.dgid, &path->dgid, sizeof(ah->grh.dgid));
	ah->grh.flow_label = path->flow_label;
	ah->grh.hop_limit = path->hop_limit;
	ah->grh.traffic_class = path->traffic_class;
}

/* Without memory the message is lost, which the protocol allows for. */
void shca_cm_send(struct shca_cm *cm, const struct shca_cm_message *message)
{
	struct letter *letter = shca_zalloc(sizeof(*letter));

	if (!letter)
		return;
	letter->message = *message;
	list_add_tail(&letter->in_flight, &cm->in_flight);
}

void shca_cm_deliver(struct shca_cm *cm)
{
	struct letter *letter, *later;

	/* Answers join the end of the list while it is walked. */
	list_for_each_entry(letter, &cm->in_flight, in_flight) {
		struct shca_cm_node *node = node_at_end(cm, &letter->message.path);

		if (node)
			shca_cm_receive(cm, node, &letter->message);
	}
	list_for_each_entry_safe(letter, later, &cm->in_flight, in_flight)
		shca_free(letter);
	INIT_LIST_HEAD(&cm->in_flight);
}
