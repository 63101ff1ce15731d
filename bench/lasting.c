// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * lasting MIB: nanoseconds to register 64 KiB that stays registered, so that its pages move, in a
 * process with that much other memory resident.
 */
#include <err.h>
#include <stdio.h>
#include <sys/mman.h>

#include "bench/pair.h"
#include "util/base.h"

#define LENGTH ((size_t)64 << 10)
#define ROUNDS 100

int main(int argc, char **argv)
{
	struct ibv_pd *pd;
	size_t resident;
	char *memory;
	u64 start;

	if (argc != 2)
		errx(2, "usage: lasting MIB");
	pd = open_pd();
	resident = strtoul(argv[1], NULL, 10) << 20;
	memory = need(aligned_alloc(PAGE, resident + ROUNDS * LENGTH), "memory");
	/* Huge pages would hide a walk of the page tables. */
	madvise(memory, resident + ROUNDS * LENGTH, MADV_NOHUGEPAGE);
	memset(memory, 1, resident + ROUNDS * LENGTH);

	start = shca_clock_ns();
	for (size_t round = 0; round < ROUNDS; round++)
		need(ibv_reg_mr(pd, memory + resident + round * LENGTH, LENGTH,
				IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE),
		     "a region");
	printf("%.0f\n", (double)(shca_clock_ns() - start) / ROUNDS);
	return 0;
}
