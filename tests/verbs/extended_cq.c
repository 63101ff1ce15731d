// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Polling with ibv_start_poll() and the ibv_wc_read_ calls, and the device's clock. */
#include <endian.h>
#include <time.h>

#include "tests/support/harness.h"

#define TIMESTAMPS \
	(IBV_WC_EX_WITH_COMPLETION_TIMESTAMP | IBV_WC_EX_WITH_COMPLETION_TIMESTAMP_WALLCLOCK)
#define EVERY_FIELD (IBV_WC_STANDARD_FLAGS | TIMESTAMPS)
#define NS_PER_S (1000 * NS_PER_MS)
#define IMM 0x01020304

static int try_start(struct endpoint *ep)
{
	return ibv_start_poll(ep->cq_ex, &(struct ibv_poll_cq_attr){ 0 });
}

/* Copies the fields out, because a failure within the poll would leave the CQ locked. */
static struct ibv_wc read_fields(struct ibv_cq_ex *cq)
{
	return (struct ibv_wc){
		.wr_id = cq->wr_id,
		.status = cq->status,
		.opcode = ibv_wc_read_opcode(cq),
		.vendor_err = ibv_wc_read_vendor_err(cq),
		.byte_len = ibv_wc_read_byte_len(cq),
		.imm_data = ibv_wc_read_imm_data(cq),
		.qp_num = ibv_wc_read_qp_num(cq),
		.src_qp = ibv_wc_read_src_qp(cq),
		.wc_flags = ibv_wc_read_wc_flags(cq),
		.slid = ibv_wc_read_slid(cq),
		.sl = ibv_wc_read_sl(cq),
		.dlid_path_bits = ibv_wc_read_dlid_path_bits(cq),
	};
}

static struct ibv_wc take(struct endpoint *ep, uint64_t id, enum ibv_wc_status status)
{
	struct ibv_wc wc;

	wait_until(!try_start(ep));
	wc = read_fields(ep->cq_ex);
	ibv_end_poll(ep->cq_ex);
	assert_int_equal(wc.wr_id, id);
	assert_int_equal(wc.status, status);
	return wc;
}

static void fields_of_a_datagram(void **state)
{
	struct pair p = connected_pair(.type = IBV_QPT_UD, .wc_flags = IBV_WC_STANDARD_FLAGS);
	struct ibv_qp_attr route = link_attr(p.peer, p.self);
	struct ibv_wc wc;

	route.ah_attr.sl = 5;
	route.ah_attr.is_global = 1;
	route.ah_attr.grh.dgid = p.self->info.gid;
	ep_address(p.peer, route);
	post_recv(p.self, ep_span(p.self, 0, KIB), 1);
	perform(p.peer, IBV_WR_SEND_WITH_IMM, ep_span(p.peer, 0, 100), .imm = IMM);
	wc = take(p.self, 1, IBV_WC_SUCCESS);
	assert_int_equal(wc.opcode, IBV_WC_RECV);
	assert_int_equal(wc.vendor_err, 0);
	assert_int_equal(wc.byte_len, GRH_SIZE + 100);
	assert_int_equal(be32toh(wc.imm_data), IMM);
	assert_int_equal(wc.qp_num, p.self->info.qpn);
	assert_int_equal(wc.src_qp, p.peer->info.qpn);
	assert_int_equal(wc.wc_flags, IBV_WC_GRH | IBV_WC_WITH_IMM);
	assert_int_equal(wc.slid, p.peer->info.lid);
	assert_int_equal(wc.sl, 5);
	assert_int_equal(wc.dlid_path_bits, 0);
}

static void fields_of_a_read_and_of_a_failure(void **state)
{
	struct pair p = connected_pair(.wc_flags = IBV_WC_STANDARD_FLAGS);
	struct span local = ep_span(p.self, 0, 100);
	struct ibv_wc wc;

	post(p.self, IBV_WR_RDMA_READ, local, ep_span(p.peer, 0, 100), .id = 1);
	post(p.self, IBV_WR_RDMA_READ, local, { .rkey = JUNK_KEY }, .id = 2);
	wc = take(p.self, 1, IBV_WC_SUCCESS);
	assert_int_equal(wc.opcode, IBV_WC_RDMA_READ);
	assert_int_equal(wc.byte_len, 100);
	assert_int_equal(take(p.self, 2, IBV_WC_REM_ACCESS_ERR).qp_num, p.self->info.qpn);
}

static void invalidated_key_is_reported(void **state)
{
	struct pair p = connected_pair(.wc_flags = IBV_WC_STANDARD_FLAGS, .window = IBV_MW_TYPE_2);
	struct span window = bind_window(p.self, ep_span(p.self, 0, 64), REMOTE_ACCESS);
	uint32_t key, flags;

	post_recv(p.self, ep_span(p.self, 0, 0), 1);
	perform(p.peer, IBV_WR_SEND_WITH_INV, .remote = window);
	wait_until(!try_start(p.self));
	key = ibv_wc_read_invalidated_rkey(p.self->cq_ex);
	flags = ibv_wc_read_wc_flags(p.self->cq_ex);
	ibv_end_poll(p.self->cq_ex);
	assert_int_equal(key, window.rkey);
	assert_int_equal(flags, IBV_WC_WITH_INV);
}

static void receive_empty(struct pair p, uint64_t id)
{
	post_recv(p.self, ep_span(p.self, 0, 0), id);
	perform(p.peer, IBV_WR_SEND);
}

static void one_completion_is_seen_once(void **state)
{
	struct pair p = connected_pair(.wc_flags = IBV_WC_STANDARD_FLAGS);
	int next;

	assert_int_equal(try_start(p.self), ENOENT);
	receive_empty(p, 1);
	assert_ok(try_start(p.self));
	next = ibv_next_poll(p.self->cq_ex);
	ibv_end_poll(p.self->cq_ex);
	assert_int_equal(next, ENOENT);
	assert_int_equal(try_start(p.self), ENOENT);
}

static void poll_consumes_only_what_it_reached(void **state)
{
	struct pair p = connected_pair(.wc_flags = IBV_WC_STANDARD_FLAGS);
	uint64_t first, second;

	for (uint64_t id = 1; id <= 4; id++)
		receive_empty(p, id);
	assert_ok(try_start(p.self));
	first = p.self->cq_ex->wr_id;
	second = ibv_next_poll(p.self->cq_ex) ? 0 : p.self->cq_ex->wr_id;
	ibv_end_poll(p.self->cq_ex);
	assert_int_equal(first, 1);
	assert_int_equal(second, 2);
	expect_success(p.self, 3);
	take(p.self, 4, IBV_WC_SUCCESS);
	expect_no_completion(p.self);
}

static void polling_frees_send_and_completion_slots(void **state)
{
	struct pair p = connected_pair(.wc_flags = IBV_WC_STANDARD_FLAGS, .depth = 4, .cqe = 4);

	for (uint64_t id = 0; id < 300; id++) {
		post(p.self, IBV_WR_RDMA_WRITE, .id = id);
		take(p.self, id, IBV_WC_SUCCESS);
	}
}

static uint64_t nanoseconds(struct timespec time)
{
	return time.tv_sec * NS_PER_S + time.tv_nsec;
}

static uint64_t device_clock(struct endpoint *ep)
{
	struct ibv_values_ex values = { .comp_mask = IBV_VALUES_MASK_RAW_CLOCK };

	assert_ok(ibv_query_rt_values_ex(ep->context, &values));
	assert_int_equal(values.comp_mask, IBV_VALUES_MASK_RAW_CLOCK);
	return nanoseconds(values.raw_clock);
}

static uint64_t wall_clock(void)
{
	struct timespec now;

	assert_ok(clock_gettime(CLOCK_REALTIME, &now));
	return nanoseconds(now);
}

static void device_clock_counts_monotonic_nanoseconds(void **state)
{
	struct endpoint *self = ep_open();
	const uint64_t before = now_ns(), reading = device_clock(self);
	struct ibv_device_attr_ex attr;

	assert_in_range(reading, before, now_ns());
	assert_ok(ibv_query_device_ex(self->context, NULL, &attr));
	assert_int_equal(attr.hca_core_clock, 1000000);
	assert_int_equal(attr.completion_timestamp_mask & reading, reading);
}

enum completion {
	SMALL_RECEIVE,
	LARGE_RECEIVE,
	WRITE,
	FLUSH
};

static void cause(struct pair p, enum completion kind)
{
	struct span room = ep_span(p.self, 0, kind == LARGE_RECEIVE ? 32 * KIB : 8);
	struct span theirs = ep_span(p.peer, 0, room.length);

	post_recv(p.self, room, 1);
	if (kind == WRITE)
		post(p.self, IBV_WR_RDMA_WRITE, room, theirs);
	else if (kind == FLUSH)
		ep_set_state(p.self, IBV_QPS_ERR);
	else
		perform(p.peer, IBV_WR_SEND, theirs);
}

static void timestamp_is_taken_at_completion(void **state)
{
	struct pair p = connected_pair(.wc_flags = TIMESTAMPS, .channel = true);
	const uint64_t before = device_clock(p.self), wall_before = wall_clock();
	uint64_t after, stamp, wall_stamp;

	assert_ok(ibv_req_notify_cq(p.self->cq, 0));
	cause(p, TEST_PARAMETER(state));
	expect_cq_event(p.self);
	after = device_clock(p.self);

	assert_ok(try_start(p.self));
	stamp = ibv_wc_read_completion_ts(p.self->cq_ex);
	wall_stamp = ibv_wc_read_completion_wallclock_ns(p.self->cq_ex);
	ibv_end_poll(p.self->cq_ex);
	assert_in_range(stamp, before, after);
	/* Converting between two clocks is inexact, by as long as a thread may be preempted. */
	assert_in_range(wall_stamp, wall_before - NS_PER_S, wall_clock() + NS_PER_S);
}

static void timestamps_leave_small_sends_intact(void **state)
{
	struct pair p = connected_pair(.type = TEST_PARAMETER(state), .wc_flags = EVERY_FIELD);
	const uint32_t header = payload_offset(p.self);

	for (uint32_t length = 0; length <= 130; length++) {
		const uint32_t seed = fresh_seed();

		fill(ep_span(p.peer, 0, length), seed);
		post_recv(p.self, ep_span(p.self, 0, KIB), length);
		perform(p.peer, IBV_WR_SEND, ep_span(p.peer, 0, length));
		assert_int_equal(take(p.self, length, IBV_WC_SUCCESS).byte_len, header + length);
		expect_pattern(ep_span(p.self, header, length), seed);
		expect_pattern(ep_span(p.self, header + length, GUARD_SIZE), BLANK);
	}
}

static void single_threaded_cq_can_be_created(void **state)
{
	struct ibv_cq_init_attr_ex init = { .cqe = 16,
					    .comp_mask = IBV_CQ_INIT_ATTR_MASK_FLAGS,
					    .flags = IBV_CREATE_CQ_ATTR_SINGLE_THREADED };
	struct ibv_cq_ex *cq = created(ibv_create_cq_ex(ep_open()->context, &init));

	assert_true(cq->cqe >= 16);
	assert_int_equal(ibv_start_poll(cq, &(struct ibv_poll_cq_attr){ 0 }), ENOENT);
	assert_ok(ibv_destroy_cq(ibv_cq_ex_to_cq(cq)));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(fields_of_a_datagram),
		TEST(fields_of_a_read_and_of_a_failure),
		TEST(invalidated_key_is_reported),
		TEST(one_completion_is_seen_once),
		TEST(poll_consumes_only_what_it_reached),
		TEST(polling_frees_send_and_completion_slots),
		TEST(device_clock_counts_monotonic_nanoseconds),
		TEST_WITH(timestamp_is_taken_at_completion, SMALL_RECEIVE),
		TEST_WITH(timestamp_is_taken_at_completion, LARGE_RECEIVE),
		TEST_WITH(timestamp_is_taken_at_completion, WRITE),
		TEST_WITH(timestamp_is_taken_at_completion, FLUSH),
		TEST_EACH_TYPE(timestamps_leave_small_sends_intact),
		TEST(single_threaded_cq_can_be_created),
	};

	return RUN_TESTS(tests);
}
