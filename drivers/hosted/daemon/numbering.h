/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* A node's GUIDs and LIDs, which follow from its name so that they outlast the daemon. */
#ifndef SHCA_DAEMON_NUMBERING_H
#define SHCA_DAEMON_NUMBERING_H

#include "drivers/hosted/daemon/node.h"

__be64 shca_guid_for(const char *node, unsigned int adapter);

/* Returns the first of a new node's SHCA_MAX_ADAPTERS LIDs, or a negative errno and the reason. */
int shca_number_node(struct shca_engine *engine, const char *name, char why[SHCA_WHY_SIZE]);

#endif
