// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include <fcntl.h>
#include <sys/mman.h>

#include "tests/support/endpoint.h"
#include "tests/support/hosts.h"
#include "tests/support/peer.h"
#include "tests/support/span.h"
#include "tests/support/wait.h"

#define PSN_MASK 0xffffff

/* Newest first, so that siblings close before the endpoint that they borrow from. */
static struct endpoint *endpoints;

static struct ibv_context *open_adapter(int index)
{
	int count;
	struct ibv_device **devices = created(ibv_get_device_list(&count));
	struct ibv_context *context;

	require(index < count, "there is no RDMA device %d", index);
	context = created(ibv_open_device(devices[index]));
	ibv_free_device_list(devices);
	return context;
}

struct ibv_context *open_device(void)
{
	return open_adapter(0);
}

struct ibv_xrcd *open_xrcd(struct ibv_context *context, int fd, int oflags)
{
	struct ibv_xrcd_init_attr init = {
		.comp_mask = IBV_XRCD_INIT_ATTR_FD | IBV_XRCD_INIT_ATTR_OFLAGS,
		.fd = fd,
		.oflags = oflags,
	};

	return ibv_open_xrcd(context, &init);
}

static struct endpoint *new_endpoint(struct ep_config config)
{
	struct endpoint *ep = created(calloc(1, sizeof(*ep)));

	config.type = config.type ?: IBV_QPT_RC;
	config.size = config.size ?: 64 * KIB;
	config.depth = config.depth ?: 64;
	config.max_sge = config.max_sge ?: 1;
	config.cqe = config.cqe ?: 1024;
	ep->config = config;
	ep->next = endpoints;
	endpoints = ep;
	return ep;
}

static void destroy_qp(struct endpoint *ep, void *unused)
{
	if (ep->qp)
		assert_ok(ibv_destroy_qp(ep->qp));
	ep->qp = NULL;
}

static void dereg_buffer(struct endpoint *ep, void *unused)
{
	if (ep->mr)
		assert_ok(ibv_dereg_mr(ep->mr));
	ep->mr = NULL;
}

static void create_qp(struct endpoint *ep, void *info)
{
	const bool receives = !ep->srq && ep->config.type != IBV_QPT_XRC_SEND;
	struct ibv_qp_init_attr_ex init = {
		.send_cq = ep->cq,
		.recv_cq = ep->config.type == IBV_QPT_XRC_SEND ? NULL : ep->cq,
		.srq = ep->srq,
		.cap.max_send_wr = ep->config.depth,
		.cap.max_recv_wr = receives ? ep->config.depth : 0,
		.cap.max_send_sge = ep->config.max_sge,
		.cap.max_recv_sge = receives ? ep->config.max_sge : 0,
		.cap.max_inline_data = ep->config.max_inline,
		.qp_type = ep->config.type,
		.sq_sig_all = ep->config.signal_all,
		.comp_mask = IBV_QP_INIT_ATTR_PD |
			     (ep->config.send_ops ? IBV_QP_INIT_ATTR_SEND_OPS_FLAGS : 0),
		.pd = ep->pd,
		.send_ops_flags = ep->config.send_ops,
	};

	if (ep->xrcd)
		init = (struct ibv_qp_init_attr_ex){ .qp_type = IBV_QPT_XRC_RECV,
						     .comp_mask = IBV_QP_INIT_ATTR_XRCD,
						     .xrcd = ep->xrcd };
	/* Given only a PD, this is ibv_create_qp(). */
	ep->qp = created(ibv_create_qp_ex(ep->context, &init));
	if (ep->config.window && !ep->mw)
		ep->mw = created(ibv_alloc_mw(ep->pd, ep->config.window));
	ep->info.qpn = ep->qp->qp_num;
	ep->info.cap = init.cap;
	*(struct ep_info *)info = ep->info;
}

static void create_buffer(struct endpoint *ep)
{
	const unsigned int access = FULL_ACCESS | (ep->config.window ? IBV_ACCESS_MW_BIND : 0);

	ep->buffer = mmap(NULL, ep->config.size, PROT_READ | PROT_WRITE,
			  MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	assert_ptr_not_equal(ep->buffer, MAP_FAILED);
	memset(ep->buffer, BLANK_BYTE, ep->config.size);
	ep->mr = created(ibv_reg_mr(ep->pd, ep->buffer, ep->config.size, access));
	ep->info.addr = (uintptr_t)ep->buffer;
	ep->info.lkey = ep->mr->lkey;
	ep->info.rkey = ep->mr->rkey;
}

static void create_domains(struct endpoint *ep)
{
	struct ibv_parent_domain_init_attr parent = { 0 };

	ep->pd = created(ibv_alloc_pd(ep->context));
	if (ep->config.type == IBV_QPT_XRC_RECV)
		ep->xrcd = created(open_xrcd(ep->context, ep->config.xrc_file, O_CREAT));
	if (ep->config.domain == PROTECTION_DOMAIN)
		return;
	if (ep->config.domain == THREAD_DOMAIN)
		ep->td = created(ibv_alloc_td(ep->context, &(struct ibv_td_init_attr){ 0 }));
	parent.pd = ep->pd;
	parent.td = ep->td;
	ep->pd = created(ibv_alloc_parent_domain(ep->context, &parent));
	ep->inner_pd = parent.pd;
}

static void destroy_domains(struct endpoint *ep)
{
	if (ep->pd)
		assert_ok(ibv_dealloc_pd(ep->pd));
	if (ep->inner_pd)
		assert_ok(ibv_dealloc_pd(ep->inner_pd));
	if (ep->td)
		assert_ok(ibv_dealloc_td(ep->td));
	if (ep->xrcd)
		assert_ok(ibv_close_xrcd(ep->xrcd));
}

static void create_cq(struct endpoint *ep)
{
	struct ibv_cq_init_attr_ex init = {
		.cqe = ep->config.cqe,
		.cq_context = ep,
		.channel = ep->channel,
		.wc_flags = ep->config.wc_flags,
		.comp_mask = ep->inner_pd ? IBV_CQ_INIT_ATTR_MASK_PD : 0,
		.parent_domain = ep->inner_pd ? ep->pd : NULL,
	};

	if (!init.wc_flags) {
		ep->cq = created(ibv_create_cq(ep->context, init.cqe, ep, ep->channel, 0));
		return;
	}
	ep->cq_ex = created(ibv_create_cq_ex(ep->context, &init));
	ep->cq = ibv_cq_ex_to_cq(ep->cq_ex);
}

static void create_srq(struct endpoint *ep)
{
	struct ibv_srq_init_attr plain = { .attr.max_wr = ep->config.srq_depth,
					   .attr.max_sge = ep->config.max_sge };
	struct ibv_srq_init_attr_ex xrc = {
		.attr = plain.attr,
		.comp_mask = IBV_SRQ_INIT_ATTR_TYPE | IBV_SRQ_INIT_ATTR_PD |
			     IBV_SRQ_INIT_ATTR_XRCD | IBV_SRQ_INIT_ATTR_CQ,
		.srq_type = IBV_SRQT_XRC,
		.pd = ep->pd,
		.xrcd = ep->xrcd,
		.cq = ep->cq,
	};

	if (!ep->xrcd) {
		ep->srq = created(ibv_create_srq(ep->pd, &plain));
		return;
	}
	ep->srq = created(ibv_create_srq_ex(ep->context, &xrc));
	assert_ok(ibv_get_srq_num(ep->srq, &ep->info.srqn));
}

static void create_resources(struct endpoint *ep, void *info)
{
	struct ibv_port_attr port;

	ep->context = open_adapter(ep->config.adapter);
	assert_ok(ibv_query_port(ep->context, PORT, &port));
	assert_ok(ibv_query_gid(ep->context, PORT, test_gid_index(), &ep->info.gid));
	ep->info.lid = port.lid;
	create_domains(ep);
	if (ep->config.channel)
		ep->channel = created(ibv_create_comp_channel(ep->context));
	create_cq(ep);
	if (ep->config.srq_depth)
		create_srq(ep);
	create_buffer(ep);
	create_qp(ep, info);
}

static void destroy_resources(struct endpoint *ep, void *unused)
{
	destroy_qp(ep, NULL);
	if (ep->ah)
		assert_ok(ibv_destroy_ah(ep->ah));
	if (ep->mw)
		assert_ok(ibv_dealloc_mw(ep->mw));
	if (ep->srq && !ep->is_sibling)
		assert_ok(ibv_destroy_srq(ep->srq));
	if (ep->cq && !ep->borrows_cq)
		assert_ok(ibv_destroy_cq(ep->cq));
	if (ep->is_sibling)
		return;
	dereg_buffer(ep, NULL);
	if (ep->channel)
		assert_ok(ibv_destroy_comp_channel(ep->channel));
	destroy_domains(ep);
	if (ep->context)
		assert_ok(ibv_close_device(ep->context));
	if (ep->buffer)
		assert_ok(munmap(ep->buffer, ep->config.size));
}

struct endpoint *ep_open_config(struct ep_config config)
{
	struct endpoint *ep = new_endpoint(config);

	create_resources(ep, &ep->info);
	return ep;
}

struct endpoint *ep_spawn_config(struct ep_config config)
{
	struct endpoint *ep = new_endpoint(config);

	peer_fork(ep);
	ep_call(ep, create_resources, &ep->info, sizeof(ep->info));
	return ep;
}

static struct endpoint *new_sibling(struct endpoint *ep, bool borrows_cq)
{
	struct endpoint *sibling = new_endpoint(ep->config);
	struct endpoint *next = sibling->next;

	assert_int_equal(ep->pid, 0);
	*sibling = *ep;
	sibling->next = next;
	sibling->is_sibling = true;
	sibling->ah = NULL;
	sibling->qp = NULL;
	sibling->mw = NULL;
	sibling->borrows_cq = borrows_cq;
	if (!borrows_cq)
		create_cq(sibling);
	create_qp(sibling, &sibling->info);
	return sibling;
}

struct endpoint *ep_sibling(struct endpoint *ep)
{
	return new_sibling(ep, true);
}

struct endpoint *ep_neighbour(struct endpoint *ep)
{
	return new_sibling(ep, false);
}

void ep_close(struct endpoint *ep)
{
	struct endpoint **link = &endpoints;

	while (*link != ep)
		link = &(*link)->next;
	*link = ep->next;

	if (ep->pid)
		peer_finish(ep, destroy_resources);
	else
		destroy_resources(ep, NULL);
	free(ep);
}

void ep_close_all(void)
{
	/* After a failure, a peer left busy or stopped may hold up the others' destruction. */
	for (struct endpoint *ep = endpoints; ep; ep = ep->next)
		peer_abandon_if_busy(ep);
	while (endpoints)
		ep_close(endpoints);
}

void ep_destroy_qp(struct endpoint *ep)
{
	ep_call(ep, destroy_qp, NULL, 0);
}

void ep_renew_qp(struct endpoint *ep)
{
	ep_destroy_qp(ep);
	ep_call(ep, create_qp, &ep->info, sizeof(ep->info));
}

void ep_dereg_buffer(struct endpoint *ep)
{
	ep_call(ep, dereg_buffer, NULL, 0);
}

void ep_close_device(struct endpoint *ep)
{
	/* No verb can free them afterwards, so they are kept where a leak checker finds them. */
	static struct endpoint *volatile orphans;
	struct endpoint *orphan = created(malloc(sizeof(*orphan)));

	*orphan = *ep;
	orphan->next = orphans;
	orphans = orphan;
	assert_ok(ibv_close_device(ep->context));
	ep->context = NULL;
	ep->pd = NULL;
	ep->cq = NULL;
	ep->srq = NULL;
	ep->qp = NULL;
	ep->mr = NULL;
}

/* Differs between the two directions, and is close enough to the top that most tests wrap. */
static uint32_t first_psn(const struct endpoint *ep)
{
	return PSN_MASK - ep->info.qpn % 13;
}

struct ibv_qp_attr link_attr(const struct endpoint *from, const struct endpoint *to)
{
	struct ibv_ah_attr address = { .dlid = to->info.lid, .port_num = PORT };

	if (test_gid_index()) {
		address.is_global = true;
		address.grh.dgid = to->info.gid;
		address.grh.sgid_index = test_gid_index();
		address.grh.hop_limit = 1;
	}
	return (struct ibv_qp_attr){
		.port_num = PORT,
		.qkey = QKEY,
		.qp_access_flags = REMOTE_ACCESS,
		.path_mtu = IBV_MTU_4096,
		.ah_attr = address,
		.dest_qp_num = to->info.qpn,
		.sq_psn = first_psn(from),
		.rq_psn = first_psn(to),
		.max_rd_atomic = 16,
		.max_dest_rd_atomic = 16,
		.min_rnr_timer = 12,
		.timeout = 18,
		.retry_cnt = 7,
		.rnr_retry = RETRY_FOREVER,
	};
}

struct ibv_qp_attr impatient_link_attr(const struct endpoint *from, const struct endpoint *to)
{
	struct ibv_qp_attr attr = link_attr(from, to);

	attr.timeout = 10;
	attr.retry_cnt = 1;
	return attr;
}

int required_mask(enum ibv_qp_type type, enum ibv_qp_state state)
{
	int mask = IBV_QP_STATE;

	if (state == IBV_QPS_INIT)
		mask |= IBV_QP_PKEY_INDEX | IBV_QP_PORT |
			(type == IBV_QPT_UD ? IBV_QP_QKEY : IBV_QP_ACCESS_FLAGS);
	if (state == IBV_QPS_RTR && type != IBV_QPT_UD)
		mask |= IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN;
	if (state == IBV_QPS_RTR && (type == IBV_QPT_RC || type == IBV_QPT_XRC_RECV))
		mask |= IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER;
	if (state == IBV_QPS_RTS)
		mask |= IBV_QP_SQ_PSN;
	if (state == IBV_QPS_RTS && type == IBV_QPT_XRC_RECV)
		mask |= IBV_QP_TIMEOUT;
	if (state == IBV_QPS_RTS && (type == IBV_QPT_RC || type == IBV_QPT_XRC_SEND))
		mask |= IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY |
			IBV_QP_MAX_QP_RD_ATOMIC;
	return mask;
}

struct modification {
	struct ibv_qp_attr attr;
	int mask;
	int result;
};

static void modify(struct endpoint *ep, void *arg)
{
	struct modification *change = arg;

	change->result = ibv_modify_qp(ep->qp, &change->attr, change->mask);
}

int ep_try_modify(struct endpoint *ep, struct ibv_qp_attr attr, int mask)
{
	struct modification change = { .attr = attr, .mask = mask };

	ep_call(ep, modify, &change, sizeof(change));
	return change.result;
}

void ep_set_state(struct endpoint *ep, enum ibv_qp_state state)
{
	assert_ok(ep_try_modify(ep, (struct ibv_qp_attr){ .qp_state = state }, IBV_QP_STATE));
}

static void query(struct endpoint *ep, void *attr)
{
	struct ibv_qp_init_attr init;
	int mask = IBV_QP_CAP;

	for (enum ibv_qp_state state = IBV_QPS_INIT; state <= IBV_QPS_RTS; state++)
		mask |= required_mask(ep->config.type, state);
	assert_ok(ibv_query_qp(ep->qp, attr, mask, &init));
}

struct ibv_qp_attr ep_query(struct endpoint *ep)
{
	struct ibv_qp_attr attr = { 0 };

	ep_call(ep, query, &attr, sizeof(attr));
	return attr;
}

void expect_state(struct endpoint *ep, enum ibv_qp_state state)
{
	struct patience patience = { 0 };
	enum ibv_qp_state found;

	while ((found = ep_query(ep).qp_state) != state)
		require(keep_waiting(&patience), "the QP is in state %d, not %d", found, state);
}

static void address_datagrams(struct endpoint *ep, void *arg)
{
	struct ibv_qp_attr *attr = arg;

	if (ep->ah)
		assert_ok(ibv_destroy_ah(ep->ah));
	ep->ah = created(ibv_create_ah(ep->pd, &attr->ah_attr));
	ep->dest_qpn = attr->dest_qp_num;
}

void ep_address(struct endpoint *ep, struct ibv_qp_attr attr)
{
	ep_call(ep, address_datagrams, &attr, sizeof(attr));
}

static void bring_up(struct endpoint *ep, void *arg)
{
	struct ibv_qp_attr attr = *(struct ibv_qp_attr *)arg;
	enum ibv_qp_state goal = attr.qp_state;

	if (ep->config.type == IBV_QPT_UD)
		address_datagrams(ep, &attr);
	for (attr.qp_state = ep->qp->state + 1; attr.qp_state <= goal; attr.qp_state++)
		assert_ok(ibv_modify_qp(ep->qp, &attr,
					required_mask(ep->config.type, attr.qp_state)));
	assert_int_equal(ep->qp->state, goal);
}

void ep_bring_up(struct endpoint *ep, struct ibv_qp_attr attr, enum ibv_qp_state state)
{
	attr.qp_state = state;
	ep_call(ep, bring_up, &attr, sizeof(attr));
}

void ep_connect(struct endpoint *a, struct endpoint *b)
{
	ep_bring_up(a, link_attr(a, b), IBV_QPS_RTS);
	ep_bring_up(b, link_attr(b, a), IBV_QPS_RTS);
}

void ep_reconnect(struct endpoint *a, struct endpoint *b)
{
	ep_set_state(a, IBV_QPS_RESET);
	ep_set_state(b, IBV_QPS_RESET);
	ep_connect(a, b);
}

struct pair connected_pair_config(struct ep_config config)
{
	struct pair pair;

	pair.peer = ep_spawn_config(config);
	pair.self = ep_open_config(config);
	ep_connect(pair.self, pair.peer);
	return pair;
}
