/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * What the model keeps for peers that are not on the fabric. Their traffic travels in bursts too,
 * between the same pipeline and answerer and an adapter's gateway, where the backend takes over.
 *
 *	gateway.c	which peers are remote, and the bursts that are about to leave
 *	send_window.c	how much RC may have under way
 *	intake.c	checks the packets that arrive, and joins them into bursts
 *	assembly.c	finds such a burst's place in its message
 */
#ifndef SHCA_COMMON_FABRIC_REMOTE_H
#define SHCA_COMMON_FABRIC_REMOTE_H

#include "util/list.h"
#include "util/timer_queue.h"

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

/* Its sizes are those that packets have in a receiver's socket buffer. */
struct shca_send_window {
	u32 size, limit;
	u64 held;
	struct list_head holders; /* in the order of their latest packets */
	struct list_head waiters;
	u64 quiet_since;
	struct shca_task watch;
};

struct shca_gateway {
	struct shca_carrier *carrier; /* NULL while it is closed */
	bool congested;
	struct list_head outbox;
	struct shca_task task;
	struct shca_send_window window;
	struct shca_remote_errors errors;
};

/* An RC QP's part in the send window. */
struct shca_window_share {
	u32 charge; /* for what has not been answered */
	u32 held; /* the part of that which may still be in a buffer */
	u32 wanted, granted; /* for its next burst */
	u32 max_psns; /* that may be unanswered; it shrinks with each loss */
	u64 sent_at;
	u32 marked_psn; /* follows a packet that left at "marked_at", unless that is 0 */
	u64 marked_at;
	struct list_head in_holders, in_waiters;
};

/* The SEND or WRITE of which a responder has had a part. */
struct shca_assembly {
	bool open, is_send;
	u32 offset;
	/* Of a WRITE. */
	u32 length, key;
	u64 addr;
};

struct shca_remote {
	bool on; /* the QP is connected to a remote peer */
	struct shca_window_share share;
	struct shca_assembly assembly;
	const char *told; /* the last cause of a drop that its process was given */
};

/* What a burst has in place of an offset, if it has come through a gateway. */
struct shca_burst_marks {
	bool starts; /* its message */
	bool ack_request;
	const char *flaw; /* why a request is invalid, if it is */
	u32 write_length;
};

#endif
