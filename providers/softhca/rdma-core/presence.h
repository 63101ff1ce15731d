/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Recognising softhca's devices in sysfs, with no help from libibverbs. */
#ifndef SHCA_RDMA_CORE_PRESENCE_H
#define SHCA_RDMA_CORE_PRESENCE_H

#include <stdbool.h>

bool shca_is_our_device(const char *name);
bool shca_is_any_device_ours(void);

#endif
