/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* RDMA_VERBS_IOCTL on the device: the methods of kernel-abi/commands.h. */
#ifndef SHCA_PRELOAD_METHOD_H
#define SHCA_PRELOAD_METHOD_H

#include "drivers/hosted/preload/descriptor.h"

int shca_method_ioctl(struct shca_file *file, void *arg);

#endif
