// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* One side keeps writing, or is stopped while it does, and the other goes about its business. */
#include <sched.h>

#include "tests/programs/steps.h"

#define WRITES_PER_YIELD 256

struct writer {
	struct endpoint *ep;
	struct request request;
	enum ibv_wc_status status;
};

static void keep_writing(struct endpoint *ep, void *arg)
{
	struct writer *writer = arg;
	unsigned int count = 0;

	do {
		assert_ok(try_post_request(writer->ep, writer->request));
		writer->status = wait_completion(writer->ep).status;
		if (!count++)
			world.board->is_streaming = true;
		if (count % WRITES_PER_YIELD == 0)
			sched_yield();
	} while (writer->status == IBV_WC_SUCCESS && world.board->is_streaming);
}

static void take_steps_beside(struct side *owner)
{
	struct stream *stream = &world.stream;

	compare_memory(owner);
	for (uint32_t steps = pick(4); steps; steps--) {
		note(owner, "poll an empty CQ");
		start_polling(owner->ep);
		stop_polling(owner->ep);
		take_local_step(owner);
	}
	if (!stream->is_revoked && chance(40))
		deregister(owner, stream->region);
	else if (!stream->is_revoked && chance(60))
		disconnect(stream->connection, &stream->connection->responder);
	if (!is_claimed(owner, &stream->target))
		overwrite(owner, &stream->target);
}

static bool stream_from(struct side *side, bool stops)
{
	struct writer writer;
	struct transfer t;

	if (!plan_transfer(side, IBV_WR_RDMA_WRITE, &t))
		return false;
	note(side, "  again and again%s", stops ? ", until it is stopped" : "");
	writer = (struct writer){ .ep = t.connection->requester.ep, .request = t.request };
	peer_start(side->ep, keep_writing, &writer, sizeof(writer));
	wait_until(world.board->is_streaming || is_readable(side->ep->socket, 0));
	copy_view(&t.remote, &t.local);
	world.stream = (struct stream){ t.connection, t.remote_region, .target = t.remote };

	if (stops)
		peer_stop(side->ep);
	take_steps_beside(t.connection->responder.side);
	note(side, "%s writing", stops ? "continue, and end" : "end");
	world.board->is_streaming = false;
	if (stops)
		peer_continue(side->ep);
	peer_join(side->ep, &writer, sizeof(writer));

	if (world.stream.is_revoked)
		t.connection->is_up = false;
	else
		require(!writer.status, "a WRITE ended with \"%s\"",
			ibv_wc_status_str(writer.status));
	world.stream = (struct stream){ 0 };
	return true;
}

bool step_stream(struct side *side)
{
	return stream_from(side, false);
}

bool step_stop(struct side *side)
{
	return stream_from(side, true);
}
