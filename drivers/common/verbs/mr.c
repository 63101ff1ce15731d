// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Memory regions and their keys. */
#include "drivers/common/verbs/fast_mr.h"
#include "drivers/common/verbs/key.h"
#include "drivers/common/verbs/log.h"
#include "drivers/common/verbs/readers.h"
#include "drivers/common/verbs/staging.h"
#include "transport/exec/mw.h"
#include "transport/explain/checks.h"

struct shca_mr *shca_mr_at(const struct shca_context *context, u32 key)
{
	struct shca_key_slot *slot = shca_table_find(&context->keys, SHCA_KEY_INDEX(key));

	return slot ? slot->mr : NULL;
}

struct shca_mr *shca_mr_find(const struct shca_context *context, u32 key)
{
	struct shca_mr *mr = shca_mr_at(context, key);

	if (!mr || mr->revoked || (mr->fast && !shca_fast_mr_is_valid(mr)))
		return NULL;
	/* A window's tag changes with each binding, which the transport checks. */
	return (mr->region.key ^ key) & ~(mr->region.mw_type ? SHCA_KEY_TAG_MASK : 0) ? NULL : mr;
}

static void set_state(struct shca_key_slot *slot, u32 state)
{
	struct shca_key_record *record = shca_block_memory(slot->record);

	shca_store_release(&record->state, state);
}

void shca_mr_publish(struct shca_mr *mr)
{
	if (!shca_load(&mr->detached))
		set_state(mr->slot, mr->serial |
					    (mr->revoked || mr->suspended ? 0 : SHCA_KEY_LIVE) |
					    (mr->use == SHCA_MR_STAGED ? SHCA_KEY_STAGE : 0));
	/* Pairs with shca_mr_detach(), whose store the one above may have overwritten. */
	shca_full_barrier();
	if (shca_load(&mr->detached))
		set_state(mr->slot, shca_load(&mr->serial) | SHCA_KEY_DETACHED);
}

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

static struct shca_key_slot *take_slot(struct shca_context *context)
{
	struct shca_key_slot *slot = context->free_keys;

	if (slot) {
		context->free_keys = slot->next_free;
		return slot;
	}
	slot = shca_zalloc(sizeof(*slot));
	if (!slot)
		return NULL;
	slot->record = shca_block_alloc(context, sizeof(struct shca_key_record));
	if (!slot->record)
		goto err_free;
	slot->index = shca_key_choose_index(context);
	if (shca_table_insert(&context->keys, slot->index, slot))
		goto err_record;
	return slot;

err_record:
	shca_block_free(context, slot->record);
err_free:
	shca_free(slot);
	return NULL;
}

static int check_access(struct shca_context *context, const char *verb, u32 access)
{
	char why[SHCA_REASON_SIZE];
	struct shca_text text = SHCA_TEXT(why);
	int err = shca_check_access(access, &text);

	return err ? shca_refusal(context, verb, err, "%s", why) : 0;
}

int shca_mr_check(struct shca_context *context, const struct shca_mr_init *init)
{
	char why[SHCA_REASON_SIZE];
	struct shca_text text = SHCA_TEXT(why);
	int err = shca_check_range(init->addr, init->length, init->iova, &text);

	return err ? shca_refusal(context, "ibv_reg_mr", err, "%s", why) :
		     check_access(context, "ibv_reg_mr", init->access);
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
	mr->slot = take_slot(context);
	if (!mr->slot) {
		shca_free(mr);
		return -ENOMEM;
	}

	mr->slot->mr = mr;
	mr->pd = pd;
	mr->backend_data = init->backend_data;
	mr->mappable = (struct shca_mappable){ .context = context, .mr = mr };
	mr->region = (struct shca_region){
		.key = shca_key_issue(context, mr->slot),
		.pd = pd->id,
		.access = init->access & SHCA_ACCESS_RIGHTS,
		.iova = init->iova,
		.length = init->length,
		.addr = init->addr,
	};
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
	int err = check_access(pd->context, "ibv_rereg_mr", access);

	if (!err && (access & ~mr->region.access & SHCA_ACCESS_LOCAL_WRITE))
		err = shca_refusal(pd->context, "ibv_rereg_mr", -EOPNOTSUPP,
				   "a region cannot become writable in place");
	if (!err)
		err = shut_out_readers(mr, &mr->revoked) ?: shca_staging_end(mr);
	if (err)
		return err;

	shca_key_rights_end_of_region(mr);
	mr->pd->users--;
	mr->pd = pd;
	pd->users++;
	mr->region.pd = pd->id;
	mr->region.access = access & SHCA_ACCESS_RIGHTS;
	mr->use = SHCA_MR_UNUSED;
	mr->revoked = false;
	renew_serial(mr);
	return 0;
}

int shca_mr_destroy(struct shca_mr *mr)
{
	struct shca_context *context = mr->pd->context;
	struct shca_key_slot *slot = mr->slot;
	int err = shut_out_readers(mr, &mr->revoked);

	if (err)
		return err;
	shca_key_rights_end_of_region(mr);
	shca_staging_forget(mr);
	context->suspended -= mr->suspended;

	/* This tells peers that they may unmap it, which remaining readers would not survive. */
	if (!context->abandoned)
		set_state(slot, 0);
	if (mr->region.mw_record)
		slot->mw_key = mr->region.key;
	shca_mappable_withdraw(&mr->mappable);
	slot->mr = NULL;
	slot->next_free = context->free_keys;
	context->free_keys = slot;
	context->mr_count--;
	mr->pd->users--;
	shca_free(mr);
	return 0;
}

void shca_keys_uninit(struct shca_context *context)
{
	struct shca_key_slot *slot;
	u32 index;

	shca_table_for_each(&context->keys, index, slot) {
		shca_table_remove(&context->keys, index);
		shca_block_free(context, slot->record);
		shca_free(slot);
	}
}
