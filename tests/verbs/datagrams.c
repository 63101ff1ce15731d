// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Unreliable datagrams and address handles. */
#include <endian.h>

#include "tests/support/harness.h"
#include "tests/support/hosts.h"

#define LENGTH 100
#define NEXT_HEADER_BTH 0x1b
/* The base and datagram transport headers, and the invariant CRC. */
#define PACKET_OVERHEAD (12 + 8 + 4)
#define OWN_QKEY 0x80000000

enum scope {
	LOCAL,
	GLOBAL
};

/* Between hosts, every address is global. */
static struct ibv_ah_attr address_of(const struct endpoint *ep, enum scope scope)
{
	return (struct ibv_ah_attr){
		.dlid = ep->info.lid,
		.sl = 5,
		.static_rate = IBV_RATE_40_GBPS,
		.port_num = PORT,
		.is_global = scope == GLOBAL || test_gid_index(),
		.grh = { ep->info.gid, .sgid_index = test_gid_index(), .flow_label = 0xabcde,
			 .hop_limit = 77, .traffic_class = 0x9c },
	};
}

static void readdress(struct endpoint *from, struct ibv_ah_attr address, uint32_t qpn)
{
	ep_bring_up(from, (struct ibv_qp_attr){ .ah_attr = address, .dest_qp_num = qpn },
		    IBV_QPS_RTS);
}

/* Sends into the start of the receiver's buffer, and returns the receive's completion. */
static struct ibv_wc send_datagram(struct endpoint *from, struct endpoint *to)
{
	const uint32_t seed = fresh_seed();
	struct ibv_wc wc;

	fill(ep_span(from, KIB, LENGTH), seed);
	post_recv(to, ep_span(to, 0, KIB), 1);
	perform(from, IBV_WR_SEND, ep_span(from, KIB, LENGTH));
	wc = expect_success(to, 1);
	assert_int_equal(wc.byte_len, GRH_SIZE + LENGTH);
	assert_int_equal(wc.qp_num, to->info.qpn);
	assert_int_equal(wc.src_qp, from->info.qpn);
	assert_int_equal(wc.slid, from->info.lid);
	assert_int_equal(wc.dlid_path_bits, 0);
	assert_int_equal(wc.pkey_index, 0);
	expect_pattern(ep_span(to, GRH_SIZE, LENGTH), seed);
	return wc;
}

static void expect_route(struct endpoint *from, struct endpoint *to, struct ibv_ah_attr address)
{
	const struct ibv_grh *grh = (void *)to->buffer;
	struct ibv_wc wc;

	fill(ep_span(to, 0, GRH_SIZE), BLANK);
	wc = send_datagram(from, to);
	assert_int_equal(wc.sl, address.sl);
	assert_int_equal(wc.wc_flags, address.is_global ? IBV_WC_GRH : 0);
	if (!address.is_global) {
		expect_pattern(ep_span(to, 0, GRH_SIZE), BLANK);
		return;
	}
	assert_int_equal(be32toh(grh->version_tclass_flow),
			 6U << 28 | address.grh.traffic_class << 20 | address.grh.flow_label);
	assert_int_equal(be16toh(grh->paylen), PACKET_OVERHEAD + LENGTH);
	assert_int_equal(grh->next_hdr, NEXT_HEADER_BTH);
	assert_int_equal(grh->hop_limit, address.grh.hop_limit);
	assert_memory_equal(&grh->sgid, &from->info.gid, sizeof(grh->sgid));
	assert_memory_equal(&grh->dgid, &address.grh.dgid, sizeof(grh->dgid));
}

static void receiver_learns_the_route(void **state)
{
	struct pair p = connected_pair(.type = IBV_QPT_UD);
	struct ibv_ah_attr address = address_of(p.self, TEST_PARAMETER(state));

	/* With an LMC of 0, path bits do not show in the source LID. */
	for (address.src_path_bits = 0; address.src_path_bits < 3; address.src_path_bits++) {
		readdress(p.peer, address, p.self->info.qpn);
		expect_route(p.peer, p.self, address);
	}
}

static void completion_is_enough_to_reply(void **state)
{
	struct pair p = connected_pair(.type = IBV_QPT_UD);
	struct ibv_wc request, reply;

	readdress(p.peer, address_of(p.self, TEST_PARAMETER(state)), p.self->info.qpn);
	request = send_datagram(p.peer, p.self);
	assert_ok(ibv_destroy_ah(p.self->ah));
	p.self->ah = ibv_create_ah_from_wc(p.self->pd, &request, (void *)p.self->buffer, PORT);
	assert_non_null(p.self->ah);
	p.self->dest_qpn = request.src_qp;
	reply = send_datagram(p.self, p.peer);
	assert_int_equal(reply.sl, request.sl);
	assert_int_equal(reply.wc_flags, request.wc_flags);
}

static struct ibv_ah_attr numbered_address(const struct endpoint *ep, unsigned int number)
{
	struct ibv_ah_attr address = address_of(ep, number % 3 ? GLOBAL : LOCAL);

	address.sl = number % 16;
	address.grh.flow_label = number;
	address.grh.traffic_class = number % 251;
	address.grh.hop_limit = number % 241;
	return address;
}

static void many_handles_stay_distinct(void **state)
{
	enum {
		COUNT = 5000
	};
	static struct ibv_ah *handles[COUNT];
	struct endpoint *from = ep_open(.type = IBV_QPT_UD), *to = ep_open(.type = IBV_QPT_UD);
	unsigned int numbers[COUNT];

	ep_connect(from, to);
	assert_ok(ibv_destroy_ah(from->ah));
	/* The second lap replaces every other handle, so that freed ones are reused. */
	for (unsigned int number = 0; number < 2 * COUNT; number += number < COUNT ? 1 : 2) {
		struct ibv_ah_attr address = numbered_address(to, number);

		if (number >= COUNT)
			assert_ok(ibv_destroy_ah(handles[number % COUNT]));
		handles[number % COUNT] = created(ibv_create_ah(from->pd, &address));
		numbers[number % COUNT] = number;
	}
	for (int i = 0; i < COUNT; i++) {
		from->ah = handles[i];
		expect_route(from, to, numbered_address(to, numbers[i]));
		assert_ok(ibv_destroy_ah(from->ah));
	}
	from->ah = NULL;
}

static struct ibv_port_attr query_port(struct endpoint *ep)
{
	struct ibv_port_attr port;

	assert_ok(ibv_query_port(ep->context, PORT, &port));
	return port;
}

static void invalid_address_is_refused(void **state)
{
	struct endpoint *self = ep_open();
	struct ibv_ah_attr bad[] = { address_of(self, LOCAL), address_of(self, LOCAL),
				     address_of(self, GLOBAL) };

	bad[0].port_num = 0;
	bad[1].port_num = PORT + 1;
	bad[2].grh.sgid_index = query_port(self).gid_tbl_len;
	for (EACH(address, bad))
		assert_refused(ibv_create_ah(self->pd, address), EINVAL);
}

static void one_qp_reaches_many(void **state)
{
	struct endpoint *peers[3], *self;

	for (EACH(peer, peers))
		*peer = ep_spawn(.type = IBV_QPT_UD);
	self = ep_open(.type = IBV_QPT_UD);
	for (EACH(peer, peers))
		ep_connect(self, *peer);
	for (int round = 0; round < 3; round++) {
		for (EACH(peer, peers)) {
			self->dest_qpn = (*peer)->info.qpn;
			send_datagram(self, *peer);
			send_datagram(*peer, self);
		}
		ep_renew_qp(peers[round]);
		ep_connect(self, peers[round]);
	}
}

/* The message must vanish: the receive that waited for it goes to the next one. */
static void expect_drop(struct pair p, struct ibv_ah_attr address, uint32_t qpn, uint32_t qkey)
{
	post_recv(p.peer, ep_span(p.peer, 0, KIB), 1);
	readdress(p.self, address, qpn);
	perform(p.self, IBV_WR_SEND, ep_span(p.self, 0, LENGTH), .qkey = qkey);
	readdress(p.self, address_of(p.peer, LOCAL), p.peer->info.qpn);
	perform(p.self, IBV_WR_SEND, .qkey = ep_query(p.peer).qkey);
	assert_int_equal(expect_success(p.peer, 1).byte_len, GRH_SIZE);
}

static void misaddressed_datagram_vanishes(void **state)
{
	struct pair p = connected_pair(.type = IBV_QPT_UD);
	struct endpoint *connected = ep_open();
	struct ibv_ah_attr right = address_of(p.peer, GLOBAL), lid = right, gid = right;

	lid.dlid += 100;
	gid.grh.dgid.raw[12] ^= 0xff;
	expect_drop(p, lid, p.peer->info.qpn, QKEY);
	expect_drop(p, gid, p.peer->info.qpn, QKEY);
	expect_drop(p, right, p.peer->info.qpn ^ 0x400000, QKEY);

	ep_connect(connected, connected);
	post_recv(connected, ep_span(connected, 0, KIB), 1);
	expect_drop(p, right, connected->info.qpn, QKEY);
	expect_no_completion(connected);
}

static void wrong_qkey_is_dropped_and_counted(void **state)
{
	struct pair p = connected_pair(.type = IBV_QPT_UD);
	const uint32_t violations = query_port(p.self).qkey_viol_cntr;

	expect_drop(p, address_of(p.peer, LOCAL), p.peer->info.qpn, QKEY + 1);
	assert_int_equal(query_port(p.self).qkey_viol_cntr, violations + 1);
}

static void high_bit_selects_the_qps_own_qkey(void **state)
{
	struct pair p = connected_pair(.type = IBV_QPT_UD);
	const struct ibv_qp_attr changed = { .qkey = QKEY + 1 };

	post_recv(p.peer, ep_span(p.peer, 0, KIB), 1);
	perform(p.self, IBV_WR_SEND, .qkey = OWN_QKEY);
	expect_success(p.peer, 1);

	assert_ok(ep_try_modify(p.peer, changed, IBV_QP_QKEY));
	expect_drop(p, address_of(p.peer, LOCAL), p.peer->info.qpn, OWN_QKEY | changed.qkey);

	assert_ok(ep_try_modify(p.self, changed, IBV_QP_QKEY));
	post_recv(p.peer, ep_span(p.peer, 0, KIB), 2);
	perform(p.self, IBV_WR_SEND, .qkey = OWN_QKEY);
	expect_success(p.peer, 2);
}

static void datagram_without_a_receive_vanishes(void **state)
{
	struct pair p = connected_pair(.type = IBV_QPT_UD, .srq_depth = TEST_PARAMETER(state));

	perform(p.self, IBV_WR_SEND);
	expect_delivery(p.self, p.peer);
	expect_no_completion(p.peer);
}

static void short_receive_leaves_the_qp_usable(void **state)
{
	static const uint32_t rooms[] = { 0, GRH_SIZE - 1, LENGTH, GRH_SIZE + LENGTH - 1 };
	struct pair p = connected_pair(.type = IBV_QPT_UD);

	readdress(p.self, address_of(p.peer, GLOBAL), p.peer->info.qpn);
	for (EACH(room, rooms)) {
		fill(ep_span(p.self, 0, LENGTH), 1);
		post_recv(p.peer, ep_span(p.peer, KIB, *room), 1);
		perform(p.self, IBV_WR_SEND, ep_span(p.self, 0, LENGTH));
		expect_completion(p.peer, 1, IBV_WC_LOC_LEN_ERR);
		expect_pattern(ep_span(p.peer, KIB + *room, KIB), BLANK);
		expect_delivery(p.self, p.peer);
	}
}

static void datagram_must_fit_the_mtu(void **state)
{
	struct pair p = connected_pair(.type = IBV_QPT_UD);

	post_recv(p.peer, ep_span(p.peer, 0, 2 * MTU), 1);
	perform_expecting(p.self, IBV_WC_LOC_LEN_ERR, IBV_WR_SEND, ep_span(p.self, 0, MTU + 1));
	expect_state(p.self, IBV_QPS_SQE);
	ep_set_state(p.self, IBV_QPS_RTS);
	perform(p.self, IBV_WR_SEND, ep_span(p.self, 0, MTU));
	assert_int_equal(expect_success(p.peer, 1).byte_len, GRH_SIZE + MTU);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST_WITH(receiver_learns_the_route, LOCAL),
		TEST_WITH(receiver_learns_the_route, GLOBAL),
		TEST_WITH(completion_is_enough_to_reply, LOCAL),
		TEST_WITH(completion_is_enough_to_reply, GLOBAL),
		TEST(many_handles_stay_distinct),
		TEST(invalid_address_is_refused),
		TEST(one_qp_reaches_many),
		TEST(misaddressed_datagram_vanishes),
		TEST(wrong_qkey_is_dropped_and_counted),
		TEST(high_bit_selects_the_qps_own_qkey),
		TEST_WITH_AND_WITHOUT_SRQ(datagram_without_a_receive_vanishes),
		TEST(short_receive_leaves_the_qp_usable),
		TEST(datagram_must_fit_the_mtu),
	};

	return RUN_TESTS(tests);
}
