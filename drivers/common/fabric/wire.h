/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * The wire: what the model keeps for traffic that has to take time, get lost, or be seen as
 * packets. That is traffic over a shaped cable, at a static rate or to another host, and all
 * traffic during a capture. It travels in bursts. Times are those of shca_backend_now().
 */
#ifndef SHCA_COMMON_FABRIC_WIRE_H
#define SHCA_COMMON_FABRIC_WIRE_H

#include "drivers/common/fabric/congestion.h"
#include "drivers/common/fabric/shape.h"
#include "transport/packet/headers.h"
#include "transport/rc/rc.h"
#include "util/list.h"
#include "util/table.h"
#include "util/timer_queue.h"

#define SHCA_MAX_BYTES_IN_FLIGHT (256U << 20)

/* What one user's requests may take of that. Its responses may take as much again. */
#define SHCA_WIRE_SHARE (SHCA_MAX_BYTES_IN_FLIGHT / 16)

struct shca_wire_share {
	u64 bytes_in_flight;
};

/* For each lane of each input of the switch. */
#define SHCA_BUFFER_BURSTS 16

struct shca_burst;

/* What it waits for. */
enum shca_stall {
	SHCA_STALL_NONE,
	SHCA_STALL_ACK,
	SHCA_STALL_RECEIVE, /* the peer to post a receive */
	SHCA_STALL_BUSY, /* another process to leave a queue, a region or a memory window */
	SHCA_STALL_DRAINED, /* its program to move the QP out of SQD */
	SHCA_STALL_LINK, /* its turn on a link with a rate, or room on one with a delay */
	SHCA_STALL_CAPTURE, /* a capture's reader to catch up */
	SHCA_STALL_CHAOS, /* the moment that chaos has drawn for the next request */
	SHCA_STALL_HELD, /* its checked program to poll or sleep */
};

/* One who takes turns on pipes. */
struct shca_flow {
	struct list_head in_pipe;
	struct shca_task *task; /* is run when its turn comes */
	u64 ready_since; /* its next burst could have left then, or 0 if that is now */
	u64 due; /* its place among those that wait */
};

/* One direction of a cable. */
struct shca_pipe {
	struct shca_fabric *fabric;
	u64 free_at;
	u64 seed, draws; /* for its losses */
	struct list_head flows[SHCA_DATA_LANES]; /* that wait for it */
	struct shca_arbiter *arbiter; /* of the port that sends, or NULL for a single lane */
	struct shca_choice choice;
	struct shca_flow *served;
	/* A mask of the lanes that have no credit, and when each last got some back. */
	u32 blocked_lanes;
	u64 credited_at[SHCA_DATA_LANES];
	struct shca_task task;
};

/* Bursts in the switch. The first waits for its output. */
struct shca_buffer {
	struct list_head bursts;
	u32 length;
	struct shca_pipe *feeder; /* that needs its credits, or NULL for copies of multicast */
	u64 bytes; /* of such copies */
	u64 moved_at; /* when the last burst left it */
	struct shca_flow flow;
	struct shca_task task;
};

struct shca_cable {
	struct shca_shape shape;
	struct shca_pipe out, in;
	struct shca_buffer buffers[SHCA_DATA_LANES]; /* at the end of "out" */
	struct shca_buffer copies[SHCA_DATA_LANES]; /* at the start of "in" */
	u32 backlogs[SHCA_DATA_LANES]; /* the bursts for "in", in all buffers */
	struct shca_table cuts; /* the adapters that it cannot reach, by number */
};

struct shca_tap {
	/* Is shown each burst as it leaves its port. It must not call the model. */
	void (*see)(struct shca_tap *tap, const struct shca_burst *burst);
	/* The backend's to set. No more data is sent meanwhile, and nothing times out for that. */
	bool congested;
	struct list_head in_wire;
};

struct shca_wire {
	struct list_head taps;
	u32 shaped_cables, delaying_cables;
	u64 bytes_in_flight;
	struct shca_wire_share mads; /* for every port's QP 0 and QP 1 together */
	u16 doubtful_levels; /* a mask of those that some port discards, or once did */
	struct shca_timer_queue pipes;
	struct shca_task task; /* runs those */
};

/* Bursts in the order of their arrival times. */
struct shca_inbox {
	struct list_head bursts;
	struct list_head held; /* in the switch, and so with no arrival time yet */
	struct shca_task task;
	u64 blocked_since;
	const struct shca_burst *rewind; /* the first of them whose PSN goes back */
};

/* All that the fabric knows of a QP: what its packets' headers say, and what is on its way. */
struct shca_endpoint {
	struct shca_fabric *fabric;
	struct shca_adapter *adapter; /* NULL at the switch */
	struct shca_port *port;
	u32 qpn;
	u8 service;
	u16 pkey_index; /* QP 0 and QP 1 send with that of each vector, and take any */
	const struct shca_av *av; /* of its connection, or NULL for UD */
	struct shca_rc *rc; /* has its time-out, or is NULL */
	const void *owner; /* as in struct shca_cause */
	struct shca_wire_share *share; /* or NULL */

	bool remote; /* it is connected to a peer on another host */
	struct shca_flow request_flow, response_flow;
	u64 paced_until; /* no request or response of its own starts before */
	u64 last_arrival; /* of its requests */
	struct shca_throttle throttle;
	struct shca_inbox requests, answers;
	u32 mad_psn; /* of the next MAD that it sends */
	u32 answered_psns; /* of the READ at the head of "requests" */
};

static inline bool shca_endpoint_is_reliable(const struct shca_endpoint *endpoint)
{
	return endpoint->service == SHCA_SERVICE_RC || endpoint->service == SHCA_SERVICE_XRC;
}

struct shca_carrier;

/* In packets. */
struct shca_remote_errors {
	/* Dropped before a QP's transport saw them. */
	u64 bad_lengths, bad_icrcs, bad_opcodes, bad_pkeys, bad_qps, bad_sources, bad_mads;
	u64 overflows;
	/* As a responder. */
	u64 invalid_requests, duplicates, out_of_sequence;
	/* As a requester. */
	u64 sequence_naks, stray_answers;
	u64 unsent;
};

struct shca_gateway {
	struct shca_carrier *carrier; /* NULL while it is closed */
	bool congested;
	struct list_head outbox;
	struct shca_task task;
	struct shca_cwnd cwnd;
	struct shca_remote_errors errors;
};

#endif
