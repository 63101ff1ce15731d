// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * What RC makes of a peer that cannot be reached. test_wire.py reads what --explain says of each.
 */
#include "tests/support/harness.h"
#include "tests/wire/command.h"

#define TIMEOUT 12
#define TIMEOUT_NS (4096ULL << TIMEOUT)
#define RETRIES 3
#define MANY_QPS 200

static void shell(char *command)
{
	run_command((char *[]){ "/bin/sh", "-c", command, NULL });
}

static void connect_impatiently(struct endpoint *self, struct endpoint *peer,
				void (*spoil)(struct ibv_qp_attr *attr))
{
	struct ibv_qp_attr attr = link_attr(self, peer);

	attr.timeout = TIMEOUT;
	attr.retry_cnt = RETRIES;
	if (spoil)
		spoil(&attr);
	ep_bring_up(self, attr, IBV_QPS_RTS);
}

static void expect_retries_to_run_out(struct endpoint *self, struct endpoint *peer, uint32_t length)
{
	uint64_t start = now_ns();

	perform_expecting(self, IBV_WC_RETRY_EXC_ERR, IBV_WR_RDMA_WRITE, ep_span(self, 0, length),
			  ep_span(peer, 0, length));
	assert_true(now_ns() - start >= (RETRIES + 1) * TIMEOUT_NS);
	expect_state(self, IBV_QPS_ERR);
}

static void fail_after(char *damage, char *repair)
{
	struct pair p = connected_pair();

	transfer(p.self, IBV_WR_RDMA_WRITE, ep_span(p.self, 0, 8), ep_span(p.peer, 0, 8));
	ep_set_state(p.self, IBV_QPS_RESET);
	connect_impatiently(p.self, p.peer, NULL);
	shell(damage);
	expect_retries_to_run_out(p.self, p.peer, 4 * KIB);
	shell(repair);
	ep_reconnect(p.self, p.peer);
	transfer(p.self, IBV_WR_RDMA_READ, ep_span(p.self, 0, 8), ep_span(p.peer, 0, 8));
}

/* The frames go to a station that is not there, and nothing says so. */
static void cut_cable(void **state)
{
	fail_after("ip neighbour replace 10.9.0.2 dev eth0 lladdr 02:00:00:00:00:99",
		   "ip neighbour delete 10.9.0.2 dev eth0");
}

static void link_down(void **state)
{
	fail_after(SOFTHCA " link default down >/dev/null", SOFTHCA " link default up >/dev/null");
}

static void no_route(void **state)
{
	fail_after("ip route add unreachable 10.9.0.2", "ip route delete unreachable 10.9.0.2");
}

static void narrow_route(void **state)
{
	fail_after("ip route add 10.9.0.2 dev eth0 mtu 1500", "ip route delete 10.9.0.2");
}

static void set_mtu(struct endpoint *self, char *command, enum ibv_mtu mtu)
{
	struct ibv_port_attr port;

	shell(command);
	wait_until(!ibv_query_port(self->context, PORT, &port) && port.active_mtu == mtu);
}

static void datagrams_follow_the_interfaces_mtu(void **state)
{
	struct pair p = connected_pair(.type = IBV_QPT_UD);
	const struct span message = ep_span(p.self, 0, 2 * KIB);

	set_mtu(p.self, "ip link set eth0 mtu 1500", IBV_MTU_1024);
	perform_expecting(p.self, IBV_WC_LOC_LEN_ERR, IBV_WR_SEND, message);
	ep_set_state(p.self, IBV_QPS_RTS);
	set_mtu(p.self, "ip link set eth0 mtu 9000", IBV_MTU_4096);
	post_recv(p.peer, ep_span(p.peer, 0, 4 * KIB), 1);
	perform(p.self, IBV_WR_SEND, message);
	assert_int_equal(expect_success(p.peer, 1).byte_len, GRH_SIZE + message.length);
}

static void use_roce_v1(struct ibv_qp_attr *attr)
{
	attr->ah_attr.grh.sgid_index--;
}

static void start_too_late(struct ibv_qp_attr *attr)
{
	attr->sq_psn += 1000;
}

static void fail_with(void (*spoil)(struct ibv_qp_attr *attr))
{
	struct endpoint *peer = ep_spawn(), *self = ep_open();

	ep_bring_up(peer, link_attr(peer, self), IBV_QPS_RTS);
	connect_impatiently(self, peer, spoil);
	expect_retries_to_run_out(self, peer, 8);
}

static void wrong_gid_index(void **state)
{
	fail_with(use_roce_v1);
}

static void wrong_psn(void **state)
{
	fail_with(start_too_late);
}

/* The message's first packet is taken for a duplicate, and its second comes out of nowhere. */
static void psn_too_low(void **state)
{
	struct endpoint *peer = ep_spawn(), *self = ep_open();
	struct ibv_qp_attr attr = link_attr(self, peer);

	attr.sq_psn = (attr.sq_psn - 1) & 0xffffff;
	ep_bring_up(peer, link_attr(peer, self), IBV_QPS_RTS);
	ep_bring_up(self, attr, IBV_QPS_RTS);
	perform_expecting(self, IBV_WC_REM_INV_REQ_ERR, IBV_WR_RDMA_WRITE,
			  ep_span(self, 0, 8 * KIB), ep_span(peer, 0, 8 * KIB));
}

static void wrong_key(void **state)
{
	struct pair p = connected_pair();
	struct span target = ep_span(p.peer, 0, 8);

	target.rkey = JUNK_KEY;
	perform_expecting(p.self, IBV_WC_REM_ACCESS_ERR, IBV_WR_RDMA_WRITE, ep_span(p.self, 0, 8),
			  target);
}

/* They fill the send window, and wait for ever. */
static void dead_qps_do_not_stop_a_live_one(void **state)
{
	struct pair p = connected_pair(.size = 4 * MIB);
	struct endpoint nobody = { .info = { .qpn = 0xdead, .gid = p.peer->info.gid } };
	struct span own = ep_span(p.self, 0, 4 * MIB), theirs = ep_span(p.peer, 0, 4 * MIB);

	for (int i = 0; i < 8; i++) {
		struct endpoint *dead = ep_sibling(p.self);
		struct ibv_qp_attr attr = link_attr(dead, &nobody);

		attr.timeout = 0;
		ep_bring_up(dead, attr, IBV_QPS_RTS);
		post(dead, i % 2 ? IBV_WR_RDMA_READ : IBV_WR_RDMA_WRITE, own, theirs);
	}
	transfer(p.self, IBV_WR_RDMA_WRITE, own, theirs);
	transfer(p.self, IBV_WR_RDMA_READ, own, theirs);
}

static void all_of_many_qps_fail(void **state)
{
	struct endpoint *peer = ep_spawn(), *self = ep_open();

	for (int i = 0; i < MANY_QPS; i++) {
		struct endpoint *ep = ep_sibling(self);

		connect_impatiently(ep, peer, NULL);
		post(ep, IBV_WR_RDMA_WRITE, ep_span(ep, 0, 64 * KIB), ep_span(peer, 0, 64 * KIB));
	}
	for (int i = 0; i < MANY_QPS; i++)
		expect_completion(self, 0, IBV_WC_RETRY_EXC_ERR);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(cut_cable),
		TEST(link_down),
		TEST(no_route),
		TEST(narrow_route),
		TEST(datagrams_follow_the_interfaces_mtu),
		TEST(wrong_gid_index),
		TEST(wrong_psn),
		TEST(psn_too_low),
		TEST(wrong_key),
		TEST(dead_qps_do_not_stop_a_live_one),
		TEST(all_of_many_qps_fail),
	};

	return RUN_TESTS(tests);
}
