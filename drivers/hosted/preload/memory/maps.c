// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "drivers/hosted/preload/memory/maps.h"

#include <limits.h>
#include <stdlib.h>
#include <sys/auxv.h>
#include <sys/ioctl.h>
#include <sys/param.h>
#include <sys/sysmacros.h>

#include "drivers/hosted/preload/core/descriptor.h"
#include "drivers/hosted/preload/memory/base.h"
#include "drivers/hosted/preload/memory/sys.h"

/* PROCMAP_QUERY of Linux 6.11, which finds a mapping without printing all those before it. */
struct map_query {
	uint64_t size, query_flags, query_addr;
	uint64_t start, end, flags, page_size, offset, inode;
	uint32_t major, minor, name_size, build_id_size;
	uint64_t name_addr, build_id_addr;
};

#define MAP_QUERY _IOWR('f', 17, struct map_query)
#define MAP_QUERY_PROT 0x07
#define MAP_QUERY_SHARED 0x08
#define MAP_QUERY_OR_NEXT 0x10

struct reader {
	uintptr_t start;
	uintptr_t end;
	uint64_t wanted_flags;
	struct shca_vmas *list;
	struct shca_vma *current;
	shca_vma_visitor *visit;
	void *arg;
};

static struct shca_private_fd kept;

struct shca_vma shca_vma_clip(const struct shca_vma *vma, uintptr_t start, uintptr_t end)
{
	struct shca_vma part = *vma;

	part.start = MAX(vma->start, start);
	part.end = MIN(vma->end, end);
	part.offset += part.start - vma->start;
	return part;
}

/* The only thing that this does is to refuse locked memory. */
bool shca_vma_is_locked(const struct shca_vma *vma)
{
	return shca_sys(msync, vma->start, shca_vma_length(vma), MS_INVALIDATE) == -EBUSY;
}

bool shca_vma_is_executable_file(const struct shca_vma *vma)
{
	static struct shca_vmas headers;
	uintptr_t addr = getauxval(AT_PHDR);

	if (!headers.count && (shca_maps_read(addr, addr + 1, &headers) || !headers.count))
		return false;
	return vma->device == headers.at->device && vma->inode == headers.at->inode;
}

struct shca_vma *shca_vmas_find(const struct shca_vmas *list, uintptr_t addr)
{
	size_t low = 0, high = list->count;

	while (low < high) {
		size_t middle = (low + high) / 2;

		if (list->at[middle].end <= addr)
			low = middle + 1;
		else
			high = middle;
	}
	return low < list->count && list->at[low].start <= addr ? &list->at[low] : NULL;
}

int shca_vmas_add(struct shca_vmas *list, const struct shca_vma *mapping)
{
	if (list->count == list->capacity) {
		size_t capacity = MAX(2 * list->capacity, 16);
		struct shca_vma *at = shca_memory_alloc(capacity * sizeof(*at));

		if (!at)
			return -ENOMEM;
		if (list->count)
			memcpy(at, list->at, list->count * sizeof(*at));
		shca_memory_free(list->at, list->capacity * sizeof(*at));
		list->at = at;
		list->capacity = capacity;
	}
	list->at[list->count++] = *mapping;
	return 0;
}

static enum shca_vma_kind classify(const struct shca_vma *mapping, const char *name)
{
	if (shca_proc_starts_with(name, "/[aio]") || !strcmp(name, "anon_inode:[io_uring]"))
		return SHCA_VMA_IO_RING;
	if (shca_page_file_is(mapping->device, mapping->inode))
		return SHCA_VMA_PAGE_FILE;
	if (mapping->shared || mapping->inode)
		return SHCA_VMA_OTHER;

	if (!strcmp(name, "[stack]"))
		return SHCA_VMA_MAIN_STACK;
	return *name && strcmp(name, "[heap]") != 0 ? SHCA_VMA_OTHER : SHCA_VMA_ANONYMOUS;
}

/* Returns 1 once the mapping lies beyond the range. */
static int accept_mapping(struct reader *reader, struct shca_vma mapping, const char *name)
{
	int err;

	reader->current = NULL;
	if (mapping.start >= reader->end || reader->start >= reader->end)
		return 1;
	if (mapping.end <= reader->start)
		return 0;
	mapping = shca_vma_clip(&mapping, reader->start, reader->end);
	mapping.kind = classify(&mapping, name);
	err = shca_vmas_add(reader->list, &mapping);
	if (err)
		return err;
	if (reader->visit)
		reader->visit(&mapping, name, reader->arg);
	reader->current = &reader->list->at[reader->list->count - 1];
	/* A mapping that another thread changes can be reported twice. */
	reader->start = mapping.end;
	return 0;
}

/* "START-END rwxp OFFSET MAJOR:MINOR INODE   NAME" */
static int parse_heading(struct reader *reader, const char *line)
{
	struct shca_vma mapping = {};
	unsigned long major, minor;
	const char *access;
	char *at;

	mapping.start = strtoul(line, &at, 16);
	mapping.end = strtoul(at + 1, &at, 16);
	access = at + 1;
	mapping.prot = (access[0] == 'r' ? PROT_READ : 0) | (access[1] == 'w' ? PROT_WRITE : 0) |
		       (access[2] == 'x' ? PROT_EXEC : 0);
	mapping.offset = strtoull(access + 4, &at, 16);
	major = strtoul(at, &at, 16);
	minor = strtoul(at + 1, &at, 16);
	mapping.device = makedev(major, minor);
	mapping.inode = strtoul(at, &at, 10);
	mapping.shared = access[3] == 's';
	return accept_mapping(reader, mapping, at + strspn(at, " "));
}

static int parse_line(const char *line, void *arg)
{
	struct reader *reader = arg;

	if (*line < 'A' || *line > 'Z')
		return parse_heading(reader, line);
	if (reader->current && shca_proc_starts_with(line, "VmFlags:")) {
		reader->current->dontfork = strstr(line, " dc") || strstr(line, " wf");
		reader->current->dontdump = strstr(line, " dd");
	}
	return 0;
}

static int query_next(int fd, struct reader *reader)
{
	static char name[PATH_MAX];
	struct map_query query = {
		.size = sizeof(query),
		.query_flags = MAP_QUERY_OR_NEXT | reader->wanted_flags,
		.query_addr = reader->start,
		.name_size = sizeof(name),
		.name_addr = (uintptr_t)name,
	};
	struct shca_vma mapping = {};
	int err = (int)shca_sys(ioctl, fd, MAP_QUERY, &query);

	if (err)
		return err == -ENOENT ? 1 : err;
	mapping.start = query.start;
	mapping.end = query.end;
	mapping.offset = query.offset;
	mapping.prot = (int)(query.flags & MAP_QUERY_PROT);
	mapping.shared = query.flags & MAP_QUERY_SHARED;
	mapping.device = makedev(query.major, query.minor);
	mapping.inode = query.inode;
	return accept_mapping(reader, mapping, query.name_size ? name : "");
}

static int read_from(int fd, struct reader reader)
{
	/* For all from the very start, text is the quicker way. */
	int result = reader.start || reader.wanted_flags ? 0 : -ENOTTY;

	reader.list->count = 0;
	while (!result && reader.start < reader.end)
		result = query_next(fd, &reader);
	if (result < 0)
		result = shca_proc_each_line_of(fd, parse_line, &reader);
	return MIN(result, 0);
}

static int read_maps(struct reader reader)
{
	int fd = shca_private_fd_get(&kept);

	if (fd >= 0 && !read_from(fd, reader))
		return 0;
	/* The file ends with the thread that opened it. */
	shca_maps_forget();
	shca_maps_keep_open();
	fd = shca_private_fd_get(&kept);
	return fd < 0 ? -EMFILE : read_from(fd, reader);
}

int shca_maps_read(uintptr_t start, uintptr_t end, struct shca_vmas *list)
{
	return read_maps((struct reader){ .start = start, .end = end, .list = list });
}

int shca_maps_read_shared(uintptr_t start, uintptr_t end, struct shca_vmas *list)
{
	return read_maps((struct reader){ start, end, MAP_QUERY_SHARED, .list = list });
}

int shca_maps_visit_shared(uintptr_t start, uintptr_t end, shca_vma_visitor *visit, void *arg)
{
	static struct shca_vmas list;

	return read_maps(
		(struct reader){ start, end, MAP_QUERY_SHARED, &list, .visit = visit, .arg = arg });
}

int shca_maps_read_with_flags(struct shca_vmas *list)
{
	int fd = shca_sys_open(AT_FDCWD, SHCA_PROC "smaps", O_RDONLY);
	int err = fd < 0 ? fd : read_from(fd, (struct reader){ .end = UINTPTR_MAX, .list = list });

	shca_sys_close(fd);
	return err;
}

void shca_maps_keep_open(void)
{
	int fd = kept.id.device ? -1 : shca_sys_open(AT_FDCWD, SHCA_PROC "maps", O_RDONLY);

	if (fd >= 0)
		shca_private_fd_adopt(&kept, fd);
}

void shca_maps_forget(void)
{
	shca_private_fd_close(&kept);
}
