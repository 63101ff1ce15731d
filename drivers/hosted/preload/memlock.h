/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The limit on locked memory that the process has asked for. The daemon keeps the accounts. */
#ifndef SHCA_PRELOAD_MEMLOCK_H
#define SHCA_PRELOAD_MEMLOCK_H

#include <stdint.h>

/* Gives bytes or SHCA_NO_MEMLOCK. If the variable is wrong, says so once and returns -EINVAL. */
int shca_memlock_limit(uint64_t *limit);

/* The error for a region that is too long whatever else exists, whose pages need not be touched. */
int shca_memlock_screen(uint64_t length);

#endif
