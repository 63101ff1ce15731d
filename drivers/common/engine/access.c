// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* How the transport reaches memory when the driver runs it: always through the backend. */
#include "drivers/common/verbs/fast_mr.h"
#include "drivers/common/verbs/key.h"
#include "drivers/common/verbs/log.h"
#include "drivers/common/verbs/readers.h"
#include "drivers/common/verbs/staging.h"

static struct shca_mr *mr_of(struct shca_span span)
{
	return container_of((struct shca_region *)span.region, struct shca_mr, region);
}

static const struct shca_region *use(const struct shca_context *context, struct shca_mr *mr,
				     u32 key)
{
	if (!mr)
		return shca_key_was_issued(context, key) ? &shca_deregistered_region : NULL;
	if (unlikely(shca_load(&mr->detached)) && !mr->told_detached) {
		mr->told_detached = true;
		shca_explain(
			mr->pd->context, SHCA_NO_QPN,
			"key 0x%x (%llu bytes at 0x%llx) was used after the program unmapped, replaced or protected that memory: as on hardware, it reaches the pages that were registered",
			mr->region.key, mr->region.length, mr->region.addr);
	}
	return &mr->region;
}

const struct shca_region *shca_env_local_region(void *keys, u32 key, u32 access)
{
	return use(keys, shca_mr_find(keys, key), key);
}

const struct shca_region *shca_env_remote_region(void *keys, u32 key, bool one_sided)
{
	struct shca_mr *mr = shca_mr_find(keys, key);

	if (mr && one_sided && shca_staging_allow_one_sided(mr))
		return &shca_busy_region;
	return use(keys, mr, key);
}

bool shca_env_may_stage(const struct shca_region *region)
{
	return false;
}

static enum shca_copy_error copy_error_of(int err, enum shca_copy_error side)
{
	if (!err)
		return SHCA_COPY_OK;
	return err == -ESRCH ? SHCA_COPY_PROCESS_GONE : side;
}

static enum shca_copy_error copy_in_pieces(struct shca_span to, struct shca_span from, bool last)
{
	enum shca_copy_error copy_error = SHCA_COPY_OK;

	for (u32 done = 0, step; done < to.length && !copy_error; done += step) {
		struct shca_span target =
			shca_fast_mr_piece(shca_span_part(to, done, to.length - done));
		struct shca_span source =
			shca_fast_mr_piece(shca_span_part(from, done, target.length));

		step = source.length;
		copy_error = shca_copy_span(NULL, shca_span_part(target, 0, step), source,
					    last && done + step == to.length);
	}
	return copy_error;
}

/* The driver's chunks, and so its spans, are at most SHCA_DRIVER_CHUNK long. */
enum shca_copy_error shca_env_copy(struct shca_reader *reader, struct shca_span to,
				   struct shca_span from, bool last)
{
	void *data = shca_span_pointer(from);
	struct shca_mr *mr;
	int err;

	if (shca_span_is_fast(to) || shca_span_is_fast(from))
		return copy_in_pieces(to, from, last);
	if (!data) {
		mr = mr_of(from);
		/* An atomic write's operand is fetched into the driver's own memory. */
		data = to.region ? shca_fabric_of(mr->pd->context)->bounce : shca_span_pointer(to);
		err = shca_backend_read(mr, shca_region_addr(&mr->region, from.iova), data,
					from.length);
		if (err || !to.region)
			return copy_error_of(err, SHCA_COPY_BAD_SOURCE);
	}
	mr = mr_of(to);
	err = shca_backend_write(mr, shca_region_addr(&mr->region, to.iova), data, to.length, last);
	return copy_error_of(err, SHCA_COPY_BAD_DEST);
}

enum shca_copy_error shca_env_atomic(struct shca_reader *reader, struct shca_span word,
				     const struct shca_atomic *atomic, u64 *original)
{
	struct shca_mr *mr = mr_of(word);
	int err;

	if (mr->fast) {
		*original = shca_atomic_apply(shca_span_pointer(shca_fast_mr_piece(word)), atomic);
		return SHCA_COPY_OK;
	}
	if (!shca_atomics_lock(mr->pd->context))
		return SHCA_COPY_BLOCKED;
	err = shca_backend_atomic(mr, shca_region_addr(&mr->region, word.iova), atomic, original);
	shca_atomics_unlock(mr->pd->context);
	return copy_error_of(err, SHCA_COPY_BAD_DEST);
}
