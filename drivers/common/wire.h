/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * The wire: what the model keeps for traffic that has to take time, get lost, or be seen as
 * packets. That is traffic over a shaped cable, and all traffic during a capture. It travels in
 * frames.
 *
 *	pipeline.c	the requester: sends ahead, takes acknowledgements, and goes back
 *	cable.c		each port's cable to the switch: its state, rate, delay and loss
 *	inbox.c		the frames on their way to a QP
 *	answerer.c	the responder: puts requests in sequence, and answers them
 *
 * Times are those of shca_host_now().
 */
#ifndef SHCA_COMMON_WIRE_H
#define SHCA_COMMON_WIRE_H

#include "drivers/common/shape.h"
#include "util/agenda.h"
#include "util/list.h"
#include "util/table.h"

#define SHCA_MAX_RD_ATOMIC 16

/* Room for the numbers that go with the cause of an error. */
#define SHCA_CAUSE_NUMBERS 160

#define SHCA_MAX_BYTES_IN_FLIGHT (256U << 20)

struct shca_frame;

/* One who takes turns on pipes. */
struct shca_flow {
	struct list_head in_pipe;
	struct shca_task *task; /* is run when its turn comes */
	u64 ready_since; /* its next frame could have left then, or 0 if that is now */
};

/* One direction of a cable. */
struct shca_pipe {
	struct shca_fabric *fabric;
	u64 free_at;
	u64 seed, draws; /* for its losses */
	struct list_head flows; /* that wait for it */
	struct shca_flow *served;
	struct shca_task task;
};

struct shca_cable {
	struct shca_shape shape;
	struct shca_pipe out, in;
	struct shca_table cuts; /* the adapters that it cannot reach, by number */
};

struct shca_tap {
	/* Is shown each frame as it leaves its port. It must not call the model. */
	void (*see)(struct shca_tap *tap, const struct shca_frame *frame);
	/* The host's to set. No more data is sent meanwhile, and nothing times out for that. */
	bool congested;
	struct list_head in_wire;
};

struct shca_wire {
	struct list_head taps;
	u32 shaped_cables, delaying_cables;
	u64 bytes_in_flight;
};

/* Frames in the order of their arrival times. */
struct shca_inbox {
	struct list_head frames;
	struct shca_task task;
	u64 blocked_since;
};

/*
 * While an RC QP's pipeline is open, the head of its send queue, with the offset and the PSN that
 * go with that, is the oldest packet that has not been acknowledged.
 */
struct shca_pipeline {
	bool open;
	bool recovering; /* has gone back, and had no acknowledgement since */
	u32 head_psn; /* a copy that the process cannot change */
	u32 position, offset, psn; /* of the next packet to send */
	u32 end_psn; /* of the first that has never been sent */
	u32 reads; /* and atomics, between the head and "position" */
	u32 seen_tail;
	u64 sent_until;
	u64 last_arrival;
	u64 resume_at; /* after an RNR NAK */
	/* Of the last loss or NAK, for the note if a request fails. */
	const char *cause;
	char cause_numbers[SHCA_CAUSE_NUMBERS];
	struct shca_task timer;
	struct shca_flow flow;
	struct shca_inbox responses;
};

struct shca_atomic_result {
	u32 psn;
	u64 original;
};

struct shca_answerer {
	bool awaits_resend; /* has sent a NAK */
	u32 msn;
	u32 read_psns; /* answered so far, of the READ at the head of the inbox */
	const struct shca_frame *rewind; /* in the inbox, where its requester went back */
	u32 atomics;
	struct shca_atomic_result recent_atomics[SHCA_MAX_RD_ATOMIC];
	struct shca_flow flow;
	struct shca_inbox requests;
};

#endif
