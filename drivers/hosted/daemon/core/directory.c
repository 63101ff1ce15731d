// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The daemon's claim on a fabric directory. */
#include "drivers/hosted/daemon/core/daemon.h"

#include <dirent.h>
#include <stdbool.h>
#include <string.h>
#include <sys/file.h>
#include <sys/socket.h>

#include "drivers/hosted/ipc/fabric.h"
#include "drivers/hosted/ipc/sys.h"

/* Marks a fabric directory that a daemon made, and that the last daemon therefore removes. */
#define MADE_MARK "made-by-daemon"

#define CLAIM_PAUSE_MS 2
#define CLAIM_ATTEMPTS 10000

/* Follows no link, so it cannot reach anything of the user's. */
static void empty_directory(int parent, const char *name, const char *keep)
{
	int fd = openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
	DIR *dir = fd < 0 ? NULL : fdopendir(fd);
	const struct dirent *entry;

	if (!dir) {
		shca_sys_close(fd);
		return;
	}
	while ((entry = readdir(dir))) {
		const char *child = entry->d_name;

		if (!strcmp(child, ".") || !strcmp(child, "..") || !strcmp(child, keep))
			continue;
		if (!unlinkat(fd, child, 0))
			continue;
		empty_directory(fd, child, "");
		unlinkat(fd, child, AT_REMOVEDIR);
	}
	closedir(dir);
}

/* The directory that was opened may have been removed since, and another made in its place. */
static bool is_still_named(const struct shca_directory *directory)
{
	struct stat held, named;

	return !fstat(directory->fabric, &held) && !lstat(directory->path, &named) &&
	       held.st_dev == named.st_dev && held.st_ino == named.st_ino;
}

static void close_directory(struct shca_directory *directory)
{
	shca_sys_close(directory->state);
	shca_sys_close(directory->fabric);
	directory->state = -1;
	directory->fabric = -1;
}

/* Returns -EAGAIN if another daemon holds the lock, or has just removed the directory. */
static int lock_fabric(struct shca_directory *directory, bool made)
{
	/* Before the lock, since the daemon that made the fabric may not be the one to serve it. */
	if (made) {
		mkdirat(directory->fabric, SHCA_STATE_DIR, S_IRWXU);
		if (mknodat(directory->fabric, SHCA_STATE_DIR "/" MADE_MARK, S_IFREG | S_IRUSR,
			    0) &&
		    errno == ENOSPC) {
			unlinkat(directory->fabric, SHCA_STATE_DIR, AT_REMOVEDIR);
			return -ENOSPC;
		}
	}
	if (flock(directory->fabric, LOCK_EX | LOCK_NB))
		return -errno;
	if (!is_still_named(directory))
		return -EAGAIN;
	if (mkdirat(directory->fabric, SHCA_STATE_DIR, S_IRWXU) && errno != EEXIST)
		return -errno;
	directory->state = shca_sys_open(directory->fabric, SHCA_STATE_DIR,
					 O_RDONLY | O_DIRECTORY | O_NOFOLLOW);
	return directory->state < 0 ? directory->state : 0;
}

static int try_claim(struct shca_directory *directory, bool *made, const char **why)
{
	int checked, err;

	if (!mkdir(directory->path, S_IRWXU)) {
		*made = true;
	} else if (errno != EEXIST) {
		err = -errno;
		*why = strerror(-err);
		return err;
	}
	checked = shca_fabric_open(directory->path, why);
	if (checked < 0)
		return checked == -ENOENT ? -EAGAIN : checked;
	directory->fabric = shca_sys_open(checked, ".", O_RDONLY | O_DIRECTORY);
	close(checked);
	err = directory->fabric < 0 ? directory->fabric : lock_fabric(directory, *made);
	*why = err == -ENOTDIR ? "its " SHCA_STATE_DIR " is not a directory" : strerror(-err);
	return err == -ENOENT ? -EAGAIN : err;
}

static bool is_served(const char *path)
{
	const char *why;
	int connection = shca_fabric_connect(path, &why);

	shca_sys_close(connection);
	return connection >= 0;
}

int shca_directory_claim(struct shca_directory *directory, const char *path, const char **why)
{
	bool made = false;

	*directory = (struct shca_directory){ .path = path, .fabric = -1, .state = -1 };
	for (int attempt = 0; attempt < CLAIM_ATTEMPTS; attempt++) {
		int err = try_claim(directory, &made, why);

		if (!err) {
			empty_directory(directory->state, ".", MADE_MARK);
			return 0;
		}
		close_directory(directory);
		if (err != -EAGAIN) {
			if (made)
				rmdir(path);
			return err;
		}
		if (is_served(path))
			return -EEXIST;
		/*
		 * The lock's holder is about to listen or to leave, and no one call waits for both.
		 */
		poll(NULL, 0, CLAIM_PAUSE_MS);
	}
	*why = "it is locked, but no daemon listens";
	return -EBUSY;
}

int shca_directory_listen(const struct shca_directory *directory)
{
	int listener = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
	struct sockaddr_un address;
	int err;

	if (listener < 0)
		return -errno;
	shca_fabric_address(directory->fabric, &address);
	if (!bind(listener, (struct sockaddr *)&address, sizeof(address)) &&
	    !listen(listener, SOMAXCONN))
		return listener;
	err = -errno;
	close(listener);
	return err;
}

void shca_directory_clear_node(const struct shca_directory *directory, const char *node)
{
	char path[PATH_MAX];

	snprintf(path, sizeof(path), SHCA_NODES_DIR "/%s", node);
	empty_directory(directory->state, path, "");
}

void shca_directory_release(struct shca_directory *directory)
{
	bool made = !faccessat(directory->state, MADE_MARK, F_OK, 0);

	empty_directory(directory->state, ".", "");
	unlinkat(directory->fabric, SHCA_STATE_DIR, AT_REMOVEDIR);
	if (made && is_still_named(directory))
		rmdir(directory->path);
	close_directory(directory);
}
