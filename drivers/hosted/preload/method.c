// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "drivers/hosted/preload/method.h"

#include <rdma/rdma_user_ioctl_cmds.h>

#include "drivers/hosted/preload/critical.h"
#include "drivers/hosted/preload/peer_files.h"
#include "drivers/hosted/protocol.h"
#include "drivers/hosted/sys.h"
#include "drivers/hosted/transfer.h"
#include "kernel-abi/commands.h"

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
	return method->request.iov_len > sizeof(u64) &&
			       method->request.iov_len <= SHCA_MAX_COMMAND ?
		       0 :
		       -EINVAL;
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

	shca_critical_enter();
	result = shca_device_call(device, &request, code == SHCA_REQ_NOTIFY ? NULL : &reply);
	shca_critical_leave();
	return result < 0 ? (int)result : 0;
}

static int write_record(int pipe, u64 record, const void *unused)
{
	long written = shca_sys(write, pipe, &record, sizeof(record));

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

static int copy_through(int memory, u64 unused, const void *arg)
{
	const struct shca_copy_req *req = arg;
	void *local = (void *)(uintptr_t)req->local_addr;

	if (req->flags & SHCA_COPY_FROM_PEER)
		return shca_transfer_read(memory, req->peer_addr, local, req->length);
	return shca_transfer_write(memory, req->peer_addr, local, req->length,
				   req->flags & SHCA_COPY_LAST_BYTE_LAST);
}

static int copy(struct shca_device *device, struct method *method)
{
	const struct shca_copy_req *req = method->request.iov_base;
	int err;

	if (method->request.iov_len != sizeof(*req))
		return -EINVAL;
	err = shca_peer_files_use(device, SHCA_REQ_GET_MEMORY, req->peer, copy_through, req);
	return err == -ENOENT ? forward(device, method, SHCA_REQ_METHOD) : err;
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
	default:
		return forward(device, &method, SHCA_REQ_METHOD);
	}
}
