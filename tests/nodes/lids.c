// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* QP numbers are unique in a fabric, but only its own adapter's LID may lead to a QP. */
#include "tests/support/harness.h"

#define SIZE 64

/* This runs on a node with two adapters, and endpoints are on the first. */
static struct ibv_qp_attr by_other_adapter(const struct endpoint *from, const struct endpoint *to)
{
	struct ibv_qp_attr attr = link_attr(from, to);
	struct ibv_device **devices = ibv_get_device_list(NULL);
	struct ibv_context *other = ibv_open_device(devices[1]);
	struct ibv_port_attr port;

	assert_non_null(other);
	assert_ok(ibv_query_port(other, PORT, &port));
	assert_int_not_equal(port.lid, to->info.lid);
	attr.ah_attr.dlid = port.lid;
	assert_ok(ibv_close_device(other));
	ibv_free_device_list(devices);
	return attr;
}

static void request_is_not_answered(void **state)
{
	struct endpoint *peer = ep_spawn(.type = IBV_QPT_RC);
	struct endpoint *self = ep_open(.type = IBV_QPT_RC);
	struct ibv_qp_attr attr = by_other_adapter(self, peer);

	attr.timeout = 1;
	ep_bring_up(self, attr, IBV_QPS_RTS);
	ep_bring_up(peer, link_attr(peer, self), IBV_QPS_RTS);
	perform_expecting(self, IBV_WC_RETRY_EXC_ERR, IBV_WR_RDMA_WRITE, ep_span(self, 0, SIZE),
			  ep_span(peer, 0, SIZE));
	ep_reconnect(self, peer);
	transfer(self, IBV_WR_RDMA_WRITE, ep_span(self, 0, SIZE), ep_span(peer, 0, SIZE));
}

static void datagram_is_lost(void **state)
{
	struct endpoint *peer = ep_spawn(.type = IBV_QPT_UD);
	struct endpoint *self = ep_open(.type = IBV_QPT_UD);

	ep_connect(self, peer);
	post_recv(peer, ep_span(peer, 0, GRH_SIZE + 2 * SIZE), 1);
	ep_address(self, by_other_adapter(self, peer));
	perform(self, IBV_WR_SEND, ep_span(self, 0, 2 * SIZE));
	ep_address(self, link_attr(self, peer));
	perform(self, IBV_WR_SEND, ep_span(self, 0, SIZE));
	assert_int_equal(expect_success(peer, 1).byte_len, GRH_SIZE + SIZE);
}

int main(void)
{
	const struct CMUnitTest tests[] = { TEST(request_is_not_answered), TEST(datagram_is_lost) };

	return RUN_TESTS(tests);
}
