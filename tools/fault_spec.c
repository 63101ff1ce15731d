// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Parses and checks the words of a fault. */
#include "tools/fault.h"

#include <ctype.h>
#include <inttypes.h>

#include "tools/command.h"
#include "tools/quantity.h"
#include "transport/packet/chunk.h"

#define FIRST_KEY 0x100
#define SPACES " \t\n"

enum option_index {
	NODE,
	PID,
	QP,
	OPCODE,
	STATE,
	NTH,
	EVERY,
	SHARE,
	SEED,
	TIMES,
	OPTIONS
};
_Static_assert(OPTIONS == SHCA_FAULT_OPTIONS, "each option has its place");

#define OPTION(index, long_name, value, text)   \
	[index] = { .name = (long_name),        \
		    .key = FIRST_KEY + (index), \
		    .arg = (value),             \
		    .doc = (text),              \
		    .group = (index) < NTH ? 1 : 2 }

static const struct argp_option options[] = {
	OPTION(NODE, "node", "NODE[/ADAPTER]", "Match only the operations of this node"),
	OPTION(PID, "pid", "PID", "Match only those of this process"),
	OPTION(QP, "qp", "NUMBER", "Match only those on this QP"),
	OPTION(OPCODE, "opcode", "NAME,...", "Match only work requests with these opcodes"),
	OPTION(STATE, "state", "NAME,...", "Match only ibv_modify_qp to these states"),
	OPTION(NTH, "nth", "N", "Fail only the Nth match"),
	OPTION(EVERY, "every", "N", "Fail every Nth match"),
	OPTION(SHARE, "share", "SHARE", "Fail a share of the matches, such as 1%"),
	OPTION(SEED, "seed", "N", "Decides which are in the share; 0 by default"),
	OPTION(TIMES, "times", "N", "Fail N in all; with --nth, N in a row"),
	{},
};

void shca_fault_parse_arguments(const struct argp *argp, int argc, char **argv, unsigned int flags,
				void *input)
{
	for (int i = 1; i < argc; i++)
		if (!strncmp(argv[i], "-E", 2))
			argv[i]++;
	shca_parse_arguments(argp, argc, argv, flags, input);
}

/* The words point into the sentence. */
static void take_sentence(struct shca_fault_words *words, char *sentence)
{
	char **argv = calloc(strlen(sentence) + 2, sizeof(*argv)), *word;
	int argc = 0;

	if (!argv)
		shca_die("out of memory");
	argv[argc++] = "softhca fault";
	while ((word = strsep(&sentence, SPACES)))
		if (*word)
			argv[argc++] = word;
	shca_fault_parse_arguments(&shca_fault_argp, argc, argv, ARGP_NO_HELP, words);
	free(argv);
}

static void take_word(struct shca_fault_words *words, char *word)
{
	if (strpbrk(word, SPACES))
		take_sentence(words, word);
	else if (!words->operation)
		words->operation = word;
	else if (!words->error)
		words->error = word;
	else
		shca_die("'%s' is a word too many: a fault has an operation and an error", word);
}

static error_t parse(int key, char *arg, struct argp_state *state)
{
	struct shca_fault_words *words = state->input;

	if (key == ARGP_KEY_ARG) {
		take_word(words, arg);
		return 0;
	}
	if (key < FIRST_KEY || key >= FIRST_KEY + OPTIONS)
		return ARGP_ERR_UNKNOWN;
	if (words->options[key - FIRST_KEY])
		shca_die("--%s is given twice", options[key - FIRST_KEY].name);
	words->options[key - FIRST_KEY] = arg;
	return 0;
}

const struct argp shca_fault_argp = { .options = options, .parser = parse };

/* The object, and the clean form of its words. */
struct description {
	const struct shca_fault_words *words;
	const struct shca_fault_operation *operation;
	json_t *object;
	FILE *text;
};

static void set_number(struct description *description, const char *key, uint64_t number)
{
	json_object_set_new(description->object, key, json_integer((json_int_t)number));
}

static void add_number(struct description *description, enum option_index index, uint64_t least,
		       uint64_t most)
{
	const char *typed = description->words->options[index];
	char *option = shca_format("--%s", options[index].name);

	if (typed) {
		uint64_t number = shca_parse_number(option, typed, least, most);

		set_number(description, options[index].name, number);
		fprintf(description->text, " %s %" PRIu64, option, number);
	}
	free(option);
}

/* Returns their mask, or 0 if the option was not given. */
static uint32_t add_details(struct description *description, enum option_index index,
			    unsigned int (*find)(const char *typed, const char **name))
{
	const char *typed = description->words->options[index], *name;
	char *list, *rest, *item;
	uint32_t mask = 0;

	if (!typed)
		return 0;
	rest = list = shca_format("%s", typed);
	fprintf(description->text, " --%s ", options[index].name);
	while ((item = strsep(&rest, ","))) {
		uint32_t bit = 1U << find(item + strspn(item, SPACES), &name);

		if (!(mask & bit))
			fprintf(description->text, "%s%s", mask ? "," : "", name);
		mask |= bit;
	}
	set_number(description, "details", mask);
	free(list);
	return mask;
}

static void refuse_unless(const struct description *description, enum option_index index, bool fits)
{
	if (description->words->options[index] && !fits)
		shca_die("--%s means nothing for %s", options[index].name,
			 description->operation->name);
}

static bool any_takes_receive(uint32_t opcodes)
{
	for (int opcode = 0; opcode < SHCA_OPCODES; opcode++)
		if ((opcodes & 1U << opcode) && shca_op_takes_receive(opcode))
			return true;
	return false;
}

static void add_scope(struct description *description)
{
	const struct shca_fault_operation *operation = description->operation;
	const char *node = description->words->options[NODE];
	uint32_t opcodes;

	refuse_unless(description, QP, operation->traits & SHCA_NAMES_QP);
	refuse_unless(description, STATE, operation->traits & SHCA_TAKES_STATE);
	refuse_unless(description, OPCODE, operation->site == SHCA_SITE_WORK);
	if (node) {
		json_object_set_new(description->object, "node", shca_json_text(node));
		fprintf(description->text, " --node %s", node);
	}
	add_number(description, PID, 1, INT32_MAX);
	add_number(description, QP, 2, SHCA_QPN_MASK);
	add_details(description, STATE, shca_find_qp_state);
	opcodes = add_details(description, OPCODE, shca_find_opcode);
	if (opcodes && operation->commands == 1U << SHCA_WORK_RECEIVE &&
	    !any_takes_receive(opcodes))
		shca_die("'%s' takes no receive", description->words->options[OPCODE]);
}

static void add_share(struct description *description, const char *typed)
{
	uint64_t share = shca_quantity_option(SHCA_SHARE, "--share", typed);
	char *text = shca_quantity_text(SHCA_SHARE, share);

	set_number(description, "share", share);
	fprintf(description->text, " --share %s", text);
	free(text);
}

static bool is_counted(const struct shca_fault_words *words)
{
	const char *const *given = words->options;

	return given[NTH] || given[EVERY] || given[SHARE] || given[TIMES];
}

static void add_trigger(struct description *description)
{
	const char *const *given = description->words->options;

	if (!!given[NTH] + !!given[EVERY] + !!given[SHARE] > 1)
		shca_die("--nth, --every and --share exclude each other");
	if (given[SEED] && !given[SHARE])
		shca_die("--seed needs --share");
	if (given[OPCODE] && description->operation->effect >= SHCA_EFFECT_QP &&
	    !is_counted(description->words))
		shca_die("--opcode needs --nth, --every or --share, or the %s fails at once",
			 description->operation->name);
	add_number(description, NTH, 1, INT64_MAX);
	add_number(description, EVERY, 1, INT64_MAX);
	if (given[SHARE])
		add_share(description, given[SHARE]);
	add_number(description, SEED, 0, INT64_MAX);
	add_number(description, TIMES, 1, INT64_MAX);
}

json_t *shca_fault_describe(const struct shca_fault_words *words)
{
	struct description description = { .words = words };
	const struct shca_fault_operation *operation;
	struct shca_outcome outcome;
	size_t length;
	char *text;

	if (!words->operation)
		shca_die("a fault needs an operation, such as ibv_reg_mr or send");
	operation = description.operation = shca_find_operation(words->operation);
	outcome = shca_find_outcome(operation, words->error);
	description.object = json_pack("{ss ss si sI si si}", "operation", operation->name, "error",
				       outcome.name, "site", operation->site, "commands",
				       (json_int_t)operation->commands, "effect", outcome.effect,
				       "code", outcome.code);
	description.text = open_memstream(&text, &length);
	if (!description.object || !description.text)
		shca_die("out of memory");

	fprintf(description.text, "%s %s", operation->name, outcome.name);
	add_scope(&description);
	add_trigger(&description);
	fclose(description.text);
	json_object_set_new(description.object, "text", shca_json_text(text));
	free(text);
	return description.object;
}

json_t *shca_fault_describe_for_run(const char *text)
{
	struct shca_fault_words words = {};
	char *sentence = shca_format("%s", text);
	json_t *fault;

	take_sentence(&words, sentence);
	fault = shca_fault_describe(&words);
	if (shca_find_operation(words.operation)->effect >= SHCA_EFFECT_QP && !is_counted(&words))
		shca_die("--fault '%s' needs a moment, such as --nth 1 for the first work request",
			 text);
	free(sentence);
	return fault;
}
