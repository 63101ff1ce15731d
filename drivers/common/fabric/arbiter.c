// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * InfiniBand's two weighted round robins. A burst is often larger than a weight, so a lane that
 * sends more than its due owes the rest, and shares follow the weights at any size.
 */
#include "drivers/common/fabric/arbiter.h"

#define DEFAULT_WEIGHT 64
#define HIGH_LIMIT_UNIT 4096

void shca_arbiter_set_table(struct shca_arbiter *arbiter, enum shca_priority priority,
			    const struct shca_arbitration_entry entries[SHCA_ARBITRATION_ENTRIES])
{
	struct shca_arbitration_table *table = &arbiter->tables[priority];

	*table = (struct shca_arbitration_table){ .position = SHCA_ARBITRATION_ENTRIES - 1 };
	for (u32 i = 0; i < SHCA_ARBITRATION_ENTRIES; i++) {
		table->entries[i] = entries[i];
		if (entries[i].lane >= SHCA_DATA_LANES || !entries[i].weight)
			continue;
		table->lanes |= 1U << entries[i].lane;
		table->shares[entries[i].lane] += entries[i].weight * SHCA_CREDIT_SIZE;
	}
}

void shca_arbiter_init(struct shca_arbiter *arbiter)
{
	struct shca_arbitration_entry entries[SHCA_ARBITRATION_ENTRIES];

	*arbiter = (struct shca_arbiter){};
	for (u32 i = 0; i < SHCA_ARBITRATION_ENTRIES; i++)
		entries[i] = (struct shca_arbitration_entry){ i % SHCA_DATA_LANES, DEFAULT_WEIGHT };
	shca_arbiter_set_table(arbiter, SHCA_LOW_PRIORITY, entries);
}

/* Passes over the whole rounds after which each of the lanes would still be in debt. */
static void skip_idle_rounds(struct shca_arbitration_table *table, u32 ready)
{
	s32 rounds = -1;

	for (u32 lane = 0; lane < SHCA_DATA_LANES; lane++)
		if (ready >> lane & 1)
			rounds = (s32)min_t(u32, rounds,
					    -table->balances[lane] / table->shares[lane]);
	for (u32 lane = 0; lane < SHCA_DATA_LANES; lane++)
		if (ready >> lane & 1)
			table->balances[lane] += rounds * table->shares[lane];
}

static u8 choose_from(struct shca_arbitration_table *table, u32 ready)
{
	const struct shca_arbitration_entry *entry = &table->entries[table->position];

	if (entry->lane < SHCA_DATA_LANES && table->balances[entry->lane] > 0) {
		if (ready >> entry->lane & 1)
			return entry->lane;
		table->balances[entry->lane] = 0;
	}
	skip_idle_rounds(table, ready);
	for (;;) {
		table->position = (table->position + 1) % SHCA_ARBITRATION_ENTRIES;
		entry = &table->entries[table->position];
		if (!(ready >> entry->lane & 1))
			continue;
		table->balances[entry->lane] += entry->weight * SHCA_CREDIT_SIZE;
		if (table->balances[entry->lane] > 0)
			return entry->lane;
	}
}

struct shca_choice shca_arbiter_choose(struct shca_arbiter *arbiter, u32 ready)
{
	struct shca_arbitration_table *high = &arbiter->tables[SHCA_HIGH_PRIORITY];
	struct shca_arbitration_table *low = &arbiter->tables[SHCA_LOW_PRIORITY];
	bool low_waits = ready & low->lanes;

	if (!low_waits || arbiter->high_limit == SHCA_NO_HIGH_LIMIT)
		arbiter->high_balance = 0;
	if ((ready & high->lanes) && arbiter->high_balance >= 0)
		return (struct shca_choice){ choose_from(high, ready & high->lanes), high,
					     low_waits };
	if (low_waits)
		return (struct shca_choice){ choose_from(low, ready & low->lanes), low, false };
	/* A lane that has no weight gets only what no other wants. */
	return (struct shca_choice){ .lane = ilog2(ready) };
}

/* Each packet of low priority lets the limit pass again, and a limit of 0 stands for one packet. */
void shca_arbiter_charge(struct shca_arbiter *arbiter, const struct shca_choice *choice, u32 bytes,
			 u32 packets)
{
	s32 allowance = (s32)packets * (arbiter->high_limit ?: 1) * HIGH_LIMIT_UNIT;

	if (!choice->table)
		return;
	choice->table->balances[choice->lane] -= (s32)bytes;
	if (choice->passes_low)
		arbiter->high_balance -= arbiter->high_limit ? (s32)bytes : allowance;
	else if (choice->table == &arbiter->tables[SHCA_LOW_PRIORITY])
		arbiter->high_balance = min_t(s32, arbiter->high_balance, -1) + allowance;
}
