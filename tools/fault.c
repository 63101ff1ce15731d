// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* softhca fault */
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "tools/command.h"
#include "tools/fault.h"
#include "tools/options.h"
#include "tools/quantity.h"

enum action {
	ADD,
	LIST,
	CLEAR,
	CLEAR_ALL
};

struct fault_arguments {
	const char *fabric;
	bool json;
	enum action action;
	struct shca_fault_words words;
	json_t *ids;
};

/* Returns false for a word that belongs to a fault's description. */
static bool take_word(struct fault_arguments *arguments, const char *word)
{
	if (arguments->action == LIST || arguments->action == CLEAR_ALL)
		shca_die("'%s' is a word too many", word);
	if (arguments->action == CLEAR && !json_array_size(arguments->ids) &&
	    !strcasecmp(word, "all")) {
		arguments->action = CLEAR_ALL;
		return true;
	}
	if (arguments->action == CLEAR) {
		json_array_append_new(arguments->ids,
				      json_integer((json_int_t)shca_parse_number(
					      "a fault's id", word, 1, UINT32_MAX)));
		return true;
	}
	if (!arguments->words.operation && !strcasecmp(word, "list"))
		arguments->action = LIST;
	else if (!arguments->words.operation && !strcasecmp(word, "clear"))
		arguments->action = CLEAR;
	return arguments->action != ADD;
}

static void settle_action(struct fault_arguments *arguments)
{
	static const struct shca_fault_words none;
	bool describes = memcmp(&arguments->words, &none, sizeof(none)) != 0;

	if (describes && arguments->action != ADD)
		shca_die("list and clear take only --fabric and --json");
	if (!describes && arguments->action == ADD)
		arguments->action = LIST;
}

static error_t parse(int key, char *arg, struct argp_state *state)
{
	struct fault_arguments *arguments = state->input;

	switch (key) {
	case ARGP_KEY_INIT:
		state->child_inputs[0] = &arguments->words;
		state->child_inputs[1] = &arguments->fabric;
		state->child_inputs[2] = &arguments->json;
		return 0;
	case ARGP_KEY_ARG:
		return take_word(arguments, arg) ? 0 : ARGP_ERR_UNKNOWN;
	case ARGP_KEY_END:
		settle_action(arguments);
		return 0;
	default:
		return ARGP_ERR_UNKNOWN;
	}
}

static const struct argp argp = {
	.parser = parse,
	.args_doc = "OPERATION [ERROR]\nlist\nclear [ID...]",
	.doc = "Make operations of running programs fail.\v"
	       "Operations and their errors:\n"
	       "  ibv_reg_mr, ibv_create_qp, ...  an errno, such as ENOMEM\n"
	       "  rdma_listen, rdma_accept, ...   an errno\n"
	       "  address, route, connect         an rdma_cm error event, or an errno\n"
	       "  send, recv                      a completion status, such as retry_exc_err\n"
	       "  qp, cq, srq, device             none: the object enters its error state\n\n"
	       "Without --nth, --every or --share, each match fails until the fault is cleared, and "
	       "an object fails at once. With them, an object fails at that work request.\n\n"
	       "Examples:\n"
	       "  softhca fault ibv_reg_mr ENOMEM --nth 3\n"
	       "  softhca fault send retry_exc_err --opcode rdma_write --every 1000\n"
	       "  softhca fault clear",
	.children = (const struct argp_child[]){ { .argp = &shca_fault_argp },
						 { .argp = &shca_fabric_argp },
						 { .argp = &shca_json_argp },
						 {} },
};

static void print_fault(const json_t *fault)
{
	char *text = shca_printable(shca_member_text(fault, "fault"));

	printf("%3lld %10lld %10lld  %s", shca_member_number(fault, "id"),
	       shca_member_number(fault, "hits"), shca_member_number(fault, "matches"), text);
	if (json_is_true(json_object_get(fault, "inherited")))
		printf(" (given to process %lld)", shca_member_number(fault, "pid"));
	puts(json_is_true(json_object_get(fault, "spent")) ? " (spent)" : "");
	free(text);
}

static void print_faults(const json_t *faults)
{
	if (!json_array_size(faults)) {
		puts("no faults");
		return;
	}
	printf("%3s %10s %10s  %s\n", "ID", "HITS", "MATCHES", "FAULT");
	for (size_t i = 0; i < json_array_size(faults); i++)
		print_fault(json_array_get(faults, i));
}

static void print_broken(const json_t *broken)
{
	for (size_t i = 0; i < json_array_size(broken); i++) {
		const json_t *object = json_array_get(broken, i);

		printf("%s", shca_member_text(object, "kind"));
		if (json_object_get(object, "number"))
			printf(" %lld", shca_member_number(object, "number"));
		if (shca_member_number(object, "pid"))
			printf(" of process %lld", shca_member_number(object, "pid"));
		puts(" is in error");
	}
}

static json_t *ask(const struct fault_arguments *arguments, const char *fabric)
{
	json_t *result;

	if (arguments->action == ADD)
		return shca_control_call(fabric, "fault-add",
					 shca_fault_describe(&arguments->words));
	if (json_array_size(arguments->ids))
		return shca_control_call(fabric, "fault-clear",
					 json_pack("{sO}", "ids", arguments->ids));
	result = shca_control_try(fabric, arguments->action == LIST ? "fault-list" : "fault-clear",
				  NULL);
	return result ?: json_pack("{s[]}", "faults");
}

int shca_fault_main(int argc, char **argv)
{
	struct fault_arguments arguments = { .ids = json_array() };
	json_t *result;
	char *fabric;

	shca_fault_parse_arguments(&argp, argc, argv, 0, &arguments);
	fabric = shca_choose_fabric(arguments.fabric);
	result = ask(&arguments, fabric);
	if (arguments.json)
		shca_json_print(result);
	else if (json_object_get(result, "broken"))
		print_broken(json_object_get(result, "broken"));
	else
		print_faults(json_object_get(result, "faults"));
	json_decref(result);
	json_decref(arguments.ids);
	free(fabric);
	return 0;
}
