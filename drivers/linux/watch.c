// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The kernel announces many changes that leave a pinned page where it is, under the same names as
 * those that do not. So this looks at what has become of the range.
 */
#include "drivers/linux/watch.h"

#include <linux/mmu_notifier.h>
#include <linux/pkeys.h>
#include <linux/sched/signal.h>
#include <linux/vmalloc.h>

struct shca_watcher {
	struct mmu_notifier notifier;
	spinlock_t lock;
	struct rb_root_cached watches;
};

/* Each is asked about the whole pages from "start" to "end" of a region. */
typedef bool loss_fn(struct mm_struct *mm, const struct shca_region *region, unsigned long start,
		     unsigned long end);

static bool is_unmapped(struct mm_struct *mm, const struct shca_region *region, unsigned long start,
			unsigned long end)
{
	return true;
}

/* mprotect() has already changed the VMA, which NUMA balancing leaves as it is. */
static bool is_protected(struct mm_struct *mm, const struct shca_region *region,
			 unsigned long start, unsigned long end)
{
	vm_flags_t needed = VM_READ | (region->access & SHCA_ACCESS_LOCAL_WRITE ? VM_WRITE : 0);
	struct vm_area_struct *vma = find_vma_intersection(mm, start, end);

	/* Any thread can shut itself out of a protection key, unannounced. */
	return vma && ((needed & ~vma->vm_flags) || vma_pkey(vma));
}

/* An entry for migration or swap will lead to the page again, since a pinned page cannot move. */
static bool pte_leads_to(struct mm_struct *mm, pmd_t pmd, unsigned long addr, unsigned long pfn)
{
	spinlock_t *lock = pte_lockptr(mm, &pmd);
	pte_t pte;

	spin_lock(lock);
	pte = ptep_get(pte_offset_kernel(&pmd, addr));
	spin_unlock(lock);
	return pte_present(pte) ? pte_pfn(pte) == pfn : !pte_none(pte);
}

/* The locks of whoever changed the range keep its page tables. A huge page is taken for ours. */
static bool leads_to(struct mm_struct *mm, unsigned long addr, unsigned long pfn)
{
	pgd_t *pgd = pgd_offset(mm, addr);
	p4d_t *p4d;
	pud_t pud;
	pmd_t pmd;

	if (pgd_none(*pgd))
		return false;
	p4d = p4d_offset(pgd, addr);
	if (p4d_none(*p4d))
		return false;
	pud = READ_ONCE(*pud_offset(p4d, addr));
	if (!pud_present(pud) || pud_bad(pud))
		return !pud_none(pud);
	pmd = READ_ONCE(*pmd_offset(&pud, addr));
	if (!pmd_present(pmd) || pmd_bad(pmd))
		return !pmd_none(pmd);
	return pte_leads_to(mm, pmd, addr, pfn);
}

static bool is_discarded(struct mm_struct *mm, const struct shca_region *region,
			 unsigned long start, unsigned long end)
{
	for (unsigned long addr = start; addr < end; addr += PAGE_SIZE)
		if (!leads_to(mm, addr, vmalloc_to_pfn(region->mapping + (addr - region->addr))))
			return true;
	return false;
}

static struct shca_watcher *to_watcher(struct mmu_notifier *notifier)
{
	return container_of(notifier, struct shca_watcher, notifier);
}

static void end(struct shca_watcher *watcher, struct shca_watch *watch)
{
	interval_tree_remove(&watch->node, &watcher->watches);
	watch->mr = NULL;
}

static void detach_if(loss_fn *is_lost, struct mmu_notifier *notifier,
		      const struct mmu_notifier_range *range)
{
	struct shca_watcher *watcher = to_watcher(notifier);
	struct interval_tree_node *node, *next;

	if (range->start >= range->end)
		return;
	spin_lock(&watcher->lock);
	rcu_read_lock();
	for (node = interval_tree_iter_first(&watcher->watches, range->start, range->end - 1); node;
	     node = next) {
		struct shca_watch *watch = container_of(node, struct shca_watch, node);

		next = interval_tree_iter_next(node, range->start, range->end - 1);
		if (is_lost(range->mm, &watch->mr->region,
			    max(range->start & PAGE_MASK, node->start),
			    min(range->end, node->last + 1))) {
			shca_mr_detach(watch->mr);
			end(watcher, watch);
		}
	}
	rcu_read_unlock();
	spin_unlock(&watcher->lock);
}

static int before_change(struct mmu_notifier *notifier, const struct mmu_notifier_range *range)
{
	if (range->event == MMU_NOTIFY_UNMAP)
		detach_if(is_unmapped, notifier, range);
	else if (range->event == MMU_NOTIFY_PROTECTION_VMA)
		detach_if(is_protected, notifier, range);
	return 0;
}

/* Reclaim unmaps a file's page before it finds it pinned, and the next fault brings it back. */
static void after_change(struct mmu_notifier *notifier, const struct mmu_notifier_range *range)
{
	if (range->event == MMU_NOTIFY_CLEAR && !(current->flags & PF_MEMALLOC))
		detach_if(is_discarded, notifier, range);
}

static struct mmu_notifier *create(struct mm_struct *mm)
{
	struct shca_watcher *watcher = kzalloc(sizeof(*watcher), GFP_KERNEL_ACCOUNT);

	if (!watcher)
		return ERR_PTR(-ENOMEM);
	spin_lock_init(&watcher->lock);
	watcher->watches = RB_ROOT_CACHED;
	return &watcher->notifier;
}

static void destroy(struct mmu_notifier *notifier)
{
	kfree(to_watcher(notifier));
}

static const struct mmu_notifier_ops ops = {
	.invalidate_range_start = before_change,
	.invalidate_range_end = after_change,
	.alloc_notifier = create,
	.free_notifier = destroy,
};

/* The kernel gives up at any signal, of which a program may get many, and no verb may. */
struct shca_watcher *shca_watcher_get(void)
{
	struct mmu_notifier *notifier;
	sigset_t blocked, former;

	siginitsetinv(&blocked, sigmask(SIGKILL) | sigmask(SIGSTOP));
	sigprocmask(SIG_BLOCK, &blocked, &former);
	notifier = mmu_notifier_get(&ops, current->mm);
	sigprocmask(SIG_SETMASK, &former, NULL);
	if (notifier == ERR_PTR(-EINTR))
		return ERR_PTR(restart_syscall());
	return IS_ERR(notifier) ? ERR_CAST(notifier) : to_watcher(notifier);
}

void shca_watcher_put(struct shca_watcher *watcher)
{
	mmu_notifier_put(&watcher->notifier);
}

void shca_watchers_uninit(void)
{
	mmu_notifier_synchronize();
}

void shca_watch(struct shca_watcher *watcher, struct shca_watch *watch, struct shca_mr *mr)
{
	watch->node.start = mr->region.addr & PAGE_MASK;
	watch->node.last = PAGE_ALIGN(mr->region.addr + mr->region.length) - 1;
	watch->mr = mr;
	spin_lock(&watcher->lock);
	interval_tree_insert(&watch->node, &watcher->watches);
	spin_unlock(&watcher->lock);
}

void shca_unwatch(struct shca_watcher *watcher, struct shca_watch *watch)
{
	spin_lock(&watcher->lock);
	if (watch->mr)
		end(watcher, watch);
	spin_unlock(&watcher->lock);
}
