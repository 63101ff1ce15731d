/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The program's system calls that change its address space, as they are diverted from libc. */
#ifndef SHCA_MEMORY_CALLS_H
#define SHCA_MEMORY_CALLS_H

#include <stdbool.h>

/* Whether those calls come here, and none of them has set something that a move would lose. */
bool shca_calls_allow_moves(void);

#endif
