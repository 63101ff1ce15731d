// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "transport/exec/key.h"

#include "transport/explain/names.h"

/* No PD has the number 0. */
const struct shca_region shca_deregistered_region, shca_busy_region;

static void explain_range(const struct shca_region *region, const struct shca_key_claim *claim,
			  struct shca_cause *cause)
{
	u64 start = region->iova, end = start + region->length;
	bool before = claim->iova < start;

	shca_cause_format(
		cause, claim->keys,
		region->mw_type ? "the access is outside the window" :
				  "the access is outside the region",
		"%llu bytes at 0x%llx %s %llu bytes %s %s 0x%x, which has %llu bytes at 0x%llx",
		claim->length, claim->iova, before ? "start" : "end",
		before ? start - claim->iova : claim->iova + claim->length - end,
		before ? "before" : "past", claim->name, claim->key, region->length, start);
}

void shca_key_explain(enum shca_key_error error, const struct shca_region *region,
		      struct shca_key_claim claim, struct shca_cause *cause)
{
	if (region == &shca_deregistered_region)
		shca_key_fails(&claim, "the key was deregistered", cause);
	else if (region && region->mw_type && region->mw_record)
		shca_key_fails(&claim, "the key is a memory window's, not a region's", cause);
	else if (!region || error == SHCA_KEY_UNKNOWN)
		shca_key_fails(&claim, "no region of that process has the key", cause);
	else if (error == SHCA_KEY_WRONG_PD)
		shca_key_fails(&claim, "the region is in another protection domain than the queue",
			       cause);
	else if (error == SHCA_KEY_LACKS_RIGHT)
		shca_cause_format(cause, claim.keys,
				  region->mw_type ? "the window lacks an access right" :
						    "the region lacks an access right",
				  "%s 0x%x has no %s", claim.name, claim.key,
				  shca_access_name(claim.access & ~region->access));
	else
		explain_range(region, &claim, cause);
}
