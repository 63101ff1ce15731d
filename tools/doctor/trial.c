// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The doctor tries things in other processes, which may need another environment, or crash. */
#include "tools/doctor/doctor.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tools/command.h"

#define TIME_LIMIT_S 60
#define OUR_PREFIX "softhca: "

/* Closes the file. The result has no final newline. */
static char *read_text(FILE *file)
{
	char *text = NULL;
	size_t room = 0;
	ssize_t length;

	rewind(file);
	length = getdelim(&text, &room, '\0', file);
	fclose(file);
	if (length <= 0) {
		free(text);
		return shca_format("%s", "");
	}
	if (text[length - 1] == '\n')
		text[length - 1] = '\0';
	return text;
}

static char *describe_end(const char *errors, int status)
{
	const char *ours = strstr(errors, OUR_PREFIX);
	const char *line = ours ? ours + strlen(OUR_PREFIX) : errors;

	if (WIFSIGNALED(status) && WTERMSIG(status) == SIGALRM)
		return shca_format("no answer in %d s", TIME_LIMIT_S);
	if (WIFSIGNALED(status))
		return shca_format("the trial died: %s", strsignal(WTERMSIG(status)));
	if (!*line)
		return shca_format("the trial ended with status %d", WEXITSTATUS(status));
	return shca_format("%.*s", (int)strcspn(line, "\n"), line);
}

static void become(const char *const argv[], char *const envp[], FILE *output, FILE *errors)
{
	dup2(fileno(output), STDOUT_FILENO);
	dup2(fileno(errors), STDERR_FILENO);
	alarm(TIME_LIMIT_S);
	execve(argv[0], (char *const *)argv, envp);
	fprintf(stderr, "cannot run %s: %s\n", argv[0], strerror(errno));
	_exit(SHCA_EXIT_CANNOT_RUN);
}

static FILE *create_file(void)
{
	FILE *file = fdopen(memfd_create("softhca-trial", MFD_CLOEXEC), "r");

	if (!file)
		shca_die("cannot make a file in memory: %s", strerror(errno));
	return file;
}

void shca_trial_init(struct shca_trial *trial, const char *const argv[], char *const envp[])
{
	FILE *output = create_file(), *errors = create_file();
	char *text;
	pid_t child;
	int status;

	/* If our caller ignores it, the child would leave no status. */
	signal(SIGCHLD, SIG_DFL);
	child = fork();
	if (!child)
		become(argv, envp, output, errors);
	if (child < 0 || waitpid(child, &status, 0) < 0)
		shca_die("cannot run %s: %s", argv[0], strerror(errno));
	text = read_text(errors);
	trial->passed = !status;
	trial->output = read_text(output);
	trial->complaint = describe_end(text, status);
	free(text);
}

void shca_trial_uninit(struct shca_trial *trial)
{
	free(trial->output);
	free(trial->complaint);
}
