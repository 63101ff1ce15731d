/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * Copies to and from another process's memory. A copy's peer and key mean nothing here. With a
 * "page_addr" it is a reader's, and fails from the moment that the reader is evicted.
 */
#ifndef SHCA_HOSTED_TRANSFER_H
#define SHCA_HOSTED_TRANSFER_H

#include <stdbool.h>
#include <stddef.h>

#include "drivers/hosted/landmark.h"
#include "kernel-abi/commands.h"

enum shca_pid_state {
	SHCA_PID_UNTRIED,
	SHCA_PID_WORKS,
	SHCA_PID_REFUSED
};

struct shca_process {
	struct shca_landmark landmark;
	__u32 state; /* an enum shca_pid_state */
};

/*
 * Through a file that stands for the memory. Returns 0, -EFAULT if memory is missing on either
 * side, or -ESRCH if the process has gone.
 */
int shca_transfer_by_file(int file, const struct shca_copy_req *copy);

/*
 * Faster, where the kernel allows it; see seccomp.h first. Takes up to SHCA_MAX_COPIES in one
 * direction, and returns how many it made whole, in order. Threads may share the process.
 */
size_t shca_transfer_by_pid(struct shca_process *process, const struct shca_copy_req *copies,
			    size_t count);

#endif
