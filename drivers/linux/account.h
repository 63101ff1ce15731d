/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* What each user has of the things that all share. The kernel's own account is NULL, and is free.
 */
#ifndef SHCA_LINUX_ACCOUNT_H
#define SHCA_LINUX_ACCOUNT_H

#include "drivers/common/core/backend.h"
#include "drivers/common/fabric/wire.h"

enum shca_resource {
	SHCA_BYTES, /* of kernel memory */
	SHCA_CONTEXTS,
	SHCA_QPS,
	SHCA_RESOURCES,
};

struct shca_account;

/* It lasts as long as the module. NULL if there is no memory. */
struct shca_account *shca_callers_account(void);
void shca_accounts_uninit(void);

/* Fails if the user would have more than its share. */
bool shca_charge(struct shca_account *account, enum shca_resource resource, unsigned long amount);
void shca_refund(struct shca_account *account, enum shca_resource resource, unsigned long amount);

struct shca_wire_share *shca_wire_share_of(struct shca_account *account);

/* Lets the caller's cgroup act on what shca_zalloc() has charged it. No shared lock may be held. */
void shca_settle_with_cgroup(void);

#endif
