// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* What a confined reader may do to a region: only what the keys that it has shown allow. */
#include "drivers/common/verbs/key.h"

/* Whoever ends a reader frees them all in one step. */
#define MAX_KEY_RIGHTS (1 << 16)

/* Other senders may have taken a few since the reader looked. */
#define RECEIVES_SEARCHED 16

struct key_rights {
	struct shca_range in_mr; /* by the reader's id */
	struct list_head in_reader;
	struct shca_context *reader;
	struct shca_mr *mr;
	u32 rights;
};

static struct key_rights *to_key_rights(struct shca_range *range)
{
	return range ? container_of(range, struct key_rights, in_mr) : NULL;
}

static struct key_rights *find(const struct shca_context *reader, const struct shca_mr *mr)
{
	return to_key_rights(shca_ranges_find(&mr->key_rights, reader->id, reader->id));
}

u32 shca_key_rights(const struct shca_context *reader, const struct shca_mr *mr)
{
	const struct key_rights *entry = find(reader, mr);

	if (!shca_fabric_of(reader)->confines_readers)
		return mr->region.access;
	return entry ? entry->rights : 0;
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

/*
 * A memory window has no rights of its own, and gives none: its region is larger and outlasts it.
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

int shca_key_rights_add(struct shca_context *reader, const struct shca_qp *target,
			struct shca_mr *mr, u32 use)
{
	u32 rights = rights_through(target, &mr->region, use);
	struct key_rights *entry = find(reader, mr);

	if (!rights)
		return -ENOENT;
	if (!entry) {
		entry = reader->key_rights_count < MAX_KEY_RIGHTS ? shca_zalloc(sizeof(*entry)) :
								    NULL;
		if (!entry)
			return -ENOMEM;
		entry->reader = reader;
		entry->mr = mr;
		shca_ranges_add(&mr->key_rights, &entry->in_mr, reader->id, reader->id);
		list_add_tail(&entry->in_reader, &reader->key_rights);
		reader->key_rights_count++;
	}
	entry->rights |= rights;
	return 0;
}

static void end(struct key_rights *entry)
{
	shca_ranges_remove(&entry->mr->key_rights, &entry->in_mr);
	list_del_init(&entry->in_reader);
	entry->reader->key_rights_count--;
	shca_free(entry);
}

void shca_key_rights_end_of_region(struct shca_mr *mr)
{
	struct shca_range *any;

	while ((any = shca_ranges_find(&mr->key_rights, 0, U64_MAX)))
		end(to_key_rights(any));
}

void shca_key_rights_end_of_reader(struct shca_context *reader)
{
	struct key_rights *entry, *later;

	list_for_each_entry_safe(entry, later, &reader->key_rights, in_reader)
		end(entry);
}
