// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The libc functions that list a directory. Where the machine lists its PCI devices, the fabric's
 * follow them. The directory stays the machine's own, and is recognised only when it has been read
 * to its end, so it does not matter how the program has opened it.
 */
#include <dirent.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "drivers/hosted/preload/core/interpose.h"
#include "drivers/hosted/preload/libc/redirect.h"

typedef int entry_filter(const struct dirent *);
typedef int entry_order(const struct dirent **, const struct dirent **);

/* The fabric's entries for one stream. These are reused and never freed, and so need no lock. */
struct extra_entries {
	struct extra_entries *next;
	DIR *_Atomic stream;
	struct dirent **entries;
	int count;
	int position;
};

static struct extra_entries *_Atomic extras;

static int scan_fabric(const char *listing, struct dirent ***entries);

static struct extra_entries *find_extra(const DIR *stream)
{
	struct extra_entries *extra = extras;

	while (extra && extra->stream != stream)
		extra = extra->next;
	return extra;
}

static struct extra_entries *take_extra(DIR *stream)
{
	struct extra_entries *extra;

	while ((extra = find_extra(NULL)))
		if (atomic_compare_exchange_strong(&extra->stream, &(DIR *){ NULL }, stream))
			return extra;
	extra = calloc(1, sizeof(*extra));
	if (!extra)
		return NULL;
	extra->stream = stream;
	while (!atomic_compare_exchange_weak(&extras, &extra->next, extra))
		;
	return extra;
}

static void drop_extra(const DIR *stream)
{
	struct extra_entries *extra = stream ? find_extra(stream) : NULL;

	if (!extra)
		return;
	while (extra->count)
		free(extra->entries[--extra->count]);
	free(extra->entries);
	extra->stream = NULL;
}

/* For a stream that has ended. */
static struct dirent *read_extra(DIR *stream)
{
	struct extra_entries *extra = find_extra(stream);
	const char *listing = extra ? NULL : shca_pci_listing_at(dirfd(stream), "");
	int saved = errno;

	if (listing && (extra = take_extra(stream))) {
		extra->count = scan_fabric(listing, &extra->entries);
		extra->position = 0;
	}
	errno = saved;
	return extra && extra->position < extra->count ? extra->entries[extra->position++] : NULL;
}

SHCA_INTERPOSE(struct dirent *, readdir, (DIR * stream))
{
	return SHCA_NEXT(readdir)(stream) ?: read_extra(stream);
}

SHCA_INTERPOSE(int, readdir_r, (DIR * stream, struct dirent *entry, struct dirent **result))
{
	int err = SHCA_NEXT(readdir_r)(stream, entry, result);
	const struct dirent *more = err || *result ? NULL : read_extra(stream);

	if (more)
		*result = memcpy(entry, more, more->d_reclen);
	return err;
}

SHCA_INTERPOSE(void, rewinddir, (DIR * stream))
{
	drop_extra(stream);
	SHCA_NEXT(rewinddir)(stream);
}

SHCA_INTERPOSE(void, seekdir, (DIR * stream, long position))
{
	drop_extra(stream);
	SHCA_NEXT(seekdir)(stream, position);
}

SHCA_INTERPOSE(int, closedir, (DIR * stream))
{
	drop_extra(stream);
	return SHCA_NEXT(closedir)(stream);
}

/* Adds the fabric's entries to the machine's, and returns how many there are then. */
static int extend_scan(int dir, const char *path, struct dirent ***entries, int count,
		       entry_filter *filter, entry_order *order)
{
	const char *listing = count < 0 ? NULL : shca_pci_listing_at(dir, path);
	struct dirent **more = NULL, **all;
	int added = listing ? scan_fabric(listing, &more) : 0;

	all = added ? reallocarray(*entries, count + added, sizeof(struct dirent *)) : NULL;
	if (all)
		*entries = all;
	for (int i = 0; i < added; i++) {
		if (all && (!filter || filter(more[i])))
			all[count++] = more[i];
		else
			free(more[i]);
	}
	free(more);
	if (all && order)
		qsort(all, count, sizeof(struct dirent *), (comparison_fn_t)order);
	return count;
}

SHCA_INTERPOSE(int, scandirat,
	       (int dir, const char *path, struct dirent ***entries, entry_filter *filter,
		entry_order *order))
{
	int count = SHCA_NEXT(scandirat)(dir, SHCA_REDIRECT(dir, path), entries, filter, order);

	return extend_scan(dir, path, entries, count, filter, order);
}

SHCA_INTERPOSE(int, scandir,
	       (const char *path, struct dirent ***entries, entry_filter *filter,
		entry_order *order))
{
	int count = SHCA_NEXT(scandir)(SHCA_REDIRECT(AT_FDCWD, path), entries, filter, order);

	return extend_scan(AT_FDCWD, path, entries, count, filter, order);
}

static int is_ours(const struct dirent *entry)
{
	return shca_pci_component(entry->d_name) != NULL;
}

/* Without a fabric there are no entries. */
static int scan_fabric(const char *listing, struct dirent ***entries)
{
	char buffer[PATH_MAX];
	int saved = errno, count;

	*entries = NULL;
	count = SHCA_NEXT(scandirat)(AT_FDCWD, shca_in_fabric(listing, buffer), entries, is_ours,
				     alphasort);
	errno = saved;
	return count < 0 ? 0 : count;
}

/* On a 64-bit system, these are other names for the same functions. */
#define TWIN(name, twin)                                                                 \
	extern SHCA_EXPORT __typeof__(shca_wrap_##name) shca_wrap_##twin __asm__(#twin); \
	__typeof__(shca_wrap_##name) shca_wrap_##twin __attribute__((alias(#name)))

TWIN(readdir, readdir64);
TWIN(readdir_r, readdir64_r);
TWIN(scandir, scandir64);
TWIN(scandirat, scandirat64);
