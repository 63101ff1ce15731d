// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "bench/process.h"

#include <err.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

void pin(const char *cpu)
{
	cpu_set_t set;

	CPU_ZERO(&set);
	CPU_SET(strtoul(cpu, NULL, 10), &set);
	if (sched_setaffinity(0, sizeof(set), &set))
		err(1, "cannot run on CPU %s", cpu);
}

void unpin(void)
{
	cpu_set_t set;

	if (sched_getaffinity(getppid(), sizeof(set), &set) ||
	    sched_setaffinity(0, sizeof(set), &set))
		err(1, "cannot leave a CPU");
}

static double kibibytes(pid_t pid, const char *name, const char *field)
{
	char line[256];
	FILE *file;

	snprintf(line, sizeof(line), "/proc/%d/%s", pid, name);
	file = fopen(line, "re");
	if (!file)
		err(1, "cannot open %s", line);
	do {
		if (!fgets(line, sizeof(line), file))
			errx(1, "%s has no field %s", name, field);
	} while (strncmp(line, field, strlen(field)) != 0);
	fclose(file);
	return strtod(line + strlen(field), NULL);
}

double memory_of(pid_t pid)
{
	return 1024 * (kibibytes(pid, "smaps_rollup", "Pss:") + kibibytes(pid, "status", "VmPTE:"));
}
