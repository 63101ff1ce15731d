// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * A frame's way through the switch. Each input has a buffer for each lane, which frames leave in
 * the order in which they came. So one that waits for a busy output holds up all behind it, and a
 * full buffer stops that lane of its adapter. Copies of multicast wait at their outputs instead.
 */
#include "drivers/common/fabric/transit.h"

/* Multicast does not wait for its slowest member, whose datagrams are discarded after this. */
#define MULTICAST_LIFETIME (100 * SHCA_MILLISECOND)

static struct shca_adapter *destination_of(const struct shca_frame *frame)
{
	return shca_qp_context(frame->target)->adapter;
}

static struct shca_inbox *inbox_for(const struct shca_frame *frame)
{
	return frame->kind == SHCA_FRAME_REQUEST ? &frame->target->answerer.requests :
						   &frame->target->pipeline.responses;
}

static void add_to_inbox(struct shca_frame *frame)
{
	/* Without memory for a copy, its packets are lost. */
	if (!frame)
		return;
	if (frame->kind == SHCA_FRAME_REQUEST)
		shca_answerer_expect(frame->target, frame);
	else
		shca_inbox_add(frame->target, inbox_for(frame), frame);
}

static void add_survivors(struct shca_fabric *fabric, struct shca_frame *frame)
{
	u32 packets = shca_frame_packets(frame), first = 0;

	for (u32 end = 0; end <= packets; end++) {
		if (end < packets && !(frame->lost >> end & 1))
			continue;
		if (end > first)
			add_to_inbox(shca_frame_copy(fabric, frame, first, end - first));
		first = end + 1;
	}
	shca_frame_destroy(fabric, frame);
}

/* "end" is when its last byte could be through, by its destination's link alone. */
static void deliver(struct shca_frame *frame, u64 end)
{
	struct shca_fabric *fabric = destination_of(frame)->fabric;
	struct shca_qp *sender =
		frame->kind == SHCA_FRAME_REQUEST ? shca_frame_sender(fabric, frame) : NULL;

	frame->arrival = max_t(u64, frame->end, end) + frame->delay;
	if (sender)
		sender->pipeline.last_arrival =
			max_t(u64, sender->pipeline.last_arrival, frame->arrival);
	if (frame->lost)
		add_survivors(fabric, frame);
	else
		add_to_inbox(frame);
}

static struct shca_frame *head_of(const struct shca_buffer *buffer)
{
	return list_first_entry(&buffer->frames, struct shca_frame, in_buffer);
}

/* When the frame at the head was ready for its output. */
static u64 head_ready(const struct shca_buffer *buffer)
{
	return max_t(u64, head_of(buffer)->start, buffer->moved_at);
}

static void take_out(struct shca_frame *frame, u64 time)
{
	struct shca_buffer *buffer = frame->buffer;

	if (frame == head_of(buffer))
		buffer->moved_at = time;
	list_del_init(&frame->in_buffer);
	list_del_init(&frame->in_inbox);
	destination_of(frame)->cable.backlogs[frame->last_lane]--;
	if (!buffer->feeder)
		buffer->bytes -= shca_frame_wire_size(frame);
	if (buffer->length-- == SHCA_BUFFER_FRAMES && buffer->feeder)
		shca_pipe_credit(buffer->feeder, frame->lane, time);
}

static void send_head(struct shca_buffer *buffer)
{
	struct shca_frame *frame = head_of(buffer);
	struct shca_adapter *to = destination_of(frame);
	struct shca_cable *cable = &to->cable;
	u64 ready = head_ready(buffer), start = max_t(u64, ready, cable->in.free_at);

	take_out(frame, start);
	frame->fecn = buffer->feeder && !shca_frame_is_signal(frame) &&
		      shca_congestion_marks(to, frame, start, cable->backlogs[frame->last_lane],
					    start == ready);
	if (start > frame->start)
		shca_pipeline_note_hold_up(to->fabric, frame);
	deliver(frame, shca_pipe_occupy(&cable->in, cable->shape.rate, frame, start));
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

static void put_in(struct shca_buffer *buffer, struct shca_frame *frame)
{
	frame->buffer = buffer;
	list_add_tail(&frame->in_buffer, &buffer->frames);
	list_add_tail(&frame->in_inbox, &inbox_for(frame)->held);
	destination_of(frame)->cable.backlogs[frame->last_lane]++;
	if (!buffer->feeder)
		buffer->bytes += shca_frame_wire_size(frame);
	if (++buffer->length == SHCA_BUFFER_FRAMES && buffer->feeder)
		shca_pipe_block(buffer->feeder, frame->lane);
	advance(&buffer->task);
}

/* It takes no credit, but must not pass a response, which would then count as missing. */
static bool passes_buffers(const struct shca_frame *frame)
{
	return frame->kind == SHCA_FRAME_NOTIFICATION ||
	       (frame->kind == SHCA_FRAME_ACK && list_empty(&inbox_for(frame)->held));
}

void shca_crossbar_forward(struct shca_adapter *from, struct shca_frame *frame, bool copy)
{
	struct shca_adapter *to = destination_of(frame);
	struct shca_cable *cable = &to->cable;

	if (to == from)
		deliver(frame, frame->end);
	else if (passes_buffers(frame))
		deliver(frame,
			shca_pipe_occupy(&cable->in, cable->shape.rate, frame, frame->start));
	else
		put_in(copy ? &cable->copies[frame->last_lane] : &from->cable.buffers[frame->lane],
		       frame);
}

bool shca_crossbar_takes_copy(const struct shca_adapter *to, u8 lane)
{
	u64 rate = to->cable.shape.rate;

	return !rate ||
	       to->cable.copies[lane].bytes * 8 <= rate / (SHCA_SECOND / MULTICAST_LIFETIME);
}

void shca_crossbar_discard(struct shca_frame *frame)
{
	struct shca_buffer *buffer = frame->buffer;
	struct shca_fabric *fabric = destination_of(frame)->fabric;
	bool was_head = frame == head_of(buffer);

	take_out(frame, shca_host_now());
	shca_frame_destroy(fabric, frame);
	if (!was_head)
		return;
	list_del_init(&buffer->flow.in_pipe);
	if (buffer->length)
		shca_pipe_add(&destination_of(head_of(buffer))->cable.in, &buffer->flow,
			      head_of(buffer)->last_lane, head_ready(buffer));
}

static void init_buffer(struct shca_buffer *buffer, struct shca_pipe *feeder)
{
	INIT_LIST_HEAD(&buffer->frames);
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
			shca_crossbar_discard(head_of(&cable->buffers[lane]));
}
