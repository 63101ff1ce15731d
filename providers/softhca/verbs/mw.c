// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Memory windows. The driver only allocates them; transport/exec/mw.c binds and invalidates. */
#include "transport/exec/mw.h"

#include "providers/softhca/direct/direct.h"
#include "providers/softhca/poll/poll.h"
#include "providers/softhca/verbs/verbs.h"

/* Some 20 us, after which the driver does the waiting. */
#define MAX_SPINS 512

struct softhca_mw {
	struct ibv_mw ibv;
	struct list_head in_context;
	struct shca_key_record *record;
	u32 key; /* the program may change ibv.rkey */
};

static int add_mw(struct softhca_mw *mw, const struct shca_key_resp *resp)
{
	struct softhca_context *context = to_softhca_context(mw->ibv.context);
	int err;

	mw->key = mw->ibv.rkey;
	mw->record = shca_map_own(context, resp->record);
	if (!mw->record)
		return errno;
	err = shca_add_region(context,
			      &(struct shca_region){
				      .key = mw->ibv.rkey,
				      .pd = to_softhca_pd(mw->ibv.pd)->id,
				      .mw_record = mw->record,
				      .mw_type = mw->ibv.type,
			      },
			      mw->record);
	if (err)
		return err;

	pthread_mutex_lock(&context->objects_lock);
	list_add_tail(&mw->in_context, &context->mws);
	pthread_mutex_unlock(&context->objects_lock);
	shca_count_pd_user(mw->ibv.pd, 1);
	return 0;
}

struct ibv_mw *shca_alloc_mw(struct ibv_pd *pd, enum ibv_mw_type type)
{
	const struct shca_library *verbs = shca_verbs(pd->context);
	VERBS_RESPONSE(alloc_mw, struct shca_key_resp) resp = {};
	struct softhca_mw *mw = calloc(1, sizeof(*mw));
	VERBS_COMMAND(alloc_mw) cmd = {};
	int err;

	if (!mw)
		return NULL;
	err = verbs->ibv_cmd_alloc_mw(pd, type, &mw->ibv, &cmd, sizeof(cmd), &resp, sizeof(resp));
	if (err)
		return shca_refuse(err, mw);
	err = add_mw(mw, &resp.driver);
	if (err) {
		verbs->ibv_cmd_dealloc_mw(&mw->ibv);
		return shca_refuse(err, mw);
	}
	return &mw->ibv;
}

int shca_dealloc_mw(struct ibv_mw *ibv_mw)
{
	struct softhca_mw *mw = container_of(ibv_mw, struct softhca_mw, ibv);
	struct softhca_context *context = to_softhca_context(ibv_mw->context);
	u32 pd = shca_withdraw_region(context, mw->key);
	int err;

	err = shca_repeat(shca_verbs(ibv_mw->context)->ibv_cmd_dealloc_mw(ibv_mw));
	shca_fence_if_orphaned(context);
	if (err) {
		shca_store(&shca_find_region(context, mw->key)->region.pd, pd);
		return err;
	}

	pthread_mutex_lock(&context->objects_lock);
	list_del_init(&mw->in_context);
	pthread_mutex_unlock(&context->objects_lock);
	shca_count_pd_user(ibv_mw->pd, -1);
	free(mw);
	return 0;
}

int shca_bind_mw(struct ibv_qp *qp, struct ibv_mw *mw, struct ibv_mw_bind *bind)
{
	struct ibv_send_wr *bad, wr = {
		.wr_id = bind->wr_id,
		.opcode = IBV_WR_BIND_MW,
		.send_flags = bind->send_flags | SHCA_SEND_TYPE_1,
		.bind_mw = { mw, ibv_inc_rkey(mw->rkey), bind->bind_info },
	};
	int err = shca_post_send(qp, &wr, &bad);

	if (!err)
		mw->rkey = wr.bind_mw.rkey;
	return err;
}

bool shca_has_bound_mw(struct softhca_context *context, u32 region_key)
{
	bool found = false;
	struct softhca_mw *mw;

	pthread_mutex_lock(&context->objects_lock);
	list_for_each_entry(mw, &context->mws, in_context)
		if ((u32)shca_load_acquire(&mw->record->binding) == SHCA_MW_BOUND &&
		    shca_load(&mw->record->region_key) == region_key)
			found = true;
	pthread_mutex_unlock(&context->objects_lock);
	return found;
}

/* A window of type 2 has one peer, so one reader at most can be using it. */
bool shca_env_mw_is_idle(struct shca_requester *requester, const struct shca_region *mw)
{
	const struct shca_context_page *page = shca_qp_context(requester->keys)->page;
	u32 reader = shca_load(&mw->mw_record->user) & SHCA_MW_READER_MASK;

	if (mw->mw_type != SHCA_MW_TYPE_2 || reader > SHCA_READERS)
		return false;
	for (int i = 0; i < MAX_SPINS; i++) {
		if (!shca_load_acquire(&mw->mw_record->driver_busy) &&
		    (!reader || !shca_load_acquire(&page->readers[reader - 1].section)))
			return true;
		shca_cpu_relax();
	}
	return false;
}
