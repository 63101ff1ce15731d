// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Completion queues: their size and their events. */
#include "drivers/common/verbs/chaos.h"
#include "drivers/common/verbs/log.h"
#include "drivers/common/verbs/readers.h"
#include "drivers/common/verbs/staging.h"
#include "drivers/common/verbs/xrc_readers.h"
#include "transport/queue/capacity.h"

/* Long enough that a waker which was only preempted seldom causes an extra event. */
#define WATCH_TIME (20 * SHCA_MILLISECOND)

static struct shca_cq *cq_of(const struct shca_cq_ring *ring)
{
	return ring->env;
}

static void finish_stalled_wake(struct shca_task *task)
{
	struct shca_cq *cq = container_of(task, struct shca_cq, watch);
	__u32 *armed = &cq->ring.header->armed;

	if (shca_cas(armed, cq->watched_arming | SHCA_CQ_FIRING, cq->watched_arming) ||
	    shca_cas(armed, cq->watched_arming | SHCA_CQ_FIRING_WATCHED, cq->watched_arming))
		shca_backend_wake(cq);
}

void shca_env_wake(const struct shca_cq_ring *ring, u32 flags)
{
	struct shca_cq *cq = cq_of(ring);
	u32 arming;

	if (!(flags & SHCA_WAKE_WATCH)) {
		shca_backend_wake(cq);
		return;
	}
	arming = shca_load(&ring->header->armed) & ~SHCA_CQ_ARMING_MASK;
	if (arming != cq->watched_arming || !shca_task_is_scheduled(&cq->watch)) {
		cq->watched_arming = arming;
		shca_schedule(shca_scheduler_of(cq->context), &cq->watch, WATCH_TIME);
	}
}

/* A grant outlasts a change of credentials, and its wake-ups must not be lost. */
struct shca_cq *shca_find_cq(struct shca_context *context, u32 id)
{
	struct shca_cq *cq = shca_table_find(&shca_fabric_of(context)->cqs, id);

	return cq && (cq->context == context || shca_reader_was_admitted(context, cq->context)) ?
		       cq :
		       NULL;
}

int shca_method_wake(struct shca_context *context, const struct shca_wake_req *req)
{
	struct shca_cq *cq = shca_find_cq(context, req->cq);

	if (req->reserved || (req->flags & ~SHCA_WAKE_WATCH))
		return -EINVAL;
	if (!cq || !cq->layout.has_channel)
		return -ENOENT;
	shca_env_wake(&cq->ring, req->flags);
	return 0;
}

static int check_entries(struct shca_context *context, const char *verb, u32 entries)
{
	if (!entries || entries > SHCA_MAX_CQE)
		return shca_refusal(context, verb, -EINVAL, "cqe is %d, and must be 1 to %u",
				    (int)entries, SHCA_MAX_CQE);
	return 0;
}

static struct shca_block *lay_out(struct shca_context *context, u32 entries,
				  struct shca_cq_layout *layout)
{
	struct shca_block *block;

	layout->capacity = min_t(u32, shca_mlx5_capacity(entries), SHCA_MAX_CQE);
	layout->size = roundup_pow_of_two(layout->capacity + SHCA_CQ_MAX_PARKED);
	layout->stage_buffers = min_t(u32, shca_fabric_of(context)->stage_buffers, layout->size);
	block = shca_block_alloc(context, shca_cq_bytes(layout));
	if (block)
		layout->place = shca_block_place(block);
	return block;
}

int shca_cq_create(struct shca_context *context, u32 entries, bool has_channel, void *backend_data,
		   struct shca_cq **created)
{
	struct shca_cq *cq;

	if (check_entries(context, "ibv_create_cq", entries))
		return -EINVAL;
	cq = context->cq_count < SHCA_MAX_CQ ? shca_zalloc(sizeof(*cq)) : NULL;
	if (!cq)
		return shca_no_room(context, "ibv_create_cq", context->cq_count, SHCA_MAX_CQ);
	cq->block = cq->first_block = lay_out(context, entries, &cq->layout);
	if (!cq->block)
		goto err_free;
	if (shca_table_add(&shca_fabric_of(context)->cqs, 1, SHCA_TABLE_END, cq, &cq->layout.id))
		goto err_block;
	cq->layout.header = cq->layout.place;
	cq->layout.has_channel = has_channel;
	shca_cq_ring_init(&cq->ring, &cq->layout, shca_block_memory(cq->block), cq);

	cq->context = context;
	cq->backend_data = backend_data;
	cq->watch.run = finish_stalled_wake;
	list_add_tail(&cq->in_context, &context->cqs);
	context->cq_count++;
	*created = cq;
	return 0;

err_block:
	shca_block_free(context, cq->block);
err_free:
	shca_free(cq);
	return -ENOMEM;
}

static int shut_out_readers(struct shca_cq *cq)
{
	struct shca_qp *qp;

	if (!cq->resizing) {
		cq->resizing = true;
		list_for_each_entry(qp, &cq->context->qps, in_context) {
			if (qp->send_cq == cq)
				shca_chaos_hurry(qp);
			if (qp->recv_cq == cq)
				shca_qp_changed(qp);
		}
		shca_xrc_end_grants(cq->context);
		cq->resize_epoch = shca_grace_period_start(cq->context);
	}
	cq->resizing = shca_grace_period_pending(cq->context, cq->resize_epoch, SHCA_ANY_QP,
						 SHCA_ANY_READER);
	return cq->resizing || cq->context->suspended ? -EAGAIN : 0;
}

struct move {
	struct shca_cq_ring to;
	u32 count;
};

static void move_entry(void *argument, struct shca_cq_slot slot)
{
	struct move *move = argument;
	u32 position = move->count;

	if ((shca_load(&slot.cqe->flags) & SHCA_CQE_VOID) || move->count++ >= move->to.capacity)
		return;
	move->to.entries[position] = *slot.cqe;
	move->to.entries[position].sequence = position + 1;
	move->to.claims[position] = shca_claim(position, SHCA_OWNER_DRIVER);
}

static void restart_header(struct shca_cq_header *header, u32 entries)
{
	shca_store(&header->tail, entries);
	shca_store(&header->room_limit, 0);
	shca_store(&header->stage_limit, 0);
	shca_store(&header->head, 0);
	shca_store(&header->parked_count, 0);
	shca_store(&header->spare, 0);
	shca_store(&header->claimed, 0);
}

int shca_cq_resize(struct shca_cq *cq, u32 entries)
{
	struct shca_cq_layout layout = cq->layout;
	struct shca_block *block;
	struct move move = {};
	struct shca_qp *qp;
	int err = check_entries(cq->context, "ibv_resize_cq", entries) ? -EINVAL :
									 shut_out_readers(cq);

	if (err)
		return err;
	block = lay_out(cq->context, entries, &layout);
	if (!block)
		return -ENOMEM;
	shca_cq_ring_init(&move.to, &layout, shca_block_memory(block), cq);
	move.to.header = cq->ring.header;
	shca_staging_place_locked(cq);
	shca_cq_for_each_entry(&cq->ring, move_entry, &move);
	if (move.count > entries) {
		shca_block_free(cq->context, block);
		return shca_refusal(cq->context, "ibv_resize_cq", -EINVAL,
				    "cqe is %u, but %u completions are waiting", entries,
				    move.count);
	}

	restart_header(move.to.header, move.count);
	cq->placed_below = 0;
	if (cq->block != cq->first_block)
		shca_block_free(cq->context, cq->block);
	cq->block = block;
	cq->layout = layout;
	cq->ring = move.to;
	list_for_each_entry(qp, &cq->context->qps, in_context)
		shca_qp_use_own_queues(qp);
	return 0;
}

int shca_cq_destroy(struct shca_cq *cq)
{
	struct shca_context *context = cq->context;

	if (cq->users)
		return shca_refusal(context, "ibv_destroy_cq", -EBUSY,
				    "a QP or an XRC SRQ still uses the CQ");
	shca_cancel(shca_scheduler_of(context), &cq->watch);
	shca_table_remove(&shca_fabric_of(context)->cqs, cq->layout.id);
	if (cq->block != cq->first_block)
		shca_block_free(context, cq->block);
	shca_block_free(context, cq->first_block);
	list_del_init(&cq->in_context);
	context->cq_count--;
	shca_free(cq);
	return 0;
}
