// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "tests/support/hosts.h"

#include <fcntl.h>
#include <sched.h>
#include <stdio.h>
#include <unistd.h>

#include "tests/support/check.h"

int test_gid_index(void)
{
	return (int)strtol(getenv("TEST_GID_INDEX") ?: "0", NULL, 10);
}

static int open_namespace(const char *process, const char *kind)
{
	char path[64];
	int fd;

	require(process, "%s", "TEST_PEER_HOST is not set");
	snprintf(path, sizeof(path), "/proc/%s/ns/%s", process, kind);
	fd = open(path, O_RDONLY | O_CLOEXEC);
	assert_return_code(fd, errno);
	return fd;
}

static void enter(int namespace)
{
	assert_return_code(setns(namespace, 0), errno);
	close(namespace);
}

void enter_peers_host(void)
{
	const char *host = getenv("TEST_PEER_HOST");

	if (!host)
		return;
	enter(open_namespace(host, "net"));
	enter(open_namespace(host, "mnt"));
}

void in_peers_network(void (*function)(void))
{
	int own = open_namespace("self", "net");

	enter(open_namespace(getenv("TEST_PEER_HOST"), "net"));
	function();
	enter(own);
}

void on_peers_host(void (*function)(void *), void *argument)
{
	int network = open_namespace("self", "net"), mounts = open_namespace("self", "mnt");

	/* A thread that shares its root with others cannot change its mounts. */
	assert_return_code(unshare(CLONE_FS), errno);
	enter_peers_host();
	function(argument);
	enter(network);
	enter(mounts);
}
