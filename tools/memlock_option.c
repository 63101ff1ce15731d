// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "tools/options.h"

#include <inttypes.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "tools/command.h"
#include "tools/quantity.h"

/* As ulimit, systemd and Docker spell it. */
static bool means_unlimited(const char *text)
{
	static const char *const words[] = { SHCA_UNLIMITED, "infinity", "-1" };
	const char *start = text + strspn(text, " \t\n");
	size_t length = strcspn(start, " \t\n");

	if (start[length + strspn(start + length, " \t\n")])
		return false;
	for (size_t i = 0; i < sizeof(words) / sizeof(*words); i++)
		if (length == strlen(words[i]) && !strncasecmp(start, words[i], length))
			return true;
	return false;
}

char *shca_choose_memlock(const char *option)
{
	const char *name = option ? "--memlock" : SHCA_ENV_MEMLOCK;
	const char *text = option ? option : getenv(SHCA_ENV_MEMLOCK);
	uint64_t bytes;

	if (!text || (!option && !*text) || means_unlimited(text))
		return shca_format("%s", SHCA_UNLIMITED);
	bytes = shca_quantity_option(SHCA_SIZE, name, text);
	if (bytes && bytes < (uint64_t)getpagesize())
		shca_die("%s: %" PRIu64
			 " bytes is less than a page; for what ulimit -l calls %" PRIu64
			 ", write %" PRIu64 "K",
			 name, bytes, bytes, bytes);
	return shca_format("%" PRIu64, bytes);
}
