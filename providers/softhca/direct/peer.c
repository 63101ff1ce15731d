// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Peers and their regions: mapped where the driver allows it, and copied by it elsewhere. */
#include <sys/mman.h>

#include "providers/softhca/direct/direct.h"
#include "providers/softhca/mailbox/mailbox.h"

/* A quarter of the default vm.max_map_count, for all of the process's contexts together. */
#define MAX_MAPPINGS 16384
#define REGIONS_PER_SWEEP 64

/* Larger mappings fill their page tables as they are used. */
#define MAX_POPULATED_MAPPING (64 << 20)

#define KEY_FLAGS (SHCA_KEY_SERIAL_STEP - 1)
#define MATCHES_NO_STATE (~0U)

/*
 * Threads use it without a lock, in a critical section and after finding "live_state" in its key's
 * record. It changes only after the serial number there has, when no critical section can be using
 * it.
 */
struct shca_peer_region {
	struct shca_region region;
	struct shca_key_record *record;
	u32 index;
	u32 live_state;
	u32 withheld; /* rights that the driver may yet grant */
	bool one_sided;
	bool served;
	struct shca_peer *peer;
	struct list_head in_mapped;
};

static u32 mappings;

static const struct shca_peer_region *to_peer_region(const struct shca_region *region)
{
	return container_of(region, const struct shca_peer_region, region);
}

static void retire(struct shca_peer_region *remote)
{
	shca_exchange(&remote->live_state, MATCHES_NO_STATE);
	remote->one_sided = false;
	if (remote->region.mapping_length) {
		munmap(remote->region.mapping, remote->region.mapping_length);
		remote->region.mapping_length = 0;
		list_del_init(&remote->in_mapped);
		shca_add32(&mappings, -1);
	}
}

/* No grace period has followed its owner's death, so other threads may still be using it. */
static void blank_out(struct shca_peer_region *remote)
{
	if (mmap(remote->region.mapping, remote->region.mapping_length, PROT_READ | PROT_WRITE,
		 MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_FIXED, -1, 0) != MAP_FAILED)
		list_del_init(&remote->in_mapped);
}

/* Looks at the next few mappings, and lets go of those whose regions have gone. */
static void sweep(struct softhca_context *context)
{
	struct list_head *mapped = &context->mapped_regions;
	const struct list_head *last = mapped->prev;

	for (int i = 0; i < REGIONS_PER_SWEEP && !list_empty(mapped); i++) {
		struct shca_peer_region *remote =
			list_first_entry(mapped, struct shca_peer_region, in_mapped);

		list_del_init(&remote->in_mapped);
		list_add_tail(&remote->in_mapped, mapped);
		if ((shca_load_acquire(&remote->record->state) ^ remote->live_state) & ~KEY_FLAGS)
			retire(remote);
		else if (shca_target_is_abandoned(remote->peer->page))
			blank_out(remote);
		if (&remote->in_mapped == last)
			break;
	}
}

void shca_sweep_mappings(struct softhca_context *context)
{
	if (pthread_mutex_trylock(&context->mappings_lock))
		return;
	sweep(context);
	pthread_mutex_unlock(&context->mappings_lock);
}

static void *map_pages(const struct softhca_context *context, const struct shca_map_resp *resp)
{
	return shca_map_device(context, resp->mapping_length,
			       PROT_READ |
				       (resp->access & SHCA_ACCESS_LOCAL_WRITE ? PROT_WRITE : 0),
			       resp->mapping_length <= MAX_POPULATED_MAPPING ? MAP_POPULATE : 0,
			       resp->mapping_mmap_offset);
}

/* Other threads may be reading the mapping, so a writable one takes its place in one step. */
static bool add_rights(struct shca_peer_region *remote, const struct shca_map_resp *resp)
{
	struct shca_region *region = &remote->region;
	size_t length = region->mapping_length;

	if (length && (resp->access & ~region->access & SHCA_ACCESS_LOCAL_WRITE)) {
		void *mapping = map_pages(remote->peer->context, resp);

		if (mapping == MAP_FAILED)
			return false;
		if (mremap(mapping, length, length, MREMAP_MAYMOVE | MREMAP_FIXED,
			   region->mapping) == MAP_FAILED) {
			munmap(mapping, length);
			return false;
		}
	}
	shca_store_release(&region->access, resp->access);
	return true;
}

/* Without a mapping the region is copied, so failing is only slower. */
static void map_region(struct shca_peer_region *remote, const struct shca_map_resp *resp)
{
	struct softhca_context *context = remote->peer->context;
	void *mapping;

	sweep(context);
	if (shca_load(&mappings) >= MAX_MAPPINGS)
		return;

	mapping = map_pages(context, resp);
	if (mapping == MAP_FAILED)
		return;
	shca_add32(&mappings, 1);
	list_add_tail(&remote->in_mapped, &context->mapped_regions);
	remote->region.mapping = mapping;
	remote->region.mapping_iova = resp->iova + (resp->mapping_addr - resp->addr);
	remote->region.mapping_length = resp->mapping_length;
	remote->region.all_mapped = shca_range_holds(resp->mapping_addr, resp->mapping_length,
						     resp->addr, resp->length);
}

/* An index keeps its record for as long as its context lasts. */
static struct shca_peer_region *add_region(struct shca_peer *peer, u32 key,
					   struct shca_place record)
{
	struct shca_peer_region *remote = calloc(1, sizeof(*remote));

	if (!remote)
		return NULL;
	remote->peer = peer;
	remote->index = SHCA_KEY_INDEX(key);
	remote->live_state = MATCHES_NO_STATE;
	remote->record = shca_map_place(peer->context, &peer->segments, record);
	if (!remote->record || shca_table_insert(&peer->regions, remote->index, remote))
		return shca_refuse(ENOMEM, remote);
	return remote;
}

static bool map_key(struct shca_peer *peer, const struct shca_map_req *req)
{
	struct shca_peer_region *remote = shca_table_find(&peer->regions, SHCA_KEY_INDEX(req->key));
	struct shca_map_resp resp;

	if (shca_method(peer->context, SHCA_METHOD_MAP, req, sizeof(*req), &resp, sizeof(resp)))
		return false;
	if (!remote)
		remote = add_region(peer, req->key, resp.record);
	if (!remote)
		return false;

	if (remote->live_state != (resp.serial | SHCA_KEY_LIVE)) {
		retire(remote);
		remote->region = (struct shca_region){
			.key = req->key,
			.pd = resp.pd,
			.access = resp.access,
			.iova = resp.iova,
			.length = resp.length,
			.addr = resp.addr,
			.mw_record = remote->record,
			.mw_type = resp.mw_type,
		};
		remote->served = resp.served;
		if (resp.mapping_length)
			map_region(remote, &resp);
		shca_store_release(&remote->live_state, resp.serial | SHCA_KEY_LIVE);
	} else if (resp.access != remote->region.access && !add_rights(remote, &resp)) {
		return false;
	}
	shca_store_release(&remote->withheld, resp.withheld);
	if (req->use == SHCA_USE_ONE_SIDED)
		shca_store_release(&remote->one_sided, true);
	return true;
}

bool shca_map_key(struct shca_peer *peer, const struct shca_map_req *req)
{
	bool mapped;

	pthread_mutex_lock(&peer->context->mappings_lock);
	mapped = map_key(peer, req);
	pthread_mutex_unlock(&peer->context->mappings_lock);
	return mapped;
}

const struct shca_region *shca_env_remote_region(void *keys, u32 key, bool one_sided)
{
	struct shca_grant *grant = keys;
	struct shca_peer_region *remote = grant->recent_region;

	if (unlikely(!remote || remote->index != SHCA_KEY_INDEX(key))) {
		remote = shca_table_find(&grant->peer->regions, SHCA_KEY_INDEX(key));
		grant->recent_region = remote;
	}
	if (likely(remote)) {
		u32 live_state = shca_load_acquire(&remote->live_state);
		u32 wanted = one_sided ? grant->responder.access : SHCA_ACCESS_LOCAL_WRITE;

		if (likely((shca_load_acquire(&remote->record->state) & ~SHCA_KEY_STAGE) ==
				   live_state &&
			   (!one_sided || shca_load_acquire(&remote->one_sided)) &&
			   !(shca_load_acquire(&remote->withheld) & wanted)))
			return &remote->region;
	}

	/*
	 * The driver is asked once the critical section is over, since it may have to wait for
	 * that.
	 */
	grant->recent_region = NULL;
	grant->key_missing = true;
	grant->missing.peer = grant->peer->id;
	grant->missing.key = key;
	grant->missing.use = one_sided ? SHCA_USE_ONE_SIDED : SHCA_USE_RECEIVE;
	return NULL;
}

/* The key's region, if the grant may use it so. That leaves the range to be checked. */
shca_inline const struct shca_region *open_region(struct shca_grant *grant, u32 key, u32 access)
{
	const struct shca_responder *responder = &grant->responder;
	bool one_sided = access != SHCA_ACCESS_LOCAL_WRITE;
	u32 pd = one_sided ? responder->pd : responder->receive_pd;
	const struct shca_region *region;

	if (one_sided && !(responder->access & access))
		return NULL;
	region = shca_env_remote_region(grant, key, one_sided);
	return region && !shca_region_check(region, key, pd, access, region->iova, 0) ? region :
											NULL;
}

shca_folded u64 shca_served_addr(struct shca_grant *grant, u32 key, u32 access, u64 iova,
				 u32 length)
{
	const struct shca_region *region = open_region(grant, key, access);

	if (!region || region->mapping_length || !shca_is_served(region) ||
	    !shca_range_holds(region->iova, region->length, iova, length))
		return 0;
	return shca_region_addr(region, iova);
}

shca_folded bool shca_fill_key_cache(struct shca_grant *grant, struct shca_key_cache *cache,
				     u32 key, u32 access)
{
	const struct shca_region *region = open_region(grant, key, access);
	const struct shca_peer_region *remote;
	u64 start, end;

	if (!region || (access != SHCA_ACCESS_LOCAL_WRITE && !region->mapping_length))
		return false;

	/* Offsets in the region. A mapping is whole pages, so it can start before and end after. */
	start = 0;
	end = region->length;
	if (region->mapping_length && !region->all_mapped) {
		s64 offset = (s64)(region->mapping_iova - region->iova);

		start = max_t(s64, offset, 0);
		end = min_t(u64, end, offset + region->mapping_length);
	}
	remote = to_peer_region(region);
	*cache = (struct shca_key_cache){
		.record_state = &remote->record->state,
		.mapped_state = &remote->live_state,
		.state = shca_load(&remote->live_state) |
			 (shca_env_may_stage(region) ? SHCA_KEY_STAGE : 0),
		.key = key,
		.iova = region->iova + start,
		.length = end - start,
		.bias = (uintptr_t)region->mapping - (uintptr_t)region->mapping_iova,
		.mapped = region->mapping_length,
	};
	return true;
}

bool shca_env_may_stage(const struct shca_region *region)
{
	return shca_load(&to_peer_region(region)->record->state) & SHCA_KEY_STAGE;
}

bool shca_is_served(const struct shca_region *region)
{
	return to_peer_region(region)->served;
}

/* How much of the span's start lies on one side of its region's mapping's edges. */
static u32 length_to_edge(struct shca_span span)
{
	const struct shca_region *region = span.region;
	u64 into = span.iova - region->mapping_iova;

	if (!region->mapping_length)
		return span.length;
	return min_t(u64, span.length,
		     into < region->mapping_length ? region->mapping_length - into : -into);
}

/* The owner copies what it will, and the driver the rest. */
static bool copy_unmapped(struct shca_reader *reader, struct shca_span far, u8 *near,
			  bool from_peer, bool last)
{
	const struct shca_peer_region *remote = to_peer_region(far.region);
	const struct shca_peer *peer = remote->peer;
	struct shca_copy_req req = {
		.peer = peer->id,
		.key = remote->region.key,
		.length = far.length,
		.flags = (from_peer ? SHCA_COPY_FROM_PEER : 0) |
			 (last ? SHCA_COPY_LAST_BYTE_LAST : 0),
		.reader = reader - peer->page->readers,
		.page_addr = (uintptr_t)peer->page,
		.peer_addr = shca_region_addr(far.region, far.iova),
		.local_addr = (uintptr_t)near,
	};
	u32 done = remote->served ? shca_ask_copy(peer, reader, &req) : 0;

	req.length -= done;
	req.peer_addr += done;
	req.local_addr += done;
	return !req.length ||
	       !shca_method(peer->context, SHCA_METHOD_COPY, &req, sizeof(req), NULL, 0);
}

enum shca_copy_error shca_env_copy(struct shca_reader *reader, struct shca_span to,
				   struct shca_span from, bool last)
{
	bool from_peer = shca_span_pointer(to);
	struct shca_span far = from_peer ? from : to;
	u8 *near = shca_span_pointer(from_peer ? to : from);

	/* Another thread may have mapped the key anew since, and then the direction is wrong. */
	shca_read_barrier();
	if (shca_is_evicted(reader))
		return SHCA_COPY_EVICTED;
	while (far.length) {
		struct shca_span part = shca_span_part(far, 0, length_to_edge(far));
		void *mapped = shca_span_pointer(part);

		/* The driver will find out whose fault it is. */
		if (mapped ? !shca_move_end(reader, from_peer ? near : mapped,
					    from_peer ? mapped : near, part.length) :
			     !copy_unmapped(reader, part, near, from_peer,
					    last && part.length == far.length))
			return SHCA_COPY_BAD_DEST;
		near += part.length;
		far = shca_span_part(far, part.length, far.length - part.length);
	}
	return SHCA_COPY_OK;
}

/* If the owner does not do it, only the driver can serialise it. */
enum shca_copy_error shca_env_atomic(struct shca_reader *reader, struct shca_span word,
				     const struct shca_atomic *atomic, u64 *original)
{
	const struct shca_peer_region *remote = to_peer_region(word.region);

	return remote->served && shca_ask_atomic(remote->peer, reader,
						 shca_region_addr(word.region, word.iova),
						 word.region->key, atomic, original) ?
		       SHCA_COPY_OK :
		       SHCA_COPY_BAD_DEST;
}

struct shca_peer *shca_get_peer(struct softhca_context *context, u32 id)
{
	struct shca_peer *peer;

	list_for_each_entry(peer, &context->peers, in_context) {
		if (peer->id == id) {
			peer->grants++;
			return peer;
		}
	}
	peer = calloc(1, sizeof(*peer));
	if (!peer)
		return NULL;
	peer->context = context;
	peer->id = id;
	peer->grants = 1;
	list_add_tail(&peer->in_context, &context->peers);
	return peer;
}

void shca_put_peer(struct shca_peer *peer)
{
	struct shca_peer_region *remote;
	u32 index;

	if (--peer->grants)
		return;
	shca_table_for_each(&peer->regions, index, remote)
		retire(remote);
	shca_free_table(&peer->regions);
	shca_unmap_segments(peer->segments);
	list_del_init(&peer->in_context);
	free(peer);
}
