// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * An XRC reader works in the context of the SRQ that it names. What it needs of the target QP, it
 * finds in its own QP's record: the PSN that the target expects is kept there, and the generation
 * there changes with the target's.
 */
#include "drivers/common/verbs/xrc_readers.h"

#include "drivers/common/verbs/readers.h"

/* An initiator never responds, so it has no use for its own word. */
static void swap_expected_psns(struct shca_responder *a, struct shca_responder *b)
{
	__u32 *word = a->expected_psn;
	u32 psn = shca_load(word);

	shca_store(word, shca_load(b->expected_psn));
	shca_store(b->expected_psn, psn);
	a->expected_psn = b->expected_psn;
	b->expected_psn = word;
}

static void change_generation(struct shca_context *context)
{
	context->xrc_generation = context->xrc_generation + 1 ?: 1;
	shca_store_release(&context->page->xrc_generation, context->xrc_generation);
}

void shca_xrc_admit(struct shca_qp *initiator, struct shca_qp *target)
{
	struct shca_context *context = shca_responder_context(target);

	target->srq->had_readers = true;
	if (!context->xrc_generation)
		change_generation(context);
	if (target->xrc_peer)
		return;
	swap_expected_psns(&initiator->responder, &target->responder);
	initiator->xrc_peer = target;
	target->xrc_peer = initiator;
}

void shca_xrc_part(struct shca_qp *qp)
{
	struct shca_qp *peer = qp->xrc_peer;

	if (!peer)
		return;
	swap_expected_psns(&qp->responder, &peer->responder);
	qp->xrc_peer = peer->xrc_peer = NULL;
}

void shca_xrc_end_grants(struct shca_context *context)
{
	if (context->xrc_generation)
		change_generation(context);
}

void shca_xrc_grace_period_start(const struct shca_qp *target)
{
	struct shca_context *context;
	u32 number;

	if (!target->xrc_peer)
		return;
	shca_table_for_each(&shca_qp_context(target->xrc_peer)->targets, number, context)
		if (context->xrc_generation)
			context->xrc_epoch = shca_grace_period_start(context);
}

/* A context's latest epoch may be another target's, which only makes the wait cover more. */
bool shca_xrc_grace_period_pending(const struct shca_qp *target)
{
	struct shca_context *reader, *context;
	bool pending = false;
	u32 number;

	if (!target->xrc_peer)
		return false;
	reader = shca_qp_context(target->xrc_peer);
	shca_table_for_each(&reader->targets, number, context)
		if (context->xrc_generation)
			pending |=
				shca_grace_period_pending(context, context->xrc_epoch, SHCA_ANY_QP,
							  shca_reader_bit(reader->id));
	return pending;
}
