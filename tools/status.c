// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* softhca status */
#include <stdbool.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#include "tools/command.h"
#include "tools/options.h"
#include "tools/quantity.h"
#include "tools/report.h"

#define KEY_WATCH 0x100
#define SHORTEST_INTERVAL (SHCA_SECOND / 10)
#define CLEAR_SCREEN "\033[H\033[2J"

struct status_arguments {
	const char *fabric;
	bool json;
	uint64_t interval;
};

static error_t parse(int key, char *arg, struct argp_state *state)
{
	struct status_arguments *arguments = state->input;

	switch (key) {
	case ARGP_KEY_INIT:
		state->child_inputs[0] = &arguments->fabric;
		state->child_inputs[1] = &arguments->json;
		return 0;
	case ARGP_KEY_ARG:
		/* getopt takes an optional value only after "=". */
		if (!arguments->interval || state->arg_num)
			return ARGP_ERR_UNKNOWN;
		/* fall through */
	case KEY_WATCH:
		arguments->interval =
			arg ? shca_quantity_option(SHCA_TIMEOUT, "--watch", arg) : SHCA_SECOND;
		if (arguments->interval < SHORTEST_INTERVAL)
			shca_die("--watch needs at least 100ms, not '%s'", arg);
		return 0;
	default:
		return ARGP_ERR_UNKNOWN;
	}
}

static const struct argp argp = {
	.options =
		(const struct argp_option[]){
			{ .name = "watch",
			  .key = KEY_WATCH,
			  .arg = "INTERVAL",
			  .flags = OPTION_ARG_OPTIONAL,
			  .doc = "Show it again each second, or each INTERVAL, with rates" },
			{},
		},
	.parser = parse,
	.doc = "Show a fabric's nodes, processes, queues, regions, counters and recent errors.\v"
	       "Examples:\n"
	       "  softhca status --watch\n"
	       "  softhca status --json | jq '.contexts[].queue_pairs[].waits_for'",
	.children = (const struct argp_child[]){ { .argp = &shca_fabric_argp },
						 { .argp = &shca_json_argp },
						 {} },
};

static void print_text(const char *fabric, const json_t *status)
{
	const json_t *contexts = json_object_get(status, "contexts");
	char *name = shca_printable(fabric);

	printf("fabric %s: %s\n", name, status ? "running" : "not running");
	free(name);
	if (!status)
		return;
	shca_report_subnet(stdout, status);
	shca_report_receive_contexts(stdout, status);
	shca_report_nodes(stdout, status);
	for (size_t i = 0; i < json_array_size(contexts); i++)
		shca_report_context(stdout, json_array_get(contexts, i));
	shca_report_cm_ids(stdout, status);
	shca_report_closed(stdout, status);
	shca_report_errors(stdout, status);
}

static void print_json(const char *fabric, json_t *status, bool one_line)
{
	json_t *output = json_pack("{so sb s[] s[] s[]}", "fabric", shca_json_text(fabric),
				   "running", status != NULL, "nodes", "contexts", "rdma_cm_ids");

	if (status)
		json_object_update(output, status);
	json_dumpf(output, stdout, one_line ? JSON_COMPACT : JSON_INDENT(2));
	putchar('\n');
	json_decref(output);
}

static void print(const struct status_arguments *arguments, const char *fabric, json_t *status)
{
	bool watching = arguments->interval;

	if (arguments->json) {
		print_json(fabric, status, watching);
		return;
	}
	if (watching)
		fputs(isatty(STDOUT_FILENO) ? CLEAR_SCREEN : "\n", stdout);
	print_text(fabric, status);
}

int shca_status_main(int argc, char **argv)
{
	struct status_arguments arguments = {};
	json_t *earlier = NULL;
	u64 earlier_time = 0;
	char *fabric;

	shca_parse_arguments(&argp, argc, argv, 0, &arguments);
	fabric = shca_choose_fabric(arguments.fabric);
	for (;;) {
		const struct timespec pause = { arguments.interval / SHCA_SECOND,
						arguments.interval % SHCA_SECOND };
		json_t *status = shca_control_try(fabric, "status", NULL);
		u64 now = shca_clock_ns();

		shca_add_rates(status, earlier, (double)(now - earlier_time) / SHCA_SECOND);
		print(&arguments, fabric, status);
		json_decref(earlier);
		earlier = status;
		earlier_time = now;
		if (!arguments.interval || fflush(stdout))
			break;
		nanosleep(&pause, NULL);
	}
	json_decref(earlier);
	free(fabric);
	return 0;
}
