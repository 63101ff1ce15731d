// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Nanoseconds to register and deregister 64 KiB, averaged over a loop from its first round.
 *
 *   registrations same        one buffer, in a process with one thread
 *   registrations fresh       a buffer that has not been registered before, each time
 *   registrations threaded    the same, with a second thread
 *   registrations shared      the same, in a memfd
 */
#include <err.h>
#include <stdio.h>

#include "bench/memory.h"
#include "bench/pair.h"
#include "util/base.h"

#define LENGTH ((size_t)64 << 10)
#define ROUNDS 2000

int main(int argc, char **argv)
{
	const char *kind = argc == 2 ? argv[1] : "";
	const size_t stride = strcmp(kind, "same") ? LENGTH : 0;
	const size_t size = LENGTH + stride * ROUNDS;
	const bool shared = !strcmp(kind, "shared");
	struct ibv_pd *pd;
	char *memory;
	u64 start;

	if (shared || !strcmp(kind, "threaded"))
		start_idle_thread();
	else if (stride && strcmp(kind, "fresh") != 0)
		errx(2, "usage: registrations same|fresh|threaded|shared");
	pd = open_pd();
	memory = allocate(shared ? "memfd" : "heap", size);

	start = shca_clock_ns();
	for (size_t round = 0; round < ROUNDS; round++) {
		struct ibv_mr *mr = ibv_reg_mr(pd, memory + round * stride, LENGTH,
					       IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE);

		check(ibv_dereg_mr(need(mr, "a region")), "deregister");
	}
	printf("%.0f\n", (double)(shca_clock_ns() - start) / ROUNDS);
	return 0;
}
