/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * Descriptors that the library keeps for itself. The program does not know of them, so it may
 * close one and get the number again for a file of its own. Check before each use.
 */
#ifndef SHCA_PRELOAD_PRIVATE_FD_H
#define SHCA_PRELOAD_PRIVATE_FD_H

#include <stdbool.h>
#include <sys/types.h>

struct shca_file_id {
	dev_t device;
	ino_t inode;
};

/* All zeroes is an empty one. */
struct shca_private_fd {
	struct shca_file_id id;
	int fd;
};

struct shca_file_id shca_file_id_of(int fd);
bool shca_file_id_matches(const struct shca_file_id *id, int fd);

/* Takes over "fd", and moves it above the numbers that the program is likely to use. */
void shca_private_fd_adopt(struct shca_private_fd *private, int fd);
/* Returns the descriptor, or -1 if it is gone. */
int shca_private_fd_get(const struct shca_private_fd *private);
void shca_private_fd_close(struct shca_private_fd *private);

#endif
