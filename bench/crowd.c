// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Usage: crowd PROCESSES QPS REGIONS CPU CPU
 *
 * Connects each two processes by that many QPs, and registers that many pages in the second. Each
 * is used once. It prints the seconds and the bytes that this took, the daemon's bytes included.
 * For each line of input, it prints the nanoseconds of an 8-byte SEND between the first two
 * processes, on those CPUs. At the end it prints the seconds that it took to destroy everything.
 */
#include <err.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "bench/pair.h"
#include "bench/process.h"
#include "util/base.h"

#define ACCESS (IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE)
#define PINGS 100000
#define SIGNAL_INTERVAL (DEPTH / 2)

static size_t processes, qps_per_peer, region_count, rank;

/* Shared by all processes. */
static struct board {
	pthread_barrier_t everyone, players;
	bool playing;
	struct member {
		pid_t pid;
		struct address address;
	} members[];
} * board;
static u32 *qpns, *rkeys;

static struct side side;
static struct ibv_cq *receive_cq;
static struct ibv_qp **qps;
static struct ibv_mr **regions;
static char *pages;

static void *map(size_t size, int sharing)
{
	void *memory = mmap(NULL, size + 1, PROT_READ | PROT_WRITE, sharing | MAP_ANONYMOUS, -1, 0);

	return need(memory == MAP_FAILED ? NULL : memory, "memory");
}

static size_t qp_count(void)
{
	return processes * qps_per_peer;
}

static size_t peer_of(size_t qp)
{
	return qp / qps_per_peer;
}

static void meet(pthread_barrier_t *barrier)
{
	pthread_barrier_wait(barrier);
}

static void write_word(struct ibv_qp *qp, u64 addr, u32 rkey)
{
	struct ibv_sge sge = { (uintptr_t)side.mr->addr, 8, side.mr->lkey };

	side.qp = qp;
	post(&side, &(struct ibv_send_wr){ .opcode = IBV_WR_RDMA_WRITE,
					   .send_flags = IBV_SEND_SIGNALED,
					   .sg_list = &sge,
					   .num_sge = 1,
					   .wr.rdma = { addr, rkey } });
	await_completion(&side);
}

static void create(struct ibv_cq *send_cq)
{
	struct ibv_qp_init_attr init = { .send_cq = send_cq,
					 .recv_cq = receive_cq,
					 .cap = { DEPTH, DEPTH, 1, 1, 0 },
					 .qp_type = IBV_QPT_RC };

	for (size_t i = 0; i < qp_count(); i++) {
		if (peer_of(i) != rank) {
			qps[i] = need(ibv_create_qp(side.mr->pd, &init), "a QP");
			qpns[rank * qp_count() + i] = qps[i]->qp_num;
		}
	}
	for (size_t i = 0; rank == 1 && i < region_count; i++) {
		regions[i] =
			need(ibv_reg_mr(side.mr->pd, pages + i * PAGE, PAGE, ACCESS), "a region");
		rkeys[i] = regions[i]->rkey;
	}
}

static void post_receive(struct ibv_qp *qp)
{
	struct ibv_sge sge = { (uintptr_t)side.mr->addr, 8, side.mr->lkey };
	struct ibv_recv_wr wr = { .sg_list = &sge, .num_sge = 1 }, *bad;

	check(ibv_post_recv(qp, &wr, &bad), "post a receive");
}

static void connect_all(void)
{
	for (size_t i = 0; i < qp_count(); i++) {
		size_t twin = rank * qps_per_peer + i % qps_per_peer;

		if (!qps[i])
			continue;
		connect_qp(qps[i], board->members[peer_of(i)].address.lid,
			   qpns[peer_of(i) * qp_count() + twin]);
		for (int posted = 0; posted < DEPTH; posted++)
			post_receive(qps[i]);
	}
}

static void use_all(void)
{
	for (size_t i = 0; i < qp_count(); i++) {
		const struct address *peer = &board->members[peer_of(i)].address;

		if (qps[i])
			write_word(qps[i], peer->buffer, peer->rkey);
	}
	for (size_t i = 0; rank == 0 && i < region_count; i++)
		write_word(qps[qps_per_peer], (uintptr_t)pages + i * PAGE, rkeys[i]);
}

static void destroy(void)
{
	for (size_t i = 0; i < qp_count(); i++)
		if (qps[i])
			check(ibv_destroy_qp(qps[i]), "destroy a QP");
	for (size_t i = 0; rank == 1 && i < region_count; i++)
		check(ibv_dereg_mr(regions[i]), "deregister");
}

static double ping_pong(const char *cpu)
{
	struct ibv_sge sge = { (uintptr_t)side.mr->addr, 8, side.mr->lkey };
	struct ibv_send_wr wr = { .opcode = IBV_WR_SEND, .sg_list = &sge, .num_sge = 1 };
	u64 start;

	pin(cpu);
	side.qp = qps[!rank * qps_per_peer + qps_per_peer / 2];
	meet(&board->players);
	start = shca_clock_ns();
	for (int turn = 0; turn < 2 * PINGS; turn++) {
		if (turn % 2 != (int)rank) {
			await_completion_in(receive_cq);
			post_receive(side.qp);
			continue;
		}
		wr.send_flags = (turn / 2 + 1) % SIGNAL_INTERVAL ? 0 : IBV_SEND_SIGNALED;
		post(&side, &wr);
		if (wr.send_flags)
			await_completion(&side);
	}
	return (double)(shca_clock_ns() - start) / (2 * PINGS);
}

static void play_on_request(const char *cpu)
{
	char line[16];

	for (;;) {
		double latency;

		if (!rank)
			board->playing = fgets(line, sizeof(line), stdin);
		meet(&board->players);
		if (!board->playing)
			return;
		latency = ping_pong(cpu);
		if (!rank)
			printf("%.1f\n", latency);
	}
}

static double memory_of_all(void)
{
	socklen_t size = sizeof(struct ucred);
	struct ucred daemon;
	double bytes;

	if (getsockopt(side.mr->context->cmd_fd, SOL_SOCKET, SO_PEERCRED, &daemon, &size))
		err(1, "cannot find the daemon");
	bytes = memory_of(daemon.pid);
	for (size_t i = 0; i < processes; i++)
		bytes += memory_of(board->members[i].pid);
	return bytes;
}

static double seconds_since(u64 start)
{
	return (double)(shca_clock_ns() - start) / 1e9;
}

static void set_up(struct ibv_cq *send_cq)
{
	double before, seconds;
	u64 start;

	meet(&board->everyone);
	before = rank ? 0 : memory_of_all();
	meet(&board->everyone);
	start = shca_clock_ns();
	create(send_cq);
	meet(&board->everyone);
	connect_all();
	meet(&board->everyone);
	use_all();
	meet(&board->everyone);
	seconds = seconds_since(start);
	if (!rank)
		printf("%f %.0f\n", seconds, memory_of_all() - before);
}

static void tear_down(void)
{
	u64 start;

	unpin();
	meet(&board->everyone);
	start = shca_clock_ns();
	destroy();
	meet(&board->everyone);
	if (!rank)
		printf("%f\n", seconds_since(start));
}

static void take_part(char **cpus)
{
	struct ibv_pd *pd = open_pd();

	qps = map(qp_count() * sizeof(void *), MAP_PRIVATE);
	regions = map(region_count * sizeof(void *), MAP_PRIVATE);
	side.mr = need(ibv_reg_mr(pd, map(PAGE, MAP_PRIVATE), PAGE, ACCESS), "a region");
	receive_cq = need(ibv_create_cq(pd->context, DEPTH, NULL, NULL, 0), "a CQ");
	board->members[rank] = (struct member){ getpid(),
						{ .buffer = (uintptr_t)side.mr->addr,
						  .rkey = side.mr->rkey,
						  .lid = lid_of(pd->context) } };
	set_up(need(ibv_create_cq(pd->context, DEPTH, NULL, NULL, 0), "a CQ"));
	if (rank < 2)
		play_on_request(cpus[rank]);
	tear_down();
}

static void make_board(void)
{
	pthread_barrierattr_t shared;

	board = map(sizeof(*board) + processes * sizeof(*board->members), MAP_SHARED);
	qpns = map(processes * qp_count() * sizeof(*qpns), MAP_SHARED);
	rkeys = map(region_count * sizeof(*rkeys), MAP_SHARED);
	pthread_barrierattr_init(&shared);
	pthread_barrierattr_setpshared(&shared, PTHREAD_PROCESS_SHARED);
	pthread_barrier_init(&board->everyone, &shared, processes);
	pthread_barrier_init(&board->players, &shared, 2);
}

int main(int argc, char **argv)
{
	int status = 0;

	if (argc == 6) {
		processes = strtoul(argv[1], NULL, 10);
		qps_per_peer = strtoul(argv[2], NULL, 10);
		region_count = strtoul(argv[3], NULL, 10);
	}
	if (processes < 2 || !qps_per_peer)
		errx(2, "usage: crowd PROCESSES QPS REGIONS CPU CPU");
	setlinebuf(stdout);
	make_board();
	pages = map(region_count * PAGE, MAP_PRIVATE);

	for (rank = 0; rank < processes; rank++) {
		pid_t pid = fork();

		if (pid < 0)
			err(1, "cannot fork");
		if (pid)
			continue;
		/* One failure would leave the others waiting. */
		prctl(PR_SET_PDEATHSIG, SIGKILL);
		if (rank == 1)
			memset(pages, 1, region_count * PAGE);
		take_part(argv + 4);
		return 0;
	}
	while (!status && wait(&status) > 0)
		;
	return !!status;
}
