// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "drivers/hosted/ipc/identity.h"

#include <arpa/inet.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/utsname.h>

#include "drivers/hosted/ipc/message.h"

#define DIGITS "0123456789"
#define ALPHANUMERIC "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz" DIGITS
#define BLANKS " \t"
#define NOT_A_NAME "must be a letter or digit followed by letters, digits, '_', '-' or '.'"

#define ADDRESS_BITS 128
#define IPV4_BITS 32
#define IPV4_HOST_BITS 8
#define IPV6_HOST_BITS 64

static void store(char *field, size_t size, const char *value)
{
	memset(field, 0, size);
	memcpy(field, value, strlen(value) + 1);
}

static bool is_name(const char *name)
{
	return strspn(name, ALPHANUMERIC) && !name[strspn(name, ALPHANUMERIC "_-.")];
}

/* Gives 0 for anything but a number from 1 to "max". */
static unsigned int parse_count(const char *text, unsigned int max)
{
	const char *digits = text + strspn(text, BLANKS);
	const char *rest = digits + strspn(digits, DIGITS);
	unsigned long number = rest[strspn(rest, BLANKS)] ? 0 : strtoul(digits, NULL, 10);

	return number <= max ? number : 0;
}

static bool is_interface(const char *name)
{
	for (size_t i = 0; i < IF_NAMESIZE; i++) {
		if (!name[i])
			return true;
		if (name[i] <= ' ' || name[i] > '~' || strchr("/:", name[i]))
			return false;
	}
	return false;
}

static const char *set_roce(struct shca_identity *identity, const char *interface)
{
	if (!interface)
		interface = "";
	if (!is_interface(interface) || !strcmp(interface, ".") || !strcmp(interface, ".."))
		return "must be the name of a network interface, such as eth0";
	store(identity->interface, sizeof(identity->interface), interface);
	identity->namespace = *interface ? shca_namespace_id() : 0;
	return NULL;
}

static const char *set_name(struct shca_identity *identity, const char *name)
{
	if (!name || !*name)
		name = "softhca0";
	if (strlen(name) >= sizeof(identity->name))
		return "must have at most 19 characters";
	if (!is_name(name))
		return NOT_A_NAME;
	store(identity->name, sizeof(identity->name), name);
	return NULL;
}

const char *shca_identity_set_link_layer(struct shca_identity *identity, const char *link_layer)
{
	if (!link_layer || !*link_layer)
		link_layer = *identity->interface ? "ethernet" : "infiniband";
	if (strcmp(link_layer, "infiniband") != 0 && strcmp(link_layer, "ethernet") != 0)
		return "must be infiniband or ethernet";
	if (*identity->interface && strcmp(link_layer, "ethernet") != 0)
		return "must be ethernet with --roce or SOFTHCA_ROCE";
	store(identity->link_layer, sizeof(identity->link_layer), link_layer);
	return NULL;
}

/* From Open MPI, from other PMIx launchers, from MPICH and Intel MPI, and from srun. */
static const char *own_rank(void)
{
	static const char *const variables[] = { "OMPI_COMM_WORLD_RANK", "PMIX_RANK", "PMI_RANK",
						 "SLURM_PROCID" };

	for (size_t i = 0; i < sizeof(variables) / sizeof(*variables); i++) {
		const char *rank = getenv(variables[i]);

		if (rank && *rank)
			return rank;
	}
	return NULL;
}

/* Replaces %r and %h. Returns false if the result is too long. */
static bool expand(const char *pattern, const char *rank, char name[SHCA_NODE_NAME_SIZE])
{
	struct utsname system = {};
	size_t used = 0;

	for (const char *at = pattern; *at; at++) {
		const char *part = at;
		size_t length = 1;

		if (!strncmp(at, "%r", 2)) {
			part = rank;
			length = strlen(part);
			at++;
		} else if (!strncmp(at, "%h", 2)) {
			uname(&system);
			part = system.nodename;
			length = strcspn(part, ".");
			at++;
		}
		if (used + length >= SHCA_NODE_NAME_SIZE)
			return false;
		memcpy(name + used, part, length);
		used += length;
	}
	name[used] = '\0';
	return true;
}

static const char *set_node(struct shca_identity *identity, const char *pattern)
{
	const char *rank = own_rank();
	char name[SHCA_NODE_NAME_SIZE];

	if (!pattern || !*pattern)
		pattern = SHCA_DEFAULT_NODE;
	if (!expand(pattern, rank ? rank : "0", name))
		return "must give a name of at most 43 characters";
	if (!is_name(name))
		return NOT_A_NAME;
	/* The launcher itself has no rank. */
	store(identity->node, sizeof(identity->node),
	      !rank && strstr(pattern, "%r") ? SHCA_DEFAULT_NODE : name);
	return NULL;
}

static const char *check_device_names(const struct shca_identity *identity)
{
	char name[SHCA_DEVICE_NAME_SIZE];

	if (shca_identity_device_name(identity, shca_identity_adapter_count(identity) - 1, name))
		return NULL;
	return "must be for one adapter, unless the device's name ends in a number that can count up";
}

static const char *set_adapters(struct shca_identity *identity, const char *count)
{
	identity->adapter_count = 0;
	if (!count || !*count)
		return NULL;
	identity->adapter_count = parse_count(count, SHCA_MAX_ADAPTERS);
	return identity->adapter_count ? check_device_names(identity) :
					 "must be a number from 1 to 8";
}

/* "text" is IP or IP/PREFIX, and is changed. */
static const char *parse_address(char *text, struct shca_given_address *address)
{
	char *ip = strsep(&text, "/");
	bool is_ipv4 = !strchr(ip, ':');
	unsigned int bits = is_ipv4 ? IPV4_BITS : ADDRESS_BITS;
	unsigned int prefix = bits - (is_ipv4 ? IPV4_HOST_BITS : IPV6_HOST_BITS);

	address->ip = (struct in6_addr){ .s6_addr = { [10] = 0xff, [11] = 0xff } };
	if (is_ipv4 ? !inet_pton(AF_INET, ip, &address->ip.s6_addr32[3]) :
		      !inet_pton(AF_INET6, ip, &address->ip) || IN6_IS_ADDR_V4MAPPED(&address->ip))
		return "must be like 10.0.0.1, 10.0.0.1/16 or fd00::1";
	if (text)
		prefix = parse_count(text, bits);
	if (!prefix)
		return "must have a prefix length from 1 to 32, or to 128 for IPv6";
	address->prefix_length = ADDRESS_BITS - bits + prefix;
	return NULL;
}

static bool can_be_given(const struct in6_addr *ip)
{
	uint32_t ipv4 = ntohl(ip->s6_addr32[3]);

	if (IN6_IS_ADDR_V4MAPPED(ip))
		return ipv4 && ipv4 >> IN_CLASSA_NSHIFT != IN_LOOPBACKNET && !IN_MULTICAST(ipv4) &&
		       ipv4 != INADDR_BROADCAST;
	return !IN6_IS_ADDR_UNSPECIFIED(ip) && !IN6_IS_ADDR_LOOPBACK(ip) &&
	       !IN6_IS_ADDR_MULTICAST(ip) && !IN6_IS_ADDR_LINKLOCAL(ip);
}

static const char *check_addresses(const struct shca_identity *identity)
{
	const struct shca_given_address *addresses = identity->addresses;

	if (identity->address_count && *identity->interface)
		return "must be left out with --roce or SOFTHCA_ROCE, which takes the interface's addresses";
	if (identity->address_count > shca_identity_adapter_count(identity))
		return "must have at most one address for each adapter";
	for (unsigned int i = 0; i < identity->address_count; i++) {
		if (!can_be_given(&addresses[i].ip) || addresses[i].prefix_length > ADDRESS_BITS)
			return "must be other than a wildcard, loopback, multicast or link-local address";
		for (unsigned int j = 0; j < i; j++)
			if (IN6_ARE_ADDR_EQUAL(&addresses[i].ip, &addresses[j].ip))
				return "must have a different address for each adapter";
	}
	return check_device_names(identity);
}

static const char *set_addresses(struct shca_identity *identity, const char *list)
{
	identity->address_count = 0;
	memset(identity->addresses, 0, sizeof(identity->addresses));
	while (list && *(list += strspn(list, "," BLANKS))) {
		size_t length = strcspn(list, "," BLANKS);
		char text[INET6_ADDRSTRLEN + sizeof("/128")] = "";
		const char *reason;

		if (identity->address_count == SHCA_MAX_ADAPTERS)
			return "must have at most 8 addresses";
		if (length < sizeof(text))
			memcpy(text, list, length);
		reason = parse_address(text, &identity->addresses[identity->address_count++]);
		if (reason)
			return reason;
		list += length;
	}
	return check_addresses(identity);
}

const struct shca_property shca_properties[SHCA_PROPERTIES] = {
	[SHCA_PROPERTY_ROCE] = { "--roce", "SOFTHCA_ROCE", set_roce },
	[SHCA_PROPERTY_DEVICE_NAME] = { "--device-name", "SOFTHCA_DEVICE_NAME", set_name },
	[SHCA_PROPERTY_LINK_LAYER] = { "--link-layer", "SOFTHCA_LINK_LAYER",
				       shca_identity_set_link_layer },
	[SHCA_PROPERTY_NODE] = { "--node", "SOFTHCA_NODE", set_node },
	[SHCA_PROPERTY_ADAPTERS] = { "--adapters", "SOFTHCA_ADAPTERS", set_adapters },
	[SHCA_PROPERTY_ADDRESSES] = { "--address", "SOFTHCA_ADDRESSES", set_addresses },
};

static bool holds_name(const char *field, size_t size)
{
	return !field[size - 1] && is_name(field);
}

bool shca_identity_is_valid(const struct shca_identity *identity)
{
	return holds_name(identity->name, sizeof(identity->name)) &&
	       holds_name(identity->link_layer, sizeof(identity->link_layer)) &&
	       holds_name(identity->node, sizeof(identity->node)) &&
	       is_interface(identity->interface) &&
	       (!*identity->interface || shca_identity_is_ethernet(identity)) &&
	       shca_identity_adapter_count(identity) <= SHCA_MAX_ADAPTERS &&
	       !check_addresses(identity);
}

bool shca_identity_is_ethernet(const struct shca_identity *identity)
{
	return !strcmp(identity->link_layer, "ethernet");
}

unsigned int shca_identity_adapter_count(const struct shca_identity *identity)
{
	if (identity->adapter_count)
		return identity->adapter_count;
	return identity->address_count ? identity->address_count : 1;
}

bool shca_identity_device_name(const struct shca_identity *identity, unsigned int index,
			       char name[SHCA_DEVICE_NAME_SIZE])
{
	const char *first = identity->name;
	int length = (int)strlen(first), stem = length;

	if (!index) {
		memcpy(name, first, SHCA_DEVICE_NAME_SIZE);
		return true;
	}
	while (stem && strchr(DIGITS, first[stem - 1]))
		stem--;
	return stem < length &&
	       snprintf(name, SHCA_DEVICE_NAME_SIZE, "%.*s%0*llu", stem, first, length - stem,
			strtoull(first + stem, NULL, 10) + index) < SHCA_DEVICE_NAME_SIZE;
}
