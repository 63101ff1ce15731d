// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* A process overwrites its queues while RC is using them, on the virtual clock. */
#include "tests/wire/simulation.h"

#define MTU_256 1

static void skip_psns(struct end *owner)
{
	owner->qp->record->expected_psn += 100;
}

/* The slots after the tail hold signalled requests of the lap before, which are done. */
static void a_peer_cannot_complete_what_was_not_sent(void **state)
{
	for (u64 delay = 0; delay <= US; delay += US) {
		struct end *end = open_pair(0, 1, SHCA_QPT_RC);

		shape(0, .delay = delay);
		during_write = NULL;
		time_messages(end, SHCA_OP_WRITE, DEPTH, 8);
		during_write = skip_psns;
		post(end, SHCA_OP_WRITE, .length = 2 * SHCA_DRIVER_CHUNK);
		pass_time(10 * ACK_TIMEOUT);
		assert_int_equal(end->cq->ring.header->tail, end->tail);
		assert_int_equal(expect(end, SHCA_WC_RETRY_EXC_ERR).wqe_position, DEPTH);
	}
}

/* The engine serves nobody else meanwhile. */
static void an_ack_completes_no_more_requests_than_the_queue_holds(void **state)
{
	struct end *end;

	connection.path_mtu = MTU_256;
	end = open_pair(0, 1, SHCA_QPT_RC);
	shape(0, .delay = MS);
	post(end, SHCA_OP_WRITE, .length = BUFFER_SIZE);
	post(end, SHCA_OP_WRITE, .length = 8);
	pass_time(MS / 2);
	require(shca_psn_distance(end->qp->rc.head_psn, end->qp->rc.end_psn) > 4 * DEPTH,
		"too little is under way");

	/* Each request now takes one PSN, and the first ACK is for all that were sent. */
	memset(end->qp->requester.entries, 0, (size_t)DEPTH * end->qp->requester.stride);
	end->peer->qp->record->expected_psn = end->qp->rc.end_psn;
	while (!end->qp->rc.retries && end->qp->attr.state == SHCA_QPS_RTS)
		require(step_until(now + 1000 * MS), "the ACK has had no effect");
	assert_in_range(end->context->driver_traffic.messages, 1, DEPTH);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		SIMULATION(a_peer_cannot_complete_what_was_not_sent),
		SIMULATION(an_ack_completes_no_more_requests_than_the_queue_holds),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
