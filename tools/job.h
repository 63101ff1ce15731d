/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* A supervised command, as its fabric's daemon knows it. */
#ifndef SHCA_TOOLS_JOB_H
#define SHCA_TOOLS_JOB_H

#include <stdint.h>
#include <stdio.h>

#include "drivers/hosted/identity.h"

struct shca_job {
	uint32_t number;
	/* It keeps the daemon alive, with its counts and its recent errors. */
	int connection;
};

/* Starts the daemon if need be, and joins a node unless "identity" is NULL. May die. */
int shca_hold_daemon(const char *fabric, const char *link_layer,
		     const struct shca_identity *identity);

/* On the fabric that the environment names. Children that start later belong to the job. May die.
 */
void shca_job_begin(struct shca_job *job);

/* How many its processes have sent or served, or -1 if the daemon has gone. */
long long shca_job_messages(const struct shca_job *job);

/* Prints what its QPs wait for, and the fabric's recent errors. */
void shca_job_report(const struct shca_job *job, FILE *out);

#endif
