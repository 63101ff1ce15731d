// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Connecting, and the ways to disconnect. */
#include "tests/programs/steps.h"

struct order {
	struct end end;
	struct ep_info other;
	enum ibv_qp_state state;
};

struct end *end_at(struct connection *connection, const struct side *side)
{
	return connection->requester.side == side ? &connection->requester : &connection->responder;
}

static void reset_here(struct endpoint *ep, void *arg)
{
	struct end *end = &((struct order *)arg)->end;

	if (!end->ep)
		end->ep = ep_neighbour(ep);
	ep_set_state(end->ep, IBV_QPS_RESET);
	end->info = end->ep->info;
	end->is_reset = true;
}

static void connect_here(struct endpoint *ep, void *arg)
{
	struct order *order = arg;
	const struct endpoint other = { .info = order->other };
	struct ibv_wc wc;

	/* Not every provider takes a QP's completions away when it is reset. */
	while (poll_once(order->end.ep, &wc))
		continue;
	ep_bring_up(order->end.ep, impatient_link_attr(order->end.ep, &other), IBV_QPS_RTS);
	order->end.is_reset = false;
}

static void modify_here(struct endpoint *ep, void *arg)
{
	const struct order *order = arg;

	ep_set_state(order->end.ep, order->state);
}

static void close_here(struct endpoint *ep, void *arg)
{
	struct end *end = &((struct order *)arg)->end;

	ep_close(end->ep);
	end->ep = NULL;
}

static void run_at(struct end *end, ep_function function, struct order order)
{
	order.end = *end;
	run_in(end->side, function, order);
	*end = order.end;
}

static void note_end(struct connection *connection, struct end *end, const char *action)
{
	note(end->side, "%s its end of connection %d", action,
	     INDEX(&world, connections, connection));
}

static void mark_down(struct connection *connection, struct end *end)
{
	connection->is_up = false;
	world.stream.is_revoked |= world.stream.connection == connection;
	if (end == &connection->responder)
		for (EACH(message, connection->messages))
			message->is_given_up = true;
}

/* Unpolled completions go with the QP's state, and their messages must not turn up. */
static void discard_end(struct connection *connection, struct end *end, ep_function function)
{
	run_at(end, function, (struct order){ 0 });
	mark_down(connection, end);
	if (end == &connection->responder)
		connection->message_count = 0;
	expect_no_change(end->side);
}

static void reset_end(struct connection *connection, struct end *end)
{
	note_end(connection, end, end->ep ? "reset" : "create");
	discard_end(connection, end, reset_here);
}

static void close_end(struct connection *connection, struct end *end)
{
	note_end(connection, end, "destroy");
	discard_end(connection, end, close_here);
}

void disconnect(struct connection *connection, struct end *end)
{
	if (!end->is_reset && chance(60)) {
		note_end(connection, end, "fail");
		run_at(end, modify_here, (struct order){ .state = IBV_QPS_ERR });
		mark_down(connection, end);
		compare_memory(end->side);
	} else if (chance(50)) {
		reset_end(connection, end);
	} else {
		close_end(connection, end);
	}
}

void connect_ends(struct connection *connection)
{
	struct end *requester = &connection->requester, *responder = &connection->responder;

	reset_end(connection, requester);
	reset_end(connection, responder);
	note_end(connection, requester, "connect");
	run_at(responder, connect_here, (struct order){ .other = requester->info });
	run_at(requester, connect_here, (struct order){ .other = responder->info });
	connection->is_up = true;
}

bool step_connect(struct side *side)
{
	struct connection *connection =
		pick_if(world.connections, !it->is_up && it->requester.side == side);

	if (connection)
		connect_ends(connection);
	return connection;
}

bool step_disconnect(struct side *side)
{
	struct connection *connection =
		pick_if(world.connections, it->message_count && it->responder.side == side) ?:
			pick_from(world.connections);
	struct end *end = end_at(connection, side);

	if (end->ep)
		disconnect(connection, end);
	return end->ep;
}

bool step_destroy(struct side *side)
{
	struct connection *connection = pick_if(world.connections, end_at(it, side)->ep);

	if (connection)
		close_end(connection, end_at(connection, side));
	return connection;
}
