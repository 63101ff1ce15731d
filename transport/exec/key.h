/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The check of an L_Key or an R_Key. */
#ifndef SHCA_TRANSPORT_EXEC_KEY_H
#define SHCA_TRANSPORT_EXEC_KEY_H

#include "transport/exec/memory.h"
#include "transport/explain/cause.h"

/*
 * Supplied by whoever runs the transport. They find a live region by its key's index, or return
 * NULL. "keys" comes from the requester or the responder.
 */
const struct shca_region *shca_env_local_region(void *keys, u32 key, u32 access);
const struct shca_region *shca_env_remote_region(void *keys, u32 key, bool one_sided);

/* In place of NULL, they may say why with one of these, which no key opens. */
extern const struct shca_region shca_deregistered_region;
extern const struct shca_region shca_busy_region; /* can be had in a moment */

enum shca_key_error {
	SHCA_KEY_OK,
	SHCA_KEY_UNKNOWN,
	SHCA_KEY_WRONG_PD,
	SHCA_KEY_LACKS_RIGHT,
	SHCA_KEY_OUT_OF_RANGE,
};

shca_inline enum shca_key_error shca_region_check(const struct shca_region *region, u32 key, u32 pd,
						  u32 access, u64 iova, u64 length)
{
	if (unlikely(!region || region->key != key))
		return SHCA_KEY_UNKNOWN;
	if (unlikely(region->pd != pd))
		return SHCA_KEY_WRONG_PD;
	if (unlikely(access & ~region->access))
		return SHCA_KEY_LACKS_RIGHT;
	return shca_range_holds(region->iova, region->length, iova, length) ? SHCA_KEY_OK :
									      SHCA_KEY_OUT_OF_RANGE;
}

/* The use that a request makes of a key. */
struct shca_key_claim {
	const void *keys;
	const char *name; /* such as "lkey" */
	u32 key, pd, access;
	u64 iova, length;
};

static inline bool shca_key_fails(const struct shca_key_claim *claim, const char *text,
				  struct shca_cause *cause)
{
	return shca_cause_format(cause, claim->keys, text, "%s 0x%x", claim->name, claim->key);
}

/* Puts the error into words. */
__cold void shca_key_explain(enum shca_key_error error, const struct shca_region *region,
			     struct shca_key_claim claim, struct shca_cause *cause);

shca_inline bool shca_key_opens(const struct shca_region *region, struct shca_key_claim claim,
				struct shca_cause *cause)
{
	enum shca_key_error error = shca_region_check(region, claim.key, claim.pd, claim.access,
						      claim.iova, claim.length);

	if (unlikely(error) && cause)
		shca_key_explain(error, region, claim, cause);
	return !error;
}

#endif
