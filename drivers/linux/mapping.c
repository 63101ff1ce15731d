// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Maps segments and regions into processes, and takes regions out again.
 *
 * Page tables hold no reference to these pages. They are filled only by faults, since revocation
 * cannot find a VMA until mmap() has linked it to its file.
 */
#include <linux/vmalloc.h>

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
	struct page *scratch;
};

void shca_pages_init(struct shca_pages *pages, void *base, size_t size, bool writable,
		     void (*release)(struct kref *references))
{
	*pages = (struct shca_pages){
		.release = release, .size = size, .writable = writable, .base = base
	};
	kref_init(&pages->references);
	init_rwsem(&pages->lock);
	INIT_LIST_HEAD(&pages->mappings);
}

/* One call clears all the mappings that share a device node, and those are mostly neighbours. */
void shca_pages_revoke(struct shca_pages *pages)
{
	const struct mapping *mapping, *cleared = NULL;

	down_write(&pages->lock);
	pages->base = NULL;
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

/* Where the VMA starts in its pages. */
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

/* A guest that is in mid-copy when the region's owner dies finishes in a page of its own. */
static vm_fault_t insert_scratch(struct vm_fault *vmf, struct mapping *mapping)
{
	if (!smp_load_acquire(&mapping->scratch)) {
		struct page *page = alloc_page(GFP_KERNEL_ACCOUNT | __GFP_ZERO);

		if (!page)
			return VM_FAULT_OOM;
		if (cmpxchg(&mapping->scratch, NULL, page))
			__free_page(page);
	}
	return vmf_insert_pfn(vmf->vma, vmf->address, page_to_pfn(READ_ONCE(mapping->scratch)));
}

static vm_fault_t fault(struct vm_fault *vmf)
{
	struct mapping *mapping = vmf->vma->vm_private_data;
	struct shca_pages *pages = mapping->pages;
	vm_fault_t result;

	down_read(&pages->lock);
	result = pages->base ? insert_around(vmf, pages->base) : insert_scratch(vmf, mapping);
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

	if (!refcount_dec_and_test(&mapping->vmas))
		return;

	/* The last thread has left the address space, though a child may keep the file open. */
	if (atomic_dec_and_test(&mapping->mapper->mappings) && !atomic_read(&vma->vm_mm->mm_users))
		shca_ib_context_abandon(mapping->mapper);

	down_write(&pages->lock);
	list_del(&mapping->in_pages);
	up_write(&pages->lock);
	shca_pages_put(pages);
	if (mapping->scratch)
		__free_page(mapping->scratch);
	kfree(mapping);
}

static const struct vm_operations_struct vma_ops = {
	.open = open_vma,
	.close = close_vma,
	.fault = fault,
};

static struct shca_pages *find_pages(struct shca_ib_context *context, u64 mmap_offset)
{
	const struct shca_mappable *mappable;
	struct shca_pages *pages = NULL;

	shca_engine_lock();
	mappable = shca_find_mappable(context->model, mmap_offset);
	if (mappable)
		pages = shca_pages_get(mappable->segment ? mappable->segment->host_data :
							   mappable->mr->host_data);
	shca_engine_unlock();
	return pages;
}

static int attach(struct shca_ib_context *context, struct vm_area_struct *vma,
		  struct shca_pages *pages, u64 mmap_offset)
{
	size_t end = start_of(vma) + (vma->vm_end - vma->vm_start);
	struct mapping *mapping;

	if (end > min(pages->size, 1UL << SHCA_MMAP_SHIFT))
		return -EINVAL;
	if ((vma->vm_flags & VM_WRITE) && !pages->writable)
		return -EACCES;
	mapping = kzalloc(sizeof(*mapping), GFP_KERNEL_ACCOUNT);
	if (!mapping)
		return -ENOMEM;

	refcount_set(&mapping->vmas, 1);
	mapping->mapper = context;
	mapping->pages = pages;
	mapping->space = vma->vm_file->f_mapping;
	mapping->mmap_offset = mmap_offset;
	atomic_inc(&context->mappings);
	down_write(&pages->lock);
	list_add(&mapping->in_pages, &pages->mappings);
	up_write(&pages->lock);

	/* VM_IO also keeps MADV_DOFORK from undoing VM_DONTCOPY. */
	vm_flags_mod(vma, VM_PFNMAP | VM_IO | VM_DONTCOPY | VM_DONTEXPAND | VM_DONTDUMP,
		     VM_EXEC | VM_MAYEXEC | (pages->writable ? 0 : VM_MAYWRITE));
	vma->vm_private_data = mapping;
	vma->vm_ops = &vma_ops;
	return 0;
}

int shca_ib_mmap(struct ib_ucontext *ucontext, struct vm_area_struct *vma)
{
	struct shca_ib_context *context = to_shca_context(ucontext);
	u64 mmap_offset = (vma->vm_pgoff << PAGE_SHIFT) - start_of(vma);
	struct shca_pages *pages;
	int err;

	if (!shca_ib_context_is_callers(context) || vma->vm_mm != context->mm)
		return -EACCES;
	if (!(vma->vm_flags & VM_SHARED))
		return -EINVAL;
	pages = find_pages(context, mmap_offset);
	if (!pages)
		return -EINVAL;
	err = attach(context, vma, pages, mmap_offset);
	if (err)
		shca_pages_put(pages);
	return err;
}
