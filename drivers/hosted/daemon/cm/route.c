// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * All that the connection manager knows of the link layer: the GID that stands for an address, and
 * the path to it. On InfiniBand, each of an adapter's IP addresses leads to its first
 * GID, as if the interface were IPoIB. On Ethernet each is a GID, and paths are RoCE v2.
 */
#include <infiniband/verbs.h>

#include "drivers/common/fabric/cable.h"
#include "drivers/common/fabric/route.h"
#include "drivers/hosted/daemon/cm/internal.h"

/* 4.096 microseconds times two to this power: 268 ms. */
#define PACKET_LIFETIME 16
#define FIRST_IPV4_GID 2

static struct shca_gid to_gid(struct in6_addr ip)
{
	struct shca_gid gid;

	memcpy(&gid, &ip, sizeof(gid));
	return gid;
}

/* An address that is not in the table gets a GID of its family that always is. */
static struct shca_gid gid_for(const struct shca_hca *hca, const union shca_sockaddr *addr)
{
	const struct shca_port *port = &hca->adapter->port;
	struct shca_gid gid = to_gid(shca_sockaddr_host(addr));

	if (shca_port_find_gid(port, &gid) >= 0 && (port->ethernet || addr->family == AF_IB))
		return gid;
	if (!port->ethernet || addr->family != AF_INET)
		return port->gids[0];
	if (!shca_roce_if_name(hca))
		return to_gid(shca_loopback_address.ip);
	return port->gids[shca_gid_is_empty(&port->gids[FIRST_IPV4_GID]) ? 0 : FIRST_IPV4_GID];
}

static void use_adapter(struct shca_cm_id *id, const struct shca_hca *hca)
{
	id->adapter = hca->adapter;
	id->path.from = id->adapter->number;
	id->path.sgid = gid_for(hca, &id->source);
	id->path.pkey = id->adapter->port.pkeys[0];
}

/* A loopback address names no adapter, as on Linux, unless sysfs gives lo as the first one's. */
static bool names_adapter(const struct shca_node *node, const union shca_sockaddr *addr)
{
	return !shca_sockaddr_is_any(addr) ||
	       (addr->family != AF_IB && shca_sockaddr_is_loopback(addr) &&
		shca_addresses_primary(&node->addresses, 0)->interface_index ==
			shca_loopback_address.interface_index);
}

static int attach_to_gid(struct shca_cm_id *id)
{
	struct shca_gid gid = to_gid(shca_sockaddr_host(&id->source));
	const struct shca_hca *hca = shca_cm_local_gid(id->session->node, &gid);

	if (!hca)
		return shca_cm_fail(-ENODEV, "no adapter of this node has the GID of %s",
				    shca_cm_name(&id->source).text);
	use_adapter(id, hca);
	id->path.pkey = be16_to_cpu(id->source.ib.sib_pkey);
	return 0;
}

int shca_cm_attach(struct shca_cm_id *id)
{
	const struct shca_node *node = id->session->node;
	const struct shca_address *ip;

	if (!names_adapter(node, &id->source))
		return 0;
	if (id->source.family == AF_IB)
		return attach_to_gid(id);
	ip = shca_sockaddr_is_loopback(&id->source) ? &shca_loopback_address :
						      shca_cm_local_address(node, &id->source);
	if (!ip)
		return shca_cm_fail(-EADDRNOTAVAIL, "this node does not have the address of %s",
				    shca_cm_name(&id->source).text);
	use_adapter(id, &node->hcas[ip->adapter]);
	return 0;
}

static int find_pkey(const struct shca_port *port, u16 pkey)
{
	for (size_t i = 0; i < port->pkey_table_length; i++)
		if (shca_pkeys_name_one_partition(port->pkeys[i], pkey))
			return (int)i;
	return shca_cm_fail(-ENOENT, "the port has no P_Key 0x%x", pkey);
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
	use_adapter(id, &id->session->node->hcas[ip ? ip->adapter : 0]);
}

static int locate_gid(struct shca_cm_id *id)
{
	struct shca_node *node = id->session->node;
	struct shca_gid dgid = to_gid(shca_sockaddr_host(&id->destination));
	const struct shca_hca *hca = shca_cm_local_gid(node, &dgid);

	if (!hca)
		hca = &node->hcas[0];
	if (!id->adapter) {
		struct shca_gid sgid = gid_for(hca, &id->destination);

		if (dgid.prefix != sgid.prefix ||
		    find_pkey(&hca->adapter->port, be16_to_cpu(id->destination.ib.sib_pkey)) < 0)
			return shca_cm_fail(
				-ENODEV, "no adapter of this node has the subnet and P_Key of %s",
				shca_cm_name(&id->destination).text);
		shca_sockaddr_set_host(&id->source, &sgid);
		use_adapter(id, hca);
	}
	id->path.dgid = dgid;
	return 0;
}

static const struct shca_address *source_for(const struct shca_cm_id *id,
					     const struct shca_cm_place *place)
{
	const struct shca_node *own = id->session->node;
	const struct shca_address *ip;

	if (!place->ip || place->hca->node == own)
		return place->ip;
	ip = shca_cm_address_towards(own, &id->destination);
	return ip ? ip : shca_cm_public_address(own, id->destination.family);
}

/* A request to its own node's loopback address stays on the adapter that it starts from. */
static void set_end(struct shca_cm_id *id, const struct shca_cm_place *place)
{
	bool loops_back = !place->ip && place->hca->node == id->session->node;

	id->path.to = loops_back ? id->path.from : place->hca->adapter->number;
	id->path.dgid = loops_back ? id->path.sgid : gid_for(place->hca, &id->destination);
}

static bool goes_to_a_host(const struct shca_cm_id *id)
{
	const union shca_sockaddr *destination = &id->destination;

	return shca_sockaddr_is_any(destination) ||
	       (destination->family != AF_IB && !shca_sockaddr_is_multicast(destination));
}

/* No neighbour is asked for: a host that is not there shows only when it does not answer. */
static int locate_elsewhere(struct shca_cm_id *id)
{
	const struct shca_address *source = shca_cm_route_out(id);

	if (!source)
		return shca_cm_address_towards(id->session->node, &id->destination) ? -EHOSTDOWN :
										      -ENETUNREACH;
	choose_source(id, source);
	id->path.to = 0;
	id->path.dgid = to_gid(shca_sockaddr_host(&id->destination));
	return shca_cable_is_up(id->adapter) ? 0 : -EHOSTDOWN;
}

int shca_cm_locate(struct shca_cm_id *id)
{
	const union shca_sockaddr *destination = &id->destination;
	const struct shca_node *own = id->session->node;
	struct shca_cm_place place;

	if (goes_to_a_host(id)) {
		place = shca_cm_find_destination(id);
		if (!place.hca)
			return locate_elsewhere(id);
		choose_source(id, source_for(id, &place));
		set_end(id, &place);
		/* A node knows its own addresses. Another's must be asked for. */
		return place.hca->node == own || shca_cm_is_linked(id) ? 0 : -EHOSTDOWN;
	}
	id->path.to = 0;
	if (destination->family == AF_IB)
		return locate_gid(id);
	choose_source(id, shca_cm_address_towards(own, destination));
	id->path.dgid = shca_cm_group_gid(id, destination);
	return 0;
}

static struct shca_cm_path path_to(const struct shca_cm_id *id, const struct shca_gid *gid, u16 lid)
{
	const struct shca_port *port = &id->adapter->port;

	return (struct shca_cm_path){
		.sgid = id->path.sgid,
		.dgid = *gid,
		.from = id->adapter->number,
		.slid = port->lid,
		.dlid = port->ethernet ? 0 : lid,
		.hop_limit = port->ethernet ? SHCA_CM_ROCE_HOP_LIMIT : 0,
		.pkey = id->path.pkey,
		.mtu = port->mtu,
		.rate = IBV_RATE_100_GBPS,
		.traffic_class = id->tos,
		.packet_lifetime = PACKET_LIFETIME,
	};
}

/* Several adapters may have a GID. It then means the one to which the address led. */
static const struct shca_adapter *adapter_with_gid(const struct shca_cm_id *id,
						   const struct shca_gid *gid)
{
	const struct shca_adapter *located = shca_cm_adapter(id->session->cm, id->path.to);
	const struct shca_hca *hca;

	if (located && shca_port_find_gid(&located->port, gid) >= 0)
		return located;
	hca = shca_cm_find_gid(id->session->node, gid);
	return hca ? hca->adapter : NULL;
}

int shca_cm_find_path(struct shca_cm_id *id)
{
	const struct shca_adapter *end = adapter_with_gid(id, &id->path.dgid);

	if (!end && shca_roce_if_name(shca_hca_of(id->adapter)) &&
	    !shca_gid_is_multicast(&id->path.dgid, true)) {
		id->path = path_to(id, &id->path.dgid, 0);
		return 0;
	}
	if (!end || shca_cm_pkey_index(id) < 0)
		return -EINVAL;
	/* A port that is down is not in the subnet. */
	if (!end->port.ethernet && !shca_cable_is_up(end)) {
		id->path.to = end->number;
		return -EINVAL;
	}
	id->path = path_to(id, &id->path.dgid, end->port.lid);
	id->path.mtu = min_t(u8, id->path.mtu, end->port.mtu);
	id->path.to = end->number;
	return 0;
}

void shca_cm_use_path(struct shca_cm_id *id, const struct shca_cm_path *path)
{
	const struct shca_adapter *end = id->adapter->port.ethernet ?
						 adapter_with_gid(id, &path->dgid) :
						 shca_switch_reach(id->adapter, path->dlid);

	id->path = *path;
	id->path.from = id->adapter->number;
	id->path.to = end ? end->number : 0;
}

void shca_cm_aim(struct shca_cm_id *id)
{
	const struct shca_adapter *end = shca_cm_adapter(id->session->cm, id->path.to);
	struct shca_cm_place place;

	if (!end || !goes_to_a_host(id) || shca_cm_is_awaited(id, shca_hca_of(end)->node))
		return;
	place = shca_cm_find_destination(id);
	if (!place.hca || !shca_cm_is_awaited(id, place.hca->node))
		return;
	set_end(id, &place);
	id->path.dlid = shca_cm_adapter(id->session->cm, id->path.to)->port.lid;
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
		mgid.s6_addr16[2] = htons(id->path.pkey | SHCA_PKEY_FULL_MEMBER);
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

struct shca_av shca_cm_path_to_av(const struct shca_port *port, const struct shca_cm_path *path)
{
	return (struct shca_av){
		.dlid = path->dlid,
		.sl = path->sl,
		.path_bits = shca_port_path_bits(port, path->slid),
		.global = port->ethernet || path->hop_limit > 1 ||
			  shca_gid_is_multicast(&path->dgid, false),
		.gid_index = source_index(port, &path->sgid),
		.traffic_class = path->traffic_class,
		.flow_label = path->flow_label,
		.dgid = path->dgid,
	};
}

void shca_cm_path_to_ah(const struct shca_cm_id *id, const struct shca_cm_path *path,
			struct ib_uverbs_ah_attr *ah)
{
	const struct shca_av av = shca_cm_path_to_av(&id->adapter->port, path);

	*ah = (struct ib_uverbs_ah_attr){
		.dlid = path->dlid,
		.sl = path->sl,
		.src_path_bits = av.path_bits,
		.static_rate = path->rate,
		.port_num = SHCA_CM_PORT,
		.is_global = av.global,
	};
	if (!ah->is_global)
		return;
	memcpy(ah->grh.dgid, &path->dgid, sizeof(ah->grh.dgid));
	ah->grh.sgid_index = av.gid_index;
	ah->grh.flow_label = path->flow_label;
	ah->grh.hop_limit = path->hop_limit;
	ah->grh.traffic_class = path->traffic_class;
}
