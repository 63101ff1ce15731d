// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "tests/support/window.h"
#include "tests/support/traffic.h"

static void post_type_1_bind(struct endpoint *ep, struct ibv_mw_bind_info info)
{
	struct ibv_mw_bind bind = { .send_flags = IBV_SEND_SIGNALED, .bind_info = info };

	assert_ok(ibv_bind_mw(ep->qp, ep->mw, &bind));
}

static void post_type_2_bind(struct endpoint *ep, struct ibv_mw_bind_info info)
{
	struct ibv_send_wr *bad, wr = {
		.opcode = IBV_WR_BIND_MW,
		.send_flags = IBV_SEND_SIGNALED,
		.bind_mw = { ep->mw, ibv_inc_rkey(ep->mw->rkey), info },
	};

	assert_ok(ibv_post_send(ep->qp, &wr, &bad));
	ep->mw->rkey = wr.bind_mw.rkey;
}

struct span post_bind(struct endpoint *ep, struct ibv_mr *mr, struct span range,
		      unsigned int access)
{
	const struct ibv_mw_bind_info info = { mr, range.addr, range.length, access };

	if (ep->mw->type == IBV_MW_TYPE_1)
		post_type_1_bind(ep, info);
	else
		post_type_2_bind(ep, info);
	range.rkey = ep->mw->rkey;
	return range;
}

struct span bind_window(struct endpoint *ep, struct span range, unsigned int access)
{
	range = post_bind(ep, ep->mr, range, access);
	assert_int_equal(expect_success(ep, 0).opcode, IBV_WC_BIND_MW);
	return range;
}

void post_withdrawal(struct endpoint *ep)
{
	if (ep->mw->type == IBV_MW_TYPE_1)
		post_type_1_bind(ep, (struct ibv_mw_bind_info){ 0 });
	else
		post(ep, IBV_WR_LOCAL_INV, .remote.rkey = ep->mw->rkey);
}

void dealloc_window(struct endpoint *ep)
{
	assert_ok(ibv_dealloc_mw(ep->mw));
	ep->mw = NULL;
}
