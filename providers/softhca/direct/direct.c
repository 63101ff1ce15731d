// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The direct path: the posting thread runs both halves of the transport. Whatever does not simply
 * succeed is left to the driver. Requests run in order and each to its end, which is all that a
 * fence asks for.
 */
#include "providers/softhca/direct/direct.h"

#include "transport/exec/mw.h"

/* Enough to map every key of a scatter list, or to give a busy receiver some 20 us. */
#define MAX_ATTEMPTS 128
#define SPINS_PER_ATTEMPT 4

/* A sender on its receiver's heels takes the lines that it writes, so it lets it get ahead. */
#define ATTEMPTS_PER_RNR 16

bool shca_find_free_reader(struct shca_grant *grant)
{
	struct shca_producer *producer = &grant->delivery.producer;

	for (int i = 0; i < SHCA_SERVING_READER; i++) {
		producer->owner = (producer->owner + 1) % SHCA_SERVING_READER;
		producer->reader = &grant->page->readers[producer->owner];
		if (shca_reader_enter(grant->page, producer->reader, grant->section_tag))
			return true;
	}
	return false;
}

/* It fails only if the peer or the driver has gone, and then the record no longer matters. */
void shca_leave_evicted(struct softhca_qp *qp, struct shca_grant *grant)
{
	const struct shca_leave_req req = {
		.peer = grant->peer->id,
		.reader = grant->delivery.producer.owner,
		.peer_generation = grant->peer_generation,
		.psn = shca_load(&qp->requester.record->psn),
	};

	/* One that was being renewed may mix two regions that have had the same key record. */
	shca_empty_key_caches(grant);
	/* The driver does this for a word that is in the peer's context. */
	if (grant->responder.xrc_srq)
		shca_expect_psn(&grant->responder, NULL, req.psn);
	shca_method(shca_qp_context(qp), SHCA_METHOD_LEAVE, &req, sizeof(req), NULL, 0);
}

static enum shca_verdict run_chunk(struct softhca_qp *qp, struct shca_grant *grant)
{
	struct shca_requester *requester = &qp->requester;
	const struct shca_send_wqe *wqe = shca_send_entry(requester, requester->head);
	struct shca_payload payload;
	struct shca_chunk chunk;
	enum shca_verdict verdict;

	if (!shca_grant_is_current(qp, grant))
		return SHCA_NEEDS_DRIVER;
	if (wqe->opcode == SHCA_OP_WRITE && requester->head + 1 != qp->tail &&
	    unlikely(!shca_seems_mapped(grant, wqe)) && shca_write_together(qp, grant, &verdict))
		return verdict;
	if (shca_request_chunk(requester, wqe, requester->offset, SHCA_DIRECT_CHUNK, &payload,
			       &chunk, NULL))
		return SHCA_NEEDS_DRIVER;
	chunk.psn = shca_request_psn(requester);
	chunk.path = &grant->path;
	if (unlikely(!shca_is_in_sequence(&grant->responder, chunk.psn, chunk.first)))
		return SHCA_NEEDS_DRIVER;
	verdict = shca_execute(&grant->responder, &grant->delivery, &chunk);
	if (unlikely(verdict != SHCA_ACK))
		return verdict;
	if (shca_op_has_response(chunk.opcode) && unlikely(shca_target_is_abandoned(grant->page)))
		return SHCA_NEEDS_DRIVER;
	requester->last_member = grant->member;
	if (likely(!grant->member))
		return shca_commit(qp, grant, &chunk, wqe->flags);
	shca_count_chunk(&shca_grant_reader(grant)->traffic, &chunk);
	return SHCA_ACK;
}

static u8 next_opcode(const struct softhca_qp *qp)
{
	return shca_send_entry(&qp->requester, qp->requester.head)->opcode;
}

static bool is_local(const struct softhca_qp *qp)
{
	return shca_op_is_local(next_opcode(qp));
}

static bool change_mw(struct shca_requester *requester)
{
	const struct shca_send_wqe *wqe = shca_send_entry(requester, requester->head);
	enum shca_wc_status status;

	if (shca_load(&requester->record->state) != SHCA_QPS_RTS ||
	    shca_load(&requester->record->supervised) ||
	    !shca_mw_request(requester, wqe, &status, NULL) || status)
		return false;
	requester->offset = SHCA_OFFSET_DONE;
	return shca_request_complete(requester, wqe->opcode, wqe->flags, 0, SHCA_WC_SUCCESS);
}

/* Runs requests while there are any to send or, on UD and XRC, the one that the grant is for. */
static enum shca_verdict run_section(struct softhca_qp *qp, struct shca_grant *grant)
{
	enum shca_verdict verdict;

	if (!shca_enter(grant))
		return SHCA_NEEDS_DRIVER;
	for (;;) {
		u8 opcode = next_opcode(qp);

		verdict = run_chunk(qp, grant);
		if (verdict != SHCA_ACK || qp->requester.head == qp->tail || qp->has_destinations ||
		    is_local(qp))
			break;
		shca_stay(grant);
		shca_keep_order(opcode, next_opcode(qp));
	}
	/* Another try would only be evicted again, if a debugger is stepping the thread. */
	if (verdict != SHCA_ACK && shca_is_evicted(shca_grant_reader(grant)))
		verdict = SHCA_NEEDS_DRIVER;
	shca_withdraw(qp, grant);
	return verdict;
}

static u32 attempts_used(enum shca_verdict verdict)
{
	return verdict == SHCA_NAK_RNR ? ATTEMPTS_PER_RNR : 1;
}

/* After a critical section that failed, or in place of one: tries to remove the obstacle. */
static bool recover(struct softhca_qp *qp, struct shca_grant *grant, enum shca_verdict verdict)
{
	struct shca_requester *requester = &qp->requester;
	const struct shca_send_wqe *wqe = shca_send_entry(requester, requester->head);
	bool key_missing = grant->key_missing;

	grant->key_missing = false;
	if (requester->offset == SHCA_OFFSET_DONE)
		return false;
	/* The receive has been given back, and the next attempt may get another. */
	if (shca_op_is_send(wqe->opcode))
		requester->offset = 0;

	if (!grant->peer || !shca_grant_is_current(qp, grant))
		return shca_renew_grant(qp, grant, wqe);
	if (key_missing)
		return shca_map_key(grant->peer, &grant->missing);
	if (verdict != SHCA_BLOCKED && (verdict != SHCA_NAK_RNR || !grant->waits_for_receives))
		return false;
	for (u32 i = 0; i < SPINS_PER_ATTEMPT * attempts_used(verdict); i++)
		shca_cpu_relax();
	return true;
}

static bool run_queue(struct softhca_qp *qp)
{
	struct shca_requester *requester = &qp->requester;
	u32 attempts = 0, stuck_at = requester->head;

	do {
		struct shca_grant *grant = &qp->grant;
		enum shca_verdict verdict;

		if (is_local(qp)) {
			if (!change_mw(requester))
				return false;
			continue;
		}
		if (qp->has_destinations) {
			grant = shca_find_grant(qp, shca_send_entry(requester, requester->head));
			if (unlikely(!grant))
				return false;
		}
		verdict = likely(grant->peer) ? run_section(qp, grant) : SHCA_NEEDS_DRIVER;
		if (likely(verdict == SHCA_ACK)) {
			attempts = 0;
			continue;
		}

		attempts = (requester->head == stuck_at ? attempts : 0) + attempts_used(verdict);
		stuck_at = requester->head;
		if (!recover(qp, grant, verdict) || attempts >= MAX_ATTEMPTS)
			return false;
	} while (requester->head != qp->tail);
	return true;
}

shca_outlined static void ring(struct softhca_qp *qp)
{
	struct shca_ring_req req = { .queue = SHCA_RING_SEND, .id = qp->requester.qpn };

	shca_ring(shca_qp_context(qp), &req);
}

/* A link's delay counts from here, however long the driver takes to wake. */
shca_outlined static void note_time(struct softhca_qp *qp)
{
	shca_store(&qp->requester.record->posted_at, (u32)shca_clock_ns());
}

/* Returns whether the queue is ours; if not, the driver now knows of the new requests. */
static bool take_back_or_extend(struct softhca_qp *qp)
{
	struct shca_qp_record *record = qp->requester.record;

	for (;;) {
		/* Pairs with the driver's swap, after its last use of the queue. */
		u64 doorbell = shca_load_acquire(&record->doorbell);

		if (shca_doorbell_owner(doorbell) == SHCA_SQ_PROVIDER)
			return true;
		if (shca_doorbell_owner(doorbell) != SHCA_SQ_OFFERED) {
			note_time(qp);
			if (shca_doorbell_extend(record, doorbell, qp->tail)) {
				qp->requester.head = qp->tail;
				if (shca_doorbell_owner(doorbell) == SHCA_SQ_LISTENING)
					ring(qp);
				return false;
			}
		} else if (shca_cas(&record->doorbell, doorbell,
				    shca_doorbell(SHCA_SQ_PROVIDER, 0))) {
			qp->requester.head = shca_load(&record->head);
			return true;
		}
	}
}

static void hand_over(struct softhca_qp *qp)
{
	note_time(qp);
	shca_request_hand_over(&qp->requester, qp->tail);
	qp->requester.head = qp->tail;
	qp->requester.offset = 0;
	qp->requester.last_member = 0;
	ring(qp);
}

shca_folded void shca_submit(struct softhca_qp *qp)
{
	/* Only the driver can end a hold if the program sleeps, so it runs all such requests. */
	if (take_back_or_extend(qp) && (unlikely(qp->checked_sq) || !run_queue(qp)))
		hand_over(qp);
}
