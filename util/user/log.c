// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* System calls are made directly, since the preload library wraps libc's. */
#include "util/user/log.h"

#include <ctype.h>
#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "util/user/findings.h"

static pthread_once_t once = PTHREAD_ONCE_INIT;
static char log_path[2 * PATH_MAX];
static bool on;

int shca_parse_switch(const char *value)
{
	static const char *const words[] = { "0",  "1",	    "no",   "yes", "off",
					     "on", "false", "true", "n",   "y" };
	size_t length;

	while (isspace((unsigned char)*value))
		value++;
	for (length = strlen(value); length && isspace((unsigned char)value[length - 1]);)
		length--;
	for (size_t i = 0; i < ARRAY_SIZE(words); i++)
		if (length == strlen(words[i]) && !strncasecmp(value, words[i], length))
			return (int)(i % 2);
	return length ? -EINVAL : 0;
}

int shca_parse_check_mode(const char *value)
{
	char word[sizeof("strict")], more;

	if (sscanf(value, "%6s %c", word, &more) == 1 && !strcasecmp(word, "strict"))
		return SHCA_CHECK_STRICT;
	return shca_parse_switch(value);
}

static void read_variables(void)
{
	const char *explain = secure_getenv(SHCA_ENV_EXPLAIN), *path = secure_getenv(SHCA_ENV_LOG);
	const char *check = secure_getenv(SHCA_ENV_CHECK);
	struct shca_text text = SHCA_TEXT(log_path);
	char directory[PATH_MAX];

	if (path && *path) {
		if (*path != '/' && syscall(SYS_getcwd, directory, sizeof(directory)) > 0)
			shca_text_add(&text, "%s/", directory);
		shca_text_add(&text, "%s", path);
	}
	on = explain && *explain ? shca_parse_switch(explain) != 0 : text.length != 0;
	on = on || (check && shca_parse_check_mode(check));
}

/* Early, because a program may clear its environment or change its directory. */
__attribute__((constructor)) static void init(void)
{
	pthread_once(&once, read_variables);
}

bool shca_log_is_on(void)
{
	init();
	return on;
}

const char *shca_log_path(void)
{
	init();
	return *log_path ? log_path : NULL;
}

int shca_log_open(const char *path)
{
	int fd = (int)syscall(SYS_openat, AT_FDCWD, path,
			      O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC | O_NOCTTY | O_NONBLOCK,
			      DEFFILEMODE);

	if (fd < 0)
		return -errno;
	syscall(SYS_fcntl, fd, F_SETFL, (long)O_APPEND);
	return fd;
}

static void add_time(struct shca_text *text)
{
	char seconds[sizeof("2000-01-01T00:00:00")];
	struct timespec now;
	struct tm parts;

	clock_gettime(CLOCK_REALTIME, &now);
	if (strftime(seconds, sizeof(seconds), "%FT%T", gmtime_r(&now.tv_sec, &parts)))
		shca_text_add(text, "%s.%06ldZ ", seconds, now.tv_nsec / 1000);
}

size_t shca_log_format(char line[SHCA_LOG_LINE], bool stamped, const char *program, pid_t pid,
		       const char *text)
{
	struct shca_text whole = shca_text_in(line, SHCA_LOG_LINE);

	if (stamped) {
		add_time(&whole);
		shca_text_add(&whole, "%s[%d]: ", program, pid);
	} else {
		shca_text_add(&whole, "%s: ", program);
	}
	shca_text_add_printable(&whole, text);
	line[whole.length] = '\n';
	return whole.length + 1;
}

/* The file is opened for each line: a descriptor that we kept might be closed and reused. */
void shca_log_print(const char *text)
{
	int saved_errno = errno;
	int log = shca_log_path() ? shca_log_open(log_path) : -ENOENT;
	char line[SHCA_LOG_LINE];
	size_t length = shca_log_format(line, shca_log_path(), "softhca", getpid(), text);

	if (log < 0 || syscall(SYS_write, log, line, length) < 0)
		while (syscall(SYS_write, STDERR_FILENO, line, length) < 0 && errno == EINTR)
			;
	if (log >= 0)
		syscall(SYS_close, log);
	errno = saved_errno;
}
