/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The commands that describe the adapter. */
#ifndef SHCA_DAEMON_QUERY_H
#define SHCA_DAEMON_QUERY_H

#include "drivers/hosted/daemon/uverbs.h"

int shca_uverbs_query_device(struct shca_command *command);
int shca_uverbs_query_port(struct shca_command *command);

#endif
