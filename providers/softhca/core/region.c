// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The table of a context's own keys, which posting and polling read without a lock. */
#include "providers/softhca/core/qp.h"

#define NO_WRITER 0
#define MANY_WRITERS (~0U)

/* Each atomic step is the barrier before the caller checks the region; see await_writers(). */
static void add_writer(struct shca_local_region *local, u32 qpn)
{
	u32 writer = shca_load(&local->writer);

	if (writer != qpn && writer != MANY_WRITERS && !shca_cas(&local->writer, NO_WRITER, qpn))
		shca_exchange(&local->writer, MANY_WRITERS);
}

const struct shca_region *shca_env_local_region(void *keys, u32 key, u32 access)
{
	struct softhca_qp *qp = keys;
	struct shca_local_region *local = qp->recent_region;

	if (unlikely(!local || local->region.key != key)) {
		local = qp->recent_region = shca_find_region(shca_qp_context(qp), key);
		if (!local)
			return NULL;
	}
	if (shca_is_detached(local))
		return NULL;
	if (access)
		add_writer(local, qp->requester.qpn);
	return &local->region;
}

static void await_post(struct softhca_qp *qp)
{
	shca_lock(&qp->sq_lock);
	shca_unlock(&qp->sq_lock);
}

/* Another thread may be storing a READ's data in the region, which the driver cannot know. */
static void await_writers(struct softhca_context *context, struct shca_local_region *local)
{
	u32 writer = shca_load(&local->writer), qpn;
	struct softhca_qp *qp;

	if (writer == NO_WRITER || __libc_single_threaded)
		return;
	pthread_mutex_lock(&context->objects_lock);
	if (writer == MANY_WRITERS) {
		shca_table_for_each(&context->qps, qpn, qp)
			await_post(qp);
	} else {
		qp = shca_table_find(&context->qps, writer);
		if (qp)
			await_post(qp);
	}
	pthread_mutex_unlock(&context->objects_lock);
}

int shca_add_region(struct softhca_context *context, const struct shca_region *region,
		    struct shca_key_record *record)
{
	struct shca_local_region fresh = { *region, record, &record->state, .writer = NO_WRITER },
				 *local;

	fresh.region.pd = SHCA_NO_PD;
	pthread_mutex_lock(&context->objects_lock);
	local = shca_find_region(context, region->key);
	if (local) {
		*local = fresh;
	} else {
		local = malloc(sizeof(*local));
		if (local)
			*local = fresh;
		if (local &&
		    shca_table_insert(&context->regions, SHCA_KEY_INDEX(region->key), local))
			local = shca_refuse(ENOMEM, local);
	}
	pthread_mutex_unlock(&context->objects_lock);
	if (!local)
		return ENOMEM;

	shca_store(&record->staged, 0);
	shca_store_release(&local->region.pd, region->pd);
	return 0;
}

/* It comes before the command, after which another thread may be given the key's index. */
u32 shca_withdraw_region(struct softhca_context *context, u32 key)
{
	struct shca_local_region *local = shca_find_region(context, key);
	u32 pd = shca_exchange(&local->region.pd, SHCA_NO_PD);

	await_writers(context, local);
	return pd;
}

struct shca_local_region *shca_find_range(struct softhca_context *context, u32 key, u64 iova,
					  u64 length)
{
	struct shca_local_region *local = shca_find_region(context, key);

	if (!local || local->region.key != key ||
	    !shca_range_holds(local->region.iova, local->region.length, iova, length))
		return NULL;
	return local;
}

void shca_free_table(struct shca_table *table)
{
	void *entry;
	u32 index;

	shca_table_for_each(table, index, entry) {
		shca_table_remove(table, index);
		free(entry);
	}
}
