// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The requests of one verbs context. */
#include "drivers/hosted/preload/client/client.h"

#include "drivers/hosted/ipc/protocol.h"

#define MAX_PAUSE_MS 16

static ssize_t call(struct shca_device *device, const struct shca_message *request,
		    struct shca_message *reply)
{
	int connection = shca_load(&device->file.fd);
	ssize_t result;

	if (device->forked || device->pid != getpid())
		return -EACCES;
	if (!shca_file_id_matches(&device->file.id, connection))
		return -EBADF;
	if (!reply)
		return shca_client_exchange(connection, request, NULL);
	pthread_mutex_lock(&device->call_lock);
	result = shca_client_exchange(connection, request, reply);
	pthread_mutex_unlock(&device->call_lock);
	return result;
}

ssize_t shca_device_call(struct shca_device *device, const struct shca_message *request,
			 struct shca_message *reply)
{
	ssize_t result = call(device, request, reply);

	if (result != -EPIPE || (reply && reply->code))
		return result;
	shca_attach_lost();
	return -EIO;
}

/*
 * One system call needs no shelter from signals, and the daemon ignores what a child sends. What
 * follows a failure may wait, or take a lock.
 */
int shca_device_notify(struct shca_device *device, const struct shca_message *request)
{
	int err, connection = shca_load(&device->file.fd);

	if (shca_file_id_matches(&device->file.id, connection) &&
	    !shca_message_send(connection, request))
		return 0;
	shca_block_signals();
	err = (int)shca_device_call(device, request, NULL);
	shca_unblock_signals();
	return err;
}

/* A dying daemon's descriptors close one by one, so only a request tells. This one is refused. */
bool shca_device_is_lost(struct shca_device *device)
{
	const struct shca_message request = { .code = SHCA_REQ_CLOSE_CHANNEL, .fd = -1 };
	struct shca_message reply = {};

	return !shca_load(&device->closed) && call(device, &request, &reply) == -EPIPE;
}

int shca_device_ask(struct shca_device *device, int code, const void *data, size_t size)
{
	const struct shca_message request = shca_message_of(code, data, size);
	struct shca_message reply = {};

	return (int)shca_device_call(device, &request, &reply);
}

int shca_device_call_retrying(struct shca_device *device, const struct shca_message *request)
{
	for (long pause = 0;; pause = min_t(long, 2 * pause + 1, MAX_PAUSE_MS)) {
		struct shca_message reply = {};
		int err = (int)call(device, request, &reply);

		if (err != -EAGAIN)
			return err;
		shca_pause_ms(pause);
	}
}
