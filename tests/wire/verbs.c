// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* What running programs see of "softhca link". */
#include <stdio.h>
#include <sys/mman.h>

#include "tests/support/harness.h"
#include "tests/wire/command.h"

#define SYSFS_PORT "/sys/class/infiniband/softhca0/ports/1/"
#define PHYS_POLLING 2
#define PHYS_LINK_UP 5

static int restore_link(void **state)
{
	change_link("up", "--rate=0", "--delay=0", "--loss=0");
	return close_endpoints(state);
}

#define LINK_TEST(function) cmocka_unit_test_teardown(function, restore_link)
#define LINK_TEST_WITH(function, parameter)                                                     \
	{                                                                                       \
#function "(" #parameter ")", function, NULL, restore_link, (void *)(parameter) \
	}

static struct pair pair_with_timeout(uint8_t timeout, struct ep_config config)
{
	struct pair pair = { .peer = ep_spawn_config(config) };
	struct ibv_qp_attr attr;

	pair.self = ep_open_config(config);
	attr = link_attr(pair.self, pair.peer);
	attr.timeout = timeout;
	ep_bring_up(pair.self, attr, IBV_QPS_RTS);
	ep_bring_up(pair.peer, link_attr(pair.peer, pair.self), IBV_QPS_RTS);
	return pair;
}

static void expect_file(const char *path, const char *content)
{
	FILE *file = created(fopen(path, "r"));
	char line[64];

	assert_string_equal(created(fgets(line, sizeof(line), file)), content);
	fclose(file);
}

/* The event is there by the time that the command returns. */
static void expect_port(struct endpoint *ep, void *is_up)
{
	bool up = *(bool *)is_up;
	struct ibv_async_event event;
	struct ibv_port_attr port;

	assert_true(is_readable(ep->context->async_fd, 0));
	assert_ok(ibv_get_async_event(ep->context, &event));
	ibv_ack_async_event(&event);
	assert_int_equal(event.event_type, up ? IBV_EVENT_PORT_ACTIVE : IBV_EVENT_PORT_ERR);
	assert_int_equal(event.element.port_num, PORT);
	assert_ok(ibv_query_port(ep->context, PORT, &port));
	assert_int_equal(port.state, up ? IBV_PORT_ACTIVE : IBV_PORT_DOWN);
	assert_int_equal(port.phys_state, up ? PHYS_LINK_UP : PHYS_POLLING);
	expect_file(SYSFS_PORT "state", up ? "4: ACTIVE\n" : "1: DOWN\n");
	expect_file(SYSFS_PORT "phys_state", up ? "5: LinkUp\n" : "2: Polling\n");
	expect_no_event(ep);
}

static void each_context_hears_of_each_change_once(void **state)
{
	struct pair pair = connected_pair();

	for (int i = 0; i < 2; i++) {
		bool up = i;

		change_link(up ? "up" : "down");
		change_link(up ? "up" : "down");
		ep_call(pair.self, expect_port, &up, sizeof(up));
		ep_call(pair.peer, expect_port, &up, sizeof(up));
	}
	expect_delivery(pair.self, pair.peer);
}

static void a_pulled_cable_ends_the_direct_path(void **state)
{
	struct pair pair = pair_with_timeout(8, (struct ep_config){});
	struct span local = ep_span(pair.self, 0, 64), remote = ep_span(pair.peer, 0, 64);
	uint32_t seed = transfer(pair.self, IBV_WR_RDMA_WRITE, local, remote);

	change_link("down");
	fill(local, fresh_seed());
	perform_expecting(pair.self, IBV_WC_RETRY_EXC_ERR, IBV_WR_RDMA_WRITE, local, remote);
	expect_pattern(remote, seed);
}

static void a_short_outage_is_ridden_out(void **state)
{
	struct pair pair = connected_pair();

	expect_delivery(pair.self, pair.peer);
	change_link("down");
	post_recv(pair.peer, ep_span(pair.peer, 0, 8), 1);
	post(pair.self, IBV_WR_SEND, ep_span(pair.self, 0, 8), .id = 2);
	expect_no_completion(pair.peer);
	change_link("up");
	expect_success(pair.peer, 1);
	expect_success(pair.self, 2);
}

static void a_pulled_cable_loses_datagrams(void **state)
{
	struct pair pair = connected_pair(.type = IBV_QPT_UD);

	expect_delivery(pair.self, pair.peer);
	post_recv(pair.peer, ep_span(pair.peer, 0, 64), 1);
	change_link("down");
	perform(pair.self, IBV_WR_SEND, ep_span(pair.self, 0, 8));
	change_link("up");
	perform(pair.self, IBV_WR_SEND, ep_span(pair.self, 0, 9));
	assert_int_equal(expect_success(pair.peer, 1).byte_len, GRH_SIZE + 9);
}

static void write_until_halted(struct endpoint *ep, void *target)
{
	for (uint64_t count = 1; !peer_should_halt(ep); count++) {
		store_word(ep_span(ep, 0, 8), count);
		post(ep, IBV_WR_RDMA_WRITE, ep_span(ep, 0, 8), *(struct span *)target);
		expect_success(ep, 0);
	}
}

/* Each command gives the writer ample time to get another word through, if it could. */
static void nothing_arrives_once_the_command_has_returned(void **state)
{
	struct pair pair = connected_pair();
	struct span target = ep_span(pair.self, 0, 8);
	uint64_t last;

	store_word(target, 0);
	peer_start(pair.peer, write_until_halted, &target, sizeof(target));
	wait_until(load_word(target) > 1000);
	change_link("down");
	last = load_word(target);
	change_link("show", "--rate=0");
	assert_int_equal(load_word(target), last);
	change_link("up");
	wait_until(load_word(target) > last);
	peer_halt(pair.peer, NULL, 0);
}

static void rc_recovers_from_loss(void **state)
{
	struct pair pair = pair_with_timeout(8, (struct ep_config){ .size = 256 * KIB });
	struct span local = ep_span(pair.self, 0, 128 * KIB),
		    counter = ep_span(pair.peer, 200 * KIB, 8);

	store_word(counter, 0);
	change_link("--loss=5%", "--delay=20us");
	for (uint64_t round = 0; round < 50; round++) {
		transfer(pair.self, IBV_WR_RDMA_WRITE, local, ep_span(pair.peer, 0, local.length));
		transfer(pair.self, IBV_WR_RDMA_READ, local, ep_span(pair.peer, 0, local.length));
		expect_delivery(pair.self, pair.peer);
		perform(pair.self, IBV_WR_ATOMIC_FETCH_AND_ADD, subspan(local, 0, 8), counter,
			.compare_add = 1);
		assert_int_equal(load_word(local), round);
	}
	assert_int_equal(load_word(counter), 50);
	expect_no_completion(pair.peer);
}

/* The second request leaves while the first still waits for its acknowledgement, for ever. */
static void a_post_wakes_a_driver_that_waits_for_acknowledgements(void **state)
{
	struct pair pair = pair_with_timeout(0, (struct ep_config){});

	post_recv(pair.peer, ep_span(pair.peer, 0, 8), 1);
	change_link("--loss=100%");
	post(pair.self, IBV_WR_SEND, ep_span(pair.self, 0, 8), .id = 1);
	change_link("--loss=0", "--delay=1us");
	expect_no_completion(pair.peer);
	post(pair.self, IBV_WR_RDMA_WRITE, ep_span(pair.self, 0, 8), ep_span(pair.peer, 8, 8),
	     .id = 2);
	expect_success(pair.peer, 1);
	expect_success(pair.self, 1);
	expect_success(pair.self, 2);
}

static void move_pages(void *from, void *to, size_t size)
{
	assert_ptr_equal(mremap(from, size, size, MREMAP_MAYMOVE | MREMAP_FIXED, to), to);
	/* Nothing else may take the place. */
	assert_ptr_equal(mmap(from, size, PROT_NONE,
			      MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0),
			 from);
}

/* Requests and responses that arrive during a move must wait for its end. */
static void packets_wait_for_pages_that_move(void **state)
{
	const uint32_t length = 256 * KIB, size = 4 * length;
	struct pair pair = connected_pair(.size = size);
	void *elsewhere = mmap(NULL, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	const uint64_t deadline = now_ns() + WAIT_LIMIT_MS * NS_PER_MS;

	change_link("--rate=1Gb", "--delay=100us");
	for (int round = 0; round < 8; round++) {
		/* Each end READs and WRITEs, in a quarter of the two buffers for each. */
		struct span sources[4], targets[4];
		const uint32_t seed = fresh_seed();
		struct ibv_wc wc;

		for (int64_t i = 0; i < 4; i++) {
			sources[i] = ep_span(i % 2 ? pair.self : pair.peer, i * length, length);
			targets[i] = ep_span(i % 2 ? pair.peer : pair.self, i * length, length);
			fill(sources[i], seed);
		}
		for (int i = 0; i < 2; i++)
			post(targets[i].owner, IBV_WR_RDMA_READ, targets[i], sources[i],
			     .unsignaled = true);
		for (int i = 2; i < 4; i++)
			post(sources[i].owner, IBV_WR_RDMA_WRITE, sources[i], targets[i]);
		do {
			move_pages(pair.self->buffer, elsewhere, size);
			move_pages(elsewhere, pair.self->buffer, size);
			assert_true(now_ns() < deadline);
		} while (!poll_once(pair.self, &wc));
		assert_int_equal(wc.status, IBV_WC_SUCCESS);
		expect_success(pair.peer, 0);
		for (EACH(target, targets))
			expect_pattern(*target, seed);
	}
	assert_ok(munmap(elsewhere, size));
}

/* The pages of a file are copied, and cutting it short takes them from under the region. */
static void a_source_that_cannot_be_read_fails_in_its_turn(void **state)
{
	struct pair pair = connected_pair(.type = TEST_PARAMETER(state));
	const int file = memfd_create("source", MFD_CLOEXEC);
	const struct span target = ep_span(pair.peer, KIB, 64);
	struct ibv_mr *mr;
	void *source;

	assert_ok(ftruncate(file, KIB));
	source = mmap(NULL, KIB, PROT_READ, MAP_SHARED, file, 0);
	mr = created(ibv_reg_mr(pair.self->pd, source, KIB, 0));
	assert_ok(ftruncate(file, 0));

	change_link("--delay=1ms");
	post(pair.self, IBV_WR_RDMA_WRITE, ep_span(pair.self, 0, 8), ep_span(pair.peer, 0, 8),
	     .id = 1);
	post(pair.self, IBV_WR_RDMA_WRITE, mr_span(mr, 0, target.length), target, .id = 2);
	expect_success(pair.self, 1);
	expect_completion(pair.self, 2, IBV_WC_LOC_PROT_ERR);
	expect_state(pair.self, TEST_PARAMETER(state) == IBV_QPT_RC ? IBV_QPS_ERR : IBV_QPS_SQE);
	expect_pattern(target, BLANK);
	assert_ok(ibv_dereg_mr(mr));
	assert_ok(munmap(source, KIB));
	close(file);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		LINK_TEST(each_context_hears_of_each_change_once),
		LINK_TEST(a_pulled_cable_ends_the_direct_path),
		LINK_TEST(a_short_outage_is_ridden_out),
		LINK_TEST(a_pulled_cable_loses_datagrams),
		LINK_TEST(nothing_arrives_once_the_command_has_returned),
		LINK_TEST(rc_recovers_from_loss),
		LINK_TEST_WITH(a_source_that_cannot_be_read_fails_in_its_turn, IBV_QPT_RC),
		LINK_TEST_WITH(a_source_that_cannot_be_read_fails_in_its_turn, IBV_QPT_UC),
		LINK_TEST(packets_wait_for_pages_that_move),
		LINK_TEST(a_post_wakes_a_driver_that_waits_for_acknowledgements),
	};

	return RUN_TESTS(tests);
}
