// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The daemon has no streams of its own, and writes where its clients have asked it to. */
#include "drivers/hosted/daemon/core/daemon.h"

#include <signal.h>
#include <sys/time.h>

#include "drivers/hosted/ipc/protocol.h"
#include "drivers/hosted/ipc/sys.h"
#include "transport/explain/log_entry.h"
#include "util/user/log.h"

#define LONGEST_WRITE_US 10000

struct shca_log_fd {
	struct list_head in_logs;
	struct stat file;
	int fd;
	u32 users;
	bool is_log;
};

static struct list_head logs = { &logs, &logs };

static void interrupt(int number)
{
}

/*
 * The daemon waits for no reader, and cannot make a file non-blocking that the program shares. The
 * alarm is for a pipe that another writer fills after the poll.
 */
static bool write_at_once(int fd, const char *line, size_t length)
{
	const struct timeval period = { .tv_usec = LONGEST_WRITE_US };
	bool written;

	if (shca_sys_poll(fd, POLLOUT, 0) != POLLOUT)
		return false;
	sigaction(SIGALRM, &(struct sigaction){ .sa_handler = interrupt }, NULL);
	setitimer(ITIMER_REAL, &(struct itimerval){ period, period }, NULL);
	written = write(fd, line, length) > 0;
	setitimer(ITIMER_REAL, &(struct itimerval){}, NULL);
	return written;
}

static bool print(const struct shca_log_fd *log_fd, const char *program, pid_t pid,
		  const char *text)
{
	char line[SHCA_LOG_LINE];

	return write_at_once(log_fd->fd, line,
			     shca_log_format(line, log_fd->is_log, program, pid, text));
}

struct shca_log_fd *shca_log_fd_get(int fd, bool is_log)
{
	struct shca_log_fd *log_fd;
	struct stat file = {};

	fstat(fd, &file);
	list_for_each_entry(log_fd, &logs, in_logs) {
		if (is_log && log_fd->file.st_dev == file.st_dev &&
		    log_fd->file.st_ino == file.st_ino) {
			close(fd);
			log_fd->users++;
			return log_fd;
		}
	}
	log_fd = shca_zalloc(sizeof(*log_fd));
	if (!log_fd) {
		close(fd);
		return NULL;
	}
	*log_fd = (struct shca_log_fd){ .file = file, .fd = fd, .users = 1, .is_log = is_log };
	INIT_LIST_HEAD(&log_fd->in_logs);
	if (is_log) {
		list_add_tail(&log_fd->in_logs, &logs);
		print(log_fd, "softhcad", getpid(), "serves the fabric, as version " SHCA_PROTOCOL);
	}
	return log_fd;
}

void shca_log_fd_put(struct shca_log_fd *log_fd)
{
	if (!log_fd || --log_fd->users)
		return;
	list_del_init(&log_fd->in_logs);
	close(log_fd->fd);
	shca_free(log_fd);
}

bool shca_log_fd_print(struct shca_log_fd *log_fd, pid_t pid, const struct shca_log_entry *entry)
{
	char buffer[SHCA_LOG_LINE];
	struct shca_text text = SHCA_TEXT(buffer);

	shca_text_add_log_entry(&text, entry, NULL);
	return log_fd && print(log_fd, "softhca", pid, buffer);
}

void shca_daemon_log(const char *format, ...)
{
	char buffer[SHCA_LOG_LINE];
	struct shca_text text = SHCA_TEXT(buffer);
	struct shca_log_fd *log_fd;
	va_list arguments;

	if (list_empty(&logs))
		return;
	va_start(arguments, format);
	shca_text_add_list(&text, format, arguments);
	va_end(arguments);
	list_for_each_entry(log_fd, &logs, in_logs)
		print(log_fd, "softhcad", getpid(), buffer);
}

void shca_give_reason(char why[SHCA_WHY_SIZE], const char *format, ...)
{
	va_list args;

	va_start(args, format);
	vsnprintf(why, SHCA_WHY_SIZE, format, args);
	va_end(args);
}
