// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * A MAD is a burst of one packet. A directed SMP is sent anew by each node on its route, so it goes
 * to the switch's QP 0 first. Functions that lose a MAD set the cause, and return false.
 */
#include "drivers/common/fabric/transit.h"
#include "drivers/common/management/agent.h"
#include "drivers/common/management/directed.h"

#define BAD_ROUTE "its directed route is not valid"

static bool transmit(struct shca_endpoint *sender, const struct shca_mad_address *to,
		     const union shca_mad *mad, u32 length, struct shca_cause *cause);

static bool is_directed(u32 qpn, const union shca_mad *mad)
{
	return qpn == SHCA_QPT_SMI && mad->header.class == SHCA_CLASS_DIRECTED;
}

/* ---- Arrival ---- */

static struct shca_mad_address way_back(const struct shca_burst *burst,
					const struct shca_port *home)
{
	struct shca_mad_address back = { burst->av, burst->chunk.src_qpn, burst->chunk.key,
					 burst->path.pkey_index, burst->remote ? 0 : burst->from };

	back.av.dlid = burst->path.slid;
	back.av.path_bits = burst->path.path_bits;
	if (back.av.global) {
		back.av.dgid = burst->path.sgid;
		back.av.gid_index = max_t(int, shca_port_find_gid(home, &burst->av.dgid), 0);
	}
	return back;
}

/* An Ethernet port has no agents of its own. */
static bool serve(struct shca_endpoint *target, const struct shca_burst *burst, u8 arrival,
		  struct shca_cause *cause)
{
	const struct shca_mad_address back = way_back(burst, target->port);
	const struct shca_management_ops *ops = target->fabric->sw->ops;
	const union shca_mad *mad = (const void *)burst->data;
	union shca_mad response;
	struct shca_mad_call call = {
		.sw = target->fabric->sw,
		.adapter = target->adapter,
		.home = target->port,
		.arrival = arrival,
		.from = &back,
		.request = mad,
		.response = &response,
	};
	enum shca_mad_outcome outcome;

	if (burst->chunk.length < sizeof(mad->header))
		return shca_cause_set(cause, "it is too short for a MAD");
	if (shca_mad_is_smp(&mad->header) != (target->qpn == SHCA_QPT_SMI))
		return shca_cause_set(cause,
				      "subnet management is for QP 0, and no other class is");
	outcome = target->port->ethernet ? SHCA_MAD_DECLINED : shca_agents_answer(&call);
	if (outcome == SHCA_MAD_CONSUMED)
		return true;
	if (outcome == SHCA_MAD_DECLINED) {
		if (target->adapter && ops && ops->receive &&
		    ops->receive(target->adapter, target->qpn, &back, mad, burst->chunk.length))
			return true;
		if (target->port->ethernet || !shca_mad_refuse(mad, &response))
			return shca_cause_set(cause, "no agent takes the MAD");
	}
	shca_mad_originate(target, &back, &response, sizeof(response));
	return true;
}

static bool enter_switch(struct shca_endpoint *target, struct shca_burst *burst,
			 struct shca_cause *cause)
{
	const struct shca_adapter *from = shca_table_find(&target->fabric->adapters, burst->from),
				  *to;
	u8 arrival = from && shca_switch_port_of(from) ?
			     shca_switch_port_of(from)->management.number :
			     0;
	struct shca_mad_address next = { .av = burst->av };
	struct shca_switch *sw = target->fabric->sw;
	union shca_mad *mad = (void *)burst->data;
	struct shca_hop hop = { SHCA_HOP_LOCAL, 0 };

	if (is_directed(target->qpn, mad))
		hop = shca_directed_cross_switch(&mad->smp, arrival);
	if (hop.kind == SHCA_HOP_LOCAL)
		return serve(target, burst, arrival, cause);

	if (hop.kind == SHCA_HOP_LID) {
		next.av.dlid = hop.next;
		to = shca_switch_forward(sw, hop.next);
	} else {
		next.av.dlid = SHCA_PERMISSIVE_LID;
		to = hop.next <= sw->port_count ? shca_adapter_behind(&sw->ports[hop.next]) : NULL;
		if (!to)
			return shca_cause_set(cause, BAD_ROUTE);
		next.adapter = to->number;
	}
	if (from && to && shca_cables_are_cut(from, to))
		return shca_cause_set(cause, "the two adapters are cut off from each other");
	return transmit(target, &next, mad, burst->chunk.length, cause);
}

static bool arrive(struct shca_endpoint *target, struct shca_burst *burst, struct shca_cause *cause)
{
	struct shca_adapter *adapter = target->adapter;
	union shca_mad *mad = (void *)burst->data;

	if (target->qpn == SHCA_QPT_GSI && burst->chunk.key != SHCA_GSI_QKEY) {
		target->port->qkey_violations++;
		return shca_cause_set(cause, "its Q_Key is not that of QP 1");
	}
	if (!adapter)
		return enter_switch(target, burst, cause);
	if (!shca_qpn_is_management(target->qpn) || adapter->management_qps[target->qpn])
		return target->fabric->ops->deliver_mad(adapter, burst) ||
		       shca_cause_set(cause, "the peer QP did not take the MAD");
	if (is_directed(target->qpn, mad) && !shca_directed_enter_adapter(&mad->smp))
		return shca_cause_set(cause, BAD_ROUTE);
	return serve(target, burst, target->port->management.number, cause);
}

void shca_mad_receive(struct shca_task *task)
{
	struct shca_endpoint *target = container_of(task, struct shca_endpoint, requests.task);
	struct shca_burst *burst = shca_inbox_first(&target->requests);
	struct shca_cause cause = {};

	if (!shca_burst_has_arrived(burst, target, &cause) || !arrive(target, burst, &cause))
		++*(burst->remote ? &target->adapter->gateway.errors.bad_mads :
				    &target->fabric->sw->dropped_mads);
	shca_inbox_pop(target, &target->requests);
}

/* ---- Departure ---- */

static struct shca_burst *create(struct shca_endpoint *sender, const struct shca_mad_address *to,
				 const union shca_mad *mad, u32 length)
{
	const struct shca_chunk chunk = {
		.opcode = SHCA_OP_SEND,
		.mtu_shift = ilog2(SHCA_MAD_SIZE),
		.first = true,
		.last = true,
		.psn = sender->mad_psn++ & SHCA_PSN_MASK,
		.psns = 1,
		.length = length,
		.message_length = length,
		.src_qpn = sender->qpn,
		.key = to->qkey,
	};
	struct shca_av av = to->av;
	struct shca_burst *burst;

	av.port = 1;
	av.static_rate = 0;
	av.sl &= 0xf;
	av.global &= sender->qpn != SHCA_QPT_SMI;
	av.pkey_index = to->pkey_index;
	burst = shca_burst_create(sender, &av, to->qpn, sizeof(*mad));
	if (!burst)
		return NULL;
	shca_burst_set_chunk(burst, &chunk);
	memcpy(burst->data, mad, length);
	burst->remote &= !to->adapter;
	if (is_directed(sender->qpn, mad) && av.dlid == SHCA_PERMISSIVE_LID)
		burst->path.slid = SHCA_PERMISSIVE_LID;
	return burst;
}

static struct shca_endpoint *find_target(const struct shca_endpoint *sender,
					 const struct shca_mad_address *to,
					 const struct shca_av *av, struct shca_cause *cause)
{
	struct shca_adapter *adapter = shca_table_find(&sender->fabric->adapters, to->adapter);
	bool is_hop = sender->qpn == SHCA_QPT_SMI && av->dlid == SHCA_PERMISSIVE_LID;
	struct shca_switch *sw = sender->fabric->sw;
	struct shca_endpoint *target = NULL;

	if (is_hop && !sender->adapter)
		return adapter ? adapter->endpoints : sw->endpoints;
	if (is_hop || (!sender->port->ethernet && shca_port_has_lid(sw->ports, av->dlid))) {
		if (sender->adapter && !shca_switch_port_of(sender->adapter)) {
			shca_cause_set(cause, "the switch has no port for the sender's adapter");
			return NULL;
		}
		if (shca_qpn_is_management(to->qpn))
			target = &sw->endpoints[to->qpn];
	} else {
		if (!sender->port->ethernet)
			adapter = shca_route_by_lid(sender, av->dlid, cause);
		if (!adapter) {
			shca_cause_set(cause, cause->text ?: "no adapter has that GID");
			return NULL;
		}
		target = shca_endpoint_find(adapter, to->qpn);
	}
	if (!target || target->service != SHCA_SERVICE_UD) {
		shca_cause_set(cause, "the peer's node has no such UD QP");
		return NULL;
	}
	return is_hop || shca_route_check(sender, av, target, cause) ? target : NULL;
}

/* Nothing holds a MAD's sender back, so one that finds too many on their way is lost. */
static bool transmit(struct shca_endpoint *sender, const struct shca_mad_address *to,
		     const union shca_mad *mad, u32 length, struct shca_cause *cause)
{
	struct shca_burst *burst = create(sender, to, mad, length);
	struct shca_endpoint *target;
	bool is_internal;

	if (!burst)
		return shca_cause_set(cause, "the port could not send it");
	target = burst->remote ? NULL : find_target(sender, to, &burst->av, cause);
	is_internal = !sender->adapter && !(target && target->adapter);

	if (is_internal || !(burst->remote || shca_takes_wire(sender, &burst->av, target))) {
		if (target &&
		    (is_internal || shca_route_passes(sender->adapter, target, 1, cause))) {
			shca_path_arrive(&burst->path, target, burst->av.dlid, burst->pkey);
			arrive(target, burst, cause);
		}
	} else if (burst->share && burst->share->bytes_in_flight > SHCA_WIRE_SHARE) {
		shca_cause_set(cause, "too many MADs are on their way");
	} else {
		shca_transit_send(burst, sender, target, shca_backend_now(), cause);
		return !cause->text;
	}
	shca_burst_destroy(sender->fabric, burst);
	return !cause->text;
}

static bool can_send(const struct shca_endpoint *sender, const struct shca_mad_address *to,
		     u32 length)
{
	const struct shca_port *port = sender->port;

	return length <= SHCA_MAD_SIZE && to->pkey_index < port->pkey_table_length &&
	       (sender->qpn == SHCA_QPT_SMI) == (to->qpn == SHCA_QPT_SMI) &&
	       (!to->av.global || to->av.gid_index < port->gid_table_length) &&
	       (!port->ethernet || (to->av.global && sender->qpn == SHCA_QPT_GSI));
}

static bool starts_directed(const struct shca_endpoint *sender, const union shca_mad *mad)
{
	return sender->qpn == SHCA_QPT_SMI && shca_directed_starts_here(&mad->smp);
}

bool shca_mad_transmit(struct shca_endpoint *sender, const struct shca_mad_address *to,
		       const union shca_mad *mad, u32 length, struct shca_cause *cause)
{
	static const struct shca_mad_address neighbour = { .av.dlid = SHCA_PERMISSIVE_LID };

	if (!can_send(sender, to, length))
		shca_cause_set(cause, "it is not a MAD that this QP can send");
	else if (transmit(sender, starts_directed(sender, mad) ? &neighbour : to, mad, length,
			  cause))
		return true;
	sender->fabric->sw->dropped_mads++;
	return false;
}

/* It needs no link, so that a port whose link is down can be managed. */
static bool loop_back(struct shca_endpoint *sender, const union shca_mad *mad, u32 length)
{
	static const struct shca_mad_address self = { .av.dlid = SHCA_PERMISSIVE_LID };
	struct shca_burst *burst = create(sender, &self, mad, length);
	bool arrives = burst && arrive(sender, burst, &(struct shca_cause){});

	if (burst)
		shca_burst_destroy(sender->fabric, burst);
	return arrives;
}

void shca_mad_originate(struct shca_endpoint *sender, const struct shca_mad_address *to,
			union shca_mad *mad, u32 length)
{
	struct shca_hop hop = { SHCA_HOP_LID, 0 };

	if (sender->adapter && starts_directed(sender, mad))
		hop = shca_directed_leave_adapter(&mad->smp);
	if (hop.kind == SHCA_HOP_PORT || hop.kind == SHCA_HOP_LID)
		shca_mad_transmit(sender, to, mad, length, &(struct shca_cause){});
	else if (hop.kind == SHCA_HOP_DISCARD || !loop_back(sender, mad, length))
		sender->fabric->sw->dropped_mads++;
}

int shca_mad_send(struct shca_adapter *adapter, u32 qpn, const struct shca_mad_address *to,
		  const void *bytes, u32 length)
{
	struct shca_mad_address address = *to;
	union shca_mad mad = {};

	if (!shca_qpn_is_management(qpn) || !can_send(&adapter->endpoints[qpn], to, length) ||
	    length < sizeof(mad.header))
		return -EINVAL;
	memcpy(&mad, bytes, length);
	if (to->qkey & SHCA_QKEY_OWN)
		address.qkey = SHCA_GSI_QKEY;
	shca_mad_originate(&adapter->endpoints[qpn], &address, &mad,
			   qpn == SHCA_QPT_SMI ? sizeof(mad) : length);
	return 0;
}
