// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Measures what the machine allows.
 *
 *   limits line CPU CPU    nanoseconds for a cache line to go one way between two cores
 *   limits memcpy BYTES    bytes per second that memcpy() moves between two warm buffers
 */
#include <err.h>
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <time.h>

#include "util/atomic.h"

#define ROUND_TRIPS 50000
#define COPIED_BYTES (4ULL << 30)
#define PAGE 4096

/* Each side polls one line and writes the other, as two processes do with their buffers. */
static struct {
	u64 turn;
} __attribute__((aligned(PAGE))) lines[2];

static double seconds(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

static void pin(const char *cpu)
{
	cpu_set_t set;

	CPU_ZERO(&set);
	CPU_SET(strtoul(cpu, NULL, 10), &set);
	if (sched_setaffinity(0, sizeof(set), &set))
		err(1, "cannot run on CPU %s", cpu);
}

/* Answers every second turn, from "first" up to "end". */
static void bounce(u64 first, u64 end)
{
	for (u64 turn = first; turn < end; turn += 2) {
		while (shca_load_acquire(&lines[turn % 2].turn) != turn)
			;
		shca_store_release(&lines[(turn + 1) % 2].turn, turn + 1);
	}
}

static void *answer(void *cpu)
{
	pin(cpu);
	bounce(1, 4ULL * ROUND_TRIPS);
	return NULL;
}

static double line_time(char *own_cpu, char *other_cpu)
{
	double start, end;
	pthread_t other;

	if (pthread_create(&other, NULL, answer, other_cpu))
		errx(1, "cannot start a thread");
	pin(own_cpu);
	bounce(0, 2ULL * ROUND_TRIPS);
	start = seconds();
	bounce(2ULL * ROUND_TRIPS, 4ULL * ROUND_TRIPS);
	end = seconds();
	pthread_join(other, NULL);
	return (end - start) * 1e9 / (2 * ROUND_TRIPS);
}

static double copy_rate(size_t size)
{
	char *from = aligned_alloc(PAGE, ALIGN(size, PAGE)),
	     *to = aligned_alloc(PAGE, ALIGN(size, PAGE));
	double start, elapsed;
	u64 copied;

	if (!size || !from || !to)
		errx(1, "cannot have buffers of %zu bytes", size);
	memset(from, 1, size);
	memset(to, 2, size);
	start = seconds();
	for (copied = 0; copied < COPIED_BYTES; copied += size) {
		memcpy(to, from, size);
		__asm__ volatile("" : : "r"(to) : "memory");
	}
	elapsed = seconds() - start;
	free(from);
	free(to);
	return (double)copied / elapsed;
}

int main(int argc, char **argv)
{
	if (argc == 4 && !strcmp(argv[1], "line"))
		printf("%f\n", line_time(argv[2], argv[3]));
	else if (argc == 3 && !strcmp(argv[1], "memcpy"))
		printf("%f\n", copy_rate(strtoul(argv[2], NULL, 10)));
	else
		errx(2, "usage: limits line CPU CPU | limits memcpy BYTES");
	return 0;
}
