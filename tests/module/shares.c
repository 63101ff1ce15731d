// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* One user, the hog, takes all that it can get. Another user must hardly notice. */
#include <fcntl.h>
#include <stdio.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

#include "providers/softhca/core/cq.h"
#include "tests/module/identity.h"
#include "tests/module/region.h"

#define CONTEXTS 8
#define CONTEXTS_PARAMETER "/sys/module/softhca/parameters/user_contexts"
#define CGROUP "/sys/fs/cgroup/hog"

#define MAX_UNREAD_EVENTS 4096
#define OBJECTS 2000
#define DATAGRAMS 12000
#define DELAYS 15

#define COMPLETIONS 1000000
#define REGIONS 1024

/* Under emulation, the longest step takes a tenth of a second on an idle machine. */
#define LONGEST_WAIT_MS 4000

static void write_file(const char *path, const char *text)
{
	FILE *file = created(fopen(path, "we"));

	fputs(text, file);
	assert_ok(fclose(file));
}

static void write_number(const char *path, long number)
{
	char text[32];

	snprintf(text, sizeof(text), "%ld", number);
	write_file(path, text);
}

static long read_file(const char *path)
{
	FILE *file = created(fopen(path, "re"));
	char line[32];

	assert_non_null(fgets(line, sizeof(line), file));
	fclose(file);
	return strtol(line, NULL, 10);
}

static void expect_room_for_another_user(void)
{
	struct endpoint *a = spawn_as(OTHER_USER), *b = spawn_as(OTHER_USER);

	ep_connect(a, b);
	expect_delivery(a, b);
}

static void take_all_contexts(struct endpoint *ep, void *unused)
{
	struct ibv_xrcd *xrcd = created(open_xrcd(ep->context, -1, O_CREAT));

	for (int i = 2; i < CONTEXTS; i++)
		open_device();
	assert_null(ibv_open_device(ep->context->device));
	assert_refused(open_xrcd(ep->context, -1, O_CREAT), ENOMEM);
	assert_ok(ibv_close_xrcd(xrcd));
	open_device();
}

static void contexts_are_shared_out(void **state)
{
	const long share = read_file(CONTEXTS_PARAMETER);
	struct endpoint *hog = spawn_as(USER);

	write_number(CONTEXTS_PARAMETER, CONTEXTS);
	ep_call(hog, take_all_contexts, NULL, 0);
	expect_room_for_another_user();
	write_number(CONTEXTS_PARAMETER, share);
}

static void wake(struct endpoint *ep)
{
	const struct shca_wake_req req = { .cq = to_softhca_cq(ep->cq)->ring.id };

	assert_ok(shca_method(to_softhca_context(ep->context), SHCA_METHOD_WAKE, &req, sizeof(req),
			      NULL, 0));
}

static void flood_the_channel(struct endpoint *ep, void *unused)
{
	unsigned int events = 0;

	for (int i = 0; i < 2 * MAX_UNREAD_EVENTS; i++)
		wake(ep);
	for (; is_readable(ep->channel->fd, 0); events++)
		expect_cq_event(ep);
	assert_int_equal(events, MAX_UNREAD_EVENTS);

	/* Those that were read do not count. */
	wake(ep);
	wake(ep);
	expect_cq_event(ep);
	expect_cq_event(ep);
}

static void unread_events_are_bounded(void **state)
{
	ep_call(spawn_as(USER, .channel = true), flood_the_channel, NULL, 0);
}

/* Each of these tries for OBJECTS, and says how many it got. */

static void hoard_pds(struct endpoint *ep, void *arg)
{
	unsigned int *count = arg;

	while (*count < OBJECTS && ibv_alloc_pd(ep->context))
		++*count;
}

static void hoard_xrc_targets(struct endpoint *ep, void *arg)
{
	struct ibv_qp_init_attr_ex target = { .qp_type = IBV_QPT_XRC_RECV,
					      .comp_mask = IBV_QP_INIT_ATTR_XRCD,
					      .xrcd = ep->xrcd };
	unsigned int *count = arg;

	while (*count < OBJECTS && ibv_create_qp_ex(ep->context, &target))
		++*count;
}

static void hoard_events(struct endpoint *ep, void *arg)
{
	struct ibv_qp_attr drain = { .qp_state = IBV_QPS_SQD, .en_sqd_async_notify = 1 };
	unsigned int *count = arg;

	for (int i = 0; i < OBJECTS; i++) {
		assert_ok(ep_try_modify(ep, drain, IBV_QP_STATE | IBV_QP_EN_SQD_ASYNC_NOTIFY));
		ep_set_state(ep, IBV_QPS_RTS);
	}
	for (; is_readable(ep->context->async_fd, 0); ++*count)
		expect_event(ep, IBV_EVENT_SQ_DRAINED);
}

static unsigned int hoard(struct endpoint *hog, ep_function function)
{
	unsigned int count = 0;

	ep_call(hog, function, &count, sizeof(count));
	return count;
}

static struct endpoint *spawn_xrc_hog(void)
{
	return spawn_as(USER, .type = IBV_QPT_XRC_RECV, .srq_depth = 1, .xrc_file = -1);
}

/* Large queues fill the quota in a moment, and small ones what they leave. */
static void fill_quota(struct endpoint *ep, void *unused)
{
	for (int entries = 1 << 18; entries; entries /= 8)
		while (ibv_create_cq(ep->context, entries, NULL, NULL, 0))
			continue;
	assert_int_equal(errno, ENOMEM);
}

static void objects_and_events_count_towards_the_quota(void **state)
{
	struct endpoint *filler = spawn_as(USER), *hog = spawn_as(USER), *xrc_hog = spawn_xrc_hog();

	ep_connect(hog, hog);
	ep_call(filler, fill_quota, NULL, 0);
	assert_in_range(hoard(filler, hoard_pds), 0, OBJECTS - 1);
	assert_int_equal(hoard(xrc_hog, hoard_xrc_targets), 0);
	assert_in_range(hoard(hog, hoard_events), 1, 10);
	expect_room_for_another_user();

	peer_kill(filler);
	wait_until(hoard(hog, hoard_events) == OBJECTS);
	peer_kill(xrc_hog);
}

static void objects_are_charged_to_the_cgroup(void **state)
{
	struct endpoint *hog = spawn_xrc_hog();
	long before;

	write_file("/sys/fs/cgroup/cgroup.subtree_control", "+memory");
	assert_ok(mkdir(CGROUP, 0755));
	write_number(CGROUP "/cgroup.procs", hog->pid);
	before = read_file(CGROUP "/memory.current");
	assert_int_equal(hoard(hog, hoard_xrc_targets), OBJECTS);
	assert_true(read_file(CGROUP "/memory.current") - before > OBJECTS * 2L * KIB);
	peer_kill(hog);
	wait_until(!rmdir(CGROUP));
}

/* A static rate takes a QP's traffic to the wire. */
static struct pair spawn_on_the_wire(enum identity identity, uint32_t depth)
{
	struct pair p = { spawn_as(identity, .type = IBV_QPT_UD, .depth = depth),
			  spawn_as(identity, .type = IBV_QPT_UD) };
	struct ibv_qp_attr attr = link_attr(p.self, p.peer);

	attr.ah_attr.static_rate = IBV_RATE_40_GBPS;
	ep_bring_up(p.self, attr, IBV_QPS_RTS);
	ep_bring_up(p.peer, link_attr(p.peer, p.self), IBV_QPS_RTS);
	return p;
}

/* Every other receive seems held by a stopped sender, for whom all datagrams wait a while. */
static void delay_arrivals(struct endpoint *ep, void *unused)
{
	const struct shca_rq_ring *ring = &to_softhca_qp(ep->qp)->rq->poster.ring;

	for (uint32_t i = 0; i < 2 * DELAYS; i++)
		post_recv(ep, ep_span(ep, 0, GRH_SIZE + MTU), i);
	for (uint32_t i = 0; i < 2 * DELAYS; i += 2)
		shca_rq_entry(ring, i)->holder = shca_rq_holder(i, 0);
}

static void flood_the_wire(struct endpoint *ep, void *unused)
{
	const struct span data = ep_span(ep, 0, MTU);

	ep_set_state(ep, IBV_QPS_SQD);
	for (int i = 1; i <= DATAGRAMS; i++)
		post(ep, IBV_WR_SEND, data, .unsignaled = i < DATAGRAMS);
	ep_set_state(ep, IBV_QPS_RTS);
	expect_success(ep, 0);
}

static void the_wire_is_shared_out(void **state)
{
	struct pair hog = spawn_on_the_wire(USER, DATAGRAMS);
	struct pair other = spawn_on_the_wire(OTHER_USER, 1);

	ep_call(hog.peer, delay_arrivals, NULL, 0);
	peer_start(hog.self, flood_the_wire, NULL, 0);
	do
		expect_delivery(other.self, other.peer);
	while (!is_readable(hog.self->socket, 10));
	peer_join(hog.self, NULL, 0);

	/* They are thrice the share, so the last has had to wait for the first to arrive. */
	for (int i = 0; i < DELAYS; i++)
		assert_true(poll_once(hog.peer, &(struct ibv_wc){ 0 }));
}

static void time_verbs(struct endpoint *ep, void *arg)
{
	uint64_t *longest = arg;

	while (!peer_should_halt(ep)) {
		const uint64_t start = now_ns();

		assert_ok(ibv_dealloc_pd(created(ibv_alloc_pd(ep->context))));
		*longest = MAX(*longest, now_ns() - start);
		is_readable(ep->socket, 5);
	}
}

/* Quicker than the many QPs that it would take. */
static void fill_cq(struct endpoint *ep)
{
	const struct shca_cq_ring *ring = &to_softhca_cq(ep->cq)->ring;

	for (uint64_t position = ring->header->tail; position < COMPLETIONS - 1; position++) {
		ring->claims[position] = shca_claim(position, SHCA_OWNER_SELF);
		ring->entries[position].sequence = position + 1;
	}
	ring->header->tail = COMPLETIONS - 1;
}

/* A region's first one-sided use looks for small SENDs that wait in a CQ to land on its bytes. */
static void write_over_many_receives(struct endpoint *ep, void *unused)
{
	const struct span data = ep_span(ep, PAGE, 8);

	for (int i = 0; i < REGIONS; i++) {
		post_recv(ep,
			  mr_span(created(ibv_reg_mr(ep->pd, ep->buffer, PAGE, FULL_ACCESS)), 0, 8),
			  0);
		post(ep, IBV_WR_SEND, data);
	}
	fill_cq(ep);
	post(ep, IBV_WR_RDMA_WRITE, data, ep_span(ep, 0, 8));
	assert_ok(ibv_resize_cq(ep->cq, COMPLETIONS));
}

static void nobody_holds_the_driver_for_long(void **state)
{
	struct endpoint *other = spawn_as(OTHER_USER);
	struct endpoint *hog = spawn_as(USER, .cqe = COMPLETIONS, .depth = 2 * REGIONS);
	uint64_t longest = 0;

	ep_connect(hog, hog);
	peer_start(other, time_verbs, &longest, sizeof(longest));
	ep_call(hog, write_over_many_receives, NULL, 0);
	peer_kill(hog);
	wait_until(pages_pinned() == other->config.size / PAGE);
	peer_halt(other, &longest, sizeof(longest));
	print_message("the longest wait was %llu ms\n", longest / NS_PER_MS);
	assert_in_range(longest / NS_PER_MS, 0, LONGEST_WAIT_MS);
}

int main(void)
{
	struct CMUnitTest tests[] = {
		TEST(contexts_are_shared_out),
		TEST(unread_events_are_bounded),
		TEST(objects_and_events_count_towards_the_quota),
		TEST(objects_are_charged_to_the_cgroup),
		TEST(the_wire_is_shared_out),
		TEST(nobody_holds_the_driver_for_long),
	};

	forgo_leak_check();
	return RUN_MODULE_TESTS(tests);
}
