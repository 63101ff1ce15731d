/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * Shows the daemon a process's network namespace. A netlink socket stays in the namespace where it
 * was made, so the daemon needs no right to enter it, nor even a way to name it.
 */
#ifndef SHCA_HOSTED_NAMESPACE_H
#define SHCA_HOSTED_NAMESPACE_H

#include <stdint.h>

#define SHCA_NAMESPACE_SOCKETS 2

struct shca_namespace {
	/* Its inode, which no other namespace gets while one of the sockets is open. */
	uint64_t id;
	/* Of NETLINK_ROUTE. Negative where netlink is refused. */
	int sockets[SHCA_NAMESPACE_SOCKETS];
};

/* The calling thread's. A kernel that does not tell has one namespace, for which 0 will do. */
uint64_t shca_namespace_id(void);

/* Returns one descriptor that carries the calling thread's namespace, or a negative errno. */
int shca_namespace_pack(void);

/* Never waits. Returns 0 or a negative errno. */
int shca_namespace_unpack(int parcel, struct shca_namespace *namespace);
void shca_namespace_close(struct shca_namespace *namespace);

#endif
