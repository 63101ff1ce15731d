// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "tools/run.h"

#include <dirent.h>
#include <signal.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tools/command.h"
#include "util/base.h"

#define GRACE_NS 2000000000ULL
#define LOOK_INTERVAL_US 10000
/* Pids can be reused during a walk, which must end even so. */
#define MAX_GENERATIONS 4096

struct process {
	pid_t parent;
	bool is_spared;
};

static bool read_process(pid_t pid, struct process *process)
{
	char *path = shca_format("/proc/%d/stat", pid), line[256] = "";
	FILE *file = fopen(path, "re");
	const char *name_end;

	free(path);
	if (!file)
		return false;
	/* "PID (NAME) STATE PARENT ...", where the name can hold anything. */
	name_end = fread(line, 1, sizeof(line) - 1, file) ? strrchr(line, ')') : NULL;
	fclose(file);
	if (!name_end)
		return false;
	process->parent = (pid_t)strtol(name_end + strlen(") S "), NULL, 10);
	process->is_spared =
		strstr(line, " (" SHCA_DAEMON ") ") || strstr(line, " (" SHCA_SWEEPER ") ");
	return true;
}

static bool is_to_end(pid_t pid)
{
	struct process process;

	if (!read_process(pid, &process) || process.is_spared)
		return false;
	for (int i = 0; i < MAX_GENERATIONS; i++) {
		if (process.parent == getpid())
			return true;
		if (!read_process(process.parent, &process))
			break;
	}
	return false;
}

/* Returns how many it could signal. */
static unsigned int signal_all(int number)
{
	DIR *proc = opendir("/proc");
	const struct dirent *entry;
	unsigned int count = 0;

	if (!proc)
		shca_die("cannot list the command's processes: /proc: %s", strerror(errno));
	while (waitpid(-1, NULL, WNOHANG) > 0)
		continue;
	while ((entry = readdir(proc))) {
		pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10);

		count += pid > 0 && is_to_end(pid) && !kill(pid, number);
	}
	closedir(proc);
	return count;
}

static bool signal_until_gone(int number)
{
	u64 deadline = shca_clock_ns() + GRACE_NS;

	while (signal_all(number)) {
		if (shca_clock_ns() > deadline)
			return false;
		usleep(LOOK_INTERVAL_US);
	}
	return true;
}

void shca_end_descendants(void)
{
	signal_all(SIGTERM);
	/* A stopped process takes no notice of SIGTERM. */
	if (!signal_until_gone(SIGCONT) && !signal_until_gone(SIGKILL))
		fputs("softhca: some of the command's processes have not ended yet\n", stderr);
}
