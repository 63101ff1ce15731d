// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "drivers/hosted/ipc/transfer.h"

#include <sys/param.h>
#include <sys/socket.h>

#include "drivers/hosted/ipc/sys.h"

/* Fits any socket's buffer. */
#define MAX_PIECE 65536
/* The one wait of the daemon's for a process. A copier that misses it is never asked again. */
#define ANSWER_TIMEOUT_MS 5000

bool shca_is_copier(int file)
{
	struct stat st;

	return !shca_sys(fstat, file, &st) && S_ISSOCK(st.st_mode);
}

static bool put(int copier, const void *data, size_t size)
{
	return shca_sys(sendto, copier, data, size, MSG_DONTWAIT | MSG_NOSIGNAL, NULL, 0) > 0;
}

static bool get(int copier, void *data, size_t size)
{
	while (shca_sys_poll(copier, POLLIN, ANSWER_TIMEOUT_MS) == -EINTR)
		;
	return shca_sys(recvfrom, copier, data, size, MSG_DONTWAIT, NULL, NULL) > 0;
}

long shca_copier_transfer(int copier, bool reads, void *data, size_t length, uint64_t addr)
{
	const struct shca_copier_request request = { addr, MIN(length, MAX_PIECE), reads };
	long result = 0;

	if (put(copier, &request, sizeof(request)) &&
	    (reads ? get(copier, data, request.length) : put(copier, data, request.length)) &&
	    get(copier, &result, sizeof(result)))
		return result == request.length ? result : -EFAULT;
	shca_sys(shutdown, copier, SHUT_RDWR);
	return 0;
}
