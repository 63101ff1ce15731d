/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
#ifndef SHCA_DAEMON_STATUS_H
#define SHCA_DAEMON_STATUS_H

#include "drivers/hosted/daemon/control.h"

int shca_status_report(struct shca_control *control);

/* Its name, which is empty if it cannot be seen. */
json_t *shca_describe_process(pid_t pid);

#endif
