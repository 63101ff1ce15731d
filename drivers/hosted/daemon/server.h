/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Accepts connections, and decides when the daemon ends. */
#ifndef SHCA_DAEMON_SERVER_H
#define SHCA_DAEMON_SERVER_H

#include "drivers/hosted/daemon/engine.h"

/*
 * Serves "first", which it takes over, and whoever connects to "listener", until nobody is left or
 * a signal ends it. It fails, with a negative errno, only before it has taken "first".
 */
int shca_server_run(struct shca_engine *engine, int listener, int first);

#endif
