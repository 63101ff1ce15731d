// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* A MAD's way from a port to its addressee. Functions return why it was lost, or NULL. */
#include "drivers/common/management/datagram.h"

#include "drivers/common/engine/internal.h"
#include "drivers/common/fabric/cable.h"
#include "drivers/common/fabric/link.h"
#include "drivers/common/fabric/partition.h"
#include "drivers/common/fabric/route.h"
#include "drivers/common/management/agent.h"
#include "drivers/common/management/directed.h"
#include "drivers/common/verbs/log.h"

#define BAD_ROUTE "its directed route is not valid"

struct datagram {
	struct shca_switch *sw;
	struct shca_port *source; /* an adapter's, or the switch's port 0 */
	u16 slid, pkey;
	u32 src_qpn;
	struct shca_mad_address to;
	union shca_mad *mad; /* its first bytes, padded with zeroes */
	const void *bytes; /* all of it, which is "mad" unless it is longer */
	u32 length;
};

static bool is_smp(const struct datagram *datagram)
{
	return datagram->src_qpn == SHCA_QPT_SMI;
}

static bool is_directed(const struct datagram *datagram)
{
	return is_smp(datagram) && datagram->mad->header.class == SHCA_CLASS_DIRECTED;
}

static bool link_carries(const struct shca_adapter *adapter, const struct datagram *datagram)
{
	return is_smp(datagram) ? shca_cable_is_up(adapter) : shca_link_is_active(adapter);
}

/* From here on, and in the way back that its addressee is given, no LID counts. */
static void direct(struct datagram *datagram)
{
	datagram->slid = datagram->to.av.dlid = SHCA_PERMISSIVE_LID;
}

static struct shca_mad_address way_back(const struct datagram *datagram,
					const struct shca_port *home, u16 pkey_index)
{
	const struct shca_av *av = &datagram->to.av;
	struct shca_mad_address back = { *av, datagram->src_qpn, datagram->to.qkey, pkey_index };

	back.av.dlid = datagram->slid;
	back.av.path_bits = shca_port_path_bits(home, av->dlid);
	if (av->global) {
		back.av.dgid = datagram->source->gids[av->gid_index];
		back.av.gid_index = max_t(int, shca_port_find_gid(home, &av->dgid), 0);
	}
	return back;
}

/* "qp" is NULL for QP 0 and QP 1, which take any key of the port's table. */
static const char *check_keys(const struct datagram *datagram, struct shca_port *home,
			      const struct shca_qp *qp, u16 *pkey_index)
{
	const struct shca_passage passage = {
		.from = datagram->source,
		.to = home,
		.pkey = datagram->pkey,
		.src_qpn = datagram->src_qpn,
		.dest_qpn = datagram->to.qpn,
		.sl = datagram->to.av.sl,
		.counts = true,
	};
	const char *reason;

	*pkey_index = 0;
	if (is_smp(datagram))
		return NULL;
	*pkey_index = qp ? qp->attr.pkey_index :
			   max_t(int, shca_port_match_pkey(home, datagram->pkey), 0);
	reason = shca_partition_drop_reason(&passage, home->pkeys[*pkey_index]);
	if (reason || qp || datagram->to.qkey == SHCA_GSI_QKEY)
		return reason;
	home->qkey_violations++;
	return "its Q_Key is not that of QP 1";
}

static const char *give_to_qp(const struct datagram *datagram, struct shca_qp *qp,
			      const struct shca_mad_address *back)
{
	const struct shca_origin origin = {};
	const struct shca_span span = shca_plain_span(datagram->bytes, datagram->length);
	const struct shca_path path = {
		.sgid = back->av.dgid,
		.slid = datagram->slid,
		.sl = back->av.sl,
		.path_bits = back->av.path_bits,
		.pkey_index = back->pkey_index,
	};
	const struct shca_chunk chunk = {
		.opcode = SHCA_OP_SEND,
		.mtu_shift = qp->requester.mtu_shift,
		.first = true,
		.last = true,
		.psns = 1,
		.length = span.length,
		.message_length = span.length,
		.src_qpn = datagram->src_qpn,
		.key = is_smp(datagram) ? qp->attr.qkey : datagram->to.qkey,
		.av = &datagram->to.av,
		.path = &path,
		.spans = &span,
	};
	struct shca_cause cause = {};
	struct shca_chunk answer;

	if (qp->type != SHCA_QPT_UD || datagram->length > SHCA_MAD_SIZE ||
	    !shca_qp_is_receiving(qp, NULL) ||
	    shca_qp_deliver(qp, &origin, &chunk, &answer, &cause) != SHCA_ACK)
		return "the peer QP did not take the MAD";
	return NULL;
}

static bool host_takes(const struct datagram *datagram, const struct shca_mad_call *call)
{
	const struct shca_management_ops *ops = datagram->sw->ops;

	return call->adapter && ops && ops->receive &&
	       ops->receive(call->adapter, datagram->to.qpn, call->from, datagram->bytes,
			    datagram->length);
}

static const char *serve(const struct datagram *datagram, struct shca_port *home, u8 arrival,
			 const struct shca_mad_address *back)
{
	union shca_mad response;
	struct shca_mad_call call = {
		.sw = datagram->sw,
		.adapter = shca_port_adapter(datagram->sw, home),
		.home = home,
		.arrival = arrival,
		.from = back,
		.request = datagram->mad,
		.response = &response,
	};
	enum shca_mad_outcome outcome;

	if (datagram->length < sizeof(struct shca_mad_header))
		return "it is too short for a MAD";
	if (shca_mad_is_smp(&datagram->mad->header) != is_smp(datagram))
		return "subnet management is for QP 0, and no other class is";
	outcome = shca_agents_answer(&call);
	if (outcome == SHCA_MAD_CONSUMED ||
	    (outcome == SHCA_MAD_DECLINED && host_takes(datagram, &call)))
		return NULL;
	if (outcome == SHCA_MAD_DECLINED && !shca_mad_refuse(datagram->mad, &response))
		return "no agent takes the MAD";
	shca_datagram_originate(datagram->sw, home, datagram->to.qpn, back, &response);
	return NULL;
}

static const char *end_at_switch(const struct datagram *datagram, u8 arrival)
{
	struct shca_port *home = &datagram->sw->ports[0];
	struct shca_mad_address back;
	const char *reason;
	u16 pkey_index;

	if (!shca_qpn_is_management(datagram->to.qpn))
		return "the switch has no such QP";
	reason = check_keys(datagram, home, NULL, &pkey_index);
	back = way_back(datagram, home, pkey_index);
	return reason ?: serve(datagram, home, arrival, &back);
}

static const char *enter_adapter(const struct datagram *datagram, struct shca_adapter *adapter)
{
	struct shca_qp *qp = shca_adapter_qp(adapter, datagram->to.qpn);
	bool is_special = shca_qpn_is_management(datagram->to.qpn);
	const struct shca_av *av = &datagram->to.av;
	struct shca_port *home = &adapter->port;
	struct shca_mad_address back;
	const char *reason;
	u16 pkey_index;

	if (!is_special && (!qp || shca_qp_context(qp)->adapter != adapter))
		return "the peer's adapter has no such QP";
	if (av->global && shca_port_find_gid(home, &av->dgid) < 0)
		return "the peer's port does not have that GID";
	reason = check_keys(datagram, home, is_special ? NULL : qp, &pkey_index);
	if (reason)
		return reason;
	back = way_back(datagram, home, pkey_index);
	if (qp)
		return give_to_qp(datagram, qp, &back);
	if (is_directed(datagram) && !shca_directed_enter_adapter(&datagram->mad->smp))
		return BAD_ROUTE;
	return serve(datagram, home, home->management.number, &back);
}

static const char *leave_switch(const struct datagram *datagram, struct shca_adapter *to)
{
	const struct shca_adapter *from = shca_port_adapter(datagram->sw, datagram->source);

	if (!to || !link_carries(to, datagram))
		return "the receiver's link is not active";
	if (from && shca_cables_are_cut(from, to))
		return "the two adapters are cut off from each other";
	return enter_adapter(datagram, to);
}

static const char *forward(const struct datagram *datagram, u8 arrival)
{
	u16 dlid = datagram->to.av.dlid;
	struct shca_adapter *to = shca_switch_forward(datagram->sw, dlid);

	if (to && shca_port_has_lid(&to->port, dlid))
		return leave_switch(datagram, to);
	datagram->sw->ports[arrival].management.relay_errors++;
	return "the switch has no route to that LID";
}

static bool is_for_switch(const struct datagram *datagram)
{
	u16 dlid = datagram->to.av.dlid;

	return dlid == SHCA_PERMISSIVE_LID ? is_smp(datagram) :
					     shca_port_has_lid(&datagram->sw->ports[0], dlid);
}

static const char *cross_switch(struct datagram *datagram, u8 arrival)
{
	struct shca_switch *sw = datagram->sw;
	struct shca_hop hop;

	if (!is_for_switch(datagram))
		return forward(datagram, arrival);
	if (!is_directed(datagram))
		return end_at_switch(datagram, arrival);

	hop = shca_directed_cross_switch(&datagram->mad->smp, arrival);
	if (hop.kind == SHCA_HOP_DISCARD ||
	    (hop.kind == SHCA_HOP_PORT && hop.next > sw->port_count))
		return BAD_ROUTE;
	if (hop.kind == SHCA_HOP_PORT) {
		direct(datagram);
		return leave_switch(datagram, shca_adapter_behind(&sw->ports[hop.next]));
	}
	if (hop.kind == SHCA_HOP_LID) {
		datagram->slid = sw->ports[0].lid;
		datagram->to.av.dlid = hop.next;
		if (!is_for_switch(datagram))
			return forward(datagram, arrival);
	}
	return end_at_switch(datagram, arrival);
}

static const char *leave_adapter(struct datagram *datagram, struct shca_adapter *adapter)
{
	const struct shca_port *far_end = shca_switch_port_of(adapter);

	if (is_smp(datagram) && shca_directed_starts_here(&datagram->mad->smp))
		direct(datagram);
	if (!link_carries(adapter, datagram))
		return "the sender's link is not active";
	if (shca_port_has_lid(&adapter->port, datagram->to.av.dlid))
		return enter_adapter(datagram, adapter);
	if (!far_end)
		return "the switch has no port for the sender's adapter";
	return cross_switch(datagram, far_end->management.number);
}

/* With the adapter's own part of directed routing, which the backend of a QP 0 does itself. */
static const char *start_at_adapter(struct datagram *datagram, struct shca_adapter *adapter)
{
	struct shca_hop hop;

	if (!is_smp(datagram) || !shca_directed_starts_here(&datagram->mad->smp))
		return leave_adapter(datagram, adapter);
	hop = shca_directed_leave_adapter(&datagram->mad->smp);
	if (hop.kind == SHCA_HOP_DISCARD)
		return BAD_ROUTE;
	direct(datagram);
	return hop.kind == SHCA_HOP_LOCAL ? enter_adapter(datagram, adapter) :
					    leave_adapter(datagram, adapter);
}

static struct datagram address(struct shca_switch *sw, struct shca_port *source, u32 qpn,
			       const struct shca_mad_address *to, union shca_mad *mad)
{
	struct datagram datagram = {
		.sw = sw,
		.source = source,
		.slid = shca_port_source_lid(source, to->av.path_bits),
		.pkey = source->pkeys[to->pkey_index],
		.src_qpn = qpn,
		.to = *to,
		.mad = mad,
		.bytes = mad,
		.length = sizeof(*mad),
	};

	datagram.to.av.sl &= 0xf;
	datagram.to.av.global &= qpn != SHCA_QPT_SMI;
	return datagram;
}

static bool can_send(const struct shca_port *port, u32 qpn, const struct shca_mad_address *to)
{
	return !port->ethernet && to->pkey_index < port->pkey_table_length &&
	       (qpn == SHCA_QPT_SMI) == (to->qpn == SHCA_QPT_SMI) &&
	       (!to->av.global || to->av.gid_index < port->gid_table_length);
}

void shca_datagram_originate(struct shca_switch *sw, struct shca_port *home, u32 qpn,
			     const struct shca_mad_address *to, union shca_mad *mad)
{
	struct shca_adapter *adapter = shca_port_adapter(sw, home);
	struct datagram datagram = address(sw, home, qpn, to, mad);

	if (!adapter && is_smp(&datagram) && shca_directed_starts_here(&mad->smp))
		direct(&datagram);
	if (adapter ? start_at_adapter(&datagram, adapter) : cross_switch(&datagram, 0))
		sw->dropped_mads++;
}

int shca_mad_send(struct shca_adapter *adapter, u32 qpn, const struct shca_mad_address *to,
		  const void *bytes, u32 length)
{
	struct shca_switch *sw = adapter->fabric->sw;
	union shca_mad mad = {};
	struct datagram datagram;

	if (!shca_qpn_is_management(qpn) || !can_send(&adapter->port, qpn, to) ||
	    length < sizeof(mad.header) || (qpn == SHCA_QPT_SMI && length > sizeof(mad)))
		return -EINVAL;
	memcpy(&mad, bytes, min_t(u32, length, sizeof(mad)));
	datagram = address(sw, &adapter->port, qpn, to, &mad);
	if (!is_smp(&datagram)) {
		datagram.bytes = bytes;
		datagram.length = length;
	}
	if (to->qkey & SHCA_QKEY_OWN)
		datagram.to.qkey = SHCA_GSI_QKEY;
	if (start_at_adapter(&datagram, adapter))
		sw->dropped_mads++;
	return 0;
}

bool shca_datagram_is_management(const struct shca_qp *sender, const struct shca_send_wqe *wqe)
{
	return sender->type == SHCA_QPT_UD && !shca_qp_context(sender)->adapter->port.ethernet &&
	       !shca_is_multicast(sender, &wqe->av) &&
	       (shca_qpn_is_management(sender->qpn) ||
		(wqe->dest_qpn & SHCA_QPN_MASK) == SHCA_QPT_GSI);
}

enum shca_verdict shca_datagram_post(struct shca_qp *sender, const struct shca_send_wqe *wqe,
				     const struct shca_chunk *chunk, struct shca_cause *cause)
{
	struct shca_adapter *adapter = shca_qp_context(sender)->adapter;

	const struct shca_mad_address to = {
		.av = wqe->av,
		.qpn = wqe->dest_qpn & SHCA_QPN_MASK,
		.qkey = chunk->key,
		.pkey_index =
			sender->qpn == SHCA_QPT_GSI ? wqe->av.pkey_index : sender->attr.pkey_index,
	};
	const char *loss = "it is not a MAD that this QP can send";
	union shca_mad mad = {};

	if (chunk->length <= sizeof(mad) && can_send(&adapter->port, sender->qpn, &to)) {
		const struct shca_span span = shca_plain_span(&mad, chunk->length);
		struct datagram datagram =
			address(adapter->fabric->sw, &adapter->port, sender->qpn, &to, &mad);

		if (shca_copy(NULL, &span, 0, chunk->spans, 0, span.length, chunk->scattered,
			      false))
			return shca_copy_verdict(SHCA_COPY_BAD_SOURCE, true, cause);
		datagram.length = span.length;
		loss = leave_adapter(&datagram, adapter);
	}
	shca_cause_set(cause, loss);
	adapter->fabric->sw->dropped_mads += !!loss;
	return loss ? SHCA_DROPPED : SHCA_ACK;
}
