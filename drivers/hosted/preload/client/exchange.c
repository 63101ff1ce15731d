// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Sends a request, and waits for its reply. */
#include "drivers/hosted/preload/client/client.h"

#include <poll.h>

#define WATCH_NS (40 * SHCA_MICROSECOND)
#define MAX_UNWATCHED 255

static int send_request(int connection, const struct shca_message *request)
{
	int err;

	while ((err = shca_message_send(connection, request)) == -EAGAIN)
		shca_wait_for_fd(connection, POLLOUT);
	return err;
}

/*
 * A daemon with a core to itself answers sooner than a sleeping core wakes. One without is only
 * kept waiting by this, so each failure doubles the number of replies that are not watched for.
 */
static ssize_t watch_for_reply(int connection, struct shca_message *reply)
{
	static __thread __attribute__((tls_model("initial-exec"))) unsigned int penalty, to_skip;
	u64 deadline = shca_clock_ns() + WATCH_NS;
	ssize_t length;

	if (to_skip) {
		to_skip--;
		return -EAGAIN;
	}
	do
		length = shca_message_receive(connection, reply);
	while (length == -EAGAIN && shca_clock_ns() < deadline);
	if (length == -EAGAIN)
		to_skip = penalty = min_t(unsigned int, 2 * penalty + 1, MAX_UNWATCHED);
	else
		penalty /= 2;
	return length;
}

ssize_t shca_client_exchange(int connection, const struct shca_message *request,
			     struct shca_message *reply)
{
	ssize_t length = send_request(connection, request);

	if (length || !reply)
		return length;
	length = watch_for_reply(connection, reply);
	while (length == -EAGAIN) {
		shca_wait_for_fd(connection, POLLIN);
		length = shca_message_receive(connection, reply);
	}
	return length >= 0 && reply->code ? reply->code : length;
}
