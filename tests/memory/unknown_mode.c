// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Runs with SOFTHCA_MEMORY set to something that is not a mode. */
#include "tests/memory/fixture.h"

static void registration_fails_and_says_why_once(void **state)
{
	static const char expected[] =
		"softhca: cannot register memory: SOFTHCA_MEMORY must be auto, map or copy\n";
	struct ibv_context *context = open_device();
	struct ibv_pd *pd = created(ibv_alloc_pd(context));
	int log = memfd_create("log", 0), saved = dup(STDERR_FILENO);
	char text[2 * sizeof(expected)] = {};

	assert_int_equal(dup2(log, STDERR_FILENO), STDERR_FILENO);
	for (int attempt = 0; attempt < 2; attempt++)
		assert_refused(ibv_reg_mr(pd, text, sizeof(text), FULL_ACCESS), EINVAL);
	assert_int_equal(dup2(saved, STDERR_FILENO), STDERR_FILENO);
	assert_return_code(pread(log, text, sizeof(text) - 1, 0), errno);
	assert_string_equal(text, expected);
	assert_ok(ibv_dealloc_pd(pd));
	assert_ok(ibv_close_device(context));
}

int main(void)
{
	const struct CMUnitTest tests[] = { TEST(registration_fails_and_says_why_once) };

	return RUN_TESTS(tests);
}
