// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "drivers/hosted/daemon/core/daemon.h"

#include <signal.h>
#include <sys/time.h>

#include "drivers/common/core/backend.h"
#include "drivers/hosted/daemon/context/user.h"
#include "drivers/hosted/ipc/sys.h"
#include "transport/explain/note.h"
#include "util/user/log.h"

#define LONGEST_WRITE_US 10000

struct shca_outlet {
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

static bool print(const struct shca_outlet *outlet, const char *program, pid_t pid,
		  const char *text)
{
	char line[SHCA_LOG_LINE];

	return write_at_once(outlet->fd, line,
			     shca_log_format(line, outlet->is_log, program, pid, text));
}

struct shca_outlet *shca_outlet_get(int fd, bool is_log)
{
	struct shca_outlet *outlet;
	struct stat file = {};

	fstat(fd, &file);
	list_for_each_entry(outlet, &logs, in_logs) {
		if (is_log && outlet->file.st_dev == file.st_dev &&
		    outlet->file.st_ino == file.st_ino) {
			close(fd);
			outlet->users++;
			return outlet;
		}
	}
	outlet = shca_zalloc(sizeof(*outlet));
	if (!outlet) {
		close(fd);
		return NULL;
	}
	*outlet = (struct shca_outlet){ .file = file, .fd = fd, .users = 1, .is_log = is_log };
	INIT_LIST_HEAD(&outlet->in_logs);
	if (is_log) {
		list_add_tail(&outlet->in_logs, &logs);
		print(outlet, "softhcad", getpid(), "serves the fabric, as version " SHCA_PROTOCOL);
	}
	return outlet;
}

void shca_outlet_put(struct shca_outlet *outlet)
{
	if (!outlet || --outlet->users)
		return;
	list_del_init(&outlet->in_logs);
	close(outlet->fd);
	shca_free(outlet);
}

bool shca_outlet_print(struct shca_outlet *outlet, pid_t pid, const struct shca_note *note)
{
	char buffer[SHCA_LOG_LINE];
	struct shca_text text = SHCA_TEXT(buffer);

	shca_text_add_note(&text, note, NULL);
	return outlet && print(outlet, "softhca", pid, buffer);
}

bool shca_backend_print_note(struct shca_context *context, const struct shca_note *note)
{
	const struct shca_user *user = context->backend_data;

	return shca_outlet_print(user->outlet, user->pid, note);
}

void shca_daemon_log(const char *format, ...)
{
	char buffer[SHCA_LOG_LINE];
	struct shca_text text = SHCA_TEXT(buffer);
	struct shca_outlet *outlet;
	va_list arguments;

	if (list_empty(&logs))
		return;
	va_start(arguments, format);
	shca_text_add_list(&text, format, arguments);
	va_end(arguments);
	list_for_each_entry(outlet, &logs, in_logs)
		print(outlet, "softhcad", getpid(), buffer);
}
