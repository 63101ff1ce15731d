// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "tools/quantity.h"
#include "tests/support/check.h"

#define GIGA 1000000000ULL

static const struct {
	enum shca_quantity kind;
	uint64_t value;
	const char *texts[16]; /* the first is how it prints */
} spellings[] = {
	{ SHCA_RATE,
	  10 * GIGA,
	  { "10 Gb/s", "10Gb", "10 Gbit/s", "10gbit", "10Gbps", "10GBIT", "10 Gb / sec", "1.25GB/s",
	    "1.25 GBps", "1250 Mbytes/s", "10000mb", "1e10b", " 10Gb ", "10\u00a0Gb" } },
	{ SHCA_RATE, 8 << 20, { "8.38861 Mb/s", "1MiB/s", "8 Mibit" } },
	{ SHCA_RATE, 0, { "0 b/s", "0", "0Gb" } },
	{ SHCA_DURATION,
	  50000,
	  { "50 us", "50us", "50\u00b5s", "50\u03bcs", "50\u202f\u00b5s", "50 usec", ".05ms",
	    "50000NS", "+50 microseconds" } },
	{ SHCA_DURATION, 120 * GIGA, { "2 min", "2min", "120s", "2 Minutes" } },
	{ SHCA_TIMEOUT, 5400 * GIGA, { "1.5 h", "5400", "90m", "90min" } },
	{ SHCA_SIZE, 64 << 20, { "64 MiB", "64M", "64m", "64Mi", "65536 KiB", "67108864" } },
	{ SHCA_SIZE, 512, { "512 B", "512", "512 bytes", "0.5k" } },
	{ SHCA_SHARE, SHCA_WHOLE_SHARE / 100, { "1%", "1 %", "1.0%", "1/100", "1 percent" } },
	{ SHCA_SHARE, SHCA_WHOLE_SHARE, { "100%", "3 / 3" } },
	{ SHCA_SHARE, 1, { "1e-07%", "0.0000001%" } },
};

static const struct {
	enum shca_quantity kind;
	const char *text, *cause;
} mistakes[] = {
	{ SHCA_RATE, "10", "no unit" },
	{ SHCA_RATE, "10G", "bits or bytes" },
	{ SHCA_RATE, "10G/s", "bits or bytes" },
	{ SHCA_RATE, "10GBPS", "bits or bytes" },
	{ SHCA_RATE, "10Gb/h", "unknown" },
	{ SHCA_RATE, "50ms", "unknown" },
	{ SHCA_RATE, "2,5Gb", "comma" },
	{ SHCA_RATE, "1 000Mb", "unknown" },
	{ SHCA_RATE, "1.2.5Gb", "unknown" },
	{ SHCA_RATE, "1e30Tb", "too large" },
	{ SHCA_RATE, "fast", "number" },
	{ SHCA_DURATION, "", "number" },
	{ SHCA_DURATION, "50", "no unit" },
	{ SHCA_DURATION, "2m", "minutes or milliseconds" },
	{ SHCA_DURATION, "-5us", "negative" },
	{ SHCA_DURATION, "0.1ns", "too small" },
	{ SHCA_TIMEOUT, "inf", "number" },
	{ SHCA_TIMEOUT, "nan", "number" },
	{ SHCA_TIMEOUT, "1e99999", "too large" },
	{ SHCA_SIZE, "64MB", "1000s or in 1024s" },
	{ SHCA_SIZE, "0x40", "decimal" },
	{ SHCA_SIZE, "64Q", "unknown" },
	{ SHCA_SIZE, "00000000000000000000000000000000000000000000000000000000000000001", "long" },
	{ SHCA_SHARE, "1", "percentage or a fraction" },
	{ SHCA_SHARE, "0.5", "percentage or a fraction" },
	{ SHCA_SHARE, "101%", "more than 100%" },
	{ SHCA_SHARE, "1/0", "above zero" },
	{ SHCA_SHARE, "1/", "above zero" },
};

static void spellings_agree(void **state)
{
	for (EACH(row, spellings)) {
		char *printed = shca_quantity_text(row->kind, row->value);

		assert_string_equal(printed, row->texts[0]);
		free(printed);
		/* Printing rounds. */
		for (const char *const *text = row->texts + 1; *text; text++) {
			uint64_t value = 7;
			char *message = shca_quantity_parse(row->kind, *text, &value);

			require(!message, "%s", message);
			require(value == row->value, "%s gave %ju", *text, (uintmax_t)value);
		}
	}
}

static void what_is_printed_can_be_typed(void **state)
{
	for (EACH(row, spellings)) {
		uint64_t value = 7, error = row->value / 100000;

		assert_null(shca_quantity_parse(row->kind, row->texts[0], &value));
		assert_in_range(value, row->value - error, row->value + error);
	}
}

static void mistakes_are_named(void **state)
{
	for (EACH(row, mistakes)) {
		uint64_t value;
		char *message = shca_quantity_parse(row->kind, row->text, &value);

		require(message, "'%s' was accepted", row->text);
		require(strstr(message, row->text) && strstr(message, row->cause), "%s", message);
		free(message);
	}
}

static void messages_are_plain_text(void **state)
{
	uint64_t value;
	char *message = created(shca_quantity_parse(SHCA_RATE, "1\033[2J", &value));

	assert_null(strchr(message, '\033'));
	free(message);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(spellings_agree),
		cmocka_unit_test(what_is_printed_can_be_typed),
		cmocka_unit_test(mistakes_are_named),
		cmocka_unit_test(messages_are_plain_text),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
