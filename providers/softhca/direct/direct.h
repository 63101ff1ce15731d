/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Posting sends, and running them in the posting thread. Callers hold the send queue's lock. */
#ifndef SHCA_PROVIDER_DIRECT_H
#define SHCA_PROVIDER_DIRECT_H

#include "providers/softhca/core/qp.h"
#include "transport/queue/epoch.h"

/* The most that a revoker waits for. */
#define SHCA_DIRECT_CHUNK (1U << 20)

/* ---- fast_path.c ---- */

/* Runs the commonest requests without queueing them, queues the rest, and releases the lock. */
int shca_post_and_unlock(struct softhca_qp *qp, struct ibv_send_wr *wr, struct ibv_send_wr **bad);

/* ---- send_queue.c ---- */

/* The error with which any of "count" requests in a row would be refused, or else 0. */
int shca_check_batch(struct softhca_qp *qp, const struct ibv_send_wr *wr, u32 count);

/* Writes a WQE for each request, submits them, and releases the lock. */
int shca_post_through_queue(struct softhca_qp *qp, struct ibv_send_wr *wr,
			    struct ibv_send_wr **bad);

/* Pairs with the poll that read the slots' wr_ids. */
shca_inline u32 shca_sq_used(const struct softhca_qp *qp)
{
	return qp->tail - shca_load_acquire(&qp->retired);
}

shca_inline bool shca_sq_is_full(const struct softhca_qp *qp)
{
	return shca_sq_used(qp) >= qp->cap.max_send_wr;
}

/* They explain that a request has too much of either, and return EINVAL. */
shca_outlined int shca_refuse_sges(const struct softhca_qp *qp, long count);
shca_outlined int shca_refuse_inline(const struct softhca_qp *qp, u64 length);

/* Not one of libibverbs': binds a window of type 1, which ibv_post_send() must not. */
#define SHCA_SEND_TYPE_1 (1U << 31)

/* ---- grant.c ---- */

/* The grant that the request would take, which may have no path. NULL if memory ran out. */
struct shca_grant *shca_find_grant(struct softhca_qp *qp, const struct shca_send_wqe *wqe);

/* Of those to a destination. XRC has at most one. */
shca_inline struct shca_grant *shca_first_grant(const struct softhca_qp *qp, u32 destination)
{
	return qp->grants ? shca_table_find(&qp->grants->by_destination, destination) : NULL;
}

/* Asks the driver for the path anew, and returns whether there is one. */
shca_outlined bool shca_renew_grant(struct softhca_qp *qp, struct shca_grant *grant,
				    const struct shca_send_wqe *wqe);

void shca_drop_grants(struct softhca_qp *qp);

/* ---- peer.c ---- */

/* These two need mappings_lock. */
struct shca_peer *shca_get_peer(struct softhca_context *context, u32 id);
void shca_put_peer(struct shca_peer *peer);

/* For an idle thread. A mapping keeps a peer's file alive after its region has gone. */
void shca_sweep_mappings(struct softhca_context *context);

shca_outlined bool shca_map_key(struct shca_peer *peer, const struct shca_map_req *req);

/* Whether a peer's region may be reached through its mailbox. */
bool shca_is_served(const struct shca_region *region);

/* Where a range is in its owner, if that may be asked for this access and no page is mapped. Or 0.
 */
u64 shca_served_addr(struct shca_grant *grant, u32 key, u32 access, u64 iova, u32 length);

/* In a critical section. "access" is one right: that of a receive is SHCA_ACCESS_LOCAL_WRITE. */
shca_outlined bool shca_fill_key_cache(struct shca_grant *grant, struct shca_key_cache *cache,
				       u32 key, u32 access);

/* ---- direct.c, and the steps of a critical section ---- */

/* Runs the requests up to qp->tail, or sees to it that the driver will. */
void shca_submit(struct softhca_qp *qp);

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

/* Between two chunks. */
shca_inline void shca_stay(struct shca_grant *grant)
{
	shca_reader_renew(grant->page, grant->delivery.producer.reader, grant->section_tag);
}

/* Between two requests. Even x86 lets loads pass earlier stores, but no READ may pass a WRITE. */
shca_inline void shca_keep_order(u8 opcode, u8 next)
{
	if (opcode != SHCA_OP_READ && shca_op_has_response(next))
		shca_full_barrier();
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

/* To be asked before each chunk. */
shca_inline bool shca_grant_is_current(const struct softhca_qp *qp, const struct shca_grant *grant)
{
	return likely(shca_load_acquire(grant->peer_generation_word) == grant->peer_generation) &&
	       likely(shca_load(&qp->requester.record->generation) == grant->generation);
}

/* After the responder has run the chunk: completes the request if that was its last. */
shca_inline enum shca_verdict shca_commit(struct softhca_qp *qp, struct shca_grant *grant,
					  const struct shca_chunk *chunk, u8 send_flags)
{
	struct shca_requester *requester = &qp->requester;
	struct shca_qp_record *record = requester->record;
	struct shca_reader *reader = shca_grant_reader(grant);

	shca_expect_psn(&grant->responder, reader, shca_chunk_end(chunk));
	shca_count_chunk(&record->traffic, chunk);
	shca_count_chunk(&reader->traffic, chunk);
	shca_request_advance(requester, record, chunk);
	if (chunk->last && unlikely(!shca_request_complete(requester, chunk->opcode, send_flags,
							   chunk->message_length, SHCA_WC_SUCCESS)))
		return SHCA_CQ_OVERRUN;
	return SHCA_ACK;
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
