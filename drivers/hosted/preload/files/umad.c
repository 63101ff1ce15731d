// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Only the kernel touches the program's buffers, so a bad one gives EFAULT. */
#include "drivers/hosted/preload/files/files.h"

#include <pthread.h>
#include <rdma/ib_user_mad.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#include "drivers/hosted/ipc/protocol.h"
#include "drivers/hosted/ipc/sys.h"
#include "drivers/hosted/preload/client/session.h"

/* Needs the lock. */
static ssize_t call(struct shca_file *file, int code, struct shca_umad_call head, struct iovec body,
		    struct shca_message reply)
{
	const struct shca_session_file *base = to_shca_session_file(file);
	const struct shca_message request = {
		.code = code,
		.parts = { { &head, sizeof(head) }, body },
		.fd = -1,
	};

	head.handle = base->handle;
	return shca_session_is_own(base) ? shca_session_call(base, &request, &reply) : -EACCES;
}

static struct iovec piece_of(const void *data, size_t size, size_t offset)
{
	return (struct iovec){ (char *)data + offset,
			       min_t(size_t, size - offset, SHCA_UMAD_MAX_PIECE) };
}

static struct shca_message reply_into(struct shca_umad_result *outcome, struct iovec body)
{
	return (struct shca_message){ .parts = { { outcome, sizeof(*outcome) }, body } };
}

static ssize_t umad_write(struct shca_file *file, const void *data, size_t size)
{
	struct shca_umad_call head = { .argument = size };
	ssize_t err;

	if (size > SHCA_UMAD_MAX_SIZE)
		return -ENOMEM;
	shca_session_lock();
	do {
		err = call(file, SHCA_REQ_UMAD_WRITE, head, piece_of(data, size, head.offset),
			   (struct shca_message){});
		head.offset += SHCA_UMAD_MAX_PIECE;
	} while (!err && head.offset < size);
	shca_session_unlock();
	return err ? err : (ssize_t)size;
}

static ssize_t umad_read(struct shca_file *file, void *data, size_t size)
{
	struct shca_umad_call head = { .argument = min_t(size_t, size, SHCA_UMAD_MAX_SIZE) };
	struct shca_umad_result outcome = {};
	ssize_t length;

	shca_session_lock();
	do {
		length = call(file, SHCA_REQ_UMAD_READ, head, (struct iovec){},
			      reply_into(&outcome, piece_of(data, size, head.offset)));
		head.offset += SHCA_UMAD_MAX_PIECE;
	} while (length >= 0 && head.offset < outcome.size);
	shca_session_unlock();
	if (length == -EAGAIN)
		return SHCA_WAIT_AND_RETRY;
	return length < 0 ? length : outcome.result;
}

/* The size in these numbers is that of the argument, which the daemon may change. */
static int umad_ioctl(struct shca_file *file, unsigned int number, void *argument)
{
	const struct iovec body = { argument, _IOC_SIZE(number) };
	struct shca_umad_result outcome = {};
	ssize_t length;

	shca_session_lock();
	length = call(file, SHCA_REQ_UMAD_IOCTL, (struct shca_umad_call){ .argument = number },
		      body, reply_into(&outcome, body));
	shca_session_unlock();
	return length < 0 ? (int)length : outcome.result;
}

static void umad_close(struct shca_file *file)
{
	if (!shca_session_is_own(to_shca_session_file(file)))
		return;
	shca_session_lock();
	call(file, SHCA_REQ_UMAD_CLOSE, (struct shca_umad_call){}, (struct iovec){},
	     (struct shca_message){});
	shca_session_unlock();
}

static void umad_free(struct shca_file *file)
{
	shca_free(to_shca_session_file(file));
}

/* The daemon refuses all but closing to an issm file. */
static const struct shca_file_ops umad_ops = {
	.read = umad_read,
	.write = umad_write,
	.ioctl = umad_ioctl,
	.close = umad_close,
	.free = umad_free,
};

static int open_file(struct shca_umad_open opening, int flags)
{
	const struct shca_message request =
		shca_message_of(SHCA_REQ_UMAD_OPEN, &opening, sizeof(opening));
	struct shca_session_file *umad;
	int fd = -ENOMEM;

	shca_block_signals();
	umad = shca_zalloc(sizeof(*umad));
	if (umad)
		fd = shca_session_open(umad, &umad_ops, &request, flags);
	shca_attach_note_error(fd);
	shca_unblock_signals();
	return fd;
}

int shca_umad_open(int index, int flags)
{
	return open_file((struct shca_umad_open){ .device = index }, flags);
}

static void give_up(void *descriptor)
{
	int fd = *(int *)descriptor;

	shca_block_signals();
	shca_descriptor_remove(fd, fd);
	shca_sys_close(fd);
	shca_unblock_signals();
}

/* Signals are not blocked here, so that it can be interrupted or cancelled. */
static int await_turn(int descriptor)
{
	/* pthread_cleanup_push() is a setjmp(). */
	volatile int fd = descriptor;
	ssize_t result;
	char byte;

	pthread_cleanup_push(give_up, (void *)&fd);
	result = shca_sys_result(recv(fd, &byte, 1, MSG_PEEK));
	pthread_cleanup_pop(result <= 0);
	return result > 0 ? fd : (int)result ?: -EIO;
}

int shca_issm_open(int index, int flags)
{
	bool waits = !(flags & O_NONBLOCK);
	int fd = open_file(
		(struct shca_umad_open){ .device = index, .is_issm = true, .waits = waits }, flags);

	return fd >= 0 && waits ? await_turn(fd) : fd;
}
