// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* An opening of /dev/infiniband/rdma_cm: one event channel of the daemon's connection manager. */
#include "drivers/hosted/preload/files/files.h"

#include <linux/capability.h>

#include "drivers/hosted/ipc/protocol.h"
#include "drivers/hosted/ipc/sys.h"
#include "drivers/hosted/preload/client/session.h"
#include "drivers/hosted/preload/files/cm_ids.h"

#define ENV_TIMEOUT "SOFTHCA_CM_TIMEOUT_MS"
#define DEFAULT_TIMEOUT_MS 4096
#define MAX_TIMEOUT_MS 3600000

#define MAX_OPTION 4096

struct cm_file {
	struct shca_session_file base;
	/* Needs the session's lock. */
	struct shca_cm_ids ids;
};

static const struct shca_file_ops cm_ops;

static struct cm_file *to_cm_file(struct shca_file *file)
{
	return container_of(file, struct cm_file, base.file);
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
	struct shca_cm_caller caller = { cm->base.handle, may_bind_low_ports() };

	request.parts[0] = (struct iovec){ &caller, sizeof(caller) };
	request.fd = -1;
	return shca_session_call(&cm->base, &request, reply);
}

/* Whether the command is a sound request for an event, and there is none. */
static bool must_wait(const struct cm_file *cm, const struct shca_cm_command *command)
{
	return command->header.cmd == RDMA_USER_CM_CMD_GET_EVENT &&
	       command->header.in >= sizeof(struct rdma_ucm_get_event) &&
	       command->header.out >= offsetof(struct rdma_ucm_event_resp, reserved) &&
	       !shca_session_is_readable(&cm->base);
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
	shca_session_lock();
	size = call(cm, request, &reply);
	if (size >= 0)
		shca_cm_ids_note(&cm->ids, command, &response);
	else if (size == -EIO)
		size = shca_cm_ids_stand_in(&cm->ids, command, &response);
	shca_session_unlock();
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

	if (old && old->base.pid == cm->base.pid && old->base.connection == cm->base.connection) {
		req->fd = old->base.handle;
		err = forward(cm, command);
	}
	if (!err) {
		shca_session_lock();
		shca_cm_ids_move(&old->ids, &cm->ids, req->id);
		shca_session_unlock();
	}
	shca_file_put(file);
	return err;
}

static ssize_t cm_write(struct shca_file *file, const void *data, size_t size)
{
	struct cm_file *cm = to_cm_file(file);
	struct shca_cm_command command = { .bytes = {} };
	int err;

	if (!shca_session_is_own(&cm->base))
		return -EACCES;
	if (size < sizeof(command.header))
		return -EINVAL;
	memcpy(&command, data, min_t(size_t, size, sizeof(command)));
	if (command.header.in > min_t(size_t, size - sizeof(command.header), SHCA_CM_MAX_BODY))
		return -EINVAL;

	if (must_wait(cm, &command))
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

	if (!shca_session_is_own(&to_cm_file(file)->base))
		return;
	shca_session_lock();
	call(to_cm_file(file), (struct shca_message){ .code = SHCA_REQ_CM_CLOSE }, &reply);
	shca_session_unlock();
}

static void cm_free(struct shca_file *file)
{
	shca_cm_ids_uninit(&to_cm_file(file)->ids);
	shca_free(to_cm_file(file));
}

static const struct shca_file_ops cm_ops = {
	.write = cm_write,
	.close = cm_close,
	.closes_in_place = true,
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

static int open_channel(int flags)
{
	long timeout = response_timeout_ms();
	struct shca_cm_open opening = { .response_timeout_ms = timeout };
	const struct shca_message request =
		shca_message_of(SHCA_REQ_CM_OPEN, &opening, sizeof(opening));
	struct cm_file *cm;

	if (timeout < 0)
		return (int)timeout;
	cm = shca_zalloc(sizeof(*cm));
	return cm ? shca_session_open(&cm->base, &cm_ops, &request, flags) : -ENOMEM;
}

int shca_cm_file_open(int index, int flags)
{
	int fd;

	shca_block_signals();
	fd = open_channel(flags);
	shca_unblock_signals();
	return fd;
}
