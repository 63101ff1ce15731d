// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "drivers/hosted/daemon/context/pages.h"

#include <sys/mman.h>

#include "drivers/common/core/backend.h"
#include "drivers/hosted/daemon/context/ufile.h"
#include "drivers/hosted/ipc/sys.h"

/* Up to here, a copy in one part costs the file less than the cookie costs the other way. */
#define SMALL_COPY 4096

#define VIEW_SIZE (2ULL << 20)

/* Bytes that one call can reach. */
struct file_range {
	int file;
	u64 offset;
	u32 length;
};

static u64 page_size(void)
{
	return getpagesize();
}

static void drop_view(struct shca_memory *memory)
{
	if (memory->view)
		munmap(memory->view, VIEW_SIZE);
	memory->view = NULL;
}

void shca_memory_init(struct shca_memory *memory, int process_file,
		      const struct shca_mm_cookie *cookie, pid_t pid)
{
	*memory = (struct shca_memory){
		.process_file = process_file,
		.process.cookie = { cookie->addr, cookie->token, pid },
		.cookie = *cookie,
		.page_file = -1,
	};
}

/* The file gives no bytes once the memory is no more, where it would fail for a missing page. */
static bool has_gone(const struct shca_memory *memory)
{
	char byte;

	return !pread(memory->process_file, &byte, 1, 0);
}

void shca_memory_uninit(struct shca_memory *memory)
{
	struct stat st;

	if (memory->page_file >= 0) {
		/* Peers that are idle still map the file, and would keep a dead process's pages. */
		if (has_gone(memory) && !fstat(memory->page_file, &st))
			fallocate(memory->page_file, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 0,
				  st.st_size);
		drop_view(memory);
		close(memory->page_file);
	}
	close(memory->process_file);
}

static bool extents_fit(const struct shca_mr_extents *pages, const struct shca_mr_init *range,
			u64 file_size)
{
	u64 from = range->addr & ~(page_size() - 1);
	u64 end = ALIGN(range->addr + range->length, page_size());

	for (const struct shca_extent *e = pages->extents; e < pages->extents + pages->count; e++) {
		if ((e->addr | e->length | e->offset) % page_size() || !e->length)
			return false;
		if (e->addr < from || e->addr > end || e->length > end - e->addr)
			return false;
		if (!shca_extent_is_copied(e) &&
		    (e->offset > file_size || e->length > file_size - e->offset))
			return false;
		from = e->addr + e->length;
	}
	return true;
}

/* A process has one page file for life, and need not pass it again. */
static int use_page_file(struct shca_memory *memory, int file)
{
	int seals;

	if (memory->page_file >= 0 || file == -1)
		return 0;
	if (file == -EMFILE)
		return -ENOMEM;
	/* A file that can shrink would let its owner make the daemon fault. */
	seals = fcntl(file, F_GET_SEALS);
	if (seals < 0 || !(seals & F_SEAL_SHRINK))
		return -EINVAL;
	memory->page_file = fcntl(file, F_DUPFD_CLOEXEC, 0);
	return memory->page_file < 0 ? -ENOMEM : 0;
}

int shca_pages_init(struct shca_mr_extents *pages, struct shca_memory *memory,
		    const struct shca_mr_init *range, const void *extents, size_t size,
		    int page_file)
{
	struct shca_mr_extents checked = { .count = size / sizeof(struct shca_extent) };
	struct stat st = {};
	int err;

	if (!size)
		return 0;
	if (size % sizeof(struct shca_extent) || checked.count > SHCA_MAX_EXTENTS)
		return -EINVAL;
	err = use_page_file(memory, page_file);
	if (err)
		return err;
	if (memory->page_file >= 0 && fstat(memory->page_file, &st))
		return -EINVAL;

	checked.extents = malloc(size);
	if (!checked.extents)
		return -ENOMEM;
	memcpy(checked.extents, extents, size);
	if (!extents_fit(&checked, range, st.st_size)) {
		free(checked.extents);
		return -EINVAL;
	}
	*pages = checked;
	return 0;
}

static int prot_of(const struct shca_region *region)
{
	return PROT_READ | (region->access & SHCA_ACCESS_LOCAL_WRITE ? PROT_WRITE : 0);
}

static u64 end_of(const struct shca_extent *extent)
{
	return extent->addr + extent->length;
}

/* A huge page can only be mapped whole. */
static bool widen(struct shca_extent *extent, u64 size)
{
	u64 skip = extent->addr % size;

	if (extent->offset % size != skip)
		return false;
	*extent = (struct shca_extent){ extent->addr - skip, ALIGN(extent->length + skip, size),
					extent->offset - skip };
	return true;
}

int shca_pages_share(struct shca_mr_extents *pages, const struct shca_region *region,
		     const struct shca_share *share, int path)
{
	const struct shca_mr_init range = { .addr = region->addr, .length = region->length };
	struct shca_shared_extent added = { .extent = share->extent }, *all;
	const struct shca_mr_extents one = { .extents = &added.extent, .count = 1 };
	size_t count = pages->shared_count;
	u64 from = count ? end_of(&pages->shared[count - 1].extent) : 0;

	if (shca_extent_is_copied(&added.extent) || !extents_fit(&one, &range, INT64_MAX) ||
	    added.extent.addr < from)
		return -EINVAL;
	all = realloc(pages->shared, (count + 1) * sizeof(*all));
	if (!all)
		return -ENOMEM;
	pages->shared = all;
	added.file = shca_shared_file_get(&share->file);
	if (!added.file)
		return -ENOMEM;
	added.mappable = share->may_map &&
			 shca_shared_file_open(added.file, path, prot_of(region)) &&
			 added.extent.addr - from >= added.extent.addr % added.file->page_size &&
			 widen(&added.extent, added.file->page_size);
	all[pages->shared_count++] = added;
	return 0;
}

void shca_pages_uninit(struct shca_mr_extents *pages)
{
	while (pages->shared_count)
		shca_shared_file_put(pages->shared[--pages->shared_count].file);
	free(pages->shared);
	free(pages->extents);
	pages->shared = NULL;
	pages->extents = NULL;
	pages->count = 0;
}

static struct shca_memory *memory_of(const struct shca_mr *mr)
{
	struct shca_ufile *ufile = mr->pd->context->backend_data;

	return &ufile->memory;
}

/* The part of an extent that lies in a range, which may be empty. */
static struct shca_extent clip(const struct shca_extent *extent, u64 addr, u64 length)
{
	u64 start = max_t(u64, extent->addr, addr);
	u64 end = min_t(u64, extent->addr + extent->length, addr + length);

	return (struct shca_extent){
		.addr = start - addr,
		.length = end > start ? end - start : 0,
		.offset = extent->offset + (start - extent->addr),
	};
}

/* Of the first extent that ends after the address, in an array whose entries begin with one. */
static size_t search(const void *entries, size_t count, size_t size, u64 addr)
{
	size_t low = 0, high = count;

	while (low < high) {
		size_t middle = (low + high) / 2;

		if (end_of(entries + middle * size) <= addr)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

static size_t index_from(const struct shca_mr_extents *pages, u64 addr)
{
	return search(pages->extents, pages->count, sizeof(*pages->extents), addr);
}

static size_t shared_index_from(const struct shca_mr_extents *pages, u64 addr)
{
	return search(pages->shared, pages->shared_count, sizeof(*pages->shared), addr);
}

/* The first that ends after the address, if any. It has no file if it is in the page file. */
static struct shca_shared_extent next_mappable(const struct shca_mr_extents *pages, u64 addr)
{
	size_t moved = index_from(pages, addr), shared = shared_index_from(pages, addr);

	while (moved < pages->count && shca_extent_is_copied(&pages->extents[moved]))
		moved++;
	while (shared < pages->shared_count && !pages->shared[shared].mappable)
		shared++;
	if (shared < pages->shared_count &&
	    (moved == pages->count ||
	     pages->shared[shared].extent.addr < pages->extents[moved].addr))
		return pages->shared[shared];
	if (moved < pages->count)
		return (struct shca_shared_extent){ .extent = pages->extents[moved],
						    .mappable = true };
	return (struct shca_shared_extent){};
}

#define for_each_mappable(part, pages)                                                  \
	for (struct shca_shared_extent part = next_mappable(pages, 0); (part).mappable; \
	     (part) = next_mappable(pages, end_of(&(part).extent)))

/* A reader chooses a mapping's address by this: the page size of what may fault, or 0. */
static u64 class_of(const struct shca_shared_extent *part)
{
	return part->file && part->file->may_fault ? part->file->page_size : 0;
}

void shca_pages_offer_mapping(struct shca_mr_extents *pages, struct shca_mr *mr)
{
	u64 start = 0, end = 0, class = 0;

	for (size_t i = 0; mr->detached && i < pages->shared_count; i++)
		pages->shared[i].mappable = false;
	mr->mapping_addr = 0;
	mr->mapping_length = 0;
	for_each_mappable(part, pages)
	{
		if (part.extent.addr != end || class_of(&part) != class)
			start = part.extent.addr;
		end = end_of(&part.extent);
		class = class_of(&part);
		if (end - start > mr->mapping_length) {
			mr->mapping_addr = start;
			mr->mapping_length = end - start;
		}
	}
}

int shca_pages_lend(const struct shca_mr *mr, u64 addr, struct shca_call *call,
		    struct shca_mmap_resp *resp)
{
	const struct shca_uobject *object = mr->backend_data;
	struct shca_shared_extent part = next_mappable(&object->pages, addr);
	struct shca_extent clipped = clip(&part.extent, addr, resp->length);

	if (clipped.addr || !clipped.length)
		return -EINVAL;
	resp->offset = clipped.offset;
	resp->length = clipped.length;
	if (!part.file) {
		call->reply_fd = memory_of(mr)->page_file;
		return 0;
	}
	call->gives_fd = true;
	return shca_shared_file_lend(part.file, prot_of(&mr->region), resp, &call->reply_fd);
}

u64 shca_pages_mapped_bytes(const struct shca_mr_extents *pages, u64 addr, u64 length)
{
	u64 bytes = 0;

	for_each_mappable(part, pages) bytes += clip(&part.extent, addr, length).length;
	return bytes;
}

int shca_pages_move(struct shca_mr_extents *pages, struct shca_memory *memory,
		    const struct shca_region *region, const struct shca_extent *extent,
		    int page_file)
{
	const struct shca_mr_init range = { .addr = region->addr, .length = region->length };
	u64 end = extent->addr + extent->length;
	struct shca_extent *all, added[3];
	struct shca_mr_extents checked = {};
	size_t first, last, count = 0;
	int err = shca_pages_init(&checked, memory, &range, extent, sizeof(*extent), page_file);

	shca_pages_uninit(&checked);
	if (err)
		return err;
	all = realloc(pages->extents, (pages->count + 2) * sizeof(*all));
	if (!all)
		return -ENOMEM;
	pages->extents = all;

	/* It replaces those from "first" up to "last", of which the outer two may stick out. */
	first = index_from(pages, extent->addr);
	for (last = first; last < pages->count && all[last].addr < end;)
		last++;
	if (first < last && all[first].addr < extent->addr)
		added[count++] =
			(struct shca_extent){ all[first].addr, extent->addr - all[first].addr,
					      all[first].offset };
	added[count++] = *extent;
	if (first < last && all[last - 1].addr + all[last - 1].length > end) {
		added[count] = clip(&all[last - 1], end, U64_MAX - end);
		added[count++].addr = end;
	}
	memmove(all + first + count, all + last, (pages->count - last) * sizeof(*all));
	memcpy(all + first, added, count * sizeof(*all));
	pages->count += count - (last - first);
	return 0;
}

static struct file_range file_range_at(const struct shca_mr *mr, u64 addr, u32 length)
{
	const struct shca_uobject *object = mr->backend_data;
	size_t index = index_from(&object->pages, addr);
	const struct shca_extent *extent =
		index < object->pages.count ? &object->pages.extents[index] : NULL;
	const struct shca_memory *memory = memory_of(mr);
	struct shca_extent part;

	if (!extent || extent->addr > addr)
		return (struct file_range){ memory->process_file, addr,
					    extent ? min_t(u64, length, extent->addr - addr) :
						     length };
	part = clip(extent, addr, length);
	return (struct file_range){ shca_extent_is_copied(extent) ? memory->process_file :
								    memory->page_file,
				    part.offset & ~(SHCA_EXTENT_COPIED | SHCA_EXTENT_UNSHARED),
				    part.length };
}

static bool survives_pid_copies(void)
{
	static bool known, survives;

	if (!known)
		survives = !shca_seccomp_filters() || shca_seccomp_is_harmless();
	known = true;
	return survives;
}

int shca_memory_copy(struct shca_memory *memory, const struct shca_copy_req *copy)
{
	bool file_is_faster =
		copy->length <= SMALL_COPY && !(copy->flags & SHCA_COPY_LAST_BYTE_LAST);

	if (!file_is_faster && survives_pid_copies() &&
	    shca_transfer_by_pid(&memory->process, copy, 1))
		return 0;
	return shca_transfer_by_file(memory->process_file, copy);
}

static u64 view_offset_of(u64 offset)
{
	return offset & ~(VIEW_SIZE - 1);
}

static bool is_in_view(const struct shca_memory *memory, u64 offset)
{
	return memory->view && memory->view_offset == view_offset_of(offset);
}

static void *bring_into_view(struct shca_memory *memory, u64 offset)
{
	memory->misses = 0;
	if (!is_in_view(memory, offset)) {
		void *view = mmap(NULL, VIEW_SIZE, PROT_READ | PROT_WRITE, MAP_SHARED,
				  memory->page_file, (off_t)view_offset_of(offset));

		if (view == MAP_FAILED)
			return NULL;
		drop_view(memory);
		memory->view = view;
		memory->view_offset = view_offset_of(offset);
	}
	return memory->view + offset % VIEW_SIZE;
}

/* A new view costs a fault for each page, so it waits until as many system calls have been made. */
static bool deserves_view(struct shca_memory *memory, u64 offset, u32 length)
{
	if (offset % VIEW_SIZE + length > VIEW_SIZE)
		return false;
	if (is_in_view(memory, offset))
		return true;
	if (memory->wanted_offset != view_offset_of(offset))
		memory->misses = 0;
	memory->wanted_offset = view_offset_of(offset);
	return ++memory->misses > VIEW_SIZE / page_size();
}

static bool copy_in_view(struct shca_memory *memory, const struct shca_copy_req *copy)
{
	void *local = (void *)(uintptr_t)copy->local_addr, *bytes;

	if (!deserves_view(memory, copy->peer_addr, copy->length))
		return false;
	bytes = bring_into_view(memory, copy->peer_addr);
	if (!bytes)
		return false;
	if (copy->flags & SHCA_COPY_FROM_PEER)
		memcpy(local, bytes, copy->length);
	else
		shca_move_in_pieces(NULL, bytes, local, copy->length);
	return true;
}

/* A limit on file sizes holds for a write at a high offset, but not for a store. */
static int copy_with_page_file(struct shca_memory *memory, const struct shca_copy_req *copy)
{
	u64 skip = copy->peer_addr % page_size();
	int file = memory->page_file;
	char *pages;

	if (copy_in_view(memory, copy) || !shca_transfer_by_file(file, copy))
		return 0;
	if (errno != EFBIG || (copy->flags & SHCA_COPY_FROM_PEER))
		return -EFAULT;
	pages = mmap(NULL, skip + copy->length, PROT_WRITE, MAP_SHARED, file,
		     (off_t)(copy->peer_addr - skip));
	if (pages == MAP_FAILED)
		return -EFAULT;
	shca_move_in_pieces(NULL, pages + skip, (void *)(uintptr_t)copy->local_addr, copy->length);
	munmap(pages, skip + copy->length);
	return 0;
}

static int copy_region(struct shca_mr *mr, u64 addr, uintptr_t local, u32 length, u32 flags)
{
	struct shca_memory *memory = memory_of(mr);
	int err = 0;

	for (u32 done = 0; done < length && !err;) {
		struct file_range part = file_range_at(mr, addr + done, length - done);
		struct shca_copy_req copy = {
			.length = part.length,
			.flags = flags,
			.peer_addr = part.offset,
			.local_addr = local + done,
		};

		done += part.length;
		if (done < length)
			copy.flags &= ~SHCA_COPY_LAST_BYTE_LAST;
		err = part.file == memory->process_file ? shca_memory_copy(memory, &copy) :
							  copy_with_page_file(memory, &copy);
	}
	return err;
}

int shca_backend_read(struct shca_mr *mr, u64 addr, void *to, u32 length)
{
	return copy_region(mr, addr, (uintptr_t)to, length, SHCA_COPY_FROM_PEER);
}

int shca_backend_write(struct shca_mr *mr, u64 addr, const void *from, u32 length, bool last)
{
	return copy_region(mr, addr, (uintptr_t)from, length, last ? SHCA_COPY_LAST_BYTE_LAST : 0);
}

/* Readers may have mapped the word, through this region or through another on the same file. */
static bool apply_in_shared_file(const struct shca_mr *mr, u64 addr,
				 const struct shca_atomic *atomic, u64 *original)
{
	const struct shca_mr_extents *pages = &((struct shca_uobject *)mr->backend_data)->pages;
	size_t moved = index_from(pages, addr), index = shared_index_from(pages, addr);
	const struct shca_shared_extent *part;

	if (index == pages->shared_count)
		return false;
	if (moved < pages->count && pages->extents[moved].addr <= addr &&
	    (pages->extents[moved].offset & SHCA_EXTENT_UNSHARED))
		return false;
	part = &pages->shared[index];
	return part->extent.addr <= addr && !(addr % sizeof(u64)) &&
	       shca_shared_file_atomic(part->file, part->extent.offset + (addr - part->extent.addr),
				       atomic, original);
}

int shca_backend_atomic(struct shca_mr *mr, u64 addr, const struct shca_atomic *atomic,
			u64 *original)
{
	struct file_range part = file_range_at(mr, addr, sizeof(u64));
	struct shca_memory *memory = memory_of(mr);
	u64 value, *word;
	int err;

	if (part.file == memory->page_file && part.length == sizeof(u64)) {
		word = bring_into_view(memory, part.offset);
		if (!word)
			return -EFAULT;
		*original = shca_atomic_apply(word, atomic);
		return 0;
	}

	if (apply_in_shared_file(mr, addr, atomic, original))
		return 0;

	/* No reader does atomics on a copied page, and the daemon has one thread. */
	err = shca_backend_read(mr, addr, &value, sizeof(value));
	if (err)
		return err;
	*original = shca_atomic_apply(&value, atomic);
	return value == *original ? 0 : shca_backend_write(mr, addr, &value, sizeof(value), false);
}
