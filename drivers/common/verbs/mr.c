// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Memory regions and memory windows. */
#include "drivers/common/verbs/fast_mr.h"
#include "drivers/common/verbs/key.h"
#include "drivers/common/verbs/log.h"
#include "drivers/common/verbs/readers.h"
#include "drivers/common/verbs/staging.h"
#include "transport/exec/mw.h"
#include "transport/explain/checks.h"

void shca_mr_detach(struct shca_mr *mr)
{
	if (!shca_exchange(&mr->detached, 1))
		shca_mr_publish(mr);
}

static void renew_serial(struct shca_mr *mr)
{
	struct shca_context *context = mr->pd->context;

	do
		context->key_serial += SHCA_KEY_SERIAL_STEP;
	while (!context->key_serial);
	mr->serial = context->key_serial;
	shca_mr_publish(mr);
}

int shca_mr_check(struct shca_context *context, const struct shca_mr_init *init)
{
	char why[SHCA_REASON_SIZE];
	struct shca_text text = SHCA_TEXT(why);
	int err = shca_check_range(init->addr, init->length, init->iova, &text) ?:
			  shca_check_access(init->access, &text);

	return err ? shca_refusal(context, "ibv_reg_mr", err, "%s", why) : 0;
}

static int create(struct shca_pd *pd, const struct shca_mr_init *init, struct shca_mr **created)
{
	struct shca_context *context = pd->context;
	struct shca_mr *mr;

	mr = context->mr_count < SHCA_MAX_MR ? shca_zalloc(sizeof(*mr)) : NULL;
	if (!mr)
		return shca_no_room(context,
				    init->addr || init->length ? "ibv_reg_mr" : "ibv_alloc_mw",
				    context->mr_count, SHCA_MAX_MR);
	mr->pd = pd;
	mr->region = (struct shca_region){
		.pd = pd->id,
		.access = init->access & SHCA_ACCESS_RIGHTS,
		.iova = init->iova,
		.length = init->length,
		.addr = init->addr,
	};
	if (shca_key_alloc(mr)) {
		shca_free(mr);
		return -ENOMEM;
	}

	mr->relaxed_ordering = init->access & SHCA_ACCESS_RELAXED_ORDERING;
	mr->backend_data = init->backend_data;
	mr->mappable = (struct shca_mappable){ .context = context, .mr = mr };
	renew_serial(mr);
	pd->users++;
	context->mr_count++;
	*created = mr;
	return 0;
}

int shca_mr_create(struct shca_pd *pd, const struct shca_mr_init *init, struct shca_mr **created)
{
	int err = shca_mr_check(pd->context, init);

	return err ? err : create(pd, init, created);
}

int shca_mr_create_dma(struct shca_pd *pd, u32 access, struct shca_mr **created)
{
	const struct shca_mr_init init = { .length = U64_MAX, .access = access };
	int err = access & ~SHCA_ACCESS_LOCAL_WRITE ? -EOPNOTSUPP : create(pd, &init, created);

	/* With a mapping that starts at 0, an address is a pointer. */
	if (!err)
		(*created)->region.mapping_length = U64_MAX;
	return err;
}

static int create_unbound(struct shca_pd *pd, struct shca_mr **created)
{
	const struct shca_mr_init init = {};
	int err = create(pd, &init, created);
	struct shca_region *region;

	if (err)
		return err;
	region = &(*created)->region;
	region->mw_record = shca_block_memory((*created)->slot->record);
	shca_store(&region->mw_record->binding, shca_binding(region->key, SHCA_MW_FREE));
	return 0;
}

int shca_mr_create_fast(struct shca_pd *pd, struct shca_fast_mr *fast, struct shca_mr **created)
{
	int err = create_unbound(pd, created);

	if (err)
		return err;
	(*created)->fast = fast;
	(*created)->region.fast = true;
	return 0;
}

int shca_mw_create(struct shca_pd *pd, u32 type, struct shca_mr **created)
{
	int err;

	if (type != SHCA_MW_TYPE_1 && type != SHCA_MW_TYPE_2)
		return shca_refusal(pd->context, "ibv_alloc_mw", -EINVAL,
				    "the type is %u, not 1 or 2", type);
	err = create_unbound(pd, created);
	if (!err)
		(*created)->region.mw_type = type;
	return err;
}

void shca_mr_describe(const struct shca_mr *mr, struct shca_key_resp *resp)
{
	*resp = (struct shca_key_resp){ .record = shca_block_place(mr->slot->record) };
}

/* Sets one of the region's flags that keep readers out, and waits for those that are in. */
static int shut_out_readers(struct shca_mr *mr, bool *flag)
{
	struct shca_context *context = mr->pd->context;

	if (!*flag) {
		*flag = true;
		shca_mr_publish(mr);
		if (mr->reader_filter)
			mr->epoch = shca_grace_period_start(context);
	}
	return mr->reader_filter && shca_grace_period_pending(context, mr->epoch, SHCA_ANY_QP,
							      mr->reader_filter) ?
		       -EAGAIN :
		       0;
}

int shca_mr_suspend(struct shca_mr *mr)
{
	mr->pd->context->suspended += !mr->suspended;
	return shut_out_readers(mr, &mr->suspended);
}

/* The new serial number makes peers ask for the region again. */
void shca_mr_resume(struct shca_mr *mr)
{
	mr->pd->context->suspended -= mr->suspended;
	mr->suspended = false;
	shca_mappable_withdraw(&mr->mappable);
	renew_serial(mr);
}

int shca_mr_change(struct shca_mr *mr, struct shca_pd *pd, u32 access)
{
	char why[SHCA_REASON_SIZE];
	struct shca_text text = SHCA_TEXT(why);
	int err = shca_check_access(access, &text);

	if (err)
		return shca_refusal(pd->context, "ibv_rereg_mr", err, "%s", why);
	if (access & ~mr->region.access & SHCA_ACCESS_LOCAL_WRITE)
		return shca_refusal(pd->context, "ibv_rereg_mr", -EOPNOTSUPP,
				    "a region cannot become writable in place");
	err = shut_out_readers(mr, &mr->revoked) ?: shca_staging_end(mr);
	if (err)
		return err;

	shca_key_rights_end_of_region(mr);
	mr->pd->users--;
	mr->pd = pd;
	pd->users++;
	mr->region.pd = pd->id;
	mr->region.access = access & SHCA_ACCESS_RIGHTS;
	mr->relaxed_ordering = access & SHCA_ACCESS_RELAXED_ORDERING;
	mr->use = SHCA_MR_UNUSED;
	mr->revoked = false;
	renew_serial(mr);
	return 0;
}

int shca_mr_destroy(struct shca_mr *mr)
{
	struct shca_context *context = mr->pd->context;
	int err = shut_out_readers(mr, &mr->revoked);

	if (err)
		return err;
	shca_key_rights_end_of_region(mr);
	shca_staging_forget(mr);
	context->suspended -= mr->suspended;
	shca_key_free(mr);
	shca_mappable_withdraw(&mr->mappable);
	context->mr_count--;
	mr->pd->users--;
	shca_free(mr);
	return 0;
}
