// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "drivers/hosted/identity.h"

#include <string.h>

#define ALPHANUMERIC "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789"

static void store(char *field, size_t size, const char *value)
{
	memset(field, 0, size);
	memcpy(field, value, strlen(value) + 1);
}

const char *shca_identity_set_name(struct shca_identity *identity, const char *name)
{
	if (!name || !*name)
		name = "softhca0";
	if (strlen(name) >= sizeof(identity->name))
		return "must have at most 19 characters";
	if (!strchr(ALPHANUMERIC, *name) || name[strspn(name, ALPHANUMERIC "_-.")])
		return "must be a letter or digit followed by letters, digits, '_', '-' or '.'";
	store(identity->name, sizeof(identity->name), name);
	return NULL;
}

const char *shca_identity_set_link_layer(struct shca_identity *identity, const char *link_layer)
{
	if (!link_layer || !*link_layer)
		link_layer = "infiniband";
	if (strcmp(link_layer, "infiniband") != 0 && strcmp(link_layer, "ethernet") != 0)
		return "must be infiniband or ethernet";
	store(identity->link_layer, sizeof(identity->link_layer), link_layer);
	return NULL;
}

bool shca_identity_is_ethernet(const struct shca_identity *identity)
{
	return !strcmp(identity->link_layer, "ethernet");
}
