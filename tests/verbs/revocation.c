// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Once access has been taken away, a peer in full flow changes no further byte. */
#include "tests/support/harness.h"

#define ROUNDS scaled(8)
#define LARGEST (256 * KIB)

enum revocation {
	DEREGISTER,
	DESTROY_QP,
	RESET_QP,
	FAIL_QP,
	CLOSE_DEVICE,
	REREGISTER,
	UNBIND_TYPE_1,
	INVALIDATE_TYPE_2,
	DEALLOCATE_TYPE_2
};

static const struct flow {
	enum ibv_wr_opcode opcode;
	uint32_t length;
} flows[] = {
	{ IBV_WR_RDMA_WRITE, 8 },
	{ IBV_WR_RDMA_WRITE, 5000 },
	{ IBV_WR_RDMA_WRITE, LARGEST },
	{ IBV_WR_ATOMIC_FETCH_AND_ADD, 8 },
};

struct stream {
	struct request request;
	enum ibv_wc_status status;
};

static void stream_until_failure(struct endpoint *ep, void *arg)
{
	struct stream *stream = arg;

	do {
		assert_ok(try_post_request(ep, stream->request));
		stream->status = wait_completion(ep).status;
	} while (stream->status == IBV_WC_SUCCESS);
}

static enum ibv_mw_type window_for(enum revocation how)
{
	if (how == UNBIND_TYPE_1)
		return IBV_MW_TYPE_1;
	return how == INVALIDATE_TYPE_2 || how == DEALLOCATE_TYPE_2 ? IBV_MW_TYPE_2 : 0;
}

static void withdraw_window(struct endpoint *ep)
{
	enum ibv_wc_status status;

	post_withdrawal(ep);
	status = wait_completion(ep).status;
	/* The peer's next access fails the QP, and may do so before the request has completed. */
	assert_true(status == IBV_WC_SUCCESS || status == IBV_WC_WR_FLUSH_ERR);
}

static void revoke_access(struct endpoint *ep, enum revocation how)
{
	if (how == DEREGISTER)
		ep_dereg_buffer(ep);
	else if (how == DESTROY_QP)
		ep_destroy_qp(ep);
	else if (how == CLOSE_DEVICE)
		ep_close_device(ep);
	else if (how == REREGISTER)
		assert_ok(ibv_rereg_mr(ep->mr, IBV_REREG_MR_CHANGE_ACCESS, NULL, NULL, 0,
				       IBV_ACCESS_LOCAL_WRITE));
	else if (how == DEALLOCATE_TYPE_2)
		dealloc_window(ep);
	else if (ep->mw)
		withdraw_window(ep);
	else
		ep_set_state(ep, how == RESET_QP ? IBV_QPS_RESET : IBV_QPS_ERR);
}

static void connect_impatiently(struct endpoint *peer, struct endpoint *self)
{
	ep_set_state(peer, IBV_QPS_RESET);
	ep_bring_up(peer, impatient_link_attr(peer, self), IBV_QPS_RTS);
	ep_bring_up(self, link_attr(self, peer), IBV_QPS_RTS);
}

static void revoke_in_flow(struct endpoint *peer, const struct flow *flow, enum revocation how)
{
	struct endpoint *self = ep_open(.size = LARGEST, .window = window_for(how));
	const bool key_revoked = how == DEREGISTER || how == REREGISTER || self->mw;
	struct span target = ep_span(self, 0, flow->length);
	struct stream stream = { .request = { flow->opcode, ep_span(peer, 0, flow->length), target,
					      .compare_add = 0x0101010101010101 } };
	volatile uint8_t *last = self->buffer + flow->length - 1;

	connect_impatiently(peer, self);
	if (self->mw)
		stream.request.remote = bind_window(self, target, REMOTE_ACCESS);
	fill(stream.request.local, 1);
	peer_start(peer, stream_until_failure, &stream, sizeof(stream));
	wait_until(*last != BLANK_BYTE);

	revoke_access(self, how);
	/* The last byte first: it is the one that a write still under way has yet to reach. */
	*last = BLANK_BYTE;
	memset(self->buffer, BLANK_BYTE, flow->length - 1);
	peer_join(peer, &stream, sizeof(stream));
	expect_pattern(target, BLANK);

	/* A closing context loses its QP and its region in no particular order. */
	if (how != CLOSE_DEVICE || stream.status != IBV_WC_REM_ACCESS_ERR)
		assert_int_equal(stream.status,
				 key_revoked ? IBV_WC_REM_ACCESS_ERR : IBV_WC_RETRY_EXC_ERR);
	ep_close(self);
}

static void no_byte_changes_afterwards(void **state)
{
	struct endpoint *peer = ep_spawn(.size = LARGEST);

	for (int round = 0; round < ROUNDS; round++)
		for (EACH(flow, flows))
			revoke_in_flow(peer, flow, TEST_PARAMETER(state));
}

static void stale_key_does_not_reach_a_new_region(void **state)
{
	struct pair p = connected_pair();
	struct span local = ep_span(p.peer, 0, 64), stale = ep_span(p.self, 0, 64);

	transfer(p.peer, IBV_WR_RDMA_WRITE, local, stale);
	for (int i = 0; i < 20; i++) {
		uint32_t seed;

		ep_dereg_buffer(p.self);
		p.self->mr = created(
			ibv_reg_mr(p.self->pd, p.self->buffer, p.self->config.size, FULL_ACCESS));
		seed = transfer(p.peer, IBV_WR_RDMA_WRITE, local, mr_span(p.self->mr, 0, 64));
		fill(local, 1);
		perform_expecting(p.peer, IBV_WC_REM_ACCESS_ERR, IBV_WR_RDMA_WRITE, local, stale);
		expect_pattern(stale, seed);
		ep_reconnect(p.self, p.peer);
	}
}

static void deregistration_disarms_a_posted_receive(void **state)
{
	struct pair p = connected_pair();
	struct span room = ep_span(p.self, KIB, 16);

	expect_delivery(p.peer, p.self);
	post_recv(p.self, room, 1);
	ep_dereg_buffer(p.self);
	perform_expecting(p.peer, IBV_WC_REM_OP_ERR, IBV_WR_SEND, ep_span(p.peer, 0, room.length));
	expect_completion(p.self, 1, IBV_WC_LOC_PROT_ERR);
	expect_pattern(room, BLANK);
}

static void deregistration_disarms_a_queued_read(void **state)
{
	struct pair p = connected_pair();
	struct span local = ep_span(p.self, KIB, 64), remote = ep_span(p.peer, KIB, 64);
	uint32_t seed = transfer(p.self, IBV_WR_RDMA_READ, local, remote);

	fill(remote, 1);
	post(p.self, IBV_WR_SEND, .id = 1);
	post(p.self, IBV_WR_RDMA_READ, local, remote, .id = 2);
	ep_dereg_buffer(p.self);
	post_recv(p.peer, ep_span(p.peer, 0, 0), 0);
	expect_success(p.self, 1);
	expect_completion(p.self, 2, IBV_WC_LOC_PROT_ERR);
	expect_pattern(local, seed);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST_WITH(no_byte_changes_afterwards, DEREGISTER),
		TEST_WITH(no_byte_changes_afterwards, DESTROY_QP),
		TEST_WITH(no_byte_changes_afterwards, RESET_QP),
		TEST_WITH(no_byte_changes_afterwards, FAIL_QP),
		TEST_WITH(no_byte_changes_afterwards, CLOSE_DEVICE),
		TEST_WITH(no_byte_changes_afterwards, REREGISTER),
		TEST_WITH(no_byte_changes_afterwards, UNBIND_TYPE_1),
		TEST_WITH(no_byte_changes_afterwards, INVALIDATE_TYPE_2),
		TEST_WITH(no_byte_changes_afterwards, DEALLOCATE_TYPE_2),
		TEST(stale_key_does_not_reach_a_new_region),
		TEST(deregistration_disarms_a_posted_receive),
		TEST(deregistration_disarms_a_queued_read),
	};

	return RUN_TESTS(tests);
}
