// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The daemon checks and runs every command. This file does the part that only the calling process
 * can: holding pages, owning descriptors, and counting the events that were read.
 */
#include "drivers/hosted/preload/files/files.h"

#include <fcntl.h>
#include <rdma/ib_user_ioctl_verbs.h>
#include <rdma/ib_user_verbs.h>

#include "drivers/hosted/preload/copy/copy.h"
#include "drivers/hosted/preload/memory/memory.h"

#include "drivers/hosted/ipc/sys.h"

#define WORD 4
#define WRITING_ACCESS                                                  \
	(IB_UVERBS_ACCESS_LOCAL_WRITE | IB_UVERBS_ACCESS_REMOTE_WRITE | \
	 IB_UVERBS_ACCESS_REMOTE_ATOMIC)

struct uverbs_command {
	struct shca_device *device;
	/* Zeroes follow the program's bytes, so even a short command can be looked at. */
	struct {
		struct ib_uverbs_cmd_hdr header;
		u64 body[(SHCA_MAX_COMMAND - sizeof(struct ib_uverbs_cmd_hdr)) / sizeof(u64)];
	} copy;
	struct shca_message request;

	u64 id;
	u64 response[SHCA_MAX_RESPONSE / sizeof(u64)];
	size_t response_size;
	int fd;
	bool unanswered; /* it succeeded only because the daemon has gone */
};

#define BODY(command, name) ((struct ib_uverbs_##name *)(command)->copy.body)
#define RESPONSE(command, name) ((struct ib_uverbs_##name##_resp *)(command)->response)

static int forward(struct uverbs_command *command)
{
	struct shca_message reply = { .parts = {
					      { &command->id, sizeof(command->id) },
					      { command->response, sizeof(command->response) },
				      } };
	ssize_t length = shca_device_call(command->device, &command->request, &reply);

	if (length < 0)
		return (int)length;
	command->response_size = length - sizeof(command->id);
	command->fd = reply.fd;
	return 0;
}

static int get_context(struct uverbs_command *command)
{
	uint64_t memlock;
	int err = shca_memlock_limit(&memlock);

	command->request.parts[1] = (struct iovec){ &memlock, sizeof(memlock) };
	if (!err)
		err = forward(command);
	command->request.parts[1] = (struct iovec){};
	if (err)
		return err;
	RESPONSE(command, get_context)->async_fd = command->fd;
	return shca_async_file_install(command->device, command->fd);
}

static int create_comp_channel(struct uverbs_command *command)
{
	int err = forward(command);

	if (err)
		return err;
	RESPONSE(command, create_comp_channel)->fd = command->fd;
	return shca_channel_file_install(command->device, command->fd, SHCA_HANDLE_OF(command->id));
}

/* If the daemon makes the object but it cannot be tracked, it lasts until the context ends. */
static int create(struct uverbs_command *command, u64 user_handle, struct shca_umem *umem)
{
	struct shca_tracked *object = shca_zalloc(sizeof(*object));
	int err = object ? forward(command) : -ENOMEM;

	if (!err) {
		*object = (struct shca_tracked){ .id = command->id,
						 .user_handle = user_handle,
						 .umem = umem };
		shca_descriptors_lock();
		err = shca_table_insert(&command->device->objects, SHCA_HANDLE_OF(object->id),
					object);
		shca_descriptors_unlock();
	}
	if (err)
		shca_free(object);
	return err;
}

static int create_cq(struct uverbs_command *command)
{
	struct ib_uverbs_create_cq *req = BODY(command, create_cq);

	if (req->comp_channel >= 0) {
		req->comp_channel = shca_channel_file_handle(command->device, req->comp_channel);
		if (req->comp_channel < 0)
			return req->comp_channel;
	}
	return create(command, req->user_handle, NULL);
}

static int reg_mr(struct uverbs_command *command)
{
	const struct ib_uverbs_reg_mr *req = BODY(command, reg_mr);
	const struct shca_extent *extents = NULL;
	struct shca_pinning pinning = {};
	struct shca_umem *umem = NULL;
	size_t count = 0;
	int err;

	pinning.err = shca_memlock_screen(req->length);
	if (!pinning.err)
		pinning.err = shca_umem_get(req->start, req->length,
					    req->access_flags & WRITING_ACCESS, &umem);
	if (!pinning.err) {
		pinning = shca_umem_pinning(umem);
		count = shca_umem_extents(umem, &extents);
	}
	command->request.parts[1] = (struct iovec){ &pinning, sizeof(pinning) };
	command->request.parts[2] = (struct iovec){ (void *)extents, count * sizeof(*extents) };
	command->request.fd = count ? shca_memory_file() : -1;
	err = create(command, 0, umem);
	command->request.parts[1] = (struct iovec){};
	if (err && !pinning.err)
		shca_umem_release(umem);
	else if (!err)
		shca_umem_set_mr(umem, command->device, command->id);
	return err;
}

static int open_xrcd(struct uverbs_command *command)
{
	int fd = (int)BODY(command, open_xrcd)->fd;

	if (fd != -1 && shca_sys(fcntl, fd, F_GETFD) < 0)
		return -EBADF;
	command->request.fd = fd;
	return forward(command);
}

/* From here on, readers drop the object's events, so the counts that it returns are final. */
static struct shca_tracked forget(struct shca_device *device, u32 handle)
{
	struct shca_tracked *object, last = {};

	shca_descriptors_lock();
	object = shca_table_find(&device->objects, handle);
	if (object) {
		last = *object;
		shca_table_remove(&device->objects, handle);
	}
	shca_descriptors_unlock();
	shca_free(object);
	if (last.umem)
		shca_umem_release(last.umem);
	return last;
}

void shca_command_forget_objects(struct shca_device *device)
{
	struct shca_tracked *object;
	u32 handle;

	shca_table_for_each(&device->objects, handle, object)
		forget(device, handle);
}

/* What went with the daemon needs no destroying. The provider shuts the peers out. */
static int undo(struct uverbs_command *command)
{
	int err = forward(command);

	if (err != -EIO || !shca_device_is_lost(command->device))
		return err;
	command->unanswered = true;
	command->response_size =
		min_t(size_t, (size_t)command->copy.header.out_words * WORD, SHCA_MAX_RESPONSE);
	return 0;
}

/* Peers still write to a region's pages, until the provider shuts them out between two attempts. */
static bool defer_release(struct shca_device *device, u32 handle)
{
	struct shca_tracked *object;
	bool defers;

	shca_descriptors_lock();
	object = shca_table_find(&device->objects, handle);
	defers = object && object->umem && !object->deferred;
	if (defers)
		object->deferred = true;
	shca_descriptors_unlock();
	return defers;
}

static int destroy(struct uverbs_command *command, u32 handle, u32 *async_events, u32 *comp_events)
{
	int err = undo(command);
	struct shca_tracked last;

	if (err)
		return err;
	if (command->unanswered && defer_release(command->device, handle))
		return -EAGAIN;
	last = forget(command->device, handle);
	if (async_events)
		*async_events = last.async_events;
	if (comp_events)
		*comp_events = last.comp_events;
	return 0;
}

static int run(struct uverbs_command *command)
{
	switch (command->copy.header.command) {
	case IB_USER_VERBS_CMD_GET_CONTEXT:
		return get_context(command);
	case IB_USER_VERBS_CMD_CREATE_COMP_CHANNEL:
		return create_comp_channel(command);
	case IB_USER_VERBS_CMD_REG_MR:
		return reg_mr(command);
	case IB_USER_VERBS_CMD_CREATE_CQ:
		return create_cq(command);
	case IB_USER_VERBS_CMD_CREATE_QP:
		return create(command, BODY(command, create_qp)->user_handle, NULL);
	case IB_USER_VERBS_CMD_CREATE_SRQ:
		return create(command, BODY(command, create_srq)->user_handle, NULL);
	case IB_USER_VERBS_CMD_CREATE_XSRQ:
		return create(command, BODY(command, create_xsrq)->user_handle, NULL);
	case IB_USER_VERBS_CMD_OPEN_QP:
		return create(command, BODY(command, open_qp)->user_handle, NULL);
	case IB_USER_VERBS_CMD_OPEN_XRCD:
		return open_xrcd(command);
	case IB_USER_VERBS_CMD_DEREG_MR:
		return destroy(command, BODY(command, dereg_mr)->mr_handle, NULL, NULL);
	case IB_USER_VERBS_CMD_DESTROY_CQ:
		shca_peer_files_forget(command->device);
		return destroy(command, BODY(command, destroy_cq)->cq_handle,
			       &RESPONSE(command, destroy_cq)->async_events_reported,
			       &RESPONSE(command, destroy_cq)->comp_events_reported);
	case IB_USER_VERBS_CMD_DESTROY_QP:
		shca_peer_files_forget(command->device);
		return destroy(command, BODY(command, destroy_qp)->qp_handle,
			       &RESPONSE(command, destroy_qp)->events_reported, NULL);
	case IB_USER_VERBS_CMD_DESTROY_SRQ:
		return destroy(command, BODY(command, destroy_srq)->srq_handle,
			       &RESPONSE(command, destroy_srq)->events_reported, NULL);
	case IB_USER_VERBS_CMD_DEALLOC_PD:
	case IB_USER_VERBS_CMD_DEALLOC_MW:
	case IB_USER_VERBS_CMD_DETACH_MCAST:
	case IB_USER_VERBS_CMD_CLOSE_XRCD:
		return undo(command);
	default:
		return forward(command);
	}
}

ssize_t shca_command_write(struct shca_file *file, const void *data, size_t size)
{
	struct uverbs_command command = {
		.device = to_shca_device(file),
		.request = { .code = SHCA_REQ_COMMAND,
			     .parts = { { &command.copy, size } },
			     .fd = -1 },
	};
	const struct ib_uverbs_cmd_hdr *header = &command.copy.header;
	void *response;
	int err;

	if (command.device->forked)
		return -EACCES;
	if (size < sizeof(*header))
		return -EINVAL;
	memcpy(&command.copy, data, min_t(size_t, size, sizeof(command.copy)));
	if ((header->command & IB_USER_VERBS_CMD_FLAG_EXTENDED) || size > sizeof(command.copy))
		return -EOPNOTSUPP;
	if ((size_t)header->in_words * WORD != size)
		return -EINVAL;

	err = run(&command);
	if (err)
		return err;
	/* A command that has a response begins with its address. */
	response = (void *)(uintptr_t)command.copy.body[0];
	if (command.response_size)
		memcpy(response, command.response, command.response_size);
	shca_memory_migrate_deferred(header->command == IB_USER_VERBS_CMD_MODIFY_QP);
	return (ssize_t)size;
}
