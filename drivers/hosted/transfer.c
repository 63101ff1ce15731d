// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "drivers/hosted/transfer.h"

#include <sys/uio.h>

#include "drivers/hosted/sys.h"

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
	return transfer(SYS_pwritev, file, offset, (char *)from, length, last);
}
