/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* What Linux offers as /dev/infiniband/umadN and issmN. */
#ifndef SHCA_DAEMON_MAD_UMAD_H
#define SHCA_DAEMON_MAD_UMAD_H

#include "drivers/hosted/daemon/core/call.h"
#include "drivers/hosted/daemon/core/event_fd.h"
#include "drivers/hosted/daemon/node/node.h"

/* One process's files. */
struct shca_umad_session;

/* Serves one of the SHCA_REQ_UMAD_ requests. The first opening starts the session. */
int shca_umad_serve(struct shca_node *node, struct shca_umad_session **session, u32 request,
		    struct shca_call *call);

/* Accepts NULL. */
void shca_umad_session_end(struct shca_umad_session *session);

/* Whether a process has the adapter's issm open, and which. */
bool shca_issm_find_holder(const struct shca_hca *hca, pid_t *pid);

/* ---- file.c ---- */

#define SHCA_UMAD_AGENTS 32
/* The bytes of unread messages at which a file loses further ones. */
#define SHCA_UMAD_MAX_UNREAD (64U << 20)

struct shca_umad_file {
	struct shca_hca *hca;
	/* Of messages, each marked with its agent's id. */
	struct shca_event_fd unread;
	size_t unread_size;
	struct shca_umad_agent *agents[SHCA_UMAD_AGENTS];
	bool has_had_agent, has_pkey_index;
	/* What has come so far of a write(), or NULL. */
	struct shca_mad_message *draft;
	size_t drafted;
};

int shca_umad_ioctl(struct shca_umad_file *file, const struct shca_umad_call *head,
		    struct shca_call *call);
int shca_umad_write(struct shca_umad_file *file, const struct shca_umad_call *head,
		    struct shca_call *call);
int shca_umad_read(struct shca_umad_file *file, const struct shca_umad_call *head,
		   struct shca_call *call);

/* Ends its agents, and drops its messages. */
void shca_umad_empty(struct shca_umad_file *file);

#endif
