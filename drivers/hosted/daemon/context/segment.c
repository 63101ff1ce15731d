// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* A context's segments are consecutive ranges of one file in memory. */
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "drivers/common/core/backend.h"
#include "drivers/hosted/daemon/context/ufile.h"

/* Below this, faulting the pages in again costs more than they are worth. */
#define MIN_HOLE 16384

/* Nobody can shrink it, and so make the daemon or a peer fault. */
static int create_file(void)
{
	int file = memfd_create("softhca-queues", MFD_CLOEXEC | MFD_ALLOW_SEALING);

	if (file >= 0 && fcntl(file, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_SEAL)) {
		close(file);
		return -1;
	}
	return file;
}

int shca_ufile_lend_segment_file(struct shca_ufile *ufile)
{
	struct rlimit limit;

	if (!getrlimit(RLIMIT_FSIZE, &limit) && limit.rlim_cur != RLIM_INFINITY)
		ufile->segment_file = create_file();
	return ufile->segment_file;
}

static bool extend(int file, u64 size)
{
	struct stat st;

	return !fstat(file, &st) && ((u64)st.st_size >= size || !ftruncate(file, (off_t)size));
}

int shca_backend_create_segment(struct shca_context *context, struct shca_segment *segment)
{
	struct shca_ufile *ufile = context->backend_data;
	void *base;

	if (ufile->segment_file < 0)
		ufile->segment_file = create_file();
	if (ufile->segment_file < 0 || !extend(ufile->segment_file, segment->start + segment->size))
		return -ENOMEM;
	base = mmap(NULL, segment->size, PROT_READ | PROT_WRITE, MAP_SHARED, ufile->segment_file,
		    (off_t)segment->start);
	if (base == MAP_FAILED)
		return -ENOMEM;
	segment->base = base;
	return 0;
}

void shca_backend_destroy_segment(struct shca_context *context, struct shca_segment *segment)
{
	munmap(segment->base, segment->size);
}

void shca_backend_clear_segment(struct shca_context *context, struct shca_segment *segment,
				u32 offset, u32 length)
{
	const struct shca_ufile *ufile = context->backend_data;

	if (length < MIN_HOLE ||
	    fallocate(ufile->segment_file, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE,
		      (off_t)(segment->start + offset), length))
		memset((char *)segment->base + offset, 0, length);
}
