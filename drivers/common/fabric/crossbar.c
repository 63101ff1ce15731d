// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * A burst's way through the switch. Each input has a buffer for each lane, which bursts leave in
 * the order in which they came. So one that waits for a busy output holds up all behind it, and a
 * full buffer stops that lane of its adapter. Copies of multicast wait at their outputs instead.
 */
#include "drivers/common/fabric/transit.h"

/* Multicast does not wait for its slowest member, whose datagrams are discarded after this. */
#define MULTICAST_LIFETIME (100 * SHCA_MILLISECOND)

static struct shca_adapter *destination_of(const struct shca_burst *burst)
{
	return burst->target->adapter;
}

static struct shca_inbox *inbox_for(const struct shca_burst *burst)
{
	return burst->chunk.kind == SHCA_CHUNK_REQUEST ? &burst->target->requests :
							 &burst->target->answers;
}

static void add_to_inbox(struct shca_burst *burst)
{
	/* Without memory for a copy, its packets are lost. */
	if (burst)
		shca_inbox_add(burst->target, inbox_for(burst), burst);
}

static void add_survivors(struct shca_fabric *fabric, struct shca_burst *burst)
{
	u32 packets = shca_burst_packets(burst), first = 0;

	for (u32 end = 0; end <= packets; end++) {
		if (end < packets && !(burst->lost >> end & 1))
			continue;
		if (end > first)
			add_to_inbox(shca_burst_copy(fabric, burst, first, end - first));
		first = end + 1;
	}
	shca_burst_destroy(fabric, burst);
}

/* "end" is when its last byte could be through, by its destination's link alone. */
static void deliver(struct shca_burst *burst, u64 end)
{
	struct shca_fabric *fabric = burst->target->fabric;
	struct shca_endpoint *sender =
		burst->chunk.kind == SHCA_CHUNK_REQUEST ? shca_burst_sender(fabric, burst) : NULL;

	burst->arrival = max_t(u64, burst->end, end) + burst->delay;
	if (sender)
		sender->last_arrival = max_t(u64, sender->last_arrival, burst->arrival);
	if (burst->lost)
		add_survivors(fabric, burst);
	else
		add_to_inbox(burst);
}

static struct shca_burst *head_of(const struct shca_buffer *buffer)
{
	return list_first_entry(&buffer->bursts, struct shca_burst, in_buffer);
}

/* When the burst at the head was ready for its output. */
static u64 head_ready(const struct shca_buffer *buffer)
{
	return max_t(u64, head_of(buffer)->start, buffer->moved_at);
}

static void take_out(struct shca_burst *burst, u64 time)
{
	struct shca_buffer *buffer = burst->buffer;

	if (burst == head_of(buffer))
		buffer->moved_at = time;
	list_del_init(&burst->in_buffer);
	list_del_init(&burst->in_inbox);
	destination_of(burst)->cable.backlogs[burst->last_lane]--;
	if (!buffer->feeder)
		buffer->bytes -= shca_burst_wire_size(burst);
	if (buffer->length-- == SHCA_BUFFER_BURSTS && buffer->feeder)
		shca_pipe_credit(buffer->feeder, burst->lane, time);
}

/* Its wait in the switch is not to count towards its requester's time-out. */
static void excuse_wait(struct shca_fabric *fabric, const struct shca_burst *burst)
{
	bool is_request = burst->chunk.kind == SHCA_CHUNK_REQUEST;
	struct shca_endpoint *endpoint =
		is_request ? shca_burst_sender(fabric, burst) : burst->target;

	if (endpoint && endpoint->rc &&
	    (!is_request || shca_psn_distance(endpoint->rc->head_psn, burst->chunk.psn) <= 0))
		shca_rc_extend_timeout(endpoint->rc);
}

static void send_head(struct shca_buffer *buffer)
{
	struct shca_burst *burst = head_of(buffer);
	struct shca_adapter *to = destination_of(burst);
	struct shca_cable *cable = &to->cable;
	u64 ready = head_ready(buffer), start = max_t(u64, ready, cable->in.free_at);

	take_out(burst, start);
	burst->fecn = buffer->feeder && !shca_burst_is_signal(burst) &&
		      shca_congestion_marks(to, burst, start, cable->backlogs[burst->last_lane],
					    start == ready);
	if (start > burst->start)
		excuse_wait(to->fabric, burst);
	deliver(burst, shca_pipe_occupy(&cable->in, cable->shape.rate, burst, start));
}

static void advance(struct shca_task *task)
{
	struct shca_buffer *buffer = container_of(task, struct shca_buffer, task);

	while (buffer->length) {
		struct shca_cable *cable = &destination_of(head_of(buffer))->cable;

		if (!shca_pipe_admit(&cable->in, &buffer->flow, head_of(buffer)->last_lane,
				     head_ready(buffer), cable->shape.rate))
			return;
		send_head(buffer);
	}
}

static void put_in(struct shca_buffer *buffer, struct shca_burst *burst)
{
	burst->buffer = buffer;
	list_add_tail(&burst->in_buffer, &buffer->bursts);
	list_add_tail(&burst->in_inbox, &inbox_for(burst)->held);
	destination_of(burst)->cable.backlogs[burst->last_lane]++;
	if (!buffer->feeder)
		buffer->bytes += shca_burst_wire_size(burst);
	if (++buffer->length == SHCA_BUFFER_BURSTS && buffer->feeder)
		shca_pipe_block(buffer->feeder, burst->lane);
	advance(&buffer->task);
}

/* It takes no credit, but must not pass a response, which would then count as missing. */
static bool passes_buffers(const struct shca_burst *burst)
{
	return burst->chunk.kind == SHCA_CHUNK_CNP ||
	       (shca_burst_is_signal(burst) && list_empty(&inbox_for(burst)->held));
}

void shca_crossbar_forward(struct shca_adapter *from, struct shca_burst *burst, bool copy)
{
	struct shca_adapter *to = destination_of(burst);

	if (!to || to == from)
		deliver(burst, burst->end);
	else if (!from || passes_buffers(burst))
		deliver(burst,
			shca_pipe_occupy(&to->cable.in, to->cable.shape.rate, burst, burst->start));
	else
		put_in(copy ? &to->cable.copies[burst->last_lane] :
			      &from->cable.buffers[burst->lane],
		       burst);
}

bool shca_crossbar_takes_copy(const struct shca_adapter *to, u8 lane)
{
	u64 rate = to->cable.shape.rate;

	return !rate ||
	       to->cable.copies[lane].bytes * 8 <= rate / (SHCA_SECOND / MULTICAST_LIFETIME);
}

static void discard(struct shca_burst *burst)
{
	struct shca_buffer *buffer = burst->buffer;
	struct shca_fabric *fabric = burst->target->fabric;
	bool was_head = burst == head_of(buffer);

	take_out(burst, shca_backend_now());
	shca_burst_destroy(fabric, burst);
	if (!was_head)
		return;
	list_del_init(&buffer->flow.in_pipe);
	if (buffer->length)
		shca_pipe_add(&destination_of(head_of(buffer))->cable.in, &buffer->flow,
			      head_of(buffer)->last_lane, head_ready(buffer));
}

static void init_buffer(struct shca_buffer *buffer, struct shca_pipe *feeder)
{
	INIT_LIST_HEAD(&buffer->bursts);
	buffer->feeder = feeder;
	buffer->task.run = advance;
	shca_flow_init(&buffer->flow, &buffer->task);
}

void shca_crossbar_connect(struct shca_cable *cable)
{
	for (u32 lane = 0; lane < SHCA_DATA_LANES; lane++) {
		init_buffer(&cable->buffers[lane], &cable->out);
		init_buffer(&cable->copies[lane], NULL);
	}
}

/* All that was on its way to the adapter has gone with its QPs. */
void shca_crossbar_disconnect(struct shca_cable *cable)
{
	for (u32 lane = 0; lane < SHCA_DATA_LANES; lane++)
		while (cable->buffers[lane].length)
			discard(head_of(&cable->buffers[lane]));
}

static void clear(struct shca_endpoint *endpoint, struct shca_inbox *inbox)
{
	while (!list_empty(&inbox->held))
		discard(list_first_entry(&inbox->held, struct shca_burst, in_inbox));
	while (!list_empty(&inbox->bursts))
		shca_inbox_pop(endpoint, inbox);
}

void shca_endpoint_reset(struct shca_endpoint *endpoint)
{
	clear(endpoint, &endpoint->requests);
	clear(endpoint, &endpoint->answers);
	list_del_init(&endpoint->request_flow.in_pipe);
	list_del_init(&endpoint->response_flow.in_pipe);
	endpoint->request_flow.ready_since = endpoint->response_flow.ready_since = 0;
	endpoint->paced_until = endpoint->throttle.index = endpoint->answered_psns = 0;
	endpoint->remote = false;
}

void shca_inbox_recall(struct shca_inbox *inbox)
{
	struct shca_burst *burst, *later;

	list_for_each_entry_safe(burst, later, &inbox->held, in_inbox)
		if (!shca_burst_is_signal(burst))
			discard(burst);
}
