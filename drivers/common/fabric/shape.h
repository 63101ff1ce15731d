/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* What a user can make of a cable. The command checks the limits too, to word its refusals. */
#ifndef SHCA_COMMON_FABRIC_SHAPE_H
#define SHCA_COMMON_FABRIC_SHAPE_H

#include "util/base.h"

#define SHCA_MIN_RATE 1000ULL
#define SHCA_MAX_RATE 1000000000000ULL
#define SHCA_MAX_DELAY (10 * SHCA_SECOND)
#define SHCA_TOTAL_LOSS SHCA_WHOLE_SHARE

/* It holds for each direction by itself. Zero stands for no limit, delay or loss. */
struct shca_shape {
	u64 rate; /* in bits a second, headers included */
	u64 delay;
	u32 loss; /* of each packet, in parts of SHCA_TOTAL_LOSS */
	u64 seed;
};

#endif
