// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * All that the connection manager knows of the fabric's shape and its link layer: which node has
 * an address, the GID that stands for it, and how a message gets there. On InfiniBand, each of a
 * node's IP addresses leads to its adapter's first GID, as if the interface were IPoIB. On
 * Ethernet each is a GID, and paths are RoCE v2.
 */
#include <infiniband/verbs.h>

#include "drivers/hosted/daemon/cm/internal.h"

/* 4.096 microseconds times two to this power: 268 ms. */
#define PACKET_LIFETIME 16
#define PKEY_FULL_MEMBER 0x8000
#define ROCE_HOP_LIMIT 64

struct letter {
	struct list_head in_flight;
	struct shca_cm_message message;
};

static bool has_gid(const struct shca_cm_node *node, const struct shca_gid *gid)
{
	return shca_port_find_gid(&node->adapter->port, gid) >= 0;
}

static struct shca_gid to_gid(struct in6_addr ip)
{
	struct shca_gid gid;

	memcpy(&gid, &ip, sizeof(gid));
	return gid;
}

/* An address that is not in the table gets a GID of its family that always is. */
static struct shca_gid gid_for(const struct shca_cm_node *node, const union shca_sockaddr *addr)
{
	const struct shca_port *port = &node->adapter->port;
	struct shca_gid gid = to_gid(shca_sockaddr_host(addr));

	if (!port->ethernet)
		return port->gids[0];
	if (has_gid(node, &gid))
		return gid;
	return addr->family == AF_INET ? to_gid(shca_loopback_address.ip) : port->gids[0];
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
	const struct shca_port *port = &cm->node.adapter->port;

	if (port->ethernet)
		return node_with_gid(cm, &path->dgid);
	return port->lid == path->dlid ? &cm->node : NULL;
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
	id->path.sgid = gid_for(id->session->node, &id->source);
	id->path.pkey = id->adapter->port.pkeys[0];
}

/* A loopback address names no adapter, as on Linux, unless sysfs gives lo as the adapter's. */
static bool names_adapter(const struct shca_cm_node *node, const union shca_sockaddr *addr)
{
	return !shca_sockaddr_is_any(addr) ||
	       (addr->family != AF_IB && shca_sockaddr_is_loopback(addr) &&
		shca_addresses_primary(node->addresses) == &shca_loopback_address);
}

int shca_cm_attach(struct shca_cm_id *id)
{
	const struct shca_cm_node *node = id->session->node;
	struct shca_gid host = to_gid(shca_sockaddr_host(&id->source));
	bool is_gid = id->source.family == AF_IB;

	if (!names_adapter(node, &id->source))
		return 0;
	if (is_gid && !has_gid(node, &host))
		return -ENODEV;
	if (!is_gid && !shca_sockaddr_is_loopback(&id->source) &&
	    !shca_cm_local_address(node, &id->source))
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
	if (ip) {
		shca_sockaddr_set_host(&id->source, &ip->ip);
		if (shca_sockaddr_is_link_local(&id->source))
			id->source.in6.sin6_scope_id = ip->interface_index;
	} else {
		shca_sockaddr_set_loopback(&id->source);
	}
	use_adapter(id);
}

static int locate_gid(struct shca_cm_id *id)
{
	const struct shca_cm_node *node = id->session->node;
	const struct shca_port *port = &node->adapter->port;
	struct shca_gid dgid = to_gid(shca_sockaddr_host(&id->destination));

	if (!id->adapter) {
		struct shca_gid sgid = gid_for(node, &id->destination);

		if (dgid.prefix != sgid.prefix ||
		    find_pkey(port, be16_to_cpu(id->destination.ib.sib_pkey)) < 0)
			return -ENODEV;
		shca_sockaddr_set_host(&id->source, &sgid);
		use_adapter(id);
	}
	id->path.dgid = dgid;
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
	id->path.dgid = gid_for(owner, destination);
	return 0;
}

static struct shca_cm_path path_to(const struct shca_cm_id *id, const struct shca_gid *gid, u16 lid)
{
	const struct shca_port *port = &id->adapter->port;

	return (struct shca_cm_path){
		.sgid = id->path.sgid,
		.dgid = *gid,
		.slid = port->lid,
		.dlid = port->ethernet ? 0 : lid,
		.hop_limit = port->ethernet ? ROCE_HOP_LIMIT : 0,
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

/*
 * On Ethernet a group's address is its GID. On InfiniBand this is IPoIB's mapping (RFC 4391), with
 * the signature that Linux gives to the UDP port space.
 */
struct shca_gid shca_cm_group_gid(const struct shca_cm_id *id, const union shca_sockaddr *addr)
{
	struct in6_addr mgid = shca_sockaddr_host(addr);
	bool is_assigned =
		addr->family == AF_INET6 && (ntohl(mgid.s6_addr32[0]) & 0xfff0ffff) == 0xff10a01b;

	if (shca_sockaddr_is_any(addr))
		return (struct shca_gid){};
	if (id->adapter->port.ethernet)
		return to_gid(mgid);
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
	return to_gid(mgid);
}

struct shca_cm_path shca_cm_group_path(const struct shca_cm_id *id, const struct shca_gid *mgid,
				       u16 mlid)
{
	return path_to(id, mgid, mlid);
}

/* Once the GID has gone, this is an index that no vector may have. */
static u8 source_index(const struct shca_port *port, const struct shca_gid *sgid)
{
	int index = shca_port_find_gid(port, sgid);

	if (!port->ethernet)
		return 0;
	return index < 0 ? port->gid_table_length : index + 1;
}

void shca_cm_path_to_ah(const struct shca_cm_id *id, const struct shca_cm_path *path,
			struct ib_uverbs_ah_attr *ah)
{
	const struct shca_port *port = &id->adapter->port;

	*ah = (struct ib_uverbs_ah_attr){
		.dlid = path->dlid,
		.sl = path->sl,
		.static_rate = path->rate,
		.port_num = SHCA_CM_PORT,
		.is_global = port->ethernet || path->hop_limit > 1 ||
			     shca_gid_is_multicast(&path->dgid, false),
	};
	if (!ah->is_global)
		return;
	memcpy(ah->grh.dgid, &path->dgid, sizeof(ah->grh.dgid));
	ah->grh.sgid_index = source_index(port, &path->sgid);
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
