// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Finds or starts the fabric's daemon, and keeps it running. */
#include "drivers/hosted/preload/client/client.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/utsname.h>

#include "drivers/hosted/ipc/fabric.h"
#include "drivers/hosted/ipc/spawn.h"
#include "drivers/hosted/ipc/sys.h"
#include "util/atomic.h"
#include "util/user/log.h"

/* NULL unless the program started with libibverbs. */
extern char shca_linked_verb[] __asm__("ibv_get_device_list")
	__attribute__((weak, visibility("default")));

static pthread_once_t once = PTHREAD_ONCE_INIT;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static char setting[PATH_MAX];
static char directory[PATH_MAX];
static struct shca_identity identity;
static uint32_t job;
static uint64_t standby;
/* The first property that has a bad value, and what is wrong with that. */
static char bad_variable[64];
static const char *cause;
/* Carries nothing after the greeting, so a forked child can share it. */
static struct shca_private_fd keepalive;
static bool complained, reported_loss;

static void reset_lock(void)
{
	pthread_mutex_init(&lock, NULL);
}

static void read_identity(void)
{
	for (int i = 0; i < SHCA_PROPERTIES && !cause; i++) {
		const char *variable = shca_properties[i].variable;

		cause = shca_properties[i].set(&identity, getenv(variable));
		if (cause)
			snprintf(bad_variable, sizeof(bad_variable), "bad %s for", variable);
	}
}

static void read_setting(void)
{
	const char *value = getenv(SHCA_ENV_FABRIC);

	if (value)
		memcpy(setting, value, strnlen(value, sizeof(setting) - 1));
	read_identity();
	job = shca_inherited_job();
	standby = shca_inherited_standby();
	pthread_atfork(NULL, NULL, reset_lock);
}

/* Early, because a program may clear its environment. */
__attribute__((constructor)) static void init(void)
{
	pthread_once(&once, read_setting);
}

static void say(const char *what, const char *why)
{
	char text[SHCA_LOG_LINE], line[SHCA_LOG_LINE];
	struct shca_text words = SHCA_TEXT(text);

	/* However long the path, the reason must fit. */
	shca_text_add(&words, "%s %.*s: %s", what, SHCA_LOG_LINE / 2, directory, why);
	shca_sys(write, STDERR_FILENO, line, shca_log_format(line, false, "softhca", 0, text));
	if (shca_log_is_on() && shca_log_path())
		shca_log_print(text);
}

static void complain(const char *what, const char *why)
{
	if (!complained)
		say(what, why);
	complained = true;
}

static int find_beside(const char *name, char path[PATH_MAX])
{
	Dl_info self;

	return dladdr((void *)find_beside, &self) ? shca_path_beside(self.dli_fname, name, path) :
						    -ENOENT;
}

static int connect_or_start(void)
{
	const struct shca_spawn spawn = { directory, identity.link_layer, find_beside, standby,
					  &identity };
	struct shca_hello answer;
	const char *why = NULL;
	int connection;

	/* The process may have entered another since it started. */
	if (*identity.interface)
		identity.namespace = shca_namespace_id();
	connection = shca_connect_or_spawn(&spawn, &answer, &why);
	if (connection < 0)
		complain("cannot use the fabric", why);
	return connection;
}

/* A program that has closed its standard error may have the connection there. */
static bool has_stderr(int connection)
{
	return connection != STDERR_FILENO && !shca_sys(fcntl, STDERR_FILENO, F_GETFD);
}

/*
 * Tells the daemon where this process's explanations go. Standard error is lent only "with_stderr":
 * a pipe stays open for as long as the daemon has it.
 */
static void lend_log_fd(int connection, bool with_stderr)
{
	int log = shca_log_is_on() && shca_log_path() ? shca_log_open(shca_log_path()) : -ENOENT;
	u32 is_log = log >= 0;
	const struct shca_message request = {
		.code = SHCA_REQ_LOG_FD,
		.parts = { { &is_log, sizeof(is_log) } },
		.fd = is_log ? log : STDERR_FILENO,
	};
	struct shca_message reply = {};
	const char *why;

	if (shca_log_is_on() && (is_log || (with_stderr && has_stderr(connection))))
		shca_message_ask(connection, &request, &reply, &why);
	shca_sys_close(log);
}

/* It passes for an old Linux. It names no socket's peer, and memory cannot be registered there. */
static bool is_gvisor(void)
{
	struct utsname kernel;

	return !uname(&kernel) && (strstr(kernel.release, "gvisor") ||
				   !strcmp(kernel.version, "#1 SMP Sun Jan 10 15:06:54 PST 2016"));
}

static int attach_locked(void)
{
	int connection = shca_private_fd_get(&keepalive);

	if (connection >= 0 && shca_sys_poll(connection, POLLIN, 0) <= 0)
		return 0;
	shca_private_fd_close(&keepalive);
	shca_fabric_resolve(setting, directory);
	if (cause) {
		complain(bad_variable, cause);
		return -EINVAL;
	}
	if (is_gvisor()) {
		complain("cannot use the fabric",
			 "the device needs Linux's own kernel, and this is gVisor");
		return -ENOSYS;
	}
	connection = connect_or_start();
	if (connection < 0)
		return connection;
	lend_log_fd(connection, false);
	shca_private_fd_adopt(&keepalive, connection);
	reported_loss = false;
	return 0;
}

int shca_attach(char root[PATH_MAX])
{
	int err;

	init();
	pthread_mutex_lock(&lock);
	err = attach_locked();
	if (!err && snprintf(root, PATH_MAX, "%s/" SHCA_STATE_DIR "/" SHCA_NODES_DIR "/%s",
			     directory, identity.node) >= PATH_MAX)
		err = -ENAMETOOLONG;
	pthread_mutex_unlock(&lock);
	return err;
}

static int introduce(int connection)
{
	int err = shca_scenario_announce(connection);

	if (!err)
		return connection;
	shca_sys_close(connection);
	return err;
}

int shca_attach_connect(void)
{
	int result;

	init();
	pthread_mutex_lock(&lock);
	result = attach_locked();
	if (!result)
		result = connect_or_start();
	if (result >= 0)
		result = introduce(result);
	if (result >= 0)
		lend_log_fd(result, true);
	pthread_mutex_unlock(&lock);
	return result;
}

bool shca_attach_is_likely(void)
{
	return shca_linked_verb || shca_load(&keepalive.id.device);
}

void shca_attach_retain_standby(void)
{
	init();
	pthread_mutex_lock(&lock);
	if (shca_private_fd_get(&keepalive) < 0) {
		shca_fabric_resolve(setting, directory);
		standby = shca_standby_retain(standby, directory, find_beside);
	}
	pthread_mutex_unlock(&lock);
}

uint32_t shca_attach_job(void)
{
	init();
	return job;
}

void shca_attach_refresh_counters(void)
{
	const struct shca_message request = { .code = SHCA_REQ_COUNTERS, .fd = -1 };
	int connection = shca_attach_connect();
	struct shca_message reply = {};
	const char *why;

	if (connection >= 0)
		shca_message_ask(connection, &request, &reply, &why);
	shca_sys_close(connection);
}

void shca_attach_note_error(long err)
{
	if (err != -EMFILE && err != -ENFILE)
		return;
	pthread_mutex_lock(&lock);
	complain("cannot use the fabric",
		 err == -EMFILE ? "this process has run out of file descriptors (ulimit -n)" :
				  "its daemon has run out of file descriptors (ulimit -Hn)");
	pthread_mutex_unlock(&lock);
}

void shca_attach_lost(void)
{
	pthread_mutex_lock(&lock);
	if (!reported_loss)
		say("lost the fabric", "its daemon has ended");
	reported_loss = true;
	pthread_mutex_unlock(&lock);
}
