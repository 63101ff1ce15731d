// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "bench/pair.h"

#include <err.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "bench/memory.h"

#define PORT 1

void *need(void *object, const char *what)
{
	if (!object)
		err(1, "cannot get %s", what);
	return object;
}

void check(int error, const char *action)
{
	if (error)
		errx(1, "cannot %s: %s", action, strerror(error));
}

struct ibv_pd *open_pd(void)
{
	struct ibv_device **devices = need(ibv_get_device_list(NULL), "the device list");
	struct ibv_context *context;

	if (!devices[0])
		errx(1, "there is no RDMA device");
	context = need(ibv_open_device(devices[0]), "a context");
	ibv_free_device_list(devices);
	return need(ibv_alloc_pd(context), "a PD");
}

static void *idle(void *unused)
{
	pause();
	return NULL;
}

static void start_thread(void *(*run)(void *argument), void *argument)
{
	pthread_t thread;

	check(pthread_create(&thread, NULL, run, argument), "start a thread");
}

void start_idle_thread(void)
{
	start_thread(idle, NULL);
}

static void create_objects(struct side *side, size_t size)
{
	struct ibv_qp_init_attr init = { .cap = { DEPTH, DEPTH, 1, 1, 0 }, .qp_type = IBV_QPT_RC };
	void *buffer = allocate(side->memory ?: "heap", size);
	struct ibv_pd *pd = open_pd();

	init.send_cq = need(ibv_create_cq(pd->context, DEPTH, NULL, NULL, 0), "a CQ");
	init.recv_cq = init.send_cq;
	side->qp = need(ibv_create_qp(pd, &init), "a QP");
	side->mr = need(ibv_reg_mr(pd, buffer, size,
				   IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE |
					   IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_ATOMIC |
					   IBV_ACCESS_MW_BIND),
			"a region");
}

uint16_t lid_of(struct ibv_context *context)
{
	struct ibv_port_attr port;

	check(ibv_query_port(context, PORT, &port), "query the port");
	return port.lid;
}

static void swap_addresses(struct side *side)
{
	struct address own = { .buffer = (uintptr_t)side->mr->addr,
			       .rkey = side->mr->rkey,
			       .qpn = side->qp->qp_num,
			       .lid = lid_of(side->qp->context) };

	if (send(side->link, &own, sizeof(own), MSG_NOSIGNAL) != sizeof(own) ||
	    recv(side->link, &side->peer, sizeof(own), 0) != sizeof(own))
		errx(1, "the other process has failed");
}

void connect_qp(struct ibv_qp *qp, uint16_t lid, uint32_t qpn)
{
	const int connected = qp->qp_type == IBV_QPT_UD ? 0 : ~0;
	const int reliable = qp->qp_type == IBV_QPT_UC ? 0 : connected;
	const int masks[] = {
		[IBV_QPS_INIT] = IBV_QP_PKEY_INDEX | IBV_QP_PORT |
				 (connected ? IBV_QP_ACCESS_FLAGS : IBV_QP_QKEY),
		[IBV_QPS_RTR] = (connected &
				 (IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN)) |
				(reliable & (IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER)),
		[IBV_QPS_RTS] =
			IBV_QP_SQ_PSN | (reliable & (IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT |
						     IBV_QP_RNR_RETRY | IBV_QP_MAX_QP_RD_ATOMIC)),
	};
	struct ibv_qp_attr attr = {
		.port_num = PORT,
		.qp_access_flags =
			IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_ATOMIC,
		.qkey = QKEY,
		.path_mtu = IBV_MTU_4096,
		.ah_attr = { .dlid = lid, .port_num = PORT },
		.dest_qp_num = qpn,
		.max_rd_atomic = 1,
		.max_dest_rd_atomic = 1,
		.timeout = 18,
		.retry_cnt = 7,
		.rnr_retry = 7,
		.min_rnr_timer = 1,
	};

	for (attr.qp_state = IBV_QPS_INIT; attr.qp_state <= IBV_QPS_RTS; attr.qp_state++)
		check(ibv_modify_qp(qp, &attr, IBV_QP_STATE | masks[attr.qp_state]), "connect");
}

void start_pair(struct side *side, size_t buffer_size, bool threaded)
{
	int links[2];

	if (socketpair(AF_UNIX, SOCK_SEQPACKET, 0, links))
		err(1, "cannot create a socket pair");
	side->peer_pid = fork();
	if (side->peer_pid < 0)
		err(1, "cannot fork");
	close(links[!!side->peer_pid]);
	side->link = links[!side->peer_pid];
	if (threaded)
		start_idle_thread();
	create_objects(side, buffer_size);
	swap_addresses(side);
	connect_qp(side->qp, side->peer.lid, side->peer.qpn);
	/* The second swap tells each side that the other is ready. */
	swap_addresses(side);
	if (!side->peer_pid && side->peer_thread)
		start_thread(side->peer_thread, side);
	/* The peer sleeps until the link closes. */
	if (!side->peer_pid)
		exit(recv(side->link, &side->peer, 1, 0) != 0);
}

int end_pair(struct side *side)
{
	close(side->link);
	return waitpid(side->peer_pid, NULL, 0) != side->peer_pid;
}

void await_completion_in(struct ibv_cq *cq)
{
	struct ibv_wc wc;
	int count;

	do
		count = ibv_poll_cq(cq, 1, &wc);
	while (!count);
	if (count < 0)
		errx(1, "cannot poll");
	if (wc.status != IBV_WC_SUCCESS)
		errx(1, "a request failed: %s", ibv_wc_status_str(wc.status));
}
