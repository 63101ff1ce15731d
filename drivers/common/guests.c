// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The driver's side of visits: noticing when they end, and ending those of the dead. */
#include "drivers/common/internal.h"
#include "transport/visit.h"

u32 shca_guests_new_epoch(struct shca_context *context)
{
	shca_epoch_start(context->page, ++context->epoch);
	return context->epoch;
}

bool shca_guests_linger(const struct shca_context *context, u32 epoch, u32 qpn, u64 filter)
{
	if (context->abandoned || !context->guests_admitted)
		return false;

	for (int i = 0; i < SHCA_GUESTS; i++) {
		/* Pairs with shca_visit_end(), after the guest's last write. */
		u64 visit = shca_load_acquire(&context->page->guests[i].visit);

		if (visit && shca_visit_predates(visit, epoch, context->epoch) &&
		    (qpn == SHCA_ANY_QP || qpn == shca_visit_qpn(visit)) &&
		    (filter & shca_guest_bit(shca_visit_context(visit))))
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
		shca_rq_finish(&responder->rq, position);
	else
		shca_rq_give_back(&responder->rq, party, position);

	if (phase != SHCA_GUEST_RECEIVING)
		shca_cq_notify(&responder->cq, true);
	shca_rq_wake_waiters(qp->rq);
}

void shca_guests_repair(struct shca_context *context, const struct shca_context *dead)
{
	for (int i = 0; i < SHCA_GUESTS; i++) {
		struct shca_guest *guest = &context->page->guests[i];
		u64 visit = shca_load_acquire(&guest->visit);
		struct shca_qp *qp;

		if (shca_visit_context(visit) != (dead->id & SHCA_CONTEXT_NUMBER_MASK))
			continue;
		qp = shca_qp_find(context, shca_visit_qpn(visit));
		if (qp)
			repair_delivery(qp, guest, i);
		shca_store(&guest->phase, SHCA_GUEST_IDLE);
		shca_visit_end(guest);
	}
}
