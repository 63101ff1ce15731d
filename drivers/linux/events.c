// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Passes the model's events to the RDMA core. A process can provoke one for a CQ or a QP whose
 * creation may yet fail. That is dropped: the core would free the object and leave it queued.
 */
#include <linux/ratelimit.h>

#include "drivers/linux/verbs.h"

static_assert((int)SHCA_EVENT_COMM_EST == IB_EVENT_COMM_EST &&
	      (int)SHCA_EVENT_QP_LAST_WQE_REACHED == IB_EVENT_QP_LAST_WQE_REACHED);

/* With this many unread, more completion events tell a process nothing. */
#define MAX_UNREAD_WAKES 4096

#define EVENT_BYTES 128

/* An object's only unread event is never dropped, so no sleeper is left asleep. */
static bool admit(struct shca_backlog *backlog, struct shca_account *account, u32 read, u32 limit)
{
	u32 unread = backlog->queued - read;

	if (unread > backlog->paid) {
		if (unread >= limit || !shca_charge(account, SHCA_BYTES, EVENT_BYTES))
			return false;
		backlog->paid++;
	}
	backlog->queued++;
	return true;
}

void shca_backlog_uninit(struct shca_backlog *backlog, struct shca_account *account)
{
	shca_refund(account, SHCA_BYTES, (unsigned long)backlog->paid * EVENT_BYTES);
}

static bool admit_wake(struct shca_ib_cq *cq)
{
	const struct shca_core_cq_events *core = (void *)cq->ib.uobject;

	return admit(&cq->wakes, cq->context->account, READ_ONCE(core->read), MAX_UNREAD_WAKES);
}

/* An XRC target has no "core" of its own, so none of its events counts as read. */
static bool admit_event(struct shca_backlog *backlog, struct shca_account *account,
			const struct shca_core_events *core)
{
	return !account || admit(backlog, account, core ? READ_ONCE(core->read) : 0, U32_MAX);
}

static bool admit_qp_event(struct shca_ib_qp *qp)
{
	return READ_ONCE(qp->created) &&
	       admit_event(&qp->events, qp->account, (void *)qp->ib.uobject);
}

static bool admit_srq_event(struct shca_ib_srq *srq)
{
	return admit_event(&srq->events, to_shca_pd(srq->ib.pd)->context->account,
			   (void *)srq->ib.uobject);
}

/* A process's handler only queues an event. */
void shca_backend_wake(struct shca_cq *model)
{
	struct ib_cq *cq = model->backend_data;

	if (!READ_ONCE(to_shca_cq(cq)->created))
		return;
	if (!cq->uobject)
		shca_interrupt_raise(&to_shca_cq(cq)->interrupt);
	else if (admit_wake(to_shca_cq(cq)))
		cq->comp_handler(cq, cq->cq_context);
}

/* Handlers may not sleep, and so cannot call anything that takes the engine. */
void shca_backend_event(struct shca_context *context, enum shca_event type, void *object)
{
	struct ib_event event = { .event = (enum ib_event_type)type };
	void (*handler)(struct ib_event * event, void *argument);
	void *argument;

	if (type == SHCA_EVENT_CQ_ERR) {
		event.element.cq = object;
		event.device = event.element.cq->device;
		handler = event.element.cq->event_handler;
		argument = event.element.cq->cq_context;
	} else if (type == SHCA_EVENT_SRQ_LIMIT_REACHED) {
		event.element.srq = object;
		if (!admit_srq_event(to_shca_srq(event.element.srq)))
			return;
		event.device = event.element.srq->device;
		handler = event.element.srq->event_handler;
		argument = event.element.srq->srq_context;
	} else {
		event.element.qp = object;
		if (!admit_qp_event(to_shca_qp(event.element.qp)))
			return;
		event.device = event.element.qp->device;
		handler = event.element.qp->event_handler;
		argument = event.element.qp->qp_context;
	}
	if (handler)
		handler(&event, argument);
}

/* Others may read the kernel's log, so it gets no address or key. The process can fetch those. */
bool shca_backend_print_log_entry(struct shca_context *context, const struct shca_log_entry *entry)
{
	/* With this flag, a process cannot cause the warning that lines were suppressed. */
	static struct ratelimit_state limit =
		RATELIMIT_STATE_INIT_FLAGS(limit, DEFAULT_RATELIMIT_INTERVAL,
					   DEFAULT_RATELIMIT_BURST, RATELIMIT_MSG_ON_RELEASE);
	const struct shca_ib_context *owner = context->backend_data;
	char queue[sizeof("QP 4294967295: ")] = "";

	if (entry->qpn != SHCA_NO_QPN)
		snprintf(queue, sizeof(queue), "QP %u: ", entry->qpn);
	if (__ratelimit(&limit))
		pr_info(KBUILD_MODNAME "[%d]: %s%.*s\n", pid_nr(owner->process), queue,
			entry->public_length, entry->text);
	return false;
}
