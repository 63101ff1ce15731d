/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Requests to a fabric's daemon, whose handlers are listed in drivers/hosted/daemon/control.c. */
#ifndef SHCA_TOOLS_CONTROL_H
#define SHCA_TOOLS_CONTROL_H

#include <jansson.h>

/* Returns a connection, which keeps the daemon alive, or -1 if none is running. May die. */
int shca_control_connect(const char *fabric);

/*
 * Takes over the arguments, which may be NULL, and sends a copy of "fd" unless that is -1. Returns
 * the result once the request is in effect, or NULL if the daemon has left. If the daemon refuses,
 * it dies with the reason.
 */
json_t *shca_control_ask(int connection, const char *name, json_t *arguments, int fd);

/* Both, for one request. Returns NULL if no daemon is running. */
json_t *shca_control_try(const char *fabric, const char *name, json_t *arguments);

/* The same, but it dies if none is. */
json_t *shca_control_call(const char *fabric, const char *name, json_t *arguments);

#endif
