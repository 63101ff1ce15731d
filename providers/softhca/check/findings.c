// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Takes stacks, folds repeats, and has softhca-finding make a report of each new finding. */
#include <dlfcn.h>
#include <execinfo.h>
#include <fcntl.h>
#include <limits.h>
#include <link.h>
#include <search.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>
#include <valgrind/memcheck.h>

#include "providers/softhca/check/internal.h"
#include "util/user/log.h"

#define MAX_VARIABLES 3
#define MAX_ARGUMENTS (3 + 2 * (2 + 2 * SHCA_MAX_FRAMES))

static const struct {
	const char *name;
	bool is_error;
} kinds[] = {
#define KIND(id, name, is_error, ...) { name, is_error },
	SHCA_FINDING_KINDS(KIND)
};

static struct shca_lock lock;
static __thread int lock_depth, saved_errno;
static __thread struct shca_stack *here;

/* As they were at the start, since a program may clear its environment. */
static enum shca_check_mode mode;
static char *variables[MAX_VARIABLES + 1];
static bool is_supervised;

static void *stacks, *reported;
static pid_t failing_process;

static bool keep_variable(const char *name)
{
	const char *value = secure_getenv(name);
	char **next = variables;

	while (*next)
		next++;
	return value && *value && asprintf(next, "%s=%s", name, value) > 0;
}

__attribute__((constructor)) static void read_variables(void)
{
	const char *value = secure_getenv(SHCA_ENV_CHECK);
	int parsed = value ? shca_parse_check_mode(value) : SHCA_CHECK_OFF;

	if (parsed < 0)
		shca_log_print(SHCA_ENV_CHECK " must be 1, 0 or strict, and is taken for 1");
	mode = parsed < 0 ? SHCA_CHECK_ERRORS : parsed;
	if (!mode)
		return;
	keep_variable(SHCA_ENV_CHECK);
	keep_variable(SHCA_ENV_SUPPRESSIONS);
	is_supervised = keep_variable(SHCA_ENV_FINDINGS);
}

bool shca_checker_is_on(void)
{
	return mode;
}

void shca_check_lock(void)
{
	if (lock_depth++)
		return;
	saved_errno = errno;
	shca_lock(&lock);
	shca_hide_from_tsan(true);
	VALGRIND_DISABLE_ERROR_REPORTING;
}

void shca_check_unlock(void)
{
	if (--lock_depth)
		return;
	VALGRIND_ENABLE_ERROR_REPORTING;
	shca_hide_from_tsan(false);
	shca_unlock(&lock);
	errno = saved_errno;
}

void *shca_check_must(void *allocated)
{
	if (!allocated) {
		shca_log_print("--check has run out of memory");
		abort();
	}
	return allocated;
}

/* Returns the tree's own copy of the key, and tells whether that is new. */
static void *intern(void **tree, const void *key, size_t size,
		    int (*compare)(const void *, const void *), bool *is_new)
{
	void **found = shca_check_must(tsearch(key, tree, compare));

	*is_new = *found == key;
	if (*is_new)
		*found = memcpy(shca_check_must(malloc(size)), key, size);
	return *found;
}

static int compare_stacks(const void *a, const void *b)
{
	return memcmp(((const struct shca_stack *)a)->frames,
		      ((const struct shca_stack *)b)->frames, sizeof(here->frames));
}

struct shca_stack *shca_here(void)
{
	struct shca_stack stack = {};
	bool is_new;

	if (!here) {
		stack.depth = backtrace(stack.frames, SHCA_MAX_FRAMES);
		here = intern(&stacks, &stack, sizeof(stack), compare_stacks, &is_new);
	}
	return here;
}

void shca_forget_here(void)
{
	here = NULL;
}

/* ---- The reporter's command line ---- */

struct command {
	char *argv[MAX_ARGUMENTS + 1];
	int count;
};

static shca_formats(2) void add(struct command *command, const char *format, ...)
{
	char **argument = &command->argv[command->count++];
	va_list arguments;

	va_start(arguments, format);
	shca_check_must(vasprintf(argument, format, arguments) < 0 ? NULL : *argument);
	va_end(arguments);
}

static void add_stack(struct command *command, struct shca_witness witness)
{
	char program[PATH_MAX] = "", path[PATH_MAX];

	if (!witness.stack)
		return;
	add(command, "--stack");
	add(command, "%s", witness.title);
	if (readlink("/proc/self/exe", program, sizeof(program) - 1) < 0)
		snprintf(program, sizeof(program), "%s", program_invocation_name);
	for (int i = 0; i < witness.stack->depth; i++) {
		void *frame = witness.stack->frames[i];
		struct link_map *map;
		Dl_info info;

		if (!dladdr1(frame, &info, (void **)&map, RTLD_DL_LINKMAP))
			continue;
		add(command, "%s",
		    *map->l_name ? realpath(map->l_name, path) ?: map->l_name : program);
		add(command, "%#lx", (unsigned long)((uintptr_t)frame - map->l_addr));
	}
}

static void add_reporter(struct command *command)
{
	char path[PATH_MAX] = "", *slash;
	Dl_info info;

	if (dladdr(&lock, &info) && realpath(info.dli_fname, path) && (slash = strrchr(path, '/')))
		*slash = 0;
	add(command, "%s/" SHCA_FINDING_PROGRAM, path);
}

/* Returns how many lines it has passed on, or a negative errno. */
static int run_reporter(struct command *command)
{
	posix_spawn_file_actions_t actions;
	char line[SHCA_LOG_LINE];
	int ends[2], lines = 0, err, status = 0;
	FILE *output;
	pid_t child;

	if (pipe2(ends, O_CLOEXEC))
		return -errno;
	posix_spawn_file_actions_init(&actions);
	posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
	err = posix_spawn(&child, command->argv[0], &actions, NULL, command->argv, variables);
	posix_spawn_file_actions_destroy(&actions);
	close(ends[1]);
	output = shca_check_must(fdopen(ends[0], "r"));
	while (!err && !feof(output)) {
		if (!fgets(line, sizeof(line), output))
			continue;
		line[strcspn(line, "\n")] = 0;
		shca_log_print(line);
		lines++;
	}
	fclose(output);
	if (!err)
		TEMP_FAILURE_RETRY(waitpid(child, &status, 0));
	/* It could not tell softhca run. */
	if (status)
		is_supervised = false;
	return err ? -err : lines ?: status ? -EIO : 0;
}

static bool publish(enum shca_finding_kind kind, struct shca_witness first,
		    struct shca_witness second, const char *text)
{
	struct command command = {};
	char line[SHCA_LOG_LINE];
	int lines;

	add_reporter(&command);
	add(&command, "%s", kinds[kind].name);
	add(&command, "%s", text);
	add_stack(&command, first);
	add_stack(&command, second);
	lines = run_reporter(&command);
	if (lines < 0) {
		snprintf(line, sizeof(line), "%s: %s: %s (no stack, since %s fails with %s)",
			 kinds[kind].is_error ? "error" : "warning", kinds[kind].name, text,
			 SHCA_FINDING_PROGRAM, strerrorname_np(-lines));
		shca_log_print(line);
		is_supervised = false;
	}
	while (command.count)
		free(command.argv[--command.count]);
	return lines;
}

struct finding {
	uintptr_t kind;
	const struct shca_stack *stacks[2];
};

static int compare_findings(const void *a, const void *b)
{
	return memcmp(a, b, sizeof(struct finding));
}

void shca_report(enum shca_finding_kind kind, struct shca_witness first, struct shca_witness second,
		 const char *format, ...)
{
	const struct finding finding = { kind, { first.stack, second.stack } };
	char text[SHCA_LOG_LINE / 2];
	va_list arguments;
	int cancel_state;
	bool is_new;

	intern(&reported, &finding, sizeof(finding), compare_findings, &is_new);
	if (!is_new)
		return;
	va_start(arguments, format);
	vsnprintf(text, sizeof(text), format, arguments);
	va_end(arguments);
	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
	if (publish(kind, first, second, text) &&
	    (kinds[kind].is_error || mode == SHCA_CHECK_STRICT))
		failing_process = getpid();
	pthread_setcancelstate(cancel_state, NULL);
}

bool shca_findings_fail_exit(int status)
{
	return !status && !is_supervised && shca_load(&failing_process) == getpid();
}
