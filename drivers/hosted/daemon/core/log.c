// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The daemon has no streams of its own, and writes where its clients have asked it to. */
#include "drivers/hosted/daemon/core/daemon.h"

#include <signal.h>
#include <sys/time.h>

#include "drivers/hosted/ipc/sys.h"
#include "transport/explain/log_entry.h"
#include "util/user/log.h"

#define LONGEST_WRITE_US 10000
#define RECENT_ERRORS 64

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

bool shca_caller_print(const struct shca_caller *caller, const struct shca_log_entry *entry)
{
	char buffer[SHCA_LOG_LINE];
	struct shca_text text = SHCA_TEXT(buffer);

	shca_text_add_log_entry(&text, entry, NULL);
	return caller->log_fd && print(caller->log_fd, "softhca", caller->pid, buffer);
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

/* The last errors are kept, whether or not anyone has asked to have them explained. */
struct recent_error {
	pid_t pid;
	u64 time; /* of the last repetition */
	struct shca_log_entry entry;
};

static struct recent_error errors[RECENT_ERRORS];
static u64 total;

void shca_recent_add(pid_t pid, const struct shca_log_entry *entry)
{
	struct recent_error *newest = &errors[(total - 1) % RECENT_ERRORS];

	if (total && newest->pid == pid && shca_log_entry_repeats(&newest->entry, entry)) {
		newest->entry.count++;
		newest->time = shca_clock_ns();
	} else {
		errors[total++ % RECENT_ERRORS] =
			(struct recent_error){ pid, shca_clock_ns(), *entry };
	}
}

static json_t *describe(const struct recent_error *error)
{
	const struct shca_log_entry *entry = &error->entry;

	return json_pack("{si so* ss sI sI}", "pid", error->pid, "qpn",
			 entry->qpn == SHCA_NO_QPN ? NULL : json_integer(entry->qpn), "text",
			 entry->text, "count", (json_int_t)entry->count, "age_ms",
			 (json_int_t)((shca_clock_ns() - error->time) / SHCA_MILLISECOND));
}

json_t *shca_recent_describe(void)
{
	json_t *list = json_array();

	for (u64 i = total - min_t(u64, total, RECENT_ERRORS); i < total; i++)
		json_array_append_new(list, describe(&errors[i % RECENT_ERRORS]));
	return list;
}

void shca_caller_explain(const struct shca_caller *caller, const struct shca_log_entry *entry)
{
	shca_recent_add(caller->pid, entry);
	shca_caller_print(caller, entry);
}
