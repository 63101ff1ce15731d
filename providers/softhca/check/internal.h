/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The checker's own parts. Unless a function says otherwise, callers hold the checker's lock. */
#ifndef SHCA_PROVIDER_CHECK_INTERNAL_H
#define SHCA_PROVIDER_CHECK_INTERNAL_H

#include "providers/softhca/check/check.h"
#include "util/ranges.h"
#include "util/user/findings.h"

#define SHCA_MAX_FRAMES 32

/* There is one for each different stack, for good. */
struct shca_stack {
	u32 expiries; /* of holds that ended with a post from here */
	int depth;
	void *frames[SHCA_MAX_FRAMES];
};

/* The place of a call, under the words that introduce it. Without a stack, it is left out. */
struct shca_witness {
	const char *title;
	const struct shca_stack *stack;
};

struct shca_bytes {
	u64 start, end;
};

/* It is empty unless its start is below its end. */
static inline struct shca_bytes shca_intersection(struct shca_bytes a, struct shca_bytes b)
{
	return (struct shca_bytes){ max_t(u64, a.start, b.start), min_t(u64, a.end, b.end) };
}

/* In races.c. */
void shca_hide_from_tsan(bool hides);

/* ---- findings.c ---- */

/* It comes after every other lock. The sanitizers do not see what is done under it. */
void shca_check_lock(void);
void shca_check_unlock(void);

/* Runs the statements under that lock, if the program is checked. */
#define SHCA_CHECKING(...)                   \
	do {                                 \
		if (shca_checker_is_on()) {  \
			shca_check_lock();   \
			__VA_ARGS__;         \
			shca_check_unlock(); \
		}                            \
	} while (0)

/* The caller's. It is taken once for each verb. */
struct shca_stack *shca_here(void);

/* A repeat, which has the same kind and stacks, is not reported. */
shca_formats(4) void shca_report(enum shca_finding_kind kind, struct shca_witness first,
				 struct shca_witness second, const char *format, ...);

#define SHCA_WITNESS(title, stack) ((struct shca_witness){ title, stack })
#define SHCA_NO_WITNESS SHCA_WITNESS(NULL, NULL)

/* For a process that would exit with this status. Needs no lock. */
bool shca_findings_fail_exit(int status);

/* A checker that had no memory would miss mistakes without a word, so this ends the process. */
void *shca_check_must(void *allocated);

/* ---- requests.c ---- */

struct shca_posted_buffer {
	struct shca_sge sge;
	struct shca_bytes range; /* of the program's addresses */
	struct shca_range claim;
	struct shca_posted_request *claimant; /* NULL if it has no claim */
};

/* A send request or a receive, from its post until its completion has been polled. */
struct shca_posted_request {
	struct list_head in_queue;
	struct softhca_context *context;
	struct shca_stack *posted;
	u64 wr_id;
	u32 queue_number;
	u32 position;
	const char *queue_name, *name;
	bool is_written; /* its buffers, by the adapter */
	bool is_receive, was_stale, overlaps;
	u64 length;

	/* For a send request. */
	u8 opcode;
	bool is_fenced;
	u32 rkey;
	struct shca_bytes remote;
	u32 reads_in_flight; /* that an adapter could have, with this one */

	u8 *snapshot; /* of its buffers at the post, or NULL */
	u32 count;
	struct shca_posted_buffer buffers[];
};

#define SHCA_REQUEST_FORMAT "%s %u, wr_id %llu: "
#define SHCA_REQUEST_ARGS(request) (request)->queue_name, (request)->queue_number, (request)->wr_id
#define SHCA_POSTED(request) SHCA_WITNESS("posted", (request)->posted)

/* Copies "template". A buffer that the adapter will refuse gets an empty range. */
struct shca_posted_request *shca_posted_create(struct shca_posted_request template,
					       const struct shca_sge *sge, u32 count);
void shca_posted_destroy(struct shca_posted_request *request);

/* Whether the program's addresses are still those of its regions. */
bool shca_posted_is_attached(const struct shca_posted_request *request);

/* Reports a key whose memory has been unmapped or replaced, and returns whether there was one. */
bool shca_report_if_stale(const struct shca_posted_request *request, enum shca_finding_kind kind,
			  const char *when);

void shca_take_snapshot(struct shca_posted_request *request);
void shca_drop_snapshot(struct shca_posted_request *request);

/* The addresses from the first byte that differs to the last, in the first buffer that does. */
bool shca_find_change(const struct shca_posted_request *request, struct shca_bytes *changed);

/* For one that has completed with a local protection error. */
void shca_report_if_deregistered(const struct shca_posted_request *request);

/* ---- claims.c: the bytes that outstanding requests let the adapter write ---- */

/* Warns of any overlap. */
void shca_claim_buffers(struct shca_posted_request *request);
void shca_drop_claims(struct shca_posted_request *request);

/* Whether an outstanding READ or atomic may write the request's buffers. */
bool shca_buffers_await_response(const struct shca_posted_request *request);

/* ---- sends.c ---- */

void shca_track_send(struct softhca_qp *qp, struct shca_send_wqe *wqe, u64 wr_id);
void shca_retire_sends(struct softhca_qp *qp, const struct shca_cqe *cqe);
void shca_forget_sends(struct softhca_qp *qp);

/* At the end of a post. */
void shca_start_hold_time(struct softhca_qp *qp);

/* Ends all holds, and waits for the driver. Hardware is done in the time that a command takes. */
void shca_let_sends_leave(void);

/* For a region that is about to go. Its users then leave. */
void shca_report_held_users(struct softhca_context *context, u32 lkey);

/* In a forked child. */
void shca_forget_holds(void);

/* ---- receives.c ---- */

void shca_track_receive(struct softhca_context *context, struct softhca_rq *rq,
			const struct ibv_recv_wr *wr);

/* "cqe" is NULL for one that is dropped. */
void shca_retire_receive(struct softhca_rq *rq, u32 position, const struct shca_cqe *cqe);
void shca_forget_receives(struct softhca_rq *rq);

#endif
