/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * The RC protocol for one QP, as the driver runs it. UC and UD use the requester and the responder
 * too, with no answers.
 *
 *	requester.c	sends requests, ahead of their answers
 *	completer.c	takes the answers, completes requests, and goes back after a loss
 *	responder.c	puts requests in sequence, and answers them
 *	timers.c	the transport timer and the RNR timer
 *	cwnd.c		how much may be unanswered on the way to other hosts
 *
 * It knows its peer only by the chunks that a link brings. Numbers such as 9.7.4.1 and C9-88 are
 * sections and rules of the InfiniBand Architecture Specification, volume 1.
 */
#ifndef SHCA_TRANSPORT_RC_RC_H
#define SHCA_TRANSPORT_RC_RC_H

#include "transport/exec/request.h"
#include "transport/exec/respond.h"
#include "transport/packet/headers.h"
#include "transport/rc/cwnd.h"

#define SHCA_MAX_RD_ATOMIC 16
#define SHCA_RNR_RETRY_ENDLESS 7

struct shca_qp_attr {
	u32 state, cur_state;
	u32 access, qkey, rq_psn, sq_psn, dest_qpn;
	struct shca_av av;
	u32 path_mtu, path_mig_state;
	u16 pkey_index;
	bool notify_drained, sq_draining;
	u8 port, timeout, retry_cnt, rnr_retry, min_rnr_timer, max_rd_atomic, max_dest_rd_atomic;
};

struct shca_transport_errors {
	/* As a requester. The first includes the next four, but no flushed request. */
	u64 failed_requests;
	u64 remote_access_errors, remote_invalid_requests, retries_exceeded, rnr_retries_exceeded;
	u64 ack_timeouts;
	/* As a responder. */
	u64 refused_accesses, missing_receives;
};

enum shca_tx {
	SHCA_TX_SENT,
	SHCA_TX_ANSWERED, /* by a link of no delay */
	SHCA_TX_BUSY, /* the link wakes the requester when it has room */
	SHCA_TX_COPY_ERROR, /* the requester's memory has gone */
};

struct shca_rc_ops {
	u64 (*now)(void);

	/* Has shca_rc_send() called soon. */
	void (*wake)(struct shca_rc *rc);

	/* Takes the request at the head off the queue. "cause" may be NULL. */
	void (*complete)(struct shca_rc *rc, const struct shca_send_wqe *wqe,
			 enum shca_wc_status status, const struct shca_cause *cause);

	/* ---- The link ---- */

	/*
	 * Sends a chunk of "wqe", which it may first cut short with shca_chunk_trim(). An answer
	 * has a cause if it is a NAK, and no spans if its data is in place already.
	 */
	enum shca_tx (*transmit)(struct shca_rc *rc, const struct shca_send_wqe *wqe,
				 struct shca_chunk *chunk, struct shca_chunk *answer,
				 struct shca_cause *cause);

	/* Whether a new chunk of "wqe" may leave while earlier ones are unanswered. */
	bool (*may_send_ahead)(struct shca_rc *rc, const struct shca_send_wqe *wqe);

	/* All that is unanswered will be sent again, so the link may drop what it still holds. */
	void (*rewind)(struct shca_rc *rc);

	/* Whether the link is itself late with an answer, which then is not lost. */
	bool (*is_late)(struct shca_rc *rc);

	/*
	 * An RNR NAK asks for "delay". Returns how long to wait, which may be longer if the link
	 * will call shca_rc_resume() once a receive is posted.
	 */
	u64 (*await_receive)(struct shca_rc *rc, u64 delay, const struct shca_cause *cause);
};

/* The SEND or WRITE of which the responder has had a part. */
struct shca_rc_message {
	bool open, is_send;
	u32 offset;
	u32 length, key; /* of a WRITE, with the next */
	u64 addr;
};

struct shca_rc {
	/* The driver sets these. */
	const struct shca_rc_ops *ops;
	const struct shca_qp_attr *attr;
	struct shca_requester *requester;
	const struct shca_responder *responder;
	struct shca_timer_queue *timers;
	struct shca_transport_errors *errors;
	struct shca_traffic *traffic; /* may be NULL */
	struct shca_send_wqe *wqe; /* room for one, of the queue's stride */
	u32 max_sge, max_inline;
	u64 sent_until; /* when the last chunk has left its port */

	/*
	 * The requester. The queue's head, at its offset, is the oldest packet with no answer.
	 *
	 *	head_psn	    psn			end_psn
	 *	|---- sent ----|---- to send again ----|---- never sent ---->
	 */
	u32 head_psn, psn, end_psn;
	u32 position, offset; /* of "psn" in the queue */
	u32 first_offset; /* at which the driver took the head over from the provider */
	u32 reads; /* and atomics, from "head_psn" to "psn" */
	u32 fetched; /* the position of "wqe", if "has_wqe" */
	bool has_wqe;
	struct shca_cwnd_share share;

	/* The completer. */
	u8 retries, rnr_retries;
	bool recovering; /* has gone back, and had no answer since */
	bool awaits_receive;
	u64 rnr_due;
	struct shca_task timer;

	/* The responder. */
	struct shca_rc_message message;
	u32 early_psn, early_psns; /* of WRITEs whose data is in place ahead of their turn */
	bool sent_nak;
	u32 msn;
	u32 atomics;
	struct {
		u32 psn;
		u64 original;
	} recent_atomics[SHCA_MAX_RD_ATOMIC];
};

/* Whether all that it has sent has been answered. */
static inline bool shca_rc_is_idle(const struct shca_rc *rc)
{
	return rc->head_psn == rc->end_psn;
}

/* The position of the request that it sends from next. */
static inline u32 shca_rc_position(const struct shca_rc *rc)
{
	return shca_rc_is_idle(rc) ? rc->requester->head : rc->position;
}

/* ---- requester.c ---- */

void shca_rc_init(struct shca_rc *rc);
void shca_rc_reset(struct shca_rc *rc);

/* The driver now owns the queue, whose head may have been sent in part. */
void shca_rc_take_over(struct shca_rc *rc, u32 head, u32 offset);

enum shca_rc_wait {
	SHCA_RC_GO_ON,
	SHCA_RC_WAIT_ANSWER,
	SHCA_RC_WAIT_RECEIVE,
	SHCA_RC_WAIT_LINK,
};

/* Sends one chunk of the requests before "tail". A local request waits until it is idle. */
enum shca_rc_wait shca_rc_send(struct shca_rc *rc, u32 tail);

/* ---- completer.c ---- */

/* A checked copy of a request, which lasts until another is fetched. */
const struct shca_send_wqe *shca_rc_fetch(struct shca_rc *rc, u32 position);

/* Ends the request at the head. After an error, nothing is unanswered any more. */
void shca_rc_complete(struct shca_rc *rc, enum shca_wc_status status,
		      const struct shca_cause *cause);

/* Gives up all that is unanswered. */
void shca_rc_stop(struct shca_rc *rc);

/* Whether the answer is to something that has been sent, and has had none. */
bool shca_rc_awaits(const struct shca_rc *rc, const struct shca_chunk *answer);

/* For one that it awaits. */
void shca_rc_take_answer(struct shca_rc *rc, const struct shca_chunk *answer,
			 const struct shca_cause *cause);

/* ---- timers.c ---- */

/* For a link that has kept the oldest request or its answer waiting: that time is not to count. */
void shca_rc_extend_timeout(struct shca_rc *rc);

/* Ends a wait for a receive. The caller wakes the requester. */
void shca_rc_resume(struct shca_rc *rc);

/* ---- responder.c ---- */

/*
 * Returns SHCA_ACK if the request is to be run, and then has left only what is new in it, and given
 * it its place in its message. "malformed" is why the link found it invalid, or NULL.
 */
enum shca_verdict shca_rc_check_request(struct shca_rc *rc, struct shca_chunk *request,
					const char *malformed, struct shca_cause *cause);

/* Takes the data that is in place already out of a request whose turn has come. */
void shca_rc_skip_early_data(const struct shca_rc *rc, struct shca_chunk *request);

/*
 * Follows the check and any run, and returns the final verdict. An answer with no PSNs is none.
 * "original" is what an atomic found.
 */
enum shca_verdict shca_rc_answer(struct shca_rc *rc, const struct shca_chunk *request,
				 enum shca_verdict verdict, u64 original,
				 struct shca_chunk *answer);

/* Returns false. */
bool shca_psns_differ(u32 sq_psn, u32 rq_psn, const void *owner, struct shca_cause *cause);

#endif
