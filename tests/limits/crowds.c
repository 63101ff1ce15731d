// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Many QPs, regions and processes carry the right data, in memory that grows in proportion. Each
 * test needs a fresh daemon, whose heap has no freed room to hide the growth.
 */
#include <sys/mman.h>
#include <unistd.h>

#include "tests/support/harness.h"
#include "tests/support/process.h"

#define MOST_PROCESSES 64
#define MOST_QPS 32000 /* in a process, with the unused places for QPs to itself */
#define MOST_REGIONS 100000
#define DEPTH 16
#define STAMP 8
#define BYTES_PER_QP (16 * KIB)
#define DEFAULT_MAX_MAP_COUNT 65530

/* A heap that grows by huge pages may have had that much in hand. */
#define SLACK (2 * MIB)

/* Shared by all processes. A process's QP number "i" leads to process i % processes. */
static struct board {
	unsigned int processes;
	struct ep_info members[MOST_PROCESSES];
	uint32_t qpns[MOST_PROCESSES][MOST_QPS];
	uint32_t rkeys[MOST_REGIONS];
} * board;

static struct endpoint *members[MOST_PROCESSES];
static pid_t daemon_pid;

/* Each process's own. */
static struct ibv_qp *qps[MOST_QPS];
static struct ibv_mr *regions[MOST_REGIONS];

struct batch {
	unsigned int rank, first, end;
};

static uint32_t twin_qpn(unsigned int rank, unsigned int qp)
{
	unsigned int peer = qp % board->processes;

	return board->qpns[peer][qp - peer + rank];
}

static struct endpoint with_qp(const struct endpoint *ep, unsigned int qp)
{
	struct endpoint borrower = *ep;

	borrower.qp = qps[qp];
	borrower.info.qpn = qps[qp]->qp_num;
	return borrower;
}

static struct span inbox(struct endpoint *ep, unsigned int qp)
{
	return ep_span(ep, 2L * STAMP * qp, STAMP);
}

static void create_qps(struct endpoint *ep, void *arg)
{
	const struct batch *batch = arg;
	struct ibv_qp_init_attr init = { .send_cq = ep->cq,
					 .recv_cq = ep->cq,
					 .cap = { DEPTH, DEPTH, 1, 1, 0 },
					 .qp_type = IBV_QPT_RC };

	for (unsigned int i = batch->first; i < batch->end; i++) {
		if (i % board->processes != batch->rank) {
			qps[i] = created(ibv_create_qp(ep->pd, &init));
			board->qpns[batch->rank][i] = qps[i]->qp_num;
		}
	}
}

static void connect_qps(struct endpoint *ep, void *arg)
{
	const struct batch *batch = arg;

	for (unsigned int i = batch->first; i < batch->end; i++) {
		struct endpoint own, twin = { .info = board->members[i % board->processes] };

		if (!qps[i])
			continue;
		own = with_qp(ep, i);
		twin.info.qpn = twin_qpn(batch->rank, i);
		ep_bring_up(&own, link_attr(&own, &twin), IBV_QPS_RTS);
		for (int posted = 0; posted < DEPTH; posted++)
			post_recv(&own, inbox(ep, i), i);
	}
}

static uint64_t stamp(uint32_t from, uint32_t to)
{
	return (uint64_t)from << 32 | to;
}

static void send_stamps(struct endpoint *ep, void *arg)
{
	const struct batch *batch = arg;

	for (unsigned int i = batch->first; i < batch->end; i++) {
		struct span outbox = subspan(inbox(ep, i), STAMP, STAMP);
		struct endpoint own;

		if (!qps[i])
			continue;
		own = with_qp(ep, i);
		store_word(outbox, stamp(own.info.qpn, twin_qpn(batch->rank, i)));
		post(&own, IBV_WR_SEND, outbox, .unsignaled = true);
	}
}

static void check_stamps(struct endpoint *ep, void *arg)
{
	const struct batch *batch = arg;

	for (unsigned int i = batch->first; i < batch->end; i++) {
		struct ibv_wc wc;

		if (!qps[i])
			continue;
		wc = wait_completion(ep);
		assert_int_equal(wc.status, IBV_WC_SUCCESS);
		assert_int_equal(wc.qp_num, qps[wc.wr_id]->qp_num);
	}
	expect_no_completion(ep);
	for (unsigned int i = batch->first; i < batch->end; i++)
		if (qps[i])
			assert_int_equal(load_word(inbox(ep, i)),
					 stamp(twin_qpn(batch->rank, i), qps[i]->qp_num));
}

static void destroy_objects(struct endpoint *ep, void *unused)
{
	for (EACH(qp, qps))
		if (*qp)
			assert_ok(ibv_destroy_qp(*qp));
	for (EACH(region, regions))
		if (*region)
			assert_ok(ibv_dereg_mr(*region));
}

static void everyone(ep_function step, unsigned int first, unsigned int end)
{
	for (unsigned int rank = 0; rank < board->processes; rank++)
		peer_start(members[rank], step, &(struct batch){ rank, first, end },
			   sizeof(struct batch));
	for (unsigned int rank = 0; rank < board->processes; rank++)
		peer_join(members[rank], NULL, 0);
}

/* The range is of the QPs between each two processes. */
static void add_qps(unsigned int first, unsigned int end)
{
	const ep_function steps[] = { create_qps, connect_qps, send_stamps, check_stamps };

	for (EACH(step, steps))
		everyone(*step, first * board->processes, end * board->processes);
}

static void find_daemon(struct endpoint *ep, void *pid)
{
	*(pid_t *)pid = serving_process(ep->context->cmd_fd);
}

static void gather(unsigned int processes, struct ep_config config)
{
	board = mmap(NULL, sizeof(*board), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1,
		     0);
	assert_ptr_not_equal(board, MAP_FAILED);
	board->processes = processes;
	for (unsigned int rank = 0; rank < processes; rank++) {
		members[rank] = ep_spawn_config(config);
		board->members[rank] = members[rank]->info;
	}
	ep_call(members[0], find_daemon, &daemon_pid, sizeof(daemon_pid));
}

/* The test's command sets the limit on descriptors, but that on mappings is the machine's. */
static void disperse(void)
{
	assert_in_range(count_mappings(daemon_pid, ""), 0, DEFAULT_MAX_MAP_COUNT / 2);
	for (unsigned int rank = 0; rank < board->processes; rank++)
		assert_in_range(count_mappings(members[rank]->pid, ""), 0,
				DEFAULT_MAX_MAP_COUNT / 2);
	everyone(destroy_objects, 0, 0);
	assert_ok(munmap(board, sizeof(*board)));
}

static long memory_in_use(void)
{
	unsigned long kib = proc_field(daemon_pid, "smaps_rollup", "Pss:");

	for (unsigned int rank = 0; rank < board->processes; rank++)
		kib += proc_field(members[rank]->pid, "smaps_rollup", "Pss:");
	return (long)(kib * KIB);
}

/* Adds a tenth and then the rest, and returns the bytes that they take. */
static long expect_proportion(void (*add)(unsigned int first, unsigned int end), unsigned int count)
{
	long before = memory_in_use(), tenth, all;

	add(0, count / 10);
	tenth = memory_in_use() - before;
	add(count / 10, count);
	all = memory_in_use() - before;
	print_message("a tenth takes %ld bytes, and all %ld\n", tenth, all);
	assert_in_range(all, tenth, 12 * (tenth + SLACK));
	return all;
}

static void many_qps(void **state)
{
	const unsigned int count = MOST_QPS / 2;

	gather(2, (struct ep_config){ .size = 2 * STAMP * MOST_QPS, .cqe = count });
	assert_in_range(expect_proportion(add_qps, count) / (2L * count), 0, BYTES_PER_QP);
	disperse();
}

static void many_processes(void **state)
{
	gather(MOST_PROCESSES, (struct ep_config){});
	add_qps(0, 1);
	disperse();
}

/* The regions lie this far apart, in memory that the second process has at this address. */
static uint8_t *area;
static size_t spacing, region_count;

static void register_regions(struct endpoint *ep, void *arg)
{
	const struct batch *batch = arg;

	for (unsigned int i = batch->first; batch->rank == 1 && i < batch->end; i++) {
		regions[i] = created(ibv_reg_mr(ep->pd, area + i * spacing, spacing, FULL_ACCESS));
		board->rkeys[i] = regions[i]->rkey;
	}
}

static void write_to_regions(struct endpoint *ep, void *arg)
{
	const struct batch *batch = arg;
	struct span word = ep_span(ep, 0, STAMP);

	for (unsigned int i = batch->first; batch->rank == 0 && i < batch->end; i++) {
		store_word(word, board->rkeys[i]);
		perform(ep, IBV_WR_RDMA_WRITE, word,
			{ .addr = (uintptr_t)(area + i * spacing), .rkey = board->rkeys[i] });
	}
}

static void check_regions(struct endpoint *ep, void *arg)
{
	const struct batch *batch = arg;

	for (unsigned int i = batch->first; batch->rank == 1 && i < batch->end; i++)
		assert_int_equal(load_word(mr_span(regions[i], 0, STAMP)), regions[i]->rkey);
}

static void add_regions(unsigned int first, unsigned int end)
{
	const ep_function steps[] = { register_regions, write_to_regions, check_regions };

	for (EACH(step, steps))
		everyone(*step, first, end);
}

/* One region over all of a small area maps it, so that a peer could map each of the others. */
static void prepare_area(struct endpoint *ep, void *whole)
{
	memset(area, BLANK_BYTE, region_count * spacing);
	if (spacing == STAMP)
		*(struct ibv_mr **)whole =
			created(ibv_reg_mr(ep->pd, area, region_count * spacing, FULL_ACCESS));
}

static void release_area(struct endpoint *ep, void *whole)
{
	if (*(struct ibv_mr **)whole)
		assert_ok(ibv_dereg_mr(*(struct ibv_mr **)whole));
}

static void expect_many_regions(unsigned int count, size_t size)
{
	struct ibv_mr *whole = NULL;

	region_count = count;
	spacing = size;
	area = mmap(NULL, count * size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	assert_ptr_not_equal(area, MAP_FAILED);
	gather(2, (struct ep_config){});
	ep_connect(members[0], members[1]);
	ep_call(members[1], prepare_area, &whole, sizeof(void *));
	expect_proportion(add_regions, count);
	disperse();
	ep_call(members[1], release_area, &whole, sizeof(void *));
	assert_ok(munmap(area, count * size));
}

/* More than a process may spend mappings on. */
static void many_regions(void **state)
{
	expect_many_regions(40000, STAMP);
}

static void many_pages(void **state)
{
	expect_many_regions(MOST_REGIONS, getpagesize());
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(many_qps),
		TEST(many_processes),
		TEST(many_regions),
		TEST(many_pages),
	};

	return RUN_TESTS(tests);
}
