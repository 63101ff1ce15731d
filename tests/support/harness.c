// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include <fnmatch.h>
#include <stdio.h>
#include <sys/param.h>

#include "tests/support/harness.h"

/* NULL without AddressSanitizer. */
__attribute__((weak)) void check_for_leaks(void) __asm__("__lsan_do_leak_check");

static bool leaks_on_purpose;

uint32_t number_from(const char *variable, uint32_t otherwise)
{
	const char *text = getenv(variable);
	unsigned long number;
	char *end;

	if (!text)
		return otherwise;
	number = strtoul(text, &end, 10);
	require(*text && !*end && number <= UINT32_MAX, "%s is not a 32-bit number", variable);
	return number;
}

int scaled(int rounds)
{
	const char *text = getenv("TEST_DIVISOR");
	char *end = NULL;
	long divisor = text ? strtol(text, &end, 10) : 1;

	require(divisor > 0 && !(end && *end), "TEST_DIVISOR is '%s', not a positive number", text);
	return (int)MAX(rounds / divisor, MIN(rounds, 2));
}

void forgo_leak_check(void)
{
	leaks_on_purpose = true;
}

void prepare_tests(void)
{
	const char *filter = getenv("TEST_FILTER");

	if (filter)
		cmocka_set_test_filter(filter);
	/* A run that is killed at its time limit should still show which test hung. */
	setvbuf(stdout, NULL, _IOLBF, 0);
	/* scripts/sanitize turns that off for other people's programs. */
	if (check_for_leaks && !leaks_on_purpose)
		atexit(check_for_leaks);
}

static void skipped(void **state)
{
	skip();
}

int run_chosen_tests(const struct CMUnitTest *tests, size_t count)
{
	struct CMUnitTest *chosen = created(calloc(count, sizeof(*chosen)));
	const char *pattern = getenv("TEST_SKIP");
	int failures;

	for (size_t i = 0; i < count; i++) {
		chosen[i] = tests[i];
		if (pattern && !fnmatch(pattern, tests[i].name, FNM_EXTMATCH))
			chosen[i].test_func = skipped;
	}
	prepare_tests();
	failures = _cmocka_run_group_tests("tests", chosen, count, NULL, NULL);
	free(chosen);
	return failures != 0;
}

int close_endpoints(void **state)
{
	ep_close_all();
	return 0;
}
