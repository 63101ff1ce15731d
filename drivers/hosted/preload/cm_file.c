// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The program's descriptor is a socket that the daemon keeps readable while events are queued.
 * Commands would disturb that, so they go over another connection, which all channels share.
 */
#include "drivers/hosted/preload/cm_file.h"

#include <linux/capability.h>
#include <sys/sysmacros.h>

#include "drivers/hosted/preload/attach.h"
#include "drivers/hosted/preload/cm_ids.h"
#include "drivers/hosted/preload/critical.h"
#include "drivers/hosted/preload/device.h"
#include "drivers/hosted/preload/memory/memory.h"
#include "drivers/hosted/protocol.h"
#include "drivers/hosted/sys.h"

/* Linux picks the minor number of this miscellaneous device at run time. */
#define MISC_MAJOR 10
#define RDMA_CM_MINOR 58

#define ENV_TIMEOUT "SOFTHCA_CM_TIMEOUT_MS"
#define DEFAULT_TIMEOUT_MS 4096
#define MAX_TIMEOUT_MS 3600000

#define MAX_OPTION 4096

struct cm_file {
	struct shca_file file;
	u32 handle;
	pid_t pid;
	unsigned int session;
	/* Needs the lock. */
	struct shca_cm_ids ids;
};

static const struct shca_file_ops cm_ops;

/* The lock is held from a request to its reply, which the daemon never delays. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct shca_private_fd connection;
/* Counts connections: a handle means nothing on a later one. */
static unsigned int session;

/* The daemon would never see the parent's death while a child kept the connection open. */
static void in_child(void)
{
	pthread_mutex_init(&lock, NULL);
	shca_private_fd_close(&connection);
}

__attribute__((constructor)) static void init(void)
{
	pthread_atfork(NULL, NULL, in_child);
}

static struct cm_file *to_cm_file(struct shca_file *file)
{
	return container_of(file, struct cm_file, file);
}

static ssize_t call_locked(const struct shca_message *request, struct shca_message *reply)
{
	int fd = shca_private_fd_get(&connection);
	ssize_t result = fd < 0 ? -EPIPE : shca_device_exchange(fd, request, reply);

	if (result != -EPIPE || reply->code)
		return result;
	if (fd >= 0)
		shca_attach_lost();
	return -EIO;
}

static bool may_bind_low_ports(void)
{
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct data[_LINUX_CAPABILITY_U32S_3] = {};

	shca_sys(capget, &header, data);
	return data[0].effective & 1U << CAP_NET_BIND_SERVICE;
}

/* Needs the lock, and fills the request's first part. */
static ssize_t call(const struct cm_file *cm, struct shca_message request,
		    struct shca_message *reply)
{
	struct shca_cm_caller caller = { cm->handle, may_bind_low_ports() };

	request.parts[0] = (struct iovec){ &caller, sizeof(caller) };
	request.fd = -1;
	return cm->session == session ? call_locked(&request, reply) : -EIO;
}

/* Whether the command is a sound request for an event, and there is none. */
static bool must_wait(struct shca_file *file, const struct shca_cm_command *command)
{
	return command->header.cmd == RDMA_USER_CM_CMD_GET_EVENT &&
	       command->header.in >= sizeof(struct rdma_ucm_get_event) &&
	       command->header.out >= offsetof(struct rdma_ucm_event_resp, reserved) &&
	       !shca_sys_poll(shca_load(&file->fd), POLLIN, 0);
}

static int forward(struct cm_file *cm, struct shca_cm_command *command)
{
	const struct rdma_ucm_set_option *option = &command->set_option;
	bool creates = command->header.cmd == RDMA_USER_CM_CMD_CREATE_ID;
	void *to = (void *)(uintptr_t)(creates ? command->create_id.response : command->response);
	struct shca_message request = {
		.code = SHCA_REQ_CM_COMMAND,
		.parts[1] = { command, sizeof(command->header) + command->header.in },
	};
	union shca_cm_response response;
	struct shca_message reply = { .parts = { { &response, sizeof(response) } } };
	ssize_t size;

	if (command->header.cmd == RDMA_USER_CM_CMD_SET_OPTION) {
		if (option->optlen > MAX_OPTION)
			return -EINVAL;
		request.parts[2] =
			(struct iovec){ (void *)(uintptr_t)option->optval, option->optlen };
	}
	pthread_mutex_lock(&lock);
	size = call(cm, request, &reply);
	if (size >= 0)
		shca_cm_ids_note(&cm->ids, command, &response);
	else if (size == -EIO)
		size = shca_cm_ids_stand_in(&cm->ids, command, &response);
	pthread_mutex_unlock(&lock);
	if (size <= 0)
		return (int)size;
	if (!to)
		return -EFAULT;
	memcpy(to, &response, min_t(size_t, size, command->header.out));
	return 0;
}

/* The daemon knows the id's present channel by its handle, and not by its descriptor. */
static int migrate(struct cm_file *cm, struct shca_cm_command *command)
{
	struct rdma_ucm_migrate_id *req = &command->migrate_id;
	struct shca_file *file = shca_descriptor_get((int)req->fd);
	struct cm_file *old = file && file->ops == &cm_ops ? to_cm_file(file) : NULL;
	int err = shca_sys(fcntl, req->fd, F_GETFD) < 0 ? -ENOENT : -EINVAL;

	if (old && old->pid == cm->pid && old->session == cm->session) {
		req->fd = old->handle;
		err = forward(cm, command);
	}
	if (!err) {
		pthread_mutex_lock(&lock);
		shca_cm_ids_move(&old->ids, &cm->ids, req->id);
		pthread_mutex_unlock(&lock);
	}
	shca_file_put(file);
	return err;
}

static ssize_t cm_write(struct shca_file *file, const void *data, size_t size)
{
	struct cm_file *cm = to_cm_file(file);
	struct shca_cm_command command = { .bytes = {} };
	int err;

	if (cm->pid != getpid())
		return -EACCES;
	if (size < sizeof(command.header))
		return -EINVAL;
	memcpy(&command, data, min_t(size_t, size, sizeof(command)));
	if (command.header.in > min_t(size_t, size - sizeof(command.header), SHCA_CM_MAX_BODY))
		return -EINVAL;

	if (must_wait(file, &command))
		return SHCA_WAIT_AND_RETRY;
	err = command.header.cmd == RDMA_USER_CM_CMD_MIGRATE_ID ? migrate(cm, &command) :
								  forward(cm, &command);
	/* Another thread took the event first. */
	if (err == -EAGAIN && command.header.cmd == RDMA_USER_CM_CMD_GET_EVENT)
		return SHCA_WAIT_AND_RETRY;
	return err ? err : (ssize_t)size;
}

static void cm_close(struct shca_file *file)
{
	struct shca_message reply = {};

	if (to_cm_file(file)->pid != getpid())
		return;
	pthread_mutex_lock(&lock);
	call(to_cm_file(file), (struct shca_message){ .code = SHCA_REQ_CM_CLOSE }, &reply);
	pthread_mutex_unlock(&lock);
}

static void cm_free(struct shca_file *file)
{
	shca_cm_ids_uninit(&to_cm_file(file)->ids);
	shca_free(to_cm_file(file));
}

void shca_cm_file_stat(struct stat *st)
{
	st->st_mode = S_IFCHR | DEFFILEMODE;
	st->st_rdev = makedev(MISC_MAJOR, RDMA_CM_MINOR);
}

static void cm_stat(struct shca_file *file, struct stat *st)
{
	shca_cm_file_stat(st);
}

static const struct shca_file_ops cm_ops = {
	.write = cm_write,
	.stat = cm_stat,
	.close = cm_close,
	.free = cm_free,
};

static long response_timeout_ms(void)
{
	static const char complaint[] =
		"softhca: " ENV_TIMEOUT " must be a number of milliseconds from 1 to 3600000\n";
	const char *setting = getenv(ENV_TIMEOUT);
	char *end;
	long ms;

	if (!setting || !*setting)
		return DEFAULT_TIMEOUT_MS;
	ms = strtol(setting, &end, 10);
	if (!*end && ms > 0 && ms <= MAX_TIMEOUT_MS)
		return ms;
	shca_sys(write, STDERR_FILENO, complaint, sizeof(complaint) - 1);
	return -EINVAL;
}

/* The connection outlives its channels, so a process that gives up root can still open more. */
static int connect_locked(void)
{
	int fd = shca_private_fd_get(&connection);

	if (fd >= 0 && !shca_sys_poll(fd, POLLIN, 0))
		return 0;
	/* This holds off fork(), whose child would not know to close a half-made connection. */
	shca_memory_begin_registration();
	shca_private_fd_close(&connection);
	session++;
	fd = shca_attach_connect();
	if (fd >= 0)
		shca_private_fd_adopt(&connection, fd);
	shca_memory_end_registration();
	return fd < 0 ? fd : 0;
}

/* Gives the channel's socket in "fd", or a negative number if the process had no room for it. */
static int create_channel(struct cm_file *cm, int *fd)
{
	long timeout = response_timeout_ms();
	struct shca_cm_open opening = { .response_timeout_ms = timeout };
	const struct shca_message request = {
		.code = SHCA_REQ_CM_OPEN,
		.parts = { { &opening, sizeof(opening) } },
		.fd = -1,
	};
	struct shca_message reply = { .parts = { { &cm->handle, sizeof(cm->handle) } } };
	ssize_t result;

	if (timeout < 0)
		return (int)timeout;
	pthread_mutex_lock(&lock);
	result = connect_locked();
	if (!result)
		result = call_locked(&request, &reply);
	cm->session = session;
	pthread_mutex_unlock(&lock);
	cm->pid = getpid();
	*fd = reply.fd;
	return result < 0 ? (int)result : 0;
}

static int open_channel(int flags)
{
	struct cm_file *cm = shca_zalloc(sizeof(*cm));
	int fd, err = cm ? create_channel(cm, &fd) : -ENOMEM;

	if (err) {
		shca_free(cm);
		return err;
	}
	shca_file_init(&cm->file, &cm_ops, fd);
	err = fd < 0 ? -EMFILE : shca_descriptor_install(fd, &cm->file);
	if (err) {
		cm_close(&cm->file);
		shca_sys_close(fd);
	} else {
		shca_sys(fcntl, fd, F_SETFD, (long)(flags & O_CLOEXEC ? FD_CLOEXEC : 0));
		shca_sys(fcntl, fd, F_SETFL, (long)(flags & O_NONBLOCK));
	}
	shca_file_put(&cm->file);
	return err ? err : fd;
}

int shca_cm_file_open(int flags)
{
	int fd;

	shca_critical_enter();
	fd = open_channel(flags);
	shca_critical_leave();
	return fd;
}
