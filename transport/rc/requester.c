// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The requester. UC and UD are done with a packet once it has left. RC sends ahead of the head of
 * its queue, which the completer moves. A request that cannot be sent waits until it is at the
 * head.
 */
#include "transport/rc/internal.h"

/* With each packet counted as full. It keeps far below the half of all PSNs that may be in use. */
#define MAX_BYTES_AHEAD (64U << 20)

void shca_rc_init(struct shca_rc *rc)
{
	rc->timer.run = shca_rc_time_out;
	INIT_LIST_HEAD(&rc->share.in_holders);
	INIT_LIST_HEAD(&rc->share.in_waiters);
	rc->share.max_psns = SHCA_PSN_MASK;
}

void shca_rc_reset(struct shca_rc *rc)
{
	shca_rc_stop(rc);
	rc->has_wqe = rc->sent_nak = rc->message.open = false;
	rc->sent_until = rc->msn = rc->atomics = rc->early_psns = 0;
	rc->share.cwnd = NULL;
	shca_rc_init(rc);
}

void shca_rc_take_over(struct shca_rc *rc, u32 head, u32 offset)
{
	rc->requester->head = head;
	rc->requester->offset = rc->first_offset = offset;
	rc->has_wqe = false;
}

static bool must_wait(struct shca_rc *rc, const struct shca_send_wqe *wqe)
{
	u32 ahead = shca_psn_distance(rc->head_psn, rc->psn);

	/* A fence waits for all earlier READs and atomics, and max_rd_atomic limits their number.
	 */
	if (rc->reads && ((wqe->flags & SHCA_SEND_FENCE) || (shca_op_has_response(wqe->opcode) &&
							     rc->reads >= rc->attr->max_rd_atomic)))
		return true;
	/* What has been sent once may be sent again. */
	return ahead && rc->psn == rc->end_psn &&
	       (ahead >= MAX_BYTES_AHEAD >> rc->requester->mtu_shift ||
		!rc->ops->may_send_ahead(rc, wqe));
}

/* Requests complete in order, those that fail included. */
static enum shca_rc_wait fail_in_turn(struct shca_rc *rc, enum shca_wc_status status,
				      const struct shca_cause *cause)
{
	if (rc->psn != rc->head_psn)
		return SHCA_RC_WAIT_ANSWER;
	shca_rc_complete(rc, status, cause);
	return SHCA_RC_GO_ON;
}

static void move_past(struct shca_rc *rc, const struct shca_chunk *chunk)
{
	rc->psn = shca_chunk_end(chunk);
	if (shca_psn_distance(rc->end_psn, rc->psn) > 0)
		rc->end_psn = rc->psn;
	rc->offset = chunk->last ? 0 : chunk->offset + chunk->length;
	rc->position += chunk->last;
	rc->reads += shca_op_has_response(chunk->opcode);
	shca_cwnd_charge(rc, chunk);
}

static enum shca_rc_wait send_chunk(struct shca_rc *rc, const struct shca_send_wqe *wqe,
				    struct shca_chunk *chunk, struct shca_cause *cause)
{
	struct shca_chunk answer;
	enum shca_tx tx;

	if (!shca_cwnd_admit(rc, chunk))
		return SHCA_RC_WAIT_ANSWER;
	tx = rc->ops->transmit(rc, wqe, chunk, &answer, cause);
	if (tx == SHCA_TX_BUSY)
		return SHCA_RC_WAIT_LINK;
	if (tx == SHCA_TX_COPY_ERROR)
		return fail_in_turn(rc, SHCA_WC_LOC_PROT_ERR, cause);

	move_past(rc, chunk);
	/* Even an instant answer can name any PSN: the peer can overwrite the expected one. */
	if (rc->requester->type != SHCA_QPT_RC)
		shca_rc_retire(rc, chunk->psns);
	else if (tx == SHCA_TX_ANSWERED && shca_rc_awaits(rc, &answer))
		shca_rc_take_answer(rc, &answer, cause);
	else if (!shca_task_is_scheduled(&rc->timer))
		shca_rc_start_transport_timer(rc);
	return rc->awaits_receive ? SHCA_RC_WAIT_RECEIVE : SHCA_RC_GO_ON;
}

enum shca_rc_wait shca_rc_send(struct shca_rc *rc, u32 tail)
{
	const struct shca_send_wqe *wqe;
	struct shca_cause cause = {};
	struct shca_payload payload;
	enum shca_wc_status status;
	struct shca_chunk chunk;

	if (rc->awaits_receive)
		return SHCA_RC_WAIT_RECEIVE;
	/* Meanwhile the provider may have sent, or the program set sq_psn. */
	if (shca_rc_is_idle(rc)) {
		rc->head_psn = rc->psn = rc->end_psn = shca_request_psn(rc->requester);
		rc->position = rc->requester->head;
		rc->offset = rc->requester->offset;
	}
	if (rc->position == tail)
		return SHCA_RC_WAIT_ANSWER;
	wqe = shca_rc_fetch(rc, rc->position);
	if (must_wait(rc, wqe))
		return SHCA_RC_WAIT_ANSWER;
	status = shca_request_chunk(rc->requester, wqe, rc->offset, SHCA_MAX_MESSAGE, &payload,
				    &chunk, &cause);
	if (status)
		return fail_in_turn(rc, status, &cause);

	chunk.psn = rc->psn;
	chunk.ack_request = rc->requester->type == SHCA_QPT_RC;
	/*
	 * The rest of a READ is a request of its own. So is the rest of a WRITE that the provider
	 * began, since that ran the responder's part too.
	 */
	chunk.first |= chunk.opcode == SHCA_OP_READ ||
		       (rc->position == rc->requester->head && rc->offset == rc->first_offset);
	return send_chunk(rc, wqe, &chunk, &cause);
}
