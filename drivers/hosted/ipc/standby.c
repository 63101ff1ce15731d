// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "drivers/hosted/ipc/spawn.h"

#include <inttypes.h>
#include <string.h>
#include <sys/random.h>
#include <sys/socket.h>

#include "drivers/hosted/ipc/fabric.h"
#include "drivers/hosted/ipc/message.h"
#include "drivers/hosted/ipc/sys.h"
#include "util/random.h"

uint64_t shca_inherited_standby(void)
{
	const char *number = getenv(SHCA_ENV_STANDBY);

	return number ? strtoull(number, NULL, 10) : 0;
}

/* From Linux 5.8. */
#ifndef STATX_ATTR_MOUNT_ROOT
#define STATX_ATTR_MOUNT_ROOT 0x2000
#endif

/* Names the directory that holds the fabric, or the fabric itself if it is mounted there. */
static uint64_t place_of(const char *fabric)
{
	const char *slash = strrchr(fabric, '/');
	const char *path = slash ? strndupa(fabric, slash + 1 - fabric) : fabric;
	struct statx own = {};
	struct stat st = {};

	shca_sys(statx, AT_FDCWD, fabric, 0, 0, &own);
	if (own.stx_attributes & STATX_ATTR_MOUNT_ROOT)
		path = fabric;
	shca_sys(newfstatat, AT_FDCWD, path, &st, 0);
	return st.st_dev * SHCA_FNV_PRIME ^ st.st_ino;
}

/*
 * A standby is of use only to those for whom the fabric's path means the same, and whose daemon
 * would see the same network. The address is abstract, and so is the network namespace's own.
 */
static struct sockaddr_un address_of(uint64_t number, const char *fabric)
{
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	uint64_t view = shca_fnv1a(place_of(fabric), fabric, strlen(fabric));

	snprintf(address.sun_path + 1, sizeof(address.sun_path) - 1,
		 SHCA_STANDBY "-%" PRIx64 "-%" PRIx64, number, view);
	return address;
}

static int ask(uint64_t number, const char *fabric, const struct shca_message *request)
{
	struct shca_message reply = {};
	struct sockaddr_un address;
	int connection, err;
	const char *why;

	if (!number)
		return -ENOENT;
	address = address_of(number, fabric);
	connection = shca_connect_to_own_user(&address);
	if (connection < 0)
		return connection;
	err = shca_message_ask(connection, request, &reply, &why);
	if (!err)
		return connection;
	shca_sys_close(connection);
	return err;
}

int shca_standby_start_daemon(uint64_t number, const char *fabric, const char *link_layer)
{
	const struct shca_message request = {
		.parts = { { (void *)link_layer, strlen(link_layer) } },
		.fd = shca_sys(fcntl, STDERR_FILENO, F_GETFD) ? -1 : STDERR_FILENO,
	};

	return ask(number, fabric, &request);
}

/* Our connection waits in the listener's queue, so we need not wait for the standby. */
static int start(uint64_t number, const char *fabric, shca_find_program *find)
{
	const struct sockaddr_un address = address_of(number, fabric);
	int listener = (int)shca_sys(socket, AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
	const struct shca_launch launch = { find, SHCA_STANDBY, { fabric }, listener, -1 };
	int result;

	if (listener < 0)
		return listener;
	result = (int)(shca_sys(bind, listener, &address, sizeof(address)) ?:
			       shca_sys(listen, listener, SOMAXCONN)	   ?:
			       shca_connect_to_own_user(&address));
	shca_sys_close(result);
	if (result >= 0)
		result = shca_launch(&launch);
	shca_sys_close(listener);
	return result;
}

uint64_t shca_standby_retain(uint64_t number, const char *fabric, shca_find_program *find)
{
	int connection = ask(number, fabric, &(struct shca_message){ .fd = -1 });

	shca_sys_close(connection);
	if (connection >= 0)
		return number;
	if (getrandom(&number, sizeof(number), 0) != sizeof(number) || start(number, fabric, find))
		return 0;
	return number;
}
