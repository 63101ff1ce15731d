// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* A namespace fd is one end of a socket pair, at which a message waits for each netlink socket. */
#include "drivers/hosted/ipc/message.h"

#include <linux/netlink.h>
#include <sys/socket.h>

#include "drivers/hosted/ipc/sys.h"

uint64_t shca_ipc_namespace_id(void)
{
	struct stat st;

	return shca_sys(newfstatat, AT_FDCWD, "/proc/thread-self/ns/ipc", &st, 0) ? 0 : st.st_ino;
}

static int enclose_socket(int end, uint64_t id)
{
	int netlink = (int)shca_sys(socket, AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_ROUTE);
	const struct shca_message message = { .parts = { { &id, sizeof(id) } }, .fd = netlink };
	int err;

	if (netlink == -EMFILE || netlink == -ENFILE)
		return netlink;
	err = shca_message_send(end, &message);
	shca_sys_close(netlink);
	return err;
}

uint64_t shca_namespace_id(void)
{
	struct stat namespace = {};

	shca_sys(newfstatat, AT_FDCWD, "/proc/thread-self/ns/net", &namespace, 0);
	return namespace.st_ino;
}

int shca_namespace_pack(void)
{
	uint64_t id = shca_namespace_id();
	int ends[2];
	int err = (int)shca_sys(socketpair, AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends);

	if (err)
		return err;
	for (int i = 0; i < SHCA_NAMESPACE_SOCKETS && !err; i++)
		err = enclose_socket(ends[0], id);
	shca_sys_close(ends[0]);
	if (!err)
		return ends[1];
	shca_sys_close(ends[1]);
	return err;
}

int shca_namespace_unpack(int namespace_fd, struct shca_namespace *namespace)
{
	int err = 0;

	for (int i = 0; i < SHCA_NAMESPACE_SOCKETS; i++) {
		struct shca_message message = {
			.parts = { { &namespace->id, sizeof(namespace->id) } },
		};

		if (shca_message_receive(namespace_fd, &message) != sizeof(namespace->id))
			err = -EBADMSG;
		else if (message.fd == -EMFILE)
			err = -EMFILE;
		namespace->sockets[i] = message.fd;
	}
	if (err)
		shca_namespace_close(namespace);
	return err;
}

void shca_namespace_close(struct shca_namespace *namespace)
{
	for (int i = 0; i < SHCA_NAMESPACE_SOCKETS; i++) {
		shca_sys_close(namespace->sockets[i]);
		namespace->sockets[i] = -1;
	}
}
