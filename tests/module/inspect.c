// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include <stdio.h>
#include <unistd.h>

#include "tests/module/inspect.h"

#define LINE_SIZE 512

static FILE *open_process_file(const struct endpoint *ep, const char *name)
{
	char path[64];

	snprintf(path, sizeof(path), "/proc/%d/%s", ep->pid ?: getpid(), name);
	return created(fopen(path, "re"));
}

/* The line starts with "START-END PERMISSIONS OFFSET". */
static struct mapping parse_mapping(char *line)
{
	const uintptr_t start = strtoul(line, &line, 16), end = strtoul(line + 1, &line, 16);

	return (struct mapping){
		.start = (uint8_t *)start,
		.length = end - start,
		.offset = strtoull(line + strlen(" rwxs"), NULL, 16),
		.writable = line[2] == 'w',
	};
}

struct mappings device_mappings(const struct endpoint *ep)
{
	FILE *file = open_process_file(ep, "maps");
	struct mappings mappings = { 0 };
	char line[LINE_SIZE];

	while (fgets(line, sizeof(line), file)) {
		if (!strstr(line, "/dev/infiniband/uverbs"))
			continue;
		require(mappings.count < MAX_MAPPINGS, "over %d mappings", MAX_MAPPINGS);
		mappings.at[mappings.count++] = parse_mapping(line);
	}
	fclose(file);
	assert_int_not_equal(mappings.count, 0);
	return mappings;
}

const struct mapping *find_mapping(const struct mappings *mappings, uint64_t offset)
{
	for (unsigned int i = 0; i < mappings->count; i++)
		if (mappings->at[i].offset == offset)
			return &mappings->at[i];
	return NULL;
}

unsigned int count_new_mappings(const struct endpoint *ep, const struct mappings *before)
{
	const struct mappings now = device_mappings(ep);
	unsigned int count = 0;

	for (unsigned int i = 0; i < now.count; i++)
		count += !find_mapping(before, now.at[i].offset);
	return count;
}

/* Reads the number after the label, and closes the file. */
static long read_figure(FILE *file, const char *label)
{
	char line[LINE_SIZE];
	bool found = false;

	while (!found && fgets(line, sizeof(line), file))
		found = !strncmp(line, label, strlen(label));
	fclose(file);
	require(found, "the kernel does not report %s", label);
	return strtol(line + strlen(label), NULL, 10);
}

long bytes_charged(const struct endpoint *ep)
{
	return read_figure(open_process_file(ep, "status"), "VmPin:") * KIB;
}

static long read_vmstat(const char *label)
{
	return read_figure(created(fopen("/proc/vmstat", "re")), label);
}

long pages_pinned(void)
{
	/* Reading this file gathers the counts that each CPU has yet to hand in. */
	FILE *refresh = created(fopen("/proc/sys/vm/stat_refresh", "re"));

	assert_int_equal(fgetc(refresh), EOF);
	fclose(refresh);
	return read_vmstat("nr_foll_pin_acquired") - read_vmstat("nr_foll_pin_released");
}

long kernel_memory(const char *label)
{
	return read_figure(created(fopen("/proc/meminfo", "re")), label) * KIB;
}

static int close_and_await_unpinning(void **state)
{
	close_endpoints(state);
	wait_until(pages_pinned() == 0);
	return 0;
}

void demand_unpinning(struct CMUnitTest *tests, size_t count)
{
	for (size_t i = 0; i < count; i++)
		tests[i].teardown_func = close_and_await_unpinning;
}
