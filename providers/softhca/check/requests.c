// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The checker's record of one outstanding request, and what has become of its buffers. */
#include <sys/mman.h>
#include <unistd.h>

#include "providers/softhca/check/internal.h"

/* How much of a buffer is compared with the pages that were registered. */
#define PROBE_SIZE 1024

static u8 *bytes_of(const struct shca_posted_buffer *buffer)
{
	return (u8 *)(uintptr_t)buffer->range.start;
}

static struct shca_local_region *region_of(const struct shca_posted_request *request,
					   const struct shca_posted_buffer *buffer)
{
	return shca_find_range(request->context, buffer->sge.lkey, buffer->sge.addr,
			       buffer->sge.length);
}

static bool is_live(const struct shca_local_region *local)
{
	return local && shca_load_acquire(&local->region.pd) != SHCA_NO_PD;
}

struct shca_posted_request *shca_posted_create(struct shca_posted_request template,
					       const struct shca_sge *sge, u32 count)
{
	struct shca_posted_request *request =
		shca_check_must(malloc(sizeof(*request) + count * sizeof(*request->buffers)));

	*request = template;
	INIT_LIST_HEAD(&request->in_queue);
	request->posted = shca_here();
	for (u32 i = 0; i < count; i++) {
		struct shca_posted_buffer *buffer = &request->buffers[request->count];
		const struct shca_local_region *local;

		if (!sge[i].length)
			continue;
		*buffer = (struct shca_posted_buffer){ .sge = sge[i] };
		request->count++;
		request->length += sge[i].length;
		local = region_of(request, buffer);
		if (is_live(local)) {
			buffer->range.start = shca_region_addr(&local->region, sge[i].addr);
			buffer->range.end = buffer->range.start + sge[i].length;
		}
	}
	return request;
}

void shca_posted_destroy(struct shca_posted_request *request)
{
	list_del_init(&request->in_queue);
	shca_drop_claims(request);
	shca_drop_snapshot(request);
	free(request);
}

bool shca_posted_is_attached(const struct shca_posted_request *request)
{
	for (u32 i = 0; i < request->count; i++) {
		const struct shca_local_region *local = region_of(request, &request->buffers[i]);

		if (!request->buffers[i].range.end || !is_live(local) || shca_is_detached(local))
			return false;
	}
	return true;
}

static bool copy_pages(const struct shca_posted_request *request,
		       const struct shca_posted_buffer *buffer, u8 *bytes, u32 length, u32 flags)
{
	const struct shca_copy_req req = {
		.peer = request->context->driver.id,
		.key = buffer->sge.lkey,
		.length = length,
		.flags = flags,
		.reader = SHCA_OWNER_SELF,
		.peer_addr = buffer->range.start,
		.local_addr = (uintptr_t)bytes,
	};

	return !shca_repeat(
		shca_method(request->context, SHCA_METHOD_COPY, &req, sizeof(req), NULL, 0));
}

/* Only within the post: the byte is no longer the program's, and no data can be landing yet. */
__attribute__((no_sanitize("address"))) static bool
misses_a_write(const struct shca_posted_request *request, const struct shca_posted_buffer *buffer,
	       u8 original)
{
	u8 other = ~original;
	bool missed =
		copy_pages(request, buffer, &other, 1, 0) && shca_load(bytes_of(buffer)) != other;

	copy_pages(request, buffer, &original, 1, 0);
	return missed;
}

/*
 * A region is also detached when only a part of it has gone, or has been protected for a while. So
 * this looks whether the buffer's addresses still lead to the pages.
 */
static bool is_stale(const struct shca_posted_request *request,
		     const struct shca_posted_buffer *buffer, bool may_write)
{
	u64 start = buffer->range.start & -(u64)getpagesize();
	u32 length = min_t(u32, buffer->sge.length, PROBE_SIZE);
	u8 registered[PROBE_SIZE];

	if (madvise((void *)(uintptr_t)start, buffer->range.end - start, MADV_POPULATE_READ))
		return errno == ENOMEM;
	if (!copy_pages(request, buffer, registered, length, SHCA_COPY_FROM_PEER))
		return false;
	return memcmp(registered, bytes_of(buffer), length) != 0 ||
	       (may_write && misses_a_write(request, buffer, registered[0]));
}

bool shca_report_if_stale(const struct shca_posted_request *request, enum shca_finding_kind kind,
			  const char *when)
{
	for (u32 i = 0; i < request->count; i++) {
		const struct shca_posted_buffer *buffer = &request->buffers[i];
		const struct shca_local_region *local = region_of(request, buffer);

		if (!buffer->range.end || !is_live(local) || !shca_is_detached(local) ||
		    !is_stale(request, buffer,
			      request->is_written && kind == SHCA_FINDING_STALE_KEY))
			continue;
		shca_report(
			kind, SHCA_POSTED(request), SHCA_WITNESS("registered", local->registered),
			SHCA_REQUEST_FORMAT
			"the %s's %u bytes at %#llx, with lkey %#x, were unmapped or replaced %s",
			SHCA_REQUEST_ARGS(request), request->name, buffer->sge.length,
			buffer->range.start, buffer->sge.lkey, when);
		return true;
	}
	return false;
}

/* malloc() would give a long hold's memory back each time, and then fault every page in again. */
struct snapshot {
	struct snapshot *next_spare;
	u64 size;
	u8 bytes[];
};

static struct snapshot *spares;

static u8 *allocate_snapshot(u64 size)
{
	struct snapshot *snapshot = spares;

	if (snapshot)
		spares = snapshot->next_spare;
	if (!snapshot || snapshot->size < size || snapshot->size > 2 * size) {
		free(snapshot);
		snapshot = shca_check_must(malloc(sizeof(*snapshot) + size));
		snapshot->size = size;
	}
	return snapshot->bytes;
}

void shca_drop_snapshot(struct shca_posted_request *request)
{
	if (request->snapshot) {
		struct snapshot *snapshot = (void *)request->snapshot - sizeof(*snapshot);

		snapshot->next_spare = spares;
		spares = snapshot;
	}
	request->snapshot = NULL;
}

void shca_take_snapshot(struct shca_posted_request *request)
{
	u8 *next = request->snapshot = allocate_snapshot(request->length);

	for (u32 i = 0; i < request->count; i++)
		next = mempcpy(next, bytes_of(&request->buffers[i]),
			       request->buffers[i].sge.length);
}

bool shca_find_change(const struct shca_posted_request *request, struct shca_bytes *changed)
{
	const u8 *before = request->snapshot;

	for (u32 i = 0; i < request->count; before += request->buffers[i++].sge.length) {
		const struct shca_posted_buffer *buffer = &request->buffers[i];
		u32 first = 0, end = buffer->sge.length;
		const u8 *now = bytes_of(buffer);

		if (!memcmp(before, now, end))
			continue;
		/* Another thread may be changing it still. */
		while (first + 1 < end && before[first] == now[first])
			first++;
		while (first + 1 < end && before[end - 1] == now[end - 1])
			end--;
		*changed = (struct shca_bytes){ buffer->range.start + first,
						buffer->range.start + end };
		return true;
	}
	return false;
}

void shca_report_if_deregistered(const struct shca_posted_request *request)
{
	for (u32 i = 0; i < request->count; i++) {
		const struct shca_posted_buffer *buffer = &request->buffers[i];
		const struct shca_local_region *local = region_of(request, buffer);

		if (local && !is_live(local))
			shca_report(
				SHCA_FINDING_REGION_DEREGISTERED, SHCA_POSTED(request),
				SHCA_WITNESS("deregistered", local->deregistered),
				SHCA_REQUEST_FORMAT
				"the %s has failed, since the region of its %u bytes at %#llx, with lkey %#x, is deregistered",
				SHCA_REQUEST_ARGS(request), request->name, buffer->sge.length,
				(u64)buffer->sge.addr, buffer->sge.lkey);
	}
}
