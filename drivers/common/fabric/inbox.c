// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The frames on their way to a QP. */
#include "drivers/common/fabric/transit.h"

static struct shca_fabric *fabric_of(const struct shca_qp *qp)
{
	return shca_fabric_of(shca_qp_context(qp));
}

void shca_inbox_init(struct shca_inbox *inbox, void (*run)(struct shca_task *task))
{
	INIT_LIST_HEAD(&inbox->frames);
	INIT_LIST_HEAD(&inbox->held);
	inbox->task.run = run;
}

static void await_first(struct shca_qp *qp, struct shca_inbox *inbox)
{
	inbox->blocked_since = 0;
	if (list_empty(&inbox->frames)) {
		shca_cancel(shca_qp_context(qp), &inbox->task);
		return;
	}
	inbox->task.key = shca_turn_key(shca_inbox_first(inbox)->last_lane, qp->qpn);
	shca_agenda_schedule(&fabric_of(qp)->agenda, &inbox->task,
			     shca_inbox_first(inbox)->arrival);
}

/* A frame never passes one of the same sender, even when a delay has just been shortened. */
void shca_inbox_add(struct shca_qp *qp, struct shca_inbox *inbox, struct shca_frame *frame)
{
	struct list_head *next = &inbox->frames;

	for (; next->prev != &inbox->frames; next = next->prev) {
		struct shca_frame *earlier = container_of(next->prev, struct shca_frame, in_inbox);

		if (earlier->packet.src_qpn == frame->packet.src_qpn)
			frame->arrival = max_t(u64, frame->arrival, earlier->arrival);
		if (earlier->arrival <= frame->arrival)
			break;
	}
	list_add_tail(&frame->in_inbox, next);
	if (frame == shca_inbox_first(inbox))
		await_first(qp, inbox);
}

void shca_inbox_pop(struct shca_qp *qp, struct shca_inbox *inbox)
{
	shca_frame_destroy(fabric_of(qp), shca_inbox_first(inbox));
	await_first(qp, inbox);
}

void shca_inbox_retry(struct shca_qp *qp, struct shca_inbox *inbox)
{
	shca_schedule(shca_qp_context(qp), &inbox->task, shca_back_off(&inbox->blocked_since));
}

void shca_inbox_clear(struct shca_qp *qp, struct shca_inbox *inbox)
{
	while (!list_empty(&inbox->held))
		shca_crossbar_discard(list_first_entry(&inbox->held, struct shca_frame, in_inbox));
	while (!list_empty(&inbox->frames))
		shca_inbox_pop(qp, inbox);
}

void shca_inbox_recall(struct shca_inbox *inbox)
{
	struct shca_frame *frame, *later;

	list_for_each_entry_safe(frame, later, &inbox->held, in_inbox)
		if (!shca_frame_is_signal(frame))
			shca_crossbar_discard(frame);
}

bool shca_inbox_misses(struct shca_qp *qp, const struct shca_frame *frame)
{
	struct shca_adapter *to = shca_qp_context(qp)->adapter;
	struct shca_adapter *from = shca_table_find(&to->fabric->adapters, frame->from);

	if (from && shca_cables_pass(from, to, shca_frame_packets(frame)))
		return !shca_qp_is_receiving(qp);
	shca_blame(shca_qp_context(qp), "a link went down while the packet was on its way");
	return true;
}

bool shca_inbox_has_arrival_by(const struct shca_inbox *inbox, u64 time)
{
	return !list_empty(&inbox->frames) && shca_inbox_first(inbox)->arrival <= time;
}
