/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The process's tie to its fabric. Call these inside a critical section. */
#ifndef SHCA_PRELOAD_ATTACH_H
#define SHCA_PRELOAD_ATTACH_H

#include <limits.h>
#include <stdbool.h>
#include <stdint.h>

/*
 * Makes sure that the daemon runs, and keeps it running for the life of the process. Gives the
 * directory that holds the node's "sys" and "dev", or returns a negative errno after saying why on
 * the standard error, once.
 */
int shca_attach(char root[PATH_MAX]);

/* Attaches, and returns one more connection or a negative errno. */
int shca_attach_connect(void);

/* Whether the process has attached, or is linked with libibverbs. It needs no critical section. */
bool shca_attach_is_likely(void);

/* For a process that may be unable to spawn by the time it attaches. */
void shca_attach_retain_standby(void);

/* The number of the supervised command that the process is part of, or 0. */
uint32_t shca_attach_job(void);

/* Has the daemon bring the counters in sysfs up to date. */
void shca_attach_refresh_counters(void);

/* Says once whose descriptors have run out, if that is the error. Few programs print the errno. */
void shca_attach_note_error(long err);

/* For whoever finds that the daemon has gone. Says so once. */
void shca_attach_lost(void);

#endif
