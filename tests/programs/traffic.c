// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Requests between the two sides' regions, and the polls that return their messages. */
#include "tests/programs/steps.h"

#define WORD 8

struct posting {
	struct endpoint *ep;
	struct request request;
};

static uint8_t payload[MAX_LENGTH];

static void perform_here(struct endpoint *ep, void *arg)
{
	const struct posting *posting = arg;

	assert_ok(try_post_request(posting->ep, posting->request));
	expect_success(posting->ep, 0);
}

static void post_recv_here(struct endpoint *ep, void *arg)
{
	const struct posting *posting = arg;

	post_recv(posting->ep, posting->request.remote, posting->request.remote.addr);
}

static void poll_here(struct endpoint *ep, void *arg)
{
	const struct posting *posting = arg;
	const struct span buffer = posting->request.remote;

	assert_int_equal(expect_success(posting->ep, buffer.addr).byte_len, buffer.length);
}

static void run_at(const struct end *end, ep_function function, struct request request)
{
	struct posting posting = { end->ep, request };

	run_in(end->side, function, posting);
}

/* A target that polls a CQ, any CQ, makes the copy itself. */
static void perform_transfer(const struct transfer *t)
{
	const struct side *owner = t->connection->responder.side;
	const bool polls = owner != t->connection->requester.side && chance(50);

	if (polls) {
		note(owner, "poll an empty CQ meanwhile");
		start_polling(owner->ep);
	}
	run_at(&t->connection->requester, perform_here, t->request);
	if (polls)
		stop_polling(owner->ep);
}

static bool is_atomic(enum ibv_wr_opcode opcode)
{
	return opcode == IBV_WR_ATOMIC_FETCH_AND_ADD || opcode == IBV_WR_ATOMIC_CMP_AND_SWP;
}

/* Often at one of the region's ends, which may share a page with other data. */
static struct view pick_part(const struct region *region, uint32_t length, uint32_t alignment)
{
	const uint32_t slack = region->view.length - length;
	const uint64_t addr = region->view.addr + one_of(0, slack, pick(slack + 1));
	const uint32_t offset = roundup(addr, alignment) - region->view.addr;

	return subview(&region->view, offset > slack ? offset - alignment : offset, length);
}

static struct span span_of(const struct region *region, const struct view *view)
{
	return (struct span){ NULL, view->addr, view->length, region->lkey, region->rkey };
}

static const char *name_of(enum ibv_wr_opcode opcode)
{
	if (is_atomic(opcode))
		return "atomic on";
	if (opcode == IBV_WR_SEND)
		return "SEND to";
	return opcode == IBV_WR_RDMA_READ ? "READ from" : "WRITE to";
}

bool plan_transfer(struct side *side, enum ibv_wr_opcode opcode, struct transfer *t)
{
	const bool fetches = opcode == IBV_WR_RDMA_READ || is_atomic(opcode);
	const uint32_t least = is_atomic(opcode) ? 2 * WORD : 1;
	struct region *local = pick_if(side->regions, it->view.length >= least);
	struct side *peer;
	uint32_t length;

	t->connection = pick_if(world.connections, it->is_up && it->requester.side == side &&
							   it->message_count < UNPOLLED);
	if (!local || !t->connection)
		return false;
	peer = t->connection->responder.side;
	t->remote_region = pick_if(peer->regions, it->view.length >= least &&
							  (it->is_remote || opcode == IBV_WR_SEND));
	if (!t->remote_region)
		return false;

	length = MIN(local->view.length, t->remote_region->view.length);
	if (is_atomic(opcode))
		length = WORD;
	else if (chance(70))
		length = pick_length(length);
	t->local = pick_part(local, length, is_atomic(opcode) ? WORD : 1);
	t->remote = pick_part(t->remote_region, length, is_atomic(opcode) ? WORD : 1);
	if (!is_certain(fetches ? &t->remote : &t->local) ||
	    (fetches && is_claimed(side, &t->local)) ||
	    (opcode != IBV_WR_RDMA_READ && is_claimed(peer, &t->remote)))
		return false;

	t->request = (struct request){ .opcode = opcode,
				       .local = span_of(local, &t->local),
				       .remote = span_of(t->remote_region, &t->remote) };
	note(side, "%s region %d at %#x, with its own region %d at %#x: %u bytes on connection %d",
	     name_of(opcode), INDEX(peer, regions, t->remote_region),
	     (uint32_t)(t->remote.addr - t->remote_region->view.addr), INDEX(side, regions, local),
	     (uint32_t)(t->local.addr - local->view.addr), length,
	     INDEX(&world, connections, t->connection));
	return true;
}

void copy_view(const struct view *to, const struct view *from)
{
	read_view(from, payload);
	write_view(to, payload);
}

bool step_write(struct side *side)
{
	struct transfer t;

	if (!plan_transfer(side, IBV_WR_RDMA_WRITE, &t))
		return false;
	perform_transfer(&t);
	copy_view(&t.remote, &t.local);
	return true;
}

bool step_read(struct side *side)
{
	struct transfer t;

	if (!plan_transfer(side, IBV_WR_RDMA_READ, &t))
		return false;
	perform_transfer(&t);
	copy_view(&t.local, &t.remote);
	return true;
}

bool step_atomic(struct side *side)
{
	const bool adds = chance(50);
	struct transfer t;
	uint64_t word;

	if (!plan_transfer(side, adds ? IBV_WR_ATOMIC_FETCH_AND_ADD : IBV_WR_ATOMIC_CMP_AND_SWP,
			   &t))
		return false;
	read_view(&t.remote, &word);
	fill_at_random((uint8_t *)&t.request.swap, WORD);
	t.request.compare_add = adds ? t.request.swap - word : word;
	perform_transfer(&t);
	copy_view(&t.local, &t.remote);
	write_view(&t.remote, &t.request.swap);
	return true;
}

static void poll_message(struct connection *connection)
{
	struct message *message = connection->messages;
	const struct span buffer = { .addr = message->view.addr, .length = message->view.length };

	note(connection->responder.side, "poll a message of %u bytes on connection %d",
	     buffer.length, INDEX(&world, connections, connection));
	run_at(&connection->responder, poll_here, (struct request){ .remote = buffer });
	if (!message->is_overwritten)
		settle(&message->view);
	memmove(message, message + 1, --connection->message_count * sizeof(*message));
}

bool step_send(struct side *side)
{
	struct connection *connection;
	struct transfer t;
	bool polls;

	if (!plan_transfer(side, IBV_WR_SEND, &t))
		return false;
	connection = t.connection;
	run_at(&connection->responder, post_recv_here, t.request);
	perform_transfer(&t);

	/* Over a message that was dropped, a byte would have three right values. */
	polls = !is_certain(&t.remote) || chance(25);
	read_view(&t.local, payload);
	promise(&t.remote, payload);
	connection->messages[connection->message_count++] =
		(struct message){ .view = t.remote, .region = t.remote_region };
	while (polls && connection->message_count)
		poll_message(connection);
	return true;
}

static struct connection *pick_unpolled(const struct side *side)
{
	return pick_if(world.connections, it->message_count && it->responder.side == side);
}

bool step_poll(struct side *side)
{
	struct connection *connection = pick_unpolled(side);

	if (connection)
		poll_message(connection);
	return connection;
}

/* Gives up a message, and uses its buffer for something else. */
bool step_reuse(struct side *side)
{
	struct connection *connection = pick_unpolled(side);
	struct message *message;
	struct view buffer;

	if (!connection)
		return false;
	message = &connection->messages[pick(connection->message_count)];
	buffer = message->view;
	if (!message->is_given_up && chance(50))
		deregister(side, message->region);
	else if (!message->is_given_up)
		disconnect(connection, &connection->responder);
	/* The poll must be able to tell that it has changed. */
	if (buffer.length >= WORD && overwrite(side, &buffer))
		message->is_overwritten = true;
	return true;
}
