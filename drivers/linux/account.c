// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "drivers/linux/account.h"

#include <linux/cred.h>
#include <linux/moduleparam.h>
#include <linux/xarray.h>

#include "drivers/linux/engine.h"

/* One user may take this fraction of the machine's memory. */
#define MEMORY_SHARE 4

/* A port's counters are a sum over all QPs, which must not take long. */
#define USER_QPS (1U << 19)

/* For what the RDMA core and the module keep beside each of the model's objects. */
#define OVERHEAD 512

static unsigned int user_contexts = 4096;
module_param(user_contexts, uint, 0644);
MODULE_PARM_DESC(user_contexts,
		 "Open devices and XRC domains for each user, of 65535 in all (default 4096)");

struct shca_account {
	atomic_long_t used[SHCA_RESOURCES];
	struct shca_wire_share wire;
};

/* Comes before each of the model's allocations. */
struct receipt {
	struct shca_account *payer;
	size_t bytes;
};

static DEFINE_XARRAY(accounts); /* by user id */

struct shca_account *shca_callers_account(void)
{
	unsigned long uid = __kuid_val(current_uid());
	struct shca_account *account = xa_load(&accounts, uid);

	if (account)
		return account;
	account = kzalloc(sizeof(*account), GFP_KERNEL);
	if (account && xa_insert(&accounts, uid, account, GFP_KERNEL))
		kfree(account);
	return xa_load(&accounts, uid);
}

void shca_accounts_uninit(void)
{
	struct shca_account *account;
	unsigned long uid;

	xa_for_each(&accounts, uid, account) {
		WARN_ON(memchr_inv(account, 0, sizeof(*account)));
		kfree(account);
	}
	xa_destroy(&accounts);
}

static unsigned long share_of(enum shca_resource resource)
{
	if (resource == SHCA_BYTES)
		return shca_machine_memory() / MEMORY_SHARE;
	return resource == SHCA_CONTEXTS ? READ_ONCE(user_contexts) : USER_QPS;
}

bool shca_charge(struct shca_account *account, enum shca_resource resource, unsigned long amount)
{
	if (!account ||
	    atomic_long_add_return(amount, &account->used[resource]) <= share_of(resource))
		return true;
	shca_refund(account, resource, amount);
	return false;
}

void shca_refund(struct shca_account *account, enum shca_resource resource, unsigned long amount)
{
	if (account)
		atomic_long_sub(amount, &account->used[resource]);
}

struct shca_wire_share *shca_wire_share_of(struct shca_account *account)
{
	return account ? &account->wire : NULL;
}

void shca_settle_with_cgroup(void)
{
	free_page(__get_free_page(GFP_KERNEL_ACCOUNT | __GFP_NOWARN));
}

/*
 * A cgroup can make an allocation sleep for as long as its owner likes, and the engine is held. So
 * it is charged only with an atomic one, which it cannot refuse.
 */
static void *allocate(size_t size, bool charged)
{
	void *memory = NULL;

	if (charged)
		memory =
			kzalloc(size, GFP_ATOMIC | __GFP_NOMEMALLOC | __GFP_NOWARN | __GFP_ACCOUNT);
	return memory ?: kvzalloc(size, GFP_KERNEL);
}

void *shca_zalloc(size_t size)
{
	struct shca_account *payer = shca_engine_payer();
	struct receipt *receipt;
	size_t bytes;

	size += sizeof(*receipt);
	bytes = payer ? kmalloc_size_roundup(size) + OVERHEAD : 0;
	if (!shca_charge(payer, SHCA_BYTES, bytes))
		return NULL;
	receipt = allocate(size, payer);
	if (!receipt) {
		shca_refund(payer, SHCA_BYTES, bytes);
		return NULL;
	}
	*receipt = (struct receipt){ payer, bytes };
	return receipt + 1;
}

void shca_free(void *memory)
{
	struct receipt *receipt = memory;

	if (!receipt)
		return;
	receipt--;
	shca_refund(receipt->payer, SHCA_BYTES, receipt->bytes);
	kvfree(receipt);
}
