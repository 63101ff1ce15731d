/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * Management datagrams, as Linux's RDMA core offers them to its clients.
 *
 *	agent.c		who gets which MAD, and the wait for a response
 *	transfer.c	messages that are under way
 *	rmpp.c		messages of many segments
 *	umad.c, file.c	/dev/infiniband/umadN and issmN
 *	sa.c		the daemon's own queries to the subnet administrator
 *
 * Functions return 0 or the negative errno that Linux gives.
 */
#ifndef SHCA_MAD_AGENT_H
#define SHCA_MAD_AGENT_H

#include "drivers/common/management/management.h"
#include "drivers/hosted/daemon/node/node.h"

/* What one agent may have under way. */
#define SHCA_MAD_MAX_TRANSFERS 4096
#define SHCA_MAD_MAX_HELD (128U << 20)

struct shca_mad_message {
	struct list_head link;
	struct shca_mad_address peer;
	/* How long to wait for a response, or 0 for none, and how often to ask again. */
	u32 timeout_ms, retries;
	/* It is the agent's own, cut down to its header. */
	bool timed_out;
	/* Free for whoever holds the message. */
	u32 mark;
	size_t length;
	/* Whatever the length, there are at least SHCA_MAD_SIZE. */
	_Alignas(u64) u8 bytes[];
};

struct shca_mad_registration {
	u32 qpn;
	/* With the class 0, an agent gets only the responses to its requests. */
	u8 class, class_version;
	u8 oui[3];
	u8 rmpp_version;
	/* It sends and receives the segments of RMPP, and not whole messages. */
	bool does_own_rmpp;
	u64 methods[2];
};

struct shca_mad_agent {
	struct shca_hca *hca;
	struct shca_mad_registration registration;
	/* Takes over the message, and may unregister the agent. */
	void (*receive)(struct shca_mad_agent *agent, struct shca_mad_message *message);

	/* The rest is agent.c's. */
	struct list_head in_hca;
	/* The upper half of its transaction IDs. */
	u32 hi_tid;
	struct list_head sends, assemblies;
	u32 transfers;
	size_t held;
};

struct shca_mads *shca_mads_create(struct shca_daemon *daemon);
void shca_mads_destroy(struct shca_mads *mads);

/* The "receive" of struct shca_management_ops. Agents get the MAD once the model has returned. */
bool shca_mads_receive(struct shca_adapter *adapter, u32 qpn, const struct shca_mad_address *from,
		       const void *mad, u32 length);

/* The caller fills in the first three members. */
int shca_mad_agent_register(struct shca_mad_agent *agent);
void shca_mad_agent_unregister(struct shca_mad_agent *agent);

/* Gives zeroes, or NULL. shca_free() frees it. */
struct shca_mad_message *shca_mad_message_create(size_t length);

/* Counts a message that has reached the agent in vain, and frees it. */
void shca_mad_drop(struct shca_mad_agent *agent, struct shca_mad_message *message);

/* Takes over the message, even if it fails. */
int shca_mad_agent_send(struct shca_mad_agent *agent, struct shca_mad_message *message);

static inline struct shca_mad_header *shca_mad_header_of(const struct shca_mad_message *message)
{
	return (struct shca_mad_header *)message->bytes;
}

#endif
