// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The requests that open, keep and end the direct path. The caller has a context. */
#include "drivers/common/engine/engine.h"
#include "drivers/common/engine/grant.h"
#include "drivers/common/verbs/log.h"
#include "drivers/common/verbs/readers.h"
#include "drivers/hosted/daemon/uverbs/uverbs.h"

#include "drivers/common/core/backend.h"
#include "drivers/hosted/daemon/inject/inject.h"

#define COPY_CHUNK 65536U

static int copy_chunk(struct shca_ufile *ufile, struct shca_mr *mr, const struct shca_copy_req *req,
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
		return shca_backend_read(mr, remote, bounce, length) ?:
			       shca_memory_copy(&ufile->memory, &own);
	}
	return shca_memory_copy(&ufile->memory, &own) ?:
		       shca_backend_write(mr, remote, bounce, length, last);
}

/*
 * For a region's owner, and a reader that has no room for the descriptor with which it would copy.
 */
static int copy(struct shca_ufile *ufile, const struct shca_copy_req *req)
{
	struct shca_mr *mr = shca_find_copy_target(ufile->context, req);
	int err = mr && req->length <= SHCA_MAX_MESSAGE ? 0 : -EINVAL;

	if (mr && mr->suspended && req->reader == SHCA_OWNER_SELF)
		return -EAGAIN;
	for (u32 done = 0; done < req->length && !err; done += COPY_CHUNK)
		err = copy_chunk(ufile, mr, req, done, min_t(u32, req->length - done, COPY_CHUNK));
	return err;
}

int shca_serve_method(struct shca_call *call)
{
	static const size_t request_sizes[] = {
		[SHCA_METHOD_RING - SHCA_DRIVER_NAMESPACE] = sizeof(struct shca_ring_req),
		[SHCA_METHOD_WAKE - SHCA_DRIVER_NAMESPACE] = sizeof(struct shca_wake_req),
		[SHCA_METHOD_GRANT - SHCA_DRIVER_NAMESPACE] = sizeof(struct shca_grant_req),
		[SHCA_METHOD_MAP - SHCA_DRIVER_NAMESPACE] = sizeof(struct shca_map_req),
		[SHCA_METHOD_COPY - SHCA_DRIVER_NAMESPACE] = sizeof(struct shca_copy_req),
		[SHCA_METHOD_CLOSE - SHCA_DRIVER_NAMESPACE] = sizeof(struct shca_close_req),
		[SHCA_METHOD_EXPLAIN - SHCA_DRIVER_NAMESPACE] = sizeof(struct shca_explain_req),
		[SHCA_METHOD_CONFIRM_AH - SHCA_DRIVER_NAMESPACE] =
			sizeof(struct shca_confirm_ah_req),
		[SHCA_METHOD_LEAVE - SHCA_DRIVER_NAMESPACE] = sizeof(struct shca_leave_req),
		[SHCA_METHOD_RECALL - SHCA_DRIVER_NAMESPACE] = sizeof(struct shca_recall_req),
	};
	const u64 *method = shca_call_take(call, sizeof(*method));
	struct shca_context *context = call->ufile->context;
	const void *req = call->request;

	if (!method || *method - SHCA_DRIVER_NAMESPACE >= ARRAY_SIZE(request_sizes) ||
	    !request_sizes[*method - SHCA_DRIVER_NAMESPACE])
		return -EPROTONOSUPPORT;
	if (call->request_size != request_sizes[*method - SHCA_DRIVER_NAMESPACE])
		return -EINVAL;

	switch (*method) {
	case SHCA_METHOD_RING:
		return shca_method_ring(context, req);
	case SHCA_METHOD_WAKE:
		return shca_method_wake(context, req);
	case SHCA_METHOD_GRANT:
		return shca_method_grant(context, req,
					 shca_call_append(call, sizeof(struct shca_grant_resp)));
	case SHCA_METHOD_MAP:
		return shca_method_map(context, req,
				       shca_call_append(call, sizeof(struct shca_map_resp)));
	case SHCA_METHOD_COPY:
		return copy(call->ufile, req);
	case SHCA_METHOD_LEAVE:
		return shca_method_leave(context, req);
	case SHCA_METHOD_RECALL:
		return shca_method_recall(context, req);
	case SHCA_METHOD_CONFIRM_AH:
		return shca_fault_confirm_ah(call->ufile);
	case SHCA_METHOD_EXPLAIN:
		return shca_method_explain(
			context, req, shca_call_append(call, sizeof(struct shca_explain_resp)));
	default:
		return shca_method_close(context, req);
	}
}

int shca_serve_mmap(struct shca_call *call)
{
	const struct shca_mmap *req = shca_call_take(call, sizeof(*req));
	const struct shca_mappable *mappable;
	const struct shca_ufile *owner;
	struct shca_mmap_resp *resp;
	u64 start, size;

	if (!req)
		return -EINVAL;
	start = req->offset & ((1ULL << SHCA_MMAP_SHIFT) - 1);
	mappable = shca_find_mappable(call->ufile->context, req->offset - start);
	if (!mappable)
		return -EINVAL;
	size = mappable->segment ? mappable->segment->size : mappable->mr->mapping_length;
	if (!req->length || start > size || req->length > size - start)
		return -EINVAL;

	resp = shca_call_append(call, sizeof(*resp));
	resp->length = req->length;
	if (!mappable->segment)
		return shca_pages_lend(mappable->mr, mappable->mr->mapping_addr + start, call,
				       resp);
	owner = mappable->context->backend_data;
	resp->offset = mappable->segment->start + start;
	call->reply_fd = owner->segment_file;
	return 0;
}

int shca_serve_close_channel(struct shca_call *call)
{
	const u32 *handle = shca_call_take(call, sizeof(*handle));

	return handle ? shca_uobject_destroy_handle(call->ufile, SHCA_KIND_CHANNEL, *handle) :
			-EINVAL;
}

int shca_serve_get_waker(struct shca_call *call)
{
	const u32 *id = shca_call_take(call, sizeof(*id));
	const struct shca_cq *cq = id ? shca_find_cq(call->ufile->context, *id) : NULL;
	const struct shca_uobject *object = cq ? cq->backend_data : NULL;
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
	const struct shca_context *peer =
		id ? shca_find_peer_or_reader(call->ufile->context, *id) : NULL;
	const struct shca_ufile *owner = peer ? peer->backend_data : NULL;

	if (!owner)
		return -ESRCH;
	*(struct shca_mm_cookie *)shca_call_append(call, sizeof(struct shca_mm_cookie)) =
		owner->memory.cookie;
	call->reply_fd = owner->memory.process_file;
	return 0;
}

/* The region may have gone, and its handle may be another's by now. */
static struct shca_uobject *find_region(struct shca_ufile *ufile, u64 id)
{
	struct shca_uobject *object = shca_uobject_find(ufile, SHCA_KIND_MR, SHCA_HANDLE_OF(id));

	return object && object->id == id ? object : NULL;
}

int shca_serve_share(struct shca_call *call)
{
	const struct shca_share *req = shca_call_take(call, sizeof(*req));
	struct shca_uobject *object = req ? find_region(call->ufile, req->id) : NULL;
	int err;

	if (!object)
		return -EINVAL;
	/* A process that is not trusted could name another's file, and reach it with atomics. */
	if (call->ufile->isolated)
		return -EACCES;
	err = shca_pages_share(&object->pages, &object->mr->region, req, call->request_fd);
	/* A reader that has guessed the key may be mapping what it was offered. */
	if (!err && !object->mr->reader_filter)
		shca_pages_offer_mapping(&object->pages, object->mr);
	return err;
}

int shca_serve_suspend(struct shca_call *call)
{
	const u64 *id = shca_call_take(call, sizeof(*id));
	const struct shca_uobject *object = id ? find_region(call->ufile, *id) : NULL;

	return object ? shca_mr_suspend(object->mr) : -ENOENT;
}

int shca_serve_moved(struct shca_call *call)
{
	const struct shca_moved *req = shca_call_take(call, sizeof(*req));
	struct shca_uobject *object = req ? find_region(call->ufile, req->id) : NULL;

	if (!object || !object->mr->suspended)
		return -EINVAL;
	return shca_pages_move(&object->pages, &call->ufile->memory, &object->mr->region,
			       &req->extent, call->request_fd);
}

int shca_serve_resume(struct shca_call *call)
{
	const struct shca_resume *req = shca_call_take(call, sizeof(*req));
	struct shca_uobject *object = req ? find_region(call->ufile, req->id) : NULL;

	if (!object || req->copy_reason >= SHCA_COPY_REASONS || !object->mr->suspended)
		return -EINVAL;
	object->pages.copy_reason = req->copy_reason;
	if (req->detached)
		shca_mr_detach(object->mr);
	shca_pages_offer_mapping(&object->pages, object->mr);
	shca_mr_resume(object->mr);
	return 0;
}
