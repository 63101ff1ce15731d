// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Makes log entries, and keeps them until their process fetches them. */
#include "drivers/common/verbs/log.h"
#include "transport/explain/log_entry.h"

#define LOG_SIZE 128

/* A process that has not come for a log entry by then may be asleep for good. */
#define OVERDUE (250 * SHCA_MILLISECOND)

struct shca_context_log {
	struct shca_context *context;
	struct shca_task overdue;
	u32 head, offered, tail; /* the backend has been offered those before "offered" */
	u32 lost, refusals;
	struct shca_log_entry entries[LOG_SIZE];
};

static struct shca_log_entry *entry_at(struct shca_context_log *log, u32 position)
{
	return &log->entries[position % LOG_SIZE];
}

static void remove_oldest(struct shca_context_log *log)
{
	if (log->offered == log->head++)
		log->offered++;
	shca_store(&log->context->page->log_entries, log->tail - log->head);
	if (log->offered == log->tail)
		shca_cancel(shca_scheduler_of(log->context), &log->overdue);
}

static void offer_to_backend(struct shca_task *task)
{
	struct shca_context_log *log = container_of(task, struct shca_context_log, overdue);

	while (log->offered != log->tail) {
		bool oldest = log->offered == log->head;

		if (shca_backend_print_log_entry(log->context, entry_at(log, log->offered++)) &&
		    oldest)
			remove_oldest(log);
	}
}

void shca_log_to_process(struct shca_context *context, const struct shca_log_entry *entry)
{
	struct shca_context_log *log = context->log;
	struct shca_log_entry *newest;

	if (!log)
		return;
	newest = entry_at(log, log->tail - 1);
	if (log->offered != log->tail && shca_log_entry_repeats(newest, entry)) {
		newest->count++;
		return;
	}
	if (log->tail - log->head == LOG_SIZE)
		offer_to_backend(&log->overdue);
	if (log->tail - log->head == LOG_SIZE) {
		log->lost++;
		return;
	}
	*entry_at(log, log->tail++) = *entry;
	shca_store(&log->context->page->log_entries, log->tail - log->head);
	if (!shca_task_is_scheduled(&log->overdue))
		shca_schedule(shca_scheduler_of(log->context), &log->overdue, OVERDUE);
}

void shca_log_to_all(struct shca_context *context, const struct shca_log_entry *entry)
{
	struct shca_fabric *fabric = shca_fabric_of(context);

	shca_log_to_process(context, entry);
	if (fabric->on_log_entry)
		fabric->on_log_entry(context, entry);
}

struct shca_text shca_log_entry_begin(struct shca_log_entry *entry, u32 qpn)
{
	/* All of it, since a process gets all of it. */
	memset(entry, 0, sizeof(*entry));
	entry->qpn = qpn;
	entry->count = 1;
	return SHCA_TEXT(entry->text);
}

void shca_explain(struct shca_context *context, u32 qpn, const char *format, ...)
{
	struct shca_log_entry entry;
	struct shca_text text;
	va_list arguments;

	if (!shca_is_logging(context))
		return;
	text = shca_log_entry_begin(&entry, qpn);
	va_start(arguments, format);
	shca_text_add_list(&text, format, arguments);
	va_end(arguments);
	entry.public_length = text.length;
	shca_log_to_all(context, &entry);
}

int shca_qp_refusal(struct shca_context *context, u32 qpn, const char *verb, int err,
		    const char *format, ...)
{
	struct shca_log_entry entry;
	struct shca_text text;
	va_list arguments;

	if (!shca_is_logging(context))
		return err;
	text = shca_log_entry_begin(&entry, qpn);
	shca_text_add_failure(&text, verb, -err);
	entry.public_length = text.length;
	shca_text_add(&text, ": ");
	va_start(arguments, format);
	shca_text_add_list(&text, format, arguments);
	va_end(arguments);
	shca_log_to_all(context, &entry);
	if (context->log)
		shca_store(&context->page->refusals, ++context->log->refusals);
	return err;
}

/* A lack of memory is left unexplained here, since a backend may find some and try again. */
int shca_no_room(struct shca_context *context, const char *verb, u32 count, u32 limit)
{
	if (count >= limit)
		shca_refusal(context, verb, -ENOMEM, "all %u that the device allows exist", limit);
	return -ENOMEM;
}

void shca_explain_flush(struct shca_qp *qp, bool receives)
{
	bool *told = receives ? &qp->told_receives_flush : &qp->told_sends_flush;

	if (*told)
		return;
	*told = true;
	shca_explain(shca_qp_context(qp), qp->qpn,
		     "%s complete with IBV_WC_WR_FLUSH_ERR from here on: the QP is in %s%s%s%s",
		     receives ? "receives" : "send requests", shca_state_name(qp->attr.state),
		     qp->error_cause ? " because " : "", qp->error_cause ? qp->error_cause : "",
		     qp->error_status ? shca_status_name(qp->error_status) : "");
}

void shca_qp_clear_error_cause(struct shca_qp *qp)
{
	qp->error_cause = NULL;
	qp->error_status = SHCA_WC_SUCCESS;
	qp->told_sends_flush = qp->told_receives_flush = false;
}

static int create_log(struct shca_context *context)
{
	context->log = shca_zalloc(sizeof(*context->log));
	if (!context->log)
		return -ENOMEM;
	context->log->context = context;
	context->log->overdue.run = offer_to_backend;
	shca_fabric_of(context)->log_count++;
	return 0;
}

void shca_context_log_destroy(struct shca_context *context)
{

	if (!context->log)
		return;
	offer_to_backend(&context->log->overdue);
	shca_cancel(shca_scheduler_of(context), &context->log->overdue);
	shca_fabric_of(context)->log_count--;
	shca_free(context->log);
	context->log = NULL;
}

static bool is_about_to_run(const struct shca_qp *qp)
{
	const struct shca_sq *sq = &qp->sq;

	return shca_task_is_scheduled(&sq->task) &&
	       (sq->stall == SHCA_STALL_NONE || sq->task.due <= shca_backend_now());
}

int shca_method_explain(struct shca_context *context, const struct shca_explain_req *req,
			struct shca_explain_resp *resp)
{
	const struct shca_qp *qp = shca_qp_find(context, req->qpn);
	struct shca_context_log *log;

	if (req->reserved[0] || req->reserved[1] || req->reserved[2])
		return -EINVAL;
	if (!context->log && create_log(context))
		return -ENOMEM;
	log = context->log;

	memset(resp, 0, sizeof(*resp));
	resp->running = qp && is_about_to_run(qp);
	if (log->head != log->tail) {
		resp->entry = *entry_at(log, log->head);
		remove_oldest(log);
	}
	if (log->head == log->tail) {
		resp->lost = log->lost;
		log->lost = 0;
	}
	return 0;
}
