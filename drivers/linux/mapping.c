// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Maps segments and regions into processes, and takes them out again.
 *
 * Page tables hold no reference to these pages. They are filled only by faults, since revocation
 * cannot find a VMA until mmap() has linked it to its file.
 */
#include <linux/vmalloc.h>

#include "drivers/common/engine/grant.h"
#include "drivers/common/verbs/key.h"
#include "drivers/linux/verbs.h"

#define FAULT_AROUND (64 * PAGE_SIZE)

/* What one mmap() made, and whatever VMAs that has been split into. */
struct mapping {
	refcount_t vmas;
	struct shca_ib_context *mapper;
	struct shca_pages *pages;
	struct list_head in_pages;
	struct address_space *space; /* a container may have a device node of its own */
	u64 mmap_offset;
	size_t start, size; /* of the part of the pages that it may reach */
	bool writable;
	u32 generation;
	struct xarray blanks; /* pages, by offset */
};

void shca_pages_init(struct shca_pages *pages, void *base, size_t size, bool writable)
{
	*pages = (struct shca_pages){ .size = size, .writable = writable, .base = base };
	kref_init(&pages->references);
	init_rwsem(&pages->lock);
	INIT_LIST_HEAD(&pages->mappings);
}

static void release(struct kref *references)
{
	kfree(container_of(references, struct shca_pages, references));
}

void shca_pages_put(struct shca_pages *pages)
{
	kref_put(&pages->references, release);
}

/* One call clears all the mappings that share a device node, and those are mostly neighbours. */
void shca_pages_unmap(struct shca_pages *pages)
{
	const struct mapping *mapping, *cleared = NULL;

	down_write(&pages->lock);
	list_for_each_entry(mapping, &pages->mappings, in_pages) {
		if (cleared && cleared->space == mapping->space &&
		    cleared->mmap_offset == mapping->mmap_offset)
			continue;
		unmap_mapping_range(mapping->space, mapping->mmap_offset,
				    min(pages->size, 1UL << SHCA_MMAP_SHIFT), 1);
		cleared = mapping;
	}
	up_write(&pages->lock);
}

void *shca_pages_revoke(struct shca_pages *pages)
{
	void *base = pages->base;

	down_write(&pages->lock);
	pages->base = NULL;
	up_write(&pages->lock);
	shca_pages_unmap(pages);
	return base;
}

/* Where the VMA starts in what its mmap offset stands for. */
static size_t start_of(const struct vm_area_struct *vma)
{
	return (vma->vm_pgoff << PAGE_SHIFT) % (1UL << SHCA_MMAP_SHIFT);
}

static vm_fault_t insert_around(struct vm_fault *vmf, void *base)
{
	struct vm_area_struct *vma = vmf->vma;
	unsigned long block = ALIGN_DOWN(vmf->address, FAULT_AROUND);
	unsigned long end = min(block + FAULT_AROUND, vma->vm_end);

	for (unsigned long addr = max(block, vma->vm_start); addr < end; addr += PAGE_SIZE) {
		void *page = base + start_of(vma) + (addr - vma->vm_start);
		vm_fault_t result = vmf_insert_pfn(vma, addr, vmalloc_to_pfn(page));

		if (result & VM_FAULT_ERROR)
			return result;
	}
	return VM_FAULT_NOPAGE;
}

/* A reader that is in the middle of a request when the owner dies finishes in pages of its own. */
static vm_fault_t insert_blank(struct vm_fault *vmf, struct mapping *mapping)
{
	unsigned long index = vmf->pgoff - (mapping->mmap_offset >> PAGE_SHIFT);
	struct page *page = alloc_page(GFP_KERNEL_ACCOUNT | __GFP_ZERO), *earlier;

	if (!page)
		return VM_FAULT_OOM;
	/* That is how it learns that what it has read is void. */
	if (!index && mapping->pages->has_context_page)
		((struct shca_context_page *)page_address(page))->abandoned = 1;

	earlier = xa_cmpxchg(&mapping->blanks, index, NULL, page, GFP_KERNEL_ACCOUNT);
	if (earlier)
		__free_page(page);
	if (xa_is_err(earlier))
		return VM_FAULT_OOM;
	return vmf_insert_pfn(vmf->vma, vmf->address, page_to_pfn(earlier ?: page));
}

static vm_fault_t fault(struct vm_fault *vmf)
{
	struct mapping *mapping = vmf->vma->vm_private_data;
	struct shca_pages *pages = mapping->pages;
	vm_fault_t result;

	down_read(&pages->lock);
	if (!pages->base || mapping->generation != READ_ONCE(pages->generation)) {
		up_read(&pages->lock);
		return insert_blank(vmf, mapping);
	}
	result = insert_around(vmf, pages->base + mapping->start);
	up_read(&pages->lock);
	return result;
}

static void open_vma(struct vm_area_struct *vma)
{
	struct mapping *mapping = vma->vm_private_data;

	refcount_inc(&mapping->vmas);
}

static void close_vma(struct vm_area_struct *vma)
{
	struct mapping *mapping = vma->vm_private_data;
	struct shca_pages *pages = mapping->pages;
	unsigned long index;
	struct page *blank;

	if (!refcount_dec_and_test(&mapping->vmas))
		return;

	/* The last thread has left the address space, though a child may keep the file open. */
	if (atomic_dec_and_test(&mapping->mapper->mappings) &&
	    !atomic_read(&vma->vm_mm->mm_users)) {
		shca_ib_context_abandon(mapping->mapper);
		/* We hold mmap_lock, and unpinning takes page locks. */
		queue_work(system_unbound_wq, &mapping->mapper->burial);
	}

	down_write(&pages->lock);
	list_del(&mapping->in_pages);
	up_write(&pages->lock);
	shca_pages_put(pages);
	xa_for_each(&mapping->blanks, index, blank)
		__free_page(blank);
	xa_destroy(&mapping->blanks);
	kfree(mapping);
}

static const struct vm_operations_struct vma_ops = {
	.open = open_vma,
	.close = close_vma,
	.fault = fault,
};

/* Fills in the pages, and what the mapper may do with them. */
static int find_pages(struct mapping *mapping)
{
	struct shca_context *mapper = mapping->mapper->model;
	const struct shca_mappable *mappable = shca_find_mappable(mapper, mapping->mmap_offset);
	const struct shca_mr *mr;

	if (!mappable)
		return -EINVAL;
	mr = mappable->mr;
	mapping->pages = mr ? mr->backend_data : mappable->segment->backend_data;
	kref_get(&mapping->pages->references);
	mapping->generation = mapping->pages->generation;
	mapping->start = mr ? mr->mapping_addr - (mr->region.addr & PAGE_MASK) : 0;
	mapping->size = mr ? mr->mapping_length : mapping->pages->size;
	mapping->writable = !mr || (shca_key_rights(mapper, mr) & SHCA_ACCESS_LOCAL_WRITE);
	return 0;
}

static int attach(struct mapping *mapping, struct vm_area_struct *vma)
{
	size_t end = start_of(vma) + (vma->vm_end - vma->vm_start);
	struct shca_pages *pages = mapping->pages;

	if (end > min(mapping->size, 1UL << SHCA_MMAP_SHIFT))
		return -EINVAL;
	if ((vma->vm_flags & VM_WRITE) && !mapping->writable)
		return -EACCES;

	refcount_set(&mapping->vmas, 1);
	xa_init_flags(&mapping->blanks, XA_FLAGS_ACCOUNT);
	mapping->space = vma->vm_file->f_mapping;
	atomic_inc(&mapping->mapper->mappings);
	down_write(&pages->lock);
	list_add(&mapping->in_pages, &pages->mappings);
	up_write(&pages->lock);

	/* VM_IO also keeps MADV_DOFORK from undoing VM_DONTCOPY. */
	vm_flags_mod(vma, VM_PFNMAP | VM_IO | VM_DONTCOPY | VM_DONTEXPAND | VM_DONTDUMP,
		     VM_EXEC | VM_MAYEXEC | (mapping->writable ? 0 : VM_MAYWRITE));
	vma->vm_private_data = mapping;
	vma->vm_ops = &vma_ops;
	return 0;
}

int shca_ib_mmap(struct ib_ucontext *ucontext, struct vm_area_struct *vma)
{
	struct shca_ib_context *context = to_shca_context(ucontext);
	struct mapping *mapping;
	int err;

	if (!shca_ib_context_is_callers(context) || vma->vm_mm != context->mm)
		return -EACCES;
	if (!(vma->vm_flags & VM_SHARED))
		return -EINVAL;
	mapping = kzalloc(sizeof(*mapping), GFP_KERNEL_ACCOUNT);
	if (!mapping)
		return -ENOMEM;
	mapping->mapper = context;
	mapping->mmap_offset = (vma->vm_pgoff << PAGE_SHIFT) - start_of(vma);

	shca_engine_lock();
	err = find_pages(mapping);
	shca_engine_unlock();
	if (err)
		goto err_free;
	err = attach(mapping, vma);
	if (err)
		goto err_put;
	return 0;

err_put:
	shca_pages_put(mapping->pages);
err_free:
	kfree(mapping);
	return err;
}
