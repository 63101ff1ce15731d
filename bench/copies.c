// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Writes between two threaded processes, whose memory is copied. A round writes COUNT separate
 * ranges of BYTES each, and the result is its time in nanoseconds.
 *
 *   copies verbs BYTES COUNT     posts one list, and polls for its last completion
 *   copies kernel BYTES COUNT    calls process_vm_writev() once, for the same ranges
 */
#include <err.h>
#include <stdio.h>
#include <sys/uio.h>

#include "bench/pair.h"
#include "util/base.h"

#define GAP 64
#define MAX_BYTES (1U << 24)
#define ROUNDS_PER_LOOK 64
#define WARM_UP_NS (20 * SHCA_MILLISECOND)
#define MEASURED_NS (100 * SHCA_MILLISECOND)

struct list {
	struct side side;
	size_t bytes, count;
	struct ibv_send_wr requests[DEPTH];
	struct ibv_sge sges[DEPTH];
	struct iovec local[DEPTH], remote[DEPTH];
};

static void build(struct list *list)
{
	const struct side *side = &list->side;

	for (size_t i = 0; i < list->count; i++) {
		const size_t offset = i * (list->bytes + GAP);
		const bool last = i + 1 == list->count;
		char *from = (char *)side->mr->addr + offset;

		list->local[i] = (struct iovec){ from, list->bytes };
		list->remote[i] = (struct iovec){ (char *)side->peer.buffer + offset, list->bytes };
		list->sges[i] = (struct ibv_sge){ (uintptr_t)from, list->bytes, side->mr->lkey };
		list->requests[i] = (struct ibv_send_wr){
			.next = last ? NULL : &list->requests[i + 1],
			.sg_list = &list->sges[i],
			.num_sge = 1,
			.opcode = IBV_WR_RDMA_WRITE,
			.send_flags = last ? IBV_SEND_SIGNALED : 0,
			.wr.rdma = { side->peer.buffer + offset, side->peer.rkey },
		};
	}
}

static void by_verbs(struct list *list)
{
	post(&list->side, list->requests);
	await_completion(&list->side);
}

static void by_kernel(struct list *list)
{
	if (process_vm_writev(list->side.peer_pid, list->local, list->count, list->remote,
			      list->count, 0) < 0)
		err(1, "cannot use process_vm_writev");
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

int main(int argc, char **argv)
{
	void (*round)(struct list * list) = NULL;
	static struct list list;

	if (argc == 4) {
		round = !strcmp(argv[1], "verbs")  ? by_verbs :
			!strcmp(argv[1], "kernel") ? by_kernel :
						     NULL;
		list.bytes = strtoul(argv[2], NULL, 10);
		list.count = strtoul(argv[3], NULL, 10);
	}
	if (!round || !list.bytes || list.bytes > MAX_BYTES || !list.count || list.count > DEPTH)
		errx(2, "usage: copies verbs|kernel BYTES COUNT, with at most %u and %u", MAX_BYTES,
		     DEPTH);
	start_pair(&list.side, ALIGN(list.count * (list.bytes + GAP), PAGE), true);
	build(&list);
	round_time(&list, round, WARM_UP_NS);
	printf("%.1f\n", round_time(&list, round, MEASURED_NS));
	return end_pair(&list.side);
}
