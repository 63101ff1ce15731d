// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* A burst's way from its sender to the switch: when it may leave, and what becomes of it. */
#include "drivers/common/fabric/transit.h"

#include "drivers/common/fabric/lanes.h"
#include "drivers/common/fabric/pace.h"
#include "drivers/common/verbs/log.h"

/* A burst keeps a pipe for no longer, unless one packet does. */
#define BURST_TIME (100 * SHCA_MICROSECOND)

/* A backend that runs late makes up for this much, by sending bursts that are dated back. */
#define CATCH_UP (20 * SHCA_MILLISECOND)

#define ROOM_INTERVAL SHCA_MILLISECOND

static struct shca_adapter *adapter_of(const struct shca_qp *qp)
{
	return qp ? shca_qp_context(qp)->adapter : NULL;
}

static bool vector_needs_wire(const struct shca_qp *sender, const struct shca_av *av,
			      const struct shca_qp *target)
{
	return shca_static_rate(adapter_of(sender), av) ||
	       shca_lanes_may_discard(sender, av, target);
}

bool shca_needs_wire(const struct shca_qp *sender, const struct shca_av *av,
		     const struct shca_qp *target)
{
	const struct shca_adapter *from = adapter_of(sender);

	if (sender->endpoint.remote || !list_empty(&from->fabric->wire.taps) ||
	    shca_cable_is_shaped(from) || vector_needs_wire(sender, av, target))
		return true;
	/* Answers go by the responder's vector. */
	return target && (shca_cable_is_shaped(adapter_of(target)) ||
			  (target->type == SHCA_QPT_RC &&
			   vector_needs_wire(target, &target->attr.av, sender)));
}

bool shca_takes_wire(const struct shca_qp *sender, const struct shca_av *av,
		     const struct shca_qp *target)
{
	const struct shca_inbox *inbox = target ? &target->endpoint.requests : NULL;

	return shca_needs_wire(sender, av, target) ||
	       (inbox && (!list_empty(&inbox->held) ||
			  shca_inbox_has_arrival_by(inbox, sender->endpoint.last_arrival)));
}

bool shca_multicast_needs_wire(const struct shca_qp *sender, const struct shca_av *av)
{
	return shca_needs_wire(sender, av, NULL) || adapter_of(sender)->fabric->wire.shaped_cables;
}

bool shca_transit_passes(const struct shca_qp *sender, const struct shca_qp *target, u32 packets,
			 struct shca_cause *cause)
{
	struct shca_adapter *from = adapter_of(sender), *to = adapter_of(target);

	if (shca_cables_pass(from, to, packets))
		return true;
	return shca_cause_set(cause, shca_cables_drop_reason(from, to));
}

struct shca_qp *shca_wire_peer(const struct shca_qp *qp)
{
	struct shca_qp *peer = shca_table_find(&adapter_of(qp)->fabric->qps, qp->attr.dest_qpn);

	if (qp->endpoint.remote || qp->type != SHCA_QPT_RC)
		return NULL;
	return peer && peer->type == SHCA_QPT_RC && peer->attr.dest_qpn == qp->qpn ? peer : NULL;
}

/* The lower of the rates on the way, or 0 if there is none. */
static u64 bottleneck(const struct shca_adapter *from, const struct shca_adapter *to)
{
	u64 outward = from->cable.shape.rate, inward = to ? to->cable.shape.rate : 0;

	return outward && inward ? min_t(u64, outward, inward) : outward ?: inward;
}

u32 shca_burst_limit(const struct shca_qp *sender, const struct shca_qp *target, u8 mtu_shift)
{
	u64 rate = bottleneck(adapter_of(sender), adapter_of(target));
	u64 bytes = min_t(u64, rate ? rate / 8 / (SHCA_SECOND / BURST_TIME) : U64_MAX,
			  SHCA_DRIVER_CHUNK);

	return min_t(u32, bytes >> mtu_shift ?: 1, SHCA_BURST_MAX_PACKETS);
}

/* An empty inbox takes a burst in any case, so that no flow is shut out by others. */
static enum shca_stall lack_of_room(const struct shca_wire *wire, const struct shca_inbox *inbox)
{
	const struct shca_tap *tap;

	list_for_each_entry(tap, &wire->taps, in_wire)
		if (tap->congested)
			return SHCA_STALL_CAPTURE;
	if (wire->bytes_in_flight > SHCA_MAX_BYTES_IN_FLIGHT &&
	    (!inbox || !list_empty(&inbox->bursts)))
		return SHCA_STALL_LINK;
	return SHCA_STALL_NONE;
}

/* Requests can wait in an inbox behind a READ, so they must leave room for its response. */
static bool is_beyond_share(const struct shca_qp *sender, const struct shca_flow *flow)
{
	const struct shca_wire_share *share = shca_qp_context(sender)->wire_share;

	return share && share->bytes_in_flight >
				SHCA_WIRE_SHARE * (flow == &sender->endpoint.response_flow ? 2 : 1);
}

static u64 within_reach(u64 time, u64 now)
{
	return max_t(u64, time + CATCH_UP, now) - CATCH_UP;
}

enum shca_stall shca_transit_admit(struct shca_flow *flow, const struct shca_qp *sender,
				   const struct shca_av *av, const struct shca_qp *target,
				   const struct shca_inbox *inbox)
{
	struct shca_adapter *from = adapter_of(sender);
	enum shca_stall stall = lack_of_room(&from->fabric->wire, inbox);
	u64 now = shca_backend_now(), ready;
	u8 lane = shca_lane_out(sender, av);

	if ((!target && from->gateway.congested) || is_beyond_share(sender, flow))
		stall = SHCA_STALL_LINK;
	if (stall) {
		flow->ready_since = 0;
		shca_schedule(shca_qp_scheduler(sender), flow->task, ROOM_INTERVAL);
		return stall;
	}
	flow->ready_since = flow->ready_since ?: now;
	ready = within_reach(max_t(u64, flow->ready_since, sender->endpoint.paced_until), now);
	return lane == SHCA_NO_LANE || shca_pipe_admit(&from->cable.out, flow, lane, ready,
						       bottleneck(from, adapter_of(target))) ?
		       SHCA_STALL_NONE :
		       SHCA_STALL_LINK;
}

/* A wait behind one other burst counts towards the gap, or the pace would be slower than set. */
static void keep_pace(struct shca_burst *burst, struct shca_qp *sender, u64 ready, bool limited)
{
	u64 *paced_until = &sender->endpoint.paced_until;
	u64 due = max_t(u64, ready, *paced_until), gap, waited;

	burst->start = shca_pipe_start(&adapter_of(sender)->cable.out, burst->lane, due);
	gap = shca_pace_gap(sender, burst, limited);
	waited = min_t(u64, burst->start - due, BURST_TIME);
	*paced_until = burst->start + (gap > waited ? gap - waited : 0);
}

static void depart(struct shca_burst *burst, struct shca_qp *sender, struct shca_adapter *to,
		   u64 ready)
{
	struct shca_adapter *from = adapter_of(sender);
	struct shca_pipe *pipe = &from->cable.out;
	bool limited = bottleneck(from, to);
	bool takes_time =
		limited || shca_cables_delay(from, to) || shca_static_rate(from, &burst->av);
	u64 now = shca_backend_now();
	struct shca_tap *tap;

	ready = takes_time ? within_reach(ready, now) : now;
	if (shca_burst_is_signal(burst))
		burst->start = max_t(u64, ready, pipe->free_at);
	else
		keep_pace(burst, sender, ready, limited);
	burst->end = shca_pipe_occupy(pipe, from->cable.shape.rate, burst, burst->start);
	burst->to = to ? to->number : 0;
	list_for_each_entry(tap, &from->fabric->wire.taps, in_wire)
		tap->see(tap, burst);
}

/* Counts the burst's packets as discarded at the adapter's link, if there is no lane. */
static bool has_lane(const struct shca_burst *burst, const struct shca_qp *sender,
		     struct shca_adapter *adapter, u8 lane, struct shca_cause *cause)
{
	if (lane != SHCA_NO_LANE)
		return true;
	adapter->port.discards += shca_burst_packets(burst);
	shca_cause_format(cause, shca_qp_context(sender),
			  "its service level is mapped to no data lane", "sl %u",
			  shca_av_level(&burst->av));
	return false;
}

/* Works out all of the way to the target that does not depend on other bursts. */
static bool aim(struct shca_burst *burst, const struct shca_qp *sender, struct shca_qp *target,
		struct shca_cause *cause)
{
	struct shca_adapter *from = adapter_of(sender), *to = adapter_of(target);

	burst->last_lane = shca_lane_in(from, to, burst->lane, shca_av_level(&burst->av));
	if (!has_lane(burst, sender, to, burst->last_lane, cause))
		return false;
	burst->target = target;
	burst->path.pkey_index = target->attr.pkey_index;
	burst->path.path_bits = shca_port_path_bits(&to->port, burst->av.dlid);
	burst->delay = shca_cables_delay(from, to);
	if (to != from)
		burst->lost =
			shca_pipe_lose(to, &to->cable.in, shca_burst_packets(burst), burst->lost);
	return true;
}

void shca_transit_copy_to(const struct shca_burst *burst, const struct shca_qp *sender,
			  struct shca_qp *member)
{
	struct shca_adapter *from = adapter_of(sender), *to = adapter_of(member);
	struct shca_burst *copy = shca_burst_copy(from->fabric, burst, 0, 1);

	if (!copy)
		return;
	if (aim(copy, sender, member, NULL)) {
		if (to == from || shca_crossbar_takes_copy(to, copy->last_lane)) {
			shca_crossbar_forward(from, copy, true);
			return;
		}
		to->port.discards++;
	}
	shca_burst_destroy(from->fabric, copy);
}

/* Returns whether the switch or the gateway has taken the burst over. */
static bool forward(struct shca_burst *burst, struct shca_qp *sender, struct shca_qp *target,
		    struct shca_cause *cause)
{
	struct shca_adapter *from = adapter_of(sender);
	u32 packets = shca_burst_packets(burst);

	burst->lost = shca_pipe_lose(from, &from->cable.out, packets, 0);
	if (!burst->lost && !target)
		from->fabric->ops->replicate(sender, burst, cause);
	if (target && !(shca_transit_passes(sender, target, packets, cause) &&
			aim(burst, sender, target, cause)))
		return false;
	if (burst->lost)
		shca_cause_set(cause, "a link with a share of loss lost a packet");
	if (burst->remote)
		shca_gateway_send(from, burst, burst->lost);
	else if (target)
		shca_crossbar_forward(from, burst, false);
	else
		return false;
	return true;
}

u64 shca_transit_send(struct shca_burst *burst, struct shca_qp *sender, struct shca_qp *target,
		      u64 ready, struct shca_cause *cause)
{
	struct shca_adapter *from = adapter_of(sender);
	u64 end = 0;

	burst->lane = shca_lane_out(sender, &burst->av);
	if (shca_transit_passes(sender, sender, shca_burst_packets(burst), cause) &&
	    has_lane(burst, sender, from, burst->lane, cause)) {
		depart(burst, sender, adapter_of(target), ready);
		end = burst->end;
		if (forward(burst, sender, target, cause))
			return end;
	}
	shca_burst_destroy(from->fabric, burst);
	return end;
}
