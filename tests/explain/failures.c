// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The lines for error completions, dropped messages and flushes. */
#include <inttypes.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include "tests/explain/transcript.h"

/* Two QPs of this process, so that the lines of both sides come in one order. */
static struct pair local_pair(struct ep_config config)
{
	struct endpoint *self = ep_open_config(config), *peer = ep_neighbour(self);

	ep_connect(self, peer);
	return (struct pair){ self, peer };
}

static void expect_refused_request(struct pair pair, enum ibv_wr_opcode opcode, struct span remote,
				   enum ibv_wc_status status, const char *cause)
{
	perform_expecting(pair.self, status, opcode, ep_span(pair.self, 0, remote.length), remote);
	expect_line(NULL, "QP %u: incoming * from QP %u was refused with IBV_EVENT_QP_*_ERR: %s",
		    pair.peer->info.qpn, pair.self->info.qpn, cause);
	expect_line(NULL, "QP %u*: * of %u bytes * QP %u failed with IBV_WC_REM_*: %s",
		    pair.self->info.qpn, remote.length, pair.peer->info.qpn, cause);
	ep_reconnect(pair.self, pair.peer);
}

static void expect_refused_write(struct pair pair, struct span remote, const char *cause)
{
	expect_refused_request(pair, IBV_WR_RDMA_WRITE, remote, IBV_WC_REM_ACCESS_ERR, cause);
}

static void both_processes_learn_how_far_a_write_ran(void **state)
{
	struct pair pair = connected_pair();
	struct span past = ep_span(pair.peer, 64 * KIB - 24, 64);
	char cause[256];

	snprintf(cause, sizeof(cause),
		 "the access is outside the region (64 bytes at 0x%" PRIx64
		 " end 40 bytes past rkey 0x%x, which has 65536 bytes at 0x%" PRIx64 ")",
		 past.addr, past.rkey, pair.peer->info.addr);
	perform_expecting(pair.self, IBV_WC_REM_ACCESS_ERR, IBV_WR_RDMA_WRITE,
			  ep_span(pair.self, 0, 64), past);
	expect_line(NULL,
		    "QP *: RDMA_WRITE of 64 bytes to QP %u failed with IBV_WC_REM_ACCESS_ERR: %s",
		    pair.peer->info.qpn, cause);
	expect_line(
		pair.peer,
		"QP *: incoming RDMA_WRITE from QP %u was refused with IBV_EVENT_QP_ACCESS_ERR: %s",
		pair.self->info.qpn, cause);
}

static void remote_keys(void **state)
{
	struct pair pair = local_pair((struct ep_config){ 0 });
	struct ibv_pd *pd = created(ibv_alloc_pd(pair.peer->context));
	struct ibv_mr *foreign = created(ibv_reg_mr(pd, pair.peer->buffer, KIB, FULL_ACCESS));
	struct ibv_mr *mr =
		created(ibv_reg_mr(pair.peer->pd, pair.peer->buffer, KIB, IBV_ACCESS_REMOTE_READ));
	struct span span = mr_span(mr, 0, 8);

	expect_refused_write(pair, ep_span(pair.peer, -3, 8),
			     "* (8 bytes at * start 3 bytes before rkey *");
	expect_refused_write(pair, span,
			     "the region lacks an access right (* has no IBV_ACCESS_REMOTE_WRITE)");
	expect_refused_write(pair, mr_span(foreign, 0, 8),
			     "the region is in another protection domain *");
	assert_ok(ibv_dereg_mr(mr));
	expect_refused_write(pair, span, "the key was deregistered (rkey 0x*)");
	span.rkey = JUNK_KEY;
	expect_refused_write(pair, span, "no region of that process has the key (rkey 0xdeadbeef)");
	expect_refused_request(pair, IBV_WR_ATOMIC_FETCH_AND_ADD, ep_span(pair.peer, 4, 8),
			       IBV_WC_REM_INV_REQ_ERR, "* aligned to 8 bytes (remote_addr 0x*4)");
	assert_ok(ep_try_modify(pair.peer, (struct ibv_qp_attr){ 0 }, IBV_QP_ACCESS_FLAGS));
	expect_refused_write(pair, ep_span(pair.peer, 0, 8),
			     "the responding QP lacks * IBV_ACCESS_REMOTE_WRITE)");
	assert_ok(ibv_dereg_mr(foreign));
	assert_ok(ibv_dealloc_pd(pd));
}

static void windows(void **state)
{
	struct pair pair = local_pair((struct ep_config){ .window = IBV_MW_TYPE_2 });
	struct span window =
		bind_window(pair.peer, ep_span(pair.peer, 0, 64), IBV_ACCESS_REMOTE_WRITE);

	expect_refused_write(pair, subspan(window, 60, 8),
			     "the access is outside the window (* end 4 bytes past *");
	post_bind(pair.peer, pair.peer->mr, window, IBV_ACCESS_REMOTE_WRITE);
	expect_completion(pair.peer, 0, IBV_WC_MW_BIND_ERR);
	expect_line(
		NULL,
		"QP *: BIND_MW failed with IBV_WC_MW_BIND_ERR: * invalidated before it is rebound *");
	ep_reconnect(pair.self, pair.peer);
	perform(pair.peer, IBV_WR_LOCAL_INV, .remote = window);
	expect_refused_write(pair, window, "the window is not bound, or was invalidated *");
}

static void local_errors_and_their_flushes(void **state)
{
	struct endpoint *ep = ep_open(.wc_flags = IBV_WC_STANDARD_FLAGS);

	ep_connect(ep, ep);
	perform_expecting(ep, IBV_WC_LOC_PROT_ERR, IBV_WR_SEND, ep_span(ep, 64 * KIB, 1));
	expect_line(
		NULL,
		"QP *: SEND of 1 bytes * failed with IBV_WC_LOC_PROT_ERR: * end 1 bytes past lkey *");
	for (int i = 0; i < 5; i++) {
		perform_expecting(ep, IBV_WC_WR_FLUSH_ERR, IBV_WR_SEND);
		post_recv(ep, ep_span(ep, 0, 8), 0);
		expect_completion(ep, 0, IBV_WC_WR_FLUSH_ERR);
	}
	expect_line(
		NULL,
		"QP *: send requests complete with IBV_WC_WR_FLUSH_ERR *: the QP is in ERR because an earlier request failed with IBV_WC_LOC_PROT_ERR");
	expect_line(NULL, "QP *: receives complete with IBV_WC_WR_FLUSH_ERR *");

	ep_reconnect(ep, ep);
	ep_set_state(ep, IBV_QPS_ERR);
	perform_expecting(ep, IBV_WC_WR_FLUSH_ERR, IBV_WR_SEND);
	expect_line(
		NULL,
		"QP *: send requests * because ibv_modify_qp or rdma_disconnect moved it there");
}

static void receives(void **state)
{
	struct pair pair = local_pair((struct ep_config){ 0 });
	struct span junk = ep_span(pair.peer, 0, 64);

	post_recv(pair.peer, ep_span(pair.peer, 0, 10), 0);
	perform_expecting(pair.self, IBV_WC_REM_INV_REQ_ERR, IBV_WR_SEND,
			  ep_span(pair.self, 0, 64));
	expect_line(
		NULL,
		"* failed its receive with IBV_WC_LOC_LEN_ERR: the receive is too short (it has 10 bytes, and the message needs 64)");
	expect_line(NULL, "* failed with IBV_WC_REM_INV_REQ_ERR: the receive is too short (*");

	ep_reconnect(pair.self, pair.peer);
	junk.lkey = JUNK_KEY;
	post_recv(pair.peer, junk, 0);
	perform_expecting(pair.self, IBV_WC_REM_OP_ERR, IBV_WR_SEND, ep_span(pair.self, 0, 64));
	expect_line(
		NULL,
		"* failed its receive with IBV_WC_LOC_PROT_ERR: * (the receive's lkey 0xdeadbeef)");
	expect_line(NULL, "* failed with IBV_WC_REM_OP_ERR: * (the receive's lkey 0xdeadbeef)");
}

static void restart(struct endpoint *ep, struct ibv_qp_attr attr, enum ibv_qp_state state)
{
	ep_set_state(ep, IBV_QPS_RESET);
	ep_bring_up(ep, attr, state);
}

static void missing_receives(void **state)
{
	struct pair pair = local_pair((struct ep_config){ 0 });
	struct ibv_qp_attr attr = link_attr(pair.self, pair.peer);

	/* The first wait is told of at once, and the second when it has lasted. */
	for (int i = 0; i < 2; i++) {
		post(pair.self, IBV_WR_SEND);
		expect_line(
			i ? pair.self : NULL,
			"QP *: SEND * waits, with no limit since rnr_retry is 7: no receive was posted");
		post_recv(pair.peer, ep_span(pair.peer, 0, 8), 0);
		expect_success(pair.self, 0);
	}
	ep_reconnect(pair.self, pair.peer);
	attr.rnr_retry = 2;
	restart(pair.self, attr, IBV_QPS_RTS);
	perform_expecting(pair.self, IBV_WC_RNR_RETRY_EXC_ERR, IBV_WR_SEND);
	expect_line(
		NULL,
		"* failed with IBV_WC_RNR_RETRY_EXC_ERR after 2 retries: no receive was posted");
}

static void expect_lost(struct endpoint *ep, struct ibv_qp_attr attr, const char *cause)
{
	attr.timeout = 1;
	restart(ep, attr, IBV_QPS_RTS);
	perform_expecting(ep, IBV_WC_RETRY_EXC_ERR, IBV_WR_RDMA_WRITE);
	expect_line(NULL, "QP *: RDMA_WRITE * was dropped: %s", cause);
	expect_line(NULL, "QP *: RDMA_WRITE * failed with IBV_WC_RETRY_EXC_ERR after 7 retries: %s",
		    cause);
}

static void connections(void **state)
{
	struct pair pair = local_pair((struct ep_config){ 0 });
	const struct ibv_qp_attr there = link_attr(pair.self, pair.peer);
	struct ibv_qp_attr back = link_attr(pair.peer, pair.self), attr = there;

	attr.ah_attr.dlid = 999;
	expect_lost(pair.self, attr, "no adapter has that LID (dlid 999)");
	attr = there;
	attr.ah_attr.is_global = 1;
	attr.ah_attr.grh.dgid.raw[15] = 0x42;
	expect_lost(pair.self, attr, "the peer's port does not have that GID (dgid 0000:*:0042)");

	attr = there;
	attr.sq_psn = 0x10;
	back.rq_psn = 0x20;
	restart(pair.peer, back, IBV_QPS_RTS);
	expect_lost(
		pair.self, attr,
		"the PSNs differ (the sender's sq_psn is at 0x10, and the receiver's rq_psn at 0x20)");
	restart(pair.peer, back, IBV_QPS_INIT);
	expect_lost(pair.self, there, "the peer QP is in INIT, not yet in RTR");
	back.dest_qp_num = 4242;
	restart(pair.peer, back, IBV_QPS_RTS);
	expect_lost(pair.self, there,
		    "the peer QP is connected to another QP (its dest_qp_num is 4242)");
	ep_destroy_qp(pair.peer);
	expect_lost(pair.self, there, "the peer QP does not exist*");
}

/* It makes no call after the post, and there will be no completion. */
static void a_drop_is_told_before_the_post_returns(void **state)
{
	struct pair pair = local_pair((struct ep_config){ 0 });
	struct ibv_qp_attr attr = link_attr(pair.self, pair.peer);

	attr.timeout = 0;
	restart(pair.self, attr, IBV_QPS_RTS);
	ep_set_state(pair.peer, IBV_QPS_ERR);
	post(pair.self, IBV_WR_SEND);
	expect_line(NULL,
		    "* was dropped, and with a timeout of 0 waits for ever: the peer QP is in ERR");
}

static void datagrams(void **state)
{
	struct pair pair = connected_pair(.type = IBV_QPT_UD);
	struct ibv_qp_attr group = {
		.ah_attr = { .dlid = 0xc001, .port_num = PORT, .is_global = 1 },
		.dest_qp_num = 0xffffff
	};
	const char *qkeys =
		access("/sys/module/softhca", F_OK) ?
			"the Q_Keys differ (the datagram has 0x77, and the receiving QP 0x1234abcd)" :
			"the Q_Keys differ (the datagram has 0x77)";

	post(pair.self, IBV_WR_SEND, .qkey = 0x77, .unsignaled = true);
	expect_line(NULL, "QP *: SEND of 0 bytes to QP %u was dropped: %s", pair.peer->info.qpn,
		    qkeys);
	expect_line(pair.peer, "QP *: incoming SEND from QP %u was dropped: %s",
		    pair.self->info.qpn, qkeys);
	perform(pair.self, IBV_WR_SEND);
	expect_line(NULL, "* was dropped: no receive was posted");
	post_recv(pair.peer, ep_span(pair.peer, 0, 64), 0);
	perform(pair.self, IBV_WR_SEND, ep_span(pair.self, 0, 64));
	expect_line(NULL,
		    "* was dropped: the receive is too short (* needs 104, with 40 for a GRH)");

	group.ah_attr.grh.dgid.raw[0] = 0xff;
	ep_address(pair.self, group);
	perform(pair.self, IBV_WR_SEND);
	expect_line(NULL,
		    "* to a multicast group was dropped: no QP is attached to the group (ff00:*");
	perform_expecting(pair.self, IBV_WC_LOC_LEN_ERR, IBV_WR_SEND,
			  ep_span(pair.self, 0, MTU + 1));
	expect_line(NULL,
		    "* IBV_WC_LOC_LEN_ERR: a datagram cannot be longer than the MTU (4096 bytes)");
}

static void a_long_message_gets_one_line(void **state)
{
	struct pair pair = local_pair((struct ep_config){ .type = IBV_QPT_UC, .size = MIB });

	post(pair.self, IBV_WR_SEND, ep_span(pair.self, 0, MIB));
	expect_line(NULL, "QP *: SEND of 1048576 bytes * was dropped: no receive was posted");
	expect_success(pair.self, 0);
}

/* A process that is held up leaves the line to the driver, which does not know the wr_id. */
static void the_line_names_the_request(void **state)
{
	struct endpoint *ep = ep_open(.type = IBV_QPT_UD);
	uint32_t qkey = 0;

	ep_connect(ep, ep);
	wait_until(({
		perform(ep, IBV_WR_SEND, .id = 1234, .qkey = ++qkey);
		strstr(next_line(NULL), ", wr_id 1234: SEND ");
	}));
}

static void overrun(void **state)
{
	struct endpoint *ep = ep_open(.cqe = 1);

	ep_connect(ep, ep);
	for (int i = 0; i <= ep->cq->cqe; i++)
		post(ep, IBV_WR_RDMA_WRITE);
	expect_line(NULL, "a CQ overran with IBV_EVENT_CQ_ERR*: all its %d entries *", ep->cq->cqe);
}

static void a_key_that_outlives_its_memory_is_told_of_once(void **state)
{
	struct pair pair = connected_pair();
	struct span gone = ep_span(pair.self, 0, 64), remote = ep_span(pair.peer, 0, 64);

	assert_ok(munmap(pair.self->buffer, pair.self->config.size));
	pair.self->buffer = NULL;
	perform(pair.self, IBV_WR_RDMA_WRITE, gone, remote);
	perform(pair.self, IBV_WR_RDMA_READ, gone, remote);
	expect_line(NULL,
		    "key 0x%x (65536 bytes at 0x%" PRIx64
		    ") was used after the program unmapped, *",
		    gone.lkey, gone.addr);
}

static void success_is_silent(void **state)
{
	struct pair pair = connected_pair();

	expect_delivery(pair.self, pair.peer);
	transfer(pair.self, IBV_WR_RDMA_READ, ep_span(pair.self, 0, 64), ep_span(pair.peer, 0, 64));
	expect_no_completion(pair.self);
}

int run_failure_tests(void)
{
	const struct CMUnitTest failures[] = {
		LINE_TEST(both_processes_learn_how_far_a_write_ran),
		LINE_TEST(remote_keys),
		LINE_TEST(windows),
		LINE_TEST(local_errors_and_their_flushes),
		LINE_TEST(receives),
		LINE_TEST(missing_receives),
		LINE_TEST(connections),
		LINE_TEST(a_drop_is_told_before_the_post_returns),
		LINE_TEST(datagrams),
		LINE_TEST(a_long_message_gets_one_line),
		LINE_TEST(the_line_names_the_request),
		LINE_TEST(overrun),
		LINE_TEST(a_key_that_outlives_its_memory_is_told_of_once),
		LINE_TEST(success_is_silent),
	};

	return RUN_TESTS(failures);
}
