// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* softhca-finding, whose arguments util/user/findings.h describes. */
#include "tools/findings/findings.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "tools/command.h"

/* The provider cuts longer lines off. */
#define LONGEST_LINE 480
#define CONTINUATION "        "

static __attribute__((noreturn)) void usage(void)
{
	shca_die("usage: " SHCA_FINDING_PROGRAM " KIND TEXT [--stack TITLE [FILE OFFSET]...]...");
}

/* Returns the words after the stack's. */
static char **add_stack(json_t *stacks, char **words)
{
	json_t *frames = json_array();

	if (strcmp(words[0], "--stack") != 0 || !words[1])
		usage();
	json_array_append_new(stacks, json_pack("{so so}", "title", shca_json_printable(words[1]),
						"frames", frames));
	for (words += 2; words[0] && strcmp(words[0], "--stack") != 0; words += 2) {
		char *end = NULL;
		uint64_t offset = words[1] ? strtoull(words[1], &end, 16) : 0;

		if (end == words[1] || *end)
			usage();
		shca_frames_add(frames, words[0], offset);
	}
	shca_frames_trim(frames);
	return words;
}

/* Unlike "comm" it is whole, and unlike "exe" it can be read after a change of user. */
static json_t *program_of(pid_t pid)
{
	char *path = shca_format("/proc/%d/cmdline", pid), words[PATH_MAX] = "";
	FILE *file = fopen(path, "re");

	if (file) {
		words[fread(words, 1, sizeof(words) - 1, file)] = '\0';
		fclose(file);
	}
	free(path);
	return shca_json_printable(basename(words));
}

static json_t *finding_of(char **words)
{
	json_t *stacks = json_array();
	json_t *finding = json_pack("{ss so so si so}", "kind", words[0], "text",
				    shca_json_printable(words[1]), "program", program_of(getppid()),
				    "pid", getppid(), "stacks", stacks);

	for (words += 2; *words;)
		words = add_stack(stacks, words);
	return finding;
}

/* Frees the line, which may be NULL. */
static void print(char *line)
{
	char *printable = shca_printable(line ?: "");

	for (const char *rest = printable; *rest;) {
		int length = (int)strnlen(rest, LONGEST_LINE);

		while ((rest[length] & 0xc0) == 0x80) /* within a character */
			length--;
		printf("%s%.*s\n", rest == printable ? "" : CONTINUATION, length, rest);
		rest += length;
	}
	free(printable);
	free(line);
}

static void print_frame(size_t number, const json_t *frame)
{
	const char *function = shca_member_text(frame, "function");
	long long line = shca_member_number(frame, "line");
	char *place = line ? shca_format("%s:%lld", shca_member_text(frame, "file"), line) :
			     shca_format("%s+%#llx", shca_member_text(frame, "object"),
					 shca_member_number(frame, "offset"));

	print(shca_format("    #%zu %s%s%s", number, function, *function ? " " : "", place));
	free(place);
}

static void print_finding(const struct shca_kind_info *kind, const json_t *finding)
{
	const json_t *stack, *frame;
	size_t i, number;

	print(shca_format("%s: %s: %s", shca_kind_level(kind), kind->name,
			  shca_member_text(finding, "text")));
	json_array_foreach(json_object_get(finding, "stacks"), i, stack) {
		print(shca_format("  %s:", shca_member_text(stack, "title")));
		json_array_foreach(json_object_get(stack, "frames"), number, frame)
			print_frame(number, frame);
	}
	print(shca_format("  on hardware: %s", kind->hardware));
	print(shca_format("  remedy: %s", kind->remedy));
}

int main(int argc, char **argv)
{
	const struct shca_kind_info *kind = argc > 2 ? shca_kind_named(argv[1]) : NULL;
	const char *path = getenv(SHCA_ENV_SUPPRESSIONS);
	struct shca_suppressions suppressions = {};
	char *unread, *unrecorded = NULL;
	json_t *finding;
	int status;

	/* So that the command can try whether we start. */
	if (argc == 1)
		return EXIT_SUCCESS;
	if (!kind)
		usage();
	finding = finding_of(argv + 1);
	unread = path && *path ? shca_suppressions_read(&suppressions, path) : NULL;
	if (!shca_suppressions_match(&suppressions, finding)) {
		/* First, because printing ends us if the program has been killed meanwhile. */
		unrecorded = shca_collection_add(finding);
		print_finding(kind, finding);
	}
	status = unrecorded ? EXIT_FAILURE : EXIT_SUCCESS;
	print(unread);
	print(unrecorded);
	shca_suppressions_free(&suppressions);
	json_decref(finding);
	return status;
}
