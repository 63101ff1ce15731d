/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The part of the status that says how the driver spreads its work. */
#ifndef SHCA_DAEMON_STATUS_CONTEXTS_H
#define SHCA_DAEMON_STATUS_CONTEXTS_H

#include <jansson.h>

#include "drivers/common/core/receive_map.h"

json_t *shca_describe_receive_contexts(const struct shca_receive_map *map);

#endif
