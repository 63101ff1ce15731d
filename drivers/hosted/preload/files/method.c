// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* RDMA_VERBS_IOCTL on the device: the methods of kernel-abi/commands.h. */
#include "drivers/hosted/preload/files/files.h"

#include <rdma/rdma_user_ioctl_cmds.h>

#include "drivers/hosted/ipc/sys.h"
#include "drivers/hosted/preload/copy/copy.h"
#include "drivers/hosted/preload/core/descriptor.h"
#include "drivers/hosted/preload/memory/memory.h"
#include "kernel-abi/commands.h"
#include "kernel-abi/queues.h"

struct method {
	u64 id;
	struct iovec request, response;
};

static int parse(const struct ib_uverbs_ioctl_hdr *header, struct method *method)
{
	*method = (struct method){ .id = header->method_id };
	if (header->length != sizeof(*header) + header->num_attrs * sizeof(*header->attrs))
		return -EINVAL;
	for (unsigned int i = 0; i < header->num_attrs; i++) {
		const struct ib_uverbs_attr *attr = &header->attrs[i];
		struct iovec part = { (void *)(uintptr_t)attr->data, attr->len };

		if (attr->attr_id == SHCA_ATTR_REQUEST)
			method->request = part;
		else if (attr->attr_id == SHCA_ATTR_RESPONSE)
			method->response = part;
		else if (attr->flags & UVERBS_ATTR_F_MANDATORY)
			return -EPROTONOSUPPORT;
	}
	/* Anything shorter would be inline data, and not a pointer. */
	return method->request.iov_len > sizeof(u64) ? 0 : -EINVAL;
}

static int forward(struct shca_device *device, struct method *method, int code)
{
	const struct shca_message request = {
		.code = code,
		.parts = { { &method->id, sizeof(method->id) }, method->request },
		.fd = -1,
	};
	struct shca_message reply = { .parts = { method->response } };
	ssize_t result;

	if (method->request.iov_len > SHCA_MAX_COMMAND)
		return -EINVAL;
	if (code == SHCA_REQ_NOTIFY)
		return shca_device_notify(device, &request);
	shca_block_signals();
	result = shca_device_call(device, &request, &reply);
	shca_unblock_signals();
	return result < 0 ? (int)result : 0;
}

static int write_record(struct shca_peer_file *file, void *unused)
{
	/* In any other directory the name finds nothing, so the descriptor needs no check. */
	int fifo = shca_sys_open(file->fd.fd, file->waker.name, O_RDWR | O_NONBLOCK);
	long written;

	if (fifo < 0)
		return fifo == -EBADF || fifo == -ENOTDIR ? -ENOENT : fifo;
	written = shca_sys(write, fifo, &file->waker.record, sizeof(file->waker.record));
	shca_sys_close(fifo);
	return written < 0 ? (int)written : 0;
}

static int wake(struct shca_device *device, struct method *method)
{
	const struct shca_wake_req *req = method->request.iov_base;

	if (method->request.iov_len != sizeof(*req))
		return -EINVAL;
	if (req->flags == SHCA_WAKE_WATCH)
		return forward(device, method, SHCA_REQ_NOTIFY);
	if (!req->flags &&
	    !shca_peer_files_use(device, SHCA_REQ_GET_WAKER, req->cq, write_record, NULL))
		return 0;
	return forward(device, method, SHCA_REQ_METHOD);
}

static int copy(struct shca_device *device, struct method *method)
{
	const struct shca_copy_req *req = method->request.iov_base;
	size_t done;
	int err;

	if (method->request.iov_len != sizeof(struct shca_copy_req))
		return -EINVAL;
	/* Only the daemon knows where the pages of the caller's own detached region are. */
	err = req->reader == SHCA_OWNER_SELF ? -ENOENT : shca_copy_with_peer(device, req, 1, &done);
	return err == -ENOENT ? forward(device, method, SHCA_REQ_METHOD) : err;
}

/* What stopped the list is found when that copy is tried alone. */
static int copy_list(struct shca_device *device, struct method *method)
{
	const struct shca_copy_req *copies = method->request.iov_base;
	size_t count = method->request.iov_len / sizeof(*copies), done;
	struct shca_copy_list_resp *resp = method->response.iov_base;

	if (method->request.iov_len % sizeof(*copies) || count > SHCA_MAX_COPIES ||
	    method->response.iov_len != sizeof(*resp))
		return -EINVAL;
	for (size_t i = 1; i < count; i++)
		if (copies[i].peer != copies->peer ||
		    ((copies[i].flags ^ copies->flags) & SHCA_COPY_FROM_PEER))
			return -EINVAL;
	shca_copy_with_peer(device, copies, count, &done);
	*resp = (struct shca_copy_list_resp){ .done = done };
	return 0;
}

int shca_method_ioctl(struct shca_file *file, void *arg)
{
	const struct ib_uverbs_ioctl_hdr *header = arg;
	struct shca_device *device = to_shca_device(file);
	struct method method;
	int err;

	if (!header)
		return -EFAULT;
	/* This makes libibverbs use write() for the core's commands. */
	if (header->object_id != SHCA_OBJECT_ADAPTER)
		return -ENOTTY;
	err = device->forked ? -EACCES : parse(header, &method);
	if (err)
		return err;

	switch (method.id) {
	case SHCA_METHOD_RING:
		return forward(device, &method, SHCA_REQ_NOTIFY);
	case SHCA_METHOD_WAKE:
		return wake(device, &method);
	case SHCA_METHOD_COPY:
		return copy(device, &method);
	case SHCA_METHOD_COPY_LIST:
		return copy_list(device, &method);
	case SHCA_METHOD_IDLE:
		shca_memory_migrate_deferred(false);
		return 0;
	default:
		return forward(device, &method, SHCA_REQ_METHOD);
	}
}
