/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * Copies to and from another process's memory. A copy's peer and key mean nothing here. With a
 * "page_addr" it is a reader's, and fails from the moment that the reader is evicted.
 */
#ifndef SHCA_IPC_TRANSFER_H
#define SHCA_IPC_TRANSFER_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "drivers/hosted/ipc/protocol.h"
#include "kernel-abi/commands.h"

enum shca_pid_state {
	SHCA_PID_UNTRIED,
	SHCA_PID_WORKS,
	SHCA_PID_REFUSED
};

struct shca_process {
	struct shca_mm_cookie cookie;
	__u32 state; /* an enum shca_pid_state */
};

/*
 * Through a file that stands for the memory. Returns 0, -EFAULT if memory is missing on either
 * side, or -ESRCH if the process has gone.
 */
int shca_transfer_by_file(int file, const struct shca_copy_req *copy);

/*
 * Faster, where the kernel allows it; see shca_seccomp_filters() first. Takes up to SHCA_MAX_COPIES
 * in one direction, and returns how many it made whole, in order. Threads may share the process.
 */
size_t shca_transfer_by_pid(struct shca_process *process, const struct shca_copy_req *copies,
			    size_t count);

/* ---- copier.c ---- */

/*
 * A process that is not dumpable cannot open its own memory as a file, unless it is root's. It then
 * gives the daemon a socket instead. At the other end is a copier: a process that shares its
 * address space, and does nothing else. A thread would stop whenever the program does.
 *
 * Each request is an shca_copier_request. For a write, the data follows, and the reply is a long:
 * the length, or a negative errno. For a read, the data or else a byte comes ahead of that reply.
 */

struct shca_copier_request {
	uint64_t addr;
	uint32_t length;
	uint32_t reads;
};

bool shca_is_copier(int file);

/* As pread() or pwrite() on the memory's file: it may fall short, and gives 0 if that has gone. */
long shca_copier_transfer(int copier, bool reads, void *data, size_t length, uint64_t addr);

/* ---- seccomp.c ---- */

/* A seccomp filter may answer process_vm_writev() by killing the caller, and cannot be read. */

/* How many filters "softhca run" had, if it found them harmless. A thread can only gain more. */
#define SHCA_ENV_HARMLESS_FILTERS "SOFTHCA_HARMLESS_FILTERS"

/* The calling thread's, or -1 if that cannot be told. */
long shca_seccomp_filters(void);

/* Makes the calls in a copy of this process, and so is not for use inside a user's program. */
bool shca_seccomp_is_harmless(void);

#endif
