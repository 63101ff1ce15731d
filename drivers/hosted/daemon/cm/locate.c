// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Which node, and which of its adapters, has an IP address or a GID, and who listens there. */
#include "drivers/common/fabric/cable.h"
#include "drivers/hosted/daemon/cm/internal.h"

/* What speaks for a node when several have an address. Each outweighs all before it. */
enum claim {
	CLAIM_HAS_IT = 1 << 0,
	CLAIM_IS_OWN_NODE = 1 << 1,
	CLAIM_LISTENS = 1 << 2,
	CLAIM_SHARES_NAMESPACE = 1 << 3,
	CLAIM_WAS_GIVEN_IT = 1 << 4,
};

static bool is_in_scope(const struct shca_address *address, const union shca_sockaddr *addr)
{
	return address->family == addr->family &&
	       (!shca_sockaddr_is_link_local(addr) || !addr->in6.sin6_scope_id ||
		addr->in6.sin6_scope_id == address->interface_index);
}

const struct shca_address *shca_cm_local_address(const struct shca_node *node,
						 const union shca_sockaddr *addr)
{
	struct in6_addr host = shca_sockaddr_host(addr);
	const struct shca_address *address;

	shca_for_each_address(address, &node->addresses)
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

const struct shca_address *shca_cm_address_towards(const struct shca_node *node,
						   const union shca_sockaddr *addr)
{
	struct in6_addr host = shca_sockaddr_host(addr);
	const struct shca_address *address;

	shca_for_each_address(address, &node->addresses)
		if (is_in_scope(address, addr) &&
		    (shca_sockaddr_is_multicast(addr) ? !(address->interface_flags & IFF_LOOPBACK) :
							is_in_subnet(address, &host)))
			return address;
	return NULL;
}

const struct shca_address *shca_cm_public_address(const struct shca_node *node, int family)
{
	const struct shca_address *address;

	shca_for_each_address(address, &node->addresses)
		if (address->family == family && !(address->interface_flags & IFF_LOOPBACK) &&
		    !IN6_IS_ADDR_LINKLOCAL(&address->ip))
			return address;
	return NULL;
}

struct list_head *shca_cm_port_owners(const struct shca_node *node, u64 service)
{
	return node->cm && service < SHCA_TABLE_END ? shca_table_find(&node->cm->ports, service) :
						      NULL;
}

bool shca_cm_listens_on(const struct shca_cm_id *listener, const union shca_sockaddr *local)
{
	const union shca_sockaddr *own = &listener->source;

	if (own->family == AF_IB)
		return true;
	if (!local->family)
		return false;
	if (shca_sockaddr_is_any(own))
		return !listener->af_only || own->family == local->family;
	return shca_sockaddr_same_host(own, local);
}

bool shca_cm_is_awaited(const struct shca_cm_id *id, const struct shca_node *node)
{
	struct list_head *owners =
		shca_cm_port_owners(node, shca_sockaddr_service(&id->destination, id->port_space));
	const struct shca_cm_id *owner;

	if (owners)
		list_for_each_entry(owner, owners, in_port)
			if (owner->state == SHCA_CM_LISTENING &&
			    shca_cm_listens_on(owner, &id->destination))
				return true;
	return false;
}

/* Returns a sum of enum claim, or 0 if the node does not have the id's destination. */
static unsigned int claim_of(struct shca_node *node, const struct shca_cm_id *id,
			     struct shca_cm_place *place)
{
	const struct shca_node *own = id->session->node;
	bool is_near = node->network == own->network;
	union shca_sockaddr destination = id->destination;
	const struct shca_address *ip = NULL;

	/* An interface's index means nothing in another namespace. */
	if (!is_near && shca_sockaddr_is_link_local(&destination))
		destination.in6.sin6_scope_id = 0;
	if (!shca_sockaddr_is_any(&destination)) {
		ip = shca_cm_local_address(node, &destination);
		if (!ip)
			return 0;
	} else if (!is_near) {
		return 0;
	}
	*place = (struct shca_cm_place){ &node->hcas[ip ? ip->adapter : 0], ip };
	return CLAIM_HAS_IT | (node == own ? CLAIM_IS_OWN_NODE : 0) |
	       (shca_cm_is_awaited(id, node) ? CLAIM_LISTENS : 0) |
	       (is_near ? CLAIM_SHARES_NAMESPACE : 0) | (ip && ip->given ? CLAIM_WAS_GIVEN_IT : 0);
}

struct shca_cm_place shca_cm_find_destination(const struct shca_cm_id *id)
{
	struct shca_cm_place best = {}, place;
	unsigned int strongest = 0;
	struct shca_node *node;

	shca_for_each_node(node, id->session->cm->daemon) {
		unsigned int claim = claim_of(node, id, &place);

		if (claim > strongest) {
			strongest = claim;
			best = place;
		}
	}
	return best;
}

struct shca_hca *shca_cm_local_gid(struct shca_node *node, const struct shca_gid *gid)
{
	struct shca_hca *hca;

	shca_for_each_hca(hca, node)
		if (shca_port_find_gid(&hca->adapter->port, gid) >= 0)
			return hca;
	return NULL;
}

struct shca_hca *shca_cm_find_gid(struct shca_node *own, const struct shca_gid *gid)
{
	struct shca_hca *hca = shca_cm_local_gid(own, gid);
	struct shca_node *node;

	shca_for_each_node(node, own->daemon)
		if (!hca && node->members)
			hca = shca_cm_local_gid(node, gid);
	return hca;
}

bool shca_cm_is_linked(const struct shca_cm_id *id)
{
	const struct shca_adapter *end = shca_cm_adapter(id->session->cm, id->path.to);

	return !id->adapter || !end || shca_cables_connect(id->adapter, end);
}

/* Connecting a UDP socket sends nothing, and makes the kernel choose a route and a source. */
static bool ask_for_route(union shca_sockaddr *source, union shca_sockaddr destination,
			  bool is_bound)
{
	socklen_t size = shca_sockaddr_size(&destination);
	int probe = socket(destination.family, SOCK_DGRAM | SOCK_CLOEXEC, 0);
	bool found;

	if (probe < 0)
		return false;
	shca_sockaddr_set_port(source, 0);
	shca_sockaddr_set_port(&destination, SHCA_ROCE_UDP_PORT);
	found = (!is_bound || !bind(probe, (void *)source, size)) &&
		!connect(probe, (void *)&destination, size) &&
		!getsockname(probe, (void *)source, &size);
	close(probe);
	return found;
}

const struct shca_address *shca_cm_route_out(const struct shca_cm_id *id)
{
	const struct shca_node *node = id->session->node;
	union shca_sockaddr source = id->source;

	if (!shca_roce_if_find(&node->hcas[0]) ||
	    !ask_for_route(&source, id->destination, id->adapter))
		return NULL;
	return shca_cm_local_address(node, &source);
}
