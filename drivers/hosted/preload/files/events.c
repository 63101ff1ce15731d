// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The descriptors from which a program reads completion events and asynchronous events. */
#include "drivers/hosted/preload/files/files.h"

#include <infiniband/verbs.h>
#include <rdma/ib_user_verbs.h>

#include "drivers/hosted/ipc/protocol.h"
#include "drivers/hosted/ipc/sys.h"

struct event_file {
	struct shca_file file;
	struct shca_device *device;
	u32 handle;
	bool reported_fatal;
};

static struct event_file *to_event_file(struct shca_file *file)
{
	return container_of(file, struct event_file, file);
}

/* Counts the event, and puts the user's handle in place of the id at the record's start. */
static bool claim(struct event_file *events, void *record, bool is_async)
{
	struct shca_tracked *object;
	bool exists;
	u64 id;

	memcpy(&id, record, sizeof(id));
	shca_descriptors_lock();
	object = shca_table_find(&events->device->objects, SHCA_HANDLE_OF(id));
	exists = object && object->id == id;
	if (exists) {
		++*(is_async ? &object->async_events : &object->comp_events);
		memcpy(record, &object->user_handle, sizeof(object->user_handle));
	}
	shca_descriptors_unlock();
	return exists;
}

static ssize_t translate_completion(struct shca_file *file, void *record, size_t size)
{
	struct event_file *events = to_event_file(file);

	if (size == file->ops->record_size)
		return claim(events, record, false) ? (ssize_t)size : 0;
	if (shca_device_is_lost(events->device))
		shca_attach_lost();
	return -EIO;
}

static bool has_no_object(const void *record)
{
	struct ib_uverbs_async_event_desc event;

	memcpy(&event, record, sizeof(event));
	switch (event.event_type) {
	case IBV_EVENT_DEVICE_FATAL ... IBV_EVENT_SM_CHANGE:
	case IBV_EVENT_CLIENT_REREGISTER:
	case IBV_EVENT_GID_CHANGE:
		return true;
	default:
		return false;
	}
}

static ssize_t translate_async(struct shca_file *file, void *record, size_t size)
{
	static const struct ib_uverbs_async_event_desc fatal = {
		.event_type = IBV_EVENT_DEVICE_FATAL,
	};
	struct event_file *events = to_event_file(file);

	if (size == file->ops->record_size)
		return has_no_object(record) || claim(events, record, true) ? (ssize_t)size : 0;

	/* Only the daemon writes to this socket, so its end is the daemon's or the context's. */
	if (shca_load(&events->device->closed) || shca_exchange(&events->reported_fatal, true))
		return -EIO;
	if (shca_device_is_lost(events->device))
		shca_attach_lost();
	memcpy(record, &fatal, sizeof(fatal));
	return sizeof(fatal);
}

static void close_channel(struct shca_file *file)
{
	struct event_file *events = to_event_file(file);

	shca_device_ask(events->device, SHCA_REQ_CLOSE_CHANNEL, &events->handle,
			sizeof(events->handle));
}

static void free_events(struct shca_file *file)
{
	struct event_file *events = to_event_file(file);

	shca_file_put(&events->device->file);
	shca_free(events);
}

static const struct shca_file_ops async_ops = {
	.record_size = sizeof(struct ib_uverbs_async_event_desc),
	.translate = translate_async,
	.free = free_events,
};

static const struct shca_file_ops channel_ops = {
	.record_size = sizeof(struct ib_uverbs_comp_event_desc),
	.translate = translate_completion,
	.close = close_channel,
	.free = free_events,
};

static int install(struct shca_device *device, const struct shca_file_ops *ops, int pipe,
		   u32 handle)
{
	struct event_file *events = pipe < 0 ? NULL : shca_zalloc(sizeof(*events));
	int err = pipe < 0 ? -EMFILE : -ENOMEM;

	if (events) {
		shca_file_init(&events->file, ops, pipe);
		events->device = to_shca_device(shca_file_get(&device->file));
		events->handle = handle;
		err = shca_descriptor_install(pipe, &events->file);
		shca_file_put(&events->file);
	}
	if (err)
		shca_sys_close(pipe);
	return err;
}

int shca_async_file_install(struct shca_device *device, int pipe)
{
	return install(device, &async_ops, pipe, 0);
}

int shca_channel_file_install(struct shca_device *device, int pipe, u32 handle)
{
	int err = install(device, &channel_ops, pipe, handle);

	if (err)
		shca_device_ask(device, SHCA_REQ_CLOSE_CHANNEL, &handle, sizeof(handle));
	return err;
}

int shca_channel_file_handle(struct shca_device *device, int fd)
{
	struct shca_file *file = shca_descriptor_get(fd);
	int handle = -EBADF;

	if (file && file->ops == &channel_ops && to_event_file(file)->device == device)
		handle = (int)to_event_file(file)->handle;
	shca_file_put(file);
	return handle;
}
