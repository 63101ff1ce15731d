/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Accepts connections, and decides when the daemon ends. */
#ifndef SHCA_DAEMON_SERVER_H
#define SHCA_DAEMON_SERVER_H

#include "drivers/hosted/daemon/control.h"

/*
 * Serves "first", which it takes over, and whoever connects to "listener", until nobody is left or
 * a signal ends it. It fails, with a negative errno, only before it has taken "first". In the
 * foreground there is no "first", and only a signal ends it.
 */
int shca_server_run(struct shca_engine *engine, int listener, int first);

/* Keeps the signals that end the daemon waiting until it serves, so that it can clean up. */
void shca_server_hold_signals(void);

/* Ends a daemon that nobody uses, for one that is to run in the foreground. */
int shca_server_make_way(struct shca_control *control);

#endif
