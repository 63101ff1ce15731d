// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "drivers/hosted/daemon/methods.h"

#include "drivers/common/host.h"
#include "drivers/hosted/daemon/fault/fault.h"

#define COPY_CHUNK 65536U

static int copy_chunk(struct shca_user *user, struct shca_mr *mr, const struct shca_copy_req *req,
		      u32 done, u32 length)
{
	static char bounce[COPY_CHUNK];
	bool last = (req->flags & SHCA_COPY_LAST_BYTE_LAST) && done + length == req->length;
	u64 remote = req->peer_addr + done;
	struct shca_copy_req own = {
		.length = length,
		.flags = SHCA_COPY_FROM_PEER,
		.peer_addr = req->local_addr + done,
		.local_addr = (uintptr_t)bounce,
	};

	if (req->flags & SHCA_COPY_FROM_PEER) {
		own.flags = last ? SHCA_COPY_LAST_BYTE_LAST : 0;
		return shca_host_read(mr, remote, bounce, length) ?:
			       shca_memory_copy(&user->memory, &own);
	}
	return shca_memory_copy(&user->memory, &own) ?:
		       shca_host_write(mr, remote, bounce, length, last);
}

/* For a caller that has no room for the descriptor with which it would copy by itself. */
static int copy(struct shca_user *user, const struct shca_copy_req *req)
{
	struct shca_mr *mr = shca_find_copy_target(user->context, req);
	int err = mr && req->length <= SHCA_MAX_MESSAGE ? 0 : -EINVAL;

	for (u32 done = 0; done < req->length && !err; done += COPY_CHUNK)
		err = copy_chunk(user, mr, req, done, min_t(u32, req->length - done, COPY_CHUNK));
	return err;
}

int shca_serve_method(struct shca_call *call)
{
	static const size_t request_sizes[] = {
		[SHCA_METHOD_RING - SHCA_DRIVER_NAMESPACE] = sizeof(struct shca_ring_req),
		[SHCA_METHOD_WAKE - SHCA_DRIVER_NAMESPACE] = sizeof(struct shca_wake_req),
		[SHCA_METHOD_LINK - SHCA_DRIVER_NAMESPACE] = sizeof(struct shca_link_req),
		[SHCA_METHOD_MAP - SHCA_DRIVER_NAMESPACE] = sizeof(struct shca_map_req),
		[SHCA_METHOD_COPY - SHCA_DRIVER_NAMESPACE] = sizeof(struct shca_copy_req),
		[SHCA_METHOD_CLOSE - SHCA_DRIVER_NAMESPACE] = sizeof(struct shca_close_req),
		[SHCA_METHOD_EXPLAIN - SHCA_DRIVER_NAMESPACE] = sizeof(struct shca_explain_req),
		[SHCA_METHOD_CONFIRM_AH - SHCA_DRIVER_NAMESPACE] =
			sizeof(struct shca_confirm_ah_req),
	};
	const u64 *method = shca_call_take(call, sizeof(*method));
	struct shca_context *context = call->user->context;
	const void *req = call->request;

	if (!method || *method - SHCA_DRIVER_NAMESPACE >= ARRAY_SIZE(request_sizes))
		return -EPROTONOSUPPORT;
	if (call->request_size != request_sizes[*method - SHCA_DRIVER_NAMESPACE])
		return -EINVAL;

	switch (*method) {
	case SHCA_METHOD_RING:
		return shca_method_ring(context, req);
	case SHCA_METHOD_WAKE:
		return shca_method_wake(context, req);
	case SHCA_METHOD_LINK:
		return shca_method_link(context, req,
					shca_call_append(call, sizeof(struct shca_link_resp)));
	case SHCA_METHOD_MAP:
		return shca_method_map(context, req,
				       shca_call_append(call, sizeof(struct shca_map_resp)));
	case SHCA_METHOD_COPY:
		return copy(call->user, req);
	case SHCA_METHOD_CONFIRM_AH:
		return shca_fault_confirm_ah(call->user);
	case SHCA_METHOD_EXPLAIN:
		return shca_method_explain(
			context, req, shca_call_append(call, sizeof(struct shca_explain_resp)));
	default:
		return shca_method_close(context, req);
	}
}

static void describe_window(struct shca_call *call, const struct shca_mr *mr, u64 start, u64 length)
{
	const struct shca_object *object = mr->host_data;

	call->reply_size =
		sizeof(struct shca_extent) *
		shca_pages_within(&object->pages, mr->window_addr + start, length, call->reply);
}

int shca_serve_mmap(struct shca_call *call)
{
	const struct shca_mmap *req = shca_call_take(call, sizeof(*req));
	const struct shca_mappable *mappable;
	const struct shca_user *owner;
	u64 start, size;

	if (!req)
		return -EINVAL;
	start = req->offset & ((1ULL << SHCA_MMAP_SHIFT) - 1);
	mappable = shca_find_mappable(call->user->context, req->offset - start);
	if (!mappable)
		return -EINVAL;
	size = mappable->segment ? mappable->segment->size : mappable->mr->window_length;
	if (!req->length || start > size || req->length > size - start)
		return -EINVAL;

	owner = mappable->context->host_data;
	if (mappable->segment) {
		struct shca_extent *extent = shca_call_append(call, sizeof(*extent));

		extent->length = req->length;
		extent->offset = mappable->segment->start + start;
		call->reply_fd = owner->segment_file;
	} else {
		describe_window(call, mappable->mr, start, req->length);
		call->reply_fd = owner->memory.page_file;
	}
	return 0;
}

int shca_serve_close_channel(struct shca_call *call)
{
	const u32 *handle = shca_call_take(call, sizeof(*handle));

	return handle ? shca_object_destroy_handle(call->user, SHCA_KIND_CHANNEL, *handle) :
			-EINVAL;
}

int shca_serve_get_waker(struct shca_call *call)
{
	const u32 *id = shca_call_take(call, sizeof(*id));
	const struct shca_cq *cq = id ? shca_find_cq(call->user->context, *id) : NULL;
	const struct shca_object *object = cq ? cq->host_data : NULL;
	struct shca_waker *waker;

	if (!object || !object->channel)
		return -EINVAL;
	waker = shca_call_append(call, sizeof(*waker));
	waker->record = object->id;
	memcpy(waker->name, object->channel->name, sizeof(waker->name));
	call->reply_fd = shca_channel_open_directory(object->channel);
	call->gives_fd = true;
	return call->reply_fd < 0 ? -ENFILE : 0;
}

int shca_serve_get_memory(struct shca_call *call)
{
	const u32 *id = shca_call_take(call, sizeof(*id));
	const struct shca_context *peer = id ? shca_find_peer(call->user->context, *id) : NULL;
	const struct shca_user *owner = peer ? peer->host_data : NULL;

	if (!owner)
		return -ESRCH;
	*(struct shca_landmark *)shca_call_append(call, sizeof(struct shca_landmark)) =
		owner->memory.landmark;
	call->reply_fd = owner->memory.process_file;
	return 0;
}

int shca_serve_stop(struct shca_call *call)
{
	return shca_context_suspend(call->user->context);
}

int shca_serve_resume(struct shca_call *call)
{
	struct shca_user *user = call->user;
	struct shca_object *object;
	u32 handle;

	if (!user->context->suspended)
		return 0;
	shca_table_for_each(&user->objects, handle, object) {
		if (!object->pages.count)
			continue;
		shca_pages_uninit(&object->pages, &user->memory);
		object->pages.copy_reason = SHCA_COPY_FORKED;
		shca_pages_offer_window(&object->pages, object->mr);
	}
	shca_context_resume(user->context);
	return 0;
}

int shca_serve_moved(struct shca_call *call)
{
	const struct shca_moved *moved = shca_call_take(call, sizeof(*moved));
	struct shca_user *user = call->user;
	struct shca_object *object =
		moved ? shca_object_find(user, SHCA_KIND_MR, moved->handle) : NULL;
	struct shca_pages pages = {};
	struct shca_mr_init range;
	int err;

	if (!object || moved->copy_reason >= SHCA_COPY_REASONS || !user->context->suspended)
		return -EINVAL;
	range = (struct shca_mr_init){ .addr = object->mr->region.addr,
				       .length = object->mr->region.length };
	err = shca_context_suspend(user->context) ?:
		      shca_pages_init(&pages, &user->memory, &range, call->request,
				      call->request_size, call->request_fd);
	if (err)
		return err;
	shca_pages_uninit(&object->pages, &user->memory);
	object->pages = pages;
	object->pages.copy_reason = moved->copy_reason;
	shca_pages_offer_window(&object->pages, object->mr);
	return 0;
}

int shca_serve_go_on(struct shca_call *call)
{
	shca_context_resume(call->user->context);
	return 0;
}
