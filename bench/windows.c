// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Compares a memory window's cost with a write's, on a connected RC pair whose peer is idle.
 *
 *   windows write     nanoseconds for an 8-byte RDMA write
 *   windows window    nanoseconds for a type 2 bind and its local invalidation
 *
 * Either way, a round makes one post for each request, and polls for one completion, the last's.
 */
#include <err.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include <infiniband/verbs.h>

#define PORT 1
#define PAGE 4096
#define WARM_UP_ROUNDS 10000
#define ROUNDS 1000000

struct address {
	uint64_t buffer;
	uint32_t rkey;
	uint32_t qpn;
	uint32_t lid;
};

struct side {
	struct ibv_qp *qp;
	struct ibv_mr *mr;
	struct ibv_mw *mw;
	struct address peer;
};

static void *need(void *object, const char *what)
{
	if (!object)
		err(1, "cannot get %s", what);
	return object;
}

static void check(int error, const char *action)
{
	if (error)
		errx(1, "cannot %s: %s", action, strerror(error));
}

static void create_objects(struct side *side)
{
	struct ibv_device **devices = need(ibv_get_device_list(NULL), "the device list");
	struct ibv_qp_init_attr init = { .cap = { 16, 1, 1, 1, 0 }, .qp_type = IBV_QPT_RC };
	void *buffer = need(aligned_alloc(PAGE, PAGE), "a buffer");
	struct ibv_context *context;
	struct ibv_pd *pd;

	if (!devices[0])
		errx(1, "there is no RDMA device");
	context = need(ibv_open_device(devices[0]), "a context");
	ibv_free_device_list(devices);
	pd = need(ibv_alloc_pd(context), "a PD");
	init.send_cq = need(ibv_create_cq(context, 16, NULL, NULL, 0), "a CQ");
	init.recv_cq = init.send_cq;
	side->qp = need(ibv_create_qp(pd, &init), "a QP");
	memset(buffer, 0, PAGE);
	side->mr = need(
		ibv_reg_mr(pd, buffer, PAGE,
			   IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_MW_BIND),
		"a region");
	side->mw = need(ibv_alloc_mw(pd, IBV_MW_TYPE_2), "a window");
}

static void swap_addresses(struct side *side, int link)
{
	struct address own = { .buffer = (uintptr_t)side->mr->addr,
			       .rkey = side->mr->rkey,
			       .qpn = side->qp->qp_num };
	struct ibv_port_attr port;

	check(ibv_query_port(side->qp->context, PORT, &port), "query the port");
	own.lid = port.lid;
	if (send(link, &own, sizeof(own), MSG_NOSIGNAL) != sizeof(own) ||
	    recv(link, &side->peer, sizeof(own), 0) != sizeof(own))
		errx(1, "the other process has failed");
}

static void bring_up(struct side *side)
{
	static const int masks[] = {
		[IBV_QPS_INIT] = IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS,
		[IBV_QPS_RTR] = IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN |
				IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER,
		[IBV_QPS_RTS] = IBV_QP_SQ_PSN | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT |
				IBV_QP_RNR_RETRY | IBV_QP_MAX_QP_RD_ATOMIC,
	};
	struct ibv_qp_attr attr = {
		.port_num = PORT,
		.qp_access_flags = IBV_ACCESS_REMOTE_WRITE,
		.path_mtu = IBV_MTU_4096,
		.ah_attr = { .dlid = side->peer.lid, .port_num = PORT },
		.dest_qp_num = side->peer.qpn,
		.timeout = 18,
		.retry_cnt = 7,
	};

	for (attr.qp_state = IBV_QPS_INIT; attr.qp_state <= IBV_QPS_RTS; attr.qp_state++)
		check(ibv_modify_qp(side->qp, &attr, IBV_QP_STATE | masks[attr.qp_state]),
		      "connect");
}

static void connect_side(struct side *side, int link)
{
	create_objects(side);
	swap_addresses(side, link);
	bring_up(side);
	/* The second swap tells each side that the other is ready. */
	swap_addresses(side, link);
}

static void post(struct side *side, struct ibv_send_wr *wr)
{
	struct ibv_send_wr *bad;

	check(ibv_post_send(side->qp, wr, &bad), "post");
}

static void post_and_wait(struct side *side, struct ibv_send_wr *wr)
{
	struct ibv_wc wc;
	int count;

	wr->send_flags = IBV_SEND_SIGNALED;
	post(side, wr);
	do
		count = ibv_poll_cq(side->qp->send_cq, 1, &wc);
	while (!count);
	if (count < 0)
		errx(1, "cannot poll");
	if (wc.status != IBV_WC_SUCCESS)
		errx(1, "a request failed: %s", ibv_wc_status_str(wc.status));
}

/* The requests are built outside the loops: clearing one takes a good part of a round. */
static void run_writes(struct side *side, int rounds)
{
	struct ibv_sge sge = { (uintptr_t)side->mr->addr, 8, side->mr->lkey };
	struct ibv_send_wr wr = { .opcode = IBV_WR_RDMA_WRITE,
				  .sg_list = &sge,
				  .num_sge = 1,
				  .wr.rdma = { side->peer.buffer, side->peer.rkey } };

	while (rounds--)
		post_and_wait(side, &wr);
}

static void run_windows(struct side *side, int rounds)
{
	struct ibv_send_wr invalidation = { .opcode = IBV_WR_LOCAL_INV };
	struct ibv_send_wr binding = {
		.opcode = IBV_WR_BIND_MW,
		.bind_mw.mw = side->mw,
		.bind_mw.bind_info = { side->mr, (uintptr_t)side->mr->addr, PAGE,
				       IBV_ACCESS_REMOTE_WRITE },
	};

	while (rounds--) {
		side->mw->rkey = ibv_inc_rkey(side->mw->rkey);
		binding.bind_mw.rkey = side->mw->rkey;
		invalidation.invalidate_rkey = side->mw->rkey;
		post(side, &binding);
		post_and_wait(side, &invalidation);
	}
}

static double measure(struct side *side, void (*run)(struct side *side, int rounds))
{
	struct timespec start, end;

	run(side, WARM_UP_ROUNDS);
	clock_gettime(CLOCK_MONOTONIC, &start);
	run(side, ROUNDS);
	clock_gettime(CLOCK_MONOTONIC, &end);
	return ((double)(end.tv_sec - start.tv_sec) * 1e9 + (double)(end.tv_nsec - start.tv_nsec)) /
	       ROUNDS;
}

int main(int argc, char **argv)
{
	const bool writes = argc == 2 && !strcmp(argv[1], "write");
	struct side side;
	int links[2];
	pid_t peer;

	if (!writes && (argc != 2 || strcmp(argv[1], "window") != 0))
		errx(2, "usage: windows write | windows window");
	if (socketpair(AF_UNIX, SOCK_SEQPACKET, 0, links))
		err(1, "cannot create a socket pair");
	peer = fork();
	if (peer < 0)
		err(1, "cannot fork");
	close(links[!!peer]);
	connect_side(&side, links[!peer]);
	/* The peer sleeps until the link closes. */
	if (!peer)
		return recv(links[1], &side.peer, 1, 0) != 0;
	printf("%.1f\n", measure(&side, writes ? run_writes : run_windows));
	close(links[0]);
	return waitpid(peer, NULL, 0) != peer;
}
