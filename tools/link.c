// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* softhca link: pulls, cuts, shapes and shows the links between adapters and their switch. */
#include <stdio.h>
#include <strings.h>

#include "drivers/common/fabric/shape.h"
#include "tools/command.h"
#include "tools/options.h"
#include "tools/quantity.h"

enum {
	KEY_RATE = 0x200,
	KEY_DELAY,
	KEY_LOSS,
	KEY_SEED,
	KEY_PEER,
};

struct link_options {
	const char *fabric;
	bool json;
	json_t *request;
};

static void set_number(json_t *request, const char *name, u64 value)
{
	json_object_set_new(request, name, json_integer((json_int_t)value));
}

static u64 parse_limited(enum shca_quantity kind, const char *option, const char *text, u64 least,
			 u64 most)
{
	u64 value = strcasecmp(text, "none") ? shca_quantity_option(kind, option, text) : 0;

	if (value && value < least)
		shca_die("%s: '%s' is too low; the least is %s", option, shca_printable(text),
			 shca_quantity_text(kind, least));
	if (value > most)
		shca_die("%s: '%s' is too high; the most is %s", option, shca_printable(text),
			 shca_quantity_text(kind, most));
	return value;
}

/* Options count for more, wherever they stand. */
static void clear_shape(json_t *request)
{
	json_t *zeroes = json_pack("{si si si si}", "rate", 0, "delay", 0, "loss", 0, "seed", 0);

	json_object_update_missing(request, zeroes);
	json_decref(zeroes);
}

static void parse_action(struct argp_state *state, json_t *request, const char *word)
{
	if (!strcasecmp(word, "up") || !strcasecmp(word, "down"))
		json_object_set_new(request, "up", json_boolean(!strcasecmp(word, "up")));
	else if (!strcasecmp(word, "clear"))
		clear_shape(request);
	else if (strcasecmp(word, "show") != 0)
		argp_error(state,
			   "'%s' is not down, up, clear or show; the node's name comes first",
			   shca_printable(word));
}

static void check_request(struct argp_state *state, const json_t *request)
{
	size_t size = json_object_size(request);

	if (size && !json_object_get(request, "node"))
		argp_error(state, "name a node; that of a program without --node is 'default'");
	if (json_object_get(request, "peer") && (!json_object_get(request, "up") || size > 3))
		argp_error(state, "--peer goes with down or up, and with nothing else");
}

static error_t parse(int key, char *arg, struct argp_state *state)
{
	struct link_options *options = state->input;
	json_t *request = options->request;

	switch (key) {
	case ARGP_KEY_INIT:
		state->child_inputs[0] = &options->fabric;
		state->child_inputs[1] = &options->json;
		return 0;
	case KEY_RATE:
		set_number(request, "rate",
			   parse_limited(SHCA_RATE, "--rate", arg, SHCA_MIN_RATE, SHCA_MAX_RATE));
		return 0;
	case KEY_DELAY:
		set_number(request, "delay",
			   parse_limited(SHCA_DURATION, "--delay", arg, 0, SHCA_MAX_DELAY));
		return 0;
	case KEY_LOSS:
		set_number(request, "loss",
			   parse_limited(SHCA_SHARE, "--loss", arg, 0, SHCA_TOTAL_LOSS));
		return 0;
	case KEY_SEED:
		set_number(request, "seed", shca_parse_number("--seed", arg, 0, INT64_MAX));
		return 0;
	case KEY_PEER:
		json_object_set_new(request, "peer", shca_json_text(arg));
		return 0;
	case ARGP_KEY_ARG:
		if (state->arg_num > 1)
			return ARGP_ERR_UNKNOWN;
		if (state->arg_num)
			parse_action(state, request, arg);
		else
			json_object_set_new(request, "node", shca_json_text(arg));
		return 0;
	case ARGP_KEY_END:
		check_request(state, request);
		return 0;
	default:
		return ARGP_ERR_UNKNOWN;
	}
}

static const struct argp argp = {
	.options =
		(const struct argp_option[]){
			{ .name = "rate",
			  .key = KEY_RATE,
			  .arg = "RATE",
			  .doc = "Limit each direction to RATE, such as 10Gb" },
			{ .name = "delay",
			  .key = KEY_DELAY,
			  .arg = "TIME",
			  .doc = "Delay each direction by TIME, such as 50us" },
			{ .name = "loss",
			  .key = KEY_LOSS,
			  .arg = "SHARE",
			  .doc = "Lose SHARE of the packets, such as 1%" },
			{ .name = "seed",
			  .key = KEY_SEED,
			  .arg = "N",
			  .doc = "Choose the lost packets by N" },
			{ .name = "peer",
			  .key = KEY_PEER,
			  .arg = "NODE",
			  .doc = "With down or up: only the way to NODE[/ADAPTER]" },
			{},
		},
	.parser = parse,
	.args_doc = "[NODE[/ADAPTER] [down|up|clear|show]]",
	.doc = "Pull, shape or show the links of a node's adapters."
	       "\v'clear' removes the rate, the delay and the loss, and a value of 0 removes one. "
	       "A program without --node is on the node 'default'.\n\n"
	       "Examples:\n"
	       "  softhca link default down\n"
	       "  softhca link a down --peer b\n"
	       "  softhca link a --rate 10Gb --delay 50us --loss 1%",
	.children = (const struct argp_child[]){ { .argp = &shca_fabric_argp },
						 { .argp = &shca_json_argp },
						 {} },
};

static void print_quantity(const char *label, enum shca_quantity kind, u64 value)
{
	char *text = shca_quantity_text(kind, value);

	if (value)
		printf(", %s %s", label, text);
	free(text);
}

static void print_count(const char *label, u64 count)
{
	if (count)
		printf(", %s %ju", label, (uintmax_t)count);
}

/* The daemon admits only plain names. */
static void print_link(const json_t *link)
{
	const json_t *cuts = json_object_get(link, "cut_off_from"), *peer;
	size_t index;

	printf("%s/%s: %s", shca_member_text(link, "node"), shca_member_text(link, "adapter"),
	       json_is_true(json_object_get(link, "up")) ? "up" : "down");
	json_array_foreach(cuts, index, peer)
		printf("%s %s", index ? "" : ", cut off from", json_string_value(peer));
	print_quantity("rate", SHCA_RATE, shca_member_number(link, "rate_bps"));
	print_quantity("delay", SHCA_DURATION, shca_member_number(link, "delay_ns"));
	print_quantity("loss", SHCA_SHARE, shca_member_number(link, "loss_ppb"));
	print_count("seed", shca_member_number(link, "seed"));
	print_count("times down", shca_member_number(link, "downs"));
	print_count("packets discarded", shca_member_number(link, "discarded_packets"));
	print_count("packets lost", shca_member_number(link, "lost_packets"));
	putchar('\n');
}

int shca_link_main(int argc, char **argv)
{
	struct link_options options = { .request = json_object() };
	json_t *result, *links;
	bool only_shows;
	char *fabric;

	shca_parse_arguments(&argp, argc, argv, 0, &options);
	only_shows = json_object_size(options.request) <= 1;
	fabric = shca_choose_fabric(options.fabric);
	result = shca_control_call(fabric, "link", options.request);
	links = json_object_get(result, "links");
	if (options.json)
		shca_json_print(result);
	else if (only_shows)
		for (size_t i = 0; i < json_array_size(links); i++)
			print_link(json_array_get(links, i));
	json_decref(result);
	free(fabric);
	return 0;
}
