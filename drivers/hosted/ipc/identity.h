/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * The node that a process is on, and what its adapters pass for. Every process carries this in its
 * environment, so whichever one starts the daemon, and however often, the node is the same.
 */
#ifndef SHCA_IPC_IDENTITY_H
#define SHCA_IPC_IDENTITY_H

#include <net/if.h>
#include <netinet/in.h>
#include <stdbool.h>
#include <stdint.h>

#define SHCA_DEFAULT_NODE "default"
#define SHCA_MAX_ADAPTERS 8
/* libibumad has no room for a longer name. */
#define SHCA_DEVICE_NAME_SIZE 20
/* A node description, which has 64 bytes, holds both names. */
#define SHCA_NODE_NAME_SIZE 44

/* An IPv4 address is in its IPv4-mapped form, and its prefix is 96 bits longer. */
struct shca_given_address {
	struct in6_addr ip;
	uint32_t prefix_length;
};

/* What is not used is zeroes. */
struct shca_identity {
	/* The first adapter's. */
	char name[SHCA_DEVICE_NAME_SIZE];
	char link_layer[12];
	char node[SHCA_NODE_NAME_SIZE];
	/* 0 if it was not given. */
	uint32_t adapter_count;
	/* Of the first adapters, in their order. */
	uint32_t address_count;
	struct shca_given_address addresses[SHCA_MAX_ADAPTERS];
	/* The real one that the first adapter is on, and the network namespace that it is in. */
	char interface[IF_NAMESIZE];
	uint32_t reserved;
	uint64_t namespace;
};

/* The order in which to set them, as each is checked against the earlier ones. */
enum {
	SHCA_PROPERTY_ROCE,
	SHCA_PROPERTY_DEVICE_NAME,
	SHCA_PROPERTY_LINK_LAYER,
	SHCA_PROPERTY_NODE,
	SHCA_PROPERTY_ADAPTERS,
	SHCA_PROPERTY_ADDRESSES,
	SHCA_PROPERTIES
};

struct shca_property {
	const char *option, *variable;
	/* NULL or "" stands for the default. Returns NULL, or what the value must be and is not. */
	const char *(*set)(struct shca_identity *identity, const char *value);
};

extern const struct shca_property shca_properties[SHCA_PROPERTIES];

const char *shca_identity_set_link_layer(struct shca_identity *identity, const char *link_layer);

/* For one that comes from another process. */
bool shca_identity_is_valid(const struct shca_identity *identity);

bool shca_identity_is_ethernet(const struct shca_identity *identity);
unsigned int shca_identity_adapter_count(const struct shca_identity *identity);

/* Counts up from the number at the end of the first name. Returns false if that cannot be done. */
bool shca_identity_device_name(const struct shca_identity *identity, unsigned int index,
			       char name[SHCA_DEVICE_NAME_SIZE]);

#endif
