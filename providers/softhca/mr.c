// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Protection domains, and the process's own regions. */
#include "providers/softhca/provider.h"

#define NO_PD 0
#define NO_WRITER 0
#define MANY_WRITERS (~0U)

struct ibv_pd *shca_alloc_pd(struct ibv_context *context)
{
	VERBS_RESPONSE(alloc_pd, struct shca_pd_resp) resp = {};
	struct shca_pd *pd = calloc(1, sizeof(*pd));
	VERBS_COMMAND(alloc_pd) cmd = {};
	int err;

	if (!pd)
		return NULL;
	err = shca_verbs(context)->ibv_cmd_alloc_pd(context, &pd->ibv, &cmd, sizeof(cmd), &resp,
						    sizeof(resp));
	if (err)
		return shca_refuse(err, pd);
	pd->id = resp.driver.id;
	return &pd->ibv;
}

int shca_dealloc_pd(struct ibv_pd *ibv_pd)
{
	struct shca_pd *pd = to_shca_pd(ibv_pd);
	/* The driver does not know of address handles. */
	int err = shca_load(&pd->ah_count) ?
			  EBUSY :
			  shca_verbs(ibv_pd->context)->ibv_cmd_dealloc_pd(ibv_pd);

	if (!err)
		free(pd);
	return err;
}

/* Each atomic step is the barrier before the caller checks the region; see await_writers(). */
static void add_writer(struct shca_local_region *local, u32 qpn)
{
	u32 writer = shca_load(&local->writer);

	if (writer != qpn && writer != MANY_WRITERS && !shca_cas(&local->writer, NO_WRITER, qpn))
		shca_exchange(&local->writer, MANY_WRITERS);
}

const struct shca_region *shca_env_local_region(void *keys, u32 key, u32 access)
{
	struct shca_qp *qp = keys;
	struct shca_local_region *local = qp->recent_region;

	if (unlikely(!local || local->region.key != key)) {
		local = qp->recent_region = shca_find_region(shca_qp_context(qp), key);
		if (!local)
			return NULL;
	}
	if (access)
		add_writer(local, qp->requester.qpn);
	return &local->region;
}

static void await_post(struct shca_qp *qp)
{
	shca_lock(&qp->sq_lock);
	shca_unlock(&qp->sq_lock);
}

/* Another thread may be storing a READ's data in the region, which the driver cannot know. */
static void await_writers(struct shca_context *context, struct shca_local_region *local)
{
	u32 writer = shca_load(&local->writer), qpn;
	struct shca_qp *qp;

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

static struct shca_local_region *make_region(struct shca_context *context, u32 key)
{
	struct shca_local_region *local;

	pthread_mutex_lock(&context->objects_lock);
	local = shca_find_region(context, key);
	if (!local) {
		local = calloc(1, sizeof(*local));
		if (local && shca_table_insert(&context->regions, SHCA_KEY_INDEX(key), local))
			local = shca_refuse(ENOMEM, local);
	}
	pthread_mutex_unlock(&context->objects_lock);
	return local;
}

struct ibv_mr *shca_reg_mr(struct ibv_pd *pd, void *addr, size_t length, uint64_t iova, int access)
{
	struct verbs_mr *mr = calloc(1, sizeof(*mr));
	struct ib_uverbs_reg_mr_resp resp = {};
	struct shca_local_region *local;
	VERBS_COMMAND(reg_mr) cmd = {};
	int err;

	if (!mr)
		return NULL;
	/* Linux 6.1 would say EINVAL, on which programs do not fall back. */
	if (access & IBV_ACCESS_ON_DEMAND)
		return shca_refuse(EOPNOTSUPP, mr);
	err = shca_verbs(pd->context)
		      ->ibv_cmd_reg_mr(pd, addr, length, iova, access, mr, &cmd, sizeof(cmd), &resp,
				       sizeof(resp));
	if (err)
		return shca_refuse(err, mr);
	local = make_region(to_shca_context(pd->context), mr->mr.lkey);
	if (!local) {
		shca_verbs(mr->mr.context)->ibv_cmd_dereg_mr(mr);
		return shca_refuse(ENOMEM, mr);
	}

	local->writer = NO_WRITER;
	local->region = (struct shca_region){
		.key = mr->mr.lkey,
		.pd = NO_PD,
		.access = access,
		.iova = iova,
		.length = length,
		.addr = (uintptr_t)addr,
		.window_iova = iova,
		.window_length = length,
		.window = addr,
		.all_in_window = true,
	};
	shca_store_release(&local->region.pd, to_shca_pd(pd)->id);
	return &mr->mr;
}

int shca_dereg_mr(struct verbs_mr *mr)
{
	struct shca_context *context = to_shca_context(mr->mr.context);
	struct shca_local_region *local = shca_find_region(context, mr->mr.lkey);
	unsigned int attempts = 0;
	int err;

	/* First, since another thread can be given the key's index as soon as the driver is done.
	 */
	u32 pd = shca_exchange(&local->region.pd, NO_PD);

	await_writers(context, local);
	do
		err = shca_verbs(mr->mr.context)->ibv_cmd_dereg_mr(mr);
	while (shca_should_repeat(err, &attempts));

	if (err)
		shca_store(&local->region.pd, pd);
	else
		free(mr);
	return err;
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
