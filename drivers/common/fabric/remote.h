/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * What the model keeps for peers that are not on the fabric. Their traffic travels in bursts too,
 * to and from an adapter's gateway, where the backend takes over.
 */
#ifndef SHCA_COMMON_FABRIC_REMOTE_H
#define SHCA_COMMON_FABRIC_REMOTE_H

#include "transport/rc/cwnd.h"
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

struct shca_gateway {
	struct shca_carrier *carrier; /* NULL while it is closed */
	bool congested;
	struct list_head outbox;
	struct shca_task task;
	struct shca_cwnd cwnd;
	struct shca_remote_errors errors;
};

#endif
