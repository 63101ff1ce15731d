/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The options of softhca run for which it has to outlive its command. */
#ifndef SHCA_TOOLS_SUPERVISE_H
#define SHCA_TOOLS_SUPERVISE_H

#include <argp.h>
#include <stdbool.h>
#include <stdint.h>

struct shca_supervision {
	uint64_t timeout; /* in nanoseconds, or 0 */
	bool require_traffic;
};

/* Its input is a struct shca_supervision. */
extern const struct argp shca_supervision_argp;

/*
 * Call it with the command's environment in place. It returns in the process that is to become the
 * command: this one if there is nothing to supervise, and else a child.
 */
void shca_supervise(const struct shca_supervision *supervision);

#endif
