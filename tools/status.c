// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* softhca status */
#include <stdbool.h>
#include <stdlib.h>

#include "tools/command.h"
#include "tools/control.h"
#include "tools/fabric_option.h"
#include "tools/output.h"

struct arguments {
	const char *fabric;
	bool json;
};

static error_t parse(int key, char *arg, struct argp_state *state)
{
	struct arguments *arguments = state->input;

	if (key == ARGP_KEY_INIT) {
		state->child_inputs[0] = &arguments->fabric;
		state->child_inputs[1] = &arguments->json;
	}
	return ARGP_ERR_UNKNOWN;
}

static const struct argp argp = {
	.parser = parse,
	.doc = "Show the verbs contexts that are open on a fabric.",
	.children = (const struct argp_child[]){ { .argp = &shca_fabric_argp },
						 { .argp = &shca_json_argp },
						 {} },
};

static long long number(const json_t *object, const char *key)
{
	return json_integer_value(json_object_get(object, key));
}

static void print_traffic(const json_t *context, const char *path)
{
	const json_t *traffic = json_object_get(context, path);

	printf("  sent, %s path: %lld messages, %lld bytes\n", path, number(traffic, "messages"),
	       number(traffic, "bytes"));
}

static void print_context(const json_t *context)
{
	const json_t *regions = json_object_get(context, "regions");

	printf("pid %lld\n  QPs: %lld\n", number(context, "pid"), number(context, "qps"));
	for (size_t i = 0; i < json_array_size(regions); i++) {
		const json_t *region = json_array_get(regions, i);
		const char *reason = json_string_value(json_object_get(region, "copy_reason"));

		printf("  region: %lld bytes mapped, %lld copied", number(region, "mapped_bytes"),
		       number(region, "copied_bytes"));
		if (reason)
			printf(" (%s)", reason);
		putchar('\n');
	}
	print_traffic(context, "direct");
	print_traffic(context, "driver");
}

static void print_text(const char *fabric, const json_t *status)
{
	const json_t *contexts = json_object_get(status, "contexts");
	char *name = shca_printable(fabric);

	printf("fabric %s: %s\n", name, contexts ? "running" : "not running");
	for (size_t i = 0; i < json_array_size(contexts); i++)
		print_context(json_array_get(contexts, i));
	if (status) {
		puts("closed contexts");
		print_traffic(json_object_get(status, "closed"), "direct");
		print_traffic(json_object_get(status, "closed"), "driver");
	}
	free(name);
}

static void print_json(const char *fabric, json_t *status)
{
	json_t *output = json_pack("{so sb s[]}", "fabric", shca_json_text(fabric), "running",
				   status != NULL, "contexts");

	if (status)
		json_object_update(output, status);
	shca_json_print(output);
	json_decref(output);
}

int shca_status_main(int argc, char **argv)
{
	struct arguments arguments = {};
	json_t *status;
	char *fabric;

	argp_parse(&argp, argc, argv, 0, NULL, &arguments);
	fabric = shca_choose_fabric(arguments.fabric);
	status = shca_control_try(fabric, "status", NULL);
	if (arguments.json)
		print_json(fabric, status);
	else
		print_text(fabric, status);
	json_decref(status);
	free(fabric);
	return 0;
}
