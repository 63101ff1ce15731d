// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Puts into words what became of a request, with the cause that was blamed for it. */
#include "drivers/common/engine/report.h"
#include "drivers/common/engine/scratch.h"
#include "drivers/common/fabric/gateway.h"
#include "drivers/common/verbs/log.h"
#include "drivers/common/verbs/multicast.h"

/* Receivers often fall behind for a moment, so only a QP's first wait is told of at once. */
#define LONG_WAIT (250 * SHCA_MILLISECOND)

static struct shca_cause *cause_of(const struct shca_qp *qp)
{
	return &shca_fabric_of(shca_qp_context(qp))->scratch->cause;
}

/* The numbers are left out unless the sender and whoever they are about have one user. */
static const char *numbers_for(const struct shca_qp *sender)
{
	const struct shca_context *context = shca_qp_context(sender);
	const struct shca_cause *cause = cause_of(sender);

	if (!cause->kind || !cause->owner)
		return "";
	return cause->owner == context || shca_backend_same_user(context, cause->owner) ?
		       cause->numbers :
		       "";
}

static void add_cause(struct shca_log_entry *entry, struct shca_text *text, const char *kind,
		      const char *numbers)
{
	if (kind)
		shca_text_add(text, ": %s", kind);
	entry->public_length = text->length;
	if (kind && *numbers)
		shca_text_add(text, " (%s)", numbers);
}

static void begin_request(struct shca_qp *qp, const struct shca_send_wqe *wqe,
			  struct shca_log_entry *entry, struct shca_text *text)
{
	*text = shca_log_entry_begin(entry, qp->qpn);
	entry->position = qp->requester.head;
	entry->flags = SHCA_LOG_REQUEST;
	shca_text_add(text, "%s", shca_opcode_name(wqe->opcode));
	if (shca_op_is_local(wqe->opcode))
		return;
	shca_text_add(text, " of %llu bytes", shca_request_length(wqe));
	if (shca_is_multicast(qp, &wqe->av))
		shca_text_add(text, " to a multicast group");
	else
		shca_text_add(text, " %s QP %u", wqe->opcode == SHCA_OP_READ ? "from" : "to",
			      qp->type == SHCA_QPT_UD ? wqe->dest_qpn & SHCA_QPN_MASK :
							qp->attr.dest_qpn);
}

static void end_request(struct shca_qp *qp, struct shca_log_entry *entry, struct shca_text *text)
{
	add_cause(entry, text, cause_of(qp)->kind, numbers_for(qp));
	shca_log_to_all(shca_qp_context(qp), entry);
}

void shca_report_failure(struct shca_qp *qp, const struct shca_send_wqe *wqe,
			 enum shca_wc_status status)
{
	const struct shca_sender *sender = &qp->sender;
	struct shca_log_entry entry;
	struct shca_text text;

	if (!qp->error_cause && qp->attr.state != SHCA_QPS_ERR) {
		qp->error_cause = "an earlier request failed with ";
		qp->error_status = status;
	}
	if (!shca_is_logging(shca_qp_context(qp)))
		return;
	if (status == SHCA_WC_RETRY_EXC_ERR && sender->drop_kind)
		shca_blame_with(shca_qp_context(qp), sender->drop_kind, "%s", sender->drop_numbers);

	begin_request(qp, wqe, &entry, &text);
	shca_text_add(&text, " failed with %s", shca_status_name(status));
	if (status == SHCA_WC_RETRY_EXC_ERR)
		shca_text_add(&text, " after %u retries", qp->attr.retry_cnt);
	if (status == SHCA_WC_RNR_RETRY_EXC_ERR)
		shca_text_add(&text, " after %u retries", qp->attr.rnr_retry);
	end_request(qp, &entry, &text);
}

/* A retry gets no line unless the cause changes, and the rest of a lost message gets none. */
static bool drop_was_told(const struct shca_qp *qp)
{
	const char *told = qp->sender.drop_kind;

	return told && (told == cause_of(qp)->kind || qp->type != SHCA_QPT_RC);
}

void shca_report_drop(struct shca_qp *qp, const struct shca_send_wqe *wqe)
{
	struct shca_sender *sender = &qp->sender;
	struct shca_log_entry entry;
	struct shca_text text;

	if (!shca_is_logging(shca_qp_context(qp)) || drop_was_told(qp))
		return;
	sender->drop_kind = cause_of(qp)->kind;
	text = SHCA_TEXT(sender->drop_numbers);
	shca_text_add(&text, "%s", numbers_for(qp));

	begin_request(qp, wqe, &entry, &text);
	shca_text_add(&text, " was dropped");
	if (qp->type == SHCA_QPT_RC && !qp->attr.timeout)
		shca_text_add(&text, ", and with a timeout of 0 waits for ever");
	end_request(qp, &entry, &text);
}

u64 shca_report_wait(struct shca_qp *qp, const struct shca_send_wqe *wqe)
{
	struct shca_sender *sender = &qp->sender;
	u64 now = shca_backend_now();
	struct shca_log_entry entry;
	struct shca_text text;

	if (!shca_is_logging(shca_qp_context(qp)) || sender->tell_wait_at == SHCA_NEVER)
		return SHCA_NEVER;
	if (!sender->tell_wait_at)
		sender->tell_wait_at = sender->has_waited ? now + LONG_WAIT : now;
	if (now < sender->tell_wait_at)
		return sender->tell_wait_at - now;
	sender->tell_wait_at = SHCA_NEVER;
	sender->has_waited = true;

	begin_request(qp, wqe, &entry, &text);
	shca_text_add(&text, " waits, with no limit since rnr_retry is 7");
	end_request(qp, &entry, &text);
	return SHCA_NEVER;
}

/* A message in bursts gets its line with the first of them. */
static bool is_repeated(const struct shca_qp *qp, const struct shca_qp *sender,
			const struct shca_chunk *chunk)
{
	if (!sender)
		return chunk->offset;
	return !shca_is_multicast(sender, &chunk->wqe->av) &&
	       (qp->responder.keys == shca_qp_context(sender) || drop_was_told(sender));
}

/* Its request has completed by now, so the line cannot name that. */
static void tell_sender_of_burst(const struct shca_qp *qp, const struct shca_chunk *chunk)
{
	struct shca_fabric *fabric = shca_fabric_of(shca_qp_context(qp));
	const struct shca_qp *sender = shca_table_find(&fabric->qps, chunk->src_qpn);
	struct shca_log_entry entry;
	struct shca_text text;

	if (!sender || sender->type == SHCA_QPT_RC ||
	    shca_qp_context(sender) == qp->responder.keys ||
	    shca_is_multicast(qp, &chunk->wqe->av) ||
	    shca_gid_is_remote(shca_qp_context(qp)->adapter, &chunk->path->sgid))
		return;
	text = shca_log_entry_begin(&entry, sender->qpn);
	shca_text_add(&text, "an earlier %s of %u bytes to QP %u was dropped",
		      shca_opcode_name(chunk->opcode), chunk->message_length, qp->qpn);
	add_cause(&entry, &text, cause_of(qp)->kind, numbers_for(sender));
	shca_log_to_process(shca_qp_context(sender), &entry);
}

void shca_report_arrival(struct shca_qp *qp, const struct shca_qp *sender,
			 const struct shca_chunk *chunk, const char *outcome)
{
	/*
	 * A sender's own log entry tells its process and the backend of a drop, unless it is a
	 * member's.
	 */
	bool is_news = outcome || !sender || shca_is_multicast(sender, &chunk->wqe->av);
	struct shca_context *context = qp->responder.keys;
	struct shca_log_entry entry;
	struct shca_text text;

	if (!shca_is_logging(context) || (!outcome && is_repeated(qp, sender, chunk)))
		return;
	text = shca_log_entry_begin(&entry, qp->qpn);
	shca_text_add(&text, "incoming %s from QP %u %s", shca_opcode_name(chunk->opcode),
		      chunk->src_qpn, outcome ? outcome : "was dropped");
	add_cause(&entry, &text, cause_of(qp)->kind, numbers_for(sender ?: qp));
	if (is_news)
		shca_log_to_all(context, &entry);
	else
		shca_log_to_process(context, &entry);
	if (!sender && !outcome)
		tell_sender_of_burst(qp, chunk);
}

void shca_report_keep_cause(struct shca_qp *qp)
{
	struct shca_text text;

	if (!shca_is_logging(shca_qp_context(qp)) || !cause_of(qp)->kind)
		return;
	qp->pipeline.cause = cause_of(qp)->kind;
	text = SHCA_TEXT(qp->pipeline.cause_numbers);
	shca_text_add(&text, "%s", numbers_for(qp));
}

void shca_report_recall_cause(struct shca_qp *qp)
{
	if (qp->pipeline.cause)
		shca_blame_with(shca_qp_context(qp), qp->pipeline.cause, "%s",
				qp->pipeline.cause_numbers);
	else if (qp->remote.on)
		shca_blame_with(shca_qp_context(qp),
				"no answer came from the other host within the QP's timeout",
				"dgid " SHCA_GID_FORMAT, SHCA_GID_ARGS(&qp->attr.av.dgid));
	else
		shca_blame(shca_qp_context(qp), "no answer came within the QP's timeout");
}

void shca_report_flush(struct shca_qp *qp, bool receives)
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

void shca_report_recovery(struct shca_qp *qp)
{
	qp->error_cause = NULL;
	qp->error_status = SHCA_WC_SUCCESS;
	qp->told_sends_flush = qp->told_receives_flush = false;
}
