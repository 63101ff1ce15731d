/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The connection manager: what Linux offers as /dev/infiniband/rdma_cm. */
#ifndef SHCA_DAEMON_CM_H
#define SHCA_DAEMON_CM_H

#include <jansson.h>

#include "drivers/common/management/management.h"
#include "drivers/hosted/daemon/core/call.h"
#include "drivers/hosted/daemon/node/node.h"

struct shca_cm;
/* One process's channels and ids. */
struct shca_cm_session;

struct shca_cm *shca_cm_create(struct shca_daemon *daemon);
/* Its sessions must have ended. */
void shca_cm_destroy(struct shca_cm *cm);

/* Serves one of the SHCA_REQ_CM_ requests. The first opening of a channel starts the session. */
int shca_cm_serve(struct shca_node *node, struct shca_cm_session **session, u32 request,
		  struct shca_call *call);

/* Looks again for the addresses that are being resolved. */
void shca_cm_addresses_changed(struct shca_daemon *daemon);

/* Takes a whole MAD for QP 1 if it is a valid message. It does not call the model. */
bool shca_cm_take_mad(struct shca_adapter *adapter, const struct shca_mad_address *from,
		      const void *mad);

/* Ends the port's multicast memberships, each with an error event. It does not call the model. */
void shca_cm_reset_groups(struct shca_cm *cm, const struct shca_adapter *adapter);

/* An array, in which each process's ids lie together. */
json_t *shca_cm_describe_ids(const struct shca_cm *cm);

/* Tells its peers what Linux would when a process dies. Accepts NULL. */
void shca_cm_session_end(struct shca_cm_session *session);

#endif
