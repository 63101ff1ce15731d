/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * What happens to a page depends on its process's history, so each scenario gets a new process,
 * connected to a peer. Whether pages moved is read from /proc, not asked of the driver.
 */
#ifndef TESTS_MEMORY_FIXTURE_H
#define TESTS_MEMORY_FIXTURE_H

#include <pthread.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "tests/support/harness.h"

#define PAGE ((size_t)getpagesize())
#define SIZE (16 * PAGE)
#define READ_WRITE (PROT_READ | PROT_WRITE)

/* The sanitizers' mlock() and munlock() do nothing. */
#define unlock_pages(addr, length) syscall(SYS_munlock, addr, length)
#define lock_pages(addr, length) syscall(SYS_mlock, addr, length)

#define SCENARIO(function)                                                                        \
	{                                                                                         \
		.name = #function, .test_func = run_scenario, .initial_state = (void *)(function) \
	}

extern struct endpoint *self, *peer;

void run_scenario(void **state);
void expect_clean_exit(pid_t child);

/* Whether the mode in force moves ordinary memory, with one thread and with several. */
bool moves(void);
bool moves_with_threads(void);

/* Anonymous memory between two guard pages, so that it merges with nothing else. */
uint8_t *map_pages(size_t length);
uint8_t *map_file(int fd, size_t length, int flags);

/* An unlinked file in the working directory, holding a pattern. */
int pattern_file(size_t length, uint32_t seed, int flags);

struct span bytes(const void *addr, size_t length);
uint32_t scribble(void *addr, size_t length);
void expect_zeroes(const uint8_t *addr, size_t length);

/* Fills the range, registers it, and checks that the contents survived. */
struct ibv_mr *enrol(void *addr, size_t length);

/* Deregisters, and checks that the range still holds the pattern. */
void withdraw(struct ibv_mr *mr, uint32_t seed);

/* The peer reads what this process wrote, then writes the pattern whose seed is returned. */
uint32_t exchange(const struct ibv_mr *mr);

/* Registers, exchanges and deregisters, and checks whether the pages had moved, and came back. */
void round_trip(void *addr, size_t length, bool moved);

size_t moved_pages(const void *addr, size_t length);

/* Either all of the pages that lie wholly in the range are on the page file, or none is. */
void expect_moved(const void *addr, size_t length, bool moved);

bool has_vm_flag(const void *addr, const char *flag);

/* The descriptor of the page file that holds the endpoint's own buffer, or -1 if it is copied. */
int page_file(void);
size_t page_file_bytes(void);

/* A thread that increments a word, and counts how often. */
struct counter {
	pthread_t thread;
	volatile uint64_t *word;
	_Atomic uint64_t increments;
	atomic_bool halt;
};

struct counter *start_counter(void *word);
void expect_progress(struct counter *counter);

/* Checks that no increment was lost. */
void stop_counter(struct counter *counter);

/* A thread that does nothing until the process ends. */
void start_idle_thread(void);

#endif
