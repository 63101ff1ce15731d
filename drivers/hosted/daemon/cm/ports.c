// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* A node's port spaces, which are apart from TCP's and UDP's. A port is held by its service ID. */
#include <stdio.h>

#include "drivers/hosted/daemon/cm/internal.h"

#define MAX_BACKLOG 1024
#define PORT_MASK 0xffffULL

/* Replaces the numbers with those of a network setting, if the kernel shows it. */
static void read_setting(const char *path, unsigned long *numbers, size_t count)
{
	FILE *file = fopen(path, "re");
	char line[32], *rest = line;

	if (!file)
		return;
	if (fgets(line, sizeof(line), file))
		for (size_t i = 0; i < count; i++)
			numbers[i] = strtoul(rest, &rest, 10);
	fclose(file);
}

static bool is_af_only_by_default(sa_family_t family)
{
	unsigned long af_only = family == AF_INET;

	if (family == AF_INET6)
		read_setting("/proc/sys/net/ipv6/bindv6only", &af_only, 1);
	return af_only;
}

static int refuse_taken_port(int err, const struct shca_cm_id *owner)
{
	return shca_cm_fail(err, "process %d has an id bound to %s", owner->session->caller->pid,
			    shca_cm_name(&owner->source).text);
}

static int check_sharing(const struct shca_cm_id *id, u32 service, bool reuse)
{
	struct list_head *owners = shca_cm_port_owners(id->session->node, service);
	const struct shca_cm_id *other;

	if (!owners)
		return 0;
	list_for_each_entry(other, owners, in_port) {
		if (other == id || (reuse && other->reuse_address) ||
		    (id->af_only && other->af_only && id->source.family != other->source.family))
			continue;
		if (shca_sockaddr_is_any(&id->source) || shca_sockaddr_is_any(&other->source))
			return refuse_taken_port(-EADDRNOTAVAIL, other);
		if (shca_sockaddr_same_host(&id->source, &other->source))
			return refuse_taken_port(-EADDRINUSE, other);
	}
	return 0;
}

/* An AF_IB address names its port space in the bits of its service ID that its mask covers. */
static int choose_port_space(const struct shca_cm_id *id)
{
	static const u16 spaces[] = { RDMA_PS_IB, RDMA_PS_TCP, RDMA_PS_UDP };
	const struct sockaddr_ib *ib = &id->source.ib;
	u64 mask = be64_to_cpu(ib->sib_sid_mask) & ~PORT_MASK;

	if (id->source.family != AF_IB)
		return id->port_space;
	for (size_t i = 0; i < ARRAY_SIZE(spaces); i++)
		if ((id->port_space == RDMA_PS_IB || id->port_space == spaces[i]) &&
		    !((be64_to_cpu(ib->sib_sid) ^ (u64)spaces[i] << 16) & mask))
			return spaces[i];
	return shca_cm_fail(-EPROTONOSUPPORT, "the service ID is not in the id's port space");
}

/* Nodes that share their addresses are told apart by their ports. */
static bool is_held_nearby(const struct shca_node *own, u32 service)
{
	const struct shca_node *node;

	shca_for_each_node(node, own->daemon)
		if (node->network == own->network && shca_cm_port_owners(node, service))
			return true;
	return false;
}

static int choose_ephemeral_port(struct shca_node *node, u32 space)
{
	unsigned long range[2] = { 32768, 60999 };
	u32 count, start;

	read_setting("/proc/sys/net/ipv4/ip_local_port_range", range, ARRAY_SIZE(range));
	count = range[1] - range[0] + 1;
	start = shca_cm_random() % count;
	for (u32 i = 0; i < count; i++) {
		u16 port = range[0] + (start + i) % count;

		if (port != node->cm->last_ephemeral_port &&
		    !is_held_nearby(node, space << 16 | port))
			return node->cm->last_ephemeral_port = port;
	}
	return shca_cm_fail(-EADDRNOTAVAIL, "all ports from %lu to %lu are taken", range[0],
			    range[1]);
}

static int hold(struct shca_cm_id *id, u32 service)
{
	struct shca_node *node = id->session->node;
	struct list_head *owners = shca_cm_port_owners(node, service);

	if (!owners) {
		owners = shca_zalloc(sizeof(*owners));
		if (!owners || shca_table_insert(&node->cm->ports, service, owners)) {
			shca_free(owners);
			return -ENOMEM;
		}
		INIT_LIST_HEAD(owners);
	}
	list_add_tail(&id->in_port, owners);
	id->service = service;
	if (id->source.family == AF_IB) {
		id->source.ib.sib_sid = cpu_to_be64(service);
		id->source.ib.sib_sid_mask = cpu_to_be64(U64_MAX);
	} else {
		shca_sockaddr_set_port(&id->source, (u16)service);
	}
	return 0;
}

static int take_port(struct shca_cm_id *id)
{
	int port = shca_sockaddr_port(&id->source);
	int space = choose_port_space(id);
	int err;

	if (space < 0)
		return space;
	if (!port)
		port = choose_ephemeral_port(id->session->node, space);
	else if (port < IPPORT_RESERVED && !id->session->may_bind_low_ports)
		return shca_cm_fail(-EACCES, "port %d needs CAP_NET_BIND_SERVICE", port);
	if (port < 0)
		return port;
	err = check_sharing(id, space << 16 | port, id->reuse_address);
	return err ? err : hold(id, space << 16 | port);
}

int shca_cm_bind(struct shca_cm_id *id, const union shca_sockaddr *addr)
{
	int err;

	if (!shca_sockaddr_size(addr))
		return shca_cm_fail(-EAFNOSUPPORT, "rdma_cm has no addresses of family %u",
				    addr->family);
	if (id->state != SHCA_CM_IDLE)
		return shca_cm_out_of_turn(id, "be new");
	if (shca_sockaddr_is_link_local(addr) && !addr->in6.sin6_scope_id)
		return shca_cm_fail(-EINVAL, "%s is link-local, and has no scope",
				    shca_cm_name(addr).text);

	id->source = *addr;
	if (!id->has_af_only)
		id->af_only = is_af_only_by_default(addr->family);
	err = shca_cm_attach(id);
	if (!err)
		err = take_port(id);
	if (err) {
		id->adapter = NULL;
		memset(&id->source, 0, sizeof(id->source));
		return err;
	}
	id->destination.family = addr->family;
	id->state = SHCA_CM_BOUND;
	return 0;
}

void shca_cm_unbind(struct shca_cm_id *id)
{
	struct shca_node *node = id->session->node;
	struct list_head *owners = shca_cm_port_owners(node, id->service);

	list_del_init(&id->in_port);
	if (owners && list_empty(owners)) {
		shca_table_remove(&node->cm->ports, id->service);
		shca_free(owners);
	}
}

int shca_cm_listen(struct shca_cm_id *id, u32 backlog)
{
	static const union shca_sockaddr any = { .in.sin_family = AF_INET };
	int err = id->state == SHCA_CM_IDLE ? shca_cm_bind(id, &any) : 0;

	if (err)
		return err;
	if (id->state != SHCA_CM_BOUND)
		return shca_cm_out_of_turn(id, "be new or bound");
	/* An address can be shared only until one of its users listens. */
	err = id->reuse_address ? check_sharing(id, id->service, false) : 0;
	if (err)
		return err;
	id->reuse_address = false;
	id->backlog = backlog && backlog < MAX_BACKLOG ? backlog : MAX_BACKLOG;
	id->state = SHCA_CM_LISTENING;
	return 0;
}
