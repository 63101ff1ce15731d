/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Serves the softhca command. tools/control.c is the other end. */
#ifndef SHCA_DAEMON_CONTROL_H
#define SHCA_DAEMON_CONTROL_H

#include <jansson.h>

#include "drivers/common/verbs/context.h"
#include "drivers/hosted/daemon/core/call.h"

int shca_control_serve(struct shca_daemon *daemon, struct shca_call *call);

/* ---- link.c ---- */

/*
 * { "node", "peer", "up", "rate", "delay", "loss", "seed" }, each of them optional and in the
 * model's units -> { "links" }, as docs/reference/json.md describes them
 */
int shca_link_control(struct shca_control *control);

/* ---- status.c ---- */

int shca_status_report(struct shca_control *control);

/* ---- status_queues.c ---- */

json_t *shca_describe_qps(const struct shca_context *context);
json_t *shca_describe_cqs(const struct shca_context *context);

#endif
