// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* What a confined guest may do to a region: only what the keys that it has shown allow. */
#include "drivers/common/internal.h"

/* Whoever ends a guest frees them all in one step. */
#define MAX_GRANTS (1 << 16)

/* Other senders may have taken a few since the guest looked. */
#define RECEIVES_SEARCHED 16

struct grant {
	struct shca_range in_mr; /* by the guest's id */
	struct list_head in_guest;
	struct shca_context *guest;
	struct shca_mr *mr;
	u32 rights;
};

static struct grant *to_grant(struct shca_range *range)
{
	return range ? container_of(range, struct grant, in_mr) : NULL;
}

static struct grant *find(const struct shca_context *guest, const struct shca_mr *mr)
{
	return to_grant(shca_ranges_find(&mr->grants, guest->id, guest->id));
}

u32 shca_granted(const struct shca_context *guest, const struct shca_mr *mr)
{
	const struct grant *grant = find(guest, mr);

	if (!shca_fabric_of(guest)->confines_guests)
		return mr->region.access;
	return grant ? grant->rights : 0;
}

static bool is_posted(const struct shca_rq_ring *ring, u32 key)
{
	u32 head = shca_load_acquire(&ring->header->head);

	for (u32 position = head; position - head < RECEIVES_SEARCHED; position++) {
		const struct shca_recv_wqe *wqe = shca_rq_entry(ring, position);

		if (!shca_rq_poster_has_reached(wqe, position))
			break;
		if (shca_load(&wqe->holder) >> 32 != position)
			continue;
		for (u32 i = min_t(u32, shca_load(&wqe->count), ring->max_sge); i--;)
			if (shca_load(&wqe->sge[i].lkey) == key)
				return true;
	}
	return false;
}

/* A memory window has no rights of its own, and gives none: its region is larger and outlasts it.
 */
static u32 rights_through(const struct shca_qp *target, const struct shca_region *region, u32 use)
{
	u32 rights;

	if (use == SHCA_USE_RECEIVE) {
		if (region->pd != target->responder.receive_pd ||
		    !is_posted(&target->rq->ring, region->key))
			return 0;
		return region->access & SHCA_ACCESS_LOCAL_WRITE;
	}
	if (region->pd != target->responder.pd)
		return 0;
	rights = region->access & shca_qp_remote_rights(target);
	return rights & ~SHCA_ACCESS_REMOTE_READ ? rights | SHCA_ACCESS_LOCAL_WRITE : rights;
}

int shca_grant(struct shca_context *guest, const struct shca_qp *target, struct shca_mr *mr,
	       u32 use)
{
	u32 rights = rights_through(target, &mr->region, use);
	struct grant *grant = find(guest, mr);

	if (!rights)
		return -ENOENT;
	if (!grant) {
		grant = guest->grant_count < MAX_GRANTS ? shca_zalloc(sizeof(*grant)) : NULL;
		if (!grant)
			return -ENOMEM;
		grant->guest = guest;
		grant->mr = mr;
		shca_ranges_add(&mr->grants, &grant->in_mr, guest->id, guest->id);
		list_add_tail(&grant->in_guest, &guest->grants);
		guest->grant_count++;
	}
	grant->rights |= rights;
	return 0;
}

static void end(struct grant *grant)
{
	shca_ranges_remove(&grant->mr->grants, &grant->in_mr);
	list_del_init(&grant->in_guest);
	grant->guest->grant_count--;
	shca_free(grant);
}

void shca_grants_end_of_region(struct shca_mr *mr)
{
	struct shca_range *any;

	while ((any = shca_ranges_find(&mr->grants, 0, U64_MAX)))
		end(to_grant(any));
}

void shca_grants_end_of_guest(struct shca_context *guest)
{
	struct grant *grant, *later;

	list_for_each_entry_safe(grant, later, &guest->grants, in_guest)
		end(grant);
}
