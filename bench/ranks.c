// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Two MPI ranks. The result is in nanoseconds.
 *
 *   ranks ping-pong BYTES   half of a round trip
 *   ranks allreduce BYTES   one sum of vectors
 */
#include <err.h>
#include <mpi.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define ROUNDS_PER_LOOK 64
#define WARM_UP_SECONDS 0.05
#define MEASURED_SECONDS 0.15

static int rank, count;
static double *out, *in;

static void ping_pong(void)
{
	for (int sender = 0; sender < 2; sender++)
		if (rank == sender)
			MPI_Send(out, count, MPI_DOUBLE, !rank, 0, MPI_COMM_WORLD);
		else
			MPI_Recv(in, count, MPI_DOUBLE, !rank, 0, MPI_COMM_WORLD,
				 MPI_STATUS_IGNORE);
}

static void allreduce(void)
{
	MPI_Allreduce(out, in, count, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
}

static double round_time(void (*round)(void), double duration)
{
	const double start = MPI_Wtime();
	double elapsed, rounds = 0;

	do {
		for (int i = 0; i < ROUNDS_PER_LOOK; i++)
			round();
		rounds += ROUNDS_PER_LOOK;
		elapsed = MPI_Wtime() - start;
		MPI_Bcast(&elapsed, 1, MPI_DOUBLE, 0, MPI_COMM_WORLD);
	} while (elapsed < duration);
	return 1e9 * elapsed / rounds;
}

int main(int argc, char **argv)
{
	const bool pings = argc == 3 && !strcmp(argv[1], "ping-pong");
	void (*round)(void) = pings ? ping_pong : allreduce;
	double ns;

	if (pings || (argc == 3 && !strcmp(argv[1], "allreduce")))
		count = (int)(strtoul(argv[2], NULL, 10) / sizeof(double));
	if (count <= 0)
		errx(2, "usage: ranks ping-pong|allreduce BYTES");
	MPI_Init(NULL, NULL);
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	out = calloc(2 * (size_t)count, sizeof(*out));
	if (!out)
		err(1, "cannot allocate");
	in = out + count;
	for (int i = 0; i < count; i++)
		out[i] = i;
	round_time(round, WARM_UP_SECONDS);
	ns = round_time(round, MEASURED_SECONDS);
	if (!rank)
		printf("%.1f\n", pings ? ns / 2 : ns);
	MPI_Finalize();
	free(out);
	return 0;
}
