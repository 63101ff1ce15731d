/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* A port's virtual lanes, and the arbiter that chooses which of them sends next. */
#ifndef SHCA_COMMON_FABRIC_ARBITER_H
#define SHCA_COMMON_FABRIC_ARBITER_H

#include "kernel-abi/infiniband.h"
#include "util/base.h"

#define SHCA_SERVICE_LEVELS 16
#define SHCA_LANES 16

/* In bytes: the unit of weights, and of the smallest packet to mark. */
#define SHCA_CREDIT_SIZE 64

#define SHCA_ARBITRATION_ENTRIES 8
#define SHCA_NO_HIGH_LIMIT 255

enum shca_priority {
	SHCA_LOW_PRIORITY,
	SHCA_HIGH_PRIORITY,
	SHCA_PRIORITIES
};

struct shca_arbitration_entry {
	u8 lane, weight;
};

struct shca_arbitration_table {
	struct shca_arbitration_entry entries[SHCA_ARBITRATION_ENTRIES];
	u8 position;
	u32 lanes; /* a mask of those that have a weight */
	/* In bytes: what a round of the table gives each lane, and what it may still send. */
	s32 shares[SHCA_DATA_LANES], balances[SHCA_DATA_LANES];
};

struct shca_arbiter {
	struct shca_arbitration_table tables[SHCA_PRIORITIES];
	u8 high_limit;
	s32 high_balance; /* in bytes; below 0 it is the low table's turn */
};

struct shca_choice {
	u8 lane;
	struct shca_arbitration_table *table; /* that pays for the burst, or NULL */
	bool passes_low; /* a lane of the low table had to wait for it */
};

/* All lanes get the same weight, at low priority. */
void shca_arbiter_init(struct shca_arbiter *arbiter);
void shca_arbiter_set_table(struct shca_arbiter *arbiter, enum shca_priority priority,
			    const struct shca_arbitration_entry entries[SHCA_ARBITRATION_ENTRIES]);

/* "ready" is a mask of the lanes that could send, with at least one. */
struct shca_choice shca_arbiter_choose(struct shca_arbiter *arbiter, u32 ready);
void shca_arbiter_charge(struct shca_arbiter *arbiter, const struct shca_choice *choice, u32 bytes,
			 u32 packets);

#endif
