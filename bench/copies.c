// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Requests between two threaded processes, whose memory is copied. A round works on COUNT separate
 * ranges of BYTES each, and the result is its time in nanoseconds. The owner of that memory sleeps,
 * or polls a CQ on the given CPU.
 *
 *   copies write|read|send|add BYTES COUNT [CPU]   posts one list, and polls for its completion
 *   copies stream BYTES COUNT [CPU]                the same for WRITEs, with a post for each
 *   copies kernel BYTES COUNT [CPU]                calls process_vm_writev() once
 *
 * Either of these options has the memory mapped instead:
 *
 *   --memory=KIND   it is shared already, as memory.h has it
 *   --one-thread    the processes have no other thread, so it migrates
 */
#include <err.h>
#include <getopt.h>
#include <stdio.h>
#include <sys/uio.h>

#include "bench/pair.h"
#include "bench/process.h"
#include "util/base.h"

#define GAP 64
#define MAX_BYTES (1U << 24)
#define ROUNDS_PER_LOOK 64
#define WARM_UP_NS (20 * SHCA_MILLISECOND)
#define MEASURED_NS (100 * SHCA_MILLISECOND)

struct list {
	struct side side;
	const char *owner_cpu;
	size_t bytes, count;
	struct ibv_send_wr requests[DEPTH];
	struct ibv_sge sges[DEPTH];
	struct iovec local[DEPTH], remote[DEPTH];
};

struct way {
	const char *name;
	void (*round)(struct list *list);
	enum ibv_wr_opcode opcode;
	bool chained;
};

static void build(struct list *list, const struct way *way)
{
	const struct side *side = &list->side;

	for (size_t i = 0; i < list->count; i++) {
		const size_t offset = i * (list->bytes + GAP);
		const bool last = i + 1 == list->count;
		char *from = (char *)side->mr->addr + offset;
		struct ibv_send_wr *wr = &list->requests[i];

		list->local[i] = (struct iovec){ from, list->bytes };
		list->remote[i] = (struct iovec){ (char *)side->peer.buffer + offset, list->bytes };
		list->sges[i] = (struct ibv_sge){ (uintptr_t)from, list->bytes, side->mr->lkey };
		*wr = (struct ibv_send_wr){
			.next = last || !way->chained ? NULL : wr + 1,
			.sg_list = &list->sges[i],
			.num_sge = 1,
			.opcode = way->opcode,
			.send_flags = last ? IBV_SEND_SIGNALED : 0,
			.wr.rdma = { side->peer.buffer + offset, side->peer.rkey },
		};
		if (way->opcode == IBV_WR_ATOMIC_FETCH_AND_ADD) {
			wr->wr.atomic.compare_add = 1;
			wr->wr.atomic.rkey = side->peer.rkey;
		}
	}
}

static void by_list(struct list *list)
{
	post(&list->side, list->requests);
	await_completion(&list->side);
}

static void one_by_one(struct list *list)
{
	for (size_t i = 0; i < list->count; i++)
		post(&list->side, &list->requests[i]);
	await_completion(&list->side);
}

static void by_kernel(struct list *list)
{
	if (process_vm_writev(list->side.peer_pid, list->local, list->count, list->remote,
			      list->count, 0) < 0)
		err(1, "cannot use process_vm_writev");
}

static void *keep_receiving(void *argument)
{
	struct list *list = container_of(argument, struct list, side);
	const struct ibv_mr *mr = list->side.mr;
	struct ibv_sge sge = { (uintptr_t)mr->addr, list->bytes, mr->lkey };
	struct ibv_recv_wr wr = { .sg_list = &sge, .num_sge = 1 }, *bad;

	pin(list->owner_cpu);
	for (u64 posted = 1;; posted++) {
		check(ibv_post_recv(list->side.qp, &wr, &bad), "post a receive");
		if (posted >= DEPTH)
			await_completion(&list->side);
	}
	return NULL;
}

static double round_time(struct list *list, void (*round)(struct list *list), u64 duration)
{
	u64 start = shca_clock_ns(), elapsed, rounds = 0;

	do {
		for (int i = 0; i < ROUNDS_PER_LOOK; i++, rounds++)
			round(list);
		elapsed = shca_clock_ns() - start;
	} while (elapsed < duration);
	return (double)elapsed / (double)rounds;
}

static const struct way *find_way(const char *name)
{
	static const struct way ways[] = {
		{ "write", by_list, IBV_WR_RDMA_WRITE, true },
		{ "read", by_list, IBV_WR_RDMA_READ, true },
		{ "send", by_list, IBV_WR_SEND, true },
		{ "add", by_list, IBV_WR_ATOMIC_FETCH_AND_ADD, true },
		{ "stream", one_by_one, IBV_WR_RDMA_WRITE, false },
		{ "kernel", by_kernel, IBV_WR_RDMA_WRITE, false },
	};

	for (size_t i = 0; i < ARRAY_SIZE(ways); i++)
		if (!strcmp(name, ways[i].name))
			return &ways[i];
	return NULL;
}

int main(int argc, char **argv)
{
	static const struct option options[] = { { "memory", required_argument, NULL, 'm' },
						 { "one-thread", no_argument, NULL, '1' },
						 {} };
	const struct way *way = NULL;
	static struct list list;
	bool threaded = true;
	int option;

	while ((option = getopt_long(argc, argv, "", options, NULL)) != -1) {
		if (option == 'm')
			list.side.memory = optarg;
		else if (option == '1')
			threaded = false;
		else
			return 2;
	}
	argc -= optind - 1;
	argv += optind - 1;
	if (argc == 4 || argc == 5) {
		way = find_way(argv[1]);
		list.bytes = strtoul(argv[2], NULL, 10);
		list.count = strtoul(argv[3], NULL, 10);
		list.owner_cpu = argv[4];
	}
	if (!way || !list.bytes || list.bytes > MAX_BYTES || !list.count || list.count > DEPTH)
		errx(2, "usage: copies WAY BYTES COUNT [CPU], with at most %u and %u", MAX_BYTES,
		     DEPTH);
	list.side.peer_thread = list.owner_cpu ? keep_receiving : NULL;
	start_pair(&list.side, ALIGN(list.count * (list.bytes + GAP), PAGE), threaded);
	build(&list, way);
	round_time(&list, way->round, WARM_UP_NS);
	printf("%.1f\n", round_time(&list, way->round, MEASURED_NS));
	return end_pair(&list.side);
}
