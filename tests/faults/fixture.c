// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "tests/faults/fixture.h"

#include <fcntl.h>
#include <jansson.h>
#include <spawn.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

struct command start_softhca(const char *name, const char *first, const char *second)
{
	const char *argv[] = { SOFTHCA_PROGRAM, name, "--json", first, second, NULL };
	posix_spawn_file_actions_t actions;
	struct command command;
	int ends[2];

	assert_ok(pipe2(ends, O_CLOEXEC));
	assert_ok(posix_spawn_file_actions_init(&actions));
	assert_ok(posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO));
	assert_ok(posix_spawn_file_actions_adddup2(&actions, ends[1], STDERR_FILENO));
	assert_ok(posix_spawn(&command.pid, argv[0], &actions, NULL, (char **)argv, environ));
	posix_spawn_file_actions_destroy(&actions);
	close(ends[1]);
	command.output = created(fdopen(ends[0], "r"));
	return command;
}

char *finish_softhca(struct command command)
{
	char *text = NULL;
	size_t size = 0;
	bool printed = getdelim(&text, &size, '\0', command.output) > 0;
	int status;

	fclose(command.output);
	assert_int_equal(waitpid(command.pid, &status, 0), command.pid);
	require(!status && printed, "softhca failed: %s", printed ? text : "in silence");
	return text;
}

static json_t *softhca(const char *name, const char *words)
{
	char *text = finish_softhca(start_softhca(name, words, NULL));
	const char *object = created(strchr(text, '{'));
	json_t *output = created(json_loads(object, 0, NULL));

	free(text);
	return output;
}

void fault(const char *format, ...)
{
	char words[256];
	va_list args;

	va_start(args, format);
	vsnprintf(words, sizeof(words), format, args);
	va_end(args);
	json_decref(softhca("fault", words));
}

void expect_counts(unsigned int hits, unsigned int matches)
{
	json_t *list = softhca("fault", "list");
	int listed_hits, listed_matches;

	assert_ok(json_unpack(list, "{s[{si si}!]}", "faults", "hits", &listed_hits, "matches",
			      &listed_matches));
	json_decref(list);
	assert_int_equal(listed_hits, hits);
	assert_int_equal(listed_matches, matches);
}

uint64_t sent_directly(void)
{
	json_t *status = softhca("status", NULL), *contexts = json_object_get(status, "contexts");
	uint64_t total = 0;

	for (size_t i = 0; i < json_array_size(contexts); i++) {
		json_int_t messages;
		int pid;

		assert_ok(json_unpack(json_array_get(contexts, i), "{si s{sI}}", "pid", &pid,
				      "direct", "messages", &messages));
		if (pid == getpid())
			total += messages;
	}
	json_decref(status);
	return total;
}

static void bring_up_impatiently(struct endpoint *from, const struct endpoint *to)
{
	struct ibv_qp_attr attr = link_attr(from, to);

	attr.timeout = 12;
	attr.retry_cnt = 1;
	ep_set_state(from, IBV_QPS_RESET);
	ep_bring_up(from, attr, IBV_QPS_RTS);
}

void connect_impatiently(struct endpoint *a, struct endpoint *b)
{
	bring_up_impatiently(a, b);
	bring_up_impatiently(b, a);
}

int end_fault_test(void **state)
{
	fault("clear");
	return close_endpoints(state);
}
