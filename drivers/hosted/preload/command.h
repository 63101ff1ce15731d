/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* write() on the device: the commands of the uverbs ABI. */
#ifndef SHCA_PRELOAD_COMMAND_H
#define SHCA_PRELOAD_COMMAND_H

#include "drivers/hosted/preload/device.h"

ssize_t shca_command_write(struct shca_file *file, const void *data, size_t size);

/* Lets go of what the context's objects held, once the context has ended. */
void shca_command_forget_objects(struct shca_device *device);

#endif
