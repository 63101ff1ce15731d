// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * getopt prints a bad option as it is. So words that have control characters are first tried in
 * their printable form, with parsers that do nothing: an option is bad in both forms or in neither.
 */
#include "tools/command.h"

#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

static error_t accept_all(int key, char *arg, struct argp_state *state)
{
	/* In order, what follows the first argument is another command's. */
	if (key == ARGP_KEY_ARG && (state->flags & ARGP_IN_ORDER))
		state->next = state->argc;
	return 0;
}

static void *allocate(size_t count, size_t size)
{
	void *memory = calloc(count, size);

	if (!memory)
		shca_die("out of memory");
	return memory;
}

static struct argp *without_effects(const struct argp *argp)
{
	struct argp *copy = allocate(1, sizeof(*copy));
	struct argp_child *children;
	size_t count = 0;

	while (argp->children && argp->children[count].argp)
		count++;
	children = allocate(count + 1, sizeof(*children));
	for (size_t i = 0; i < count; i++) {
		children[i] = argp->children[i];
		children[i].argp = without_effects(children[i].argp);
	}
	*copy = *argp;
	copy->parser = accept_all;
	copy->children = children;
	return copy;
}

static void free_copy(const struct argp *copy)
{
	for (const struct argp_child *child = copy->children; child->argp; child++)
		free_copy(child->argp);
	free((void *)copy->children);
	free((void *)copy);
}

void shca_parse_arguments(const struct argp *argp, int argc, char **argv, unsigned int flags,
			  void *input)
{
	char **words = allocate(argc + 1, sizeof(*words));
	bool differ = false;

	for (int i = 0; i < argc; i++) {
		words[i] = shca_printable(argv[i]);
		differ |= strcmp(words[i], argv[i]) != 0;
	}
	if (differ) {
		struct argp *copy = without_effects(argp);

		argp_parse(copy, argc, words, flags, NULL, NULL);
		free_copy(copy);
	}
	for (int i = 0; i < argc; i++)
		free(words[i]);
	free((void *)words);
	argp_parse(argp, argc, argv, flags, NULL, input);
}
