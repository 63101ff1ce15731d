// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* softhca status */
#include <errno.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#include "drivers/hosted/fabric.h"
#include "drivers/hosted/message.h"
#include "drivers/hosted/protocol.h"
#include "drivers/hosted/sys.h"
#include "tools/command.h"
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

/* Returns the report as a file, or a negative errno and the reason. */
static int request_report(int connection, struct shca_hello *answer, const char **why)
{
	const struct shca_message request = { .code = SHCA_REQ_STATUS, .fd = -1 };
	struct shca_message reply = {};
	int err = shca_message_greet(connection, NULL, answer, why);

	if (!err)
		err = shca_message_ask(connection, &request, &reply, why);
	if (err)
		return err;
	err = reply.code ? reply.code : -EMFILE;
	*why = strerror(-err);
	return reply.fd >= 0 ? reply.fd : err;
}

/* Returns NULL if no daemon is running. */
static json_t *fetch_status(const char *fabric)
{
	struct shca_hello answer;
	const char *why;
	int connection = shca_fabric_connect(fabric, &why);
	int report = connection < 0 ? connection : request_report(connection, &answer, &why);
	json_error_t error;
	json_t *status;
	FILE *file;

	shca_sys_close(connection);
	if (report == -ENOENT || report == -EPIPE)
		return NULL;
	if (report < 0)
		shca_die("cannot use the fabric %s: %s", fabric, why);
	file = fdopen(report, "r");
	if (!file)
		shca_die("cannot read the daemon's report: %s", strerror(errno));
	status = json_loadf(file, 0, &error);
	fclose(file);
	if (!status)
		shca_die("cannot read the daemon's report: %s", error.text);
	return status;
}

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
	status = fetch_status(fabric);
	if (arguments.json)
		print_json(fabric, status);
	else
		print_text(fabric, status);
	json_decref(status);
	free(fabric);
	return 0;
}
