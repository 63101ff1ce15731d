/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* What the parts of the wire ask of each other. A target may be NULL, if no QP is there. */
#ifndef SHCA_COMMON_TRANSIT_H
#define SHCA_COMMON_TRANSIT_H

#include "drivers/common/cable.h"
#include "drivers/common/gateway.h"
#include "drivers/common/sender.h"
#include "drivers/common/timers.h"

/* ---- transit.c ---- */

void shca_pipe_init(struct shca_pipe *pipe, struct shca_fabric *fabric);
/* Makes it free at once, and wakes all that wait for it. */
void shca_pipe_reset(struct shca_pipe *pipe);

/* Whether the way between them is shaped or captured. */
bool shca_needs_wire(const struct shca_qp *sender, const struct shca_qp *target);
/* The same, or it was, and packets that did not travel in frames would pass some that do. */
bool shca_takes_wire(const struct shca_qp *sender, const struct shca_qp *target);
bool shca_multicast_needs_wire(const struct shca_qp *sender);

/* The most packets that a frame between them should have. */
u32 shca_transit_burst(const struct shca_qp *sender, const struct shca_qp *target, u8 mtu_shift);

/* shca_cables_pass(), which blames the packets' loss if it fails. */
bool shca_transit_passes(const struct shca_qp *sender, const struct shca_qp *target, u32 packets);

void shca_flow_init(struct shca_flow *flow, struct shca_task *task);

/*
 * What keeps the flow from sending a frame to the inbox now. If there is something, its task will
 * be run again.
 */
enum shca_stall shca_transit_admit(struct shca_flow *flow, const struct shca_qp *sender,
				   const struct shca_qp *target, const struct shca_inbox *inbox);

/*
 * Takes over the frame, which could have left at "ready", and puts what survives in the target's
 * inbox, or in those of a group's members. Blames any loss. Returns when its last byte leaves.
 */
u64 shca_transit_send(struct shca_frame *frame, struct shca_qp *sender, struct shca_qp *target,
		      u64 ready);

/* For each member of the group to which a frame is being sent. */
void shca_transit_copy_to(const struct shca_frame *frame, const struct shca_qp *sender,
			  struct shca_qp *member);

/* ---- inbox.c ---- */

void shca_inbox_init(struct shca_inbox *inbox, void (*run)(struct shca_task *task));
void shca_inbox_add(struct shca_qp *qp, struct shca_inbox *inbox, struct shca_frame *frame);
void shca_inbox_clear(struct shca_qp *qp, struct shca_inbox *inbox);

/* The inbox's task runs when its first frame has arrived, and ends with one of the next two. */
static inline struct shca_frame *shca_inbox_first(const struct shca_inbox *inbox)
{
	return list_first_entry(&inbox->frames, struct shca_frame, in_inbox);
}

void shca_inbox_pop(struct shca_qp *qp, struct shca_inbox *inbox);
void shca_inbox_retry(struct shca_qp *qp, struct shca_inbox *inbox);

/* Whether the QP has stopped receiving, or a cable was pulled, while the frame was on its way. */
bool shca_inbox_misses(struct shca_qp *qp, const struct shca_frame *frame);

bool shca_inbox_has_arrival_by(const struct shca_inbox *inbox, u64 time);

/* ---- pipeline.c ---- */

void shca_pipeline_init(struct shca_qp *qp);
void shca_pipeline_close(struct shca_qp *qp);
void shca_pipeline_reset(struct shca_qp *qp);

/* Sends the packet at the head of the send queue, or the first part of it. */
enum shca_progress shca_pipeline_start(struct shca_qp *qp, struct shca_qp *target,
				       const struct shca_packet *packet, u32 tail, int *turn);

/* In place of an ordinary step, while the pipeline is open. */
enum shca_progress shca_pipeline_step(struct shca_qp *qp, u32 tail, int *turn);

/* ---- answerer.c ---- */

void shca_answerer_init(struct shca_qp *qp);
void shca_answerer_reset(struct shca_qp *qp);

/* Takes over a request that is on its way to the QP. */
void shca_answerer_expect(struct shca_qp *qp, struct shca_frame *frame);

#endif
