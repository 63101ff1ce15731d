// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Registrations: ragged, rounded out to pages as a registration cache does, and overlapping. */
#include "tests/programs/steps.h"

struct registration {
	struct span span;
	unsigned int access;
	struct ibv_mr *mr;
};

static void register_here(struct endpoint *ep, void *arg)
{
	struct registration *it = arg;

	it->mr = created(ibv_reg_mr(ep->pd, pointer(it->span.addr), it->span.length, it->access));
	it->span = mr_span(it->mr, 0, it->span.length);
}

bool step_register(struct side *side)
{
	struct region *region = pick_if(side->regions, !it->mr);
	const struct block *block = pick_if(side->blocks, is_plain(it));
	struct registration it = { .access = chance(75) ? FULL_ACCESS : IBV_ACCESS_LOCAL_WRITE };
	const bool is_rounded = chance(40);
	uint32_t offset, length;

	if (!region || !block)
		return false;
	length = chance(60) ? block->view.length : 1 + pick(block->view.length);
	offset = pick(block->view.length - length + 1);
	region->view = subview(&block->view, offset, length);
	it.span = (struct span){ .addr = region->view.addr, .length = length };
	if (is_rounded) {
		it.span.length = roundup(it.span.addr % PAGE + length, PAGE);
		it.span.addr -= it.span.addr % PAGE;
	}
	note(side, "register region %d: %u bytes at %#x of block %d%s, with access %#x",
	     INDEX(side, regions, region), length, offset, INDEX(side, blocks, block),
	     is_rounded ? ", rounded out" : "", it.access);
	run_in(side, register_here, it);
	region->mr = it.mr;
	region->lkey = it.span.lkey;
	region->rkey = it.span.rkey;
	region->is_remote = it.access & REMOTE_ACCESS;
	return true;
}

static void deregister_here(struct endpoint *ep, void *arg)
{
	assert_ok(ibv_dereg_mr(((struct registration *)arg)->mr));
}

void deregister(struct side *side, struct region *region)
{
	struct registration it = { .mr = region->mr };

	note(side, "deregister region %d", INDEX(side, regions, region));
	run_in(side, deregister_here, it);
	region->mr = NULL;
	region->view.length = 0;
	for (EACH(connection, world.connections))
		for (EACH(message, connection->messages))
			message->is_given_up |= message->region == region;
	world.stream.is_revoked |= world.stream.region == region;
	/* The stream's next WRITE fails the QP, which delivers what it has. */
	if (world.stream.region == region)
		compare_memory(side);
	else
		expect_no_change(side);
}

bool step_deregister(struct side *side)
{
	struct region *region = pick_if(side->regions, it->mr && !it->view.length);

	if (!region)
		region = pick_if(side->regions, it->mr);
	if (region)
		deregister(side, region);
	return region;
}
