// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Holds send requests back, and judges what the program does meanwhile. It cannot have learnt that
 * a held request is done, by any means, so whatever it does to that request's buffer is a mistake.
 * docs/internals/checker.md has the protocol.
 */
#include "providers/softhca/check/internal.h"
#include "util/checksum.h"

/* A program that never polls pays the longest time once for each place from which it posts. */
#define LONGEST_HOLD_NS (10 * SHCA_MILLISECOND)
#define MAX_HALVINGS 8

/* A hold also ends after this many polls in vain, and at these sizes. */
#define VAIN_POLLS 64
#define MAX_HELD_REQUESTS 1024
#define MAX_HELD_BYTES (64ULL << 20)

struct shca_checked_sq {
	struct softhca_qp *qp;
	struct list_head started, held; /* requests, oldest first */
	struct list_head in_holders;
	u64 hold; /* the shared word, while it is on */
	u64 held_bytes;
	u32 fence; /* the position of the last held request with a fence, or else of the first */
	u32 held_reads; /* from there on */
};

static struct list_head holders = { &holders, &holders };
static u32 vain_polls;

static struct shca_qp_record *record_of(const struct shca_checked_sq *sq)
{
	return sq->qp->requester.record;
}

/* ---- The end of a hold ---- */

/* A later request may have let the adapter write the same bytes. */
static bool may_judge(const struct shca_posted_request *request)
{
	return request->snapshot && shca_posted_is_attached(request) &&
	       !(request->is_written ? request->overlaps : shca_buffers_await_response(request));
}

static void report_change(const struct shca_posted_request *request, struct shca_bytes changed)
{
	shca_report(
		request->is_written ? SHCA_FINDING_READ_BUFFER_WRITTEN :
				      SHCA_FINDING_SEND_BUFFER_CHANGED,
		SHCA_POSTED(request), SHCA_NO_WITNESS,
		SHCA_REQUEST_FORMAT
		"%llu bytes at %#llx changed after the %s was posted, and before it had started",
		SHCA_REQUEST_ARGS(request), changed.end - changed.start, changed.start,
		request->name);
}

static void report_freed(const struct shca_checked_sq *sq)
{
	const struct shca_posted_request *request;

	list_for_each_entry(request, &sq->held, in_queue)
		if (request->snapshot)
			shca_report_if_stale(request, SHCA_FINDING_BUFFER_FREED,
					     "after the post, and before it had started");
}

static u64 checksum_at_post(const struct shca_checked_sq *sq)
{
	const struct shca_posted_request *request;
	u64 sum = 0;

	list_for_each_entry(request, &sq->held, in_queue) {
		const u8 *bytes = request->snapshot;

		for (u32 i = 0; bytes && i < request->count;
		     bytes += request->buffers[i++].sge.length)
			sum = shca_checksum(sum, bytes, request->buffers[i].sge.length);
	}
	return sum;
}

/*
 * The driver has found that some buffer had changed. By now a READ's has changed in any case, so a
 * READ is blamed only if no other request can be.
 */
static void blame_expired(const struct shca_checked_sq *sq)
{
	const struct shca_posted_request *request, *suspect = NULL;
	struct shca_bytes changed;

	list_for_each_entry(request, &sq->held, in_queue) {
		if (!request->snapshot)
			continue;
		if (!may_judge(request))
			return;
		if (!request->is_written && shca_find_change(request, &changed)) {
			report_change(request, changed);
			return;
		}
		if (!suspect || (request->is_written && !suspect->is_written))
			suspect = request;
	}
	if (suspect)
		report_change(suspect, suspect->buffers[0].range);
}

static void close_hold(struct shca_checked_sq *sq)
{
	struct shca_posted_request *request, *next;

	list_for_each_entry_safe(request, next, &sq->held, in_queue) {
		shca_drop_snapshot(request);
		list_del_init(&request->in_queue);
		list_add_tail(&request->in_queue, &sq->started);
	}
	list_del_init(&sq->in_holders);
	sq->hold = sq->held_bytes = sq->held_reads = 0;
}

/* Whether the requests are held even now. If the driver has ended the hold, this judges it. */
static bool is_holding(struct shca_checked_sq *sq)
{
	u64 word;

	if (!sq->hold)
		return false;
	/* After the caller's look at the buffers. Pairs with the driver's swap. */
	shca_read_barrier();
	word = shca_load_acquire(&record_of(sq)->hold);
	if (word == sq->hold && shca_load(&record_of(sq)->state) == SHCA_QPS_RTS)
		return true;
	/* Otherwise the QP has failed, and flushes its requests without a look at their buffers. */
	if (word != sq->hold || !shca_cas(&record_of(sq)->hold, word, 0)) {
		word = shca_load_acquire(&record_of(sq)->hold);
		list_last_entry(&sq->held, struct shca_posted_request, in_queue)
			->posted->expiries++;
		if (shca_hold_state(word) == SHCA_HOLD_NO_CHECKSUM)
			report_freed(sq);
		else if (shca_hold_state(word) == SHCA_HOLD_EXPIRED &&
			 shca_load(&record_of(sq)->held_checksum) != checksum_at_post(sq))
			blame_expired(sq);
	}
	close_hold(sq);
	return false;
}

/* A report takes a while, for which the driver is to wait. */
static bool prolong(struct shca_checked_sq *sq)
{
	shca_exchange(&record_of(sq)->held_until, 0);
	return is_holding(sq);
}

static void release(struct shca_checked_sq *sq)
{
	const struct shca_ring_req ring = { .queue = SHCA_RING_SEND, .id = sq->qp->requester.qpn };
	const struct shca_posted_request *request;
	struct shca_bytes changed;

	if (!prolong(sq))
		return;
	/* What has been seen counts only if the request was still held afterwards. */
	list_for_each_entry(request, &sq->held, in_queue) {
		if (!may_judge(request) || !shca_find_change(request, &changed))
			continue;
		if (!is_holding(sq))
			return;
		report_change(request, changed);
	}
	report_freed(sq);
	shca_store_release(&record_of(sq)->hold, 0);
	close_hold(sq);
	shca_ring(shca_qp_context(sq->qp), &ring);
}

static void release_all(bool waits)
{
	while (!list_empty(&holders)) {
		struct shca_checked_sq *sq =
			list_first_entry(&holders, struct shca_checked_sq, in_holders);

		release(sq);
		if (waits)
			shca_print_driver_log_after_post(sq->qp);
	}
}

void shca_check_sleeping(void)
{
	SHCA_CHECKING(release_all(false));
}

void shca_check_polled_in_vain(void)
{
	if (shca_load(&holders.next) != &holders)
		SHCA_CHECKING(if (++vain_polls >= VAIN_POLLS) release_all(false));
}

void shca_let_sends_leave(void)
{
	release_all(true);
}

void shca_forget_holds(void)
{
	while (!list_empty(&holders))
		close_hold(list_first_entry(&holders, struct shca_checked_sq, in_holders));
}

/* ---- Mistakes that follow from the calls ---- */

static bool uses_result(const struct shca_posted_request *later,
			const struct shca_posted_request *earlier, struct shca_bytes *bytes)
{
	for (u32 i = 0; !later->is_written && i < later->count; i++) {
		for (u32 j = 0; j < earlier->count; j++) {
			*bytes = shca_intersection(later->buffers[i].range,
						   earlier->buffers[j].range);
			if (bytes->start < bytes->end)
				return true;
		}
	}
	return false;
}

/* An atomic is executed in its turn, but a READ may fetch its data after later requests. */
static bool overwrites_source(const struct shca_posted_request *later,
			      const struct shca_posted_request *earlier, struct shca_bytes *bytes)
{
	*bytes = shca_intersection(later->remote, earlier->remote);
	return earlier->opcode == SHCA_OP_READ && later->opcode != SHCA_OP_READ &&
	       later->rkey == earlier->rkey && bytes->start < bytes->end;
}

static void check_fence(struct shca_checked_sq *holder, const struct shca_posted_request *later,
			bool same_queue)
{
	const struct shca_posted_request *earlier;
	struct shca_bytes bytes;
	bool uses;

	list_for_each_entry(earlier, &holder->held, in_queue) {
		/* A fence has waited for all that came before it. */
		if (!earlier->is_written ||
		    (same_queue && (s32)(earlier->position - holder->fence) < 0))
			continue;
		uses = uses_result(later, earlier, &bytes);

		if (uses || (same_queue && overwrites_source(later, earlier, &bytes))) {
			shca_report(
				SHCA_FINDING_MISSING_FENCE, SHCA_POSTED(later),
				SHCA_WITNESS("the earlier request was posted", earlier->posted),
				SHCA_REQUEST_FORMAT
				"the %s %s %llu bytes at %#llx, which the %s with wr_id %llu on QP %u has yet to %s",
				SHCA_REQUEST_ARGS(later), later->name,
				uses ? "sends" : "overwrites the peer's", bytes.end - bytes.start,
				bytes.start, earlier->name, earlier->wr_id, earlier->queue_number,
				uses ? "fill" : "fetch");
			return;
		}
	}
}

static void check_fences(struct shca_checked_sq *sq, const struct shca_posted_request *later)
{
	struct shca_checked_sq *holder, *next;

	if (sq->held_reads && !later->is_fenced)
		check_fence(sq, later, true);
	if (later->is_written || !shca_buffers_await_response(later))
		return;
	list_for_each_entry_safe(holder, next, &holders, in_holders)
		if (holder != sq && is_holding(holder))
			check_fence(holder, later, false);
}

static bool report_if_user(const struct shca_posted_request *request, u32 lkey)
{
	for (u32 i = 0; i < request->count; i++) {
		const struct shca_posted_buffer *buffer = &request->buffers[i];

		if (buffer->sge.lkey != lkey)
			continue;
		shca_report(
			SHCA_FINDING_REGION_DEREGISTERED, SHCA_POSTED(request),
			SHCA_WITNESS("deregistered", shca_here()),
			SHCA_REQUEST_FORMAT
			"the region of its %u bytes at %#llx, with lkey %#x, was deregistered before the %s had started",
			SHCA_REQUEST_ARGS(request), buffer->sge.length, buffer->range.start, lkey,
			request->name);
		return true;
	}
	return false;
}

void shca_report_held_users(struct softhca_context *context, u32 lkey)
{
	const struct shca_posted_request *request;
	struct shca_checked_sq *sq, *next;
	bool found = false;

	list_for_each_entry_safe(sq, next, &holders, in_holders)
		if (shca_qp_context(sq->qp) == context && is_holding(sq))
			list_for_each_entry(request, &sq->held, in_queue)
				found |= report_if_user(request, lkey);
	if (found)
		shca_let_sends_leave();
}

/* ---- Posts and completions ---- */

static struct shca_posted_request *describe(struct softhca_qp *qp, const struct shca_send_wqe *wqe,
					    u64 wr_id)
{
	bool is_inline = wqe->flags & SHCA_SEND_INLINE;
	struct shca_posted_request *request = shca_posted_create(
		(struct shca_posted_request){
			.context = shca_qp_context(qp),
			.wr_id = wr_id,
			.queue_number = qp->requester.qpn,
			.position = qp->tail,
			.queue_name = "QP",
			.name = shca_opcode_name(wqe->opcode),
			.is_written = shca_op_has_response(wqe->opcode),
			.opcode = wqe->opcode,
			.is_fenced = wqe->flags & SHCA_SEND_FENCE,
		},
		wqe->sge, is_inline ? 0 : wqe->count);

	request->length = is_inline ? wqe->count : request->length;
	if (!shca_op_is_send(wqe->opcode) && !shca_op_is_local(wqe->opcode)) {
		request->rkey = wqe->key;
		request->remote =
			(struct shca_bytes){ wqe->remote.addr, wqe->remote.addr + request->length };
	}
	return request;
}

/* The driver runs no request that is held, and does not see this one until the post is over. */
static void hold(struct shca_checked_sq *sq, struct shca_posted_request *request)
{
	struct shca_qp_record *record = record_of(sq);
	u64 longer = shca_hold_word(shca_hold_first(sq->hold), shca_hold_count(sq->hold) + 1,
				    SHCA_HOLD_ON);

	if (!sq->hold || !shca_cas(&record->hold, sq->hold, longer)) {
		is_holding(sq);
		longer = shca_hold_word(request->position, 1, SHCA_HOLD_ON);
		shca_store_release(&record->hold, longer);
		list_add_tail(&sq->in_holders, &holders);
	}
	if (!sq->hold || request->is_fenced)
		sq->fence = request->position;
	sq->hold = longer;
	sq->held_bytes += request->length;
	sq->held_reads = (request->is_fenced ? 0 : sq->held_reads) + request->is_written;
	request->reads_in_flight = request->is_written ? sq->held_reads : 0;
	list_add_tail(&request->in_queue, &sq->held);
	vain_polls = 0;
}

void shca_track_send(struct softhca_qp *qp, struct shca_send_wqe *wqe, u64 wr_id)
{
	struct shca_posted_request *request = describe(qp, wqe, wr_id);
	struct shca_checked_sq *sq = qp->checked_sq;

	if (!sq) {
		sq = qp->checked_sq = shca_check_must(calloc(1, sizeof(*sq)));
		sq->qp = qp;
		INIT_LIST_HEAD(&sq->started);
		INIT_LIST_HEAD(&sq->held);
	}
	if (prolong(sq) &&
	    (shca_hold_count(sq->hold) >= MAX_HELD_REQUESTS || sq->held_bytes >= MAX_HELD_BYTES)) {
		release(sq);
		prolong(sq);
	}
	if (wqe->opcode == SHCA_OP_ATOMIC_WRITE)
		shca_report(SHCA_FINDING_NOT_PORTABLE, SHCA_POSTED(request), SHCA_NO_WITNESS,
			    SHCA_REQUEST_FORMAT "mlx5 has no atomic write",
			    SHCA_REQUEST_ARGS(request));
	shca_report_if_stale(request, SHCA_FINDING_STALE_KEY, "since their registration");
	check_fences(sq, request);
	if (request->is_written)
		shca_claim_buffers(request);
	if (request->count && shca_posted_is_attached(request)) {
		shca_take_snapshot(request);
		if (may_judge(request))
			wqe->flags |= SHCA_SEND_WATCHED;
		else
			shca_drop_snapshot(request);
	}
	hold(sq, request);
}

void shca_start_hold_time(struct softhca_qp *qp)
{
	const struct shca_checked_sq *sq = qp->checked_sq;
	const struct shca_posted_request *last;

	if (!sq || !sq->hold)
		return;
	last = list_last_entry(&sq->held, struct shca_posted_request, in_queue);
	shca_store(&record_of(sq)->held_until,
		   shca_clock_ns() +
			   (LONGEST_HOLD_NS >> min_t(u32, last->posted->expiries, MAX_HALVINGS)));
}

/* Adapters round both limits up to a power of two. */
static void check_reads(const struct shca_checked_sq *sq, const struct shca_posted_request *request)
{
	u32 allowed = shca_load(&record_of(sq)->peer_reads);
	u32 reads = min_t(u32, request->reads_in_flight, sq->qp->max_rd_atomic);

	if (allowed && reads > roundup_pow_of_two(allowed))
		shca_report(
			SHCA_FINDING_TOO_MANY_READS, SHCA_POSTED(request), SHCA_NO_WITNESS,
			SHCA_REQUEST_FORMAT
			"%u READs and atomics can be in flight, and the peer's max_dest_rd_atomic is %u",
			SHCA_REQUEST_ARGS(request), reads, allowed);
}

static void check_success(const struct shca_checked_sq *sq,
			  const struct shca_posted_request *request)
{
	check_reads(sq, request);
	if (shca_load(&record_of(sq)->last_not_ready) == request->position + 1)
		shca_report(SHCA_FINDING_RECEIVER_NOT_READY, SHCA_POSTED(request), SHCA_NO_WITNESS,
			    SHCA_REQUEST_FORMAT
			    "the %s found no receive, and succeeded only on a retry",
			    SHCA_REQUEST_ARGS(request), request->name);
}

void shca_retire_sends(struct softhca_qp *qp, const struct shca_cqe *cqe)
{
	struct shca_checked_sq *sq = qp->checked_sq;
	struct shca_posted_request *request, *next;

	if (!sq)
		return;
	is_holding(sq);
	list_for_each_entry_safe(request, next, &sq->started, in_queue) {
		if ((s32)(request->position - cqe->wqe_position) > 0)
			break;
		if (request->position != cqe->wqe_position || !cqe->status)
			check_success(sq, request);
		else if (cqe->status == SHCA_WC_LOC_PROT_ERR)
			shca_report_if_deregistered(request);
		shca_posted_destroy(request);
	}
}

void shca_forget_sends(struct softhca_qp *qp)
{
	struct shca_checked_sq *sq = qp->checked_sq;

	if (!sq)
		return;
	if (sq->hold)
		close_hold(sq);
	while (!list_empty(&sq->started))
		shca_posted_destroy(
			list_first_entry(&sq->started, struct shca_posted_request, in_queue));
	free(sq);
	qp->checked_sq = NULL;
}
