// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Contexts, their calls into the model, and their protection domains. */
#include <linux/sched/mm.h>
#include <linux/sched/signal.h>

#include "drivers/linux/verbs.h"

void shca_call_begin(struct shca_ib_context *context)
{
	mutex_lock(&context->mutex);
	shca_engine_lock();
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
	shca_engine_lock();
	return supplied;
}

bool shca_call_remedy(struct shca_ib_context *context, int err)
{
	if (err == -ENOMEM && context->segments.wanted_size)
		return supply_segment(context);

	/*
	 * The core does not say when it is tearing a context down, and cannot take EAGAIN then.
	 * But mappings hold the file open, so it has none by that time, while a provider that has
	 * had guests always has its queues mapped.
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

static void release(struct shca_ib_context *context)
{
	shca_segments_uninit(&context->segments);
	put_pid(context->process);
	if (context->mm)
		mmdrop(context->mm);
}

int shca_ib_context_init(struct shca_ib_context *context, struct shca_adapter *adapter, bool user)
{
	int err;

	mutex_init(&context->mutex);
	shca_segments_init(&context->segments);
	if (user) {
		context->process = get_pid(task_tgid(current));
		context->mm = current->mm;
		mmgrab(context->mm);
	}
	err = shca_call(context, shca_context_create(adapter, (uintptr_t)context->mm, context,
						     &context->model));
	if (err)
		release(context);
	return err;
}

void shca_ib_context_uninit(struct shca_ib_context *context)
{
	shca_call_begin(context);
	shca_context_destroy(context->model);
	shca_call_end(context);
	release(context);
}

void shca_ib_context_abandon(struct shca_ib_context *context)
{
	shca_engine_lock();
	shca_context_abandon(context->model);
	shca_engine_unlock();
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
