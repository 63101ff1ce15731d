// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Two processes that are in each other's memory when Ctrl-C comes both clean up, and exit. */
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/support/harness.h"

#define ROUNDS scaled(2)
#define LARGEST (256 * KIB)
#define WARM_UP 8

enum {
	ONE_THREAD,
	TWO_THREADS
};

static const struct flow {
	enum ibv_wr_opcode opcode;
	uint32_t length;
} flows[] = {
	{ IBV_WR_RDMA_WRITE, 8 },      { IBV_WR_RDMA_WRITE, LARGEST },
	{ IBV_WR_RDMA_READ, LARGEST }, { IBV_WR_ATOMIC_FETCH_AND_ADD, 8 },
	{ IBV_WR_SEND, LARGEST },
};

/* How many of a pair have got how far. */
struct progress {
	atomic_int flowing;
	atomic_int interrupted;
};

struct order {
	struct request request;
	struct progress *progress;
	bool has_thread;
};

static struct endpoint *own_endpoint;
static struct progress *own_progress;

static void clean_up(int number)
{
	own_progress->interrupted++;
	wait_until(own_progress->interrupted == 2);
	ep_set_state(own_endpoint, IBV_QPS_ERR);
	ep_close(own_endpoint);
	_exit(0);
}

static void *idle(void *unused)
{
	for (;;)
		pause();
	return NULL;
}

static void flow_until_interrupted(struct endpoint *ep, void *arg)
{
	const struct order *order = arg;
	const struct span inbox = ep_span(ep, 0, LARGEST);
	pthread_t thread;

	if (order->has_thread)
		assert_ok(pthread_create(&thread, NULL, idle, NULL));
	own_endpoint = ep;
	own_progress = order->progress;
	assert_ok(sigaction(SIGINT, &(struct sigaction){ .sa_handler = clean_up }, NULL));
	for (uint64_t i = 0;; i++) {
		if (order->request.opcode == IBV_WR_SEND)
			post_recv(ep, inbox, 0);
		assert_ok(try_post_request(ep, order->request));
		expect_success(ep, 0);
		if (order->request.opcode == IBV_WR_SEND)
			expect_success(ep, 0);
		if (i == WARM_UP)
			own_progress->flowing++;
	}
}

static void start(struct endpoint *ep, struct endpoint *to, const struct flow *flow,
		  struct order order)
{
	order.request = (struct request){ .opcode = flow->opcode,
					  .local = ep_span(ep, LARGEST, flow->length),
					  .remote = ep_span(to, 0, flow->length) };
	peer_start(ep, flow_until_interrupted, &order, sizeof(order));
}

static void expect_exit(struct endpoint *ep)
{
	int status;

	/* Its end of the socket closes. */
	wait_readable(ep->socket);
	assert_int_equal(waitpid(ep->pid, &status, 0), ep->pid);
	ep->dead = true;
	assert_int_equal(status, 0);
	ep_close(ep);
}

/* The pairs clean up together, as each may wait a while for its peer. */
static void interrupt_pairs(struct progress *progress, bool has_thread)
{
	struct endpoint *pairs[COUNT_OF(flows)][2];

	for (size_t i = 0; i < COUNT_OF(flows); i++) {
		const struct order order = { .progress = &progress[i], .has_thread = has_thread };
		struct endpoint **pair = pairs[i];

		progress[i] = (struct progress){ 0 };
		pair[0] = ep_spawn(.size = 2 * LARGEST);
		pair[1] = ep_spawn(.size = 2 * LARGEST);
		ep_connect(pair[0], pair[1]);
		start(pair[0], pair[1], &flows[i], order);
		start(pair[1], pair[0], &flows[i], order);
		wait_until(progress[i].flowing == 2);
		assert_ok(tgkill(pair[0]->pid, pair[0]->pid, SIGINT));
		assert_ok(tgkill(pair[1]->pid, pair[1]->pid, SIGINT));
	}
	for (EACH(pair, pairs)) {
		expect_exit((*pair)[0]);
		expect_exit((*pair)[1]);
	}
}

static void both_exit(void **state)
{
	const size_t size = COUNT_OF(flows) * sizeof(struct progress);
	struct progress *progress =
		mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);

	assert_ptr_not_equal(progress, MAP_FAILED);
	for (int round = 0; round < ROUNDS; round++)
		interrupt_pairs(progress, TEST_PARAMETER(state) == TWO_THREADS);
	assert_ok(munmap(progress, size));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST_WITH(both_exit, ONE_THREAD),
		TEST_WITH(both_exit, TWO_THREADS),
	};

	return RUN_TESTS(tests);
}
