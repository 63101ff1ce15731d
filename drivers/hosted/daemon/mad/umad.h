/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* What Linux offers as /dev/infiniband/umadN and issmN. */
#ifndef SHCA_MAD_UMAD_H
#define SHCA_MAD_UMAD_H

#include "drivers/hosted/daemon/call.h"

/* One process's files. */
struct shca_umad_session;

/* Serves one of the SHCA_REQ_UMAD_ requests. The first opening starts the session. */
int shca_umad_serve(struct shca_node *node, struct shca_umad_session **session, u32 request,
		    struct shca_call *call);

/* Accepts NULL. */
void shca_umad_session_end(struct shca_umad_session *session);

/* Whether a process has the adapter's issm open, and which. */
bool shca_issm_find_holder(const struct shca_hca *hca, pid_t *pid);

#endif
