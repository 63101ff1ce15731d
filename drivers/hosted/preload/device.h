/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* An opening of /dev/infiniband/uverbsN: a connection to the daemon that holds one context. */
#ifndef SHCA_PRELOAD_DEVICE_H
#define SHCA_PRELOAD_DEVICE_H

#include <pthread.h>

#include "drivers/hosted/message.h"
#include "drivers/hosted/preload/descriptor.h"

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
	struct shca_hold *hold;
	bool deferred; /* its deregistration has failed once, for the lack of a daemon */
};

static inline struct shca_device *to_shca_device(struct shca_file *file)
{
	return container_of(file, struct shca_device, file);
}

/* Returns a descriptor or a negative errno. */
int shca_device_open(int index, int flags);

/* Names the process. It is random, since those in different namespaces can have the same pid. */
int shca_own_space(u64 *result);

/* After a change of user: tells the daemon, and closes the files of peers' memory. */
void shca_devices_show_credentials(void);

/* Makes a file's status that of the character device. */
void shca_device_stat(int index, struct stat *st);

/*
 * Inside a critical section, sends a request and waits for its reply, unless "reply" is NULL.
 * Returns the reply's length or a negative errno: -EIO if the daemon has gone.
 */
ssize_t shca_device_call(struct shca_device *device, const struct shca_message *request,
			 struct shca_message *reply);

/* Whether the daemon has gone from under a context that is open. Inside a critical section. */
bool shca_device_is_lost(struct shca_device *device);

/*
 * The bare exchange, for a connection that the caller has to itself. If that has ended, it returns
 * -EPIPE and leaves the reply's code alone: a daemon that injects faults may answer with any errno.
 */
ssize_t shca_device_exchange(int connection, const struct shca_message *request,
			     struct shca_message *reply);

/*
 * Repeats a request for as long as a peer is in the middle of using the context's memory. It takes
 * no lock whose holder allocates, and so does not report a daemon that has gone.
 */
int shca_device_insist(struct shca_device *device, const struct shca_message *request);

/* shca_device_call() for a request with at most one part, and a reply with none. */
int shca_device_ask(struct shca_device *device, int code, const void *data, size_t size);

#endif
