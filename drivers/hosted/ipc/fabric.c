// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "drivers/hosted/ipc/fabric.h"

#include <stdbool.h>
#include <string.h>
#include <sys/socket.h>

#include "drivers/hosted/ipc/sys.h"

/*
 * The default depends on no variable, so a login shell, cron, su and an IDE all agree on it.
 * The daemon's lock keeps systemd-tmpfiles away from it.
 */
#define DEFAULT_PREFIX "/tmp/softhca-"

/* Linux 6.5's. Unlike a pid, it works between pid namespaces. */
#ifndef SO_PEERPIDFD
#define SO_PEERPIDFD 77
#endif

static bool is_some_default(const char *path)
{
	size_t prefix = strlen(DEFAULT_PREFIX);

	return !strncmp(path, DEFAULT_PREFIX, prefix) && path[prefix] &&
	       !path[prefix + strspn(path + prefix, "0123456789")];
}

void shca_fabric_resolve(const char *setting, char path[PATH_MAX])
{
	/* A process that changed user must not use, or create, the former user's default. */
	if (!setting || !*setting || is_some_default(setting))
		snprintf(path, PATH_MAX, DEFAULT_PREFIX "%u", geteuid());
	else
		snprintf(path, PATH_MAX, "%s", setting);
}

static const char *why_unsafe(const struct stat *st)
{
	if (S_ISLNK(st->st_mode))
		return "it is a symbolic link";
	if (!S_ISDIR(st->st_mode))
		return "it is not a directory";
	if (st->st_uid != geteuid())
		return "it belongs to another user";
	if ((st->st_mode & ACCESSPERMS) != S_IRWXU)
		return "its mode must be 0700 (chmod 700)";
	return NULL;
}

int shca_fabric_open(const char *path, const char **why)
{
	struct stat st;
	int fabric, err;

	if (path[0] != '/' || strlen(path) > SHCA_FABRIC_MAX) {
		*why = path[0] == '/' ? "its path is too long" : "its path is not absolute";
		return -EINVAL;
	}
	fabric = shca_sys_open(AT_FDCWD, path, O_PATH | O_NOFOLLOW);
	err = fabric < 0 ? fabric : (int)shca_sys(fstat, fabric, &st);
	*why = err ? strerror(-err) : why_unsafe(&st);
	if (!*why)
		return fabric;
	shca_sys_close(fabric);
	return err ? err : -EACCES;
}

void shca_fabric_address(int fabric, struct sockaddr_un *address)
{
	*address = (struct sockaddr_un){ .sun_family = AF_UNIX };
	snprintf(address->sun_path, sizeof(address->sun_path),
		 "/proc/thread-self/fd/%d/" SHCA_STATE_DIR "/socket", fabric);
}

int shca_fabric_check_peer(int connection, pid_t *pid)
{
	struct ucred peer = {};
	socklen_t size = sizeof(peer);
	long err = shca_sys(getsockopt, connection, SOL_SOCKET, SO_PEERCRED, &peer, &size);

	if (err)
		return (int)err;
	*pid = peer.pid;
	return peer.uid == geteuid() ? 0 : -EPERM;
}

int shca_fabric_watch_peer(int connection)
{
	socklen_t size = sizeof(int);
	int pidfd = -1;
	int err = (int)shca_sys(getsockopt, connection, SOL_SOCKET, SO_PEERPIDFD, &pidfd, &size);
	pid_t pid = 0;

	if (err != -ENOPROTOOPT)
		return err ?: pidfd;
	shca_fabric_check_peer(connection, &pid);
	return (int)shca_sys(pidfd_open, pid, 0);
}

int shca_connect_to_own_user(const struct sockaddr_un *address)
{
	int connection = (int)shca_sys(socket, AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
	pid_t pid;
	int err;

	if (connection < 0)
		return connection;
	do
		err = (int)shca_sys(connect, connection, address, sizeof(*address));
	while (err == -EINTR);
	if (!err)
		err = shca_fabric_check_peer(connection, &pid);
	if (!err)
		return connection;
	shca_sys_close(connection);
	return err == -ECONNREFUSED ? -ENOENT : err;
}

int shca_fabric_connect(const char *path, const char **why)
{
	int fabric = shca_fabric_open(path, why);
	struct sockaddr_un address;
	int connection;

	if (fabric < 0)
		return fabric;
	shca_fabric_address(fabric, &address);
	connection = shca_connect_to_own_user(&address);
	shca_sys_close(fabric);
	if (connection < 0)
		*why = connection == -EPERM ? "its daemon belongs to another user" :
					      strerror(-connection);
	return connection;
}
