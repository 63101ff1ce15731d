// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * RoCE has no flow control but the network's, and a socket drops what does not fit in its buffer.
 * So the RC QPs of an adapter share a window for their unanswered requests and the responses that
 * they have asked for, and take turns when it is full. A long READ is asked for in parts.
 *
 * The window starts at what fits in the buffer that any user gets from Linux by default. It grows
 * only if our own buffer is larger, in the hope that the peer's is too, and shrinks with each loss.
 */
#include "transport/rc/internal.h"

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

static struct shca_rc *rc_of(struct shca_cwnd_share *share)
{
	return container_of(share, struct shca_rc, share);
}

/* A READ that is sent again must end where it did before, so this depends on nothing else. */
static u32 read_part_size(const struct shca_rc *rc)
{
	return min_t(u32, READ_PART_PSNS << rc->requester->mtu_shift, SHCA_DRIVER_CHUNK);
}

static void reserve(struct shca_cwnd *cwnd, struct shca_cwnd_share *share)
{
	list_del_init(&share->in_waiters);
	share->reserved = share->wanted;
	cwnd->held += share->reserved;
}

static bool has_room(const struct shca_cwnd *cwnd, const struct shca_cwnd_share *share)
{
	return !cwnd->held || cwnd->held + share->wanted <= cwnd->size;
}

static void serve_waiters(struct shca_rc *rc)
{
	struct shca_cwnd *cwnd = rc->share.cwnd;
	struct shca_cwnd_share *share, *later;

	list_for_each_entry_safe(share, later, &cwnd->waiters, in_waiters) {
		if (!has_room(cwnd, share))
			return;
		reserve(cwnd, share);
		rc->ops->wake(rc_of(share));
	}
	shca_timer_queue_cancel(rc->timers, &cwnd->watch);
}

static void hold_at_most(struct shca_cwnd *cwnd, struct shca_cwnd_share *share, u32 held)
{
	if (held >= share->held)
		return;
	cwnd->held -= share->held - held;
	share->held = held;
	if (!held)
		list_del_init(&share->in_holders);
}

/* If nothing answers, each QP gets a chunk out, so that its own timer runs and can end it. */
static void watch(struct shca_task *task)
{
	struct shca_cwnd *cwnd = container_of(task, struct shca_cwnd, watch);
	struct shca_rc *rc = list_first_entry(&cwnd->waiters, struct shca_rc, share.in_waiters);
	struct shca_cwnd_share *share, *later;

	if (rc->ops->now() < cwnd->quiet_since + LIFETIME) {
		shca_timer_queue_add(rc->timers, task, cwnd->quiet_since + LIFETIME);
		return;
	}
	list_for_each_entry_safe(share, later, &cwnd->holders, in_holders)
		hold_at_most(cwnd, share, 0);
	list_for_each_entry_safe(share, later, &cwnd->waiters, in_waiters) {
		reserve(cwnd, share);
		rc->ops->wake(rc_of(share));
	}
}

/* Several chunks fit, so that the first is answered while the last is on its way. */
static void cut(const struct shca_rc *rc, struct shca_chunk *chunk)
{
	const struct shca_cwnd_share *share = &rc->share;
	u8 mtu_shift = rc->requester->mtu_shift;
	u32 psns = min_t(u32, rc->share.cwnd->size / 4 / cost(1, 1U << mtu_shift),
			 share->max_psns / 2);

	psns = min_t(u32, psns, SHCA_DRIVER_CHUNK >> mtu_shift);
	if (chunk->opcode == SHCA_OP_READ)
		psns = (read_part_size(rc) - chunk->offset % read_part_size(rc)) >> mtu_shift;
	shca_chunk_trim(chunk, 0, psns ?: 1);
}

/* One whose peer has gone must leave room for the others. */
static bool has_had_its_part(const struct shca_rc *rc, const struct shca_chunk *chunk)
{
	const struct shca_cwnd_share *share = &rc->share;
	u32 ahead = shca_psn_distance(rc->head_psn, chunk->psn);

	return ahead && (ahead + chunk->psns > share->max_psns ||
			 share->charge + share->wanted > rc->share.cwnd->size / 4 * 3);
}

bool shca_cwnd_admit(struct shca_rc *rc, struct shca_chunk *chunk)
{
	struct shca_cwnd_share *share = &rc->share;
	struct shca_cwnd *cwnd = rc->share.cwnd;

	if (!cwnd)
		return true;
	if (!list_empty(&share->in_waiters))
		return false;
	cut(rc, chunk);
	if (share->reserved)
		return true;
	share->wanted = cost(chunk->psns, chunk->length);
	if (has_had_its_part(rc, chunk))
		return false;
	if (list_empty(&cwnd->waiters) && has_room(cwnd, share)) {
		reserve(cwnd, share);
		return true;
	}
	if (list_empty(&cwnd->waiters)) {
		cwnd->quiet_since = rc->ops->now();
		shca_timer_queue_add(rc->timers, &cwnd->watch, cwnd->quiet_since + LIFETIME);
	}
	list_add_tail(&share->in_waiters, &cwnd->waiters);
	return false;
}

void shca_cwnd_charge(struct shca_rc *rc, const struct shca_chunk *chunk)
{
	struct shca_cwnd_share *share = &rc->share;
	struct shca_cwnd *cwnd = rc->share.cwnd;
	u32 charge = cost(chunk->psns, chunk->length);

	if (!cwnd)
		return;
	cwnd->held = cwnd->held - share->reserved + charge;
	share->reserved = 0;
	share->charge += charge;
	share->held += charge;
	share->sent_at = rc->ops->now();
	list_del_init(&share->in_holders);
	list_add_tail(&share->in_holders, &cwnd->holders);
	if (share->marked_at)
		return;
	share->marked_at = share->sent_at;
	share->marked_psn = shca_chunk_end(chunk);
}

/*
 * A buffer is a queue. So what left for the same host before a packet that has been answered is no
 * longer in it, even if its own QP has to wait for a time-out. That says nothing of responses.
 */
static void release_overtaken(struct shca_rc *rc, u64 now)
{
	struct shca_cwnd *cwnd = rc->share.cwnd;
	struct shca_cwnd_share *share, *later;

	list_for_each_entry_safe(share, later, &cwnd->holders, in_holders) {
		const struct shca_rc *other = rc_of(share);

		if (share->sent_at >= rc->share.marked_at)
			return;
		if (now - share->sent_at > LIFETIME ||
		    (!other->reads && shca_gid_equal(&other->attr->av.dgid, &rc->attr->av.dgid)))
			hold_at_most(cwnd, share, 0);
	}
}

void shca_cwnd_credit(struct shca_rc *rc, const struct shca_chunk *chunk)
{
	u32 credit = cost(chunk->psns, chunk->length), end = chunk->psn + chunk->psns;
	struct shca_cwnd_share *share = &rc->share;
	struct shca_cwnd *cwnd = rc->share.cwnd;

	if (!cwnd)
		return;
	share->charge -= min_t(u32, credit, share->charge);
	hold_at_most(cwnd, share, share->charge);
	/* By a packet for each four. */
	share->max_psns =
		min_t(u32, share->max_psns + (chunk->psn % 4 + chunk->psns) / 4, SHCA_PSN_MASK);
	cwnd->size = min_t(u32, cwnd->size + credit / 8, cwnd->limit);
	cwnd->quiet_since = rc->ops->now();
	if (share->marked_at && shca_psn_distance(share->marked_psn, end) >= 0) {
		release_overtaken(rc, cwnd->quiet_since);
		share->marked_at = 0;
	}
	serve_waiters(rc);
}

static u32 smallest_size(const struct shca_cwnd *cwnd)
{
	return min_t(u32, window_for(DEFAULT_BUFFER_SIZE), cwnd->limit);
}

void shca_cwnd_shrink(struct shca_rc *rc)
{
	u32 ahead = shca_psn_distance(rc->head_psn, rc->psn);
	struct shca_cwnd *cwnd = rc->share.cwnd;

	if (!cwnd)
		return;
	rc->share.max_psns = max_t(u32, ahead / 2, MIN_PSNS);
	cwnd->size = max_t(u32, cwnd->size / 2, smallest_size(cwnd));
}

void shca_cwnd_leave(struct shca_rc *rc)
{
	struct shca_cwnd_share *share = &rc->share;
	struct shca_cwnd *cwnd = rc->share.cwnd;

	if (!cwnd)
		return;
	hold_at_most(cwnd, share, 0);
	cwnd->held -= share->reserved;
	share->charge = share->reserved = 0;
	share->marked_at = 0;
	list_del_init(&share->in_waiters);
	serve_waiters(rc);
}

void shca_cwnd_init(struct shca_cwnd *cwnd)
{
	INIT_LIST_HEAD(&cwnd->holders);
	INIT_LIST_HEAD(&cwnd->waiters);
	cwnd->watch.run = watch;
}

void shca_cwnd_open(struct shca_cwnd *cwnd, u32 buffer_size)
{
	cwnd->limit = window_for(buffer_size);
	cwnd->size = smallest_size(cwnd);
}
