// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Memory regions. */
#include <sys/mman.h>

#include "providers/softhca/check/check.h"
#include "providers/softhca/poll/poll.h"
#include "providers/softhca/verbs/verbs.h"

#define STILL_BOUND "a memory window is still bound to the region"

/*
 * Since v51, ibv_fork_init() hides no pages from children if the kernel says that it copies pinned
 * ones. The hosted driver does copy them, but cannot say so.
 */
static void undo_dontfork(struct softhca_context *context, uintptr_t addr, size_t length)
{
	const struct shca_library *verbs = context->verbs.library;
	uintptr_t start = addr & -(uintptr_t)getpagesize();

	if (!verbs->trusts_copy_on_fork || shca_load(&context->skips_fork_init))
		return;
	if (verbs->ibv_is_fork_initialized() == IBV_FORK_ENABLED)
		madvise((void *)start, addr + length - start, MADV_DOFORK);
	else
		shca_store(&context->skips_fork_init, true);
}

static int register_region(struct verbs_mr *mr, struct ibv_pd *pd, void *addr, size_t length,
			   u64 iova, int access)
{
	const struct shca_library *verbs = shca_verbs(pd->context);
	struct softhca_context *context = to_softhca_context(pd->context);
	VERBS_RESPONSE(reg_mr, struct shca_key_resp) resp = {};
	struct shca_key_record *record;
	VERBS_COMMAND(reg_mr) cmd = {};
	struct shca_region region;
	int err;

	/* Linux 6.1 would say EINVAL, on which programs do not fall back. */
	if (access & IBV_ACCESS_ON_DEMAND)
		return shca_because(EOPNOTSUPP,
				    "the device has no on-demand paging (IBV_ACCESS_ON_DEMAND)");
	err = verbs->ibv_cmd_reg_mr(pd, addr, length, iova, access, mr, &cmd, sizeof(cmd), &resp,
				    sizeof(resp));
	if (err)
		return err;
	undo_dontfork(context, (uintptr_t)addr, length);
	mr->access = access;
	mr->mr.pd = pd;
	mr->mr.addr = addr;
	mr->mr.length = length;
	region = (struct shca_region){
		.key = mr->mr.lkey,
		.pd = to_softhca_pd(pd)->id,
		.access = access,
		.all_mapped = true,
		.iova = iova,
		.length = length,
		.addr = (uintptr_t)addr,
		.mapping_iova = iova,
		.mapping_length = length,
		.mapping = addr,
	};
	shca_check_region(&region);
	record = shca_map_own(context, resp.driver.record);
	err = record ? shca_add_region(context, &region, record) : errno;
	if (err)
		verbs->ibv_cmd_dereg_mr(mr);
	else
		shca_count_pd_user(pd, 1);
	return err;
}

static bool backs_mw(const struct verbs_mr *mr)
{
	return (mr->access & IBV_ACCESS_MW_BIND) &&
	       shca_has_bound_mw(to_softhca_context(mr->mr.context), mr->mr.lkey);
}

/* With no driver, the first attempt fails, so the fence comes before the pages go. */
static int try_deregister(struct verbs_mr *mr)
{
	int err = shca_verbs(mr->mr.context)->ibv_cmd_dereg_mr(mr);

	shca_fence_if_orphaned(to_softhca_context(mr->mr.context));
	return err;
}

/* The lock keeps another thread from reusing the key's index while polls still need the region. */
static int deregister_region(struct verbs_mr *mr)
{
	static const __u32 detached = SHCA_KEY_DETACHED;
	struct softhca_context *context = to_softhca_context(mr->mr.context);
	struct shca_local_region *local = shca_find_region(context, mr->mr.lkey);
	u32 pd = shca_withdraw_region(context, mr->mr.lkey);
	int err;

	pthread_mutex_lock(&context->objects_lock);
	/* Its pages are about to go, and its record to forget that they are not the program's. */
	if (shca_is_detached(local)) {
		shca_store(&local->state, &detached);
		shca_return_buffers_of_region(context, local);
	}
	err = shca_repeat(try_deregister(mr));
	if (err) {
		shca_store(&local->region.pd, pd);
	} else {
		shca_return_buffers_of_region(context, local);
		shca_count_pd_user(mr->mr.pd, -1);
	}
	pthread_mutex_unlock(&context->objects_lock);
	return err;
}

struct ibv_mr *shca_reg_mr(struct ibv_pd *pd, void *addr, size_t length, uint64_t iova, int access)
{
	struct verbs_mr *mr = calloc(1, sizeof(*mr));
	int err = mr ? register_region(mr, pd, addr, length, iova, access) : ENOMEM;

	return err ? shca_refuse(err, mr) : &mr->mr;
}

/* Programs count on the key staying the same, as it does on mlx5. */
static int change_region(struct verbs_mr *mr, int flags, struct ibv_pd *pd, int access)
{
	struct softhca_context *context = to_softhca_context(pd->context);
	struct shca_region *region = &shca_find_region(context, mr->mr.lkey)->region;
	u32 old_pd = shca_withdraw_region(context, mr->mr.lkey);
	struct ibv_pd *former = mr->mr.pd;
	struct ib_uverbs_rereg_mr_resp resp = {};
	VERBS_COMMAND(rereg_mr) cmd = {};
	int err;

	err = shca_repeat(shca_verbs(pd->context)
				  ->ibv_cmd_rereg_mr(mr, flags, NULL, 0, 0, access, pd, &cmd,
						     sizeof(cmd), &resp, sizeof(resp)));
	if (!err) {
		region->access = mr->access = access;
		shca_check_region(region);
		shca_count_pd_user(pd, 1);
		shca_count_pd_user(former, -1);
	}
	shca_store_release(&region->pd, err ? old_pd : to_softhca_pd(pd)->id);
	return err;
}

/* The new region is made first, so that a failure leaves the old one as it was. */
static int replace_region(struct verbs_mr *mr, struct ibv_pd *pd, void *addr, size_t length,
			  u64 iova, int access)
{
	struct verbs_mr renewed = {};
	int err = register_region(&renewed, pd, addr, length, iova, access);

	if (err)
		return err;
	err = deregister_region(mr);
	if (err)
		deregister_region(&renewed);
	else
		*mr = renewed;
	return err;
}

int shca_rereg_mr(struct verbs_mr *mr, int flags, struct ibv_pd *pd, void *addr, size_t length,
		  int access)
{
	struct softhca_context *context = to_softhca_context(mr->mr.context);
	int err;

	if (!(flags & IBV_REREG_MR_CHANGE_PD))
		pd = mr->mr.pd;
	if (!(flags & IBV_REREG_MR_CHANGE_ACCESS))
		access = mr->access;

	if (!flags)
		err = shca_because(EINVAL, "the flags ask for no change");
	else if (!pd || pd->context != mr->mr.context)
		err = shca_because(EINVAL, "the PD is missing, or belongs to another context");
	else if (backs_mw(mr))
		err = shca_because(EBUSY, STILL_BOUND);
	else if (flags & IBV_REREG_MR_CHANGE_TRANSLATION)
		err = replace_region(mr, pd, addr, length, (uintptr_t)addr, access);
	else if (access & ~mr->access & IBV_ACCESS_LOCAL_WRITE)
		err = replace_region(mr, pd, mr->mr.addr, mr->mr.length,
				     shca_find_region(context, mr->mr.lkey)->region.iova, access);
	else
		err = change_region(mr, flags, pd, access);

	/* libibverbs turns our result into a code of its own, and leaves the cause to errno. */
	if (err)
		errno = err;
	return err;
}

int shca_dereg_mr(struct verbs_mr *mr)
{
	int err = backs_mw(mr) ? shca_because(EBUSY, STILL_BOUND) : deregister_region(mr);

	if (!err)
		free(mr);
	return err;
}
