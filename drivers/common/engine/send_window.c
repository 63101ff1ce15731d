// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * RoCE has no flow control but the network's, and a socket drops what does not fit in its buffer.
 * So the RC QPs of an adapter share a window for their unanswered requests and the responses that
 * they have asked for, and take turns when it is full. A long READ is asked for in parts.
 *
 * The window starts at what fits in the buffer that any user gets from Linux by default. It grows
 * only if our own buffer is larger, in the hope that the peer's is too, and shrinks with each loss.
 */
#include "drivers/common/engine/scratch.h"
#include "drivers/common/fabric/transit.h"

/* Twice the default of net.core.rmem_max. */
#define DEFAULT_BUFFER_SIZE 425984

#define PACKET_OVERHEAD 1024

/* With fewer, a loss is often of the last packet, and costs a time-out. */
#define MIN_PSNS 8

#define READ_PART_PSNS 32

/* A packet that has had no answer for this long is taken to have left the buffer. */
#define LIFETIME (250 * SHCA_MILLISECOND)

/* Linux frees up to a quarter late, and the rest is for the requests of both sides. */
static u32 window_for(u32 buffer_size)
{
	return buffer_size / 8 * 3;
}

/* The kernel rounds a packet's memory up to a power of two. */
static u32 cost(u32 psns, u32 length)
{
	return 2 * length + psns * PACKET_OVERHEAD;
}

static struct shca_send_window *window_of(const struct shca_qp *qp)
{
	return &shca_qp_context(qp)->adapter->gateway.window;
}

static struct shca_qp *qp_of(struct shca_window_share *share)
{
	return container_of(share, struct shca_qp, remote.share);
}

/* A READ that is sent again must end where it did before, so this depends on nothing else. */
static u32 read_part_size(const struct shca_qp *qp)
{
	return min_t(u32, READ_PART_PSNS << qp->requester.mtu_shift, SHCA_DRIVER_CHUNK);
}

bool shca_send_window_ends_read(const struct shca_qp *qp, const struct shca_chunk *chunk)
{
	return !((chunk->offset + chunk->length) % read_part_size(qp));
}

static void grant(struct shca_send_window *window, struct shca_window_share *share)
{
	list_del_init(&share->in_waiters);
	share->granted = share->wanted;
	window->held += share->granted;
}

static bool has_room(const struct shca_send_window *window, const struct shca_window_share *share)
{
	return !window->held || window->held + share->wanted <= window->size;
}

static void serve_waiters(struct shca_qp *qp)
{
	struct shca_send_window *window = window_of(qp);
	struct shca_window_share *share, *later;

	list_for_each_entry_safe(share, later, &window->waiters, in_waiters) {
		if (!has_room(window, share))
			return;
		grant(window, share);
		shca_sender_wake(qp_of(share));
	}
	shca_cancel(shca_qp_scheduler(qp), &window->watch);
}

static void hold_at_most(struct shca_send_window *window, struct shca_window_share *share, u32 held)
{
	if (held >= share->held)
		return;
	window->held -= share->held - held;
	share->held = held;
	if (!held)
		list_del_init(&share->in_holders);
}

/* If nothing answers, each QP gets a burst out, so that its own timer runs and can end it. */
static void watch(struct shca_task *task)
{
	struct shca_adapter *adapter =
		container_of(task, struct shca_adapter, gateway.window.watch);
	struct shca_send_window *window = &adapter->gateway.window;
	struct shca_window_share *share, *later;

	if (shca_backend_now() < window->quiet_since + LIFETIME) {
		shca_schedule_at(&adapter->fabric->scheduler, task, window->quiet_since + LIFETIME);
		return;
	}
	list_for_each_entry_safe(share, later, &window->holders, in_holders)
		hold_at_most(window, share, 0);
	list_for_each_entry_safe(share, later, &window->waiters, in_waiters) {
		grant(window, share);
		shca_sender_wake(qp_of(share));
	}
}

/* Several bursts fit, so that the first is answered while the last is on its way. */
static void cut(const struct shca_qp *qp, struct shca_chunk *chunk)
{
	const struct shca_window_share *share = &qp->remote.share;
	u8 mtu_shift = qp->requester.mtu_shift;
	u32 psns =
		min_t(u32, window_of(qp)->size / 4 / cost(1, 1U << mtu_shift), share->max_psns / 2);

	psns = min_t(u32, psns, shca_burst_limit(qp, NULL, mtu_shift));
	if (chunk->opcode == SHCA_OP_READ)
		psns = (read_part_size(qp) - chunk->offset % read_part_size(qp)) >> mtu_shift;
	*chunk = shca_chunk_part(chunk, mtu_shift, 0, psns ?: 1);
}

/* One whose peer has gone must leave room for the others. */
static bool has_had_its_part(const struct shca_qp *qp, const struct shca_chunk *chunk)
{
	const struct shca_window_share *share = &qp->remote.share;
	u32 ahead = shca_psn_distance(qp->pipeline.head_psn, chunk->psn);

	return ahead && (ahead + chunk->psns > share->max_psns ||
			 share->charge + share->wanted > window_of(qp)->size / 4 * 3);
}

bool shca_send_window_admit(struct shca_qp *qp, struct shca_chunk *chunk)
{
	struct shca_window_share *share = &qp->remote.share;
	struct shca_send_window *window = window_of(qp);

	if (!list_empty(&share->in_waiters))
		return false;
	cut(qp, chunk);
	if (share->granted)
		return true;
	share->wanted = cost(chunk->psns, chunk->length);
	if (has_had_its_part(qp, chunk))
		return false;
	if (list_empty(&window->waiters) && has_room(window, share)) {
		grant(window, share);
		return true;
	}
	if (list_empty(&window->waiters)) {
		window->quiet_since = shca_backend_now();
		shca_schedule(shca_qp_scheduler(qp), &window->watch, LIFETIME);
	}
	list_add_tail(&share->in_waiters, &window->waiters);
	return false;
}

void shca_send_window_charge(struct shca_qp *qp, const struct shca_chunk *chunk)
{
	struct shca_window_share *share = &qp->remote.share;
	struct shca_send_window *window = window_of(qp);
	u32 charge = cost(chunk->psns, chunk->length);

	window->held = window->held - share->granted + charge;
	share->granted = 0;
	share->charge += charge;
	share->held += charge;
	share->sent_at = shca_backend_now();
	list_del_init(&share->in_holders);
	list_add_tail(&share->in_holders, &window->holders);
	if (share->marked_at)
		return;
	share->marked_at = share->sent_at;
	share->marked_psn = shca_psn_add(chunk->psn, (s32)chunk->psns);
}

/*
 * A buffer is a queue. So what left for the same host before a packet that has been answered is no
 * longer in it, even if its own QP has to wait for a time-out. That says nothing of responses.
 */
static void release_overtaken(struct shca_qp *qp, u64 now)
{
	struct shca_send_window *window = window_of(qp);
	struct shca_window_share *share, *later;

	list_for_each_entry_safe(share, later, &window->holders, in_holders) {
		const struct shca_qp *other = qp_of(share);

		if (share->sent_at >= qp->remote.share.marked_at)
			return;
		if (now - share->sent_at > LIFETIME ||
		    (!other->pipeline.reads &&
		     shca_gid_equal(&other->attr.av.dgid, &qp->attr.av.dgid)))
			hold_at_most(window, share, 0);
	}
}

void shca_send_window_credit(struct shca_qp *qp, const struct shca_chunk *chunk)
{
	u32 credit = cost(chunk->psns, chunk->length), end = chunk->psn + chunk->psns;
	struct shca_window_share *share = &qp->remote.share;
	struct shca_send_window *window = window_of(qp);

	share->charge -= min_t(u32, credit, share->charge);
	hold_at_most(window, share, share->charge);
	/* By a packet for each four. */
	share->max_psns =
		min_t(u32, share->max_psns + (chunk->psn % 4 + chunk->psns) / 4, SHCA_PSN_MASK);
	window->size = min_t(u32, window->size + credit / 8, window->limit);
	window->quiet_since = shca_backend_now();
	if (share->marked_at && shca_psn_distance(share->marked_psn, end) >= 0) {
		release_overtaken(qp, window->quiet_since);
		share->marked_at = 0;
	}
	serve_waiters(qp);
}

static u32 smallest_size(const struct shca_send_window *window)
{
	return min_t(u32, window_for(DEFAULT_BUFFER_SIZE), window->limit);
}

void shca_send_window_shrink(struct shca_qp *qp)
{
	u32 ahead = shca_psn_distance(qp->pipeline.head_psn, qp->pipeline.psn);
	struct shca_send_window *window = window_of(qp);

	qp->remote.share.max_psns = max_t(u32, ahead / 2, MIN_PSNS);
	window->size = max_t(u32, window->size / 2, smallest_size(window));
}

void shca_send_window_leave(struct shca_qp *qp)
{
	struct shca_window_share *share = &qp->remote.share;
	struct shca_send_window *window = window_of(qp);

	if (!qp->remote.on)
		return;
	hold_at_most(window, share, 0);
	window->held -= share->granted;
	share->charge = share->granted = 0;
	share->marked_at = 0;
	list_del_init(&share->in_waiters);
	serve_waiters(qp);
}

void shca_send_window_init(struct shca_send_window *window)
{
	INIT_LIST_HEAD(&window->holders);
	INIT_LIST_HEAD(&window->waiters);
	window->watch.run = watch;
}

void shca_send_window_open(struct shca_send_window *window, u32 buffer_size)
{
	window->limit = window_for(buffer_size);
	window->size = smallest_size(window);
}
