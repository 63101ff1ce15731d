// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The driver's side of visits: noticing when they end, and ending those of the stalled and the
 * dead. */
#include "drivers/common/internal.h"
#include "transport/visit.h"

u32 shca_guests_new_epoch(struct shca_context *context)
{
	shca_epoch_start(context->page, ++context->epoch);
	return context->epoch;
}

static void schedule_eviction(struct shca_context *context)
{
	context->eviction_epoch = context->epoch;
	shca_schedule(context, &context->eviction, SHCA_EVICTION_WAIT);
}

bool shca_guests_linger(struct shca_context *context, u32 epoch, u32 qpn, u64 filter)
{
	if (context->abandoned || !context->guests_admitted)
		return false;

	for (int i = 0; i < SHCA_GUESTS; i++) {
		const struct shca_guest *guest = &context->page->guests[i];
		/* Pairs with shca_visit_end(), after the guest's last write. */
		u64 visit = shca_load_acquire(&guest->visit);
		u8 gate = shca_load(&guest->gate[SHCA_GATE_STATE]);

		/* Until its repair, an evicted guest is in the way whichever epoch it has seen. */
		if (!visit || gate == SHCA_GATE_REPAIRED ||
		    (gate == SHCA_GATE_OPEN &&
		     !shca_visit_predates(visit, epoch, context->epoch)) ||
		    (qpn != SHCA_ANY_QP && qpn != shca_visit_qpn(visit)) ||
		    !(filter & shca_guest_bit(shca_visit_context(visit))))
			continue;
		if (!shca_task_is_scheduled(&context->eviction))
			schedule_eviction(context);
		return true;
	}
	return false;
}

static void repair_delivery(struct shca_qp *qp, struct shca_guest *guest, u32 party)
{
	const struct shca_responder *responder = &qp->responder;
	u32 phase = shca_load(&guest->phase), position = shca_load(&guest->rq_position);

	if (phase == SHCA_GUEST_IDLE)
		return;
	if (shca_cq_repair(&responder->cq, party, phase, shca_load(&guest->cq_position)))
		shca_rq_finish(&responder->rq, NULL, position);
	else
		shca_rq_give_back(&responder->rq, (struct shca_producer){ .party = party },
				  position);
	if (phase != SHCA_GUEST_RECEIVING)
		shca_cq_notify(&responder->cq, NULL, true);
	shca_rq_wake_waiters(qp->rq);
}

/* For a guest that can do no more. Returns the QP that it was visiting, if that still exists. */
static struct shca_qp *repair(struct shca_context *context, u32 party)
{
	struct shca_guest *guest = &context->page->guests[party];
	struct shca_qp *qp = shca_qp_find(context, shca_visit_qpn(shca_load(&guest->visit)));

	if (qp)
		repair_delivery(qp, guest, party);
	shca_store(&guest->phase, SHCA_GUEST_IDLE);
	return qp;
}

/* One run closes a guest's gate, and the next repairs. Its record stays its own until it leaves. */
static void evict(struct shca_task *task)
{
	struct shca_context *context = container_of(task, struct shca_context, eviction);
	bool closed_any = false;

	for (u32 i = 0; i < SHCA_GUESTS; i++) {
		struct shca_guest *guest = &context->page->guests[i];
		u64 visit = shca_load_acquire(&guest->visit);
		u8 gate = shca_load_acquire(&guest->gate[SHCA_GATE_STATE]);

		if (!visit || gate == SHCA_GATE_REPAIRED)
			continue;
		if (gate != SHCA_GATE_OPEN) {
			repair(context, i);
			shca_store(&guest->gate[SHCA_GATE_STATE], SHCA_GATE_REPAIRED);
		} else if (shca_visit_predates(visit, context->eviction_epoch, context->epoch)) {
			shca_evict(context->page, i, shca_fabric_of(context)->guest_vectors);
			closed_any = true;
		}
	}
	if (closed_any)
		schedule_eviction(context);
}

void shca_guests_init(struct shca_context *context)
{
	context->eviction.run = evict;
}

static bool is_visit_of(const struct shca_guest *guest, const struct shca_context *visitor)
{
	return shca_visit_context(shca_load_acquire(&guest->visit)) ==
	       (visitor->id & SHCA_CONTEXT_NUMBER_MASK);
}

static void free_record(struct shca_guest *guest)
{
	shca_store(&guest->gate[SHCA_GATE_STATE], SHCA_GATE_OPEN);
	shca_visit_end(guest);
}

void shca_guests_repair(struct shca_context *context, const struct shca_context *dead)
{
	for (u32 i = 0; i < SHCA_GUESTS; i++) {
		if (is_visit_of(&context->page->guests[i], dead)) {
			repair(context, i);
			free_record(&context->page->guests[i]);
		}
	}
}

int shca_method_leave(struct shca_context *context, const struct shca_leave_req *req)
{
	struct shca_context *peer =
		shca_table_find(&context->hosts, req->peer & SHCA_CONTEXT_NUMBER_MASK);
	struct shca_qp *qp;

	if (!peer || peer->id != req->peer || peer->abandoned || req->guest >= SHCA_GUESTS ||
	    !is_visit_of(&peer->page->guests[req->guest], context))
		return -ENOENT;
	qp = repair(peer, req->guest);
	/* Its last packet may have had its effect just before the gate closed. */
	if (qp && (s32)(req->peer_generation - qp->reset_generation) > 0)
		shca_store(&qp->record->expected_psn, req->psn & SHCA_PSN_MASK);
	free_record(&peer->page->guests[req->guest]);
	return 0;
}
