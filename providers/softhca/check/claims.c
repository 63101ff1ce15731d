// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The bytes that outstanding receives, READs and atomics let the adapter write, as a tree of
 * separate ranges. Requests that overlap share a claim, which lasts until the last has completed.
 */
#include <search.h>

#include "providers/softhca/check/internal.h"

struct shca_claim {
	struct shca_range range;
	u32 users, responses; /* the second counts READs and atomics */
	bool is_shared;
	/* Of the latest user. */
	const struct shca_stack *posted;
	const char *name;
	u64 wr_id;
};

static void *claims;

/* A claim starts with its range. */
static int compare(const void *first, const void *second)
{
	const struct shca_range *a = first, *b = second;

	return a->end <= b->start ? -1 : b->end <= a->start;
}

static struct shca_claim *find(struct shca_range range)
{
	struct shca_claim **found =
		range.start < range.end ? tfind(&range, &claims, compare) : NULL;

	return found ? *found : NULL;
}

static struct shca_claim *find_first(struct shca_range range)
{
	struct shca_claim *first = NULL, *earlier;

	for (; (earlier = find(range)); range.end = first->range.start)
		first = earlier;
	return first;
}

static void warn(const struct shca_request *request, const struct shca_claim *claim,
		 struct shca_range range)
{
	const struct shca_range shared = shca_range_intersection(range, claim->range);

	shca_report(SHCA_FINDING_BUFFERS_OVERLAP, SHCA_POSTED(request),
		    SHCA_WITNESS("the other was posted", claim->posted),
		    SHCA_REQUEST_FORMAT
		    "the %s shares %llu bytes at %#llx with an outstanding %s, whose wr_id is %llu",
		    SHCA_REQUEST_ARGS(request), request->name, shared.end - shared.start,
		    shared.start, claim->name, claim->wr_id);
}

static void use(struct shca_request *request, struct shca_claim *claim)
{
	request->claims = shca_check_must(
		reallocarray(request->claims, request->claim_count + 1, sizeof(void *)));
	request->claims[request->claim_count++] = claim;
	if (claim->users++)
		claim->is_shared = true;
	claim->responses += !request->is_receive;
	claim->posted = request->posted;
	claim->name = request->name;
	claim->wr_id = request->wr_id;
}

static struct shca_claim *create(struct shca_range range)
{
	struct shca_claim *claim = shca_check_must(calloc(1, sizeof(*claim)));

	claim->range = range;
	shca_check_must(tsearch(claim, &claims, compare));
	return claim;
}

void shca_claim_buffers(struct shca_request *request)
{
	for (u32 i = 0; i < request->count; i++) {
		struct shca_range rest = request->buffers[i].range;

		while (rest.start < rest.end) {
			struct shca_claim *claim = find_first(rest);

			if (claim && claim->range.start <= rest.start)
				warn(request, claim, rest);
			else
				claim = create((struct shca_range){
					rest.start, claim ? claim->range.start : rest.end });
			use(request, claim);
			rest.start = claim->range.end;
		}
	}
}

void shca_drop_claims(struct shca_request *request)
{
	for (u32 i = 0; i < request->claim_count; i++) {
		struct shca_claim *claim = request->claims[i];

		claim->responses -= !request->is_receive;
		if (!--claim->users) {
			tdelete(claim, &claims, compare);
			free(claim);
		}
	}
	free(request->claims);
}

bool shca_claims_are_shared(const struct shca_request *request)
{
	for (u32 i = 0; i < request->claim_count; i++)
		if (request->claims[i]->is_shared)
			return true;
	return false;
}

bool shca_buffers_await_response(const struct shca_request *request)
{
	for (u32 i = 0; i < request->count; i++) {
		struct shca_range rest = request->buffers[i].range;

		for (const struct shca_claim *claim; (claim = find_first(rest));
		     rest.start = claim->range.end)
			if (claim->responses)
				return true;
	}
	return false;
}
