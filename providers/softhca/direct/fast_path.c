// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * A short cut for a WRITE, READ, SEND or atomic of one chunk on a connected QP, from one buffer or
 * a few short ones, to one buffer that needs no system call. It writes no WQE, and is made of the
 * transport's own steps. It only succeeds: any other request has had no effect, or one that may be
 * repeated, and goes to the queue. All checks come before the first store, which later loads might
 * wait for.
 */
#include "providers/softhca/direct/direct.h"
#include "providers/softhca/mailbox/mailbox.h"

#define ANY_OPCODE SHCA_OPCODES

/* The requester's side of a message. */
struct message {
	u8 *data; /* NULL if it is in several pieces */
	u32 length;
	u32 psn;
};

/* gather() takes an entry's address for a pointer, which it need not be. */
shca_inline bool may_gather(struct softhca_qp *qp, const struct ibv_sge *sge)
{
	struct shca_span span;

	return !sge->length ||
	       (shca_request_span(&qp->requester, SHCA_OP_SEND,
				  (struct shca_sge){ sge->addr, sge->length, sge->lkey }, &span,
				  NULL) &&
		span.region->addr == span.region->iova);
}

shca_inline bool measure_pieces(struct softhca_qp *qp, const struct ibv_send_wr *wr,
				struct message *message)
{
	bool is_inline = wr->send_flags & IBV_SEND_INLINE;
	u64 length = 0;

	if ((u32)wr->num_sge > qp->cap.max_send_sge)
		return false;
	for (int i = 0; i < wr->num_sge; i++)
		length += wr->sg_list[i].length;
	if (!length || length > (is_inline ? qp->cap.max_inline_data : SHCA_MAX_INLINE))
		return false;
	for (int i = 0; !is_inline && i < wr->num_sge; i++)
		if (!may_gather(qp, &wr->sg_list[i]))
			return false;
	message->data = NULL;
	message->length = length;
	return true;
}

shca_inline bool find_data(struct softhca_qp *qp, const struct ibv_send_wr *wr, u8 opcode,
			   struct message *message)
{
	bool is_inline = wr->send_flags & IBV_SEND_INLINE;
	struct shca_span span;
	struct shca_sge sge;

	if (unlikely(wr->num_sge != 1))
		return !shca_op_has_response(opcode) && measure_pieces(qp, wr, message);

	sge = (struct shca_sge){ wr->sg_list->addr, wr->sg_list->length, wr->sg_list->lkey };
	message->length = sge.length;
	if (unlikely(!sge.length || sge.length > SHCA_DIRECT_CHUNK))
		return false;
	if (unlikely(is_inline)) {
		message->data = (u8 *)(uintptr_t)sge.addr;
		return !shca_op_has_response(opcode) && sge.addr &&
		       sge.length <= qp->cap.max_inline_data;
	}
	if (unlikely(!shca_request_span(&qp->requester, opcode, sge, &span, NULL)))
		return false;
	message->data = shca_own_pointer(span.region, span.iova);
	return true;
}

/* Only a connected QP comes here, and only one in RTS has a current grant. */
shca_inline bool accept(struct softhca_qp *qp, struct shca_grant *grant,
			const struct ibv_send_wr *wr, u8 opcode, struct message *message)
{
	if (unlikely(shca_sq_is_full(qp)) || unlikely(!shca_grant_is_current(qp, grant)) ||
	    (shca_op_has_response(opcode) &&
	     unlikely(!shca_op_suits(opcode, qp->requester.type))) ||
	    unlikely(!find_data(qp, wr, opcode, message)))
		return false;
	message->psn = shca_request_psn(&qp->requester);
	return shca_is_in_sequence(&grant->responder, message->psn, true);
}

shca_inline bool covers(const struct shca_key_cache *cache, u32 key, u64 iova, u32 length)
{
	return likely(key == cache->key) &&
	       likely(shca_range_holds(cache->iova, cache->length, iova, length)) &&
	       likely(shca_load_acquire(cache->record_state) == cache->state) &&
	       likely(shca_load(cache->mapped_state) == (cache->state & ~SHCA_KEY_STAGE));
}

shca_inline bool is_cached(struct shca_grant *grant, struct shca_key_cache *cache, u32 access,
			   u32 key, u64 iova, u32 length)
{
	return likely(covers(cache, key, iova, length)) ||
	       (shca_fill_key_cache(grant, cache, key, access) && covers(cache, key, iova, length));
}

shca_inline u8 *gather(u8 *to, const struct ibv_send_wr *wr, u32 length)
{
	for (u32 i = 0, at = 0; at < length; at += wr->sg_list[i++].length)
		if (wr->sg_list[i].length)
			shca_move(to + at, (void *)(uintptr_t)wr->sg_list[i].addr,
				  wr->sg_list[i].length);
	return to;
}

shca_outlined static bool write_pieces(struct shca_reader *reader, u8 *target,
				       const struct ibv_send_wr *wr, u32 length)
{
	u8 gathered[SHCA_MAX_INLINE];

	return shca_move_end(reader, target, gather(gathered, wr, length), length);
}

shca_outlined static bool ask_copy(struct shca_grant *grant, const struct ibv_send_wr *wr, u8 *data,
				   u32 length, bool write)
{
	u64 addr = shca_served_addr(grant, wr->wr.rdma.rkey,
				    write ? SHCA_ACCESS_REMOTE_WRITE : SHCA_ACCESS_REMOTE_READ,
				    wr->wr.rdma.remote_addr, length);

	return addr && data && length <= SHCA_MAILBOX_BUFFER &&
	       shca_ask_short_copy(grant->peer, shca_grant_reader(grant), addr, data, length,
				   !write);
}

shca_outlined static bool ask_atomic(struct shca_grant *grant, const struct ibv_send_wr *wr,
				     u8 opcode, u8 *result)
{
	const struct shca_atomic atomic = { opcode, wr->wr.atomic.compare_add, wr->wr.atomic.swap };
	u64 original, addr = shca_served_addr(grant, wr->wr.atomic.rkey, SHCA_ACCESS_REMOTE_ATOMIC,
					      wr->wr.atomic.remote_addr, sizeof(original));

	return addr &&
	       shca_ask_atomic(grant->peer, shca_grant_reader(grant), addr, wr->wr.atomic.rkey,
			       &atomic, &original) &&
	       shca_move_word(NULL, result, &original, sizeof(original));
}

shca_inline bool run_rdma(struct shca_grant *grant, const struct ibv_send_wr *wr,
			  struct message message, bool write)
{
	struct shca_key_cache *cache = write ? &grant->write_cache : &grant->read_cache;
	u64 iova = wr->wr.rdma.remote_addr;
	u8 *target;

	if (unlikely(!is_cached(grant, cache,
				write ? SHCA_ACCESS_REMOTE_WRITE : SHCA_ACCESS_REMOTE_READ,
				wr->wr.rdma.rkey, iova, message.length)))
		return ask_copy(grant, wr, message.data, message.length, write);
	target = (u8 *)(cache->bias + (uintptr_t)iova);
	if (write && unlikely(!message.data))
		return write_pieces(shca_grant_reader(grant), target, wr, message.length);
	return likely(shca_move_end(shca_grant_reader(grant), write ? target : message.data,
				    write ? message.data : target, message.length)) &&
	       (write || likely(!shca_target_is_abandoned(grant->page)));
}

shca_inline bool run_atomic(struct shca_grant *grant, const struct ibv_send_wr *wr, u8 opcode,
			    struct message message)
{
	const struct shca_atomic atomic = { opcode, wr->wr.atomic.compare_add, wr->wr.atomic.swap };
	struct shca_key_cache *cache = &grant->atomic_cache;
	u64 iova = wr->wr.atomic.remote_addr, original;

	if (unlikely(message.length != sizeof(original) || iova % sizeof(original)))
		return false;
	if (unlikely(!is_cached(grant, cache, SHCA_ACCESS_REMOTE_ATOMIC, wr->wr.atomic.rkey, iova,
				sizeof(original))))
		return ask_atomic(grant, wr, opcode, message.data);
	if (unlikely(!shca_atomic_apply_as(shca_grant_reader(grant),
					   (u64 *)(cache->bias + (uintptr_t)iova), &atomic,
					   &original)) ||
	    unlikely(shca_target_is_abandoned(grant->page)))
		return false;
	return shca_move_word(NULL, message.data, &original, sizeof(original));
}

/* What shca_request_chunk() would make of its WQE. The compiler keeps only what is used. */
shca_inline struct shca_chunk chunk_of(const struct softhca_qp *qp, const struct shca_grant *grant,
				       u8 opcode, struct message message)
{
	return (struct shca_chunk){
		.opcode = opcode,
		.first = true,
		.last = true,
		.psn = message.psn,
		.psns = shca_psns_for(message.length, qp->requester.mtu_shift),
		.length = message.length,
		.message_length = message.length,
		.src_qpn = qp->requester.qpn,
		.path = &grant->path,
	};
}

/* If the line comes too soon, its poller takes it back. Holding a shared receive takes longer. */
shca_inline void prefetch_entry(const struct shca_responder *responder, bool before_checks)
{
	if ((responder->rq.kind == SHCA_RQ_CONNECTED) == before_checks)
		shca_prefetch_write(
			shca_cq_entry(&responder->cq, shca_load(&responder->cq.header->tail)));
}

/* "staging" says where the data goes: 0 is to "iova". */
shca_inline bool deliver(struct softhca_qp *qp, struct shca_grant *grant,
			 const struct ibv_send_wr *wr, u8 opcode, struct message message,
			 u32 position, u64 iova, u8 staging)
{
	const struct shca_responder *responder = &grant->responder;
	const struct shca_producer producer = { grant->delivery.producer.owner,
						shca_grant_reader(grant) };
	const struct shca_key_cache *cache =
		opcode == SHCA_OP_WRITE_IMM ? &grant->write_cache : &grant->receive_cache;
	u8 gathered[SHCA_MAX_INLINE], *room;
	struct shca_cq_slot slot;
	struct shca_chunk chunk;
	struct shca_cqe cqe;

	/* Any pause among the stores to the entry would let its poller take the line away. */
	if (unlikely(!message.data))
		message.data = gather(gathered, wr, message.length);
	prefetch_entry(responder, false);
	if (unlikely(!shca_rq_hold(&responder->rq, producer, position)))
		return false;
	/* A copy that fails shows when the completion cannot be published. */
	if (staging) {
		if (unlikely(!shca_claim_stage(responder, &grant->delivery, producer, staging,
					       &slot, &room)))
			goto give_back;
		shca_move_body(producer.reader, room, message.data, message.length);
	} else {
		shca_move_end(producer.reader, (u8 *)(cache->bias + (uintptr_t)iova), message.data,
			      message.length);
		if (unlikely(!shca_cq_claim(&responder->cq, producer, false, &slot)))
			goto give_back;
	}
	chunk = chunk_of(qp, grant, opcode, message);
	chunk.imm = shca_op_has_imm(opcode) ? wr->imm_data : 0;
	cqe = shca_receive_cqe(&chunk, staging);
	return shca_publish_receive(responder, producer, slot, &cqe, position,
				    wr->send_flags & IBV_SEND_SOLICITED);

give_back:
	/* For shca_withdraw(). */
	grant->delivery.receive.position = position;
	grant->delivery.holding = true;
	return false;
}

shca_inline bool run_write_imm(struct softhca_qp *qp, struct shca_grant *grant,
			       const struct ibv_send_wr *wr, struct message message)
{
	u64 iova = wr->wr.rdma.remote_addr;
	u32 position;

	return likely(is_cached(grant, &grant->write_cache, SHCA_ACCESS_REMOTE_WRITE,
				wr->wr.rdma.rkey, iova, message.length)) &&
	       likely(shca_rq_peek_head(&grant->responder.rq, &position)) &&
	       deliver(qp, grant, wr, SHCA_OP_WRITE_IMM, message, position, iova, 0);
}

shca_inline bool run_send(struct softhca_qp *qp, struct shca_grant *grant,
			  const struct ibv_send_wr *wr, u8 opcode, struct message message)
{
	const struct shca_responder *responder = &grant->responder;
	struct shca_key_cache *cache = &grant->receive_cache;
	struct shca_sge buffer;
	u32 position;
	u8 staging;

	if (unlikely(!shca_rq_peek_first_buffer(&responder->rq, &position, &buffer)) ||
	    unlikely(buffer.length < message.length) ||
	    unlikely(!is_cached(grant, cache, SHCA_ACCESS_LOCAL_WRITE, buffer.lkey, buffer.addr,
				message.length)))
		return false;

	staging = likely(cache->state & SHCA_KEY_STAGE) ?
			  shca_staging_for(responder, message.length, cache->mapped) :
			  0;
	/* Three calls, so that each is compiled for its own case. */
	if (likely(staging == SHCA_CQE_STAGED_HERE))
		return deliver(qp, grant, wr, opcode, message, position, buffer.addr,
			       SHCA_CQE_STAGED_HERE);
	if (!staging)
		return cache->mapped && shca_staged_data_was_placed(responder, &grant->delivery) &&
		       deliver(qp, grant, wr, opcode, message, position, buffer.addr, 0);
	/* Giving a shared receive back is costly, so a full staging area is left to the queue. */
	return shca_cq_stage_has_room(&responder->cq) &&
	       deliver(qp, grant, wr, opcode, message, position, buffer.addr,
		       SHCA_CQE_STAGED_BESIDE);
}

/* Fails if the completion does not fit, and leaves the request as one that has had its effect. */
shca_inline bool finish(struct softhca_qp *qp, struct shca_grant *grant,
			const struct ibv_send_wr *wr, u8 opcode, struct message message)
{
	const struct shca_chunk chunk = chunk_of(qp, grant, opcode, message);
	u8 flags = wr->send_flags | qp->signal_flag;

	if (unlikely(flags & SHCA_SEND_SIGNALED))
		qp->wr_ids[qp->tail & qp->requester.mask] = wr->wr_id;
	/* See accept(). Saying so spares a test. */
	if (grant->responder.type == SHCA_QPT_UD)
		__builtin_unreachable();
	if (unlikely(shca_commit(qp, grant, &chunk, flags) != SHCA_ACK))
		return false;
	qp->tail++;
	return true;
}

shca_inline bool run(struct softhca_qp *qp, struct shca_grant *grant, const struct ibv_send_wr *wr,
		     u8 opcode)
{
	struct message message;
	bool done;

	if (unlikely(!accept(qp, grant, wr, opcode, &message)))
		return false;
	if (shca_op_is_send(opcode))
		done = run_send(qp, grant, wr, opcode, message);
	else if (opcode == SHCA_OP_WRITE_IMM)
		done = run_write_imm(qp, grant, wr, message);
	else if (shca_op_is_atomic(opcode))
		done = run_atomic(grant, wr, opcode, message);
	else
		done = run_rdma(grant, wr, message, opcode == SHCA_OP_WRITE);
	return likely(done) && finish(qp, grant, wr, opcode, message);
}

shca_inline bool run_any(struct softhca_qp *qp, struct shca_grant *grant,
			 const struct ibv_send_wr *wr)
{
	switch (wr->opcode) {
	case IBV_WR_RDMA_WRITE:
		return run(qp, grant, wr, SHCA_OP_WRITE);
	case IBV_WR_RDMA_WRITE_WITH_IMM:
		return run(qp, grant, wr, SHCA_OP_WRITE_IMM);
	case IBV_WR_SEND:
		return run(qp, grant, wr, SHCA_OP_SEND);
	case IBV_WR_SEND_WITH_IMM:
		return run(qp, grant, wr, SHCA_OP_SEND_IMM);
	case IBV_WR_RDMA_READ:
		return run(qp, grant, wr, SHCA_OP_READ);
	case IBV_WR_ATOMIC_CMP_AND_SWP:
		return run(qp, grant, wr, SHCA_OP_COMPARE_SWAP);
	case IBV_WR_ATOMIC_FETCH_AND_ADD:
		return run(qp, grant, wr, SHCA_OP_FETCH_ADD);
	default:
		return false;
	}
}

static int post_any(struct softhca_qp *qp, struct ibv_send_wr *wr, struct ibv_send_wr **bad);

shca_inline int post(struct softhca_qp *qp, struct ibv_send_wr *wr, struct ibv_send_wr **bad,
		     u8 opcode, bool is_list)
{
	struct shca_grant *grant = &qp->grant;

	if (unlikely(!shca_enter(grant)))
		return shca_post_through_queue(qp, wr, bad);
	while (likely(opcode == ANY_OPCODE ? run_any(qp, grant, wr) : run(qp, grant, wr, opcode))) {
		if (!is_list || !wr->next) {
			shca_leave(qp, grant);
			shca_unlock(&qp->sq_lock);
			return 0;
		}
		if (opcode == ANY_OPCODE) {
			shca_keep_order(wr->opcode, wr->next->opcode);
		} else if (unlikely(wr->next->opcode != opcode)) {
			shca_leave(qp, grant);
			return post_any(qp, wr->next, bad);
		}
		wr = wr->next;
		shca_stay(grant);
	}
	shca_withdraw(qp, grant);
	return shca_post_through_queue(qp, wr, bad);
}

/* These are apart, so that each has the registers to itself. */

shca_folded static int post_write(struct softhca_qp *qp, struct ibv_send_wr *wr,
				  struct ibv_send_wr **bad)
{
	return post(qp, wr, bad, SHCA_OP_WRITE, false);
}

shca_folded static int post_writes(struct softhca_qp *qp, struct ibv_send_wr *wr,
				   struct ibv_send_wr **bad)
{
	return post(qp, wr, bad, SHCA_OP_WRITE, true);
}

shca_folded static int post_send(struct softhca_qp *qp, struct ibv_send_wr *wr,
				 struct ibv_send_wr **bad)
{
	return post(qp, wr, bad, SHCA_OP_SEND, false);
}

shca_folded static int post_sends(struct softhca_qp *qp, struct ibv_send_wr *wr,
				  struct ibv_send_wr **bad)
{
	return post(qp, wr, bad, SHCA_OP_SEND, true);
}

shca_folded static int post_reads(struct softhca_qp *qp, struct ibv_send_wr *wr,
				  struct ibv_send_wr **bad)
{
	return post(qp, wr, bad, SHCA_OP_READ, true);
}

shca_folded static int post_any(struct softhca_qp *qp, struct ibv_send_wr *wr,
				struct ibv_send_wr **bad)
{
	return post(qp, wr, bad, ANY_OPCODE, true);
}

/* Each request may be for another process, and so has a critical section of its own. */
shca_folded static int post_xrc(struct softhca_qp *qp, struct ibv_send_wr *wr,
				struct ibv_send_wr **bad)
{
	do {
		struct shca_grant *grant = shca_first_grant(qp, wr->qp_type.xrc.remote_srqn);

		if (unlikely(!grant || !grant->peer || !shca_enter(grant)))
			return shca_post_through_queue(qp, wr, bad);
		if (unlikely(!run_any(qp, grant, wr))) {
			shca_withdraw(qp, grant);
			return shca_post_through_queue(qp, wr, bad);
		}
		shca_leave(qp, grant);
		wr = wr->next;
	} while (wr);
	shca_unlock(&qp->sq_lock);
	return 0;
}

/* The peer may be polling the line that is prefetched, which arrives during the checks. */
int shca_post_and_unlock(struct softhca_qp *qp, struct ibv_send_wr *wr, struct ibv_send_wr **bad)
{
	u64 doorbell = shca_load_acquire(&qp->requester.record->doorbell);
	const struct shca_grant *grant = &qp->grant;

	if (unlikely(!wr || qp->checked || shca_doorbell_owner(doorbell) != SHCA_SQ_PROVIDER))
		return shca_post_through_queue(qp, wr, bad);
	if (unlikely(!grant->peer))
		return qp->verbs.qp.qp_type == IBV_QPT_XRC_SEND ?
			       post_xrc(qp, wr, bad) :
			       shca_post_through_queue(qp, wr, bad);
	if (wr->opcode == IBV_WR_RDMA_WRITE) {
		shca_prefetch_write(
			(void *)(grant->write_cache.bias + (uintptr_t)wr->wr.rdma.remote_addr));
		return unlikely(wr->next) ? post_writes(qp, wr, bad) : post_write(qp, wr, bad);
	}
	if (wr->opcode == IBV_WR_SEND) {
		prefetch_entry(&grant->responder, true);
		return unlikely(wr->next) ? post_sends(qp, wr, bad) : post_send(qp, wr, bad);
	}
	if (wr->opcode == IBV_WR_RDMA_READ)
		return post_reads(qp, wr, bad);
	return shca_op_is_local(wr->opcode) ? shca_post_through_queue(qp, wr, bad) :
					      post_any(qp, wr, bad);
}
