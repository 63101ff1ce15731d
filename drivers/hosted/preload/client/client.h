/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The process's connections to its daemon. */
#ifndef SHCA_PRELOAD_CLIENT_H
#define SHCA_PRELOAD_CLIENT_H

#include <limits.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>

#include "drivers/hosted/ipc/message.h"
#include "drivers/hosted/preload/core/descriptor.h"

/* ---- exchange.c ---- */

/*
 * The bare exchange, for a connection that the caller has to itself. Without a "reply" it only
 * sends. If the connection has ended, it returns -EPIPE and leaves the reply's code alone: a daemon
 * that injects faults may answer with any errno.
 */
ssize_t shca_client_exchange(int connection, const struct shca_message *request,
			     struct shca_message *reply);

/* ---- attach.c ---- */

/* Call these with signals blocked. */

/*
 * Makes sure that the daemon runs, and keeps it running for the life of the process. Gives the
 * directory that holds the node's "sys" and "dev", or returns a negative errno after saying why on
 * the standard error, once.
 */
int shca_attach(char root[PATH_MAX]);

/* Attaches, and returns one more connection or a negative errno. */
int shca_attach_connect(void);

/* Whether the process has attached, or is linked with libibverbs. Signals need not be blocked. */
bool shca_attach_is_likely(void);

/* For a process that may be unable to spawn by the time it attaches. */
void shca_attach_retain_standby(void);

/* The number of the supervised command that the process is part of, or 0. */
uint32_t shca_attach_job(void);

/* Has the daemon bring the counters in sysfs up to date. */
void shca_attach_refresh_counters(void);

/* Says once whose descriptors have run out, if that is the error. Few programs print the errno. */
void shca_attach_note_error(long err);

/* For whoever finds that the daemon has gone. Says so once. */
void shca_attach_lost(void);

/* ---- scenario.c ---- */

/* Names the process. It is random, since those in different namespaces can have the same pid. */
int shca_own_space(u64 *result);

/* Tells a new connection of the environment's faults and chaos. Prints what is wrong with them. */
int shca_scenario_announce(int connection);

/* ---- device.c ---- */

struct shca_device {
	struct shca_file file;
	int index;
	pid_t pid;
	bool forked, closed;
	/* Held from a request to its reply. */
	pthread_mutex_t call_lock;
	/* struct shca_tracked, by handle. Needs the descriptors' lock. */
	struct shca_table objects;
};

/* What the process must remember of one of the daemon's objects. */
struct shca_tracked {
	u64 id;
	u64 user_handle;
	u32 comp_events, async_events;
	struct shca_umem *umem;
	bool deferred; /* its deregistration has failed once, for the lack of a daemon */
};

static inline struct shca_device *to_shca_device(struct shca_file *file)
{
	return container_of(file, struct shca_device, file);
}

/*
 * With signals blocked, sends a request and waits for its reply, unless "reply" is NULL.
 * Returns the reply's length or a negative errno: -EIO if the daemon has gone.
 */
ssize_t shca_device_call(struct shca_device *device, const struct shca_message *request,
			 struct shca_message *reply);

/* The same for a request that has no reply. Signals need not be blocked. */
int shca_device_notify(struct shca_device *device, const struct shca_message *request);

/* Whether the daemon has gone from under a context that is open. With signals blocked. */
bool shca_device_is_lost(struct shca_device *device);

/*
 * Repeats a request for as long as a peer is in the middle of using the context's memory. It takes
 * no lock whose holder allocates, and so does not report a daemon that has gone.
 */
int shca_device_call_retrying(struct shca_device *device, const struct shca_message *request);

/* shca_device_call() for a request with at most one part, and a reply with none. */
int shca_device_ask(struct shca_device *device, int code, const void *data, size_t size);

#endif
