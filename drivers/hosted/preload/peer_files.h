/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * A bounded cache of the descriptors through which a posting thread reaches a peer without the
 * daemon: completion channels' pipes, and processes' memory.
 */
#ifndef SHCA_PRELOAD_PEER_FILES_H
#define SHCA_PRELOAD_PEER_FILES_H

#include "drivers/hosted/preload/device.h"

/* "word" is what the daemon sent beside the descriptor. */
typedef int shca_peer_file_use(int fd, u64 word, const void *arg);

/*
 * Calls "use" with what the request "code" gives for "id", and returns its result, or -ENOENT if
 * no descriptor can be had.
 */
int shca_peer_files_use(struct shca_device *device, int code, u32 id, shca_peer_file_use *use,
			const void *arg);

/* Closes the context's descriptors. Those that it still needs are fetched again. */
void shca_peer_files_forget(const struct shca_device *device);

/* The same, after a last call for each that the request "code" gave. */
void shca_peer_files_last_use(const struct shca_device *device, int code, void (*use)(int fd));

#endif
