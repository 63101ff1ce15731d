// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The options that choose a program's node, and shape its adapters. */
#include "tools/options.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "drivers/hosted/ipc/message.h"
#include "tools/command.h"
#include "tools/run.h"

#define KEY_OF(property) (0x200 + (property))

static void add_address(struct shca_node_options *options, const char *address)
{
	size_t used = strlen(options->addresses), room = sizeof(options->addresses) - used;

	if (!*address)
		shca_die("--address needs a value");
	if ((size_t)snprintf(options->addresses + used, room, "%s%s", used ? "," : "", address) >=
	    room)
		shca_die("--address must have at most %d IP addresses", SHCA_MAX_ADAPTERS);
	options->given[SHCA_PROPERTY_ADDRESSES] = options->addresses;
}

static error_t parse(int key, char *arg, struct argp_state *state)
{
	struct shca_node_options *options = state->input;

	if (key < KEY_OF(0) || key >= KEY_OF(SHCA_PROPERTIES))
		return ARGP_ERR_UNKNOWN;
	if (key == KEY_OF(SHCA_PROPERTY_ADDRESSES))
		add_address(options, arg);
	else
		options->given[key - KEY_OF(0)] = arg;
	return 0;
}

const struct argp shca_node_argp = {
	.options =
		(const struct argp_option[]){
			{ .name = "device-name",
			  .key = KEY_OF(SHCA_PROPERTY_DEVICE_NAME),
			  .arg = "NAME",
			  .doc = "Call the adapter NAME in place of softhca0" },
			{ .name = "link-layer",
			  .key = KEY_OF(SHCA_PROPERTY_LINK_LAYER),
			  .arg = "LAYER",
			  .doc = "infiniband (the default), or ethernet for a RoCE adapter" },
			{ .name = "roce",
			  .key = KEY_OF(SHCA_PROPERTY_ROCE),
			  .arg = "IFACE",
			  .doc = "Put the adapter on the network interface IFACE, and reach other hosts by RoCEv2. Anyone who can send to its UDP port 4791 is trusted" },
			{ .name = "node",
			  .key = KEY_OF(SHCA_PROPERTY_NODE),
			  .arg = "NAME",
			  .doc = "Be on the node NAME, which has an adapter of its own. "
				 "%r stands for the MPI rank, and %h for the host's name" },
			{ .name = "adapters",
			  .key = KEY_OF(SHCA_PROPERTY_ADAPTERS),
			  .arg = "N",
			  .doc = "Give the node N adapters, up to 8" },
			{ .name = "address",
			  .key = KEY_OF(SHCA_PROPERTY_ADDRESSES),
			  .arg = "IP[/PREFIX]",
			  .doc = "Give the node's next adapter this address, which no interface needs to have" },
			{},
		},
	.parser = parse,
};

const char *shca_choose_property(struct shca_identity *identity, int property, const char *given)
{
	const struct shca_property *about = &shca_properties[property];
	const char *value = given ? given : getenv(about->variable);
	const char *reason = about->set(identity, value);

	if (given && !*given)
		shca_die("%s needs a value", about->option);
	if (reason)
		shca_die("%s %s, not '%s'", given ? about->option : about->variable, reason, value);
	return value;
}

/* Inherited addresses and an inherited interface are those of the inherited node. */
static bool changes_node(const struct shca_node_options *options)
{
	const char *node = options->given[SHCA_PROPERTY_NODE];
	const char *inherited = getenv(shca_properties[SHCA_PROPERTY_NODE].variable);

	return node && inherited && strcmp(node, inherited) != 0;
}

/* Whether the options overrule the variable of a property that they do not give. */
static bool disowns(const struct shca_node_options *options, int property)
{
	bool has_roce = options->given[SHCA_PROPERTY_ROCE];

	if (options->given[property] || !getenv(shca_properties[property].variable))
		return false;
	if (property == SHCA_PROPERTY_ADDRESSES)
		return has_roce || changes_node(options);
	if (property == SHCA_PROPERTY_ROCE)
		return changes_node(options);
	return property == SHCA_PROPERTY_LINK_LAYER && has_roce;
}

/* It may be written as "ip link" shows it, as in "eth0@if5:", or by an alternative name. */
static const char *find_interface(const char *text, char name[IF_NAMESIZE])
{
	char *bare = shca_format("%.*s", (int)strcspn(text, "@:"), text);
	unsigned int index = if_nametoindex(text) ?: if_nametoindex(bare);
	struct if_nameindex *all;
	char known[160] = "";

	free(bare);
	if (index && if_indextoname(index, name))
		return name;
	all = if_nameindex();
	for (size_t i = 0, used = 0; all && all[i].if_index && used < sizeof(known); i++)
		used += snprintf(known + used, sizeof(known) - used, "%s%s", i ? ", " : "; it has ",
				 all[i].if_name);
	shca_die("this network namespace has no interface '%s' for --roce%s", text, known);
}

static const char *choose_interface(struct shca_identity *identity, const char *given)
{
	const char *text = given ?: getenv(shca_properties[SHCA_PROPERTY_ROCE].variable);
	char name[IF_NAMESIZE];

	if (!text || !*text)
		return shca_choose_property(identity, SHCA_PROPERTY_ROCE, given);
	shca_choose_property(identity, SHCA_PROPERTY_ROCE, find_interface(text, name));
	return identity->interface;
}

static const char *choose(struct shca_identity *identity, const struct shca_node_options *options,
			  int property)
{
	if (disowns(options, property)) {
		shca_properties[property].set(identity, NULL);
		return "";
	}
	if (property == SHCA_PROPERTY_ROCE)
		return choose_interface(identity, options->given[property]);
	return shca_choose_property(identity, property, options->given[property]);
}

/* Any other trouble with the daemon matters only to a program that looks for the device. */
static void check_running_fabric(const char *fabric, const struct shca_identity *identity)
{
	struct shca_hello answer;
	const char *why;
	int connection = shca_fabric_connect(fabric, &why);

	if (connection < 0)
		return;
	if (shca_greet_daemon(connection, identity, &answer, &why) == -EMEDIUMTYPE)
		shca_die("cannot use the fabric %s: %s", fabric, why);
	close(connection);
}

void shca_choose_node(const struct shca_node_options *options, const char *fabric,
		      char *values[SHCA_PROPERTIES])
{
	const char *texts[SHCA_PROPERTIES];
	struct shca_identity identity = {};

	for (int i = 0; i < SHCA_PROPERTIES; i++)
		texts[i] = choose(&identity, options, i);
	/* Only a daemon can tell whether the UDP port is free for it. */
	if (*identity.interface)
		close(shca_hold_daemon(fabric, identity.link_layer, &identity));
	else
		check_running_fabric(fabric, &identity);

	texts[SHCA_PROPERTY_DEVICE_NAME] = identity.name;
	texts[SHCA_PROPERTY_LINK_LAYER] = identity.link_layer;
	if ((identity.address_count || *identity.interface) && !texts[SHCA_PROPERTY_NODE])
		texts[SHCA_PROPERTY_NODE] = SHCA_DEFAULT_NODE;
	for (int i = 0; i < SHCA_PROPERTIES; i++)
		values[i] = texts[i] ? shca_format("%s", texts[i]) : NULL;
}
