// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Threads and signal handlers that know nothing of RDMA, at work in and beside regions. */
#include "tests/programs/steps.h"

static const char *const names[] = {
	[PRIVATE_WAITER] = "a waiter on a private futex",
	[SHARED_WAITER] = "a waiter on a process-shared futex",
	[COUNTER] = "a thread that counts",
	[CACHE] = "a thread that registers",
	[HANDLER] = "a signal handler that counts",
};

struct order {
	enum task_kind kind;
	uint64_t addr;
	struct task *task;
	uint32_t count;
};

static void start_here(struct endpoint *ep, void *arg)
{
	struct order *order = arg;

	order->task = start_task(ep->pd, order->kind, pointer(order->addr));
}

static void end_here(struct endpoint *ep, void *arg)
{
	struct order *order = arg;

	order->count = end_task(order->task);
}

static bool start(struct side *side, enum task_kind kind)
{
	struct bystander *bystander = pick_if(side->bystanders, !it->task);
	struct block *block = pick_if(side->blocks, is_plain(it));
	struct order order = { .kind = kind };
	uint32_t words, offset;

	if (!bystander || !block || (kind != HANDLER && world.step < side->first_thread))
		return false;
	words = block->view.length / sizeof(uint32_t);
	offset = one_of(0, words - 1, pick(words)) * sizeof(uint32_t);
	bystander->word = subview(&block->view, offset, sizeof(uint32_t));
	if (is_claimed(side, &bystander->word) || !is_certain(&bystander->word))
		return false;

	note(side, "start %s, at %#x of block %d", names[kind], offset, INDEX(side, blocks, block));
	order.addr = bystander->word.addr;
	run_in(side, start_here, order);
	bystander->task = order.task;
	bystander->kind = kind;
	bystander->block = block;
	read_view(&bystander->word, &bystander->first_value);
	if (kind == COUNTER || kind == HANDLER)
		forget(&bystander->word);
	return true;
}

bool step_futex(struct side *side)
{
	return start(side, one_of(PRIVATE_WAITER, SHARED_WAITER, SHARED_WAITER));
}

bool step_thread(struct side *side)
{
	return start(side, COUNTER);
}

bool step_cache(struct side *side)
{
	return start(side, CACHE);
}

bool step_signals(struct side *side)
{
	return !pick_if(side->bystanders, it->task && it->kind == HANDLER) && start(side, HANDLER);
}

/* A lost wake-up shows as a hang, and a lost store as a wrong word. */
bool step_join(struct side *side)
{
	struct bystander *bystander = pick_if(side->bystanders, it->task);
	struct order order = { 0 };
	uint32_t value;

	if (!bystander)
		return false;
	note(side, "end %s, in block %d", names[bystander->kind],
	     INDEX(side, blocks, bystander->block));
	order.task = bystander->task;
	run_in(side, end_here, order);
	value = bystander->first_value + order.count;
	write_view(&bystander->word, &value);
	bystander->task = NULL;
	return true;
}
