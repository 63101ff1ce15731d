// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Random programs find each byte as it would be on hardware. TEST_SEED gives the first seed, and
 * TEST_PROGRAMS their number, which is one if only the seed is given. TEST_WITHOUT has names of
 * steps and allocators to leave out, between commas.
 *
 * An allocator can only be chosen at exec, so each program is this executable again, with its seed
 * as the argument. What it prints is kept, and shown if it fails.
 */
#include <dlfcn.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/programs/steps.h"

#define PROGRAMS scaled(24)
#define AT_ONCE 4

static const struct allocator {
	const char *name;
	const char *library;
} allocators[] = {
	{ "glibc", NULL },
	{ "jemalloc", "libjemalloc.so.2" },
	{ "glibc", NULL },
	{ "tcmalloc", "libtcmalloc_minimal.so.4" },
};

static struct run {
	pid_t pid;
	uint32_t seed;
	FILE *record;
} runs[AT_ONCE];

static char *left_out[64];

bool is_left_out(const char *name)
{
	for (EACH(word, left_out))
		if (*word && !strcmp(*word, name))
			return true;
	return false;
}

static void read_left_out(void)
{
	char *rest = getenv("TEST_WITHOUT");

	rest = rest && *rest ? created(strdup(rest)) : NULL;
	for (EACH(word, left_out)) {
		*word = strsep(&rest, ",");
		require(!*word || is_step(*word) ||
				pick_if(allocators, it->library && !strcmp(it->name, *word)),
			"TEST_WITHOUT names no step or allocator with '%s'", *word);
	}
}

static const struct allocator *allocator_for(uint32_t seed)
{
	const struct allocator *allocator = &allocators[seed % COUNT_OF(allocators)];

	return is_left_out(allocator->name) ? allocators : allocator;
}

/* Before or after the driver's own library, since users do both. */
static void preload(const char *library, bool first)
{
	const char *others = getenv("LD_PRELOAD") ?: "";
	char *list;

	assert_true(asprintf(&list, "%s %s", first ? library : others, first ? others : library) >
		    0);
	assert_ok(setenv("LD_PRELOAD", list, 1));
	free(list);
}

static void start(struct run *run, uint32_t seed)
{
	const char *library = allocator_for(seed)->library;
	char argument[16];

	*run = (struct run){ .seed = seed, .record = created(tmpfile()) };
	run->pid = fork();
	assert_return_code(run->pid, errno);
	if (run->pid)
		return;
	/* Without this, cmocka keeps a failure's message to itself. */
	setenv("CMOCKA_TEST_ABORT", "1", 1);
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	dup2(fileno(run->record), STDOUT_FILENO);
	dup2(fileno(run->record), STDERR_FILENO);
	if (library)
		preload(library, seed / COUNT_OF(allocators) % 2);
	snprintf(argument, sizeof(argument), "%u", seed);
	execl("/proc/self/exe", "programs", argument, NULL);
	abort();
}

static void report(const struct run *run, int status)
{
	rewind(run->record);
	for (int c; (c = getc(run->record)) != EOF;)
		putchar(c);
	printf("\nThe last of these steps %s, with %s. TEST_SEED=%u repeats them.\n",
	       WIFSIGNALED(status) && WTERMSIG(status) == SIGALRM ? "hung" : "failed",
	       allocator_for(run->seed)->name, run->seed);
}

/* Waits for a program, and returns whether it passed. */
static bool finish_one(void)
{
	int status;
	const pid_t pid = wait(&status);
	struct run *run = pick_if(runs, it->pid == pid);

	require(run, "wait: %s", strerror(errno));
	if (status)
		report(run, status);
	fclose(run->record);
	run->pid = 0;
	return !status;
}

static void programs_agree_with_the_reference(void **state)
{
	const uint32_t first = number_from("TEST_SEED", 1);
	const uint32_t count = number_from("TEST_PROGRAMS", getenv("TEST_SEED") ? 1 : PROGRAMS);
	uint32_t started = 0, finished = 0, passed = 0;

	read_left_out();
	do {
		struct run *run = pick_if(runs, !it->pid);

		if (run && started < count && passed == finished) {
			start(run, first + started++);
		} else if (started) {
			passed += finish_one();
			finished++;
		}
	} while (finished < started || (started < count && passed == finished));
	print_message("%u programs passed, from seed %u\n", passed, first);
	require(passed == count, "%u failed", finished - passed);
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = { cmocka_unit_test(programs_agree_with_the_reference) };
	const char *library;
	uint32_t seed;

	if (argc == 1)
		return RUN_TESTS(tests);
	setvbuf(stdout, NULL, _IOLBF, 0);
	read_left_out();
	seed = strtoul(argv[1], NULL, 10);
	library = allocator_for(seed)->library;
	require(!library || dlopen(library, RTLD_LAZY | RTLD_NOLOAD), "%s is missing", library);
	run_program(seed);
	return 0;
}
