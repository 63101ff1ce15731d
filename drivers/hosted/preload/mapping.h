/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* mmap() on the device. */
#ifndef SHCA_PRELOAD_MAPPING_H
#define SHCA_PRELOAD_MAPPING_H

#include "drivers/hosted/preload/descriptor.h"

/* Returns the address or a negative errno. */
long shca_mapping_create(struct shca_file *file, const struct shca_mapping *mapping);

#endif
