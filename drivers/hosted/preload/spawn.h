/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
#ifndef SHCA_PRELOAD_SPAWN_H
#define SHCA_PRELOAD_SPAWN_H

#include "drivers/hosted/identity.h"

/*
 * Starts a daemon for the fabric, unnoticed by the program, and returns a connection to it or a
 * negative errno. Greeting it gives -EPIPE if another one serves the fabric already.
 */
int shca_spawn_daemon(const char *fabric, const struct shca_identity *identity);

#endif
