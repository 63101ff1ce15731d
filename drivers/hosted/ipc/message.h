/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Carries the messages of protocol.h, each with at most one descriptor. */
#ifndef SHCA_IPC_MESSAGE_H
#define SHCA_IPC_MESSAGE_H

#include <stddef.h>
#include <stdint.h>
#include <sys/uio.h>

#define SHCA_MESSAGE_PARTS 3

struct shca_message {
	/* An enum shca_request in a request; 0 or a negative errno in a reply. */
	int32_t code;
	struct iovec parts[SHCA_MESSAGE_PARTS];
	/* -1 for none. On receipt, -EMFILE if there was no room for the one that was sent. */
	int fd;
};

/* A message with one part, and no descriptor. */
static inline struct shca_message shca_message_of(int32_t code, const void *data, size_t size)
{
	return (struct shca_message){ code, { { (void *)data, size } }, -1 };
}

/* Neither blocks. They return a negative errno on failure, and -EPIPE once the peer has gone. */
int shca_message_send(int connection, const struct shca_message *message);
/* Returns the number of bytes put in the parts. */
ssize_t shca_message_receive(int connection, struct shca_message *message);

struct ucred;

/* The same on a connection with SO_PASSCRED, where the kernel says who sent it. */
ssize_t shca_message_receive_from(int connection, struct shca_message *message,
				  struct ucred *sender);

/*
 * Sends a request and waits a limited time for its reply. Returns 0, -EPIPE if the daemon left
 * first, or another negative errno and the reason.
 */
int shca_message_ask(int connection, const struct shca_message *request, struct shca_message *reply,
		     const char **why);

/* ---- namespace.c ---- */

/*
 * Shows the daemon a process's network namespace. A netlink socket stays in the namespace where it
 * was made, so the daemon needs no right to enter it, nor even a way to name it.
 */

#define SHCA_NAMESPACE_SOCKETS 2

struct shca_namespace {
	/* Its inode, which no other namespace gets while one of the sockets is open. */
	uint64_t id;
	/* Of NETLINK_ROUTE. Negative where netlink is refused. */
	int sockets[SHCA_NAMESPACE_SOCKETS];
};

/* The calling thread's. A kernel that does not tell has one namespace, for which 0 will do. */
uint64_t shca_namespace_id(void);

/* The calling thread's IPC namespace, or 0 if that cannot be told. */
uint64_t shca_ipc_namespace_id(void);

/* Returns a namespace fd, which carries the calling thread's namespace, or a negative errno. */
int shca_namespace_pack(void);

/* Never waits. Returns 0 or a negative errno. */
int shca_namespace_unpack(int namespace_fd, struct shca_namespace *namespace);
void shca_namespace_close(struct shca_namespace *namespace);

#endif
