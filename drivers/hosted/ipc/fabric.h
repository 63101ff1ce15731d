/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * A fabric is a directory that only its user can enter. While its daemon runs, the directory holds
 * one entry of ours, SHCA_STATE_DIR, with the daemon's socket and each node's "sys" and "dev".
 */
#ifndef SHCA_IPC_FABRIC_H
#define SHCA_IPC_FABRIC_H

#include <limits.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/types.h>
#include <sys/un.h>

#define SHCA_ENV_FABRIC "SOFTHCA_FABRIC"
#define SHCA_ENV_MEMORY "SOFTHCA_MEMORY"
#define SHCA_ENV_MEMLOCK "SOFTHCA_MEMLOCK"
#define SHCA_UNLIMITED "unlimited"
/* The number of the innermost command that "softhca run" supervises. */
#define SHCA_ENV_JOB "SOFTHCA_JOB"

#define SHCA_DAEMON "softhcad"

#define SHCA_STATE_DIR ".softhca-daemon"
/* In it, with a directory for each node. */
#define SHCA_NODES_DIR "nodes"

/* The last argument of a softhcad that is to last until a signal ends it. */
#define SHCA_FOREGROUND "foreground"

/* Leaves room for the paths inside a fabric. */
#define SHCA_FABRIC_MAX (PATH_MAX - 256)

/* Where adapters appear in sysfs: in a PCI domain of their own, which hides nothing real. */
#define SHCA_PCI_DOMAIN "5348"
#define SHCA_PCI_ROOT "devices/pci" SHCA_PCI_DOMAIN ":00"
#define SHCA_PCI_DRIVER "bus/pci/drivers/softhca"

/* The character device numbers that Linux gives to uverbs0. */
#define SHCA_UVERBS_MAJOR 231
#define SHCA_UVERBS_MINOR 192

static inline uint32_t shca_inherited_job(void)
{
	const char *number = getenv(SHCA_ENV_JOB);

	return number ? strtoul(number, NULL, 10) : 0;
}

/* Turns the value of SHCA_ENV_FABRIC, which may be NULL or empty, into the caller's fabric. */
void shca_fabric_resolve(const char *setting, char path[PATH_MAX]);

/* Returns a descriptor of the directory, or a negative errno and the reason in words. */
int shca_fabric_open(const char *path, const char **why);

/* Gives the socket's address by way of a descriptor, as a path may not fit in sun_path. */
void shca_fabric_address(int fabric, struct sockaddr_un *address);

/* Returns a socket, -ENOENT if no daemon is listening, or another negative errno and the reason. */
int shca_fabric_connect(const char *path, const char **why);

/* Whether the process at the other end of a connection is the caller's user. Gives its pid. */
int shca_fabric_check_peer(int connection, pid_t *pid);

/* Returns a pidfd of that process, or a negative errno. */
int shca_fabric_watch_peer(int connection);

/* Returns a socket, -ENOENT if nobody listens there, or -EPERM if another user does. */
int shca_connect_to_own_user(const struct sockaddr_un *address);

#endif
