// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * One direction of a cable, and those who wait for it. Its arbiter chooses a lane, and the flows of
 * a lane get a burst each, in the order in which they became ready.
 *
 * All pipes act in the order of their times, even those that a late backend has missed. So catching
 * up changes nobody's share, and fills no buffer that would have stayed empty.
 */
#include "drivers/common/fabric/transit.h"

static void await_pipes(struct shca_fabric *fabric)
{
	struct shca_wire *wire = &fabric->wire;

	if (wire->pipes.first)
		shca_schedule_at(&fabric->scheduler, &wire->task, wire->pipes.first->due);
	else
		shca_cancel(&fabric->scheduler, &wire->task);
}

static void run_next_pipe(struct shca_task *task)
{
	struct shca_task *next = container_of(task, struct shca_wire, task)->pipes.first;

	next->run(next);
}

void shca_wire_init(struct shca_wire *wire)
{
	INIT_LIST_HEAD(&wire->taps);
	wire->task.run = run_next_pipe;
	wire->task.key = SHCA_TASK_LINKS;
}

u64 shca_pipe_start(const struct shca_pipe *pipe, u8 lane, u64 ready)
{
	u64 open = max_t(u64, pipe->free_at, pipe->credited_at[lane]);

	return max_t(u64, open, ready);
}

static struct shca_flow *first_flow(struct shca_pipe *pipe, u8 lane)
{
	return list_first_entry(&pipe->flows[lane], struct shca_flow, in_pipe);
}

/* Returns when the pipe can next be given to a flow, and a mask of the lanes that could have it. */
static u64 next_start(struct shca_pipe *pipe, u32 *lanes)
{
	u64 earliest = SHCA_NEVER;

	*lanes = 0;
	for (u32 lane = 0; lane < SHCA_DATA_LANES; lane++) {
		u64 start;

		if (list_empty(&pipe->flows[lane]) || (pipe->blocked_lanes >> lane & 1))
			continue;
		start = shca_pipe_start(pipe, lane, first_flow(pipe, lane)->due);
		if (start < earliest)
			*lanes = 0;
		earliest = min_t(u64, earliest, start);
		*lanes |= (u32)(start == earliest) << lane;
	}
	return earliest;
}

static void await_pipe(struct shca_pipe *pipe)
{
	struct shca_timer_queue *pipes = &pipe->fabric->wire.pipes;
	u32 lanes;
	u64 due = next_start(pipe, &lanes);

	if (lanes)
		shca_timer_queue_add(pipes, &pipe->task, due);
	else if (shca_task_is_scheduled(&pipe->task))
		shca_timer_queue_cancel(pipes, &pipe->task);
	else
		return;
	await_pipes(pipe->fabric);
}

static void serve(struct shca_pipe *pipe, u32 lanes)
{
	struct shca_flow *flow;

	pipe->choice = pipe->arbiter ? shca_arbiter_choose(pipe->arbiter, lanes) :
				       (struct shca_choice){ .lane = ilog2(lanes) };
	flow = first_flow(pipe, pipe->choice.lane);
	list_del_init(&flow->in_pipe);
	shca_cancel(&pipe->fabric->scheduler, flow->task);
	pipe->served = flow;
	flow->task->run(flow->task);
	pipe->served = NULL;
	pipe->choice.table = NULL;
}

/* The flow that it was due for may have left. */
static void run_pipe(struct shca_task *task)
{
	struct shca_pipe *pipe = container_of(task, struct shca_pipe, task);
	u32 lanes;

	if (next_start(pipe, &lanes) <= task->due)
		serve(pipe, lanes);
	await_pipe(pipe);
}

void shca_pipe_init(struct shca_pipe *pipe, struct shca_fabric *fabric,
		    struct shca_arbiter *arbiter)
{
	pipe->fabric = fabric;
	pipe->arbiter = arbiter;
	pipe->task.run = run_pipe;
	for (u32 lane = 0; lane < SHCA_DATA_LANES; lane++)
		INIT_LIST_HEAD(&pipe->flows[lane]);
}

void shca_pipe_reset(struct shca_pipe *pipe)
{
	pipe->free_at = shca_backend_now();
	await_pipe(pipe);
}

void shca_flow_init(struct shca_flow *flow, struct shca_task *task)
{
	flow->task = task;
	INIT_LIST_HEAD(&flow->in_pipe);
}

void shca_pipe_add(struct shca_pipe *pipe, struct shca_flow *flow, u8 lane, u64 ready)
{
	struct list_head *flows = &pipe->flows[lane], *next = flows;

	while (next->prev != flows &&
	       container_of(next->prev, struct shca_flow, in_pipe)->due > ready)
		next = next->prev;
	flow->due = ready;
	list_add_tail(&flow->in_pipe, next);
	await_pipe(pipe);
}

/* What has no rate on its way need not keep in step with other pipes. */
static u64 next_rival(const struct shca_pipe *pipe, bool limited)
{
	const struct shca_task *task = limited ? pipe->fabric->wire.pipes.first : &pipe->task;

	return task && shca_task_is_scheduled(task) ? task->due : SHCA_NEVER;
}

bool shca_pipe_admit(struct shca_pipe *pipe, struct shca_flow *flow, u8 lane, u64 ready,
		     bool limited)
{
	u64 start = shca_pipe_start(pipe, lane, ready);

	if (pipe->served == flow) {
		pipe->served = NULL;
		return true;
	}
	if (!list_empty(&flow->in_pipe))
		return false;
	if (!(pipe->blocked_lanes >> lane & 1) && start < next_rival(pipe, limited) &&
	    start <= shca_backend_now())
		return true;
	shca_pipe_add(pipe, flow, lane, ready);
	return false;
}

u64 shca_pipe_occupy(struct shca_pipe *pipe, u64 rate, const struct shca_burst *burst, u64 start)
{
	if (pipe->choice.table && !shca_burst_is_signal(burst)) {
		shca_arbiter_charge(pipe->arbiter, &pipe->choice, shca_burst_wire_size(burst),
				    shca_burst_packets(burst));
		pipe->choice.table = NULL;
	}
	if (rate)
		start = pipe->free_at =
			max_t(u64, pipe->free_at, start) + shca_burst_time(burst, rate);
	await_pipe(pipe);
	return start;
}

void shca_pipe_block(struct shca_pipe *pipe, u8 lane)
{
	pipe->blocked_lanes |= 1U << lane;
	await_pipe(pipe);
}

void shca_pipe_credit(struct shca_pipe *pipe, u8 lane, u64 time)
{
	pipe->blocked_lanes &= ~(1U << lane);
	pipe->credited_at[lane] = time;
	await_pipe(pipe);
}
