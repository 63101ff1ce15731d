/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The descriptors from which a program reads completion events and asynchronous events. */
#ifndef SHCA_PRELOAD_EVENT_FILE_H
#define SHCA_PRELOAD_EVENT_FILE_H

#include "drivers/hosted/preload/device.h"

/* They take the pipe that the daemon sent, or the errno in its place, and close it on failure. */
int shca_async_file_install(struct shca_device *device, int pipe);
int shca_channel_file_install(struct shca_device *device, int pipe, u32 handle);

/* Returns the handle of one of the context's channels, or -EBADF. */
int shca_channel_file_handle(struct shca_device *device, int fd);

#endif
