// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The file belongs to root while the process is not dumpable, as after a change of user. Becoming
 * dumpable even for a moment would let the user's other processes in. So a process that is likely
 * to need the file opens it beforehand. Any other, such as its child, has a copier instead.
 */
#include "drivers/hosted/preload/copy/copy.h"

#include <pthread.h>

#include "drivers/hosted/ipc/sys.h"

#define OWN_MEMORY "/proc/thread-self/mem"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct shca_private_fd file, spare_copier;
/* Whose they are. */
static pid_t owner;

static void forget(void)
{
	shca_private_fd_close(&file);
	shca_private_fd_close(&spare_copier);
	owner = getpid();
}

/* A child may give up more than its parent has. */
static void in_child(void)
{
	pthread_mutex_init(&lock, NULL);
	forget();
}

__attribute__((constructor)) static void init(void)
{
	owner = getpid();
	pthread_atfork(NULL, NULL, in_child);
}

static int open_file(void)
{
	int kept = shca_private_fd_get(&file);

	return kept < 0 ? shca_sys_open(AT_FDCWD, OWN_MEMORY, O_RDWR) :
			  (int)shca_sys(fcntl, kept, F_DUPFD_CLOEXEC, 0L);
}

int shca_own_memory_open(void)
{
	int fd;

	pthread_mutex_lock(&lock);
	if (owner != getpid())
		forget();
	fd = open_file();
	if (fd == -EACCES) {
		fd = shca_private_fd_get(&spare_copier);
		spare_copier = (struct shca_private_fd){};
		if (fd < 0)
			fd = shca_copier_start();
	}
	pthread_mutex_unlock(&lock);
	return fd;
}

static int start_copier_if_needed(void)
{
	int fd = open_file();

	shca_sys_close(fd);
	return fd == -EACCES ? shca_copier_start() : -1;
}

/* A child that ran no fork handler may share our memory, or have the lock as a thread left it. */
static void keep(struct shca_private_fd *kept, int (*create)(void))
{
	int saved = errno, fd;

	if (!shca_attach_is_likely() || owner != getpid())
		return;
	shca_block_signals();
	pthread_mutex_lock(&lock);
	fd = shca_private_fd_get(kept) < 0 ? create() : -1;
	if (fd >= 0)
		shca_private_fd_adopt(kept, fd);
	pthread_mutex_unlock(&lock);
	shca_unblock_signals();
	errno = saved;
}

void shca_own_memory_keep_file(void)
{
	keep(&file, open_file);
}

void shca_own_memory_keep_copier(void)
{
	keep(&spare_copier, start_copier_if_needed);
}
