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
#include <stdio.h>

#include "bench/pair.h"
#include "util/base.h"

#define WARM_UP_ROUNDS 10000
#define ROUNDS 1000000

static struct ibv_mw *mw;

static void post_and_wait(struct side *side, struct ibv_send_wr *wr)
{
	wr->send_flags = IBV_SEND_SIGNALED;
	post(side, wr);
	await_completion(side);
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
		.bind_mw.mw = mw,
		.bind_mw.bind_info = { side->mr, (uintptr_t)side->mr->addr, PAGE,
				       IBV_ACCESS_REMOTE_WRITE },
	};

	while (rounds--) {
		mw->rkey = ibv_inc_rkey(mw->rkey);
		binding.bind_mw.rkey = mw->rkey;
		invalidation.invalidate_rkey = mw->rkey;
		post(side, &binding);
		post_and_wait(side, &invalidation);
	}
}

static double measure(struct side *side, void (*run)(struct side *side, int rounds))
{
	u64 start;

	run(side, WARM_UP_ROUNDS);
	start = shca_clock_ns();
	run(side, ROUNDS);
	return (double)(shca_clock_ns() - start) / ROUNDS;
}

int main(int argc, char **argv)
{
	const bool writes = argc == 2 && !strcmp(argv[1], "write");
	struct side side;

	if (!writes && (argc != 2 || strcmp(argv[1], "window") != 0))
		errx(2, "usage: windows write | windows window");
	start_pair(&side, PAGE, false);
	mw = need(ibv_alloc_mw(side.mr->pd, IBV_MW_TYPE_2), "a window");
	printf("%.1f\n", measure(&side, writes ? run_writes : run_windows));
	return end_pair(&side);
}
