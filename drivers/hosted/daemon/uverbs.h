/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The commands of the uverbs write() ABI. */
#ifndef SHCA_DAEMON_UVERBS_H
#define SHCA_DAEMON_UVERBS_H

#include <rdma/ib_user_verbs.h>

#include "drivers/hosted/daemon/call.h"

/* A command whose lengths have been checked. */
struct shca_command {
	struct shca_call *call;
	struct shca_user *user;
	const void *request;
	/* Zeroed. The driver's data follows the core's. */
	void *response;
	void *driver_response;
	/* What the command is making. It is destroyed if the command fails. */
	struct shca_object *object;
};

int shca_uverbs_serve(struct shca_call *call);

#endif
