/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * What a fabric's adapter passes for. Every process carries it in its environment, so whichever
 * one starts the daemon, and however often, the adapter is the same.
 */
#ifndef SHCA_HOSTED_IDENTITY_H
#define SHCA_HOSTED_IDENTITY_H

#include <stdbool.h>

#define SHCA_ENV_DEVICE_NAME "SOFTHCA_DEVICE_NAME"
#define SHCA_ENV_LINK_LAYER "SOFTHCA_LINK_LAYER"

/* Both are padded with zeroes. libibumad has no room for a longer name. */
struct shca_identity {
	char name[20];
	char link_layer[12];
};

/* NULL or "" stands for the default. Each returns NULL, or what the value must be and is not. */
const char *shca_identity_set_name(struct shca_identity *identity, const char *name);
const char *shca_identity_set_link_layer(struct shca_identity *identity, const char *link_layer);

bool shca_identity_is_ethernet(const struct shca_identity *identity);

#endif
