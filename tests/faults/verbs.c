// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Set-up verbs that are made to fail, and which of the matching calls do. */
#include <fcntl.h>
#include <unistd.h>

#include "tests/faults/fixture.h"

#define LAST_ERRNO EHWPOISON
#define GROUP_LID 0xc001

/* The first call fails with the errno and changes nothing, so that the second succeeds. */
#define check_status(verb, ...)                             \
	do {                                                \
		fault(#verb " EPERM --nth 1");              \
		assert_int_equal(verb(__VA_ARGS__), EPERM); \
		assert_ok(verb(__VA_ARGS__));               \
	} while (0)

#define check_creation(verb, ...)                          \
	({                                                 \
		fault(#verb " ENOSPC --nth 1");            \
		assert_refused(verb(__VA_ARGS__), ENOSPC); \
		created(verb(__VA_ARGS__));                \
	})

static void queries_fail(void **state)
{
	struct endpoint *ep = ep_open(.srq_depth = 4);
	struct ibv_qp_init_attr init;
	struct ibv_device_attr device;
	struct ibv_port_attr port;
	struct ibv_srq_attr srq;
	struct ibv_qp_attr qp;

	check_status(ibv_query_device, ep->context, &device);
	check_status(ibv_query_port, ep->context, PORT, &port);
	check_status(ibv_query_qp, ep->qp, &qp, IBV_QP_STATE, &init);
	check_status(ibv_query_srq, ep->srq, &srq);
	assert_ok(ibv_close_device(check_creation(ibv_open_device, ep->context->device)));
}

static void memory_verbs_fail(void **state)
{
	struct endpoint *ep = ep_open();
	struct ibv_pd *pd = check_creation(ibv_alloc_pd, ep->context);
	struct ibv_mr *mr = check_creation(ibv_reg_mr, pd, ep->buffer, MTU, FULL_ACCESS);
	struct ibv_mw *mw = check_creation(ibv_alloc_mw, pd, IBV_MW_TYPE_2);

	fault("ibv_rereg_mr EPERM --nth 1");
	assert_int_equal(ibv_rereg_mr(mr, IBV_REREG_MR_CHANGE_PD, ep->pd, NULL, 0, 0),
			 IBV_REREG_MR_ERR_CMD);
	assert_int_equal(errno, EPERM);
	check_status(ibv_dealloc_mw, mw);
	check_status(ibv_dereg_mr, mr);
	check_status(ibv_dealloc_pd, pd);
}

static void queue_verbs_fail(void **state)
{
	struct endpoint *ep = ep_open();
	struct ibv_comp_channel *channel = check_creation(ibv_create_comp_channel, ep->context);
	struct ibv_cq *cq = check_creation(ibv_create_cq, ep->context, 4, NULL, channel, 0);
	struct ibv_srq_init_attr srq_init = { .attr = { .max_wr = 4, .srq_limit = 1 } };
	struct ibv_srq *srq = check_creation(ibv_create_srq, ep->pd, &srq_init);
	struct ibv_qp_init_attr init = { .send_cq = cq, .recv_cq = cq, .qp_type = IBV_QPT_UD };
	struct ibv_qp *qp = check_creation(ibv_create_qp, ep->pd, &init);
	const union ibv_gid group = { .raw = { 0xff, 0x12, [15] = 1 } };

	check_status(ibv_resize_cq, cq, 100);
	check_status(ibv_modify_srq, srq, &srq_init.attr, IBV_SRQ_LIMIT);
	check_status(ibv_modify_qp, qp, &(struct ibv_qp_attr){ 0 }, IBV_QP_STATE);
	check_status(ibv_attach_mcast, qp, &group, GROUP_LID);
	check_status(ibv_detach_mcast, qp, &group, GROUP_LID);
	check_status(ibv_destroy_qp, qp);
	check_status(ibv_destroy_srq, srq);
	check_status(ibv_destroy_cq, cq);
	assert_ok(ibv_destroy_comp_channel(channel));
}

static void xrc_verbs_fail(void **state)
{
	struct endpoint *ep = ep_open(.type = IBV_QPT_XRC_RECV, .xrc_file = -1, .srq_depth = 4);
	struct ibv_xrcd_init_attr init = {
		.comp_mask = IBV_XRCD_INIT_ATTR_FD | IBV_XRCD_INIT_ATTR_OFLAGS,
		.fd = -1,
		.oflags = O_CREAT,
	};
	struct ibv_qp_open_attr opening = {
		.comp_mask = IBV_QP_OPEN_ATTR_NUM | IBV_QP_OPEN_ATTR_XRCD | IBV_QP_OPEN_ATTR_TYPE,
		.qp_num = ep->info.qpn,
		.xrcd = ep->xrcd,
		.qp_type = IBV_QPT_XRC_RECV,
	};
	struct ibv_xrcd *xrcd = check_creation(ibv_open_xrcd, ep->context, &init);

	check_status(ibv_close_xrcd, xrcd);
	assert_ok(ibv_destroy_qp(check_creation(ibv_open_qp, ep->context, &opening)));
}

/* The driver hears of address handles only while a fault asks for that. */
static void address_handles_fail(void **state)
{
	struct endpoint *ep = ep_open();
	struct ibv_ah_attr attr = { .dlid = ep->info.lid, .port_num = PORT };

	assert_ok(ibv_destroy_ah(created(ibv_create_ah(ep->pd, &attr))));
	fault("ibv_create_ah ENOMEM --every 2");
	assert_ok(ibv_destroy_ah(created(ibv_create_ah(ep->pd, &attr))));
	assert_refused(ibv_create_ah(ep_open()->pd, &attr), ENOMEM);
	expect_counts(1, 2);
}

static bool can_be_injected(int error)
{
	return strerrorname_np(error) && error != ERESTART;
}

/* Some of them mean something to the layers in between. */
static void each_errno_arrives(void **state)
{
	struct endpoint *ep = ep_open();

	for (int error = 1; error <= LAST_ERRNO; error++)
		if (can_be_injected(error))
			fault("alloc_pd %s --times 1", strerrorname_np(error));
	for (int error = 1; error <= LAST_ERRNO; error++)
		if (can_be_injected(error))
			assert_refused(ibv_alloc_pd(ep->context), error);
	assert_ok(ibv_dealloc_pd(created(ibv_alloc_pd(ep->context))));
}

/* EIO is also what a dead daemon gives, and then the objects are gone. */
static void objects_outlive_a_failed_destruction(void **state)
{
	struct pair pair = connected_pair(.channel = true);

	expect_delivery(pair.peer, pair.self);
	fault("dereg_mr EIO");
	fault("destroy_qp EIO");
	assert_int_equal(ibv_dereg_mr(pair.self->mr), EIO);
	assert_int_equal(ibv_destroy_qp(pair.self->qp), EIO);
	transfer(pair.peer, IBV_WR_RDMA_WRITE, ep_span(pair.peer, 0, MTU),
		 ep_span(pair.self, 0, MTU));
	fault("qp --qp %u", pair.self->info.qpn);
	expect_event(pair.self, IBV_EVENT_QP_FATAL);
}

/* Gives a bit for each of the next 64 calls that fails. */
static uint64_t failures_with(struct endpoint *ep, const char *trigger)
{
	struct ibv_port_attr port;
	uint64_t failures = 0;

	fault("clear");
	fault("query_port ENODEV %s", trigger);
	for (int i = 0; i < 64; i++)
		failures |= (uint64_t)(ibv_query_port(ep->context, PORT, &port) == ENODEV) << i;
	return failures;
}

static void triggers_choose_the_calls(void **state)
{
	struct endpoint *ep = ep_open();

	assert_int_equal(failures_with(ep, ""), UINT64_MAX);
	assert_int_equal(failures_with(ep, "--times 3"), 0x7);
	assert_int_equal(failures_with(ep, "--nth 3"), 0x4);
	assert_int_equal(failures_with(ep, "--nth 3 --times 2"), 0xc);
	assert_int_equal(failures_with(ep, "--every 4 --times 2"), 0x88);
	assert_int_equal(failures_with(ep, "--share 0%"), 0);
	assert_int_equal(failures_with(ep, "--share 100%"), UINT64_MAX);
	assert_int_equal(failures_with(ep, "--every 4"), 0x8888888888888888);
	expect_counts(16, 64);
}

static void a_share_follows_from_its_seed(void **state)
{
	struct endpoint *ep = ep_open();
	uint64_t first = failures_with(ep, "--share 25% --seed 1");
	struct ibv_port_attr port;
	int failures = 0;

	assert_int_not_equal(failures_with(ep, "--share 25% --seed 2"), first);
	assert_int_equal(failures_with(ep, "--share 1/4 --seed 1"), first);
	for (int i = 0; i < 4000; i++)
		failures += ibv_query_port(ep->context, PORT, &port) == ENODEV;
	assert_in_range(failures, 900, 1100);
}

static void a_fault_keeps_to_its_process_qp_and_state(void **state)
{
	struct pair pair = connected_pair();
	struct endpoint *sibling = ep_sibling(pair.self);
	const struct ibv_qp_attr reset = { .qp_state = IBV_QPS_RESET };

	fault("modify_qp EINVAL --pid %d", pair.peer->pid);
	assert_int_equal(ep_try_modify(pair.peer, reset, IBV_QP_STATE), EINVAL);
	assert_ok(ep_try_modify(sibling, reset, IBV_QP_STATE));
	expect_counts(1, 1);

	fault("clear");
	fault("modify_qp ENOMEM --qp %#x --state reset,sqd", pair.self->info.qpn);
	assert_ok(ep_try_modify(sibling, reset, IBV_QP_STATE));
	assert_int_equal(ep_try_modify(pair.self, reset, IBV_QP_STATE), ENOMEM);
	expect_delivery(pair.self, pair.peer);
	ep_set_state(pair.self, IBV_QPS_ERR);
	expect_counts(1, 1);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		FAULT_TEST(queries_fail),
		FAULT_TEST(memory_verbs_fail),
		FAULT_TEST(queue_verbs_fail),
		FAULT_TEST(xrc_verbs_fail),
		FAULT_TEST(address_handles_fail),
		FAULT_TEST(each_errno_arrives),
		FAULT_TEST(objects_outlive_a_failed_destruction),
		FAULT_TEST(triggers_choose_the_calls),
		FAULT_TEST(a_share_follows_from_its_seed),
		FAULT_TEST(a_fault_keeps_to_its_process_qp_and_state),
	};

	return RUN_TESTS(tests);
}
