// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The bytes that outstanding receives, READs and atomics let the adapter write. */
#include "providers/softhca/check/internal.h"

static struct shca_ranges receives, responses;

static struct shca_posted_buffer *find(const struct shca_ranges *claims, struct shca_bytes range)
{
	struct shca_range *claim =
		range.end ? shca_ranges_find(claims, range.start, range.end - 1) : NULL;

	return claim ? container_of(claim, struct shca_posted_buffer, claim) : NULL;
}

static void warn(const struct shca_posted_buffer *buffer, const struct shca_posted_buffer *other)
{
	const struct shca_bytes shared = shca_intersection(buffer->range, other->range);
	struct shca_posted_request *request = buffer->claimant;

	request->overlaps = other->claimant->overlaps = true;
	shca_report(SHCA_FINDING_BUFFERS_OVERLAP, SHCA_POSTED(request),
		    SHCA_WITNESS("the other was posted", other->claimant->posted),
		    SHCA_REQUEST_FORMAT
		    "the %s shares %llu bytes at %#llx with an outstanding %s, whose wr_id is %llu",
		    SHCA_REQUEST_ARGS(request), request->name, shared.end - shared.start,
		    shared.start, other->claimant->name, other->claimant->wr_id);
}

void shca_claim_buffers(struct shca_posted_request *request)
{
	for (u32 i = 0; i < request->count; i++) {
		struct shca_posted_buffer *buffer = &request->buffers[i];
		const struct shca_posted_buffer *other =
			find(&responses, buffer->range) ?: find(&receives, buffer->range);

		if (!buffer->range.end)
			continue;
		buffer->claimant = request;
		if (other)
			warn(buffer, other);
		shca_ranges_add(request->is_receive ? &receives : &responses, &buffer->claim,
				buffer->range.start, buffer->range.end - 1);
	}
}

void shca_drop_claims(struct shca_posted_request *request)
{
	for (u32 i = 0; i < request->count; i++)
		if (request->buffers[i].claimant)
			shca_ranges_remove(request->is_receive ? &receives : &responses,
					   &request->buffers[i].claim);
}

bool shca_buffers_await_response(const struct shca_posted_request *request)
{
	for (u32 i = 0; i < request->count; i++)
		if (find(&responses, request->buffers[i].range))
			return true;
	return false;
}
