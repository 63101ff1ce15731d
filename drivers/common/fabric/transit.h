/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* What the parts of the wire ask of each other. A target may be NULL, if none is there. */
#ifndef SHCA_COMMON_FABRIC_TRANSIT_H
#define SHCA_COMMON_FABRIC_TRANSIT_H

#include "drivers/common/fabric/cable.h"
#include "drivers/common/fabric/gateway.h"

/* ---- pipe.c ---- */

void shca_pipe_init(struct shca_pipe *pipe, struct shca_fabric *fabric,
		    struct shca_arbiter *arbiter);
/* Makes it free at once. */
void shca_pipe_reset(struct shca_pipe *pipe);

void shca_flow_init(struct shca_flow *flow, struct shca_task *task);

/*
 * Whether the flow, which has had a burst since "ready", may send that now. If not, it is added to
 * those that wait. "limited" says that the burst has a rate on its way.
 */
bool shca_pipe_admit(struct shca_pipe *pipe, struct shca_flow *flow, u8 lane, u64 ready,
		     bool limited);
void shca_pipe_add(struct shca_pipe *pipe, struct shca_flow *flow, u8 lane, u64 ready);

/* When such a burst starts. */
u64 shca_pipe_start(const struct shca_pipe *pipe, u8 lane, u64 ready);

/* Returns when the burst's last byte is through. */
u64 shca_pipe_occupy(struct shca_pipe *pipe, u64 rate, const struct shca_burst *burst, u64 start);

/* The buffer at the lane's far end has become full, or has had room again since "time". */
void shca_pipe_block(struct shca_pipe *pipe, u8 lane);
void shca_pipe_credit(struct shca_pipe *pipe, u8 lane, u64 time);

/* ---- crossbar.c ---- */

void shca_crossbar_connect(struct shca_cable *cable);
void shca_crossbar_disconnect(struct shca_cable *cable);

/* Takes over a burst, or a "copy" of a multicast one, and gets it to its target's inbox. */
void shca_crossbar_forward(struct shca_adapter *from, struct shca_burst *burst, bool copy);
bool shca_crossbar_takes_copy(const struct shca_adapter *to, u8 lane);

/*
 * Takes back the data that is still in the switch, and is to be sent again. Its buffers last far
 * longer than a real one's, and a loss is not to cost that time.
 */
void shca_inbox_recall(struct shca_inbox *inbox);

/* Discards all that is on its way to the endpoint. */
void shca_endpoint_reset(struct shca_endpoint *endpoint);

/* ---- transit.c ---- */

/* Whether the way between them is shaped or captured, has a static rate, or may lack a lane. */
bool shca_needs_wire(const struct shca_endpoint *sender, const struct shca_av *av,
		     const struct shca_endpoint *target);
/* The same, or it was, and packets that did not travel in bursts would pass some that do. */
bool shca_takes_wire(const struct shca_endpoint *sender, const struct shca_av *av,
		     const struct shca_endpoint *target);
bool shca_multicast_needs_wire(const struct shca_endpoint *sender, const struct shca_av *av);

/* The most packets that a burst between them should have. */
u32 shca_burst_limit(const struct shca_endpoint *sender, const struct shca_endpoint *target,
		     u8 mtu_shift);

/*
 * What keeps the flow from sending a burst to the inbox now. If there is something, its task will
 * be run again.
 */
enum shca_stall shca_transit_admit(struct shca_flow *flow, const struct shca_endpoint *sender,
				   const struct shca_av *av, const struct shca_endpoint *target,
				   const struct shca_inbox *inbox);

/*
 * Takes over the burst, which could have left at "ready", and puts what survives in the target's
 * inbox, or in those of a group's members. Gives the cause of any loss. Returns when its last byte
 * leaves.
 */
u64 shca_transit_send(struct shca_burst *burst, struct shca_endpoint *sender,
		      struct shca_endpoint *target, u64 ready, struct shca_cause *cause);

/* For each member of the group to which a burst is being sent. */
void shca_transit_copy_to(const struct shca_burst *burst, const struct shca_endpoint *sender,
			  struct shca_endpoint *member);

/* ---- inbox.c ---- */

/* "requester" is the task that sends its requests. */
void shca_endpoint_init(struct shca_endpoint *endpoint, struct shca_task *requester);

void shca_inbox_add(struct shca_endpoint *endpoint, struct shca_inbox *inbox,
		    struct shca_burst *burst);

/* The inbox's task runs when its first burst has arrived, and ends with one of the next two. */
static inline struct shca_burst *shca_inbox_first(const struct shca_inbox *inbox)
{
	return list_first_entry(&inbox->bursts, struct shca_burst, in_inbox);
}

void shca_inbox_pop(struct shca_endpoint *endpoint, struct shca_inbox *inbox);
void shca_inbox_retry(struct shca_endpoint *endpoint, struct shca_inbox *inbox);

/* Fails if a link has gone down while the burst was on its way. */
bool shca_burst_has_arrived(const struct shca_burst *burst, const struct shca_endpoint *target,
			    struct shca_cause *cause);

bool shca_inbox_has_arrival_by(const struct shca_inbox *inbox, u64 time);

#endif
