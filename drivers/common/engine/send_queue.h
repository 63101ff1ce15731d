/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* A send queue while the driver owns it. */
#ifndef SHCA_COMMON_ENGINE_SEND_QUEUE_H
#define SHCA_COMMON_ENGINE_SEND_QUEUE_H

#include "drivers/common/fabric/wire.h"

struct shca_context;
struct shca_qp;
struct shca_ring_req;

#define SHCA_RNR_RETRY_ENDLESS 7

/* What a send queue waits for. */
enum shca_stall {
	SHCA_STALL_NONE,
	SHCA_STALL_ACK, /* an acknowledgement; "retries" counts the time-outs so far */
	SHCA_STALL_RECEIVE, /* the peer to post a receive */
	SHCA_STALL_BUSY, /* another process to leave a queue, a region or a memory window */
	SHCA_STALL_DRAINED, /* its program to move the QP out of SQD */
	SHCA_STALL_LINK, /* its turn on a link with a rate, or room on one with a delay */
	SHCA_STALL_CAPTURE, /* a capture's reader to catch up */
	SHCA_STALL_CHAOS, /* the moment that chaos has drawn for the next request */
};

struct shca_queue_chaos {
	u64 seed, draws;
	u64 due; /* of the request at the head, or 0 */
	bool hurried;
	u32 aged; /* requests, from the head on, that have had their long wait */
};

/* The driver's progress on a send queue that it owns. */
struct shca_sender {
	enum shca_stall stall;
	bool owns;
	bool listening; /* has asked the poster to ring */
	bool started; /* on the request at the head */
	u8 injected; /* the status that it is to fail with, or 0 */
	struct shca_queue_chaos chaos;
	bool timing_out;
	bool awaits_readers;
	u32 awaited_epoch, awaited_bindings;
	u64 last_member; /* of the group, that has had the datagram */
	u8 retries, rnr_retries;
	u64 rnr_due;
	u64 blocked_since;
	u32 tail_when_taken;
	bool offered_to_poster; /* the last offer came because the provider was posting */
	bool offer_lapsed; /* and it was not taken */
	struct shca_task task;
	struct list_head in_waiters;

	/* Why the request at the head was last dropped, if anyone reads log entries. */
	const char *drop_kind;
	char drop_numbers[SHCA_CAUSE_NUMBERS];
	u64 tell_wait_at;
	bool has_waited;
};

void shca_sender_init(struct shca_qp *qp);
void shca_sender_wake(struct shca_qp *qp);
void shca_sender_run(struct shca_qp *qp);
void shca_sender_check_drained(struct shca_qp *qp);
void shca_sender_stop(struct shca_qp *qp);

int shca_method_ring(struct shca_context *context, const struct shca_ring_req *req);

#endif
