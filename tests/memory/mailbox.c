// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* An owner that polls serves requests to its copied memory, and may stop or die while it does. */
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/support/random.h"
#include "tests/verbs/tracer.h"

#define LONG (256U << 10)
#define SIZE (3U << 20)
#define BATCH 200

/* The requests that each process has completed. */
static atomic_ulong *progress;

static void settle_on_cpu(struct endpoint *ep, void *arg)
{
	const unsigned int *which = arg;
	cpu_set_t allowed, chosen;
	unsigned int seen = 0;

	/* Under Yama, the daemon could not see where a stopped owner is. */
	prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
	assert_ok(sched_getaffinity(getppid(), sizeof(allowed), &allowed));
	require(CPU_COUNT(&allowed) > 1, "serving takes two CPUs");
	CPU_ZERO(&chosen);
	for (int cpu = 0; cpu < CPU_SETSIZE; cpu++)
		if (CPU_ISSET(cpu, &allowed) && seen++ == *which)
			CPU_SET(cpu, &chosen);
	assert_ok(sched_setaffinity(0, sizeof(chosen), &chosen));
}

static struct endpoint *spawn_on(unsigned int cpu)
{
	struct endpoint *ep = ep_spawn(.size = SIZE);

	ep_call(ep, settle_on_cpu, &cpu, sizeof(cpu));
	return ep;
}

struct sides {
	struct endpoint *reader, *owner;
};

static struct sides connected_sides(void)
{
	const struct sides s = { spawn_on(0), spawn_on(1) };

	ep_connect(s.reader, s.owner);
	send_marker(s.reader, s.owner);
	send_marker(s.owner, s.reader);
	progress[0] = progress[1] = 0;
	return s;
}

static struct request request_to(struct sides s, enum ibv_wr_opcode opcode, uint32_t length)
{
	return (struct request){ opcode, ep_span(s.reader, 0, length), ep_span(s.owner, 0, length),
				 .compare_add = 1 };
}

/* The owner may lose its CPU at any moment, so not every batch is served. Returns the requests. */
static unsigned int await_service(struct endpoint *reader, struct request request)
{
	const struct workload batch = { perform_step, request, BATCH };
	unsigned int batches = 0;

	wait_until((batches++, !count_calls(reader, batch)));
	return batches * BATCH;
}

static void short_copies_need_no_system_call(void **state)
{
	static const uint32_t lengths[] = { 1, 8, 40, 41, 8192 };
	const struct sides s = connected_sides();
	const bool writes = TEST_PARAMETER(state) == IBV_WR_RDMA_WRITE;

	for (EACH(length, lengths)) {
		const struct request request = request_to(s, TEST_PARAMETER(state), *length);
		const uint32_t seed = fresh_seed();

		fill(writes ? request.local : request.remote, seed);
		start_polling(s.owner);
		await_service(s.reader, request);
		stop_polling(s.owner);
		expect_pattern(writes ? request.remote : request.local, seed);
	}
}

static void atomics_need_no_system_call(void **state)
{
	const struct sides s = connected_sides();
	const struct request add = request_to(s, IBV_WR_ATOMIC_FETCH_AND_ADD, 8);
	unsigned int count;

	store_word(add.remote, 0);
	start_polling(s.owner);
	count = await_service(s.reader, add);
	stop_polling(s.owner);
	assert_int_equal(load_word(add.remote), count);
	assert_int_equal(load_word(add.local), count - 1);
}

/* ---- Streams that check themselves, and run until they are halted ---- */

struct stream {
	struct request request;
	unsigned int index; /* in "progress" */
};

static void keep_adding(struct endpoint *ep, void *arg)
{
	const struct stream *stream = arg;

	for (uint64_t least = 0; !peer_should_halt(ep); progress[stream->index] += BATCH) {
		for (int i = 0; i < BATCH; i++) {
			perform_step(ep, &stream->request);
			assert_true(load_word(stream->request.local) >= least);
			least = load_word(stream->request.local) + 1;
		}
	}
}

/* WRITEs a random range, and READs it back with its surroundings, which must be unchanged. */
static void keep_echoing(struct endpoint *ep, void *arg)
{
	const struct stream *stream = arg;
	const uint32_t size = stream->request.remote.length;
	const struct span model = ep_span(ep, SIZE / 3, size),
			  echo = ep_span(ep, SIZE / 3 * 2, size);

	seed_choices(stream->index + 1);
	perform(ep, IBV_WR_RDMA_WRITE, model, stream->request.remote);
	for (; !peer_should_halt(ep); progress[stream->index]++) {
		const uint32_t most = one_of(48, 48, 9000, 40000, size - 2 * GUARD_SIZE);
		const uint32_t length = 1 + pick(most), wider = length + 2 * GUARD_SIZE;
		const uint32_t start = pick(size - wider + 1), offset = start + GUARD_SIZE;

		fill(subspan(model, offset, length), fresh_seed());
		perform(ep, IBV_WR_RDMA_WRITE, subspan(model, offset, length),
			subspan(stream->request.remote, offset, length));
		perform(ep, IBV_WR_RDMA_READ, subspan(echo, start, wider),
			subspan(stream->request.remote, start, wider));
		assert_memory_equal(ep->buffer + SIZE / 3 + start,
				    ep->buffer + SIZE / 3 * 2 + start, wider);
	}
}

static void start_stream(struct endpoint *ep, ep_function function, struct request request,
			 unsigned int index)
{
	const struct stream stream = { request, index };

	peer_start(ep, function, &stream, sizeof(stream));
}

static void await_progress(unsigned int index, unsigned long more)
{
	const unsigned long goal = progress[index] + more;

	wait_until((sched_yield(), progress[index] >= goal));
}

static void two_processes_serve_each_other(void **state)
{
	const struct sides s = connected_sides(), back = { s.owner, s.reader };

	start_stream(s.reader, keep_echoing, request_to(s, IBV_WR_RDMA_WRITE, SIZE / 3), 0);
	start_stream(s.owner, keep_echoing, request_to(back, IBV_WR_RDMA_WRITE, SIZE / 3), 1);
	await_progress(0, scaled(500));
	await_progress(1, scaled(500));
	peer_halt(s.reader, NULL, 0);
	peer_halt(s.owner, NULL, 0);
}

static void atomics_go_on_while_the_owner_is_stopped(void **state)
{
	const struct sides s = connected_sides();
	const struct request add = request_to(s, IBV_WR_ATOMIC_FETCH_AND_ADD, 8);

	store_word(add.remote, 0);
	start_polling(s.owner);
	start_stream(s.reader, keep_adding, add, 0);
	for (int i = 0; i < scaled(60); i++) {
		await_progress(0, 10 * BATCH);
		peer_stop(s.owner);
		await_progress(0, 2 * BATCH);
		peer_continue(s.owner);
	}
	peer_halt(s.reader, NULL, 0);
	stop_polling(s.owner);
	assert_int_equal(load_word(add.remote), progress[0]);
}

/* The driver executes all requests of a QP whose static rate is below the port's. */
static void atomics_are_atomic_with_the_drivers(void **state)
{
	struct endpoint *fast = spawn_on(0), *slow = spawn_on(0), *owner = ep_open();
	struct endpoint *sibling = ep_sibling(owner);
	struct ibv_qp_attr slow_link = link_attr(slow, sibling);
	const struct span word = ep_span(owner, 0, 8);
	struct ibv_wc wc;

	slow_link.ah_attr.static_rate = IBV_RATE_10_GBPS;
	ep_connect(fast, owner);
	ep_bring_up(slow, slow_link, IBV_QPS_RTS);
	ep_bring_up(sibling, link_attr(sibling, slow), IBV_QPS_RTS);
	store_word(word, 0);
	progress[0] = progress[1] = 0;
	for (unsigned int i = 0; i < 2; i++) {
		const struct sides s = { i ? slow : fast, owner };

		start_stream(s.reader, keep_adding, request_to(s, IBV_WR_ATOMIC_FETCH_AND_ADD, 8),
			     i);
	}
	wait_until(!poll_once(owner, &wc) && progress[0] && progress[1] >= 10UL * BATCH);
	peer_halt(fast, NULL, 0);
	peer_halt(slow, NULL, 0);
	assert_int_equal(load_word(word), progress[0] + progress[1]);
}

/* ---- An owner that is held just as it has the kernel copy its half ---- */

static void poll_while_traced(struct endpoint *ep, void *unused)
{
	begin_traced_part();
	poll_until_halted(ep, NULL);
}

static void keep_performing(struct endpoint *ep, void *arg)
{
	const struct stream *stream = arg;

	for (; !peer_should_halt(ep); progress[0]++)
		perform_step(ep, &stream->request);
}

/* The first such call only tries whether the process id works. */
static void hold_in_long_copy(struct sides s, ep_function stream, struct request request)
{
	trace_peer(s.owner, poll_while_traced, NULL, 0);
	start_stream(s.reader, stream, request, 0);
	run_to_copy(s.owner);
	run_to_copy(s.owner);
}

static void late_copy_of_a_held_owner_lands_nowhere(void **state)
{
	const struct sides s = connected_sides();
	const struct request request = request_to(s, TEST_PARAMETER(state), LONG);
	const bool writes = request.opcode == IBV_WR_RDMA_WRITE;
	const uint32_t first = fresh_seed(), second = fresh_seed();

	fill(writes ? request.local : request.remote, first);
	hold_in_long_copy(s, keep_performing, request);
	peer_halt(s.reader, NULL, 0);
	if (!writes)
		expect_pattern(request.local, first);
	fill(request.local, second);
	release_peer(s.owner);
	stop_polling(s.owner);
	expect_pattern(request.local, second);
	expect_pattern(request.remote, first);

	start_polling(s.owner);
	await_service(s.reader, request_to(s, request.opcode, 8));
	stop_polling(s.owner);
}

#ifdef __x86_64__
/* As if another thread had taken the message, or released the lock, just before the stop. */
static void request_that_has_landed_is_not_repeated(void **state)
{
	const struct sides s = connected_sides();
	const struct request request = request_to(s, TEST_PARAMETER(state), 8);
	const bool writes = request.opcode == IBV_WR_RDMA_WRITE;

	store_word(request.local, 1);
	store_word(request.remote, 0);
	trace_peer(s.owner, poll_while_traced, NULL, 0);
	start_stream(s.reader, keep_performing, request, 0);
	run_past_store_and_undo(s.owner, request.remote.addr, 1);
	peer_halt(s.reader, NULL, 0);
	release_peer(s.owner);
	stop_polling(s.owner);
	assert_int_equal(load_word(request.remote), writes ? 0 : progress[0] - 1);
}
#endif

static void perform_until_failure(struct endpoint *ep, void *arg)
{
	const struct stream *stream = arg;
	struct ibv_wc wc;

	do {
		assert_ok(try_post_request(ep, stream->request));
		wc = wait_completion(ep);
	} while (wc.status == IBV_WC_SUCCESS);
	assert_int_equal(wc.status, IBV_WC_RETRY_EXC_ERR);
}

static void owner_dies_while_it_serves(void **state)
{
	const struct sides s = { spawn_on(0), spawn_on(1) };

	ep_bring_up(s.reader, impatient_link_attr(s.reader, s.owner), IBV_QPS_RTS);
	ep_bring_up(s.owner, link_attr(s.owner, s.reader), IBV_QPS_RTS);
	hold_in_long_copy(s, perform_until_failure, request_to(s, IBV_WR_RDMA_WRITE, LONG));
	peer_kill(s.owner);
	peer_join(s.reader, NULL, 0);
}

static void reader_dies_while_it_holds_the_mailbox(void **state)
{
	const struct sides s = connected_sides(), next = { spawn_on(0), s.owner };

	hold_in_long_copy(s, keep_performing, request_to(s, IBV_WR_RDMA_WRITE, LONG));
	peer_kill(s.reader);
	release_peer(s.owner);
	stop_polling(s.owner);

	ep_reconnect(next.reader, next.owner);
	start_polling(s.owner);
	await_service(next.reader, request_to(next, IBV_WR_RDMA_WRITE, 8));
	stop_polling(s.owner);
}

/* ---- A signal handler that calls a verb in the middle of a long copy, and returns ---- */

static struct ibv_mr *spare_mr;

static void deregister_and_wait(int number)
{
	assert_ok(ibv_dereg_mr(spare_mr));
	progress[0] = 1;
	wait_until((sched_yield(), progress[1]));
}

static void perform_with_handler(struct endpoint *ep, void *request)
{
	const struct sigaction action = { .sa_handler = deregister_and_wait };

	spare_mr = created(ibv_reg_mr(ep->pd, ep->buffer, 1, 0));
	assert_ok(sigaction(SIGUSR1, &action, NULL));
	begin_traced_part();
	perform_step(ep, request);
}

static void poll_in_vain(struct endpoint *ep, void *unused)
{
	struct ibv_wc wc;

	assert_false(poll_once(ep, &wc));
}

static void handler_loses_no_half_of_a_copy(void **state)
{
	const struct sides s = connected_sides();
	const struct request request = request_to(s, TEST_PARAMETER(state), LONG);
	const bool writes = request.opcode == IBV_WR_RDMA_WRITE;
	const uint32_t seed = fresh_seed();

	start_polling(s.owner);
	await_service(s.reader, request_to(s, request.opcode, 8));
	stop_polling(s.owner);
	fill(writes ? request.local : request.remote, seed);

	trace_peer(s.reader, perform_with_handler, &request, sizeof(request));
	run_to_copy(s.reader);
	assert_ok(kill(s.reader->pid, SIGUSR1));
	release_peer(s.reader);
	wait_until((sched_yield(), progress[0]));
	ep_call(s.owner, poll_in_vain, NULL, 0);
	progress[1] = 1;
	peer_join(s.reader, NULL, 0);
	expect_pattern(writes ? request.remote : request.local, seed);
}

/* ---- What a poll must leave alone ---- */

static void poll_in_a_child(struct endpoint *ep, void *unused)
{
	const pid_t child = fork();
	int status;

	assert_return_code(child, errno);
	if (!child) {
		poll_until_halted(ep, NULL);
		_exit(0);
	}
	assert_int_equal(waitpid(child, &status, 0), child);
	assert_int_equal(status, 0);
}

static void forked_child_serves_nothing(void **state)
{
	const struct sides s = connected_sides();
	const struct request add = request_to(s, IBV_WR_ATOMIC_FETCH_AND_ADD, 8);

	store_word(add.remote, 0);
	peer_start(s.owner, poll_in_a_child, NULL, 0);
	start_stream(s.reader, keep_adding, add, 0);
	await_progress(0, 20 * BATCH);
	peer_halt(s.reader, NULL, 0);
	peer_halt(s.owner, NULL, 0);
	assert_int_equal(load_word(add.remote), progress[0]);
}

enum loss {
	UNMAPPED,
	PROTECTED
};

static void poll_never_faults_on_memory_that_has_gone(void **state)
{
	struct endpoint *reader = spawn_on(0), *owner = ep_open();
	void *pages = mmap(NULL, LONG, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	struct ibv_mr *mr = created(ibv_reg_mr(owner->pd, pages, LONG, FULL_ACCESS));
	struct ibv_wc wc;

	ep_connect(reader, owner);
	progress[0] = 0;
	start_stream(reader, keep_echoing, (struct request){ .remote = mr_span(mr, 0, LONG) }, 0);
	wait_until(!poll_once(owner, &wc) && progress[0] >= BATCH);
	assert_ok(TEST_PARAMETER(state) == UNMAPPED ? munmap(mr->addr, LONG) :
						      mprotect(mr->addr, LONG, PROT_NONE));
	progress[0] = 0;
	wait_until(!poll_once(owner, &wc) && progress[0] >= BATCH);
	peer_halt(reader, NULL, 0);
	assert_ok(ibv_dereg_mr(mr));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST_WITH(short_copies_need_no_system_call, IBV_WR_RDMA_WRITE),
		TEST_WITH(short_copies_need_no_system_call, IBV_WR_RDMA_READ),
		TEST(atomics_need_no_system_call),
		TEST(two_processes_serve_each_other),
		TEST(atomics_go_on_while_the_owner_is_stopped),
		TEST(atomics_are_atomic_with_the_drivers),
		TEST_WITH(late_copy_of_a_held_owner_lands_nowhere, IBV_WR_RDMA_WRITE),
		TEST_WITH(late_copy_of_a_held_owner_lands_nowhere, IBV_WR_RDMA_READ),
#ifdef __x86_64__
		TEST_WITH(request_that_has_landed_is_not_repeated, IBV_WR_RDMA_WRITE),
		TEST_WITH(request_that_has_landed_is_not_repeated, IBV_WR_ATOMIC_FETCH_AND_ADD),
#endif
		TEST(owner_dies_while_it_serves),
		TEST(reader_dies_while_it_holds_the_mailbox),
		TEST_WITH(handler_loses_no_half_of_a_copy, IBV_WR_RDMA_WRITE),
		TEST_WITH(handler_loses_no_half_of_a_copy, IBV_WR_RDMA_READ),
		TEST(forked_child_serves_nothing),
		TEST_WITH(poll_never_faults_on_memory_that_has_gone, UNMAPPED),
		TEST_WITH(poll_never_faults_on_memory_that_has_gone, PROTECTED),
	};

	progress = mmap(NULL, 2 * sizeof(*progress), PROT_READ | PROT_WRITE,
			MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	assert_ptr_not_equal(progress, MAP_FAILED);
	return RUN_TESTS(tests);
}
