/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* An opening of /dev/infiniband/umadN, for management datagrams, or of issmN, by a manager. */
#ifndef SHCA_PRELOAD_UMAD_FILE_H
#define SHCA_PRELOAD_UMAD_FILE_H

#include <sys/stat.h>

/* They return a descriptor or a negative errno. */
int shca_umad_open(int index, int flags);
int shca_issm_open(int index, int flags);

/* They make a file's status that of the character device. */
void shca_umad_stat(int index, struct stat *st);
void shca_issm_stat(int index, struct stat *st);

#endif
