// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "drivers/hosted/ipc/message.h"

#include <stdbool.h>
#include <string.h>
#include <sys/socket.h>

#include "drivers/hosted/ipc/sys.h"

#define ANSWER_TIMEOUT_MS 60000

struct socket_message {
	struct msghdr header;
	struct iovec iov[1 + SHCA_MESSAGE_PARTS];
	_Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(struct ucred)) +
					      CMSG_SPACE(sizeof(int))];
};

static void wrap(struct socket_message *msg, const struct shca_message *message)
{
	*msg = (struct socket_message){
		.header = {
			.msg_iov = msg->iov,
			.msg_iovlen = 1 + SHCA_MESSAGE_PARTS,
			.msg_control = msg->control,
			/* Without the padding, which would have room for a second descriptor. */
			.msg_controllen = CMSG_LEN(sizeof(int)),
		},
		.iov = { { (void *)&message->code, sizeof(message->code) } },
	};
	memcpy(&msg->iov[1], message->parts, sizeof(message->parts));
}

int shca_message_send(int connection, const struct shca_message *message)
{
	struct socket_message msg;
	struct cmsghdr *rights;
	long sent;

	wrap(&msg, message);
	rights = (struct cmsghdr *)msg.control;
	rights->cmsg_level = SOL_SOCKET;
	rights->cmsg_type = SCM_RIGHTS;
	rights->cmsg_len = CMSG_LEN(sizeof(int));
	memcpy(CMSG_DATA(rights), &message->fd, sizeof(int));
	if (message->fd < 0)
		msg.header.msg_controllen = 0;

	sent = shca_sys(sendmsg, connection, &msg.header, MSG_DONTWAIT | MSG_NOSIGNAL);
	if (sent == -ECONNRESET)
		return -EPIPE;
	return sent < 0 ? (int)sent : 0;
}

static bool holds(const struct cmsghdr *control, int type, size_t size)
{
	return control && control->cmsg_type == type && control->cmsg_len == CMSG_LEN(size);
}

/* Returns the descriptor. The kernel puts the credentials first. */
static int unwrap(struct msghdr *header, struct ucred *sender)
{
	struct cmsghdr *control = CMSG_FIRSTHDR(header);
	int fd;

	if (sender && holds(control, SCM_CREDENTIALS, sizeof(*sender))) {
		memcpy(sender, CMSG_DATA(control), sizeof(*sender));
		control = CMSG_NXTHDR(header, control);
	}
	if (!holds(control, SCM_RIGHTS, sizeof(fd)))
		return header->msg_flags & MSG_CTRUNC ? -EMFILE : -1;
	memcpy(&fd, CMSG_DATA(control), sizeof(fd));
	return fd;
}

ssize_t shca_message_receive(int connection, struct shca_message *message)
{
	return shca_message_receive_from(connection, message, NULL);
}

ssize_t shca_message_receive_from(int connection, struct shca_message *message,
				  struct ucred *sender)
{
	struct socket_message msg;
	long length;

	wrap(&msg, message);
	if (sender)
		msg.header.msg_controllen += CMSG_SPACE(sizeof(*sender));
	message->fd = -1;
	length = shca_sys(recvmsg, connection, &msg.header, MSG_DONTWAIT | MSG_CMSG_CLOEXEC);
	if (length < 0)
		return length == -ECONNRESET ? -EPIPE : length;

	message->fd = unwrap(&msg.header, sender);
	if (length >= (long)sizeof(message->code) && !(msg.header.msg_flags & MSG_TRUNC))
		return length - (long)sizeof(message->code);
	shca_sys_close(message->fd);
	message->fd = -1;
	return length ? -EBADMSG : -EPIPE;
}

static ssize_t await(int connection, struct shca_message *reply)
{
	ssize_t length;

	while (shca_sys_poll(connection, POLLIN, ANSWER_TIMEOUT_MS) == -EINTR)
		;
	length = shca_message_receive(connection, reply);
	/* The kernel reports a request that was never read ahead of what the daemon sent. */
	if (length == -EPIPE)
		length = shca_message_receive(connection, reply);
	return length == -EAGAIN ? -ETIMEDOUT : length;
}

int shca_message_ask(int connection, const struct shca_message *request, struct shca_message *reply,
		     const char **why)
{
	ssize_t result = shca_message_send(connection, request);

	/* A daemon that cannot start says why and hangs up, perhaps before it is asked. */
	if (!result || result == -EPIPE)
		result = await(connection, reply);
	if (result >= 0)
		return 0;
	*why = result == -ETIMEDOUT ? "its daemon does not answer" : strerror((int)-result);
	return (int)result;
}
