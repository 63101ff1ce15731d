/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * A program is two processes, its sides. A third, which never opens the device, chooses each step,
 * has a side take it, and keeps this record of what the sides hold. Pointers to verbs objects and
 * addresses mean something only in their side's process.
 */
#ifndef TESTS_PROGRAMS_WORLD_H
#define TESTS_PROGRAMS_WORLD_H

#include <stdatomic.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/param.h>

#include "tests/programs/reference.h"
#include "tests/programs/tasks.h"
#include "tests/support/harness.h"
#include "tests/support/random.h"

#define BLOCKS 5
#define REGIONS 5
#define CONNECTIONS 4
#define UNPOLLED 4
#define BYSTANDERS 4
#define READ_WRITE (PROT_READ | PROT_WRITE)

/* An allocation or a mapping. It exists while its view has a length. */
struct block {
	struct view view;
	bool is_mapping;
	bool is_split; /* into several mappings, perhaps, which mremap() refuses */
	int protection; /* of its most restricted pages */
};

struct region {
	struct ibv_mr *mr;
	uint32_t lkey;
	uint32_t rkey;
	bool is_remote;
	struct view view; /* what the program may use: nothing, once the allocator has it back */
};

/* One that has been sent, and whose receive has not been polled. */
struct message {
	struct view view;
	struct region *region;
	bool is_given_up; /* its QP has failed or its region has gone */
	bool is_overwritten; /* since it was given up */
};

/* Requests go one way, and each end has a CQ of its own, so that receives can stay unpolled. */
struct connection {
	struct end {
		struct side *side;
		struct endpoint *ep;
		struct ep_info info;
		bool is_reset;
	} requester, responder;
	bool is_up;
	struct message messages[UNPOLLED];
	unsigned int message_count;
};

/* A thread or a signal handler that works on one word of a block. */
struct bystander {
	struct task *task;
	enum task_kind kind;
	struct block *block;
	struct view word;
	uint32_t first_value;
};

struct side {
	const char *name;
	struct endpoint *ep;
	unsigned int first_thread; /* the step before which it has none */
	struct block blocks[BLOCKS];
	struct region regions[REGIONS];
	struct bystander bystanders[BYSTANDERS];
	unsigned int file_count;
	struct child {
		pid_t pid;
		int socket;
		struct block blocks[BLOCKS];
	} child;
};

/* WRITEs of the same bytes, again and again, while the other side takes steps. */
struct stream {
	struct connection *connection;
	struct region *region;
	struct view target;
	bool is_revoked;
};

/* Memory that all processes of a program share, and none registers. */
struct board {
	uint8_t bytes[BLOCKS][MAX_LENGTH];
	atomic_bool is_streaming;
};

extern struct world {
	unsigned int step;
	struct side sides[2];
	struct connection connections[CONNECTIONS];
	struct stream stream;
	struct board *board;
} world;

/* Runs the function in the side's process, with a copy of the argument, which it may change. */
#define run_in(side, function, argument) \
	ep_call((side)->ep, function, &(argument), sizeof(argument))

/* A line of the record that a failure prints. It comes before the step. */
#define note(side, format, ...) \
	printf("%3u %s: " format "\n", world.step, (side)->name, ##__VA_ARGS__)
#define INDEX(side, array, object) ((int)((object) - (side)->array))

static inline void *pointer(uint64_t addr)
{
	return (void *)(uintptr_t)addr;
}

#endif
