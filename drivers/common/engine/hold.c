// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The driver's half of holding back a checked program's requests. A provider has no thread, so if
 * its program sleeps, the driver ends the hold, and notes what the buffers contained at that time.
 */
#include "drivers/common/engine/internal.h"
#include "drivers/common/verbs/mr.h"
#include "util/checksum.h"

/* How often it looks whether a post has returned, and how long a provider may hold in all. */
#define LOOK_TIME (50 * SHCA_MICROSECOND)
#define MAX_HOLD_TIME (500 * SHCA_MILLISECOND)

/* For the checksums of one turn. */
#define PIECE (64U << 10)
#define PIECES_PER_TURN 16

static u64 time_left(struct shca_qp *qp, u64 word)
{
	struct shca_hold *hold = &qp->sq.hold;
	u64 now = shca_backend_now(), until = shca_load(&qp->record->held_until);

	if (!hold->since || shca_hold_first(hold->word) != shca_hold_first(word))
		hold->since = now;
	if (hold->word != word)
		*hold = (struct shca_hold){ .word = word, .since = hold->since };
	until = min_t(u64, until ?: now + LOOK_TIME, hold->since + MAX_HOLD_TIME);
	return until > now ? until - now : 0;
}

/* Returns false once there is no more of the request to add. */
static bool add_piece(struct shca_qp *qp, u8 *bytes)
{
	struct shca_hold *hold = &qp->sq.hold;
	const struct shca_send_wqe *wqe =
		shca_rc_fetch(&qp->rc, shca_hold_first(hold->word) + hold->requests);
	struct shca_span from, to;

	if ((wqe->flags & (SHCA_SEND_WATCHED | SHCA_SEND_INLINE)) != SHCA_SEND_WATCHED ||
	    hold->spans >= wqe->count)
		return false;
	if (!shca_request_span(&qp->requester, wqe->opcode, wqe->sge[hold->spans], &from, NULL) ||
	    hold->offset > from.length) {
		hold->no_checksum = true;
		return false;
	}
	to = shca_plain_span(bytes, min_t(u32, from.length - hold->offset, PIECE));
	if (shca_load(&container_of(from.region, struct shca_mr, region)->detached) ||
	    shca_copy(NULL, &to, 0, &from, hold->offset, to.length, false, false))
		hold->no_checksum = true;
	else
		hold->checksum = shca_checksum(hold->checksum, bytes, to.length);
	hold->offset += to.length;
	if (hold->offset == from.length) {
		hold->offset = 0;
		hold->spans++;
	}
	return true;
}

static bool sum_buffers(struct shca_qp *qp, u8 *bytes)
{
	struct shca_hold *hold = &qp->sq.hold;
	u32 count = min_t(u32, shca_hold_count(hold->word), qp->cap.max_send_wr);

	for (int i = 0; i < PIECES_PER_TURN && hold->requests < count; i++) {
		if (!add_piece(qp, bytes)) {
			hold->spans = hold->offset = 0;
			hold->requests++;
		}
	}
	return hold->requests == count;
}

u32 shca_hold_tail(struct shca_qp *qp, u32 tail)
{
	u64 word = shca_load_acquire(&qp->record->hold);
	u32 head = qp->requester.head;

	if (likely(shca_hold_state(word) != SHCA_HOLD_ON) || qp->attr.state != SHCA_QPS_RTS ||
	    shca_hold_first(word) - head >= tail - head)
		return tail;
	return shca_hold_first(word);
}

bool shca_hold_step(struct shca_qp *qp)
{
	u64 word = shca_load_acquire(&qp->record->hold), delay = time_left(qp, word);
	struct shca_hold *hold = &qp->sq.hold;
	bool summed;
	u8 *bytes;

	if (shca_hold_state(word) != SHCA_HOLD_ON)
		return true;
	if (delay)
		return shca_sq_wait(qp, SHCA_STALL_HELD, delay);
	bytes = shca_qp_context(qp)->suspended ? NULL : shca_zalloc(PIECE);
	if (!bytes)
		return shca_sq_back_off(qp);
	summed = sum_buffers(qp, bytes);
	shca_free(bytes);
	if (!summed)
		return shca_sq_wait(qp, SHCA_STALL_HELD, 0);
	shca_store(&qp->record->held_checksum, hold->checksum);
	/* If this fails, the provider has ended the hold, or added to it. */
	(void)shca_cas(
		&qp->record->hold, word,
		shca_hold_word(shca_hold_first(word), shca_hold_count(word),
			       hold->no_checksum ? SHCA_HOLD_NO_CHECKSUM : SHCA_HOLD_EXPIRED));
	*hold = (struct shca_hold){};
	return true;
}

/* Peers on the direct path read the same line, so it is written only for a change. */
void shca_publish_peer_reads(struct shca_qp *qp)
{
	const struct shca_qp *peer = qp->type == SHCA_QPT_RC ? shca_rc_peer(qp) : NULL;
	u32 reads = peer ? peer->attr.max_dest_rd_atomic : 0;

	if (shca_load(&qp->record->peer_reads) != reads)
		shca_store(&qp->record->peer_reads, reads);
}
