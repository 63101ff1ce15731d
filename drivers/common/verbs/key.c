// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * A context's table of keys. No key can be guessed from others. The salt and the tag together are a
 * secret permutation of how often the index has been used, so a key comes back only after 16,384
 * uses.
 */
#include "drivers/common/verbs/key.h"
#include "drivers/common/verbs/fast_mr.h"
#include "util/random.h"

#define SALT_SHIFT (SHCA_KEY_INDEX_SHIFT + SHCA_KEY_INDEX_BITS)
#define SALT_MASK (~0U >> SALT_SHIFT)

#define HALF_BITS ((32 - SHCA_KEY_INDEX_BITS) / 2)
#define HALF_MASK ((1U << HALF_BITS) - 1)
#define ROUNDS 8

static u64 secret_of(const struct shca_context *context)
{
	return shca_random_at(context->key_secret, context->id & SHCA_CONTEXT_NUMBER_MASK);
}

/* Indexes stay close together, since a table costs a page for each stretch that is in use. */
static u32 choose_index(struct shca_context *context)
{
	u32 range = min_t(u32, 4 * context->keys.count + SHCA_TABLE_FANOUT, SHCA_MAX_MR), index;
	u64 secret = secret_of(context), first = shca_random_at(secret, 0);

	do
		index = (first + shca_random_at(~secret, context->key_draws++) % range) %
			SHCA_MAX_MR;
	while (shca_table_find(&context->keys, index));
	return index;
}

/* A Feistel network, which its own rounds undo when they run backwards. */
static u32 permute(const struct shca_context *context, u32 index, u32 bits, bool back)
{
	u32 halves[2] = { bits & HALF_MASK, bits >> HALF_BITS & HALF_MASK };
	u64 secret = shca_random_at(secret_of(context), index + 1);

	for (u32 i = 0; i < ROUNDS; i++) {
		u32 round = back ? ROUNDS - 1 - i : i;

		halves[round % 2] ^=
			shca_random_at(secret, round << HALF_BITS | halves[!(round % 2)]) &
			HALF_MASK;
	}
	return halves[1] << HALF_BITS | halves[0];
}

static u32 key_at(const struct shca_context *context, u32 index, u32 use)
{
	u32 bits = permute(context, index, use, false);

	return bits >> SHCA_KEY_INDEX_SHIFT << SALT_SHIFT | index << SHCA_KEY_INDEX_SHIFT |
	       (bits & SHCA_KEY_TAG_MASK);
}

/*
 * Programs use all zeroes and all ones for "no key". A window's bindings may have had any tag, and
 * a peer's old R_Key must not open the next region.
 */
static bool is_fit(const struct shca_key_slot *slot, u32 key)
{
	u32 salt = key >> SALT_SHIFT;

	return salt && salt != SALT_MASK && salt != slot->mw_key >> SALT_SHIFT;
}

static u32 issue(const struct shca_context *context, struct shca_key_slot *slot)
{
	u32 key;

	/* In chaos, the key that was freed last comes back as it was. */
	if (context->chaos.on && slot->uses)
		return key_at(context, slot->index, slot->uses - 1);
	do
		key = key_at(context, slot->index, slot->uses++);
	while (!is_fit(slot, key));
	return key;
}

bool shca_key_was_issued(const struct shca_context *context, u32 key)
{
	const struct shca_key_slot *slot = shca_table_find(&context->keys, SHCA_KEY_INDEX(key));
	u32 bits = key >> SALT_SHIFT << SHCA_KEY_INDEX_SHIFT | (key & SHCA_KEY_TAG_MASK);

	return slot && (!((key ^ slot->mw_key) & ~SHCA_KEY_TAG_MASK) ||
			permute(context, slot->index, bits, true) < slot->uses);
}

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
	slot->index = choose_index(context);
	if (shca_table_insert(&context->keys, slot->index, slot))
		goto err_record;
	return slot;

err_record:
	shca_block_free(context, slot->record);
err_free:
	shca_free(slot);
	return NULL;
}

int shca_key_alloc(struct shca_mr *mr)
{
	struct shca_context *context = mr->pd->context;

	mr->slot = take_slot(context);
	if (!mr->slot)
		return -ENOMEM;
	mr->slot->mr = mr;
	mr->region.key = issue(context, mr->slot);
	return 0;
}

void shca_key_free(struct shca_mr *mr)
{
	struct shca_context *context = mr->pd->context;
	struct shca_key_slot *slot = mr->slot;

	/* This tells peers that they may unmap it, which remaining readers would not survive. */
	if (!context->abandoned)
		set_state(slot, 0);
	if (mr->region.mw_record)
		slot->mw_key = mr->region.key;
	slot->mr = NULL;
	slot->next_free = context->free_keys;
	context->free_keys = slot;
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
