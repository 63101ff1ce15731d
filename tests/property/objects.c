// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include <fcntl.h>
#include <sys/mman.h>

#include "tests/property/steps.h"

/* Work queues are too short to overrun it, which would fail QPs in no certain order. */
#define SMALLEST_CQ 128
#define FAR_IOVA (1ULL << 56)
#define ALL_RIGHTS (FULL_ACCESS | IBV_ACCESS_MW_BIND)

#define ERRNO_OF(object) ((object) ? 0 : errno)

static struct domain *pick_domain(struct side *side)
{
	return side->pds[1].ibv && chance(8) ? &side->pds[1] : &side->pds[0];
}

static bool domain_is_used(struct side *side, const struct domain *pd)
{
	return pick_where(side->qps, it->pd == pd && !is_xrc_target(it)) ||
	       pick_where(side->srqs, it->rq.pd == pd) || pick_where(side->regions, it->pd == pd) ||
	       pick_where(side->windows, it->pd == pd);
}

/* Returns whether the object has gone. */
static bool compare_destruction(int result, bool used)
{
	compare_result(result, used ? EBUSY : 0);
	return !used;
}

static void destroy_domain(struct side *side, struct domain *pd)
{
	note("deallocate PD %s", NAME(side, pds, pd));
	if (compare_destruction(ibv_dealloc_pd(pd->ibv), domain_is_used(side, pd)))
		pd->ibv = NULL;
}

static void create_domain(struct side *side, struct domain *pd)
{
	note("allocate PD %s", NAME(side, pds, pd));
	pd->ibv = created(ibv_alloc_pd(side->context));
}

void step_domain(struct side *side)
{
	struct domain *pd = &side->pds[1];

	if (pd->ibv)
		destroy_domain(side, pd);
	else
		create_domain(side, pd);
}

static void create_cq(struct side *side, struct cq *cq)
{
	note("create CQ %s", NAME(side, cqs, cq));
	*cq = (struct cq){ .ibv = created(ibv_create_cq(side->context, SMALLEST_CQ, cq,
							side->channel, 0)) };
}

static void destroy_cq(struct side *side, struct cq *cq)
{
	note("destroy CQ %s", NAME(side, cqs, cq));
	if (compare_destruction(
		    ibv_destroy_cq(cq->ibv),
		    pick_where(side->qps, it->sends.cq == cq || it->receives.cq == cq) ||
			    pick_where(side->srqs, it->receives.cq == cq)))
		cq->ibv = NULL;
}

static void resize_cq(struct side *side, struct cq *cq)
{
	const int entries = chance(90) ? SMALLEST_CQ << pick(3) : 0;

	note("resize CQ %s to %d", NAME(side, cqs, cq), entries);
	compare_result(ibv_resize_cq(cq->ibv, entries), entries ? 0 : EINVAL);
}

/* A completion that is still on its way might or might not count as later than the arming. */
static void arm_cq(struct side *side, struct cq *cq)
{
	const enum arming arming = one_of(ARMED, ARMED_FOR_SOLICITED);

	compare_completions(side, cq, false);
	note("arm CQ %s for %s", NAME(side, cqs, cq), arming == ARMED ? "any" : "solicited");
	assert_ok(ibv_req_notify_cq(cq->ibv, arming == ARMED_FOR_SOLICITED));
	if (arming > cq->arming)
		cq->arming = arming;
}

void step_cq(struct side *side)
{
	struct cq *cq = pick_from(side->cqs);

	if (!cq->ibv)
		create_cq(side, cq);
	else if (chance(60))
		arm_cq(side, cq);
	else if (chance(60))
		resize_cq(side, cq);
	else
		destroy_cq(side, cq);
}

static void create_xrc_srq(struct side *side, struct srq *srq, struct domain *pd,
			   struct ibv_srq_attr *attr)
{
	struct cq *cq = pick_where(side->cqs, true);
	struct ibv_srq_init_attr_ex init = {
		.attr = *attr,
		.comp_mask = IBV_SRQ_INIT_ATTR_TYPE | IBV_SRQ_INIT_ATTR_PD |
			     IBV_SRQ_INIT_ATTR_XRCD | IBV_SRQ_INIT_ATTR_CQ,
		.srq_type = IBV_SRQT_XRC,
		.pd = pd->ibv,
		.xrcd = side->xrcd,
	};

	if (!cq || !world.has_xrc)
		return;
	init.cq = cq->ibv;
	*srq = (struct srq){ created(ibv_create_srq_ex(side->context, &init)), .receives.cq = cq };
	assert_ok(ibv_get_srq_num(srq->ibv, &srq->number));
	*attr = init.attr;
	note("XRC SRQ %u has CQ %s", srq->number, NAME(side, cqs, cq));
}

static void create_srq(struct side *side, struct srq *srq)
{
	/* Both are rounded up to one less than a power of two. */
	struct ibv_srq_init_attr init = { .attr = { 1 + pick(MAX_DEPTH - 1), 1 + pick(MAX_SGE - 1),
						    0 } };
	struct domain *pd = pick_domain(side);

	if (srq == side->srqs)
		*srq = (struct srq){ .ibv = created(ibv_create_srq(pd->ibv, &init)) };
	else
		create_xrc_srq(side, srq, pd, &init.attr);
	if (!srq->ibv)
		return;
	srq->rq = (struct rq){ pd, .depth = init.attr.max_wr, .max_sge = init.attr.max_sge };
	note("create SRQ %s on PD %s: %u x %u", NAME(side, srqs, srq), NAME(side, pds, pd),
	     srq->rq.depth, srq->rq.max_sge);
}

static void destroy_srq(struct side *side, struct srq *srq)
{
	note("destroy SRQ %s", NAME(side, srqs, srq));
	if (!compare_destruction(ibv_destroy_srq(srq->ibv),
				 !is_xrc_srq(srq) && pick_where(side->qps, it->srq == srq)))
		return;
	reference_drop_receives(side, &srq->rq, &srq->receives);
	while (srq->rq.posted.count)
		side->slots[pop(srq->rq.posted).slot] = SLOT_FREE;
	srq->ibv = NULL;
}

static void set_limit(struct side *side, struct srq *srq)
{
	struct ibv_srq_attr attr;

	assert_ok(ibv_query_srq(srq->ibv, &attr));
	assert_int_equal(attr.srq_limit, srq->limit);
	attr.srq_limit = pick(srq->rq.depth + 2);
	note("set the limit of SRQ %s to %u", NAME(side, srqs, srq), attr.srq_limit);
	compare_result(ibv_modify_srq(srq->ibv, &attr, IBV_SRQ_LIMIT),
		       attr.srq_limit > srq->rq.depth ? EINVAL : 0);
	if (attr.srq_limit <= srq->rq.depth)
		srq->limit = attr.srq_limit;
}

void step_srq(struct side *side)
{
	struct srq *srq = world.has_xrc ? pick_from(side->srqs) : side->srqs;

	if (!srq->ibv)
		create_srq(side, srq);
	else if (chance(75))
		set_limit(side, srq);
	else
		destroy_srq(side, srq);
}

static struct ibv_qp_cap pick_cap(void)
{
	return (struct ibv_qp_cap){
		.max_send_wr = one_of(1, 3, 5, 5, 5), /* rounded up, to MAX_DEPTH at most */
		.max_recv_wr = errs() ? 0 : one_of(1, 3, MAX_DEPTH, MAX_DEPTH),
		.max_send_sge = 1 + pick(MAX_SGE),
		.max_recv_sge = 1 + pick(MAX_SGE),
		.max_inline_data = one_of(0, 64, MAX_INLINE),
	};
}

static enum ibv_qp_type pick_type(unsigned int index)
{
	if (world.has_xrc && chance(80))
		return index % 2 ? IBV_QPT_XRC_RECV : IBV_QPT_XRC_SEND;
	/* Any of the messages of UC and UD might be lost. */
	return world.lossy || chance(60) ? IBV_QPT_RC : one_of(IBV_QPT_UC, IBV_QPT_UD);
}

static void create_xrc_target(struct side *side, struct qp *qp)
{
	struct ibv_qp_init_attr_ex init = { .qp_type = IBV_QPT_XRC_RECV,
					    .comp_mask = IBV_QP_INIT_ATTR_XRCD,
					    .xrcd = side->xrcd };

	*qp = (struct qp){ created(ibv_create_qp_ex(side->context, &init)), .side = side,
			   .type = IBV_QPT_RC };
	qp->qpn = qp->ibv->qp_num;
	reference_borrow(qp, &side->srqs[1]);
	note("create QP %u, an XRC target", qp->qpn);
}

static void create_qp(struct side *side, struct qp *qp)
{
	const enum ibv_qp_type type = pick_type(qp - side->qps);
	const bool xrc = type == IBV_QPT_XRC_SEND;
	struct cq *send_cq = pick_where(side->cqs, true);
	struct cq *recv_cq = xrc ? send_cq : pick_where(side->cqs, true);
	struct srq *srq = !xrc && chance(35) ? pick_where(side->srqs, !is_xrc_srq(it)) : NULL;
	struct domain *pd = pick_domain(side);
	struct ibv_qp_init_attr_ex init = {
		.cap = pick_cap(), .qp_type = type, .comp_mask = IBV_QP_INIT_ATTR_PD, .pd = pd->ibv
	};

	if (type == IBV_QPT_XRC_RECV) {
		create_xrc_target(side, qp);
		return;
	}
	if (!send_cq || !recv_cq)
		return;
	init.send_cq = send_cq->ibv;
	init.recv_cq = xrc ? NULL : recv_cq->ibv;
	init.srq = srq ? srq->ibv : NULL;
	init.sq_sig_all = chance(25);
	if (chance(60)) {
		init.comp_mask |= IBV_QP_INIT_ATTR_SEND_OPS_FLAGS;
		init.send_ops_flags = builders_for(xrc ? IBV_QPT_RC : type);
	}
	*qp = (struct qp){ created(ibv_create_qp_ex(side->context, &init)), .side = side,
			   .pd = pd };
	qp->qpn = qp->ibv->qp_num;
	qp->type = xrc ? IBV_QPT_RC : type;
	qp->has_builders = init.send_ops_flags;
	qp->cap = init.cap;
	qp->signals_all = init.sq_sig_all;
	qp->srq = srq;
	qp->own_rq =
		(struct rq){ pd, .depth = init.cap.max_recv_wr, .max_sge = init.cap.max_recv_sge };
	qp->rq = srq ? &srq->rq : &qp->own_rq;
	qp->sends.cq = send_cq;
	qp->receives.cq = recv_cq;
	note("create QP %u of type %d on PD %s, CQs %s and %s%s%s: sends %u x %u or %u inline, receives %u x %u",
	     qp->qpn, type, NAME(side, pds, pd), NAME(side, cqs, send_cq), NAME(side, cqs, recv_cq),
	     srq ? ", the SRQ" : "", qp->signals_all ? ", signalling all" : "", qp->cap.max_send_wr,
	     qp->cap.max_send_sge, qp->cap.max_inline_data, qp->rq->depth, qp->rq->max_sge);
}

void destroy_qp(struct qp *qp)
{
	note("destroy QP %u", qp->qpn);
	compare_result(ibv_destroy_qp(qp->ibv), 0);
	reference_reset(qp);
	qp->ibv = NULL;
}

void step_qp(struct side *side)
{
	struct qp *qp = pick_from(side->qps);

	if (!qp->ibv)
		create_qp(side, qp);
	else if (chance(40))
		destroy_qp(qp);
}

static unsigned int pick_access(void)
{
	return chance(80) ? ALL_RIGHTS : pick(ALL_RIGHTS + 1);
}

/* Each area has its share of the regions. They overlap, and need not end with a page. */
static struct range pick_range(unsigned int index)
{
	static const struct range areas[] = { { LOCAL_START, LONG_MESSAGE },
					      { TARGET_START, LONG_MESSAGE },
					      { INBOX_START, MEMORY_SIZE - INBOX_START } };
	struct range range = areas[index % COUNT_OF(areas)];
	uint32_t cut;

	if (chance(8))
		return (struct range){ 0, MEMORY_SIZE };
	cut = chance(40) ? pick(range.length / 4) : 0;
	range.offset += cut;
	range.length -= cut + (cut ? pick(range.length / 2) : 0);
	return range;
}

static void create_region(struct side *side, struct region *region)
{
	uint8_t *addr;

	region->pd = pick_domain(side);
	region->access = pick_access();
	region->range = pick_range(region - side->regions);
	addr = side->memory + region->range.offset;
	region->iova = (uintptr_t)addr + (chance(20) ? FAR_IOVA : 0);
	note("register MR %s on PD %s: offset %#x as %#llx+%u, access %#x",
	     NAME(side, regions, region), NAME(side, pds, region->pd), region->range.offset,
	     (unsigned long long)region->iova, region->range.length, region->access);
	region->ibv = ibv_reg_mr_iova2(region->pd->ibv, addr, region->range.length, region->iova,
				       region->access);
	compare_result(ERRNO_OF(region->ibv), reference_check_access(region->access));
	if (region->ibv) {
		region->key = region->ibv->rkey;
		note("  -> key %#x", region->key);
	}
}

static void destroy_region(struct side *side, struct region *region)
{
	note("deregister MR %s", NAME(side, regions, region));
	if (compare_destruction(ibv_dereg_mr(region->ibv), reference_backs_window(side, region))) {
		side->former_key = region->key;
		region->ibv = NULL;
	}
}

static void change_region(struct side *side, struct region *region)
{
	const int flags = IBV_REREG_MR_CHANGE_PD | IBV_REREG_MR_CHANGE_ACCESS;
	const unsigned int access = pick_access();
	struct domain *pd = pick_domain(side);
	int result;

	note("reregister MR %s on PD %s, access %#x", NAME(side, regions, region),
	     NAME(side, pds, pd), access);
	result = ibv_rereg_mr(region->ibv, flags, pd->ibv, NULL, 0, access) ? errno : 0;
	compare_result(result, reference_backs_window(side, region) ?
				       EBUSY :
				       reference_check_access(access));
	if (result)
		return;
	if (access & ~region->access & IBV_ACCESS_LOCAL_WRITE) {
		side->former_key = region->key;
		region->key = region->ibv->rkey;
		note("  -> key %#x", region->key);
	}
	assert_int_equal(region->ibv->rkey, region->key);
	region->pd = pd;
	region->access = access;
}

void step_region(struct side *side)
{
	struct region *region = pick_from(side->regions);

	if (!region->ibv)
		create_region(side, region);
	else if (chance(50))
		change_region(side, region);
	else
		destroy_region(side, region);
}

static void create_window(struct side *side, struct window *window)
{
	const enum ibv_mw_type type = window == side->windows ? IBV_MW_TYPE_1 : IBV_MW_TYPE_2;
	struct domain *pd = pick_domain(side);

	*window = (struct window){ created(ibv_alloc_mw(pd->ibv, type)), .pd = pd };
	window->key = window->ibv->rkey;
	note("allocate window %#x of type %d on PD %s", window->key, type, NAME(side, pds, pd));
}

static void destroy_window(struct side *side, struct window *window)
{
	note("deallocate window %#x", window->key);
	compare_result(ibv_dealloc_mw(window->ibv), 0);
	side->former_key = window->key;
	window->ibv = NULL;
}

void step_window(struct side *side)
{
	struct window *window = pick_from(side->windows);

	if (window->ibv)
		destroy_window(side, window);
	if (chance(80))
		create_window(side, window);
}

static void create_addresses(struct side *side)
{
	struct ibv_ah_attr *attrs = side->address_attrs;

	attrs[ADDRESS_LOCAL] = address_of(side);
	attrs[ADDRESS_GLOBAL] = address_of(other_side(side));
	attrs[ADDRESS_GLOBAL].is_global = 1;
	attrs[ADDRESS_GLOBAL].grh.dgid = other_side(side)->gid;
	attrs[ADDRESS_GLOBAL].grh.hop_limit = HOP_LIMIT;
	attrs[ADDRESS_NOWHERE] = wrong_address_of(other_side(side));

	side->address_pd = created(ibv_alloc_pd(side->context));
	for (int i = 0; i < ADDRESSES; i++)
		side->addresses[i] = created(ibv_create_ah(side->address_pd, &attrs[i]));
}

static void furnish_side(struct side *side)
{
	side->channel = created(ibv_create_comp_channel(side->context));
	side->xrcd = created(open_xrcd(side->context, -1, O_CREAT));
	create_addresses(side);

	side->memory =
		mmap(NULL, MEMORY_SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	assert_ptr_not_equal(side->memory, MAP_FAILED);
	fill_at_random(side->expected, MEMORY_SIZE);
	memcpy(side->memory, side->expected, MEMORY_SIZE);

	for (EACH(pd, side->pds))
		create_domain(side, pd);
	for (EACH(cq, side->cqs))
		create_cq(side, cq);
	for (EACH(srq, side->srqs))
		create_srq(side, srq);
	for (EACH(qp, side->qps))
		create_qp(side, qp);
	for (EACH(region, side->regions))
		create_region(side, region);
	for (EACH(window, side->windows))
		create_window(side, window);
}

static void close_side(struct side *side)
{
	for (EACH(qp, side->qps))
		if (qp->ibv)
			destroy_qp(qp);
	for (EACH(srq, side->srqs))
		if (srq->ibv)
			destroy_srq(side, srq);
	for (EACH(cq, side->cqs))
		if (cq->ibv)
			destroy_cq(side, cq);
	for (EACH(window, side->windows))
		if (window->ibv)
			destroy_window(side, window);
	for (EACH(region, side->regions))
		if (region->ibv)
			destroy_region(side, region);
	for (EACH(pd, side->pds))
		if (pd->ibv)
			destroy_domain(side, pd);
	assert_memory_equal(side->memory, side->expected, MEMORY_SIZE);

	for (EACH(ah, side->addresses))
		assert_ok(ibv_destroy_ah(*ah));
	assert_ok(ibv_dealloc_pd(side->address_pd));
	assert_ok(ibv_close_xrcd(side->xrcd));
	assert_ok(ibv_destroy_comp_channel(side->channel));
	assert_ok(ibv_close_device(side->context));
	assert_ok(munmap(side->memory, MEMORY_SIZE));
}

void open_sides(void)
{
	memset(world.sides, 0, sizeof(world.sides));
	for (EACH(side, world.sides))
		open_context(side);
	for (EACH(side, world.sides))
		furnish_side(side);
	if (has_wire())
		open_probes();
}

void close_sides(void)
{
	if (has_wire())
		close_probes();
	for (EACH(side, world.sides))
		close_side(side);
}
