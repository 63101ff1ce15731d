/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * Device files whose descriptor is a socket that the daemon keeps readable while there is something
 * to fetch. Requests would disturb that, so they go over another connection, which all of a
 * process's files share. Call these with signals blocked.
 */
#ifndef SHCA_PRELOAD_CLIENT_SESSION_H
#define SHCA_PRELOAD_CLIENT_SESSION_H

#include "drivers/hosted/ipc/message.h"
#include "drivers/hosted/preload/core/descriptor.h"

struct shca_session_file {
	struct shca_file file;
	/* The daemon's name for it, which means nothing on a later connection. */
	u32 handle;
	unsigned int connection;
	pid_t pid;
};

static inline struct shca_session_file *to_shca_session_file(struct shca_file *file)
{
	return container_of(file, struct shca_session_file, file);
}

/*
 * Sends a request whose reply is a handle and a socket. Returns a descriptor with the "flags" of
 * open(), or a negative errno. The file is then the descriptor's, or has been freed.
 */
int shca_session_open(struct shca_session_file *file, const struct shca_file_ops *ops,
		      const struct shca_message *request, int flags);

/* It is held from a request to its reply, which the daemon never delays. */
void shca_session_lock(void);
void shca_session_unlock(void);

/* Needs the lock. Returns the reply's length or a negative errno: -EIO if the daemon has gone. */
ssize_t shca_session_call(const struct shca_session_file *file, const struct shca_message *request,
			  struct shca_message *reply);

/* False for a file that was inherited. */
bool shca_session_is_own(const struct shca_session_file *file);
bool shca_session_is_readable(const struct shca_session_file *file);

#endif
