// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The one memfd that holds a process's moved pages. */
#include "drivers/hosted/preload/memory/base.h"

#include <sys/param.h>
#include <sys/resource.h>

#include "drivers/hosted/preload/core/descriptor.h"
#include "drivers/hosted/preload/memory/sys.h"

static struct shca_private_fd file;

/* Reads false in any child, even one made by a raw clone() that ran no handler. */
static bool *is_creator;

static bool *mark_creator(void)
{
	uintptr_t page = shca_sys_anonymous(0, shca_page_size(), SHCA_PROT_RW, 0);

	if (!page)
		return NULL;
	if (shca_sys(madvise, page, shca_page_size(), MADV_WIPEONFORK)) {
		shca_sys(munmap, page, shca_page_size());
		return NULL;
	}
	*(bool *)page = true;
	return (bool *)page;
}

static void create(void)
{
	int fd = (int)shca_sys(memfd_create, SHCA_PAGE_FILE_NAME, MFD_CLOEXEC | MFD_ALLOW_SEALING);

	if (fd < 0)
		return;
	shca_private_fd_adopt(&file, fd);
	if (!shca_sys(ftruncate, file.fd, SHCA_PAGE_FILE_SIZE) &&
	    !shca_sys(fcntl, file.fd, F_ADD_SEALS,
		      (long)(F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL)))
		is_creator = mark_creator();
	if (!is_creator)
		shca_private_fd_close(&file);
}

static int is_strict(const char *line, void *arg)
{
	return *line == '2';
}

bool shca_page_file_prepare(void)
{
	struct rlimit limit;

	/* Passing this limit raises SIGXFSZ, however sparse the file is. */
	if (getrlimit(RLIMIT_FSIZE, &limit) || limit.rlim_cur < SHCA_PAGE_FILE_SIZE)
		return false;
	/* Strict accounting would charge each page twice, and can refuse it its way back. */
	if (shca_proc_each_line("/proc/sys/vm/overcommit_memory", is_strict, NULL))
		return false;
	if (!is_creator)
		create();
	return shca_page_file() >= 0;
}

bool shca_page_file_is(dev_t device, ino_t inode)
{
	return is_creator && device == file.id.device && inode == file.id.inode;
}

int shca_page_file(void)
{
	return is_creator && *is_creator ? shca_private_fd_get(&file) : -1;
}

void shca_page_file_punch(uint64_t offset, uint64_t length)
{
	int fd = shca_page_file();

	if (fd >= 0)
		shca_sys(fallocate, fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, offset, length);
}

void shca_page_file_forget(void)
{
	shca_private_fd_close(&file);
	if (is_creator)
		shca_sys(munmap, is_creator, shca_page_size());
	is_creator = NULL;
}
