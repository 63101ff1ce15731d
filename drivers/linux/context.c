// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Contexts, their calls into the model, and their protection and XRC domains. */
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
	if (err == -EAGAIN && context->mm && !atomic_read(&context->mappings) &&
	    !context->model->abandoned) {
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

/* The regions of a context whose process has gone stay, with no memory. */
static void unpin_regions(struct work_struct *burial)
{
	struct shca_ib_context *context = container_of(burial, struct shca_ib_context, burial);
	struct shca_ib_mr *mr, *later;

	mutex_lock(&context->mutex);
	list_for_each_entry_safe(mr, later, &context->pinned_mrs, in_pinned) {
		shca_engine_lock();
		/* Whoever has the file may be deregistering it. */
		if (mr->model) {
			mr->model->mapping_length = mr->model->region.mapping_length = 0;
			mr->model->region.mapping = NULL;
		}
		shca_engine_unlock();
		list_del_init(&mr->in_pinned);
		shca_unpin(mr->pages);
	}
	mutex_unlock(&context->mutex);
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

/* The core shares XRC domains between processes. Each takes the number of a context. */
int shca_ib_alloc_xrcd(struct ib_xrcd *ib_xrcd, struct ib_udata *udata)
{
	struct shca_ib_device *device = to_shca_device(ib_xrcd->device);
	struct shca_ib_xrcd *xrcd = to_shca_xrcd(ib_xrcd);
	int err;

	xrcd->account = shca_caller(ib_xrcd->device, udata)->account;
	if (!shca_charge(xrcd->account, SHCA_CONTEXTS, 1))
		return -ENOMEM;
	err = shca_call_for(xrcd->account, &device->kernel,
			    shca_xrcd_create(device->model, &xrcd->model));
	if (err)
		shca_refund(xrcd->account, SHCA_CONTEXTS, 1);
	else
		xrcd->model->context->wire_share = shca_wire_share_of(xrcd->account);
	return err;
}

int shca_ib_dealloc_xrcd(struct ib_xrcd *ib_xrcd, struct ib_udata *udata)
{
	struct shca_ib_xrcd *xrcd = to_shca_xrcd(ib_xrcd);
	int err =
		shca_call(&to_shca_device(ib_xrcd->device)->kernel, shca_xrcd_destroy(xrcd->model));

	if (!err)
		shca_refund(xrcd->account, SHCA_CONTEXTS, 1);
	return err;
}
