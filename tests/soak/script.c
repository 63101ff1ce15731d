// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include <sys/mman.h>

#include "tests/soak/script.h"

#define MIN_LENGTH 8
#define LINES_PER_SEND 4

uint8_t *library;

uint64_t mix(uint64_t value)
{
	for (int i = 0; i < 2; i++)
		value = (value ^ value >> 31) * 0x9e3779b97f4a7c15ULL + 1;
	return value ^ value >> 32;
}

uint32_t draw(uint64_t *state, uint32_t limit)
{
	*state = mix(*state);
	return *state % limit;
}

void write_library(void)
{
	library = mmap(NULL, LIBRARY_SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1,
		       0);
	assert_ptr_not_equal(library, MAP_FAILED);
	for (uint32_t i = 0; i < LIBRARY_SIZE; i++)
		library[i] = mix(i);
}

/* In the completion entry, in a staging buffer, too long for either, and in two packets. */
static uint32_t send_length(uint64_t *state)
{
	const uint32_t kind = draw(state, 64);

	if (!kind)
		return MAX_SEND - draw(state, KIB);
	if (kind < 4)
		return 4 * KIB + draw(state, KIB);
	return MIN_LENGTH + draw(state, kind < 32 ? 4 * KIB : 24);
}

struct line script_line(uint64_t seed, uint32_t number)
{
	static const enum ibv_wr_opcode opcodes[] = {
		IBV_WR_SEND,	   IBV_WR_SEND,	     IBV_WR_SEND_WITH_IMM,
		IBV_WR_RDMA_WRITE, IBV_WR_RDMA_READ, IBV_WR_RDMA_WRITE_WITH_IMM,
	};
	uint64_t state = seed + number;
	struct line line = {
		.opcode = number % LINES_PER_SEND ? opcodes[draw(&state, COUNT_OF(opcodes))] :
						    IBV_WR_SEND,
	};

	line.offset = draw(&state, LIBRARY_SIZE - MAX_SEND);
	line.flags = draw(&state, 2) ? IBV_SEND_SIGNALED : 0;
	if (line.opcode == IBV_WR_SEND || line.opcode == IBV_WR_SEND_WITH_IMM)
		line.length = send_length(&state);
	else
		line.length = MIN_LENGTH + draw(&state, MAX_ONE_SIDED - MIN_LENGTH);

	if (line.opcode == IBV_WR_RDMA_READ && !draw(&state, 4)) {
		line.opcode = IBV_WR_ATOMIC_FETCH_AND_ADD;
		line.length = sizeof(uint64_t);
	} else if (line.opcode != IBV_WR_RDMA_READ && line.length <= MAX_INLINE &&
		   draw(&state, 2)) {
		line.flags |= IBV_SEND_INLINE;
	}
	return line;
}

static bool takes_receive(enum ibv_wr_opcode opcode)
{
	return opcode == IBV_WR_SEND || opcode == IBV_WR_SEND_WITH_IMM ||
	       opcode == IBV_WR_RDMA_WRITE_WITH_IMM;
}

uint32_t next_message(uint64_t seed, uint32_t number)
{
	while (!takes_receive(script_line(seed, number).opcode))
		number++;
	return number;
}
