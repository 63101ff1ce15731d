/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* What management does to a port, as the node's programs see it. */
#ifndef SHCA_DAEMON_PORT_H
#define SHCA_DAEMON_PORT_H

#include "drivers/common/management/management.h"

extern const struct shca_management_ops shca_hosted_management;

#endif
