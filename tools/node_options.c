// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "tools/node_options.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "drivers/hosted/fabric.h"
#include "drivers/hosted/message.h"
#include "drivers/hosted/protocol.h"
#include "tools/output.h"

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
	const char *objection = about->set(identity, value);

	if (given && !*given)
		shca_die("%s needs a value", about->option);
	if (objection)
		shca_die("%s %s, not '%s'", given ? about->option : about->variable, objection,
			 value);
	return value;
}

/* Inherited addresses are those of the inherited node. */
static bool disowns_addresses(const struct shca_node_options *options)
{
	const char *node = options->given[SHCA_PROPERTY_NODE];
	const char *inherited = getenv(shca_properties[SHCA_PROPERTY_NODE].variable);

	return node && inherited && strcmp(node, inherited) != 0 &&
	       !options->given[SHCA_PROPERTY_ADDRESSES] &&
	       getenv(shca_properties[SHCA_PROPERTY_ADDRESSES].variable);
}

/* Any other trouble with the daemon matters only to a program that looks for the device. */
static void check_running_fabric(const char *fabric, const struct shca_identity *identity)
{
	struct shca_hello answer;
	const char *why;
	int connection = shca_fabric_connect(fabric, &why);

	if (connection < 0)
		return;
	if (shca_message_greet(connection, identity, &answer, &why) == -EMEDIUMTYPE)
		shca_die("cannot use the fabric %s: %s", fabric, why);
	close(connection);
}

void shca_choose_node(const struct shca_node_options *options, const char *fabric,
		      char *values[SHCA_PROPERTIES])
{
	const char *texts[SHCA_PROPERTIES];
	struct shca_identity identity = {};

	for (int i = 0; i < SHCA_PROPERTIES; i++)
		texts[i] = i == SHCA_PROPERTY_ADDRESSES && disowns_addresses(options) ?
				   "" :
				   shca_choose_property(&identity, i, options->given[i]);
	check_running_fabric(fabric, &identity);

	texts[SHCA_PROPERTY_DEVICE_NAME] = identity.name;
	texts[SHCA_PROPERTY_LINK_LAYER] = identity.link_layer;
	if (identity.address_count && !texts[SHCA_PROPERTY_NODE])
		texts[SHCA_PROPERTY_NODE] = SHCA_DEFAULT_NODE;
	for (int i = 0; i < SHCA_PROPERTIES; i++)
		values[i] = texts[i] ? shca_format("%s", texts[i]) : NULL;
}
