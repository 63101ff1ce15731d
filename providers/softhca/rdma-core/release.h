/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Recognising libibverbs among the loaded objects, under any name, and telling its release. */
#ifndef SHCA_RDMA_CORE_RELEASE_H
#define SHCA_RDMA_CORE_RELEASE_H

#include <link.h>

#include "providers/softhca/rdma-core/library.h"

struct shca_release {
	unsigned int private_abi, public_abi;
	unsigned int number; /* 0 if the file's name does not tell */
};

/* Returns false if the object is not a libibverbs. */
bool shca_identify_release(const struct link_map *object, struct shca_release *release);

/* If so, registering a driver is safe, whatever else has changed. */
bool shca_is_known_private_abi(const struct shca_release *release);

/* NULL if the release is not supported. */
const struct shca_abi_layout *shca_find_layout(const struct shca_release *release);

void shca_report_unsupported(const struct link_map *object, const struct shca_release *release);

/* In presence.c: these read sysfs, with no help from libibverbs. */
bool shca_is_our_device(const char *name);
bool shca_is_any_device_ours(void);

#endif
