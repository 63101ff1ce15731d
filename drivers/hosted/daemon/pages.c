// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "drivers/hosted/daemon/pages.h"

#include <sys/mman.h>

#include "drivers/common/host.h"
#include "drivers/hosted/daemon/user.h"
#include "drivers/hosted/seccomp.h"
#include "drivers/hosted/sys.h"

/* Up to here, a copy in one part costs the file less than the landmark costs the other way. */
#define SMALL_COPY 4096

/* Bytes that one call can reach. */
struct stretch {
	int file;
	u64 offset;
	u32 length;
};

static u64 page_size(void)
{
	return getpagesize();
}

static void drop_atomic_page(struct shca_memory *memory)
{
	if (memory->atomic_page)
		munmap(memory->atomic_page, page_size());
	memory->atomic_page = NULL;
}

void shca_memory_init(struct shca_memory *memory, int process_file,
		      const struct shca_landmark *landmark, pid_t pid)
{
	*memory = (struct shca_memory){
		.process_file = process_file,
		.process.landmark = { landmark->addr, landmark->token, pid },
		.landmark = *landmark,
		.page_file = -1,
	};
}

void shca_memory_uninit(struct shca_memory *memory)
{
	close(memory->process_file);
}

static bool extents_fit(const struct shca_pages *pages, const struct shca_mr_init *range,
			u64 file_size)
{
	u64 from = range->addr & ~(page_size() - 1);
	u64 end = ALIGN(range->addr + range->length, page_size());

	for (const struct shca_extent *e = pages->extents; e < pages->extents + pages->count; e++) {
		if ((e->addr | e->length | e->offset) % page_size() || !e->length)
			return false;
		if (e->addr < from || e->addr > end || e->length > end - e->addr)
			return false;
		if (e->offset > file_size || e->length > file_size - e->offset)
			return false;
		from = e->addr + e->length;
	}
	return true;
}

static int use_page_file(struct shca_memory *memory, int file, const struct stat *st)
{
	struct stat known;

	if (!memory->mapped_regions) {
		memory->page_file = fcntl(file, F_DUPFD_CLOEXEC, 0);
		if (memory->page_file < 0)
			return -ENOMEM;
	} else if (fstat(memory->page_file, &known) || known.st_ino != st->st_ino) {
		return -EINVAL;
	}
	memory->mapped_regions++;
	return 0;
}

int shca_pages_init(struct shca_pages *pages, struct shca_memory *memory,
		    const struct shca_mr_init *range, const void *extents, size_t size,
		    int page_file)
{
	struct shca_pages checked = { .count = size / sizeof(struct shca_extent) };
	struct stat st;
	int seals, err;

	if (!size)
		return 0;
	if (page_file == -EMFILE)
		return -ENOMEM;
	/* A file that can shrink would let its owner make the daemon fault. */
	seals = fcntl(page_file, F_GET_SEALS);
	if (size % sizeof(struct shca_extent) || checked.count > SHCA_MAX_EXTENTS || seals < 0 ||
	    !(seals & F_SEAL_SHRINK) || fstat(page_file, &st))
		return -EINVAL;
	checked.extents = malloc(size);
	if (!checked.extents)
		return -ENOMEM;
	memcpy(checked.extents, extents, size);
	err = extents_fit(&checked, range, st.st_size) ? use_page_file(memory, page_file, &st) :
							 -EINVAL;
	if (err)
		free(checked.extents);
	else
		*pages = checked;
	return err;
}

void shca_pages_uninit(struct shca_pages *pages, struct shca_memory *memory)
{
	if (pages->count && !--memory->mapped_regions) {
		drop_atomic_page(memory);
		close(memory->page_file);
		memory->page_file = -1;
	}
	free(pages->extents);
	pages->extents = NULL;
	pages->count = 0;
}

void shca_pages_offer_window(const struct shca_pages *pages, struct shca_mr *mr)
{
	u64 start = 0, end = 0;

	mr->window_addr = 0;
	mr->window_length = 0;
	for (size_t i = 0; i < pages->count; i++) {
		const struct shca_extent *e = &pages->extents[i];

		if (e->addr != end)
			start = e->addr;
		end = e->addr + e->length;
		if (end - start > mr->window_length) {
			mr->window_addr = start;
			mr->window_length = end - start;
		}
	}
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

size_t shca_pages_within(const struct shca_pages *pages, u64 addr, u64 length,
			 struct shca_extent *parts)
{
	size_t count = 0;

	for (size_t i = 0; i < pages->count; i++) {
		parts[count] = clip(&pages->extents[i], addr, length);
		count += parts[count].length != 0;
	}
	return count;
}

u64 shca_pages_mapped_bytes(const struct shca_pages *pages, u64 addr, u64 length)
{
	u64 bytes = 0;

	for (size_t i = 0; i < pages->count; i++)
		bytes += clip(&pages->extents[i], addr, length).length;
	return bytes;
}

static struct shca_memory *memory_of(const struct shca_mr *mr)
{
	struct shca_user *user = mr->pd->context->host_data;

	return &user->memory;
}

/* The first extent that ends after the address, or NULL. */
static const struct shca_extent *extent_from(const struct shca_pages *pages, u64 addr)
{
	size_t low = 0, high = pages->count;

	while (low < high) {
		size_t middle = (low + high) / 2;

		if (pages->extents[middle].addr + pages->extents[middle].length <= addr)
			low = middle + 1;
		else
			high = middle;
	}
	return low < pages->count ? &pages->extents[low] : NULL;
}

static struct stretch stretch_at(const struct shca_mr *mr, u64 addr, u32 length)
{
	const struct shca_object *object = mr->host_data;
	const struct shca_extent *extent = extent_from(&object->pages, addr);
	const struct shca_memory *memory = memory_of(mr);
	struct shca_extent part;

	if (!extent || extent->addr > addr)
		return (struct stretch){ memory->process_file, addr,
					 extent ? min_t(u64, length, extent->addr - addr) :
						  length };
	part = clip(extent, addr, length);
	return (struct stretch){ memory->page_file, part.offset, part.length };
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

static int copy_region(struct shca_mr *mr, u64 addr, uintptr_t local, u32 length, u32 flags)
{
	struct shca_memory *memory = memory_of(mr);
	int err = 0;

	for (u32 done = 0; done < length && !err;) {
		struct stretch part = stretch_at(mr, addr + done, length - done);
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
							  shca_transfer_by_file(part.file, &copy);
	}
	return err;
}

int shca_host_read(struct shca_mr *mr, u64 addr, void *to, u32 length)
{
	return copy_region(mr, addr, (uintptr_t)to, length, SHCA_COPY_FROM_PEER);
}

int shca_host_write(struct shca_mr *mr, u64 addr, const void *from, u32 length, bool last)
{
	return copy_region(mr, addr, (uintptr_t)from, length, last ? SHCA_COPY_LAST_BYTE_LAST : 0);
}

static u64 *map_word(struct shca_memory *memory, u64 offset)
{
	u64 page_offset = offset & ~(page_size() - 1);

	if (!memory->atomic_page || memory->atomic_offset != page_offset) {
		void *page = mmap(NULL, page_size(), PROT_READ | PROT_WRITE, MAP_SHARED,
				  memory->page_file, (off_t)page_offset);

		if (page == MAP_FAILED)
			return NULL;
		drop_atomic_page(memory);
		memory->atomic_page = page;
		memory->atomic_offset = page_offset;
	}
	return (u64 *)((char *)memory->atomic_page + (offset - page_offset));
}

int shca_host_atomic(struct shca_mr *mr, u64 addr, const struct shca_atomic *atomic, u64 *original)
{
	struct stretch part = stretch_at(mr, addr, sizeof(u64));
	struct shca_memory *memory = memory_of(mr);
	u64 value, *word;
	int err;

	if (part.file == memory->page_file && part.length == sizeof(u64)) {
		word = map_word(memory, part.offset);
		if (!word)
			return -EFAULT;
		*original = shca_atomic_apply(word, atomic);
		return 0;
	}

	/* No guest does atomics on a copied page, and the daemon has one thread. */
	err = shca_host_read(mr, addr, &value, sizeof(value));
	if (err)
		return err;
	*original = shca_atomic_apply(&value, atomic);
	return value == *original ? 0 : shca_host_write(mr, addr, &value, sizeof(value), false);
}
