// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "tests/explain/transcript.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#define LOG_VARIABLE "SOFTHCA_LOG"
#define STARTED_VARIABLE "TEST_HAS_TRANSCRIPT"
#define MAX_READERS 8
#define MAX_LINE 1024

static struct reader {
	pid_t pid;
	long offset;
} readers[MAX_READERS];
static long test_start;
static pid_t owner;

/* A peer that exits leaves it to the test. */
static void remove_log(void)
{
	if (getpid() == owner)
		unlink(created(getenv(LOG_VARIABLE)));
}

void start_transcript(char **argv)
{
	char path[] = "/tmp/softhca-transcript-XXXXXX";
	int file;

	if (getenv(STARTED_VARIABLE)) {
		owner = getpid();
		atexit(remove_log);
		return;
	}
	/* Peers may be other users. */
	file = mkostemp(path, O_CLOEXEC);
	if (file >= 0 && !fchmod(file, DEFFILEMODE) && !setenv(LOG_VARIABLE, path, 1) &&
	    !setenv(STARTED_VARIABLE, "1", 1) && !unsetenv("SOFTHCA_EXPLAIN"))
		execv(argv[0], argv);
	perror("cannot start a transcript");
	exit(EXIT_FAILURE);
}

static struct reader *reader_for(pid_t pid)
{
	struct reader *reader = readers;

	while (reader->pid && reader->pid != pid)
		require(++reader < readers + MAX_READERS, "%s", "too many processes");
	if (!reader->pid)
		*reader = (struct reader){ pid, test_start };
	return reader;
}

static const char *read_line(pid_t pid)
{
	FILE *log = created(fopen(getenv(LOG_VARIABLE), "re"));
	struct reader *reader = reader_for(pid);
	static char line[MAX_LINE];
	char *text = NULL, mark[32];

	snprintf(mark, sizeof(mark), " softhca[%d]: ", pid);
	assert_ok(fseek(log, reader->offset, SEEK_SET));
	while (!text && fgets(line, sizeof(line), log) && strchr(line, '\n')) {
		*strchr(line, '\n') = '\0';
		reader->offset = ftell(log);
		text = strstr(line, mark);
	}
	fclose(log);
	return text ? text + strlen(mark) : NULL;
}

static void make_a_call(struct endpoint *ep, void *unused)
{
	assert_ok(ibv_poll_cq(ep->cq, 0, NULL));
}

const char *next_line(struct endpoint *ep)
{
	struct patience patience = { 0 };
	const char *line;

	while (!(line = read_line(ep && ep->pid ? ep->pid : getpid()))) {
		require(ep && keep_waiting(&patience), "%s", "there is no line");
		ep_call(ep, make_a_call, NULL, 0);
	}
	return line;
}

void expect_line(struct endpoint *ep, const char *format, ...)
{
	const char *line = next_line(ep);
	char pattern[MAX_LINE];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(pattern, sizeof(pattern), format, arguments);
	va_end(arguments);
	require(!fnmatch(pattern, line, 0), "the line is\n\t%s\nand not\n\t%s", line, pattern);
}

int close_transcript(void **state)
{
	const char *unread;
	struct stat log;

	close_endpoints(state);
	unread = read_line(getpid());
	assert_ok(stat(created(getenv(LOG_VARIABLE)), &log));
	test_start = log.st_size;
	memset(readers, 0, sizeof(readers));
	require(!unread, "there is another line: %s", unread);
	return 0;
}
