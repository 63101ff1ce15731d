// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* A burst's way from its sender to the switch: when it may leave, and what becomes of it. */
#include "drivers/common/fabric/transit.h"
#include "drivers/common/fabric/lanes.h"

/* A burst keeps a pipe for no longer, unless one packet does. */
#define BURST_TIME (100 * SHCA_MICROSECOND)

/* A backend that runs late makes up for this much, by sending bursts that are dated back. */
#define CATCH_UP (20 * SHCA_MILLISECOND)

#define ROOM_INTERVAL SHCA_MILLISECOND

#define MBIT 1000000ULL

/* A delay that was worked out for a very slow link would outlast the link's rate. */
#define MAX_CONGESTION_DELAY SHCA_SECOND

/* In Mb/s, by InfiniBand's codes. Any other code sets no limit. */
static const u32 static_rates[] = {
	[2] = 2500,    [3] = 10000,   [4] = 30000,   [5] = 5000,    [6] = 20000,
	[7] = 40000,   [8] = 60000,   [9] = 80000,   [10] = 120000, [11] = 14000,
	[12] = 56000,  [13] = 112000, [14] = 168000, [15] = 25000,  [16] = 100000,
	[17] = 200000, [18] = 300000, [19] = 28000,  [20] = 50000,
};

/* In bits a second, or 0 if it is no lower than the port's own. */
static u64 static_rate(const struct shca_port *port, const struct shca_av *av)
{
	u64 rate = av->static_rate < ARRAY_SIZE(static_rates) ?
			   static_rates[av->static_rate] * MBIT :
			   0;

	return rate && rate < shca_port_rate(port) ? rate : 0;
}

/* From the start of the burst to the earliest start of the next. "limited" if a link has a rate. */
static u64 pace_gap(const struct shca_endpoint *sender, const struct shca_burst *burst,
		    bool limited)
{
	const struct shca_adapter *adapter = sender->adapter;
	u64 rate = static_rate(sender->port, &burst->av);
	u64 gap = rate ? shca_burst_time(burst, rate) : 0, time, delay;

	if (!limited || !shca_congestion_has_table(&adapter->congestion))
		return gap;
	time = shca_burst_time(burst, adapter->cable.shape.rate ?: shca_port_rate(&adapter->port));
	delay = shca_congestion_delay(sender, shca_av_level(&burst->av), burst->start, time);
	return delay ? max_t(u64, gap, time + min_t(u64, delay, MAX_CONGESTION_DELAY)) : gap;
}

static struct shca_adapter *adapter_of(const struct shca_endpoint *endpoint)
{
	return endpoint ? endpoint->adapter : NULL;
}

static bool vector_needs_wire(const struct shca_endpoint *sender, const struct shca_av *av,
			      const struct shca_endpoint *target)
{
	return static_rate(sender->port, av) || shca_lanes_may_discard(sender, av, target);
}

static bool is_shaped(const struct shca_adapter *adapter)
{
	return adapter && shca_cable_is_shaped(adapter);
}

bool shca_needs_wire(const struct shca_endpoint *sender, const struct shca_av *av,
		     const struct shca_endpoint *target)
{
	if (sender->remote || !list_empty(&sender->fabric->wire.taps) ||
	    is_shaped(sender->adapter) || vector_needs_wire(sender, av, target))
		return true;
	/* Answers go by the responder's vector. */
	return target &&
	       (is_shaped(target->adapter) || (shca_endpoint_is_reliable(target) &&
					       vector_needs_wire(target, target->av, sender)));
}

bool shca_takes_wire(const struct shca_endpoint *sender, const struct shca_av *av,
		     const struct shca_endpoint *target)
{
	const struct shca_inbox *inbox = target ? &target->requests : NULL;

	return shca_needs_wire(sender, av, target) ||
	       (inbox && (!list_empty(&inbox->held) ||
			  shca_inbox_has_arrival_by(inbox, sender->last_arrival)));
}

bool shca_multicast_needs_wire(const struct shca_endpoint *sender, const struct shca_av *av)
{
	return shca_needs_wire(sender, av, NULL) || sender->fabric->wire.shaped_cables;
}

/* The lower of the rates on the way, or 0 if there is none. */
static u64 bottleneck(const struct shca_adapter *from, const struct shca_adapter *to)
{
	u64 outward = from->cable.shape.rate, inward = to ? to->cable.shape.rate : 0;

	return outward && inward ? min_t(u64, outward, inward) : outward ?: inward;
}

u32 shca_burst_limit(const struct shca_endpoint *sender, const struct shca_endpoint *target,
		     u8 mtu_shift)
{
	u64 rate = bottleneck(sender->adapter, adapter_of(target));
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
static bool is_beyond_share(const struct shca_endpoint *sender, const struct shca_flow *flow)
{
	const struct shca_wire_share *share = sender->share;

	return share &&
	       share->bytes_in_flight > SHCA_WIRE_SHARE * (flow == &sender->response_flow ? 2 : 1);
}

static u64 within_reach(u64 time, u64 now)
{
	return max_t(u64, time + CATCH_UP, now) - CATCH_UP;
}

enum shca_stall shca_transit_admit(struct shca_flow *flow, const struct shca_endpoint *sender,
				   const struct shca_av *av, const struct shca_endpoint *target,
				   const struct shca_inbox *inbox)
{
	struct shca_adapter *from = sender->adapter;
	enum shca_stall stall = lack_of_room(&from->fabric->wire, inbox);
	u64 now = shca_backend_now(), ready;
	u8 lane = shca_lane_out(sender, av);

	if ((!target && from->gateway.congested) || is_beyond_share(sender, flow))
		stall = SHCA_STALL_LINK;
	if (stall) {
		flow->ready_since = 0;
		shca_schedule(&sender->fabric->scheduler, flow->task, ROOM_INTERVAL);
		return stall;
	}
	flow->ready_since = flow->ready_since ?: now;
	ready = within_reach(max_t(u64, flow->ready_since, sender->paced_until), now);
	return lane == SHCA_NO_LANE || shca_pipe_admit(&from->cable.out, flow, lane, ready,
						       bottleneck(from, adapter_of(target))) ?
		       SHCA_STALL_NONE :
		       SHCA_STALL_LINK;
}

/* A wait behind one other burst counts towards the gap, or the pace would be slower than set. */
static void keep_pace(struct shca_burst *burst, struct shca_endpoint *sender, u64 ready,
		      bool limited)
{
	u64 *paced_until = &sender->paced_until;
	u64 due = max_t(u64, ready, *paced_until), gap, waited;

	burst->start = shca_pipe_start(&sender->adapter->cable.out, burst->lane, due);
	gap = pace_gap(sender, burst, limited);
	waited = min_t(u64, burst->start - due, BURST_TIME);
	*paced_until = burst->start + (gap > waited ? gap - waited : 0);
}

static void depart(struct shca_burst *burst, struct shca_endpoint *sender, struct shca_adapter *to,
		   u64 ready)
{
	struct shca_adapter *from = sender->adapter;
	struct shca_pipe *pipe = &from->cable.out;
	bool limited = bottleneck(from, to);
	bool takes_time =
		limited || shca_cables_delay(from, to) || static_rate(sender->port, &burst->av);
	u64 now = shca_backend_now();

	ready = takes_time ? within_reach(ready, now) : now;
	if (shca_burst_is_signal(burst))
		burst->start = max_t(u64, ready, pipe->free_at);
	else
		keep_pace(burst, sender, ready, limited);
	burst->end = shca_pipe_occupy(pipe, from->cable.shape.rate, burst, burst->start);
	burst->lost = shca_pipe_lose(from, pipe, shca_burst_packets(burst), 0);
}

/* Counts the burst's packets as discarded at the port, if there is no lane. */
static bool has_lane(const struct shca_burst *burst, const struct shca_endpoint *sender,
		     struct shca_port *port, u8 lane, struct shca_cause *cause)
{
	if (lane != SHCA_NO_LANE)
		return true;
	port->discards += shca_burst_packets(burst);
	shca_cause_format(cause, sender->owner, "its service level is mapped to no data lane",
			  "sl %u", shca_av_level(&burst->av));
	return false;
}

/* Works out all of the way to the target that does not depend on other bursts. */
static bool aim(struct shca_burst *burst, const struct shca_endpoint *sender,
		struct shca_endpoint *target, struct shca_cause *cause)
{
	struct shca_adapter *from = sender->adapter, *to = adapter_of(target);

	burst->last_lane = shca_lane_in(sender, target, burst->lane, shca_av_level(&burst->av));
	if (!has_lane(burst, sender, target->port, burst->last_lane, cause))
		return false;
	burst->target = target;
	shca_path_arrive(&burst->path, target, burst->av.dlid, burst->pkey);
	burst->delay = shca_cables_delay(from, to);
	if (to && to != from)
		burst->lost =
			shca_pipe_lose(to, &to->cable.in, shca_burst_packets(burst), burst->lost);
	return true;
}

void shca_transit_copy_to(const struct shca_burst *burst, const struct shca_endpoint *sender,
			  struct shca_endpoint *member)
{
	struct shca_adapter *from = sender->adapter, *to = adapter_of(member);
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
static bool forward(struct shca_burst *burst, struct shca_endpoint *sender,
		    struct shca_endpoint *target, struct shca_cause *cause)
{
	struct shca_adapter *from = sender->adapter;
	struct shca_tap *tap;

	burst->to = adapter_of(target) ? target->adapter->number : 0;
	list_for_each_entry(tap, &sender->fabric->wire.taps, in_wire)
		tap->see(tap, burst);
	if (!burst->lost && !target && sender->rc)
		sender->fabric->ops->replicate(sender, burst, cause);
	if (target && !(shca_route_passes(from, target, shca_burst_packets(burst), cause) &&
			aim(burst, sender, target, cause)))
		return false;
	if (burst->lost)
		shca_cause_set(cause, "a link with a share of loss lost a packet");
	if (burst->remote)
		shca_gateway_send(from, burst);
	else if (target)
		shca_crossbar_forward(from, burst, false);
	else
		return false;
	return true;
}

u64 shca_transit_send(struct shca_burst *burst, struct shca_endpoint *sender,
		      struct shca_endpoint *target, u64 ready, struct shca_cause *cause)
{
	struct shca_adapter *from = sender->adapter;
	u64 end = 0;

	burst->lane = shca_lane_out(sender, &burst->av);
	if ((!from || shca_route_passes(from, sender, shca_burst_packets(burst), cause)) &&
	    has_lane(burst, sender, sender->port, burst->lane, cause)) {
		/* What the switch itself sends has no cable to cross before its target's. */
		if (from)
			depart(burst, sender, adapter_of(target), ready);
		else
			burst->start = burst->end = ready;
		end = burst->end;
		if (forward(burst, sender, target, cause))
			return end;
	}
	shca_burst_destroy(sender->fabric, burst);
	return end;
}
