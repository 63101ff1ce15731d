/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * Which of the program's descriptors stand for the kernel's RDMA files. Each is a real socket or
 * pipe, known by its inode, so a number that was closed unseen and used again is recognised.
 *
 * Use the table with signals blocked, except through the functions that take no lock.
 */
#ifndef SHCA_PRELOAD_CORE_DESCRIPTOR_H
#define SHCA_PRELOAD_CORE_DESCRIPTOR_H

#include <stdbool.h>
#include <sys/stat.h>
#include <sys/types.h>

#include "util/table.h"

/* ---- signals.c ---- */

/*
 * A system call is not entered again by a signal handler, left by longjmp() or cancelled half way.
 * The code that stands in for one runs between these calls, which nest and hold off cancellation
 * too, to get the same promise.
 */
void shca_block_signals(void);
void shca_unblock_signals(void);

/* Waits for poll events. However long it takes, a signal that has no handler can end the wait. */
void shca_wait_for_fd(int fd, short events);

/* One step of a wait that no descriptor ends. */
void shca_pause_ms(long ms);

/* ---- private_fd.c ---- */

/*
 * Descriptors that the library keeps for itself. The program does not know of them, so it may
 * close one and get the number again for a file of its own. Check before each use.
 */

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

/* ---- descriptor.c ---- */

struct shca_file;

/* The arguments of mmap(), but for the descriptor. */
struct shca_mmap_args {
	void *addr;
	size_t length;
	int prot;
	int flags;
	off_t offset;
};

/* What "read" or "write" returns to be called again once the descriptor, a socket, is readable. */
#define SHCA_WAIT_AND_RETRY (-ERESTART)

/*
 * Operations return a negative errno on failure. One that is NULL is left to the real socket or
 * pipe. All but "verbs_ioctl", which is on the data path, are called with signals blocked.
 */
struct shca_file_ops {
	ssize_t (*read)(struct shca_file *file, void *data, size_t size);
	ssize_t (*write)(struct shca_file *file, const void *data, size_t size);
	/* For the numbers of RDMA_IOCTL_MAGIC, but that of "verbs_ioctl". */
	int (*ioctl)(struct shca_file *file, unsigned int number, void *arg);
	int (*verbs_ioctl)(struct shca_file *file, void *arg);
	long (*mmap)(struct shca_file *file, const struct shca_mmap_args *args);

	/*
	 * Without "read", one record of this size is taken from the real descriptor, or none at its
	 * end, and "translate" makes it what the program expects. It returns 0 to have it dropped.
	 */
	size_t record_size;
	ssize_t (*translate)(struct shca_file *file, void *record, size_t size);

	/* The last descriptor is about to be closed, or has been. */
	void (*close)(struct shca_file *file);
	/* The descriptor stands for the file until that has returned. */
	bool closes_in_place;
	void (*free)(struct shca_file *file);

	/* In a forked child, which has one thread and must not allocate, for each descriptor. */
	void (*forked)(struct shca_file *file, int fd);
};

struct shca_file {
	const struct shca_file_ops *ops;
	struct shca_file_id id;
	/* If it is a character device, what fstat() says of it. */
	mode_t mode;
	dev_t rdev;
	/* One of its descriptors. */
	int fd;
	unsigned int descriptors;
	bool closed; /* in place */
	unsigned int references;
};

/* Of struct shca_file pointers, by descriptor. Nothing is ever removed from it. */
extern struct shca_table shca_descriptors;

/* Takes no lock and makes no system call. Unless it gives NULL, the answer is only a guess. */
static inline struct shca_file *shca_descriptor_peek(int fd)
{
	struct shca_file **slot = shca_table_find(&shca_descriptors, fd);

	return slot ? shca_load_acquire(slot) : NULL;
}

/* Takes no lock. Gives NULL unless the descriptor stands for a file that has "translate". */
const struct shca_file_ops *shca_descriptor_record_ops(int fd);

/* Starts a file with one reference, the caller's. */
void shca_file_init(struct shca_file *file, const struct shca_file_ops *ops, int fd);
struct shca_file *shca_file_get(struct shca_file *file);
void shca_file_put(struct shca_file *file);

/* The descriptor takes a reference of its own. */
int shca_descriptor_install(int fd, struct shca_file *file);

/* Gives a reference, or NULL. */
struct shca_file *shca_descriptor_get(int fd);

/* The same, without the system call that notices a descriptor closed behind libc's back. */
struct shca_file *shca_descriptor_get_unchecked(int fd);

/* Gives a reference to the first file at or after *fd, which it updates, or NULL. */
struct shca_file *shca_descriptor_next(int *fd);

/* To be called before the descriptors in a range are really closed. */
void shca_descriptor_remove(unsigned int first, unsigned int last);

/* False in a child that shares its parent's memory, or that was made without fork handlers. */
bool shca_descriptors_are_own(void);

/* A short lock, which files may use for their own data too. */
void shca_descriptors_lock(void);
void shca_descriptors_unlock(void);

#endif
