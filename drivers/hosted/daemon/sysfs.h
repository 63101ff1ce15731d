/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
#ifndef SHCA_DAEMON_SYSFS_H
#define SHCA_DAEMON_SYSFS_H

#include "drivers/common/model.h"

/* Writes what Linux would show of the adapter, as "sys" and "dev" in the directory "root". */
int shca_sysfs_publish(int root, const struct shca_adapter *adapter, unsigned int index);

#endif
