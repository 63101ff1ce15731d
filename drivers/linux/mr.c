// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Memory regions and windows. A region is mapped whole, so the transport copies by itself. */
#include <linux/sched/signal.h>

#include "drivers/common/verbs/log.h"
#include "drivers/linux/verbs.h"

/* NULL once its process has died. */
static void *pointer_to(struct shca_mr *mr, u64 addr)
{
	return mr->region.mapping ? mr->region.mapping + (addr - mr->region.addr) : NULL;
}

int shca_backend_read(struct shca_mr *mr, u64 addr, void *to, u32 length)
{
	const void *from = pointer_to(mr, addr);

	if (from && length)
		shca_move_end(NULL, to, from, length);
	return from ? 0 : -ESRCH;
}

int shca_backend_write(struct shca_mr *mr, u64 addr, const void *from, u32 length, bool last)
{
	void *to = pointer_to(mr, addr);

	if (to && length)
		shca_move_end(NULL, to, from, length);
	return to ? 0 : -ESRCH;
}

int shca_backend_atomic(struct shca_mr *mr, u64 addr, const struct shca_atomic *atomic,
			u64 *original)
{
	u64 *word = pointer_to(mr, addr);

	if (word)
		*original = shca_atomic_apply(word, atomic);
	return word ? 0 : -ESRCH;
}

static int create_pinned(struct shca_ib_pd *pd, const struct shca_mr_init *init,
			 struct shca_ib_mr *mr)
{
	u64 start = PAGE_ALIGN(init->addr), end = (init->addr + init->length) & PAGE_MASK;
	int err = shca_mr_create(pd->model, init, &mr->model);
	struct shca_region *region;

	if (err)
		return err;
	/* A page that also holds other bytes is never mapped. */
	mr->model->mapping_addr = start;
	mr->model->mapping_length = end > start ? end - start : 0;

	region = &mr->model->region;
	region->mapping = mr->pages->base + offset_in_page(init->addr);
	region->mapping_iova = region->iova;
	region->mapping_length = region->length;
	list_add_tail(&mr->in_pinned, &pd->context->pinned_mrs);
	return 0;
}

static int destroy_model(struct shca_mr **model)
{
	int err = shca_mr_destroy(*model);

	if (!err)
		*model = NULL;
	return err;
}

static int destroy_key(struct shca_ib_context *context, struct shca_mr **model, bool last_chance)
{
	int err = shca_call(context, destroy_model(model));

	/* Only a peer that guessed the key can be in the way, and it could do worse. */
	if (err == -EAGAIN && last_chance) {
		shca_ib_context_abandon(context);
		err = shca_call(context, destroy_model(model));
	}
	return err;
}

static int destroy_pinned(struct shca_ib_context *context, struct shca_ib_mr *mr, bool last_chance)
{
	bool pinned;
	int err;

	shca_unwatch(context->watcher, &mr->watch);
	err = destroy_key(context, &mr->model, last_chance);
	if (err)
		return err;
	mutex_lock(&context->mutex);
	pinned = !list_empty(&mr->in_pinned);
	list_del(&mr->in_pinned);
	mutex_unlock(&context->mutex);
	if (pinned)
		shca_unpin(mr->pages);
	shca_pages_put(mr->pages);
	return 0;
}

struct ib_mr *shca_ib_mr_finish(struct shca_ib_mr *mr, int err)
{
	if (err) {
		kvfree(mr);
		return ERR_PTR(err);
	}
	mr->ib.lkey = mr->ib.rkey = mr->model->region.key;
	return &mr->ib;
}

static int refuse_pinning(struct shca_ib_context *context, int err, u64 addr, u64 length)
{
	u64 wanted = PAGE_ALIGN(offset_in_page(addr) + length), limit = rlimit(RLIMIT_MEMLOCK);
	u64 pinned = atomic64_read(&current->mm->pinned_vm) << PAGE_SHIFT;

	if ((err != -ENOMEM && err != -EPERM) || pinned + wanted <= limit)
		return err;
	shca_engine_lock();
	shca_refusal(
		context->model, "ibv_reg_mr", err,
		"it needs %llu bytes of pages, %llu are pinned already, and RLIMIT_MEMLOCK is %llu",
		wanted, pinned, limit);
	shca_engine_unlock();
	return err;
}

struct ib_mr *shca_ib_reg_user_mr(struct ib_pd *ib_pd, u64 addr, u64 length, u64 iova, int access,
				  struct ib_udata *udata)
{
	struct shca_mr_init init = {
		.addr = addr, .length = length, .iova = iova, .access = access
	};
	struct shca_ib_pd *pd = to_shca_pd(ib_pd);
	int err = shca_call(pd->context, shca_mr_check(pd->context->model, &init));
	struct shca_key_resp resp;
	struct shca_ib_mr *mr;

	if (err)
		return ERR_PTR(err);
	/*
	 * Peers are let in by the credentials of the context's process, so the memory must be its.
	 */
	if (!shca_ib_context_is_callers(pd->context))
		return ERR_PTR(-EACCES);
	mr = kzalloc(sizeof(*mr), GFP_KERNEL_ACCOUNT);
	if (!mr)
		return ERR_PTR(-ENOMEM);

	mr->pages = shca_pin(addr, length, access & IB_ACCESS_LOCAL_WRITE);
	if (IS_ERR(mr->pages))
		return shca_ib_mr_finish(
			mr, refuse_pinning(pd->context, PTR_ERR(mr->pages), addr, length));
	init.backend_data = mr->pages;
	err = shca_call(pd->context, create_pinned(pd, &init, mr));
	if (err) {
		shca_unpin(mr->pages);
		shca_pages_put(mr->pages);
		return shca_ib_mr_finish(mr, err);
	}

	shca_watch(pd->context->watcher, &mr->watch, mr->model);
	shca_mr_describe(mr->model, &resp);
	err = shca_answer(udata, &resp, sizeof(resp));
	if (err)
		destroy_pinned(pd->context, mr, true);
	return shca_ib_mr_finish(mr, err);
}

static int change(struct shca_ib_mr *mr, struct shca_pd *pd, u32 access)
{
	int err = shca_mr_change(mr->model, pd, access);

	if (!err)
		shca_pages_end_mappings(mr->pages);
	return err;
}

/* The provider makes a new region for new pages. NULL tells the core that this one stays. */
struct ib_mr *shca_ib_rereg_user_mr(struct ib_mr *ib_mr, int flags, u64 addr, u64 length, u64 iova,
				    int access, struct ib_pd *ib_pd, struct ib_udata *udata)
{
	struct shca_ib_pd *pd = to_shca_pd(flags & IB_MR_REREG_PD ? ib_pd : ib_mr->pd);
	struct shca_ib_mr *mr = to_shca_mr(ib_mr);
	int err;

	if (flags & IB_MR_REREG_TRANS)
		return ERR_PTR(-EOPNOTSUPP);
	if (!(flags & IB_MR_REREG_ACCESS))
		access = mr->model->region.access;
	err = shca_call(pd->context, change(mr, pd->model, access));
	if (!err)
		shca_pages_unmap(mr->pages);
	return ERR_PTR(err);
}

struct ib_mr *shca_ib_get_dma_mr(struct ib_pd *ib_pd, int access)
{
	struct shca_ib_mr *mr = kzalloc(sizeof(*mr), GFP_KERNEL);
	struct shca_ib_pd *pd = to_shca_pd(ib_pd);

	if (!mr)
		return ERR_PTR(-ENOMEM);
	return shca_ib_mr_finish(
		mr, shca_call(pd->context, shca_mr_create_dma(pd->model, access, &mr->model)));
}

int shca_ib_dereg_mr(struct ib_mr *ib_mr, struct ib_udata *udata)
{
	struct shca_ib_context *context = to_shca_pd(ib_mr->pd)->context;
	struct shca_ib_mr *mr = to_shca_mr(ib_mr);
	/* In a kernel consumer's region, a pool's list takes the place of the uobject. */
	int err = mr->pages ? destroy_pinned(context, mr, shca_is_aborted(ib_mr->uobject)) :
			      destroy_key(context, &mr->model, false);

	if (!err)
		kvfree(mr);
	return err;
}

int shca_ib_alloc_mw(struct ib_mw *ib_mw, struct ib_udata *udata)
{
	struct shca_ib_pd *pd = to_shca_pd(ib_mw->pd);
	struct shca_ib_mw *mw = to_shca_mw(ib_mw);
	int err = shca_call(pd->context, shca_mw_create(pd->model, ib_mw->type, &mw->model));
	struct shca_key_resp resp;

	if (err)
		return err;
	ib_mw->rkey = mw->model->region.key;
	shca_mr_describe(mw->model, &resp);
	err = shca_answer(udata, &resp, sizeof(resp));
	if (err)
		destroy_key(pd->context, &mw->model, true);
	return err;
}

int shca_ib_dealloc_mw(struct ib_mw *mw)
{
	return destroy_key(to_shca_pd(mw->pd)->context, &to_shca_mw(mw)->model,
			   shca_is_aborted(mw->uobject));
}
