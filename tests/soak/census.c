// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include <stdio.h>
#include <unistd.h>

#include "tests/module/inspect.h"
#include "tests/soak/census.h"
#include "tests/support/process.h"

#define HEAP_SLACK_KIB 512

/* 0 under the module. */
static pid_t daemon_process;

void census_init(void)
{
	struct ibv_context *context = open_device();

	daemon_process = serving_process(context->cmd_fd);
	assert_ok(ibv_close_device(context));
}

static void note(struct census *census, const char *name, long value, long slack)
{
	census->figures[census->count++] = (struct figure){ name, value, slack };
}

/* Of all of the kernel's general caches, since the module has none of its own. */
static long kmalloc_kib(void)
{
	FILE *file = created(fopen("/proc/slabinfo", "re"));
	char line[256], *rest;
	long bytes = 0;

	while (fgets(line, sizeof(line), file)) {
		long objects;

		if (strncmp(line, "kmalloc-", strlen("kmalloc-")) != 0)
			continue;
		/* The name, the objects in use, all objects, and their size. */
		objects = strtol(strchr(line, ' '), &rest, 10);
		strtol(rest, &rest, 10);
		bytes += objects * strtol(rest, NULL, 10);
	}
	fclose(file);
	return bytes / KIB;
}

static long count_device_mappings(pid_t pid)
{
	return count_mappings(pid, "/memfd:softhca") + count_mappings(pid, "/dev/infiniband/");
}

struct census take_census(pid_t worker)
{
	struct census census = { 0 };

	if (daemon_process) {
		note(&census, "the daemon's descriptors", count_descriptors(daemon_process), 0);
		/* From the first atomic that it runs on a context's memory, it keeps one page. */
		note(&census, "the daemon's mappings", count_device_mappings(daemon_process),
		     worker ? 1 : 0);
		note(&census, "the daemon's data, in KiB",
		     (long)status_field(daemon_process, "VmData:"), HEAP_SLACK_KIB);
	} else {
		note(&census, "pinned pages", pages_pinned(), 0);
		note(&census, "the module's segments",
		     count_lines("/proc/vmallocinfo", "[softhca]"), 0);
		note(&census, "kmalloc, in KiB", kmalloc_kib(), HEAP_SLACK_KIB);
	}
	if (worker) {
		note(&census, "a survivor's descriptors", count_descriptors(worker), 0);
		note(&census, "a survivor's mappings", count_device_mappings(worker), 0);
		note(&census, "a survivor's data, in KiB", (long)status_field(worker, "VmData:"),
		     HEAP_SLACK_KIB);
	}
	return census;
}

static bool has_grown(const struct census *before, const struct census *now)
{
	for (unsigned int i = 0; i < now->count; i++)
		if (now->figures[i].value > before->figures[i].value + now->figures[i].slack)
			return true;
	return false;
}

void expect_census(const struct census *before, pid_t worker)
{
	struct patience patience = { 0 };
	struct census now;

	do
		now = take_census(worker);
	while (has_grown(before, &now) && keep_waiting(&patience));
	for (unsigned int i = 0; i < now.count; i++)
		printf("  %s: %ld before, %ld after\n", now.figures[i].name,
		       before->figures[i].value, now.figures[i].value);
	require(!has_grown(before, &now), "%s", "something has leaked");
}
