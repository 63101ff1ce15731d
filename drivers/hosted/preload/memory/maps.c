// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "drivers/hosted/preload/memory/maps.h"

#include <limits.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/param.h>
#include <sys/sysmacros.h>

#include "drivers/hosted/preload/memory/page_file.h"
#include "drivers/hosted/preload/memory/pool.h"
#include "drivers/hosted/preload/memory/proc.h"
#include "drivers/hosted/preload/memory/sys.h"
#include "util/base.h"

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
	struct shca_mappings *list;
	struct shca_mapping *current;
};

static const struct {
	char name[3];
	unsigned int flag;
	int advice;
} vm_flags[] = {
	{ "nr", SHCA_VM_NORESERVE, 0 },
	{ "dc", SHCA_VM_DONTFORK, MADV_DONTFORK },
	{ "dd", SHCA_VM_DONTDUMP, MADV_DONTDUMP },
	{ "hg", SHCA_VM_HUGEPAGE, MADV_HUGEPAGE },
	{ "nh", SHCA_VM_NOHUGEPAGE, MADV_NOHUGEPAGE },
	{ "sr", SHCA_VM_SEQUENTIAL, MADV_SEQUENTIAL },
	{ "rr", SHCA_VM_RANDOM, MADV_RANDOM },
	{ "lo", SHCA_VM_LOCKED, 0 },
	{ "gd", SHCA_VM_GROWSDOWN, 0 },
};

/* These repeat the protection and the kind, or are the kernel's own bookkeeping. */
static const char plain_vm_flags[] = "rd wr ex sh mr mw me ms ac sd mg";

void shca_maps_advise(uintptr_t start, size_t length, unsigned int flags)
{
	for (size_t i = 0; i < ARRAY_SIZE(vm_flags); i++)
		if ((flags & vm_flags[i].flag) && vm_flags[i].advice)
			shca_sys(madvise, start, length, vm_flags[i].advice);
}

static unsigned int parse_flag(const char *name)
{
	for (size_t i = 0; i < ARRAY_SIZE(vm_flags); i++)
		if (!memcmp(name, vm_flags[i].name, 2))
			return vm_flags[i].flag;
	return memmem(plain_vm_flags, sizeof(plain_vm_flags), name, 2) ? 0 : SHCA_VM_UNKNOWN;
}

int shca_mappings_add(struct shca_mappings *list, const struct shca_mapping *mapping)
{
	if (list->count == list->capacity) {
		size_t capacity = MAX(2 * list->capacity, 16);
		struct shca_mapping *at = shca_memory_alloc(capacity * sizeof(*at));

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

static enum shca_mapping_kind classify(const char *name, bool shared, dev_t device, ino_t inode)
{
	if (shca_proc_starts_with(name, "/[aio]") || !strcmp(name, "anon_inode:[io_uring]"))
		return SHCA_MAPPING_IO_RING;
	if (shared)
		return shca_page_file_is(device, inode) ? SHCA_MAPPING_SHARED : SHCA_MAPPING_OTHER;
	/* By name, since a child inherits these from its parent's file. */
	if (!strcmp(name, "/memfd:" SHCA_PAGE_FILE_NAME " (deleted)"))
		return SHCA_MAPPING_FORMER;
	if (!strcmp(name, "[heap]"))
		return SHCA_MAPPING_HEAP;
	if (!strcmp(name, "[stack]"))
		return SHCA_MAPPING_MAIN_STACK;
	return *name || inode ? SHCA_MAPPING_OTHER : SHCA_MAPPING_ANONYMOUS;
}

/* Returns 1 once the mapping lies beyond the range. */
static int accept_mapping(struct reader *reader, struct shca_mapping mapping)
{
	int err;

	reader->current = NULL;
	if (mapping.start >= reader->end || reader->start >= reader->end)
		return 1;
	if (mapping.end <= reader->start)
		return 0;
	if (mapping.start < reader->start) {
		mapping.offset += reader->start - mapping.start;
		mapping.start = reader->start;
	}
	mapping.end = MIN(mapping.end, reader->end);
	err = shca_mappings_add(reader->list, &mapping);
	if (err)
		return err;
	reader->current = &reader->list->at[reader->list->count - 1];
	/* A mapping that another thread changes can be reported twice. */
	reader->start = mapping.end;
	return 0;
}

/* "START-END rwxp OFFSET MAJOR:MINOR INODE   NAME" */
static int parse_heading(struct reader *reader, const char *line)
{
	struct shca_mapping mapping = {};
	unsigned long major, minor, inode;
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
	inode = strtoul(at, &at, 10);
	mapping.kind =
		classify(at + strspn(at, " "), access[3] == 's', makedev(major, minor), inode);
	return accept_mapping(reader, mapping);
}

static int parse_line(const char *line, void *arg)
{
	struct reader *reader = arg;
	const char *value;

	if (*line < 'A' || *line > 'Z')
		return parse_heading(reader, line);
	value = strchr(line, ' ');
	if (!reader->current || !value)
		return 0;
	if (shca_proc_starts_with(line, "ProtectionKey:") && strtol(value, NULL, 10))
		reader->current->flags |= SHCA_VM_UNKNOWN;
	if (shca_proc_starts_with(line, "VmFlags:"))
		for (; strnlen(value, 3) == 3; value += 3)
			reader->current->flags |= parse_flag(value + 1);
	return 0;
}

static int read_text(const char *path, uintptr_t start, uintptr_t end, struct shca_mappings *list)
{
	struct reader reader = { .start = start, .end = end, .list = list };
	int result;

	list->count = 0;
	result = shca_proc_each_line(path, parse_line, &reader);
	return MIN(result, 0);
}

static int query_next(int fd, struct reader *reader)
{
	static char name[PATH_MAX];
	struct map_query query = {
		.size = sizeof(query),
		.query_flags = MAP_QUERY_OR_NEXT,
		.query_addr = reader->start,
		.name_size = sizeof(name),
		.name_addr = (uintptr_t)name,
	};
	struct shca_mapping mapping = {};
	int err = (int)shca_sys(ioctl, fd, MAP_QUERY, &query);

	if (err)
		return err == -ENOENT ? 1 : err;
	mapping.start = query.start;
	mapping.end = query.end;
	mapping.offset = query.offset;
	mapping.prot = (int)(query.flags & MAP_QUERY_PROT);
	mapping.kind = classify(query.name_size ? name : "", query.flags & MAP_QUERY_SHARED,
				makedev(query.major, query.minor), query.inode);
	return accept_mapping(reader, mapping);
}

static int read_by_query(uintptr_t start, uintptr_t end, struct shca_mappings *list)
{
	struct reader reader = { .start = start, .end = end, .list = list };
	int fd = shca_sys_open(AT_FDCWD, SHCA_PROC "maps", O_RDONLY), result = 0;

	if (fd < 0)
		return fd;
	list->count = 0;
	while (!result && reader.start < end)
		result = query_next(fd, &reader);
	shca_sys_close(fd);
	return MIN(result, 0);
}

int shca_maps_read(uintptr_t start, uintptr_t end, struct shca_mappings *list)
{
	/* From the very start, text is the quicker way. */
	if (start && !read_by_query(start, end, list))
		return 0;
	return read_text(SHCA_PROC "maps", start, end, list);
}

int shca_maps_read_flags(uintptr_t start, uintptr_t end, struct shca_mappings *list)
{
	return read_text(SHCA_PROC "smaps", start, end, list);
}
