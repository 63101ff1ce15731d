/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* What softhca run does besides setting variables. */
#ifndef SHCA_TOOLS_RUN_H
#define SHCA_TOOLS_RUN_H

#include <argp.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

#include "drivers/hosted/ipc/identity.h"
#include "tools/findings/findings.h"

/* ---- job.c ---- */

struct shca_job {
	uint32_t number;
	/* It keeps the daemon alive, with its counts and its recent errors. */
	int connection;
};

/* Starts the daemon if need be, and joins a node unless "identity" is NULL. May die. */
int shca_hold_daemon(const char *fabric, const char *link_layer,
		     const struct shca_identity *identity);

/* On the environment's fabric. Children that start later belong to the job. May die. */
void shca_job_begin(struct shca_job *job);

/* How many its processes have sent or served, or -1 if the daemon has gone. */
long long shca_job_messages(const struct shca_job *job);

/* Prints what its QPs wait for, and the fabric's recent errors. */
void shca_job_report(const struct shca_job *job, FILE *out);

/* ---- supervise.c ---- */

struct shca_supervision {
	uint64_t timeout; /* in nanoseconds, or 0 */
	bool require_traffic;
	const char *report;
	/* The caller sets these two. */
	enum shca_check_mode check;
	struct shca_suppressions suppressions;
};

/* Its input is a struct shca_supervision. */
extern const struct argp shca_supervision_argp;

/*
 * Call it with the command's environment in place. It returns in the process that is to become the
 * command: this one if there is nothing to supervise, and else a child.
 */
void shca_supervise(const struct shca_supervision *supervision);

/* ---- descendants.c ---- */

/*
 * Ends every process below this one, which must be a subreaper: with SIGTERM and, after a short
 * grace, with SIGKILL. Daemons are spared, since others may use them; idle ones leave by
 * themselves, and so does a sweeper.
 */
void shca_end_descendants(void);

/* ---- unreachable.c ---- */

/* Prints a line if the command is a program for RDMA into which no library can be preloaded. */
void shca_warn_if_unreachable(const char *command);

#endif
