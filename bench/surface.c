// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Times one way of using verbs, in nanoseconds for each request. A thread plays both ends: it posts
 * a batch, polls and replaces any receives, and polls the batch's one completion. So the figure is
 * the verbs' own work, wherever the cores are.
 *
 *   surface OPCODE [SETTING[=NUMBER]]...     see opcodes[] and settings[]
 */
#include <err.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>

#include "bench/pair.h"
#include "util/base.h"

#define MAX_SGES 4
#define MAX_INLINE 256
#define MAX_THREADS 2
#define MAX_SRQS 2
#define GRH 40
#define GAP 64
#define MULTICAST_LID 0xc001
#define MULTICAST_QPN 0xffffff
#define ACCESS (IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_ATOMIC)

#define SLICES 9
#define SLICE_NS SHCA_MILLISECOND
#define ROUNDS_PER_LOOK 32

static const char *const opcodes[] = {
	[IBV_WR_RDMA_WRITE] = "write",
	[IBV_WR_SEND] = "send",
	[IBV_WR_RDMA_READ] = "read",
	[IBV_WR_ATOMIC_CMP_AND_SWP] = "compare-swap",
	[IBV_WR_ATOMIC_FETCH_AND_ADD] = "fetch-add",
};

static unsigned int opcode, bytes = 8, batch = 1, sges = 1, receive_sges = 1, threads = 1;
static unsigned int is_inline, wr_ex, cq_ex, timestamps, uc, ud, multicast, srq, window, events;
static unsigned int imm, grh, xrc, copied, idle_thread, shared_qp, thread_domain;

static const struct {
	const char *name;
	unsigned int *value, most;
} settings[] = {
	{ "bytes", &bytes, 1 << 24 },
	{ "batch", &batch, DEPTH },
	{ "sges", &sges, MAX_SGES },
	{ "receive-sges", &receive_sges, MAX_SGES },
	{ "inline", &is_inline, 1 },
	{ "imm", &imm, 1 },
	{ "wr-ex", &wr_ex, 1 },
	{ "cq-ex", &cq_ex, 1 },
	{ "timestamps", &timestamps, 1 },
	{ "uc", &uc, 1 },
	{ "ud", &ud, 1 },
	{ "grh", &grh, 1 },
	{ "multicast", &multicast, 1 },
	{ "srq", &srq, 1 },
	{ "xrc", &xrc, MAX_SRQS }, /* the batches go to that many SRQs in turn */
	{ "window", &window, 1 },
	{ "events", &events, 1 }, /* for each receive */
	{ "copied", &copied, 1 }, /* the process has a thread before it registers */
	{ "idle-thread", &idle_thread, 1 },
	{ "threads", &threads, MAX_THREADS },
	{ "shared-qp", &shared_qp, 1 },
	{ "thread-domain", &thread_domain, 1 },
};

/* Two QPs, and what the first sends to the second. */
struct loop {
	struct ibv_qp *sender, *receiver;
	struct ibv_qp_ex *builder;
	struct ibv_cq *receive_cq;
	struct ibv_srq *srqs[MAX_SRQS];
	u32 srq_numbers[MAX_SRQS], turn;
	struct ibv_send_wr requests[DEPTH];
	struct ibv_recv_wr receive;
	struct ibv_sge from[MAX_SGES], to[MAX_SGES];
	double result;
} __attribute__((aligned(PAGE)));

static struct loop loops[MAX_THREADS];
static union ibv_gid group = { .raw = { 0xff, 0x12, [15] = 1 } };
static pthread_barrier_t start_line;

static bool takes_receive(void)
{
	return opcode >= IBV_WR_RDMA_WRITE_WITH_IMM && opcode <= IBV_WR_SEND_WITH_IMM;
}

static struct ibv_cq *create_cq(struct ibv_pd *pd, bool with_channel)
{
	struct ibv_cq_init_attr_ex init = {
		.cqe = 4 * DEPTH,
		.channel = with_channel ? need(ibv_create_comp_channel(pd->context), "a channel") :
					  NULL,
		.wc_flags = IBV_WC_EX_WITH_BYTE_LEN |
			    (timestamps ? IBV_WC_EX_WITH_COMPLETION_TIMESTAMP : 0),
		.comp_mask = thread_domain ? IBV_CQ_INIT_ATTR_MASK_PD : 0,
		.parent_domain = pd,
	};

	if (cq_ex || thread_domain)
		return ibv_cq_ex_to_cq(need(ibv_create_cq_ex(pd->context, &init), "a CQ"));
	return need(ibv_create_cq(pd->context, init.cqe, NULL, init.channel, 0), "a CQ");
}

static struct ibv_qp *create_qp(struct ibv_pd *pd, struct ibv_cq *cq, struct ibv_srq *shared)
{
	struct ibv_qp_init_attr_ex init = {
		.send_cq = cq,
		.recv_cq = cq,
		.srq = shared,
		.cap = { 4 * DEPTH, 4 * DEPTH, sges, receive_sges, is_inline ? MAX_INLINE : 0 },
		.qp_type = xrc ? IBV_QPT_XRC_SEND :
			   ud  ? IBV_QPT_UD :
			   uc  ? IBV_QPT_UC :
				 IBV_QPT_RC,
		.comp_mask = IBV_QP_INIT_ATTR_PD | (wr_ex ? IBV_QP_INIT_ATTR_SEND_OPS_FLAGS : 0),
		.pd = pd,
		.send_ops_flags = 1 << opcode,
	};

	return need(ibv_create_qp_ex(pd->context, &init), "a QP");
}

static struct ibv_qp *create_xrc_target(struct loop *loop, struct ibv_pd *pd)
{
	struct ibv_xrcd_init_attr domain = { IBV_XRCD_INIT_ATTR_FD | IBV_XRCD_INIT_ATTR_OFLAGS, -1,
					     O_CREAT };
	struct ibv_qp_init_attr_ex target = {
		.qp_type = IBV_QPT_XRC_RECV,
		.comp_mask = IBV_QP_INIT_ATTR_XRCD,
		.xrcd = need(ibv_open_xrcd(pd->context, &domain), "an XRC domain"),
	};
	struct ibv_srq_init_attr_ex init = {
		.attr = { 4 * DEPTH, receive_sges, 0 },
		.comp_mask = IBV_SRQ_INIT_ATTR_TYPE | IBV_SRQ_INIT_ATTR_PD |
			     IBV_SRQ_INIT_ATTR_XRCD | IBV_SRQ_INIT_ATTR_CQ,
		.srq_type = IBV_SRQT_XRC,
		.pd = pd,
		.xrcd = target.xrcd,
		.cq = loop->receive_cq,
	};

	for (u32 i = 0; i < xrc; i++) {
		loop->srqs[i] = need(ibv_create_srq_ex(pd->context, &init), "an SRQ");
		check(ibv_get_srq_num(loop->srqs[i], &loop->srq_numbers[i]), "number an SRQ");
	}
	return need(ibv_create_qp_ex(pd->context, &target), "a target QP");
}

static struct ibv_qp *create_receiver(struct loop *loop, struct ibv_pd *pd)
{
	struct ibv_srq_init_attr shared = { .attr = { 4 * DEPTH, receive_sges, 0 } };

	loop->receive_cq = create_cq(pd, events);
	if (xrc)
		return create_xrc_target(loop, pd);
	loop->srqs[0] = srq ? need(ibv_create_srq(pd, &shared), "an SRQ") : NULL;
	return create_qp(pd, loop->receive_cq, loop->srqs[0]);
}

/* Registers a buffer, and divides the message among its scatter entries. */
static struct ibv_mr *lay_out(struct ibv_pd *pd, struct ibv_sge *list, u32 count, u32 length)
{
	size_t size = ALIGN(length + count * GAP, PAGE);
	char *at = memset(need(aligned_alloc(PAGE, size), "a buffer"), 0, size);
	struct ibv_mr *mr =
		need(ibv_reg_mr(pd, at, size, ACCESS | IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_MW_BIND),
		     "a region");

	for (u32 i = 0; i < count; i++) {
		list[i] = (struct ibv_sge){ (uintptr_t)at, length / (count - i), mr->lkey };
		at += list[i].length + GAP;
		length -= list[i].length;
	}
	return mr;
}

static u32 bind_window(struct ibv_qp *qp, struct ibv_mr *mr)
{
	struct ibv_mw *mw = need(ibv_alloc_mw(mr->pd, IBV_MW_TYPE_2), "a window");
	struct ibv_send_wr *bad, wr = {
		.opcode = IBV_WR_BIND_MW,
		.send_flags = IBV_SEND_SIGNALED,
		.bind_mw = { mw,
			     ibv_inc_rkey(mw->rkey),
			     { mr, (uintptr_t)mr->addr, mr->length, ACCESS } },
	};

	check(ibv_post_send(qp, &wr, &bad), "bind");
	await_completion_in(qp->send_cq);
	return wr.bind_mw.rkey;
}

static void address(struct loop *loop, struct ibv_send_wr *wr, struct ibv_mr *target)
{
	struct ibv_ah_attr way = { .grh.dgid = group,
				   .dlid = multicast ? MULTICAST_LID : lid_of(target->context),
				   .is_global = grh || multicast,
				   .port_num = 1 };
	u32 rkey = window ? bind_window(loop->receiver, target) : target->rkey;

	if (multicast)
		check(ibv_attach_mcast(loop->receiver, &group, MULTICAST_LID), "attach");
	else
		check(ibv_query_gid(target->context, 1, 0, &way.grh.dgid), "query the GID");
	if (ud) {
		wr->wr.ud.ah = need(ibv_create_ah(target->pd, &way), "an address handle");
		wr->wr.ud.remote_qpn = multicast ? MULTICAST_QPN : loop->receiver->qp_num;
		wr->wr.ud.remote_qkey = QKEY;
	} else if (opcode > IBV_WR_RDMA_READ) {
		wr->wr.atomic.remote_addr = (uintptr_t)target->addr;
		wr->wr.atomic.compare_add = opcode == IBV_WR_ATOMIC_FETCH_AND_ADD;
		wr->wr.atomic.rkey = rkey;
	} else {
		wr->wr.rdma.remote_addr = (uintptr_t)target->addr;
		wr->wr.rdma.rkey = rkey;
	}
}

static void post_receive(struct loop *loop)
{
	struct ibv_srq *shared = loop->srqs[loop->turn];
	struct ibv_recv_wr *bad;
	int error = shared ? ibv_post_srq_recv(shared, &loop->receive, &bad) :
			     ibv_post_recv(loop->receiver, &loop->receive, &bad);

	if (error)
		check(error, "post a receive");
}

static void take_turns(struct loop *loop)
{
	if (xrc > 1)
		loop->turn ^= 1;
}

static void set_up(struct loop *loop, struct ibv_pd *pd)
{
	struct ibv_send_wr wr = { .sg_list = loop->from,
				  .num_sge = (int)sges,
				  .opcode = opcode,
				  .send_flags = is_inline ? IBV_SEND_INLINE : 0 };
	struct ibv_parent_domain_init_attr parent = { .pd = pd };

	if (thread_domain) {
		parent.td = need(ibv_alloc_td(pd->context, &(struct ibv_td_init_attr){}), "a TD");
		pd = need(ibv_alloc_parent_domain(pd->context, &parent), "a parent domain");
	}
	loop->sender = create_qp(pd, create_cq(pd, false), NULL);
	loop->receiver = create_receiver(loop, pd);
	loop->builder = wr_ex ? ibv_qp_to_qp_ex(loop->sender) : NULL;
	connect_qp(loop->sender, lid_of(pd->context), loop->receiver->qp_num);
	connect_qp(loop->receiver, lid_of(pd->context), loop->sender->qp_num);

	lay_out(pd, loop->from, sges, bytes);
	address(loop, &wr, lay_out(pd, loop->to, receive_sges, bytes + (ud ? GRH : 0)));
	for (u32 i = 0; i < batch; i++) {
		loop->requests[i] = wr;
		loop->requests[i].next = i + 1 < batch ? &loop->requests[i + 1] : NULL;
	}
	loop->requests[batch - 1].send_flags |= IBV_SEND_SIGNALED;
	loop->receive = (struct ibv_recv_wr){ .sg_list = loop->to, .num_sge = (int)receive_sges };
	for (u32 i = 0; i < 4 * DEPTH; i++, take_turns(loop))
		post_receive(loop);
}

static void build(struct ibv_qp_ex *qp, const struct ibv_send_wr *wr, u32 srq_number)
{
	qp->wr_id = wr->wr_id;
	qp->wr_flags = wr->send_flags;
	if (opcode == IBV_WR_RDMA_WRITE)
		ibv_wr_rdma_write(qp, wr->wr.rdma.rkey, wr->wr.rdma.remote_addr);
	else if (opcode == IBV_WR_SEND)
		ibv_wr_send(qp);
	else if (opcode == IBV_WR_RDMA_READ)
		ibv_wr_rdma_read(qp, wr->wr.rdma.rkey, wr->wr.rdma.remote_addr);
	else if (opcode == IBV_WR_RDMA_WRITE_WITH_IMM)
		ibv_wr_rdma_write_imm(qp, wr->wr.rdma.rkey, wr->wr.rdma.remote_addr, wr->imm_data);
	else if (opcode == IBV_WR_SEND_WITH_IMM)
		ibv_wr_send_imm(qp, wr->imm_data);
	else if (opcode == IBV_WR_ATOMIC_FETCH_AND_ADD)
		ibv_wr_atomic_fetch_add(qp, wr->wr.atomic.rkey, wr->wr.atomic.remote_addr,
					wr->wr.atomic.compare_add);
	else
		ibv_wr_atomic_cmp_swp(qp, wr->wr.atomic.rkey, wr->wr.atomic.remote_addr,
				      wr->wr.atomic.compare_add, wr->wr.atomic.swap);
	if (ud)
		ibv_wr_set_ud_addr(qp, wr->wr.ud.ah, wr->wr.ud.remote_qpn, wr->wr.ud.remote_qkey);
	if (xrc)
		ibv_wr_set_xrc_srqn(qp, srq_number);
	if (is_inline)
		ibv_wr_set_inline_data(qp, (void *)(uintptr_t)wr->sg_list->addr, bytes);
	else if (sges > 1)
		ibv_wr_set_sge_list(qp, sges, wr->sg_list);
	else
		ibv_wr_set_sge(qp, wr->sg_list->lkey, wr->sg_list->addr, wr->sg_list->length);
}

/* A program has to say as much about each request here as it tells the builders. */
static void fill_in(struct ibv_send_wr *to, struct ibv_sge *list, const struct ibv_send_wr *wr,
		    u32 srq_number)
{
	to->wr_id = wr->wr_id;
	to->next = wr->next ? to + 1 : NULL;
	to->sg_list = list;
	to->num_sge = wr->num_sge;
	to->opcode = wr->opcode;
	to->send_flags = wr->send_flags;
	to->imm_data = wr->imm_data;
	to->wr = wr->wr;
	to->qp_type.xrc.remote_srqn = srq_number;
	for (int i = 0; i < wr->num_sge; i++)
		list[i] = wr->sg_list[i];
}

static int post_batch(struct loop *loop)
{
	struct ibv_send_wr requests[DEPTH], *bad;
	struct ibv_sge lists[DEPTH][MAX_SGES];
	u32 srq_number = loop->srq_numbers[loop->turn];

	if (!wr_ex) {
		for (u32 i = 0; i < batch; i++)
			fill_in(&requests[i], lists[i], &loop->requests[i], srq_number);
		return ibv_post_send(loop->sender, requests, &bad);
	}
	ibv_wr_start(loop->builder);
	for (u32 i = 0; i < batch; i++)
		build(loop->builder, &loop->requests[i], srq_number);
	return ibv_wr_complete(loop->builder);
}

/* Reads what most programs do. */
static int poll_extended(struct ibv_cq_ex *cq, int count, struct ibv_wc *wc)
{
	int taken = 0;

	if (ibv_start_poll(cq, &(struct ibv_poll_cq_attr){}))
		return 0;
	do {
		wc[taken].wr_id = timestamps ? ibv_wc_read_completion_ts(cq) : cq->wr_id;
		wc[taken].status = cq->status;
		wc[taken].opcode = ibv_wc_read_opcode(cq);
		if (wc[taken].opcode & IBV_WC_RECV)
			wc[taken].byte_len = ibv_wc_read_byte_len(cq);
	} while (++taken < count && !ibv_next_poll(cq));
	ibv_end_poll(cq);
	return taken;
}

static void collect(struct ibv_cq *cq, int count)
{
	struct ibv_wc wc[DEPTH];

	for (int taken; count; count -= taken) {
		taken = cq_ex ? poll_extended((struct ibv_cq_ex *)cq, count, wc) :
				ibv_poll_cq(cq, count, wc);
		if (taken < 0)
			errx(1, "cannot poll");
		for (int i = 0; i < taken; i++)
			if (wc[i].status)
				errx(1, "a request failed: %s", ibv_wc_status_str(wc[i].status));
	}
}

static void run_round(struct loop *loop)
{
	struct ibv_cq *cq = loop->receive_cq;
	void *context;
	int error = events ? ibv_req_notify_cq(cq, 0) : 0;

	error = error ?: post_batch(loop);
	if (error)
		check(error, "post");
	if (events) {
		if (ibv_get_cq_event(cq->channel, &cq, &context))
			err(1, "cannot get an event");
		ibv_ack_cq_events(cq, 1);
	}
	if (takes_receive()) {
		collect(cq, (int)batch);
		for (u32 i = 0; i < batch; i++)
			post_receive(loop);
	}
	collect(loop->sender->send_cq, 1);
	take_turns(loop);
}

static int compare(const void *a, const void *b)
{
	return (*(const double *)a > *(const double *)b) -
	       (*(const double *)a < *(const double *)b);
}

/* Left to the scheduler, threads that keep meeting at a barrier would take turns on one core. */
static void take_core(u32 index)
{
	cpu_set_t allowed, one = {};

	check(pthread_getaffinity_np(pthread_self(), sizeof(allowed), &allowed), "find the cores");
	for (int core = 0; core < CPU_SETSIZE; core++)
		if (CPU_ISSET(core, &allowed) && !index--)
			CPU_SET(core, &one);
	check(pthread_setaffinity_np(pthread_self(), sizeof(one), &one), "take a core");
}

/* The median slice leaves out the warm-up, and most interruptions. */
static void *measure(void *argument)
{
	struct loop *loop = argument;
	double slices[SLICES];

	if (threads > 1)
		take_core(loop - loops);
	for (int slice = 0; slice < SLICES; slice++) {
		u64 start, elapsed, requests = 0;

		pthread_barrier_wait(&start_line);
		start = shca_clock_ns();
		do {
			for (int i = 0; i < ROUNDS_PER_LOOK; i++, requests += batch)
				run_round(loop);
			elapsed = shca_clock_ns() - start;
		} while (elapsed < SLICE_NS);
		slices[slice] = (double)elapsed / (double)requests;
	}
	qsort(slices, SLICES, sizeof(*slices), compare);
	loop->result = slices[SLICES / 2];
	return NULL;
}

static void apply(char *word)
{
	const char *name = strsep(&word, "=");
	unsigned long value = word ? strtoul(word, NULL, 10) : 1;

	for (size_t i = 0; i < ARRAY_SIZE(settings); i++) {
		if (!strcmp(name, settings[i].name) && value && value <= settings[i].most) {
			*settings[i].value = value;
			return;
		}
	}
	errx(2, "there is no setting %s=%lu", name, value);
}

int main(int argc, char **argv)
{
	pthread_t others[MAX_THREADS];
	struct ibv_pd *pd;
	double sum = 0;

	while (argc < 2 || !opcodes[opcode] || strcmp(argv[1], opcodes[opcode]) != 0)
		if (++opcode == ARRAY_SIZE(opcodes))
			errx(2, "usage: surface OPCODE [SETTING[=NUMBER]]...");
	for (int i = 2; i < argc; i++)
		apply(argv[i]);
	if (imm)
		opcode = opcode == IBV_WR_SEND ? IBV_WR_SEND_WITH_IMM : IBV_WR_RDMA_WRITE_WITH_IMM;
	ud |= multicast;
	cq_ex |= timestamps;

	/* Other threads come after the registrations, so that the memory is mapped. */
	if (copied)
		start_idle_thread();
	pd = open_pd();
	for (u32 i = 0; i < threads; i++)
		if (i && shared_qp)
			loops[i] = loops[0];
		else
			set_up(&loops[i], pd);
	if (idle_thread)
		start_idle_thread();
	check(pthread_barrier_init(&start_line, NULL, threads), "make a barrier");
	for (u32 i = 1; i < threads; i++)
		check(pthread_create(&others[i], NULL, measure, &loops[i]), "start a thread");
	measure(&loops[0]);
	for (u32 i = 0; i < threads; i++) {
		if (i)
			pthread_join(others[i], NULL);
		sum += loops[i].result;
	}
	printf("%.2f\n", sum / threads);
	return 0;
}
