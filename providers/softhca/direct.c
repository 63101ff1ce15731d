// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The direct path: the posting thread runs both halves of the transport. Whatever does not simply
 * succeed is left to the driver. Requests run in order and each to its end, which is all that a
 * fence asks for.
 */
#include "providers/softhca/provider.h"
#include "transport/visit.h"

/* The most that a revoker waits for. */
#define CHUNK (1U << 20)

/* Enough to map every key of a scatter list, or to give a busy receiver some 20 us. */
#define MAX_ATTEMPTS 128
#define SPINS_PER_ATTEMPT 4

shca_inline bool link_is_current(const struct shca_qp *qp, const struct shca_link *link)
{
	return shca_load_acquire(link->peer_generation_word) == link->peer_generation &&
	       shca_load(&qp->requester.record->generation) == link->generation;
}

__attribute__((noinline)) static bool find_free_guest(struct shca_link *link)
{
	struct shca_producer *producer = &link->delivery.producer;

	for (int i = 0; i < SHCA_GUESTS; i++) {
		producer->party = (producer->party + 1) % SHCA_GUESTS;
		producer->guest = &link->page->guests[producer->party];
		if (shca_visit_begin(link->page, producer->guest, link->visitor))
			return true;
	}
	return false;
}

shca_inline enum shca_verdict run_packet(struct shca_qp *qp, struct shca_link *link)
{
	struct shca_requester *requester = &qp->requester;
	const struct shca_send_wqe *wqe = shca_send_entry(requester, requester->head);
	struct shca_payload payload;
	enum shca_verdict verdict;
	struct shca_packet packet;

	if (unlikely(!link_is_current(qp, link) ||
		     shca_request_packet(requester, wqe, CHUNK, &payload, &packet)))
		return SHCA_NEEDS_DRIVER;
	packet.path = &link->path;
	verdict = shca_respond(&link->responder, &link->delivery, &packet);
	if (unlikely(verdict != SHCA_ACK))
		return verdict;

	shca_count_packet(&requester->record->traffic, &packet);
	shca_count_packet(&link->delivery.producer.guest->traffic, &packet);
	if (shca_request_advance(requester, &packet) &&
	    unlikely(!shca_request_complete(requester, wqe, SHCA_WC_SUCCESS)))
		return SHCA_CQ_OVERRUN;
	return SHCA_ACK;
}

/* Runs requests until the queue is empty or, on UD, for the one that the link is for. */
shca_inline enum shca_verdict visit(struct shca_qp *qp, struct shca_link *link)
{
	enum shca_verdict verdict;

	if (unlikely(!shca_visit_begin(link->page, link->delivery.producer.guest, link->visitor)) &&
	    !find_free_guest(link))
		return SHCA_NEEDS_DRIVER;

	for (;;) {
		verdict = run_packet(qp, link);
		if (unlikely(verdict != SHCA_ACK)) {
			shca_delivery_abort(&link->responder, &link->delivery);
			break;
		}
		if (qp->requester.head == qp->tail || qp->requester.type == SHCA_QPT_UD)
			break;
		shca_visit_renew(link->page, link->delivery.producer.guest, link->visitor);
	}
	shca_visit_end(link->delivery.producer.guest);
	return verdict;
}

/* After a visit that failed, or in place of one: removes the obstacle, if it can be removed. */
__attribute__((noinline)) static bool recover(struct shca_qp *qp, struct shca_link *link,
					      enum shca_verdict verdict)
{
	struct shca_requester *requester = &qp->requester;
	const struct shca_send_wqe *wqe = shca_send_entry(requester, requester->head);
	bool key_missing = link->key_missing;

	link->key_missing = false;
	if (requester->offset == SHCA_OFFSET_DONE)
		return false;
	/* The receive has been given back, and the next attempt may get another. */
	if (shca_op_is_send(wqe->opcode))
		requester->offset = 0;

	if (!link->peer || !link_is_current(qp, link))
		return shca_renew_link(qp, link, wqe);
	if (key_missing)
		return shca_map_key(link->peer, &link->missing);
	if (verdict != SHCA_BLOCKED && (verdict != SHCA_NAK_RNR || !link->waits_for_receives))
		return false;
	for (int i = 0; i < SPINS_PER_ATTEMPT; i++)
		shca_cpu_relax();
	return true;
}

shca_inline bool run_queue(struct shca_qp *qp)
{
	struct shca_requester *requester = &qp->requester;
	u32 attempts = 0, stuck_at = requester->head;

	do {
		struct shca_link *link = &qp->link;
		enum shca_verdict verdict;

		if (requester->type == SHCA_QPT_UD) {
			link = shca_find_ud_link(qp, shca_send_entry(requester, requester->head));
			if (unlikely(!link))
				return false;
		}
		verdict = likely(link->peer) ? visit(qp, link) : SHCA_NEEDS_DRIVER;
		if (likely(verdict == SHCA_ACK))
			continue;

		attempts = requester->head == stuck_at ? attempts + 1 : 1;
		stuck_at = requester->head;
		if (!recover(qp, link, verdict) || attempts == MAX_ATTEMPTS)
			return false;
	} while (requester->head != qp->tail);
	return true;
}

/* Returns whether the queue is ours; if not, the driver now knows of the new requests. */
__attribute__((noinline)) static bool take_back_or_extend(struct shca_qp *qp)
{
	struct shca_qp_record *record = qp->requester.record;

	for (;;) {
		u64 doorbell = shca_load_acquire(&record->doorbell);

		if (shca_doorbell_owner(doorbell) == SHCA_SQ_PROVIDER)
			return true;
		if (shca_doorbell_owner(doorbell) != SHCA_SQ_OFFERED) {
			if (shca_doorbell_extend(record, doorbell, qp->tail)) {
				qp->requester.head = qp->tail;
				return false;
			}
		} else if (shca_cas(&record->doorbell, doorbell,
				    shca_doorbell(SHCA_SQ_PROVIDER, 0))) {
			qp->requester.head = shca_load(&record->head);
			return true;
		}
	}
}

__attribute__((noinline)) static void hand_over(struct shca_qp *qp)
{
	struct shca_ring_req req = { .queue = SHCA_RING_SEND, .id = qp->requester.qpn };

	shca_request_hand_over(&qp->requester, qp->tail);
	qp->requester.head = qp->tail;
	qp->requester.offset = 0;
	shca_ring(shca_qp_context(qp), &req);
}

void shca_submit(struct shca_qp *qp)
{
	/* Pairs with the driver's swap, after its last use of the queue. */
	u64 doorbell = shca_load_acquire(&qp->requester.record->doorbell);

	if (unlikely(shca_doorbell_owner(doorbell) != SHCA_SQ_PROVIDER) && !take_back_or_extend(qp))
		return;
	if (unlikely(!run_queue(qp)))
		hand_over(qp);
}
