/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* A transfer is a message that an agent has not finished sending or receiving. */
#ifndef SHCA_MAD_TRANSFER_H
#define SHCA_MAD_TRANSFER_H

#include <infiniband/umad_sa.h>

#include "drivers/hosted/daemon/mad/agent.h"

struct shca_mad_transfer {
	struct shca_mad_agent *agent;
	struct list_head in_agent;
	struct event *timer;
	/* All that is to be sent, or the first segment that has come. */
	struct shca_mad_message *message;
	size_t held;
	u32 retries_left;

	/* RMPP counts from 1. There are no "segments" in a single MAD, nor yet in an assembly. */
	u32 segments, latest, acknowledged, window_end;
	struct evbuffer *assembled;
};

/* ---- transfer.c ---- */

/* Takes over the message, unless it returns NULL. */
struct shca_mad_transfer *shca_mad_transfer_create(struct shca_mad_agent *agent,
						   struct list_head *list,
						   struct shca_mad_message *message,
						   event_callback_fn on_timeout);
void shca_mad_transfer_destroy(struct shca_mad_transfer *transfer);
/* Counts more memory against its agent, or returns false. */
bool shca_mad_transfer_hold(struct shca_mad_transfer *transfer, size_t size);
void shca_mad_transfer_wait(struct shca_mad_transfer *transfer, u32 ms);

/* The send that an incoming MAD answers or acknowledges, or NULL. */
struct shca_mad_transfer *shca_mad_find_send(const struct shca_mad_agent *agent,
					     const struct shca_mad_message *answer);
int shca_mad_post(const struct shca_mad_agent *agent, const struct shca_mad_address *to,
		  const void *mad);
bool shca_mad_is_response(const struct shca_mad_message *message);
/* Whether the agent is still sending the same transaction. */
bool shca_mad_is_under_way(const struct shca_mad_agent *agent,
			   const struct shca_mad_message *message);
bool shca_class_has_oui(u8 class);

/* ---- rmpp.c ---- */

/* The size of the headers that each segment repeats, or 0 if the class has no RMPP. */
size_t shca_rmpp_headers_size(u8 class);
bool shca_rmpp_is_active(const struct shca_mad_message *message);

/* Each sends what the window allows of the unacknowledged segments. */
int shca_rmpp_start(struct shca_mad_transfer *send);
int shca_rmpp_resend(struct shca_mad_transfer *send);

/* Takes over a MAD in which RMPP is active. Returns the message that it completes, or NULL. */
struct shca_mad_message *shca_rmpp_receive(struct shca_mad_agent *agent,
					   struct shca_mad_message *segment);

#endif
