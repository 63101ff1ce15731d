/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The daemon's own queries to the subnet administrator, each about one record. */
#ifndef SHCA_MAD_SA_H
#define SHCA_MAD_SA_H

#include "drivers/hosted/daemon/node/node.h"

struct shca_sa_query;

struct shca_sa_request {
	u8 method;
	u16 attribute;
	/* The record's fields that count. */
	u64 components;
	const void *record;
	size_t size;
	/* For all attempts together. */
	u32 timeout_ms;
	/* The multicast group that it is about, if any. */
	struct shca_gid group;
};

/* The query has ended. Without a record, "status" is -ETIMEDOUT or, for a refusal, -EINVAL. */
typedef void shca_sa_response_fn(void *owner, int status, const void *record);

/* Whether the subnet manager that configured the port still runs. */
bool shca_sa_serves(const struct shca_adapter *adapter);

/* Returns NULL if it cannot ask. "on_response" may be NULL, and is not called from within this. */
struct shca_sa_query *shca_sa_send(const struct shca_adapter *adapter,
				   const struct shca_sa_request *request,
				   shca_sa_response_fn *on_response, void *owner);

/* Accepts NULL. */
void shca_sa_cancel(struct shca_sa_query *query);
void shca_sa_cancel_all(struct shca_daemon *daemon);

#endif
