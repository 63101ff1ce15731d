/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * The kinds of step, and what they need of each other. A step returns false, having done nothing,
 * if no correct program could take it now.
 */
#ifndef TESTS_PROGRAMS_STEPS_H
#define TESTS_PROGRAMS_STEPS_H

#include "tests/programs/world.h"

/* Then SIGALRM ends the program. */
#define STEP_LIMIT_S (WAIT_LIMIT_MS / 1000 + 5)

/* main.c */
bool is_left_out(const char *name);

/* program.c */
void run_program(uint32_t seed);
bool is_step(const char *name);
void take_local_step(struct side *side);

/* compare.c: whether a side's memory is what the reference says. */
struct sight {
	uint64_t addr[BLOCKS];
	uint32_t length[BLOCKS];
};

struct sight readable_blocks(const struct block *blocks);
void show_blocks(struct endpoint *ep, void *sight);
void compare_shown(const char *owner, const struct block *blocks, bool may_arrive);
void compare_memory(struct side *side);
void expect_no_change(struct side *side);

/* leftovers.c: once the side has freed everything. */
void expect_nothing_left(const struct side *side);

/* claims.c: which memory a correct program leaves alone. */
bool awaits_poll(const struct view *view);
bool is_claimed(const struct side *side, const struct view *view);
bool has_bystander(const struct side *side, const struct block *block);

/* blocks.c */
uint32_t pick_length(uint32_t most);
bool is_plain(const struct block *block);
void store(struct side *side, struct block *block, uint32_t offset, uint32_t length);
bool overwrite(struct side *side, const struct view *view);
bool step_store(struct side *side);

/* heap.c */
bool step_malloc(struct side *side);
bool step_realloc(struct side *side);
bool step_free(struct side *side);

/* mappings.c */
bool step_mmap(struct side *side);
bool step_munmap(struct side *side);
bool step_map_fixed(struct side *side);
bool step_mremap(struct side *side);
bool step_madvise(struct side *side);
bool step_mprotect(struct side *side);

/* regions.c */
void deregister(struct side *side, struct region *region);
bool step_register(struct side *side);
bool step_deregister(struct side *side);

/* connections.c */
struct end *end_at(struct connection *connection, const struct side *side);
void connect_ends(struct connection *connection);
void disconnect(struct connection *connection, struct end *end);
bool step_connect(struct side *side);
bool step_disconnect(struct side *side);
bool step_destroy(struct side *side);

/* traffic.c */
struct transfer {
	struct connection *connection;
	struct region *remote_region;
	struct view local;
	struct view remote;
	struct request request;
};

bool plan_transfer(struct side *side, enum ibv_wr_opcode opcode, struct transfer *transfer);
void copy_view(const struct view *to, const struct view *from);
bool step_write(struct side *side);
bool step_read(struct side *side);
bool step_atomic(struct side *side);
bool step_send(struct side *side);
bool step_poll(struct side *side);
bool step_reuse(struct side *side);

/* streams.c */
bool step_stream(struct side *side);
bool step_stop(struct side *side);

/* bystanders.c */
bool step_futex(struct side *side);
bool step_thread(struct side *side);
bool step_cache(struct side *side);
bool step_signals(struct side *side);
bool step_join(struct side *side);

/* files.c */
void use_open_files(void);
bool step_fopen(struct side *side);
bool step_fclose(struct side *side);

/* children.c */
bool step_fork(struct side *side);
bool step_clone(struct side *side);
bool step_raw_clone(struct side *side);
bool step_reap(struct side *side);

#endif
