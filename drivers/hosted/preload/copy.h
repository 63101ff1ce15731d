/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The posting thread's copies to and from a peer's memory. */
#ifndef SHCA_PRELOAD_COPY_H
#define SHCA_PRELOAD_COPY_H

#include "drivers/hosted/preload/device.h"
#include "kernel-abi/commands.h"

/*
 * Makes the copies in order, up to the first that fails, and gives the number made. They all have
 * the first one's peer and direction. Returns -ENOENT if only the daemon can reach the peer.
 */
int shca_copy_with_peer(struct shca_device *device, const struct shca_copy_req *copies,
			size_t count, size_t *done);

#endif
