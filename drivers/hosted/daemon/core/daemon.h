/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* What every part of the daemon uses: its state, its event loop, its directory and its logs. */
#ifndef SHCA_DAEMON_CORE_DAEMON_H
#define SHCA_DAEMON_CORE_DAEMON_H

#include <event2/event.h>
#include <jansson.h>
#include <sys/types.h>

#include "drivers/common/fabric/fabric.h"
#include "drivers/hosted/ipc/identity.h"
#include "drivers/hosted/ipc/protocol.h"
#include "kernel-abi/queues.h"
#include "util/text.h"

struct shca_daemon {
	struct event_base *base;
	struct event *timer;
	/* When that is to go off, if it has to wait, and how late it does so on average. */
	u64 alarm, oversleep;
	/* The rounds that the loop has left before it may sleep. It gets none while cores are busy.
	 */
	u32 polls;
	u64 busy_until;
	struct shca_fabric *fabric;
	/* Has the link layer, which all nodes share. */
	struct shca_identity identity;
	const struct shca_directory *directory;
	/* struct shca_node, in the order of their appearance. */
	struct list_head nodes;
	unsigned int node_count;
	/* struct shca_addresses, one for each network namespace that a node is in. */
	struct list_head networks;
	const struct shca_node_ops *node_ops;
	/* It stays while nobody uses it. */
	bool foreground;
	struct shca_cm *cm;
	struct shca_mads *mads;
	struct shca_faults *faults;
	/* struct shca_ufile */
	struct list_head ufiles;
	struct list_head captures;
	struct list_head jobs;
	/* What the contexts that have closed sent, on each path. */
	struct shca_traffic closed_direct, closed_by_driver;
};

/* ---- loop.c ---- */

int shca_daemon_create_timer(struct shca_daemon *daemon);

/* Has the timer go off at a time of shca_backend_now(), or at once if that has passed. */
void shca_event_add_at(struct event *timer, u64 due);

/* For when a link is shaped, or a capture starts. */
void shca_daemon_expect_bursts(void);

/* To be called after any call of the model. */
void shca_daemon_run(struct shca_daemon *daemon);

/* One from another host is seldom the last, so this keeps the loop awake for a moment. */
void shca_daemon_expect_packet(struct shca_daemon *daemon);

/* Runs until event_base_loopbreak(). */
void shca_daemon_loop(struct shca_daemon *daemon);

/* ---- directory.c ---- */

struct shca_directory {
	const char *path;
	/* Whoever holds the lock on it is the fabric's daemon. */
	int fabric;
	/* SHCA_STATE_DIR */
	int state;
};

/*
 * Creates the fabric if need be, and clears what a crashed daemon left. Returns 0, -EEXIST if
 * another daemon serves the fabric, or another negative errno and the reason.
 */
int shca_directory_claim(struct shca_directory *directory, const char *path, const char **why);

/* Returns the listening socket or a negative errno. */
int shca_directory_listen(const struct shca_directory *directory);

/* Removes a node's trees. */
void shca_directory_clear_node(const struct shca_directory *directory, const char *node);

/* Removes everything that a daemon made. */
void shca_directory_release(struct shca_directory *directory);

/* ---- log.c ---- */

/* A log file, or a process's standard error. Clients that name the same log share one. */
struct shca_log_fd;

/* Takes over "fd". Returns NULL if memory has run out. */
struct shca_log_fd *shca_log_fd_get(int fd, bool is_log);
void shca_log_fd_put(struct shca_log_fd *log_fd);

/* The process at the other end of a connection. */
struct shca_caller {
	pid_t pid;
	struct shca_scenario scenario; /* all zeroes if it has none */
	struct shca_log_fd *log_fd; /* or NULL */
};

/* Prints an entry on its behalf, and returns whether it could. */
bool shca_caller_print(const struct shca_caller *caller, const struct shca_log_entry *entry);
/* The same for one that the model has not seen, and that is added to the recent errors too. */
void shca_caller_explain(const struct shca_caller *caller, const struct shca_log_entry *entry);

/* One of the daemon's own messages, for every log file that a client has now. */
shca_formats(1) void shca_daemon_log(const char *format, ...);

/* For a reason in words. */
#define SHCA_WHY_SIZE 256

__attribute__((format(printf, 2, 3))) void shca_give_reason(char why[SHCA_WHY_SIZE],
							    const char *format, ...);

/* Yields "err". It is a macro so that static analysis sees that. */
#define shca_refuse(why, err, ...) (shca_give_reason(why, __VA_ARGS__), (err))

/* Adds to the recent errors. "pid" is 0 for what belongs to no process. */
void shca_recent_add(pid_t pid, const struct shca_log_entry *entry);

/* An array, oldest first. */
json_t *shca_recent_describe(void);

#endif
