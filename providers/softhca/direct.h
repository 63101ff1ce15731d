/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The steps of a visit along a link. The caller holds the send queue's lock. */
#ifndef SHCA_PROVIDER_DIRECT_H
#define SHCA_PROVIDER_DIRECT_H

#include "providers/softhca/provider.h"
#include "transport/visit.h"

/* The most that a revoker waits for. */
#define SHCA_DIRECT_CHUNK (1U << 20)

/* Runs the requests up to qp->tail, or sees to it that the driver will. */
void shca_submit(struct shca_qp *qp);

/* Runs the commonest requests without queueing them, queues the rest, and releases the lock. */
int shca_post_at_once(struct shca_qp *qp, struct ibv_send_wr *wr, struct ibv_send_wr **bad);

shca_outlined bool shca_find_free_guest(struct shca_link *link);
shca_outlined __cold void shca_leave_evicted(struct shca_qp *qp, struct shca_link *link);

/* Tells the compiler that there is one, which spares a test at each store. */
shca_inline struct shca_guest *shca_link_guest(const struct shca_link *link)
{
	if (!link->delivery.producer.guest)
		__builtin_unreachable();
	return link->delivery.producer.guest;
}

shca_inline bool shca_enter(struct shca_link *link)
{
	return likely(shca_visit_begin(link->page, link->delivery.producer.guest, link->visitor)) ||
	       shca_find_free_guest(link);
}

/* Between two packets. */
shca_inline void shca_stay(struct shca_link *link)
{
	shca_visit_renew(link->page, link->delivery.producer.guest, link->visitor);
}

shca_inline void shca_leave(struct shca_qp *qp, struct shca_link *link)
{
	struct shca_guest *guest = shca_link_guest(link);

	if (shca_is_evicted(guest))
		shca_leave_evicted(qp, link);
	else
		shca_visit_end(guest);
}

/* Leaves after a failure, which may have come in the middle of a message. */
shca_inline void shca_withdraw(struct shca_qp *qp, struct shca_link *link)
{
	shca_delivery_abort(&link->responder, &link->delivery);
	shca_leave(qp, link);
}

/* To be asked before each packet. */
shca_inline bool shca_link_is_current(const struct shca_qp *qp, const struct shca_link *link)
{
	return likely(shca_load_acquire(link->peer_generation_word) == link->peer_generation) &&
	       likely(shca_load(&qp->requester.record->generation) == link->generation);
}

/* After the responder has taken the packet: completes the request if that was its last. */
shca_inline enum shca_verdict shca_commit(struct shca_qp *qp, struct shca_link *link,
					  const struct shca_packet *packet)
{
	struct shca_requester *requester = &qp->requester;
	struct shca_qp_record *record = requester->record;

	shca_count_packet(&record->traffic, packet);
	shca_count_packet(&link->delivery.producer.guest->traffic, packet);
	if (shca_request_advance(requester, record, packet) &&
	    unlikely(!shca_request_complete(requester, packet->wqe, packet->message_length,
					    SHCA_WC_SUCCESS)))
		return SHCA_CQ_OVERRUN;
	return SHCA_ACK;
}

shca_inline enum shca_verdict shca_deliver(struct shca_qp *qp, struct shca_link *link,
					   struct shca_packet *packet)
{
	enum shca_verdict verdict;

	packet->path = &link->path;
	verdict = shca_respond(&link->responder, &link->delivery, packet);
	if (unlikely(verdict != SHCA_ACK))
		return verdict;
	if (shca_op_has_response(packet->opcode) && unlikely(shca_visit_was_in_vain(link->page)))
		return SHCA_NEEDS_DRIVER;
	return shca_commit(qp, link, packet);
}

/* Only a guess, which spares such a WRITE the attempt below. */
shca_inline bool shca_seems_mapped(const struct shca_link *link, const struct shca_send_wqe *wqe)
{
	const struct shca_permit *permit = &link->write_permit;

	return wqe->key == permit->key && wqe->remote.addr - permit->iova < permit->length;
}

/* Runs the WRITEs at the head of the queue with one command. False if none has been run. */
shca_outlined bool shca_write_together(struct shca_qp *qp, struct shca_link *link,
				       enum shca_verdict *verdict);

#endif
