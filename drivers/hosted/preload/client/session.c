// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "drivers/hosted/preload/client/session.h"

#include "drivers/hosted/preload/client/client.h"

#include "drivers/hosted/ipc/sys.h"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct shca_private_fd connection;
static unsigned int connections;

/* The daemon would never see the parent's death while a child kept the connection open. */
static void in_child(void)
{
	pthread_mutex_init(&lock, NULL);
	shca_private_fd_close(&connection);
}

__attribute__((constructor)) static void init(void)
{
	pthread_atfork(NULL, NULL, in_child);
}

void shca_session_lock(void)
{
	pthread_mutex_lock(&lock);
}

void shca_session_unlock(void)
{
	pthread_mutex_unlock(&lock);
}

ssize_t shca_session_call(const struct shca_session_file *file, const struct shca_message *request,
			  struct shca_message *reply)
{
	int fd = file->connection == connections ? shca_private_fd_get(&connection) : -1;
	ssize_t result;

	if (fd < 0)
		return -EIO;
	result = shca_client_exchange(fd, request, reply);
	if (result != -EPIPE || reply->code)
		return result;
	shca_attach_lost();
	return -EIO;
}

bool shca_session_is_own(const struct shca_session_file *file)
{
	return file->pid == getpid();
}

bool shca_session_is_readable(const struct shca_session_file *file)
{
	return shca_sys_poll(shca_load(&file->file.fd), POLLIN, 0);
}

/* The connection outlives its files, so a process that gives up root can still open more. */
static int connect_locked(void)
{
	int fd = shca_private_fd_get(&connection);

	if (fd >= 0 && !shca_sys_poll(fd, POLLIN, 0))
		return 0;
	shca_private_fd_close(&connection);
	connections++;
	fd = shca_attach_connect();
	if (fd >= 0)
		shca_private_fd_adopt(&connection, fd);

	return fd < 0 ? fd : 0;
}

/* Gives the file's socket in "fd", or a negative number if the process had no room for it. */
static int create(struct shca_session_file *file, const struct shca_message *request, int *fd)
{
	struct shca_message reply = { .parts = { { &file->handle, sizeof(file->handle) } } };
	ssize_t result;

	shca_session_lock();
	result = connect_locked();
	file->connection = connections;
	if (!result)
		result = shca_session_call(file, request, &reply);
	shca_session_unlock();
	file->pid = getpid();
	*fd = reply.fd;
	return result < 0 ? (int)result : 0;
}

int shca_session_open(struct shca_session_file *file, const struct shca_file_ops *ops,
		      const struct shca_message *request, int flags)
{
	int fd, err = create(file, request, &fd);

	if (err) {
		ops->free(&file->file);
		return err;
	}
	shca_file_init(&file->file, ops, fd);
	err = fd < 0 ? -EMFILE : shca_descriptor_install(fd, &file->file);
	if (err) {
		ops->close(&file->file);
		shca_sys_close(fd);
	} else {
		shca_sys(fcntl, fd, F_SETFD, (long)(flags & O_CLOEXEC ? FD_CLOEXEC : 0));
		shca_sys(fcntl, fd, F_SETFL, (long)(flags & O_NONBLOCK));
	}
	shca_file_put(&file->file);
	return err ? err : fd;
}
