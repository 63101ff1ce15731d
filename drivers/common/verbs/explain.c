// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Makes notes, and keeps them until their process fetches them. */
#include "drivers/common/verbs/explain.h"
#include "drivers/common/engine/scratch.h"
#include "transport/explain/note.h"

#define NOTEBOOK_SIZE 128

/* A process that has not come for a note by then may be asleep for good. */
#define OVERDUE (250 * SHCA_MILLISECOND)

struct shca_notebook {
	struct shca_context *context;
	struct shca_task overdue;
	u32 head, offered, tail; /* the backend has been offered those before "offered" */
	u32 lost, refusals;
	struct shca_note notes[NOTEBOOK_SIZE];
};

static struct shca_note *note_at(struct shca_notebook *book, u32 position)
{
	return &book->notes[position % NOTEBOOK_SIZE];
}

static void remove_oldest(struct shca_notebook *book)
{
	if (book->offered == book->head++)
		book->offered++;
	shca_store(&book->context->page->notes, book->tail - book->head);
	if (book->offered == book->tail)
		shca_cancel(book->context, &book->overdue);
}

static void offer_to_host(struct shca_task *task)
{
	struct shca_notebook *book = container_of(task, struct shca_notebook, overdue);

	while (book->offered != book->tail) {
		bool oldest = book->offered == book->head;

		if (shca_backend_print_note(book->context, note_at(book, book->offered++)) &&
		    oldest)
			remove_oldest(book);
	}
}

static void keep(struct shca_notebook *book, const struct shca_note *note)
{
	struct shca_note *newest = note_at(book, book->tail - 1);

	if (book->offered != book->tail && shca_note_repeats(newest, note)) {
		newest->count++;
		return;
	}
	if (book->tail - book->head == NOTEBOOK_SIZE)
		offer_to_host(&book->overdue);
	if (book->tail - book->head == NOTEBOOK_SIZE) {
		book->lost++;
		return;
	}
	*note_at(book, book->tail++) = *note;
	shca_store(&book->context->page->notes, book->tail - book->head);
	if (!shca_task_is_scheduled(&book->overdue))
		shca_schedule(book->context, &book->overdue, OVERDUE);
}

struct shca_note *shca_note_begin(struct shca_context *context, u32 qpn, struct shca_text *text)
{
	struct shca_note *draft = &shca_fabric_of(context)->scratch->draft;

	/* All of it, since the last may have been another user's. */
	memset(draft, 0, sizeof(*draft));
	draft->qpn = qpn;
	draft->count = 1;
	*text = SHCA_TEXT(draft->text);
	return draft;
}

void shca_note_tell(struct shca_context *context)
{
	if (context->notebook)
		keep(context->notebook, &shca_fabric_of(context)->scratch->draft);
}

void shca_note_send(struct shca_context *context)
{
	struct shca_fabric *fabric = shca_fabric_of(context);

	shca_note_tell(context);
	if (fabric->on_note)
		fabric->on_note(context, &fabric->scratch->draft);
}

void shca_explain(struct shca_context *context, u32 qpn, const char *format, ...)
{
	struct shca_text text;
	struct shca_note *note;
	va_list arguments;

	if (!shca_is_heard(context))
		return;
	note = shca_note_begin(context, qpn, &text);
	va_start(arguments, format);
	shca_text_add_list(&text, format, arguments);
	va_end(arguments);
	note->public_length = text.length;
	shca_note_send(context);
}

__attribute__((__format__(__printf__, 5, 0))) static void refuse(struct shca_context *context,
								 u32 qpn, const char *verb, int err,
								 const char *format,
								 va_list arguments)
{
	struct shca_text text;
	struct shca_note *note;

	if (!shca_is_heard(context))
		return;
	note = shca_note_begin(context, qpn, &text);
	shca_text_add_failure(&text, verb, -err);
	note->public_length = text.length;
	shca_text_add(&text, ": ");
	shca_text_add_list(&text, format, arguments);
	shca_note_send(context);
	if (context->notebook)
		shca_store(&context->page->refusals, ++context->notebook->refusals);
}

int shca_refusal(struct shca_context *context, const char *verb, int err, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	refuse(context, SHCA_NO_QPN, verb, err, format, arguments);
	va_end(arguments);
	return err;
}

int shca_qp_refusal(const struct shca_qp *qp, const char *verb, int err, const char *format, ...)
{
	struct shca_context *caller = shca_fabric_of(shca_qp_context(qp))->scratch->caller;
	va_list arguments;

	va_start(arguments, format);
	refuse(caller ? caller : shca_qp_context(qp), qp->qpn, verb, err, format, arguments);
	va_end(arguments);
	return err;
}

/* A lack of memory is left unexplained here, since a backend may find some and try again. */
int shca_no_room(struct shca_context *context, const char *verb, u32 count, u32 limit)
{
	if (count >= limit)
		shca_refusal(context, verb, -ENOMEM, "all %u that the device allows exist", limit);
	return -ENOMEM;
}

void shca_blame(const struct shca_context *context, const char *kind)
{
	struct shca_cause *cause = &shca_fabric_of(context)->scratch->cause;

	cause->kind = kind;
	cause->owner = NULL;
}

void shca_blame_with(const struct shca_context *owner, const char *kind, const char *format, ...)
{
	struct shca_cause *cause = &shca_fabric_of(owner)->scratch->cause;
	struct shca_text text = SHCA_TEXT(cause->numbers);
	va_list arguments;

	shca_blame(owner, kind);
	if (!shca_is_heard(owner))
		return;
	cause->owner = owner;
	va_start(arguments, format);
	shca_text_add_list(&text, format, arguments);
	va_end(arguments);
}

static int create_notebook(struct shca_context *context)
{
	context->notebook = shca_zalloc(sizeof(*context->notebook));
	if (!context->notebook)
		return -ENOMEM;
	context->notebook->context = context;
	context->notebook->overdue.run = offer_to_host;
	shca_fabric_of(context)->notebooks++;
	return 0;
}

void shca_notebook_destroy(struct shca_context *context)
{
	shca_blame(context, NULL);
	if (!context->notebook)
		return;
	offer_to_host(&context->notebook->overdue);
	shca_cancel(context, &context->notebook->overdue);
	shca_fabric_of(context)->notebooks--;
	shca_free(context->notebook);
	context->notebook = NULL;
}

static bool is_about_to_run(const struct shca_qp *qp)
{
	const struct shca_sender *sender = &qp->sender;

	return shca_task_is_scheduled(&sender->task) &&
	       (sender->stall == SHCA_STALL_NONE || sender->task.due <= shca_backend_now());
}

int shca_method_explain(struct shca_context *context, const struct shca_explain_req *req,
			struct shca_explain_resp *resp)
{
	const struct shca_qp *qp = shca_qp_find(context, req->qpn);
	struct shca_notebook *book;

	if (req->reserved[0] || req->reserved[1] || req->reserved[2])
		return -EINVAL;
	if (!context->notebook && create_notebook(context))
		return -ENOMEM;
	book = context->notebook;

	memset(resp, 0, sizeof(*resp));
	resp->running = qp && is_about_to_run(qp);
	if (book->head != book->tail) {
		resp->note = *note_at(book, book->head);
		remove_oldest(book);
	}
	if (book->head == book->tail) {
		resp->lost = book->lost;
		book->lost = 0;
	}
	return 0;
}
