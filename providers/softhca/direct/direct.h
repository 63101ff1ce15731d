/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The steps of a critical section along a grant. The caller holds the send queue's lock. */
#ifndef SHCA_PROVIDER_DIRECT_H
#define SHCA_PROVIDER_DIRECT_H

#include "providers/softhca/provider.h"
#include "transport/queue/epoch.h"

/* The most that a revoker waits for. */
#define SHCA_DIRECT_CHUNK (1U << 20)

/* Runs the requests up to qp->tail, or sees to it that the driver will. */
void shca_submit(struct softhca_qp *qp);

/* Runs the commonest requests without queueing them, queues the rest, and releases the lock. */
int shca_post_fast_path(struct softhca_qp *qp, struct ibv_send_wr *wr, struct ibv_send_wr **bad);

shca_outlined bool shca_find_free_reader(struct shca_grant *grant);
shca_outlined __cold void shca_leave_evicted(struct softhca_qp *qp, struct shca_grant *grant);

/* Tells the compiler that there is one, which spares a test at each store. */
shca_inline struct shca_reader *shca_grant_reader(const struct shca_grant *grant)
{
	if (!grant->delivery.producer.reader)
		__builtin_unreachable();
	return grant->delivery.producer.reader;
}

shca_inline bool shca_enter(struct shca_grant *grant)
{
	return likely(shca_reader_enter(grant->page, grant->delivery.producer.reader,
					grant->section_tag)) ||
	       shca_find_free_reader(grant);
}

/* Between two packets. */
shca_inline void shca_stay(struct shca_grant *grant)
{
	shca_reader_renew(grant->page, grant->delivery.producer.reader, grant->section_tag);
}

shca_inline void shca_leave(struct softhca_qp *qp, struct shca_grant *grant)
{
	struct shca_reader *reader = shca_grant_reader(grant);

	if (shca_is_evicted(reader))
		shca_leave_evicted(qp, grant);
	else
		shca_reader_exit(reader);
}

/* Leaves after a failure, which may have come in the middle of a message. */
shca_inline void shca_withdraw(struct softhca_qp *qp, struct shca_grant *grant)
{
	shca_delivery_abort(&grant->responder, &grant->delivery);
	shca_leave(qp, grant);
}

/* To be asked before each packet. */
shca_inline bool shca_grant_is_current(const struct softhca_qp *qp, const struct shca_grant *grant)
{
	return likely(shca_load_acquire(grant->peer_generation_word) == grant->peer_generation) &&
	       likely(shca_load(&qp->requester.record->generation) == grant->generation);
}

/* After the responder has taken the packet: completes the request if that was its last. */
shca_inline enum shca_verdict shca_commit(struct softhca_qp *qp, struct shca_grant *grant,
					  const struct shca_chunk *chunk)
{
	struct shca_requester *requester = &qp->requester;
	struct shca_qp_record *record = requester->record;

	shca_count_chunk(&record->traffic, chunk);
	shca_count_chunk(&grant->delivery.producer.reader->traffic, chunk);
	if (shca_request_advance(requester, record, chunk) &&
	    unlikely(!shca_request_complete(requester, chunk->wqe, chunk->message_length,
					    SHCA_WC_SUCCESS)))
		return SHCA_CQ_OVERRUN;
	return SHCA_ACK;
}

shca_inline enum shca_verdict shca_deliver(struct softhca_qp *qp, struct shca_grant *grant,
					   struct shca_chunk *chunk)
{
	enum shca_verdict verdict;

	chunk->path = &grant->path;
	verdict = shca_respond(&grant->responder, &grant->delivery, chunk);
	if (unlikely(verdict != SHCA_ACK))
		return verdict;
	if (shca_op_has_response(chunk->opcode) && unlikely(shca_target_is_abandoned(grant->page)))
		return SHCA_NEEDS_DRIVER;
	return shca_commit(qp, grant, chunk);
}

/* Only a guess, which spares such a WRITE the attempt below. */
shca_inline bool shca_seems_mapped(const struct shca_grant *grant, const struct shca_send_wqe *wqe)
{
	const struct shca_key_cache *cache = &grant->write_cache;

	return wqe->key == cache->key && wqe->remote.addr - cache->iova < cache->length;
}

/* Runs the WRITEs at the head of the queue with one command. False if none has been run. */
shca_outlined bool shca_write_together(struct softhca_qp *qp, struct shca_grant *grant,
				       enum shca_verdict *verdict);

#endif
