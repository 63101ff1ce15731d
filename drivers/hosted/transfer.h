/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Copies through a file that stands for another process's memory. */
#ifndef SHCA_HOSTED_TRANSFER_H
#define SHCA_HOSTED_TRANSFER_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/*
 * They return 0, -EFAULT if memory is missing on either side, or -ESRCH if the process has gone.
 * With "last", the final byte lands last.
 */
int shca_transfer_read(int file, uint64_t offset, void *to, size_t length);
int shca_transfer_write(int file, uint64_t offset, const void *from, size_t length, bool last);

#endif
