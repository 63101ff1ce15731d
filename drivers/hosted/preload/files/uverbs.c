// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* An opening of /dev/infiniband/uverbsN. */
#include "drivers/hosted/preload/files/files.h"

#include <sys/resource.h>
#include <sys/socket.h>

#include "drivers/hosted/ipc/protocol.h"
#include "drivers/hosted/ipc/sys.h"
#include "drivers/hosted/preload/copy/copy.h"
#include "drivers/hosted/preload/core/descriptor.h"

#define QUEUE_FILE_SIZE (1ULL << 40)

static const struct shca_file_ops device_ops;

static void device_close(struct shca_file *file)
{
	struct shca_device *device = to_shca_device(file);
	const struct shca_message request = shca_message_of(SHCA_REQ_CLOSE, NULL, 0);

	shca_store(&device->closed, true);
	/* A child of fork() has its own copy of the records, but one of vfork() has not. */
	if (shca_device_call_retrying(device, &request) == -EACCES && !device->forked)
		return;
	shca_peer_files_forget(device);
	shca_command_forget_objects(device);
}

static void device_free(struct shca_file *file)
{
	shca_free(to_shca_device(file));
}

/* The daemon would never see the parent's death while a child kept the connection open. */
static void device_forked(struct shca_file *file, int fd)
{
	struct shca_device *device = to_shca_device(file);
	int flags = shca_sys(fcntl, fd, F_GETFD) == FD_CLOEXEC ? O_CLOEXEC : 0;
	int dead;

	if (device->forked) {
		if (!shca_file_id_matches(&file->id, fd))
			shca_sys(dup3, file->fd, fd, flags);
		return;
	}
	device->forked = true;
	/* First, so that there is a free number even at the limit. */
	shca_sys_close(fd);
	dead = (int)shca_sys(socket, AF_UNIX, SOCK_SEQPACKET | flags, 0);
	if (dead != fd) {
		shca_sys(dup3, dead, fd, flags);
		shca_sys_close(dead);
	}
	file->fd = fd;
	file->id = shca_file_id_of(fd);
}

static const struct shca_file_ops device_ops = {
	.write = shca_command_write,
	.verbs_ioctl = shca_method_ioctl,
	.mmap = shca_uverbs_mmap,
	.close = device_close,
	.free = device_free,
	.forked = device_forked,
};

/* Any request shows them. Descriptors that the process may still have are fetched again. */
void shca_devices_show_credentials(void)
{
	struct shca_file *file;
	int saved = errno;

	if (!shca_load(&shca_descriptors.count) || !shca_descriptors_are_own())
		return;
	shca_block_signals();
	for (int fd = 0; (file = shca_descriptor_next(&fd)); fd++) {
		if (file->ops == &device_ops && !shca_device_is_lost(to_shca_device(file)))
			shca_peer_files_forget(to_shca_device(file));
		shca_file_put(file);
	}
	shca_unblock_signals();
	errno = saved;
}

/* It takes no memory until it is used. */
static void extend_queue_file(int file)
{
	struct rlimit limit;

	if (file >= 0 && !getrlimit(RLIMIT_FSIZE, &limit))
		shca_sys(ftruncate, file, min_t(u64, limit.rlim_cur, QUEUE_FILE_SIZE));
	shca_sys_close(file);
}

static int introduce(struct shca_device *device)
{
	u64 space = 0;
	int err = shca_own_space(&space);
	struct shca_open opening = { .space = space,
				     .device = device->index,
				     .job = shca_attach_job(),
				     .cookie = shca_own_mm_cookie() };
	struct shca_message request = {
		.code = SHCA_REQ_OPEN,
		.parts = { { &opening, sizeof(opening) } },
		.fd = err ? err : shca_own_memory_open(),
	};
	struct shca_message reply = { .fd = -1 };

	if (request.fd < 0)
		return request.fd;
	err = (int)shca_device_call(device, &request, &reply);
	shca_sys_close(request.fd);
	extend_queue_file(reply.fd);
	return err;
}

/* open() gives the lowest free number, which the fabric's directory had while connecting. */
static int lower(int fd, int flags)
{
	int low = (int)shca_sys(fcntl, fd, F_DUPFD_CLOEXEC, 0L);

	if (low >= 0 && low < fd) {
		shca_sys_close(fd);
		fd = low;
	} else {
		shca_sys_close(low);
	}
	if (!(flags & O_CLOEXEC))
		shca_sys(fcntl, fd, F_SETFD, 0L);
	return fd;
}

static int open_device(int index, int flags)
{
	struct shca_device *device = shca_zalloc(sizeof(*device));
	int fd = device ? shca_attach_connect() : -ENOMEM;
	int err;

	if (fd < 0) {
		shca_free(device);
		return fd;
	}

	fd = lower(fd, flags);
	shca_file_init(&device->file, &device_ops, fd);
	device->index = index;
	device->pid = getpid();
	pthread_mutex_init(&device->call_lock, NULL);

	err = introduce(device);
	if (!err)
		err = shca_descriptor_install(fd, &device->file);
	shca_file_put(&device->file);
	if (err)
		shca_sys_close(fd);
	return err ? err : fd;
}

int shca_device_open(int index, int flags)
{
	int fd;

	shca_block_signals();
	fd = open_device(index, flags);

	shca_attach_note_error(fd);
	shca_unblock_signals();
	return fd;
}
