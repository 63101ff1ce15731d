/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
#ifndef SHCA_PRELOAD_SANDBOX_H
#define SHCA_PRELOAD_SANDBOX_H

#include <stdbool.h>

/* Whether this thread can copy by process id, and live. It holds during the use of a peer file. */
bool shca_sandbox_spares_pid_copies(void);

#endif
