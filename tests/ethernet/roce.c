// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * A RoCE adapter through verbs. This runs as root of a network namespace of its own, with a pair of
 * interfaces that lead only to each other.
 */
#include <arpa/inet.h>
#include <net/if.h>
#include <netinet/ip.h>
#include <stdio.h>
#include <unistd.h>

#include "tests/support/harness.h"

#define FIRST "192.0.2.1"
#define EXTRA "203.0.113.1"
#define FIRST6 "2001:db8::1"
#define MAPPED(ipv4) "::ffff:" ipv4
#define LENGTH 101
#define UDP_SIZE 8
#define IB_PAYLOAD (12 + 8 + LENGTH + 3 + 4)
#define HOPS 77
#define CLASS 0x9c
/* UCX keeps a UDP source port in the LID, where it looks like a multicast LID. */
#define SOURCE_PORT 0xc001

#define ip(arguments) assert_ok(system("ip " arguments))

enum gid_index {
	LINK_LOCAL_V1,
	LINK_LOCAL_V2,
	IPV4_V1,
	IPV4_V2,
	LOOPBACK_V2 = 5,
	IPV6_V1,
	IPV6_V2,
	FREE_V2 = 9
};

static union ibv_gid parse_gid(const char *text)
{
	union ibv_gid gid;

	assert_int_equal(inet_pton(AF_INET6, text, &gid), 1);
	return gid;
}

static union ibv_gid gid_at(struct endpoint *ep, int index)
{
	union ibv_gid gid;

	assert_ok(ibv_query_gid(ep->context, PORT, index, &gid));
	return gid;
}

static void expect_pair(struct endpoint *ep, int v2_index, const char *text, const char *interface)
{
	union ibv_gid gid = parse_gid(text);
	struct ibv_gid_entry entry;

	for (int v2 = 0; v2 < 2; v2++) {
		assert_ok(ibv_query_gid_ex(ep->context, PORT, v2_index - 1 + v2, &entry, 0));
		assert_memory_equal(&entry.gid, &gid, sizeof(gid));
		assert_int_equal(entry.gid_type, v2 ? IBV_GID_TYPE_ROCE_V2 : IBV_GID_TYPE_ROCE_V1);
		assert_int_equal(entry.ndev_ifindex, if_nametoindex(interface));
	}
}

static bool is_empty(struct endpoint *ep, int index)
{
	return ibv_query_gid_ex(ep->context, PORT, index, &(struct ibv_gid_entry){}, 0) == ENODATA;
}

static struct ibv_qp_attr route(struct endpoint *from, struct endpoint *to, int index,
				union ibv_gid dgid)
{
	struct ibv_qp_attr attr = link_attr(from, to);

	attr.timeout = 10;
	attr.ah_attr.dlid = SOURCE_PORT;
	attr.ah_attr.is_global = 1;
	attr.ah_attr.grh = (struct ibv_global_route){
		.dgid = dgid, .sgid_index = index, .hop_limit = HOPS, .traffic_class = CLASS
	};
	return attr;
}

static struct pair open_pair(enum ibv_qp_type type)
{
	struct endpoint *peer = ep_spawn(.type = type);

	return (struct pair){ ep_open(.type = type), peer };
}

static void join_pair(struct pair p, int own_index, int peer_index)
{
	ep_bring_up(p.self, route(p.self, p.peer, own_index, gid_at(p.self, peer_index)),
		    IBV_QPS_RTS);
	ep_bring_up(p.peer, route(p.peer, p.self, peer_index, gid_at(p.self, own_index)),
		    IBV_QPS_RTS);
}

static struct ibv_wc send_datagram(struct endpoint *from, struct endpoint *to)
{
	uint32_t seed = fresh_seed();
	struct ibv_wc wc;

	fill(ep_span(from, KIB, LENGTH), seed);
	post_recv(to, ep_span(to, 0, KIB), 1);
	perform(from, IBV_WR_SEND, ep_span(from, KIB, LENGTH));
	wc = expect_success(to, 1);
	assert_int_equal(wc.wc_flags, IBV_WC_GRH);
	assert_int_equal(wc.slid, 0);
	expect_pattern(ep_span(to, GRH_SIZE, LENGTH), seed);
	return wc;
}

static void port_looks_like_mlx5(void **state)
{
	struct endpoint *ep = ep_open();
	struct ibv_port_attr port;

	assert_ok(ibv_query_port(ep->context, PORT, &port));
	assert_int_equal(port.link_layer, IBV_LINK_LAYER_ETHERNET);
	assert_int_equal(port.state, IBV_PORT_ACTIVE);
	assert_int_equal(port.lid, 0);
	expect_pair(ep, LINK_LOCAL_V2, "fe80::253:4800:0:1", "near");
	expect_pair(ep, IPV4_V2, MAPPED(FIRST), "near");
	expect_pair(ep, LOOPBACK_V2, MAPPED("127.0.0.1"), "lo");
	expect_pair(ep, IPV6_V2, FIRST6, "near");
	for (int index = IPV6_V2 + 1; index < port.gid_tbl_len; index++)
		assert_true(is_empty(ep, index));
}

static void bad_vectors_are_refused(void **state)
{
	struct endpoint *ep = ep_open();
	struct ibv_qp_attr good = route(ep, ep, IPV4_V2, gid_at(ep, IPV4_V2));
	struct ibv_qp_attr bad[] = { good, good, good, good };
	int mask = required_mask(IBV_QPT_RC, IBV_QPS_RTR);

	bad[0].ah_attr.is_global = 0;
	bad[1].ah_attr.grh.sgid_index = FREE_V2;
	bad[2].ah_attr.grh.sgid_index = UINT8_MAX;
	bad[3].ah_attr.grh.sgid_index = IPV6_V2;
	ep_bring_up(ep, good, IBV_QPS_INIT);
	for (EACH(attr, bad)) {
		attr->qp_state = IBV_QPS_RTR;
		assert_refused(ibv_create_ah(ep->pd, &attr->ah_attr), EINVAL);
		assert_int_equal(ep_try_modify(ep, *attr, mask), EINVAL);
	}
	ep_bring_up(ep, good, IBV_QPS_RTS);
	transfer(ep, IBV_WR_RDMA_WRITE, ep_span(ep, 0, LENGTH), ep_span(ep, KIB, LENGTH));
}

static void every_gid_carries_data(void **state)
{
	struct pair p = open_pair(TEST_PARAMETER(state));

	for (int index = 0; index <= IPV6_V2; index++) {
		ep_set_state(p.self, IBV_QPS_RESET);
		ep_set_state(p.peer, IBV_QPS_RESET);
		join_pair(p, index, index);
		expect_delivery(p.self, p.peer);
		expect_delivery(p.peer, p.self);
	}
}

static void foreign_gid_is_unreachable(void **state)
{
	struct pair p = open_pair(IBV_QPT_RC);

	ep_bring_up(p.self, route(p.self, p.peer, IPV4_V2, parse_gid(MAPPED(EXTRA))), IBV_QPS_RTS);
	ep_bring_up(p.peer, route(p.peer, p.self, IPV4_V2, gid_at(p.self, IPV4_V2)), IBV_QPS_RTS);
	perform_expecting(p.self, IBV_WC_RETRY_EXC_ERR, IBV_WR_RDMA_WRITE, ep_span(p.self, 0, 8),
			  ep_span(p.peer, 0, 8));
	expect_pattern(ep_span(p.peer, 0, 8), BLANK);
}

static void ipv4_datagram_has_an_ipv4_header(void **state)
{
	struct pair p = open_pair(IBV_QPT_UD);
	const uint8_t *bytes = p.self->buffer + GRH_SIZE - sizeof(struct iphdr);
	const struct iphdr *header = (const void *)bytes;
	uint32_t sum = 0;

	join_pair(p, IPV4_V2, LOOPBACK_V2);
	assert_int_equal(send_datagram(p.peer, p.self).sl, 2);
	assert_int_equal(bytes[0], 0x45);
	assert_int_equal(header->tos, CLASS);
	assert_int_equal(header->ttl, HOPS);
	assert_int_equal(header->protocol, IPPROTO_UDP);
	assert_int_equal(ntohs(header->tot_len), sizeof(*header) + UDP_SIZE + IB_PAYLOAD);
	assert_int_equal(header->saddr, inet_addr("127.0.0.1"));
	assert_int_equal(header->daddr, inet_addr(FIRST));
	for (size_t i = 0; i < sizeof(*header); i += 2)
		sum += bytes[i] << 8 | bytes[i + 1];
	assert_int_equal(sum % 0xffff, 0);
}

static void other_datagrams_have_a_grh(void **state)
{
	struct pair p = open_pair(IBV_QPT_UD);
	const struct ibv_grh *grh = (void *)p.self->buffer;
	int index = TEST_PARAMETER(state), v2 = index % 2;
	union ibv_gid gid = gid_at(p.self, index);

	join_pair(p, index, index);
	assert_int_equal(send_datagram(p.peer, p.self).sl, v2);
	assert_int_equal(grh->next_hdr, v2 ? IPPROTO_UDP : 0x1b);
	assert_int_equal(ntohs(grh->paylen), v2 * UDP_SIZE + IB_PAYLOAD);
	assert_memory_equal(&grh->sgid, &gid, sizeof(gid));
}

static void completion_gives_the_way_back(void **state)
{
	struct pair p = open_pair(IBV_QPT_UD);
	void *grh = p.self->buffer;
	struct ibv_ah_attr back;
	struct ibv_wc wc;

	for (int index = 0; index <= IPV6_V2; index++) {
		join_pair(p, index, index);
		wc = send_datagram(p.peer, p.self);
		assert_ok(ibv_init_ah_from_wc(p.self->context, PORT, &wc, grh, &back));
		assert_int_equal(back.grh.sgid_index, index);
		assert_ok(ibv_destroy_ah(p.self->ah));
		p.self->ah = created(ibv_create_ah_from_wc(p.self->pd, &wc, grh, PORT));
		send_datagram(p.self, p.peer);
	}
}

static void multicast_goes_by_gid(void **state)
{
	struct pair p = open_pair(IBV_QPT_UD);
	int index = TEST_PARAMETER(state);
	union ibv_gid group = parse_gid(index == IPV4_V2 ? MAPPED("239.1.2.3") : "ff0e::123");
	union ibv_gid unicast = gid_at(p.self, index);
	struct ibv_qp_attr to_group = route(p.peer, p.self, index, group);

	join_pair(p, index, index);
	to_group.ah_attr.dlid = 0;
	to_group.dest_qp_num = 0xffffff;
	ep_bring_up(p.peer, to_group, IBV_QPS_RTS);
	assert_int_equal(ibv_attach_mcast(p.self->qp, &unicast, SOURCE_PORT), EINVAL);
	assert_ok(ibv_attach_mcast(p.self->qp, &group, SOURCE_PORT));
	assert_int_equal(send_datagram(p.peer, p.self).sl, index == IPV4_V2 ? 2 : 1);

	assert_ok(ibv_detach_mcast(p.self->qp, &group, SOURCE_PORT));
	post_recv(p.self, ep_span(p.self, 0, KIB), 1);
	perform(p.peer, IBV_WR_SEND, ep_span(p.peer, KIB, LENGTH));
	expect_no_completion(p.self);
}

static void expect_gid_change(struct endpoint *ep)
{
	struct ibv_async_event event;

	wait_readable(ep->context->async_fd);
	assert_ok(ibv_get_async_event(ep->context, &event));
	assert_int_equal(event.event_type, IBV_EVENT_GID_CHANGE);
	assert_int_equal(event.element.port_num, PORT);
	ibv_ack_async_event(&event);
}

static void table_follows_the_addresses(void **state)
{
	struct pair p = open_pair(IBV_QPT_RC);
	struct span local = ep_span(p.self, 0, KIB), remote = ep_span(p.peer, 0, KIB);

	ip("address add " EXTRA "/24 dev far");
	expect_gid_change(p.self);
	expect_pair(p.self, FREE_V2, MAPPED(EXTRA), "far");
	expect_pair(p.self, IPV4_V2, MAPPED(FIRST), "near");
	join_pair(p, IPV4_V2, FREE_V2);
	transfer(p.self, IBV_WR_RDMA_WRITE, local, remote);

	ip("address del " EXTRA "/24 dev far");
	expect_gid_change(p.self);
	assert_true(is_empty(p.self, FREE_V2));
	perform_expecting(p.self, IBV_WC_RETRY_EXC_ERR, IBV_WR_RDMA_WRITE, local, remote);
}

static void other_gids_keep_their_places(void **state)
{
	struct pair p = open_pair(IBV_QPT_RC);

	join_pair(p, IPV6_V2, IPV6_V2);
	expect_delivery(p.self, p.peer);
	ip("address del " FIRST "/24 dev near");
	expect_gid_change(p.self);
	assert_true(is_empty(p.self, IPV4_V2));
	expect_delivery(p.self, p.peer);

	ip("address add 2001:db8::2/64 dev near nodad");
	expect_gid_change(p.self);
	expect_pair(p.self, FREE_V2, "2001:db8::2", "near");
	ip("address add " EXTRA "/24 dev far");
	expect_gid_change(p.self);
	expect_pair(p.self, IPV4_V2, MAPPED(EXTRA), "far");
	expect_pair(p.self, IPV6_V2, FIRST6, "near");
	assert_ok(access("/sys/class/infiniband/softhca0/device/net/far", F_OK));
}

static void full_table_takes_addresses_as_room_appears(void **state)
{
	struct endpoint *ep = ep_open();
	struct ibv_gid_entry entries[256];
	struct ibv_port_attr port;

	assert_ok(ibv_query_port(ep->context, PORT, &port));
	assert_ok(system("seq -f 'address add 198.51.100.%g/32 dev far' 60 | ip -batch -"));
	wait_until(ibv_query_gid_table(ep->context, entries, COUNT_OF(entries), 0) ==
		   port.gid_tbl_len);
	ip("address del 2001:db8::2/64 dev near");
	wait_until(gid_at(ep, FREE_V2).raw[12] == 198);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(port_looks_like_mlx5),
		TEST(bad_vectors_are_refused),
		TEST_EACH_TYPE(every_gid_carries_data),
		TEST(foreign_gid_is_unreachable),
		TEST(ipv4_datagram_has_an_ipv4_header),
		TEST_WITH(other_datagrams_have_a_grh, IPV4_V1),
		TEST_WITH(other_datagrams_have_a_grh, IPV6_V2),
		TEST(completion_gives_the_way_back),
		TEST_WITH(multicast_goes_by_gid, IPV4_V2),
		TEST_WITH(multicast_goes_by_gid, IPV6_V2),
		TEST(table_follows_the_addresses),
		/* These two come last, as they leave other addresses behind. */
		TEST(other_gids_keep_their_places),
		TEST(full_table_takes_addresses_as_room_appears),
	};

	/* Only a new namespace has no interface that is up. */
	assert_int_not_equal(system("ip link show up | grep -q ."), 0);
	ip("link add near type veth peer name far");
	ip("link set near addrgenmode none");
	ip("link set far addrgenmode none");
	ip("link set near up");
	ip("link set far up");
	ip("address add " FIRST "/24 dev near");
	ip("address add " FIRST6 "/64 dev near nodad");
	return RUN_TESTS(tests);
}
