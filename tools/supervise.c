// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The options of softhca run for which it has to outlive its command. */
#include "tools/run.h"

#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tools/command.h"
#include "tools/quantity.h"

#define REPORT_SECONDS 10
/* Automake's and Meson's way to say that a test was skipped. */
#define EXIT_SKIPPED 77

enum {
	KEY_TIMEOUT = 0x100,
	KEY_REQUIRE_TRAFFIC,
	KEY_REPORT
};

static error_t parse(int key, char *arg, struct argp_state *state)
{
	struct shca_supervision *supervision = state->input;

	switch (key) {
	case KEY_TIMEOUT:
		supervision->timeout = shca_quantity_option(SHCA_TIMEOUT, "--timeout", arg);
		return 0;
	case KEY_REQUIRE_TRAFFIC:
		supervision->require_traffic = true;
		return 0;
	case KEY_REPORT:
		if (!*arg || !strcmp(arg, "-"))
			argp_error(state, "--report needs the name of a file");
		supervision->report = arg;
		return 0;
	default:
		return ARGP_ERR_UNKNOWN;
	}
}

const struct argp shca_supervision_argp = {
	.options =
		(const struct argp_option[]){
			{ .name = "timeout",
			  .key = KEY_TIMEOUT,
			  .arg = "DURATION",
			  .doc = "After DURATION, show what each QP waits for and end the command" },
			{ .name = "require-traffic",
			  .key = KEY_REQUIRE_TRAFFIC,
			  .doc = "Fail if the command sent and received no RDMA message" },
			{ .name = "report",
			  .key = KEY_REPORT,
			  .arg = "FILE",
			  .doc = "Check, and write the findings of all processes to FILE as SARIF" },
			{},
		},
	.parser = parse,
};

/* All but those that stop a process: a shell expects us to stop along with the command. */
static void fill_with_passed_signals(sigset_t *set)
{
	sigfillset(set);
	sigdelset(set, SIGTSTP);
	sigdelset(set, SIGTTIN);
	sigdelset(set, SIGTTOU);
}

/* Returns 0 in the child, which has the signal handling that we were given. */
static pid_t start_child(const sigset_t *passed)
{
	void (*on_child)(int) = signal(SIGCHLD, SIG_DFL);
	pid_t parent = getpid(), child;
	sigset_t original;

	sigprocmask(SIG_BLOCK, passed, &original);
	child = fork();
	if (child < 0)
		shca_die("cannot start the command: %s", strerror(errno));
	if (child)
		return child;
	/* Killing softhca run kills the command, as it does when the two are one process. */
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	if (getppid() != parent)
		raise(SIGKILL);
	signal(SIGCHLD, on_child);
	sigprocmask(SIG_SETMASK, &original, NULL);
	return 0;
}

/* Orphans become our children too. */
static bool reap(pid_t child, int *status)
{
	pid_t ended;

	while ((ended = waitpid(-1, status, WNOHANG)) > 0)
		if (ended == child)
			return true;
	return false;
}

/* Returns false at the time limit, which SIGALRM brings forward, as it does for timeout(1). */
static bool wait_for_child(pid_t child, const sigset_t *passed, u64 timeout, int *status)
{
	const u64 start = shca_clock_ns();

	while (!reap(child, status)) {
		u64 spent = shca_clock_ns() - start, left = timeout - spent;
		const struct timespec limit = { left / SHCA_SECOND, left % SHCA_SECOND };
		siginfo_t info;

		if (timeout && spent >= timeout)
			return false;
		if (sigtimedwait(passed, &info, timeout ? &limit : NULL) < 0)
			continue;
		if (timeout && info.si_signo == SIGALRM)
			return false;
		/* What the terminal sends has reached the whole process group. */
		if (info.si_code <= SI_USER && info.si_pid != child)
			kill(child, info.si_signo);
	}
	return true;
}

static void unblock(int number)
{
	sigset_t set;

	signal(number, SIG_DFL);
	sigemptyset(&set);
	sigaddset(&set, number);
	sigprocmask(SIG_UNBLOCK, &set, NULL);
}

/* In a process of its own, since the command must end even if the daemon fails or hangs. */
static void report_hang(const struct shca_job *job, u64 timeout)
{
	char *limit = shca_quantity_text(SHCA_TIMEOUT, timeout);
	pid_t reporter;

	fprintf(stderr, "softhca: the command is still running after %s, and will be ended\n",
		limit);
	free(limit);
	reporter = fork();
	if (!reporter) {
		unblock(SIGALRM);
		alarm(REPORT_SECONDS);
		shca_job_report(job, stderr);
		_exit(EXIT_SUCCESS);
	}
	if (reporter > 0)
		waitpid(reporter, NULL, 0);
}

static int check_traffic(const struct shca_job *job, int code)
{
	long long messages = shca_job_messages(job);

	if (messages > 0)
		return code;
	fprintf(stderr, "softhca: --require-traffic: %s\n",
		messages ? "the daemon has died, and its count with it" :
			   "the command sent and received no RDMA message");
	return code && code != EXIT_SKIPPED ? code : SHCA_EXIT_NO_TRAFFIC;
}

/* Any core dump is the command's own. */
static void die_of(int number)
{
	prctl(PR_SET_DUMPABLE, 0);
	unblock(number);
	raise(number);
}

void shca_supervise(const struct shca_supervision *supervision)
{
	const bool has_job = supervision->timeout || supervision->require_traffic;
	const u64 start = shca_clock_ns();
	static struct shca_pending_verdict verdict;
	int status, code = 0;
	struct shca_job job;
	sigset_t passed;
	pid_t child;
	bool ended;

	if (!has_job && !supervision->check)
		return;
	if (has_job)
		shca_job_begin(&job);
	if (supervision->check)
		shca_verdict_begin(&verdict, supervision->check, supervision->report,
				   supervision->suppressions.text);
	if (supervision->timeout)
		prctl(PR_SET_CHILD_SUBREAPER, 1);
	fill_with_passed_signals(&passed);
	child = start_child(&passed);
	if (!child)
		return;

	ended = wait_for_child(child, &passed, supervision->timeout, &status);
	if (!ended) {
		report_hang(&job, min_t(u64, supervision->timeout, shca_clock_ns() - start));
		shca_end_descendants();
	}
	if (supervision->check)
		code = shca_verdict_end(&verdict, ended && WIFEXITED(status));
	if (!ended)
		exit(SHCA_EXIT_TIMED_OUT);
	if (WIFSIGNALED(status)) {
		die_of(WTERMSIG(status));
		/* Process 1 survives that. */
		exit(128 + WTERMSIG(status));
	}
	code = WEXITSTATUS(status) ?: code;
	exit(supervision->require_traffic ? check_traffic(&job, code) : code);
}
