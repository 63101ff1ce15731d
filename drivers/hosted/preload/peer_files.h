/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * A bounded cache of the descriptors through which a posting thread reaches a peer without the
 * daemon: the directory of completion channels' FIFOs, and processes' memory.
 */
#ifndef SHCA_PRELOAD_PEER_FILES_H
#define SHCA_PRELOAD_PEER_FILES_H

#include "drivers/hosted/preload/device.h"
#include "drivers/hosted/protocol.h"
#include "drivers/hosted/transfer.h"

/* The descriptor is to be checked with shca_private_fd_get() before each use. */
struct shca_peer_file {
	struct shca_private_fd fd;
	/* It starts with what the daemon sent beside the descriptor. */
	union {
		struct shca_process process;
		struct shca_waker waker;
	};
};

_Static_assert(sizeof(struct shca_waker) <= sizeof(struct shca_landmark), "the longest reply");

/* Returns -ENOENT to have the descriptor fetched again, and -ESRCH to have it dropped. */
typedef int shca_peer_file_use(struct shca_peer_file *file, void *arg);

/*
 * Calls "use" with what the request "code" gives for "id", and returns its result, or -ENOENT if
 * no descriptor can be had.
 */
int shca_peer_files_use(struct shca_device *device, int code, u32 id, shca_peer_file_use *use,
			void *arg);

/* Returns once every use that has begun is over. */
void shca_peer_files_await_users(void);

/* Closes the context's descriptors. Those that it still needs are fetched again. */
void shca_peer_files_forget(const struct shca_device *device);

#endif
