// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The adapters, the agenda that they share, and the way from one QP to another. */
#include "drivers/common/cable.h"
#include "drivers/common/gateway.h"
#include "drivers/common/internal.h"
#include "drivers/common/qos/lanes.h"
#include "drivers/common/subnet/link.h"
#include "drivers/common/subnet/partition.h"

#define TASKS_PER_RUN 16
#define SEGMENT_GROWTH_LIMIT (64U << 20)

struct shca_fabric *shca_fabric_create(u16 stage_buffers)
{
	struct shca_fabric *fabric = shca_zalloc(sizeof(*fabric));

	if (!fabric)
		return NULL;
	fabric->stage_buffers = stage_buffers;
	INIT_LIST_HEAD(&fabric->groups);
	INIT_LIST_HEAD(&fabric->detours);
	shca_wire_init(&fabric->wire);
	shca_turns_init(&fabric->turns);
	fabric->segment_growth_limit = SEGMENT_GROWTH_LIMIT;
	fabric->scratch = shca_zalloc(sizeof(*fabric->scratch));
	fabric->sw = shca_switch_create(fabric);
	if (!fabric->scratch || !fabric->sw) {
		shca_fabric_destroy(fabric);
		return NULL;
	}
	return fabric;
}

void shca_fabric_destroy(struct shca_fabric *fabric)
{
	shca_switch_destroy(fabric->sw);
	shca_free(fabric->scratch);
	shca_free(fabric);
}

u64 shca_fabric_run(struct shca_fabric *fabric)
{
	u64 start = shca_host_now(), now = start;

	for (int i = 0; i < TASKS_PER_RUN && now - start <= SHCA_TIME_SLICE; i++) {
		struct shca_task *task = shca_turns_take(&fabric->turns, &fabric->agenda, now);

		if (!task)
			break;
		task->run(task);
		now = shca_host_now();
	}
	return shca_fabric_due(fabric);
}

u64 shca_fabric_due(const struct shca_fabric *fabric)
{
	const struct shca_task *task = shca_turns_peek(&fabric->turns) ?: fabric->agenda.first;

	return task ? task->due : SHCA_NEVER;
}

void shca_schedule(struct shca_context *context, struct shca_task *task, u64 delay)
{
	shca_agenda_schedule(&shca_fabric_of(context)->agenda, task, shca_host_now() + delay);
}

void shca_cancel(struct shca_context *context, struct shca_task *task)
{
	shca_agenda_cancel(&shca_fabric_of(context)->agenda, task);
}

static void init_adapter(struct shca_adapter *adapter, struct shca_fabric *fabric, u32 number,
			 __be64 guid)
{
	adapter->fabric = fabric;
	adapter->number = number;
	adapter->guid = guid;
	shca_port_init(&adapter->port, fabric->sw, 1, guid);
	adapter->port.gid_table_length = SHCA_GID_TABLE_LENGTH;
	adapter->port.cap_mask |= SHCA_PORT_CLIENT_REREGISTER;
	INIT_LIST_HEAD(&adapter->contexts);
	shca_gateway_init(adapter);
	shca_switch_connect(adapter);
	shca_cable_init(adapter);
	shca_lanes_recount(fabric);
}

int shca_adapter_create(struct shca_fabric *fabric, struct shca_adapter **created)
{
	struct shca_adapter *adapter = shca_zalloc(sizeof(*adapter));
	u32 lid;

	if (!adapter ||
	    shca_table_add(&fabric->adapters, 1, SHCA_FIRST_MULTICAST_LID, adapter, &lid)) {
		shca_free(adapter);
		return -ENOMEM;
	}
	init_adapter(adapter, fabric, lid, cpu_to_be64((u64)SHCA_VENDOR_ID << 40 | lid));
	*created = adapter;
	return 0;
}

int shca_adapter_create_at(struct shca_fabric *fabric, u32 number, __be64 guid,
			   struct shca_adapter **created)
{
	struct shca_adapter *adapter = shca_zalloc(sizeof(*adapter));

	if (!adapter || shca_table_insert(&fabric->adapters, number, adapter)) {
		shca_free(adapter);
		return -ENOMEM;
	}
	init_adapter(adapter, fabric, number, guid);
	*created = adapter;
	return 0;
}

void shca_adapter_destroy(struct shca_adapter *adapter)
{
	shca_cable_uninit(adapter);
	shca_table_remove(&adapter->fabric->adapters, adapter->number);
	shca_switch_disconnect(adapter);
	shca_lanes_recount(adapter->fabric);
	shca_free(adapter);
}

void shca_adapter_use_ethernet(struct shca_adapter *adapter)
{
	struct shca_port *port = &adapter->port;

	shca_switch_disconnect(adapter);
	port->ethernet = true;
	port->lid = 0;
	port->cap_mask = SHCA_PORT_CM | SHCA_PORT_IP_BASED_GIDS;
	port->pkey_table_length = 1;
	port->gid_table_length = SHCA_ROCE_GID_TABLE_LENGTH;
	port->gids[1] = port->gids[0];
	port->link_downs = 0;
	port->vl_cap = port->management.operational_vls = SHCA_ONE_LANE;
	adapter->cable.in.arbiter = NULL;
	shca_lanes_recount(adapter->fabric);
	shca_link_train(adapter);
}

void shca_adapter_set_gid(struct shca_adapter *adapter, u32 index, const struct shca_gid *gid)
{
	struct shca_gid *entry = &adapter->port.gids[index];
	bool withdraws = !shca_gid_is_empty(entry) && !shca_gid_equal(entry, gid);
	struct shca_qp *qp;
	u32 qpn;

	*entry = *gid;
	if (!withdraws)
		return;
	/* Links are routed when they are made, so all must be made again. */
	shca_table_for_each(&adapter->fabric->qps, qpn, qp)
		if (shca_qp_context(qp)->adapter == adapter)
			shca_qp_changed(qp);
}

int shca_port_find_gid(const struct shca_port *port, const struct shca_gid *gid)
{
	if (shca_gid_is_empty(gid))
		return -ENOENT;
	for (int i = 0; i < port->gid_table_length; i++)
		if (shca_gid_equal(gid, &port->gids[i]))
			return i;
	return -ENOENT;
}

static const struct shca_port *port_of(const struct shca_qp *qp)
{
	return &shca_qp_context(qp)->adapter->port;
}

bool shca_port_can_send(const struct shca_port *port, const struct shca_av *av)
{
	return shca_av_is_valid(av, SHCA_PORTS, port->gid_table_length, port->ethernet) &&
	       (!av->global ||
		shca_av_suits_source(av, &port->gids[av->gid_index], port->ethernet));
}

/* Blames a packet's loss on the way from "sender", and returns false. */
#define lost(sender, kind) (shca_blame(shca_qp_context(sender), kind), false)
#define lost_with(owner, kind, ...) \
	(shca_blame_with(shca_qp_context(owner), kind, __VA_ARGS__), false)

/* Whether a vector of "from" leads to the port of "to". It is the peer's if the way is "back". */
static bool addresses(const struct shca_qp *from, const struct shca_av *av,
		      const struct shca_qp *to, bool back)
{
	const struct shca_port *port = port_of(to);

	if (!port->ethernet && !shca_port_has_lid(port, av->dlid))
		return lost_with(from,
				 back ? "the peer QP answers to another LID" :
					"the peer QP is on an adapter with another LID",
				 "dlid is %u, not %u", av->dlid, port->lid);
	if (!port->ethernet && shca_switch_reach(shca_qp_context(from)->adapter, av->dlid) !=
				       shca_qp_context(to)->adapter)
		return lost_with(from,
				 back ? "the switch has no route back to the sender's LID" :
					"the switch has no route to that LID",
				 "dlid %u", av->dlid);
	if (av->global ? shca_port_find_gid(port, &av->dgid) < 0 : port->ethernet)
		return lost_with(
			from,
			back ? "the peer QP answers to a GID that the sender's port lacks" :
			       "the peer's port does not have that GID",
			"dgid " SHCA_GID_FORMAT, SHCA_GID_ARGS(&av->dgid));
	return true;
}

static bool can_leave(const struct shca_qp *sender, const struct shca_av *av)
{
	return shca_port_can_send(port_of(sender), av) ||
	       lost_with(sender, "the source GID has gone", "sgid_index %u", av->gid_index);
}

static bool share_partition(const struct shca_qp *a, const struct shca_av *av,
			    const struct shca_qp *b)
{
	const struct shca_passage passage = {
		.from = &shca_qp_context(a)->adapter->port,
		.to = &shca_qp_context(b)->adapter->port,
		.pkey = port_of(a)->pkeys[a->qpn == SHCA_QPT_GSI ?
						  av->pkey_index % SHCA_PKEY_TABLE_LENGTH :
						  a->attr.pkey_index],
		.src_qpn = a->qpn,
		.dest_qpn = b->qpn,
		.sl = av->sl & 0xf,
		.counts = !shca_fabric_of(shca_qp_context(a))->scratch->only_looking,
	};
	u16 own = passage.to->pkeys[b->attr.pkey_index];
	const char *objection = shca_partition_objection(&passage, own);

	return !objection || lost_with(b, objection, "0x%x and 0x%x", passage.pkey, own);
}

bool shca_qp_is_receiving(const struct shca_qp *qp)
{
	if (shca_qp_context(qp)->closing)
		return lost(qp, "the peer has closed its device");
	switch (qp->attr.state) {
	case SHCA_QPS_RESET:
		return lost(qp, "the peer QP is in RESET, not yet in RTR");
	case SHCA_QPS_INIT:
		return lost(qp, "the peer QP is in INIT, not yet in RTR");
	case SHCA_QPS_ERR:
		return lost(qp, "the peer QP is in ERR");
	default:
		return true;
	}
}

static bool is_connected_to(const struct shca_qp *qp, const struct shca_qp *sender)
{
	if (qp->attr.dest_qpn != sender->qpn)
		return lost_with(qp, "the peer QP is connected to another QP",
				 "its dest_qp_num is %u", qp->attr.dest_qpn);
	return addresses(qp, &qp->attr.av, sender, true);
}

static bool may_talk(const struct shca_qp *a, const struct shca_qp *b)
{
	if (a->qpn == SHCA_QPT_SMI || b->qpn == SHCA_QPT_SMI)
		return a->qpn == b->qpn || lost(a, "QP 0 talks only to QP 0");
	if (a->type != b->type || a->xrc_initiator != !!b->xrcd || b->xrc_initiator)
		return lost_with(b, "the peer QP is of another type", "%s",
				 shca_qp_type_name(shca_qp_full_type(b)));
	return true;
}

static const char *why_unreachable(const struct shca_fabric *fabric, u16 lid)
{
	const struct shca_adapter *adapter;
	u32 number;

	shca_table_for_each(&fabric->adapters, number, adapter)
		if (shca_port_has_lid(&adapter->port, lid))
			return shca_cable_is_up(adapter) ? "the switch has no route to that LID" :
							   "the receiver's link is down";
	return "no adapter has that LID";
}

/* Ethernet has no LIDs: the QP's number finds it, and the caller checks that it has the GID. */
static struct shca_qp *find_addressee(const struct shca_context *context, u16 lid, u32 qpn)
{
	struct shca_adapter *source = context->adapter;
	const struct shca_adapter *adapter =
		source->port.ethernet ? source : shca_switch_reach(source, lid);
	struct shca_qp *qp = adapter ? shca_adapter_qp(adapter, qpn) : NULL;

	if (!adapter)
		shca_blame_with(context, why_unreachable(source->fabric, lid), "dlid %u", lid);
	else if (!qp)
		shca_blame(
			context,
			"the peer QP does not exist: it was destroyed, its process has ended, or the number is wrong");
	return qp;
}

static enum shca_network network_of(const struct shca_port *port, const struct shca_av *av)
{
	if (!port->ethernet || !shca_gid_index_is_roce_v2(av->gid_index))
		return SHCA_NETWORK_GRH;
	return shca_gid_is_ipv4(&port->gids[av->gid_index]) && shca_gid_is_ipv4(&av->dgid) ?
		       SHCA_NETWORK_IPV4 :
		       SHCA_NETWORK_IPV6;
}

struct shca_path shca_path_from(const struct shca_qp *sender, const struct shca_av *av)
{
	const struct shca_port *port = port_of(sender);
	enum shca_network network = network_of(port, av);

	return (struct shca_path){
		.sgid = port->gids[av->global ? av->gid_index : 0],
		.slid = port->ethernet ? 0 : shca_port_source_lid(port, av->path_bits),
		.sl = port->ethernet ? network : av->sl & 0xf,
		.network = network,
	};
}

static struct shca_path path_between(const struct shca_qp *sender, const struct shca_av *av,
				     const struct shca_qp *qp)
{
	struct shca_path path = shca_path_from(sender, av);

	path.pkey_index = qp->attr.pkey_index;
	path.path_bits = shca_port_path_bits(port_of(qp), av->dlid);
	return path;
}

/* An adapter gives its own members a copy, whatever the switch does. */
static bool is_replicated(const struct shca_qp *sender, const struct shca_av *av,
			  const struct shca_qp *member)
{
	return port_of(sender) == port_of(member) ||
	       shca_switch_replicates(shca_qp_context(member)->adapter, av->dlid) ||
	       lost_with(sender, "the member's port has not joined the group at the subnet manager",
			 "LID 0x%x", av->dlid);
}

bool shca_route_to_member(const struct shca_qp *sender, const struct shca_av *av,
			  const struct shca_qp *member, struct shca_path *path)
{
	if (!may_talk(sender, member) || !shca_qp_is_receiving(member) || !can_leave(sender, av) ||
	    !is_replicated(sender, av, member) || !share_partition(sender, av, member))
		return false;
	*path = path_between(sender, av, member);
	return true;
}

/* A number on another host says nothing of the QP that has it here. */
static bool leaves_fabric(const struct shca_qp *sender, const struct shca_av *av)
{
	if (shca_goes_to_remote(sender, av)) {
		can_leave(sender, av);
		return true;
	}
	if (!av->global || shca_gid_index_is_roce_v2(av->gid_index) ||
	    !shca_gid_is_remote(shca_qp_context(sender)->adapter, &av->dgid))
		return false;
	shca_blame_with(shca_qp_context(sender),
			"only a RoCE v2 GID, at an odd index, reaches other hosts",
			"sgid_index is %u", av->gid_index);
	return true;
}

struct shca_qp *shca_route(const struct shca_qp *sender, const struct shca_av *ud_av, u32 ud_qpn,
			   struct shca_path *path)
{
	bool connected = sender->type != SHCA_QPT_UD;
	const struct shca_av *av = connected ? &sender->attr.av : ud_av;
	struct shca_qp *qp;

	if (leaves_fabric(sender, av))
		return NULL;
	qp = find_addressee(shca_qp_context(sender), av->dlid,
			    connected ? sender->attr.dest_qpn : ud_qpn);
	if (!qp || !may_talk(sender, qp) || !shca_qp_is_receiving(qp) || !can_leave(sender, av) ||
	    !addresses(sender, av, qp, false) || !share_partition(sender, av, qp))
		return NULL;
	if (connected && !is_connected_to(qp, sender))
		return NULL;

	*path = path_between(sender, av, qp);
	return qp;
}

struct shca_qp *shca_look_up_route(const struct shca_qp *sender, const struct shca_av *ud_av,
				   u32 ud_qpn, struct shca_path *path)
{
	struct shca_scratch *scratch = shca_fabric_of(shca_qp_context(sender))->scratch;
	struct shca_qp *qp;

	scratch->only_looking = true;
	qp = shca_route(sender, ud_av, ud_qpn, path);
	scratch->only_looking = false;
	return qp;
}
