// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Memory regions. Each lies wholly inside its window, where the transport copies by itself. */
#include <linux/sched/signal.h>

#include "drivers/common/explain.h"
#include "drivers/linux/verbs.h"

static void *pointer_to(struct shca_mr *mr, u64 addr)
{
	return mr->region.window + (addr - mr->region.addr);
}

int shca_host_read(struct shca_mr *mr, u64 addr, void *to, u32 length)
{
	memcpy(to, pointer_to(mr, addr), length);
	return 0;
}

int shca_host_write(struct shca_mr *mr, u64 addr, const void *from, u32 length, bool last)
{
	if (length)
		shca_move_last_byte_last(pointer_to(mr, addr), from, length);
	return 0;
}

int shca_host_atomic(struct shca_mr *mr, u64 addr, const struct shca_atomic *atomic, u64 *original)
{
	*original = shca_atomic_apply(pointer_to(mr, addr), atomic);
	return 0;
}

static int create_pinned(struct shca_pd *pd, const struct shca_mr_init *init, struct shca_ib_mr *mr)
{
	int err = shca_mr_create(pd, init, &mr->model);
	struct shca_region *region;

	if (err)
		return err;
	mr->model->window_addr = init->addr & PAGE_MASK;
	mr->model->window_length = mr->pages->size;

	region = &mr->model->region;
	region->window = mr->pages->base + offset_in_page(init->addr);
	region->window_iova = region->iova;
	region->window_length = region->length;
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
	/* Peers are let in by the credentials of the context's process, so the memory must be its.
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
	init.host_data = mr->pages;
	err = shca_call(pd->context, create_pinned(pd->model, &init, mr));
	if (!err) {
		shca_mr_describe(mr->model, &resp);
		err = shca_answer(udata, &resp, sizeof(resp));
		if (err)
			shca_ib_destroy_key(pd->context, mr->model, true);
	}
	if (err)
		shca_unpin(mr->pages);
	return shca_ib_mr_finish(mr, err);
}

/* The provider makes a new region for new pages. NULL tells the core that this one stays. */
struct ib_mr *shca_ib_rereg_user_mr(struct ib_mr *ib_mr, int flags, u64 addr, u64 length, u64 iova,
				    int access, struct ib_pd *ib_pd, struct ib_udata *udata)
{
	struct shca_ib_pd *pd = to_shca_pd(flags & IB_MR_REREG_PD ? ib_pd : ib_mr->pd);
	struct shca_mr *model = to_shca_mr(ib_mr)->model;

	if (flags & IB_MR_REREG_TRANS)
		return ERR_PTR(-EOPNOTSUPP);
	if (!(flags & IB_MR_REREG_ACCESS))
		access = model->region.access;
	return ERR_PTR(shca_call(pd->context, shca_mr_change(model, pd->model, access)));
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

int shca_ib_destroy_key(struct shca_ib_context *context, struct shca_mr *model, bool last_chance)
{
	int err = shca_call(context, shca_mr_destroy(model));

	/* Only a peer that guessed the key can be in the way, and it could do worse. */
	if (err == -EAGAIN && last_chance) {
		shca_ib_context_abandon(context);
		err = shca_call(context, shca_mr_destroy(model));
	}
	return err;
}

int shca_ib_dereg_mr(struct ib_mr *ib_mr, struct ib_udata *udata)
{
	struct shca_ib_mr *mr = to_shca_mr(ib_mr);
	/* In a kernel consumer's region, a pool's list takes the place of the uobject. */
	int err = shca_ib_destroy_key(to_shca_pd(ib_mr->pd)->context, mr->model,
				      mr->pages && shca_is_aborted(ib_mr->uobject));

	if (err)
		return err;
	if (mr->pages)
		shca_unpin(mr->pages);
	kvfree(mr);
	return 0;
}
