// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Grace periods: noticing when critical sections end, and evicting the stalled and the dead. */
#include "drivers/common/verbs/readers.h"
#include "drivers/common/verbs/qp.h"
#include "transport/queue/mailbox.h"

u32 shca_grace_period_start(struct shca_context *context)
{
	shca_epoch_start(context->page, ++context->epoch);
	return context->epoch;
}

static void schedule_eviction(struct shca_context *context)
{
	context->eviction_epoch = context->epoch;
	shca_schedule(shca_scheduler_of(context), &context->eviction, SHCA_EVICTION_WAIT);
}

bool shca_grace_period_pending(struct shca_context *context, u32 epoch, u32 qpn, u64 filter)
{
	if (context->abandoned || !context->readers_admitted)
		return false;

	for (int i = 0; i < SHCA_READERS; i++) {
		const struct shca_reader *reader = &context->page->readers[i];
		/* Pairs with shca_reader_exit(), after the reader's last write. */
		u64 section = shca_load_acquire(&reader->section);
		u8 gate = shca_load(&reader->gate[SHCA_GATE_STATE]);

		/* Until its repair, an evicted reader is in the way whichever epoch it has seen. */
		if (!section || gate == SHCA_GATE_REPAIRED ||
		    (gate == SHCA_GATE_OPEN &&
		     !shca_section_predates(section, epoch, context->epoch)) ||
		    (qpn != SHCA_ANY_QP && qpn != shca_section_qpn(section)) ||
		    !(filter & shca_reader_bit(shca_section_context(section))))
			continue;
		if (!shca_task_is_scheduled(&context->eviction))
			schedule_eviction(context);
		return true;
	}
	return false;
}

/* NULL if the context has none. */
static struct shca_mailbox *mailbox_of(const struct shca_context *context)
{
	return shca_fabric_of(context)->copies_by_address ? shca_mailbox_of(context->page) : NULL;
}

bool shca_serving_pending(struct shca_context *context)
{
	if (context->abandoned || !shca_owner_is_serving(context->page))
		return false;
	if (!shca_task_is_scheduled(&context->eviction)) {
		shca_grace_period_start(context);
		schedule_eviction(context);
	}
	return true;
}

static __u16 *atomics_lock(const struct shca_context *context)
{
	return &context->page->readers[SHCA_SERVING_READER].phase;
}

/* Any of the process's contexts may have registered the word. */
bool shca_atomics_lock(struct shca_context *first)
{
	struct shca_context *context = first;

	do {
		if (mailbox_of(context) &&
		    !shca_cas(atomics_lock(context), SHCA_READER_IDLE,
			      SHCA_READER_ATOMIC_BY_DRIVER) &&
		    !context->abandoned) {
			shca_serving_pending(context);
			shca_atomics_unlock(first);
			return false;
		}
		context = list_next_entry(context, same_space);
	} while (context != first);
	return true;
}

void shca_atomics_unlock(struct shca_context *first)
{
	struct shca_context *context = first;

	do {
		if (shca_load(atomics_lock(context)) == SHCA_READER_ATOMIC_BY_DRIVER)
			shca_store_release(atomics_lock(context), SHCA_READER_IDLE);
		context = list_next_entry(context, same_space);
	} while (context != first);
}

/* No instruction both stores and notes that it has. In between, only the thread's place tells. */
static u64 read_note(struct shca_context *context)
{
	const struct shca_fabric *fabric = shca_fabric_of(context);
	u64 note = shca_load_acquire(&mailbox_of(context)->note), located;

	if (note <= SHCA_NOTE_UNKNOWN)
		return note;
	located = fabric->locate_owner ? fabric->locate_owner(context, note) : SHCA_NOTE_UNKNOWN;
	/* A thread that was restarted meanwhile has got past the store without making it. */
	note = shca_load_acquire(&mailbox_of(context)->note);
	return note <= SHCA_NOTE_UNKNOWN ? note : located;
}

/* A request that has landed must not land again: its bytes may have been reused since. */
static void repair_service(struct shca_context *context, struct shca_reader *owner)
{
	struct shca_mailbox_request *request = &mailbox_of(context)->request;
	u32 word = shca_load_acquire(&owner->request), state = shca_load_acquire(&request->state);
	u64 note;

	if (!word || shca_mailbox_state(state) == SHCA_MAILBOX_READY ||
	    shca_mailbox_in_state(state, shca_mailbox_state(word)) != word) {
		shca_store(&owner->request, 0);
		return;
	}
	note = read_note(context);
	if (note == SHCA_NOTE_UNKNOWN) {
		shca_store_release(&request->state,
				   shca_mailbox_in_state(word, SHCA_MAILBOX_IN_DOUBT));
		return;
	}
	shca_store(&owner->request, 0);
	if (note == SHCA_NOTE_DONE)
		shca_store(&request->original, shca_load(&owner->original));
	shca_store_release(&request->state, note == SHCA_NOTE_DONE ? SHCA_MAILBOX_READY :
								     shca_mailbox_withdrawn(word));
}

static void repair_delivery(struct shca_rq *rq, const struct shca_cq *cq,
			    struct shca_reader *reader, u32 owner)
{
	u32 phase = shca_load(&reader->phase), position = shca_load(&reader->rq_position);

	if (phase == SHCA_READER_IDLE)
		return;
	if (shca_cq_repair(&cq->ring, owner, phase, shca_load(&reader->cq_position)))
		shca_rq_finish(&rq->ring, NULL, position);
	else
		shca_rq_give_back(&rq->ring, (struct shca_producer){ .owner = owner }, position);
	if (phase != SHCA_READER_RECEIVING)
		shca_cq_notify(&cq->ring, NULL, true);
	shca_rq_wake_waiters(rq);
}

/* For a reader that can do no more. Returns the QP that it addressed, if that still exists. */
static struct shca_qp *repair(struct shca_context *context, u32 owner)
{
	struct shca_reader *reader = &context->page->readers[owner];
	u32 number = shca_section_qpn(shca_load(&reader->section));
	struct shca_srq *srq = shca_xrc_srq_find(context, number ^ SHCA_SECTION_SRQ);
	struct shca_qp *qp = shca_qp_find(context, number);

	if (owner == SHCA_SERVING_READER && mailbox_of(context))
		repair_service(context, reader);
	else if (qp)
		repair_delivery(qp->rq, qp->recv_cq, reader, owner);
	else if (srq)
		repair_delivery(&srq->rq, srq->cq, reader, owner);
	shca_store(&reader->phase, SHCA_READER_IDLE);
	return qp;
}

static void free_record(struct shca_reader *reader)
{
	shca_store(&reader->gate[SHCA_GATE_STATE], SHCA_GATE_OPEN);
	shca_reader_exit(reader);
}

/* The owner may be copying into a dead reader's receive, which nobody else must get until then. */
static void bury(struct shca_context *context, u32 owner)
{
	struct shca_mailbox *mailbox = mailbox_of(context);
	bool holds = mailbox && shca_load_acquire(&mailbox->holder) == owner + 1;

	if (holds) {
		shca_mailbox_withdraw(mailbox);
		context->dead_holder = shca_serving_pending(context) ? owner + 1 : 0;
		if (context->dead_holder)
			return;
		shca_store(&mailbox->request.state, SHCA_MAILBOX_ASLEEP);
		shca_store_release(&mailbox->holder, 0);
	}
	repair(context, owner);
	free_record(&context->page->readers[owner]);
}

/*
 * One run closes a reader's gate, and the next repairs. Its record stays its own until it leaves.
 */
static void evict(struct shca_task *task)
{
	struct shca_context *context = container_of(task, struct shca_context, eviction);
	u32 dead_holder = context->dead_holder;
	bool closed_any = false;

	for (u32 i = 0; i < SHCA_READERS; i++) {
		struct shca_reader *reader = &context->page->readers[i];
		u64 section = shca_load_acquire(&reader->section);
		u8 gate = shca_load_acquire(&reader->gate[SHCA_GATE_STATE]);

		if (!section || gate == SHCA_GATE_REPAIRED)
			continue;
		if (gate != SHCA_GATE_OPEN) {
			repair(context, i);
			/* Pairs with shca_owner_is_serving(), whose caller looks for an answer. */
			shca_store_release(&reader->gate[SHCA_GATE_STATE], SHCA_GATE_REPAIRED);
		} else if (shca_section_predates(section, context->eviction_epoch,
						 context->epoch)) {
			shca_evict(context->page, i, shca_fabric_of(context)->copies_by_address);
			closed_any = true;
		}
	}
	if (closed_any)
		schedule_eviction(context);
	context->dead_holder = 0;
	if (dead_holder)
		bury(context, dead_holder - 1);
}

void shca_readers_init(struct shca_context *context)
{
	context->eviction.run = evict;
}

static bool belongs_to(const struct shca_reader *reader, const struct shca_context *context)
{
	return shca_section_context(shca_load_acquire(&reader->section)) ==
	       (context->id & SHCA_CONTEXT_NUMBER_MASK);
}

void shca_readers_repair(struct shca_context *context, const struct shca_context *dead)
{
	for (u32 i = 0; i < SHCA_SERVING_READER; i++)
		if (belongs_to(&context->page->readers[i], dead))
			bury(context, i);
}

int shca_method_leave(struct shca_context *context, const struct shca_leave_req *req)
{
	struct shca_context *peer =
		shca_table_find(&context->targets, req->peer & SHCA_CONTEXT_NUMBER_MASK);
	struct shca_qp *qp;

	if (req->reader == SHCA_SERVING_READER && req->peer == context->id) {
		repair(context, req->reader);
		free_record(&context->page->readers[req->reader]);
		return 0;
	}
	if (!peer || peer->id != req->peer || peer->abandoned ||
	    req->reader >= SHCA_SERVING_READER ||
	    !belongs_to(&peer->page->readers[req->reader], context))
		return -ENOENT;
	qp = repair(peer, req->reader);
	/* Its last packet may have had its effect just before the gate closed. */
	if (qp && (s32)(req->peer_generation - qp->reset_generation) > 0)
		shca_store(&qp->record->expected_psn, req->psn & SHCA_PSN_MASK);
	free_record(&peer->page->readers[req->reader]);
	return 0;
}
