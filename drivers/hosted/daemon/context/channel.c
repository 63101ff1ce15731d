// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "drivers/hosted/daemon/context/channel.h"

#include <event2/buffer.h>
#include <event2/util.h>
#include <limits.h>
#include <rdma/ib_user_verbs.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#include "drivers/hosted/ipc/sys.h"

/* A process that never reads its events must not exhaust the daemon's memory. */
#define MAX_OVERFLOW (64UL << 20)

#define FIFO_DIR "channels"
#define FIFO_PATH_SIZE (sizeof(FIFO_DIR) + SHCA_WAKER_NAME_SIZE)

static void flush(struct shca_channel *channel)
{
	size_t length;

	/* Up to PIPE_BUF, a write is all or nothing, so records stay whole. */
	while ((length = min_t(size_t, evbuffer_get_length(channel->overflow), PIPE_BUF))) {
		const void *records = evbuffer_pullup(channel->overflow, (ssize_t)length);

		if (write(channel->pipe, records, length) < 0) {
			event_add(channel->has_room, NULL);
			return;
		}
		evbuffer_drain(channel->overflow, length);
	}
}

static void on_room(evutil_socket_t fd, short what, void *channel)
{
	flush(channel);
}

void shca_channel_post(struct shca_channel *channel, const void *record)
{
	if (evbuffer_get_length(channel->overflow) < MAX_OVERFLOW)
		evbuffer_add(channel->overflow, record, channel->record_size);
	flush(channel);
}

/* Moves what the pipe holds to the front of the overflow. */
static void take_back(struct shca_channel *channel)
{
	bool is_socket = channel->far_end >= 0;
	ssize_t length;
	void *records;
	int unread;

	if (ioctl(is_socket ? channel->far_end : channel->pipe, FIONREAD, &unread) || !unread)
		return;
	records = malloc(unread);
	if (!records)
		return;
	length = is_socket ? recv(channel->far_end, records, unread, MSG_DONTWAIT) :
			     read(channel->pipe, records, unread);
	if (length > 0)
		evbuffer_prepend(channel->overflow, records,
				 length - length % channel->record_size);
	free(records);
}

void shca_channel_purge(struct shca_channel *channel, u64 id)
{
	u64 record[2];

	take_back(channel);
	for (size_t left = evbuffer_get_length(channel->overflow) / channel->record_size; left;
	     left--) {
		evbuffer_remove(channel->overflow, record, channel->record_size);
		if (record[0] != id)
			evbuffer_add(channel->overflow, record, channel->record_size);
	}
	flush(channel);
}

static const char *fifo_path(const struct shca_channel *channel, char path[FIFO_PATH_SIZE])
{
	snprintf(path, FIFO_PATH_SIZE, FIFO_DIR "/%s", channel->name);
	return path;
}

/*
 * Whoever was given the directory and the name may open it, even after a change of user. Nobody
 * else can reach the one, or guess the other.
 */
static int make_fifo(struct shca_channel *channel)
{
	char path[FIFO_PATH_SIZE];
	u64 random;

	if (!mkdirat(channel->state, FIFO_DIR, S_IRWXU))
		fchmodat(channel->state, FIFO_DIR, S_IRWXU | S_IXGRP | S_IXOTH, 0);
	evutil_secure_rng_get_bytes(&random, sizeof(random));
	snprintf(channel->name, sizeof(channel->name), "%015llx", random >> 4);
	if (!mkfifoat(channel->state, fifo_path(channel, path), S_IRUSR | S_IWUSR))
		return fchmodat(channel->state, path, DEFFILEMODE, 0) ? -errno : 0;
	channel->name[0] = '\0';
	return -errno;
}

/* The reader's description is its own, so it alone decides whether its reads block. */
static int open_fifo(struct shca_channel *channel, int *reader)
{
	char path[FIFO_PATH_SIZE];
	int both, err = make_fifo(channel);

	if (err)
		return err;
	both = shca_sys_open(channel->state, fifo_path(channel, path), O_RDWR | O_NONBLOCK);
	if (both < 0)
		return both;
	*reader = shca_sys_open(channel->state, path, O_RDONLY | O_NOATIME);
	if (*reader >= 0)
		return both;
	close(both);
	return *reader;
}

int shca_channel_open_directory(const struct shca_channel *channel)
{
	return shca_sys_open(channel->state, FIFO_DIR, O_PATH | O_DIRECTORY);
}

static int open_socket(int *reader, int *far_end)
{
	int ends[2];

	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends))
		return -errno;
	*far_end = ends[1];
	*reader = fcntl(ends[1], F_DUPFD_CLOEXEC, 0);
	if (*reader >= 0 && !evutil_make_socket_nonblocking(ends[0]))
		return ends[0];
	close(ends[0]);
	return -EMFILE;
}

int shca_channel_create(struct event_base *base, int state, enum shca_channel_kind kind,
			struct shca_channel **result, int *reader)
{
	struct shca_channel *channel = shca_zalloc(sizeof(*channel));
	int err, end = -1;

	if (!channel)
		return -ENOMEM;
	channel->references = 1;
	channel->far_end = -1;
	channel->state = state;
	if (kind == SHCA_CHANNEL_ASYNC) {
		channel->record_size = sizeof(struct ib_uverbs_async_event_desc);
		channel->pipe = open_socket(&end, &channel->far_end);
	} else {
		channel->record_size = sizeof(struct ib_uverbs_comp_event_desc);
		channel->pipe = open_fifo(channel, &end);
	}
	channel->overflow = evbuffer_new();
	channel->has_room = event_new(base, channel->pipe, EV_WRITE, on_room, channel);
	if (channel->pipe < 0 || !channel->overflow || !channel->has_room) {
		/* EMFILE would point at the client's own limit. */
		err = channel->pipe == -EMFILE || channel->pipe == -ENFILE ? -ENFILE : -ENOMEM;
		shca_sys_close(end);
		shca_channel_put(channel);
		return err;
	}
	*result = channel;
	*reader = end;
	return 0;
}

struct shca_channel *shca_channel_get(struct shca_channel *channel)
{
	if (channel)
		channel->references++;
	return channel;
}

void shca_channel_put(struct shca_channel *channel)
{
	char path[FIFO_PATH_SIZE];

	if (!channel || --channel->references)
		return;
	if (*channel->name)
		unlinkat(channel->state, fifo_path(channel, path), 0);
	if (channel->has_room)
		event_free(channel->has_room);
	if (channel->overflow)
		evbuffer_free(channel->overflow);
	shca_sys_close(channel->pipe);
	shca_sys_close(channel->far_end);
	shca_free(channel);
}
