// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "drivers/hosted/transfer.h"

#include <sys/uio.h>

#include "drivers/hosted/sys.h"
#include "util/atomic.h"

/* The kernel puts no barrier between the parts of a write. Only x86 needs none. */
#ifdef __x86_64__
#define PARTS_LAND_IN_ORDER true
#else
#define PARTS_LAND_IN_ORDER false
#endif

static int transfer(long call, int file, uint64_t offset, char *data, size_t length, bool last)
{
	while (length) {
		/* The kernel finishes one part before it starts on the next. */
		size_t tail = last && length > 1;
		struct iovec parts[] = { { data, length - tail }, { data + length - tail, tail } };
		long done = shca_sys_result(syscall(call, file, parts, 1 + tail, offset, 0L));

		if (done == -EINTR)
			continue;
		if (done <= 0)
			return done ? -EFAULT : -ESRCH;
		data += done;
		offset += done;
		length -= done;
	}
	return 0;
}

int shca_transfer_read(int file, uint64_t offset, void *to, size_t length)
{
	return transfer(SYS_preadv, file, offset, to, length, false);
}

int shca_transfer_write(int file, uint64_t offset, const void *from, size_t length, bool last)
{
	char *data = (char *)from;
	int err;

	if (PARTS_LAND_IN_ORDER || !last || !length)
		return transfer(SYS_pwritev, file, offset, data, length, last);

	err = transfer(SYS_pwritev, file, offset, data, length - 1, false);
	shca_full_barrier();
	return err ?: transfer(SYS_pwritev, file, offset + length - 1, data + length - 1, 1, false);
}
