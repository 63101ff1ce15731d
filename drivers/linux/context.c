// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Contexts, their calls into the model, and their protection domains. */
#include <linux/random.h>
#include <linux/sched/mm.h>
#include <linux/sched/signal.h>

#include "drivers/linux/verbs.h"

void shca_call_begin(struct shca_ib_context *context, struct shca_account *payer)
{
	if (payer)
		shca_settle_with_cgroup();
	mutex_lock(&context->mutex);
	shca_engine_lock_for(payer);
}

/* Storage that the allocation waited for might need the kernel context's mutex to recover. */
static bool supply_segment(struct shca_ib_context *context)
{
	unsigned int flags;
	bool supplied;

	shca_engine_unlock();
	shca_segments_clean(&context->segments);
	flags = memalloc_noio_save();
	supplied = shca_segments_supply(context);
	memalloc_noio_restore(flags);
	shca_engine_lock_for(context->account);
	return supplied;
}

bool shca_call_remedy(struct shca_ib_context *context, int err)
{
	if (err == -ENOMEM && context->segments.wanted_size)
		return supply_segment(context);

	/*
	 * The core does not say when it is tearing a context down, and cannot take EAGAIN then.
	 * But mappings hold the file open, so it has none by that time, while a provider that has
	 * had readers always has its queues mapped.
	 */
	if (err == -EAGAIN && !atomic_read(&context->mappings) && !context->model->abandoned) {
		shca_context_abandon(context->model);
		return true;
	}
	return false;
}

void shca_call_end(struct shca_ib_context *context)
{
	shca_engine_unlock();
	shca_segments_clean(&context->segments);
	mutex_unlock(&context->mutex);
}

static int join_process(struct shca_ib_context *context)
{
	context->account = shca_callers_account();
	if (!context->account || !shca_charge(context->account, SHCA_CONTEXTS, 1))
		return -ENOMEM;
	context->watcher = shca_watcher_get();
	if (IS_ERR(context->watcher)) {
		shca_refund(context->account, SHCA_CONTEXTS, 1);
		return PTR_ERR(context->watcher);
	}
	context->process = get_pid(task_tgid(current));
	context->mm = current->mm;
	mmgrab(context->mm);
	return 0;
}

static void release(struct shca_ib_context *context)
{
	shca_segments_uninit(&context->segments);
	if (!context->mm)
		return;
	mmdrop(context->mm);
	put_pid(context->process);
	shca_watcher_put(context->watcher);
	shca_refund(context->account, SHCA_CONTEXTS, 1);
}

static void unpin_regions(struct work_struct *burial)
{
	shca_ib_unpin_regions(container_of(burial, struct shca_ib_context, burial));
}

static int create_model(struct shca_ib_context *context, struct shca_adapter *adapter)
{
	int err = shca_context_create(adapter, (uintptr_t)context->mm, context, &context->model);

	if (err)
		return err;
	context->model->key_secret = get_random_u64();
	context->model->wire_share = shca_wire_share_of(context->account);
	return 0;
}

int shca_ib_context_init(struct shca_ib_context *context, struct shca_adapter *adapter, bool user)
{
	int err = user ? join_process(context) : 0;

	if (err)
		return err;
	mutex_init(&context->mutex);
	shca_segments_init(&context->segments);
	INIT_LIST_HEAD(&context->pinned_mrs);
	INIT_WORK(&context->burial, unpin_regions);
	err = shca_call(context, create_model(context, adapter));
	if (err)
		release(context);
	return err;
}

void shca_ib_context_uninit(struct shca_ib_context *context)
{
	cancel_work_sync(&context->burial);
	shca_engine_lock();
	shca_context_remove(context->model);
	shca_engine_unlock();
	shca_context_free(context->model);
	release(context);
}

void shca_ib_context_abandon(struct shca_ib_context *context)
{
	shca_engine_lock();
	shca_context_abandon(context->model);
	shca_engine_unlock();
}

/* The caller holds mmap_lock, and unpinning takes page locks. */
void shca_ib_context_bury(struct shca_ib_context *context)
{
	shca_ib_context_abandon(context);
	queue_work(system_unbound_wq, &context->burial);
}

int shca_ib_alloc_ucontext(struct ib_ucontext *ucontext, struct ib_udata *udata)
{
	struct shca_ib_context *context = to_shca_context(ucontext);
	int err = shca_ib_context_init(context, to_shca_device(ucontext->device)->model, true);
	struct shca_context_resp resp;

	if (err)
		return err;
	shca_context_describe(context->model, &resp);
	err = shca_answer(udata, &resp, sizeof(resp));
	if (err)
		shca_ib_context_uninit(context);
	return err;
}

void shca_ib_dealloc_ucontext(struct ib_ucontext *ucontext)
{
	shca_ib_context_uninit(to_shca_context(ucontext));
}

int shca_ib_alloc_pd(struct ib_pd *ib_pd, struct ib_udata *udata)
{
	struct shca_ib_pd *pd = to_shca_pd(ib_pd);
	struct shca_pd_resp resp;
	int err;

	pd->context = shca_caller(ib_pd->device, udata);
	err = shca_call(pd->context, shca_pd_create(pd->context->model, &pd->model));
	if (err)
		return err;
	resp = (struct shca_pd_resp){ .id = pd->model->id };
	err = shca_answer(udata, &resp, sizeof(resp));
	if (err)
		shca_ib_dealloc_pd(ib_pd, udata);
	return err;
}

int shca_ib_dealloc_pd(struct ib_pd *ib_pd, struct ib_udata *udata)
{
	struct shca_ib_pd *pd = to_shca_pd(ib_pd);

	return shca_call(pd->context, shca_pd_destroy(pd->model));
}
