// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * An MPI job that checks every word of its collectives. The buffers are of each kind that a program
 * has, and are freed between rounds, so registration caches meet the same addresses with new pages.
 */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>

#define MAX_RANKS 8
#define SMALL_COUNT 8192
#define LARGE_COUNT (256 * 1024 + 3)
#define BLANK 0xeeeeeeeeU

/* Each buffer has a block of "count" words for every rank. */
struct buffers {
	unsigned int *out;
	unsigned int *in;
	int count;
};

static int rank, ranks;
static unsigned int step;

static void fail(const char *what, const char *why)
{
	fprintf(stderr, "rank %d, step %u: %s: %s\n", rank, step, what, why);
	MPI_Abort(MPI_COMM_WORLD, 1);
	abort();
}

static unsigned int word(int sender, int block, int index)
{
	return (step * MAX_RANKS * MAX_RANKS + sender * MAX_RANKS + block) * 2654435761U + index;
}

static void next_step(const struct buffers *b)
{
	step++;
	for (int block = 0; block < ranks; block++) {
		for (int i = 0; i < b->count; i++) {
			b->out[block * b->count + i] = word(rank, block, i);
			b->in[block * b->count + i] = BLANK;
		}
	}
}

static void expect_block(const char *what, const unsigned int *got, int count, int sender,
			 int block)
{
	for (int i = 0; i < count; i++)
		if (got[i] != word(sender, block, i))
			fail(what, "wrong data");
}

static void broadcast(const struct buffers *b)
{
	int root = (int)(step / 4 % ranks);
	unsigned int *data = rank == root ? b->out : b->in;

	MPI_Bcast(data, b->count, MPI_UNSIGNED, root, MPI_COMM_WORLD);
	expect_block("MPI_Bcast", data, b->count, root, 0);
}

static void reduce(const struct buffers *b)
{
	MPI_Allreduce(b->out, b->in, b->count, MPI_UNSIGNED, MPI_SUM, MPI_COMM_WORLD);
	for (int i = 0; i < b->count; i++) {
		unsigned int sum = 0;

		for (int sender = 0; sender < ranks; sender++)
			sum += word(sender, 0, i);
		if (b->in[i] != sum)
			fail("MPI_Allreduce", "wrong sum");
	}
}

static void expect_one_from_each(const char *what, const struct buffers *b, int block)
{
	for (int sender = 0; sender < ranks; sender++)
		expect_block(what, b->in + (size_t)sender * b->count, b->count, sender, block);
}

static void gather(const struct buffers *b)
{
	MPI_Allgather(b->out, b->count, MPI_UNSIGNED, b->in, b->count, MPI_UNSIGNED,
		      MPI_COMM_WORLD);
	expect_one_from_each("MPI_Allgather", b, 0);
}

static void exchange(const struct buffers *b)
{
	MPI_Alltoall(b->out, b->count, MPI_UNSIGNED, b->in, b->count, MPI_UNSIGNED, MPI_COMM_WORLD);
	expect_one_from_each("MPI_Alltoall", b, rank);
}

static size_t size_for(int count)
{
	return sizeof(unsigned int) * 2 * ranks * count;
}

static void run_round(unsigned int *memory, int count)
{
	static void (*const collectives[])(const struct buffers *) = { broadcast, reduce, gather,
								       exchange };
	const struct buffers b = { memory, memory + (size_t)ranks * count, count };

	for (size_t i = 0; i < sizeof(collectives) / sizeof(*collectives); i++) {
		next_step(&b);
		collectives[i](&b);
	}
}

static void on_heap(int count)
{
	unsigned int *memory = malloc(size_for(count));

	if (!memory)
		fail("malloc", "out of memory");
	run_round(memory, count);
	free(memory);
}

static void on_mapping(int count)
{
	void *memory = mmap(NULL, size_for(count), PROT_READ | PROT_WRITE,
			    MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (memory == MAP_FAILED)
		fail("mmap", "out of memory");
	run_round(memory, count);
	munmap(memory, size_for(count));
}

int main(int argc, char **argv)
{
	static unsigned int in_bss[2 * MAX_RANKS * SMALL_COUNT];
	unsigned int on_stack[2 * MAX_RANKS * SMALL_COUNT];

	MPI_Init(&argc, &argv);
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	MPI_Comm_size(MPI_COMM_WORLD, &ranks);
	if (ranks > MAX_RANKS)
		fail("MPI_Comm_size", "too many ranks");

	on_heap(1);
	run_round(in_bss, SMALL_COUNT);
	run_round(on_stack, SMALL_COUNT);
	for (int i = 0; i < 2; i++) {
		on_heap(SMALL_COUNT);
		on_heap(LARGE_COUNT);
		on_mapping(LARGE_COUNT);
	}

	MPI_Barrier(MPI_COMM_WORLD);
	if (!rank)
		printf("%d ranks agree\n", ranks);
	MPI_Finalize();
	return 0;
}
