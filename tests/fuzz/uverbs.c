// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Fuzzes the greeting and every uverbs command. */
#include <fcntl.h>

#include "tests/fuzz/verbs.h"

static u32 open_domain(const struct user *user)
{
	const struct ib_uverbs_open_xrcd req = { .fd = 0, .oflags = O_CREAT };
	const struct ib_uverbs_open_xrcd_resp *resp = command(
		user->client, IB_USER_VERBS_CMD_OPEN_XRCD, PAGE_FILE, PART(req), (struct iovec){});

	return resp->xrcd_handle;
}

static void use_xrc(const struct user *user)
{
	const unsigned int client = user->client;
	const u32 xrcd = open_domain(user), again = open_domain(user);
	const struct ib_uverbs_create_qp_resp target = *CREATE(
		client, CREATE_QP, create_qp, .pd_handle = xrcd, .qp_type = IBV_QPT_XRC_RECV);
	const struct ib_uverbs_create_srq_resp *srq;
	const struct ib_uverbs_create_qp_resp *opened;

	opened = COMMAND(client, OPEN_QP, open_qp, .pd_handle = again, .qpn = target.qpn,
			 .qp_type = IBV_QPT_XRC_RECV);
	COMMAND(client, DESTROY_QP, destroy_qp, .qp_handle = opened->qp_handle);
	COMMAND(client, CLOSE_XRCD, close_xrcd, again);
	COMMAND(client, MODIFY_QP, modify_qp, .qp_handle = target.qp_handle,
		.qp_state = IBV_QPS_INIT, .port_num = 1,
		.attr_mask = IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS);
	srq = COMMAND(client, CREATE_XSRQ, create_xsrq, .srq_type = IBV_SRQT_XRC,
		      .pd_handle = user->pd, .max_wr = 4, .max_sge = 1, .xrcd_handle = xrcd,
		      .cq_handle = user->cq);
	COMMAND(client, DESTROY_SRQ, destroy_srq, .srq_handle = srq->srq_handle);
	COMMAND(client, DESTROY_QP, destroy_qp, .qp_handle = target.qp_handle);
	COMMAND(client, CLOSE_XRCD, close_xrcd, xrcd);
}

static void use_objects(const struct user *user)
{
	const unsigned int client = user->client;
	u32 mw;

	COMMAND(client, QUERY_DEVICE, query_device, 0);
	COMMAND(client, QUERY_QP, query_qp, .qp_handle = user->rc);
	COMMAND(client, MODIFY_SRQ, modify_srq, .srq_handle = user->srq, .attr_mask = IBV_SRQ_LIMIT,
		.srq_limit = 1);
	COMMAND(client, QUERY_SRQ, query_srq, .srq_handle = user->srq);
	COMMAND(client, RESIZE_CQ, resize_cq, .cq_handle = user->cq, .cqe = 100);
	COMMAND(client, REREG_MR, rereg_mr, .mr_handle = user->mr, .pd_handle = user->pd,
		.flags = IBV_REREG_MR_CHANGE_PD | IBV_REREG_MR_CHANGE_ACCESS);
	mw = CREATE(client, ALLOC_MW, alloc_mw, .pd_handle = user->pd, .mw_type = 2)->mw_handle;
	COMMAND(client, DEALLOC_MW, dealloc_mw, .mw_handle = mw);
	COMMAND(client, ATTACH_MCAST, attach_mcast, { 0xff }, .qp_handle = user->ud,
		.mlid = 0xc001);
	COMMAND(client, DETACH_MCAST, detach_mcast, { 0xff }, .qp_handle = user->ud,
		.mlid = 0xc001);
	COMMAND(client, MODIFY_QP, modify_qp, .qp_handle = user->rc, .attr_mask = IBV_QP_STATE,
		.qp_state = IBV_QPS_SQD);
	COMMAND(client, MODIFY_QP, modify_qp, .qp_handle = user->ud, .attr_mask = IBV_QP_STATE,
		.qp_state = IBV_QPS_ERR);
}

static void destroy_objects(const struct user *user)
{
	const unsigned int client = user->client;

	COMMAND(client, DESTROY_QP, destroy_qp, .qp_handle = user->rc);
	COMMAND(client, DESTROY_QP, destroy_qp, .qp_handle = user->ud);
	COMMAND(client, DESTROY_SRQ, destroy_srq, .srq_handle = user->srq);
	COMMAND(client, DESTROY_CQ, destroy_cq, .cq_handle = user->cq);
	COMMAND(client, DEREG_MR, dereg_mr, user->mr);
	COMMAND(client, DEALLOC_PD, dealloc_pd, user->pd);
	ASK(client, SHCA_REQ_CLOSE_CHANNEL, NO_FILE, PART(user->channel));
	ask(client, SHCA_REQ_CLOSE, NO_FILE, NULL, 0);
}

/* The second user hangs up with all that it has. */
void run_script(bool ethernet)
{
	struct user users[2];

	open_users(users, ethernet);
	use_objects(users);
	use_xrc(users);
	destroy_objects(users);
}
