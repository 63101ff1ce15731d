/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * A job is a command that "softhca run" supervises. Its processes inherit its number, and say it
 * when they open the device.
 */
#ifndef SHCA_DAEMON_JOB_H
#define SHCA_DAEMON_JOB_H

#include "drivers/hosted/daemon/control.h"
#include "drivers/hosted/daemon/user.h"

/* { job, parent }. It lasts until the descriptor that comes with the request hangs up. */
int shca_serve_begin_job(struct shca_control *control);

/* { job } -> { messages: that it has sent or served, contexts: the ids of its open ones } */
int shca_serve_job(struct shca_control *control);

/* Before the user's context goes. */
void shca_jobs_keep_traffic(const struct shca_user *user);

void shca_jobs_uninit(struct shca_engine *engine);

#endif
