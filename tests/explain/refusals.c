// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Each refused verb has printed its one line by the time it returns. */
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/explain/transcript.h"

#define expect_modify(ep, attr, mask, text)                                                  \
	expect_refusal(ep_try_modify(ep, attr, mask), "QP %u: ibv_modify_qp failed with %s", \
		       (ep)->info.qpn, text)

#define CHANGED(value, ...)                 \
	({                                  \
		typeof(value) it = (value); \
		__VA_ARGS__;                \
		it;                         \
	})

static void transitions(void **state)
{
	struct endpoint *ep = ep_open();
	struct ibv_qp_attr attr = link_attr(ep, ep);
	int mask = required_mask(IBV_QPT_RC, IBV_QPS_INIT);

	attr.qp_state = IBV_QPS_INIT;
	expect_modify(ep, attr, mask & ~IBV_QP_PORT,
		      "EINVAL: RC from RESET to INIT lacks IBV_QP_PORT");
	expect_modify(ep, attr, mask | IBV_QP_QKEY,
		      "EINVAL: RC from RESET to INIT must not have IBV_QP_QKEY");
	expect_modify(
		ep, attr, IBV_QP_STATE | IBV_QP_PORT | IBV_QP_SQ_PSN,
		"* lacks IBV_QP_ACCESS_FLAGS | IBV_QP_PKEY_INDEX and must not have IBV_QP_SQ_PSN");
	expect_modify(ep, CHANGED(attr, it.port_num = 0), mask, "EINVAL: port_num is 0, *");
	expect_modify(ep, CHANGED(attr, it.pkey_index = 99), mask, "EINVAL: pkey_index is 99, *");
	expect_modify(ep, attr, mask | IBV_QP_RATE_LIMIT, "*: the device has no IBV_QP_RATE_LIMIT");

	attr.qp_state = IBV_QPS_RTR;
	mask = required_mask(IBV_QPT_RC, IBV_QPS_RTR);
	expect_modify(ep, attr, mask, "EINVAL: a QP cannot go from RESET to RTR");
	ep_bring_up(ep, attr, IBV_QPS_INIT);
	expect_modify(ep, CHANGED(attr, it.ah_attr.port_num = 0), mask,
		      "EINVAL: in the address vector, port_num is 0, *");
	expect_modify(ep, CHANGED(attr, it.ah_attr.is_global = 1, it.ah_attr.grh.sgid_index = 3),
		      mask, "*: sgid_index 3 is an empty entry of the GID table");
	expect_modify(ep, CHANGED(attr, it.path_mtu = 0), mask, "EINVAL: path_mtu is 0, *");
	expect_modify(ep, CHANGED(attr, it.max_dest_rd_atomic = 17), mask,
		      "EINVAL: max_dest_rd_atomic is 17, above the device's 16");
	expect_modify(ep, attr, mask | IBV_QP_ALT_PATH, "*: the device has no alternate paths");
}

static void xrc(void **state)
{
	struct endpoint *ep = ep_open(.type = IBV_QPT_XRC_RECV, .srq_depth = 4, .xrc_file = -1);
	struct ibv_qp_open_attr attr = {
		.comp_mask = IBV_QP_OPEN_ATTR_NUM | IBV_QP_OPEN_ATTR_XRCD | IBV_QP_OPEN_ATTR_TYPE,
		.qp_num = 99999,
		.xrcd = ep->xrcd,
		.qp_type = IBV_QPT_XRC_RECV,
	};

	expect_modify(ep, (struct ibv_qp_attr){ .qp_state = IBV_QPS_INIT }, IBV_QP_STATE,
		      "EINVAL: XRC_RECV from RESET to INIT lacks *");
	expect_none(ibv_open_qp(ep->context, &attr),
		    "ibv_open_qp failed with EINVAL: the XRC domain has no QP 99999");
	expect_none(open_xrcd(ep->context, 999, O_CREAT),
		    "ibv_open_xrcd failed with EBADF: descriptor 999 is not open");
	expect_refusal(ibv_close_xrcd(ep->xrcd),
		       "ibv_close_xrcd failed with EBUSY: an SRQ or a QP *");
}

static void creation(void **state)
{
	struct endpoint *ep = ep_open();
	struct ibv_qp_init_attr init = { .send_cq = ep->cq,
					 .recv_cq = ep->cq,
					 .qp_type = IBV_QPT_RC };
	struct ibv_qp_init_attr qp = CHANGED(init, it.cap.max_send_sge = 31);
	struct ibv_ah_attr ah = { .port_num = 2 };

	expect_none(ibv_create_qp(ep->pd, &qp),
		    "ibv_create_qp failed with EINVAL: max_send_sge is 31, above the device's 30");
	qp = CHANGED(init, it.recv_cq = NULL);
	expect_none(ibv_create_qp(ep->pd, &qp),
		    "ibv_create_qp failed with EINVAL: its recv_cq is missing*");
	qp = CHANGED(init, it.qp_type = IBV_QPT_RAW_PACKET);
	expect_none(ibv_create_qp(ep->pd, &qp),
		    "ibv_create_qp failed with EOPNOTSUPP: * no QPs of type 8");
	expect_none(ibv_create_cq(ep->context, 1 << 30, NULL, NULL, 0),
		    "ibv_create_cq failed with EINVAL: cqe is 1073741824, and must be 1 to *");
	expect_none(ibv_create_cq(ep->context, 1, NULL, NULL, 9999),
		    "ibv_create_cq failed with EINVAL: comp_vector is 9999, *");
	expect_none(ibv_create_srq(ep->pd, &(struct ibv_srq_init_attr){ 0 }),
		    "ibv_create_srq failed with EINVAL: max_wr is 0, *");
	expect_none(ibv_create_ah(ep->pd, &ah),
		    "ibv_create_ah failed with EINVAL: *port_num is 2, *");
	expect_none(ibv_alloc_mw(ep->pd, 3), "ibv_alloc_mw failed with EINVAL: the type is 3, *");
	expect_refusal(ibv_query_port(ep->context, 0, &(struct ibv_port_attr){ 0 }),
		       "ibv_query_port failed with EINVAL: port_num is 0, *");
	expect_none(ibv_alloc_dm(ep->context, &(struct ibv_alloc_dm_attr){ .length = 8 }),
		    "ibv_alloc_dm failed with EOPNOTSUPP: the device has no memory of its own");
	assert_int_equal(errno, EOPNOTSUPP);
}

static void registration(void **state)
{
	struct endpoint *ep = ep_open();
	void *constant = mmap(NULL, KIB, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	expect_none(
		ibv_reg_mr(ep->pd, ep->buffer, 64, IBV_ACCESS_REMOTE_WRITE),
		"ibv_reg_mr failed with EINVAL: IBV_ACCESS_REMOTE_WRITE needs IBV_ACCESS_LOCAL_WRITE too");
	expect_none(ibv_reg_mr(ep->pd, ep->buffer, 0, 0),
		    "ibv_reg_mr failed with EINVAL: the length is 0, *");
	expect_none(ibv_reg_mr_iova(ep->pd, ep->buffer, 64, 1, 0),
		    "ibv_reg_mr failed with EINVAL: * different offsets in their pages");
	expect_none(ibv_reg_mr(ep->pd, ep->buffer, 64, IBV_ACCESS_ON_DEMAND),
		    "ibv_reg_mr failed with EOPNOTSUPP: * on-demand paging *");
	assert_refused(ibv_reg_mr(ep->pd, constant, KIB, IBV_ACCESS_LOCAL_WRITE), EFAULT);
	expect_line(
		NULL,
		"ibv_reg_mr failed with EFAULT: not all of the 1024 bytes at %p are mapped and writable",
		constant);
	assert_ok(munmap(constant, KIB));
}

static void objects_in_use(void **state)
{
	struct endpoint *ep = ep_open(.type = IBV_QPT_UD, .srq_depth = 3);
	const union ibv_gid group = { .raw = { 0xff, 0x12, [15] = 1 } };

	expect_refusal(ibv_destroy_cq(ep->cq),
		       "ibv_destroy_cq failed with EBUSY: a QP * uses the CQ");
	expect_refusal(ibv_destroy_srq(ep->srq),
		       "ibv_destroy_srq failed with EBUSY: a QP still uses the SRQ");
	expect_refusal(ibv_dealloc_pd(ep->pd),
		       "ibv_dealloc_pd failed with EBUSY: the PD still has 3 *");
	expect_refusal(
		ibv_modify_srq(ep->srq, &(struct ibv_srq_attr){ .srq_limit = 5 }, IBV_SRQ_LIMIT),
		"ibv_modify_srq failed with EINVAL: srq_limit is 5, above the SRQ's max_wr of 3");
	ep_connect(ep, ep);
	expect_refusal(
		ibv_attach_mcast(ep->qp, &group, 7),
		"QP *: ibv_attach_mcast failed with EINVAL: LID 0x7 is not a multicast LID*");
	expect_refusal(
		ibv_detach_mcast(ep->qp, &group, 0xc001),
		"QP *: ibv_detach_mcast failed with EINVAL: the QP is not attached to ff12:*:0001 with LID 0xc001");
	assert_ok(ibv_attach_mcast(ep->qp, &group, 0xc001));
	expect_refusal(ibv_destroy_qp(ep->qp),
		       "QP *: ibv_destroy_qp failed with EBUSY: the QP is still attached to *");
	assert_ok(ibv_detach_mcast(ep->qp, &group, 0xc001));
}

static void posting(void **state)
{
	struct endpoint *ep =
		ep_open(.type = IBV_QPT_UC, .depth = 1, .send_ops = IBV_QP_EX_WITH_SEND);
	struct ibv_qp_ex *builder = ibv_qp_to_qp_ex(ep->qp);
	const struct span span = ep_span(ep, 0, KIB);
	struct ibv_sge sges[2] = { 0 };

	expect_refusal(
		try_post(ep, IBV_WR_SEND),
		"QP %u: ibv_post_send failed with EINVAL: the QP is in RESET, not yet in RTS",
		ep->info.qpn);
	expect_refusal(try_post_recv(ep, span, 0),
		       "QP *: ibv_post_recv failed with EINVAL: the QP is in RESET*");
	ep_connect(ep, ep);
	expect_refusal(try_post(ep, IBV_WR_RDMA_READ, span, span),
		       "* EINVAL: a UC QP cannot do RDMA_READ");
	expect_refusal(try_post(ep, IBV_WR_SEND, span, .flags = IBV_SEND_INLINE),
		       "* EINVAL: 1024 inline bytes are above the QP's max_inline_data of %u",
		       ep->info.cap.max_inline_data);
	for (uint32_t i = 0; i < ep->info.cap.max_recv_wr; i++)
		post_recv(ep, span, 0);
	expect_refusal(try_post_recv(ep, span, 0),
		       "* ENOMEM: the receive queue is full: its 4 receives *");

	ibv_wr_start(builder);
	ibv_wr_send(builder);
	ibv_wr_set_sge_list(builder, 2, sges);
	expect_refusal(
		ibv_wr_complete(builder),
		"QP *: ibv_wr_complete failed with EINVAL: num_sge is 2, above the QP's max_send_sge of 1");
}

static void fill_send_queue(struct endpoint *ep, bool unsignaled)
{
	for (uint32_t i = 0; i < ep->info.cap.max_send_wr; i++)
		post(ep, IBV_WR_RDMA_WRITE, ep_span(ep, 0, 8), ep_span(ep, 8, 8),
		     .unsignaled = unsignaled);
}

static void full_send_queues(void **state)
{
	struct endpoint *ep = ep_open(.depth = 4);

	ep_connect(ep, ep);
	fill_send_queue(ep, true);
	expect_refusal(try_post(ep, IBV_WR_SEND),
		       "* ENOMEM: the send queue is full of 4 unsignalled requests: *");
	ep_reconnect(ep, ep);
	fill_send_queue(ep, false);
	expect_refusal(try_post(ep, IBV_WR_SEND),
		       "* ENOMEM: the send queue is full: * until the send CQ is polled");

	ep_set_state(ep, IBV_QPS_RESET);
	ep_connect(ep, ep);
	ep_set_state(ep, IBV_QPS_SQD);
	fill_send_queue(ep, false);
	expect_refusal(
		try_post(ep, IBV_WR_SEND),
		"* ENOMEM: the send queue is full: none of its 4 requests has a completion yet");
}

static void a_loop_is_thinned_out(void **state)
{
	struct endpoint *ep = ep_open();

	for (int i = 0; i < 150; i++)
		assert_int_equal(try_post(ep, IBV_WR_SEND), EINVAL);
	for (int i = 1; i < 10; i++)
		expect_line(NULL, "* not yet in RTS");
	expect_line(NULL, "* not yet in RTS (10 in a row so far)");
	expect_line(NULL, "* not yet in RTS (100 in a row so far)");
}

static void a_forked_child_is_told_whose_context_it_is(void **state)
{
	struct endpoint *ep = ep_open();
	struct endpoint child = { .pid = fork() };
	int status;

	if (!child.pid)
		_exit(ibv_reg_mr(ep->pd, ep->buffer, KIB, 0) || errno != EACCES);
	assert_int_equal(waitpid(child.pid, &status, 0), child.pid);
	assert_int_equal(status, 0);
	expect_line(&child, "ibv_reg_mr failed with EACCES: * before a fork");
}

int run_refusal_tests(void)
{
	const struct CMUnitTest refusals[] = {
		LINE_TEST(transitions),
		LINE_TEST(xrc),
		LINE_TEST(creation),
		LINE_TEST(registration),
		LINE_TEST(objects_in_use),
		LINE_TEST(posting),
		LINE_TEST(full_send_queues),
		LINE_TEST(a_loop_is_thinned_out),
		LINE_TEST(a_forked_child_is_told_whose_context_it_is),
	};

	return RUN_TESTS(refusals);
}
