// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Pins a process's pages, against RLIMIT_MEMLOCK. ib_umem_get() would do from Linux 6.2 on. Before
 * that it forces write access, so it refuses a read-only shared mapping, and accepts PROT_NONE.
 */
#include <linux/capability.h>
#include <linux/sched/mm.h>
#include <linux/sched/signal.h>
#include <linux/slab.h>
#include <linux/vmalloc.h>

#include "drivers/linux/compat.h"
#include "drivers/linux/pages.h"

/* Pages between two chances for other tasks to run. */
#define BATCH 512UL

struct pin {
	struct shca_pages pages;
	struct mm_struct *mm;
	struct page **array;
	unsigned long count;
};

static int account(struct mm_struct *mm, unsigned long count)
{
	if (!can_do_mlock())
		return -EPERM;
	if (atomic64_add_return(count, &mm->pinned_vm) > rlimit(RLIMIT_MEMLOCK) >> PAGE_SHIFT &&
	    !capable(CAP_IPC_LOCK)) {
		atomic64_sub(count, &mm->pinned_vm);
		return -ENOMEM;
	}
	mmgrab(mm);
	return 0;
}

static void unaccount(struct mm_struct *mm, unsigned long count)
{
	atomic64_sub(count, &mm->pinned_vm);
	mmdrop(mm);
}

static int pin_some(unsigned long addr, int count, bool writable, struct page **array)
{
	int pinned;

	if (!writable && SHCA_READ_PINS_UNSHARE)
		return pin_user_pages_fast(addr, count, FOLL_LONGTERM, array);

	/* Otherwise the process's next store could leave us with the zero page, or a file's. */
	pinned = pin_user_pages_fast(addr, count, FOLL_LONGTERM | FOLL_WRITE, array);
	if (pinned == -EFAULT && !writable)
		return pin_user_pages_fast(addr, 1, FOLL_LONGTERM, array);
	return pinned;
}

static int pin_all(struct pin *pin, unsigned long start, unsigned long count, bool writable)
{
	while (pin->count < count) {
		int pinned =
			pin_some(start + (pin->count << PAGE_SHIFT), min(count - pin->count, BATCH),
				 writable, pin->array + pin->count);

		if (pinned <= 0)
			return pinned ?: -EFAULT;
		pin->count += pinned;
		cond_resched();
	}
	return 0;
}

static void unpin_all(struct pin *pin, bool dirty)
{
	for (unsigned long done = 0; done < pin->count; done += BATCH) {
		unpin_user_pages_dirty_lock(pin->array + done, min(pin->count - done, BATCH),
					    dirty);
		cond_resched();
	}
	kvfree(pin->array);
}

static int pin_and_map(struct pin *pin, unsigned long start, unsigned long count, bool writable)
{
	void *base;
	int err;

	pin->array = kvmalloc_array(count, sizeof(*pin->array), GFP_KERNEL_ACCOUNT | __GFP_NOWARN);
	if (!pin->array)
		return -ENOMEM;
	err = pin_all(pin, start, count, writable);
	base = err ? NULL :
		     vmap(pin->array, count, VM_MAP, writable ? PAGE_KERNEL : PAGE_KERNEL_RO);
	if (!base) {
		unpin_all(pin, false);
		return err ?: -ENOMEM;
	}
	shca_pages_init(&pin->pages, base, count << PAGE_SHIFT, writable);
	return 0;
}

struct shca_pages *shca_pin(u64 addr, u64 length, bool writable)
{
	unsigned long count = DIV_ROUND_UP(offset_in_page(addr) + length, PAGE_SIZE);
	struct pin *pin = kzalloc(sizeof(*pin), GFP_KERNEL_ACCOUNT);
	int err;

	if (!pin)
		return ERR_PTR(-ENOMEM);
	pin->mm = current->mm;
	err = account(pin->mm, count);
	if (err)
		goto err_free;
	err = pin_and_map(pin, addr & PAGE_MASK, count, writable);
	if (err)
		goto err_unaccount;
	return &pin->pages;

err_unaccount:
	unaccount(pin->mm, count);
err_free:
	kfree(pin);
	return ERR_PTR(err);
}

void shca_unpin(struct shca_pages *pages)
{
	struct pin *pin = container_of(pages, struct pin, pages);

	vunmap(shca_pages_revoke(pages));
	unpin_all(pin, pages->writable);
	unaccount(pin->mm, pin->count);
}
