// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * An MPI job in which all ranks send to the first while that is busy, so that its SRQ runs dry
 * with every completion still in the CQ. The ranks must share a machine.
 */
#include <fcntl.h>
#include <mpi.h>
#include <stdio.h>
#include <sys/file.h>

/* From ten ranks, more than the 4,095 receives that UCX asks for. */
#define MESSAGES 450
/* UCX posts receives 16 at a time, so few rounds start with all of them. */
#define ROUNDS 48

static void require(int condition, const char *what)
{
	if (!condition) {
		fprintf(stderr, "%s\n", what);
		MPI_Abort(MPI_COMM_WORLD, 1);
	}
}

static void send_all(int count, int lock)
{
	static MPI_Request requests[MESSAGES + ROUNDS];
	static int numbers[MESSAGES + ROUNDS];

	require(!flock(lock, LOCK_SH), "cannot lock");
	MPI_Barrier(MPI_COMM_WORLD);
	MPI_Recv(NULL, 0, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
	for (int i = 0; i < count; i++) {
		int done;

		numbers[i] = i;
		MPI_Isend(&numbers[i], 1, MPI_INT, 0, 0, MPI_COMM_WORLD, &requests[i]);
		MPI_Request_get_status(requests[i], &done, MPI_STATUS_IGNORE);
	}
	require(!flock(lock, LOCK_UN), "cannot unlock");
	MPI_Waitall(count, requests, MPI_STATUSES_IGNORE);
}

static void receive_all(int rank, int count)
{
	for (int i = 0; i < count; i++) {
		int number;

		MPI_Recv(&number, 1, MPI_INT, rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
		require(number == i, "wrong data");
	}
}

/* Starts the senders, and waits outside MPI until each has posted all that it has. */
static void be_busy(int ranks, int lock)
{
	MPI_Barrier(MPI_COMM_WORLD);
	for (int rank = 1; rank < ranks; rank++)
		MPI_Send(NULL, 0, MPI_INT, rank, 0, MPI_COMM_WORLD);
	require(!flock(lock, LOCK_EX) && !flock(lock, LOCK_UN), "cannot lock");
}

static int messages_of(int rank, int round)
{
	return MESSAGES + (rank == 1 ? round : 0);
}

int main(int argc, char **argv)
{
	int lock = open(argv[0], O_RDONLY), rank, ranks;

	MPI_Init(&argc, &argv);
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	MPI_Comm_size(MPI_COMM_WORLD, &ranks);
	for (int round = 0; round < ROUNDS; round++) {
		if (rank)
			send_all(messages_of(rank, round), lock);
		else
			be_busy(ranks, lock);
		for (int sender = 1; !rank && sender < ranks; sender++)
			receive_all(sender, messages_of(sender, round));
		MPI_Barrier(MPI_COMM_WORLD);
	}
	if (!rank)
		printf("%d ranks agree\n", ranks);
	MPI_Finalize();
	return 0;
}
