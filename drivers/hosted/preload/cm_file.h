/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* An opening of /dev/infiniband/rdma_cm: one event channel of the daemon's connection manager. */
#ifndef SHCA_PRELOAD_CM_FILE_H
#define SHCA_PRELOAD_CM_FILE_H

#include <sys/stat.h>

/* Returns a descriptor or a negative errno. There is one such device, whatever the index. */
int shca_cm_file_open(int index, int flags);

/* Makes a file's status that of the character device. */
void shca_cm_file_stat(int index, struct stat *st);

#endif
