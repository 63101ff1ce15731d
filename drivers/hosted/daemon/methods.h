/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The requests that open, keep and end the direct path. The caller has a context. */
#ifndef SHCA_DAEMON_METHODS_H
#define SHCA_DAEMON_METHODS_H

#include "drivers/hosted/daemon/call.h"

int shca_serve_method(struct shca_call *call);
int shca_serve_mmap(struct shca_call *call);
int shca_serve_close_channel(struct shca_call *call);
int shca_serve_get_waker(struct shca_call *call);
int shca_serve_get_memory(struct shca_call *call);
int shca_serve_suspend(struct shca_call *call);
int shca_serve_moved(struct shca_call *call);
int shca_serve_resume(struct shca_call *call);

#endif
