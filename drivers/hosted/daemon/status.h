/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
#ifndef SHCA_DAEMON_STATUS_H
#define SHCA_DAEMON_STATUS_H

#include "drivers/hosted/daemon/engine.h"

/* Returns a file that holds the JSON object that describes the fabric, or a negative errno. */
int shca_status_report(struct shca_engine *engine);

#endif
