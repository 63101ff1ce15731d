/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* What a QP keeps of the direct path to a peer. The code is in direct/. */
#ifndef SHCA_PROVIDER_GRANT_H
#define SHCA_PROVIDER_GRANT_H

#include "providers/softhca/core/context.h"
#include "transport/exec/respond.h"

/* Another context, or this one, as far as it has been mapped. It lasts while grants use it. */
struct shca_peer {
	struct softhca_context *context;
	struct list_head in_context;
	u32 id;
	u32 grants;
	struct shca_context_page *page;
	struct shca_mapped_segment *segments;
	struct shca_table regions; /* as the context's */
};

/*
 * One kind of access to a range of a peer's region, as its key was last found to allow. It holds
 * in a critical section in which the key's record still has that state. All zeroes allows nothing.
 */
struct shca_key_cache {
	const __u32 *record_state;
	const u32 *mapped_state; /* private: it changes before the mapping is unmapped */
	u32 state;
	u32 key;
	u64 iova;
	u64 length;
	uintptr_t bias; /* from the range's addresses to its mapping's */
	bool mapped; /* always, for one-sided access */
};

/* The direct path from one QP to another. It belongs to the send queue's lock. */
struct shca_grant {
	struct shca_peer *peer; /* NULL if there is no path */
	struct shca_context_page *page;
	const __u32 *peer_generation_word;
	u32 peer_generation;
	u32 generation;
	u64 section_tag;
	bool declined;
	bool waits_for_receives;

	/* The key that the last attempt needed, if the driver has yet to be asked for it. */
	bool key_missing;
	struct shca_map_req missing;

	struct shca_peer_region *recent_region;
	struct shca_key_cache write_cache, read_cache, receive_cache;
	struct shca_path path;
	struct shca_responder responder;
	struct shca_delivery delivery;

	struct shca_key_cache atomic_cache;

	/* For UD and XRC. */
	u32 destination; /* the number of a QP, or of an SRQ */
	struct shca_grant *next;
	struct shca_av av;
	u64 last_member, member; /* as in the grant command */
};

struct shca_grants {
	struct shca_table by_destination; /* chains, since a UD QP can be reached in several ways */
	u32 count;
	u32 count_after_sweep;
};

static inline void shca_empty_key_caches(struct shca_grant *grant)
{
	grant->write_cache = grant->read_cache = grant->receive_cache = grant->atomic_cache =
		(struct shca_key_cache){};
}

#endif
