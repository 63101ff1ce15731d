/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * A standby is a small process that starts a fabric's daemon for others. It comes from before they
 * took on limits or seccomp filters, so they need not be able to spawn, and the daemon inherits
 * nothing of theirs. It holds nothing of the fabric, and ends after the last process that has
 * connected to it.
 *
 * A request has a link layer and the caller's standard error, or nothing. The reply is empty. After
 * the former, the connection is the new daemon's first.
 */
#ifndef SHCA_HOSTED_STANDBY_H
#define SHCA_HOSTED_STANDBY_H

#include <stdint.h>

#include "drivers/hosted/launch.h"

#define SHCA_STANDBY "softhca-standby"
/* A standby's random number. Only descendants know it, so its limits are always an ancestor's. */
#define SHCA_ENV_STANDBY "SOFTHCA_STANDBY"

/* The value of SHCA_ENV_STANDBY, or 0. */
uint64_t shca_inherited_standby(void);

/* Makes that standby last as long as the caller, or else starts another. Returns its number, or 0.
 */
uint64_t shca_standby_retain(uint64_t number, const char *fabric, shca_find_program *find);

/* Returns a connection that has yet to be greeted, or a negative errno if there is no standby. */
int shca_standby_start_daemon(uint64_t number, const char *fabric, const char *link_layer);

#endif
