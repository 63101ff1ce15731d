// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * A frame's way from its sender to an inbox. All its times are worked out when it leaves, and it
 * leaves only when the slower of its two pipes is free, so that the switch holds no queue of data.
 */
#include "drivers/common/transit.h"

/* A frame keeps a pipe for no longer, unless one packet does. */
#define BURST_TIME (100 * SHCA_MICROSECOND)

/* A host that runs late makes up for this much, by sending frames that are dated back. */
#define CATCH_UP (20 * SHCA_MILLISECOND)

#define ROOM_INTERVAL SHCA_MILLISECOND

/* Multicast does not wait for its slowest member, whose datagrams are discarded after this. */
#define SWITCH_LIFETIME (100 * SHCA_MILLISECOND)

static struct shca_adapter *adapter_of(const struct shca_qp *qp)
{
	return qp ? shca_qp_context(qp)->adapter : NULL;
}

static void await_pipe(struct shca_pipe *pipe)
{
	if (!list_empty(&pipe->flows))
		shca_agenda_schedule(&pipe->fabric->agenda, &pipe->task, pipe->free_at);
}

/* Flows get a frame each, in turn. */
static void serve_next_flow(struct shca_task *task)
{
	struct shca_pipe *pipe = container_of(task, struct shca_pipe, task);

	if (!list_empty(&pipe->flows) && pipe->free_at <= shca_host_now()) {
		struct shca_flow *flow = list_first_entry(&pipe->flows, struct shca_flow, in_pipe);

		list_del_init(&flow->in_pipe);
		shca_agenda_cancel(&pipe->fabric->agenda, flow->task);
		pipe->served = flow;
		flow->task->run(flow->task);
		pipe->served = NULL;
	}
	await_pipe(pipe);
}

void shca_pipe_init(struct shca_pipe *pipe, struct shca_fabric *fabric)
{
	pipe->fabric = fabric;
	pipe->task.run = serve_next_flow;
	INIT_LIST_HEAD(&pipe->flows);
}

void shca_pipe_reset(struct shca_pipe *pipe)
{
	struct shca_flow *flow, *later;

	pipe->free_at = shca_host_now();
	shca_agenda_cancel(&pipe->fabric->agenda, &pipe->task);
	list_for_each_entry_safe(flow, later, &pipe->flows, in_pipe) {
		list_del_init(&flow->in_pipe);
		shca_agenda_schedule(&pipe->fabric->agenda, flow->task, pipe->free_at);
	}
}

void shca_flow_init(struct shca_flow *flow, struct shca_task *task)
{
	flow->task = task;
	INIT_LIST_HEAD(&flow->in_pipe);
}

bool shca_needs_wire(const struct shca_qp *sender, const struct shca_qp *target)
{
	const struct shca_adapter *from = adapter_of(sender);

	return sender->remote.on || !list_empty(&from->fabric->wire.taps) ||
	       shca_cable_is_shaped(from) || (target && shca_cable_is_shaped(adapter_of(target)));
}

bool shca_takes_wire(const struct shca_qp *sender, const struct shca_qp *target)
{
	return shca_needs_wire(sender, target) ||
	       (target && shca_inbox_has_arrival_by(&target->answerer.requests,
						    sender->pipeline.last_arrival));
}

bool shca_multicast_needs_wire(const struct shca_qp *sender)
{
	return shca_needs_wire(sender, NULL) || adapter_of(sender)->fabric->wire.shaped_cables;
}

bool shca_transit_passes(const struct shca_qp *sender, const struct shca_qp *target, u32 packets)
{
	struct shca_adapter *from = adapter_of(sender), *to = adapter_of(target);
	const char *cause = "the two adapters are cut off from each other";

	if (shca_cables_pass(from, to, packets))
		return true;
	if (!shca_cable_is_up(from))
		cause = "the sender's link is down";
	else if (!shca_cable_is_up(to))
		cause = "the receiver's link is down";
	shca_blame(shca_qp_context(sender), cause);
	return false;
}

/* The rate of the pipe into the receiver, if the packet takes one and that has a rate. */
static u64 inward_rate(const struct shca_adapter *from, const struct shca_adapter *to)
{
	return to && to != from ? to->cable.shape.rate : 0;
}

/* Returns its rate, or 0 if neither pipe has one. */
static u64 find_bottleneck(struct shca_adapter *from, struct shca_adapter *to,
			   struct shca_pipe **pipe)
{
	u64 outward = from->cable.shape.rate, inward = inward_rate(from, to);
	bool is_inward = inward && (!outward || inward <= outward);

	*pipe = is_inward ? &to->cable.in : &from->cable.out;
	return is_inward ? inward : outward;
}

u32 shca_transit_burst(const struct shca_qp *sender, const struct shca_qp *target, u8 mtu_shift)
{
	struct shca_pipe *pipe;
	u64 rate = find_bottleneck(adapter_of(sender), adapter_of(target), &pipe);
	u64 bytes = min_t(u64, rate ? rate / 8 / (SHCA_SECOND / BURST_TIME) : U64_MAX,
			  SHCA_DRIVER_CHUNK);

	return min_t(u32, bytes >> mtu_shift ?: 1, SHCA_FRAME_MAX_PACKETS);
}

/* An empty inbox takes a frame in any case, so that no flow is shut out by others. */
static enum shca_stall lack_of_room(const struct shca_wire *wire, const struct shca_inbox *inbox)
{
	const struct shca_tap *tap;

	list_for_each_entry(tap, &wire->taps, in_wire)
		if (tap->congested)
			return SHCA_STALL_CAPTURE;
	if (wire->bytes_in_flight > SHCA_MAX_BYTES_IN_FLIGHT &&
	    (!inbox || !list_empty(&inbox->frames)))
		return SHCA_STALL_LINK;
	return SHCA_STALL_NONE;
}

enum shca_stall shca_transit_admit(struct shca_flow *flow, const struct shca_qp *sender,
				   const struct shca_qp *target, const struct shca_inbox *inbox)
{
	struct shca_adapter *from = adapter_of(sender);
	enum shca_stall stall = lack_of_room(&from->fabric->wire, inbox);
	u64 now = shca_host_now();
	struct shca_pipe *pipe;

	if (!target && from->gateway.congested)
		stall = SHCA_STALL_LINK;
	if (stall) {
		flow->ready_since = 0;
		shca_schedule(shca_qp_context(sender), flow->task, ROOM_INTERVAL);
		return stall;
	}
	flow->ready_since = flow->ready_since ?: now;
	if (!find_bottleneck(from, adapter_of(target), &pipe))
		return SHCA_STALL_NONE;
	if (pipe->served == flow || (list_empty(&pipe->flows) && pipe->free_at <= now)) {
		pipe->served = NULL;
		return SHCA_STALL_NONE;
	}
	if (list_empty(&flow->in_pipe)) {
		list_add_tail(&flow->in_pipe, &pipe->flows);
		await_pipe(pipe);
	}
	return SHCA_STALL_LINK;
}

/* Returns when the frame's last byte is through. */
static u64 occupy(struct shca_pipe *pipe, u64 rate, const struct shca_frame *frame)
{
	if (!rate)
		return frame->start;
	pipe->free_at = max_t(u64, pipe->free_at, frame->start) +
			(shca_frame_wire_size(frame) * 8 * SHCA_SECOND + rate - 1) / rate;
	return pipe->free_at;
}

static void depart(struct shca_frame *frame, struct shca_adapter *from, struct shca_adapter *to,
		   u64 ready)
{
	u64 outward = from->cable.shape.rate, inward = inward_rate(from, to), now = shca_host_now();
	bool takes_time = outward || inward || shca_cables_delay(from, to);
	struct shca_tap *tap;

	frame->start = takes_time ? max_t(u64, ready + CATCH_UP, now) - CATCH_UP : now;
	if (outward)
		frame->start = max_t(u64, frame->start, from->cable.out.free_at);
	/* An acknowledgement waits in the switch, where it holds up nothing else. */
	if (inward && frame->kind != SHCA_FRAME_ACK)
		frame->start = max_t(u64, frame->start, to->cable.in.free_at);
	frame->end = occupy(&from->cable.out, outward, frame);
	frame->to = to ? to->number : 0;
	list_for_each_entry(tap, &from->fabric->wire.taps, in_wire)
		tap->see(tap, frame);
}

static void add_to_inbox(struct shca_frame *frame, struct shca_qp *target, u64 arrival)
{
	/* Without memory for a copy, its packets are lost. */
	if (!frame)
		return;
	frame->arrival = arrival;
	frame->path.pkey_index = target->attr.pkey_index;
	if (frame->kind == SHCA_FRAME_REQUEST)
		shca_answerer_expect(target, frame);
	else
		shca_inbox_add(target, &target->pipeline.responses, frame);
}

static void add_survivors(const struct shca_frame *frame, u64 lost, struct shca_qp *target,
			  u64 arrival)
{
	u32 packets = shca_frame_packets(frame), first = 0;

	for (u32 end = 0; end <= packets; end++) {
		if (end < packets && !(lost >> end & 1))
			continue;
		if (end > first)
			add_to_inbox(shca_frame_copy(adapter_of(target)->fabric, frame, first,
						     end - first),
				     target, arrival);
		first = end + 1;
	}
}

/* Takes the frame through the switch, adding to the packets that are lost. Returns its arrival. */
static u64 cross(const struct shca_frame *frame, struct shca_adapter *from, struct shca_adapter *to,
		 u64 *lost)
{
	u64 end = max_t(u64, frame->end, occupy(&to->cable.in, inward_rate(from, to), frame));

	if (to != from)
		*lost = shca_pipe_lose(to, &to->cable.in, shca_frame_packets(frame), *lost);
	return end + shca_cables_delay(from, to);
}

void shca_transit_copy_to(const struct shca_frame *frame, const struct shca_qp *sender,
			  struct shca_qp *member)
{
	struct shca_adapter *from = adapter_of(sender), *to = adapter_of(member);
	u64 lost = 0, arrival;

	if (inward_rate(from, to) && to->cable.in.free_at > frame->start + SWITCH_LIFETIME) {
		to->port.discards++;
		return;
	}
	arrival = cross(frame, from, to, &lost);
	add_survivors(frame, lost, member, arrival);
}

/* Returns whether the frame itself has gone into an inbox, or to the gateway. */
static bool forward(struct shca_frame *frame, struct shca_qp *sender, struct shca_qp *target)
{
	struct shca_adapter *from = adapter_of(sender), *to = adapter_of(target);
	u32 packets = shca_frame_packets(frame);
	u64 lost = shca_pipe_lose(from, &from->cable.out, packets, 0), arrival;

	if (!lost && shca_is_multicast(sender, &frame->av))
		shca_multicast_frame(sender, frame);
	if (target && !shca_transit_passes(sender, target, packets))
		return false;
	arrival = target ? cross(frame, from, to, &lost) : 0;
	if (lost)
		shca_blame(shca_qp_context(sender), "a link with a share of loss lost a packet");
	if (frame->remote) {
		shca_gateway_send(from, frame, lost);
		return true;
	}
	if (!target)
		return false;
	if (frame->kind == SHCA_FRAME_REQUEST)
		sender->pipeline.last_arrival = max_t(u64, sender->pipeline.last_arrival, arrival);
	if (lost)
		add_survivors(frame, lost, target, arrival);
	else
		add_to_inbox(frame, target, arrival);
	return !lost;
}

u64 shca_transit_send(struct shca_frame *frame, struct shca_qp *sender, struct shca_qp *target,
		      u64 ready)
{
	struct shca_adapter *from = adapter_of(sender);
	u64 end = 0;

	if (shca_transit_passes(sender, sender, shca_frame_packets(frame))) {
		depart(frame, from, adapter_of(target), ready);
		end = frame->end;
		if (forward(frame, sender, target))
			return end;
	}
	shca_frame_destroy(from->fabric, frame);
	return end;
}
