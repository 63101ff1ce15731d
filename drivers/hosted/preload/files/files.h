/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* What Linux's RDMA files do: the devices in /dev/infiniband, and the descriptors for events. */
#ifndef SHCA_PRELOAD_FILES_H
#define SHCA_PRELOAD_FILES_H

#include <stdint.h>

#include "drivers/hosted/preload/client/client.h"

/* ---- uverbs.c ---- */

/* Returns a descriptor or a negative errno. */
int shca_device_open(int index, int flags);

/* After a change of user: tells the daemon, and closes the files of peers' memory. */
void shca_devices_show_credentials(void);

/* ---- command.c ---- */

ssize_t shca_command_write(struct shca_file *file, const void *data, size_t size);

/* Lets go of what the context's objects held, once the context has ended. */
void shca_command_forget_objects(struct shca_device *device);

/* ---- method.c ---- */

int shca_method_ioctl(struct shca_file *file, void *arg);

/* ---- mmap.c ---- */

/* Returns the address or a negative errno. */
long shca_uverbs_mmap(struct shca_file *file, const struct shca_mmap_args *args);

/* ---- events.c ---- */

/* They take the pipe that the daemon sent, or the errno in its place, and close it on failure. */
int shca_async_file_install(struct shca_device *device, int pipe);
int shca_channel_file_install(struct shca_device *device, int pipe, u32 handle);

/* Returns the handle of one of the context's channels, or -EBADF. */
int shca_channel_file_handle(struct shca_device *device, int fd);

/* ---- memlock.c ---- */

/* The limit on locked memory that the process has asked for. The daemon keeps the accounts. */

/* Gives bytes or SHCA_NO_MEMLOCK. If the variable is wrong, says so once and returns -EINVAL. */
int shca_memlock_limit(uint64_t *limit);

/* The error for a region that is too long whatever else exists, whose pages need not be touched. */
int shca_memlock_screen(uint64_t length);

/* ---- cm.c ---- */

/* Returns a descriptor or a negative errno. There is one such device, whatever the index. */
int shca_cm_file_open(int index, int flags);

/* ---- umad.c ---- */

/* They return a descriptor or a negative errno. */
int shca_umad_open(int index, int flags);
int shca_issm_open(int index, int flags);

#endif
