/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * A process that is not dumpable cannot open its own memory as a file, unless it is root's. It then
 * gives the daemon a socket instead. At the other end is a copier: a process that shares its
 * address space, and does nothing else. A thread would stop whenever the program does.
 *
 * Each request is an shca_copier_request. For a write, the data follows, and the reply is a long:
 * the length, or a negative errno. For a read, the data or else a byte comes ahead of that reply.
 */
#ifndef SHCA_HOSTED_COPIER_H
#define SHCA_HOSTED_COPIER_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct shca_copier_request {
	uint64_t addr;
	uint32_t length;
	uint32_t reads;
};

bool shca_is_copier(int file);

/* As pread() or pwrite() on the memory's file: it may fall short, and gives 0 if that has gone. */
long shca_copier_transfer(int copier, bool reads, void *data, size_t length, uint64_t addr);

#endif
