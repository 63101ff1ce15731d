/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* How peers and the daemon reach this process's memory without mapping it, and it theirs. */
#ifndef SHCA_PRELOAD_COPY_H
#define SHCA_PRELOAD_COPY_H

#include <stdbool.h>

#include "drivers/hosted/ipc/transfer.h"
#include "drivers/hosted/preload/client/client.h"
#include "kernel-abi/commands.h"

/* ---- own_memory.c ---- */

/* With signals blocked. Returns a new descriptor or a negative errno. */
int shca_own_memory_open(void);

/* Call these before the process may stop being dumpable, and before it may stop spawning. */
void shca_own_memory_keep_file(void);
void shca_own_memory_keep_copier(void);

/* ---- copier.c ---- */

/*
 * Starts a copier, as drivers/hosted/ipc/transfer.h describes. It ends when the socket that this
 * returns is closed everywhere. Fails with a negative errno. One caller at a time.
 */
int shca_copier_start(void);

/* ---- cookie.c ---- */

/* Makes the process's cookie at its first call. The caller holds off fork(). */
struct shca_mm_cookie shca_own_mm_cookie(void);

/* ---- peer_files.c ---- */

/*
 * A bounded cache of the descriptors through which a posting thread reaches a peer without the
 * daemon: the directory of completion channels' FIFOs, and processes' memory.
 */

/* The descriptor is to be checked with shca_private_fd_get() before each use. */
struct shca_peer_file {
	struct shca_private_fd fd;
	/* It starts with what the daemon sent beside the descriptor. */
	union {
		struct shca_process process;
		struct shca_waker waker;
	};
};

_Static_assert(sizeof(struct shca_waker) <= sizeof(struct shca_mm_cookie), "the longest reply");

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

/* ---- sandbox.c ---- */

/* Whether this thread can copy by process id, and live. It holds during the use of a peer file. */
bool shca_sandbox_spares_pid_copies(void);

/* ---- copy.c ---- */

/*
 * Makes the copies in order, up to the first that fails, and gives the number made. They all have
 * the first one's peer and direction. Returns -ENOENT if only the daemon can reach the peer.
 */
int shca_copy_with_peer(struct shca_device *device, const struct shca_copy_req *copies,
			size_t count, size_t *done);

#endif
