/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Whether a registration should try to move pages at all. Nothing here reads a file. */
#ifndef SHCA_MEMORY_POLICY_H
#define SHCA_MEMORY_POLICY_H

#include <stdbool.h>
#include <stdint.h>

#include "drivers/hosted/extent.h"

/* Says once what is wrong if SOFTHCA_MEMORY is not a mode. Call it without the lock. */
bool shca_policy_is_valid(void);

/* Needs the lock. */
enum shca_copy_reason shca_policy_obstacle(bool short_lived);

#endif
