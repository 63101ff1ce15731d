/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* A send queue while the driver owns it. The engine runs it. */
#ifndef SHCA_COMMON_VERBS_SQ_H
#define SHCA_COMMON_VERBS_SQ_H

#include "drivers/common/fabric/wire.h"
#include "transport/explain/cause.h"
#include "util/list.h"
#include "util/timer_queue.h"

struct shca_qp;

struct shca_queue_chaos {
	u64 seed;
	u64 starts, lags, answers; /* how many it has drawn of each */
	u64 due; /* of the next request, or 0 */
	u64 answer_due; /* of the first answer in the inbox, or 0 */
	bool hurried;
	u32 aged; /* requests, from the next on, that have had their long wait */
};

/* The driver's progress with a provider's hold. */
struct shca_hold {
	u64 word, since;
	u64 checksum;
	u32 requests, spans, offset; /* that are in the checksum */
	bool no_checksum;
};

struct shca_sq {
	struct shca_task task;
	enum shca_stall stall;
	int turn; /* the bytes that it may still send before other tasks run */
	struct shca_queue_chaos chaos;
	u32 released_tail; /* if it is supervised, the requests before this have had their wait */
	struct shca_hold hold;

	/* Between the driver and the provider. */
	bool owns;
	bool listening; /* has asked the poster to ring */
	bool offered_to_poster; /* the last offer came because the provider was posting */
	bool offer_lapsed; /* and it was not taken */
	u32 tail_when_taken;

	/* Its link. */
	bool in_bursts; /* or else its last chunk took the instant link */
	bool awaits_srq;
	struct list_head in_waiters; /* of the receive queue that it found empty */
	u32 dated_tail; /* the requests before it have a time at which they were ready */
	u32 posted_tail; /* and those before this had been posted by "posted_at" */
	u64 posted_at;

	/* The request at the head. */
	bool started;
	u8 injected; /* the status that it is to fail with, or 0 */
	bool awaits_readers;
	u32 awaited_epoch, awaited_bindings;
	u64 blocked_since;

	/* For the log. */
	struct shca_cause loss; /* of the last packet that got no answer */
	bool told_loss, has_waited;
	u64 tell_wait_at;
};

void shca_sq_wake(struct shca_qp *qp);

/* Both return false, for a step that cannot go on. The delay may be SHCA_NEVER. */
bool shca_sq_wait(struct shca_qp *qp, enum shca_stall stall, u64 delay);
bool shca_sq_back_off(struct shca_qp *qp);

void shca_sq_stop_waiting(struct shca_qp *qp);

/* Gives it a turn at once. */
void shca_sq_run(struct shca_qp *qp);

/* For when the request at the head has ended, or is given up. */
void shca_sq_forget_request(struct shca_qp *qp);

/* Ends the draining in SQD, if no request is under way. */
void shca_sq_check_drained(struct shca_qp *qp);

/* Gives up all that is under way, with no completion. */
void shca_sq_reset(struct shca_qp *qp);

#endif
