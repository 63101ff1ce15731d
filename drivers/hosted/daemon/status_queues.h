/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* A context's queues, as arrays for the status. */
#ifndef SHCA_DAEMON_STATUS_QUEUES_H
#define SHCA_DAEMON_STATUS_QUEUES_H

#include <jansson.h>

#include "drivers/common/model.h"

json_t *shca_describe_qps(const struct shca_context *context);
json_t *shca_describe_cqs(const struct shca_context *context);

#endif
