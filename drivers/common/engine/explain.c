// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Puts into words what became of a request, with the cause that a check gave. */
#include "drivers/common/engine/internal.h"

/* Receivers often fall behind for a moment, so only a QP's first wait is told of at once. */
#define LONG_WAIT (250 * SHCA_MILLISECOND)

static bool may_see_numbers(const struct shca_qp *qp, const struct shca_cause *cause)
{
	const struct shca_context *context = shca_qp_context(qp);

	return !cause->owner || cause->owner == context ||
	       shca_backend_same_user(context, cause->owner);
}

void shca_cause_show_to(struct shca_cause *cause, const struct shca_qp *qp)
{
	if (!may_see_numbers(qp, cause))
		cause->numbers[0] = '\0';
	cause->owner = NULL;
}

static void add_cause(struct shca_log_entry *entry, struct shca_text *text,
		      const struct shca_cause *cause, const struct shca_qp *reader)
{
	if (cause->text)
		shca_text_add(text, ": %s", cause->text);
	entry->public_length = text->length;
	if (cause->text && *cause->numbers && may_see_numbers(reader, cause))
		shca_text_add(text, " (%s)", cause->numbers);
}

static struct shca_text begin_request(struct shca_qp *qp, struct shca_log_entry *entry)
{
	struct shca_text text = shca_log_entry_begin(entry, qp->qpn);
	const struct shca_send_wqe *wqe = shca_sq_head(qp);

	entry->position = qp->requester.head;
	entry->flags = SHCA_LOG_REQUEST;
	shca_text_add(&text, "%s", shca_opcode_name(wqe->opcode));
	if (shca_op_is_local(wqe->opcode))
		return text;
	shca_text_add(&text, " of %llu bytes", shca_request_length(wqe));
	if (shca_is_multicast(qp, &wqe->av))
		shca_text_add(&text, " to a multicast group");
	else
		shca_text_add(&text, " %s QP %u", wqe->opcode == SHCA_OP_READ ? "from" : "to",
			      shca_qp_dest(qp, wqe));
	return text;
}

static void end_request(struct shca_qp *qp, struct shca_log_entry *entry, struct shca_text *text,
			const struct shca_cause *cause)
{
	add_cause(entry, text, cause, qp);
	shca_log_to_all(shca_qp_context(qp), entry);
}

/* Why the retries have run out. */
static const struct shca_cause *last_loss(struct shca_qp *qp)
{
	struct shca_cause *loss = &qp->sq.loss;

	if (!loss->text && qp->endpoint.remote)
		shca_cause_format(loss, NULL,
				  "no answer came from the other host within the QP's timeout",
				  "dgid " SHCA_GID_FORMAT, SHCA_GID_ARGS(&qp->attr.av.dgid));
	else if (!loss->text)
		shca_cause_set(loss, "no answer came within the QP's timeout");
	return loss;
}

void shca_explain_failure(struct shca_qp *qp, enum shca_wc_status status,
			  const struct shca_cause *cause)
{
	struct shca_log_entry entry;
	struct shca_text text;

	if (!qp->error_cause && qp->attr.state != SHCA_QPS_ERR) {
		qp->error_cause = "an earlier request failed with ";
		qp->error_status = status;
	}
	if (!shca_is_logging(shca_qp_context(qp)))
		return;
	text = begin_request(qp, &entry);
	shca_text_add(&text, " failed with %s", shca_status_name(status));
	if (status == SHCA_WC_RETRY_EXC_ERR)
		shca_text_add(&text, " after %u retries", qp->attr.retry_cnt);
	if (status == SHCA_WC_RNR_RETRY_EXC_ERR)
		shca_text_add(&text, " after %u retries", qp->attr.rnr_retry);
	end_request(qp, &entry, &text, cause ?: last_loss(qp));
}

/* A drop that has been told of says more than a loss by chance. */
void shca_remember_loss(struct shca_qp *qp, const struct shca_cause *cause)
{
	if (qp->sq.told_loss || qp->type != SHCA_QPT_RC)
		return;
	qp->sq.loss = *cause;
	shca_cause_show_to(&qp->sq.loss, qp);
}

/* A retry gets no line unless the cause changes, and the rest of a lost message gets none. */
static bool drop_was_told(const struct shca_qp *qp, const struct shca_cause *cause)
{
	return qp->sq.told_loss && (qp->sq.loss.text == cause->text || qp->type != SHCA_QPT_RC);
}

void shca_explain_drop(struct shca_qp *qp, const struct shca_cause *cause)
{
	struct shca_log_entry entry;
	struct shca_text text;

	if (!shca_is_logging(shca_qp_context(qp)) || drop_was_told(qp, cause))
		return;
	qp->sq.told_loss = false;
	shca_remember_loss(qp, cause);
	qp->sq.told_loss = true;

	text = begin_request(qp, &entry);
	shca_text_add(&text, " was dropped");
	if (qp->type == SHCA_QPT_RC && !qp->attr.timeout)
		shca_text_add(&text, ", and with a timeout of 0 waits for ever");
	end_request(qp, &entry, &text, cause);
}

u64 shca_explain_wait(struct shca_qp *qp, const struct shca_cause *cause)
{
	u64 now = shca_backend_now();
	struct shca_log_entry entry;
	struct shca_sq *sq = &qp->sq;
	struct shca_text text;

	if (!shca_is_logging(shca_qp_context(qp)) || sq->tell_wait_at == SHCA_NEVER)
		return SHCA_NEVER;
	if (!sq->tell_wait_at)
		sq->tell_wait_at = sq->has_waited ? now + LONG_WAIT : now;
	if (now < sq->tell_wait_at)
		return sq->tell_wait_at - now;
	sq->tell_wait_at = SHCA_NEVER;
	sq->has_waited = true;

	text = begin_request(qp, &entry);
	shca_text_add(&text, " waits, with no limit since rnr_retry is 7");
	end_request(qp, &entry, &text, cause);
	return SHCA_NEVER;
}

/* A message in bursts gets its line with the first of them. */
static bool is_repeated(const struct shca_qp *qp, const struct shca_qp *sender,
			const struct shca_chunk *request, const struct shca_cause *cause)
{
	if (!sender)
		return !request->first;
	return !shca_is_multicast(sender, request->av) &&
	       (qp->responder.keys == shca_qp_context(sender) || drop_was_told(sender, cause));
}

/* Its request has completed by now, so the line cannot name that. */
static void tell_sender_of_burst(const struct shca_qp *qp, const struct shca_chunk *request,
				 const struct shca_cause *cause, struct shca_log_entry *entry)
{
	struct shca_fabric *fabric = shca_fabric_of(shca_qp_context(qp));
	const struct shca_qp *sender = shca_table_find(&fabric->qps, request->src_qpn);
	struct shca_text text;

	if (!sender || sender->type == SHCA_QPT_RC ||
	    shca_qp_context(sender) == qp->responder.keys || shca_is_multicast(qp, request->av) ||
	    shca_gid_is_remote(shca_qp_context(qp)->adapter, &request->path->sgid))
		return;
	text = shca_log_entry_begin(entry, sender->qpn);
	shca_text_add(&text, "an earlier %s of %s%u bytes to QP %u was dropped",
		      shca_opcode_name(request->opcode),
		      shca_op_is_send(request->opcode) && !request->last ? "more than " : "",
		      request->message_length, qp->qpn);
	add_cause(entry, &text, cause, sender);
	shca_log_to_process(shca_qp_context(sender), entry);
}

void shca_explain_arrival(struct shca_qp *qp, const struct shca_qp *sender,
			  const struct shca_chunk *request, const char *outcome,
			  const struct shca_cause *cause)
{
	struct shca_context *context = qp->responder.keys;
	struct shca_log_entry entry;
	struct shca_text text;

	if (!shca_is_logging(context) || (!outcome && is_repeated(qp, sender, request, cause)))
		return;
	text = shca_log_entry_begin(&entry, qp->qpn);
	shca_text_add(&text, "incoming %s from QP %u %s", shca_opcode_name(request->opcode),
		      request->src_qpn, outcome ?: "was dropped");
	add_cause(&entry, &text, cause, sender ?: qp);
	/* A sender's own entry tells the backend of a drop, unless that is a group member's. */
	if (outcome || !sender || shca_is_multicast(sender, request->av))
		shca_log_to_all(context, &entry);
	else
		shca_log_to_process(context, &entry);
	if (!sender && !outcome)
		tell_sender_of_burst(qp, request, cause, &entry);
}

void shca_remote_tell(struct shca_qp *qp, const char *what, const struct shca_gid *peer,
		      const char *cause)
{
	if (qp->told_remote_drop == cause)
		return;
	qp->told_remote_drop = cause;
	if (peer)
		shca_explain(shca_qp_context(qp), qp->qpn, "%s: %s (" SHCA_GID_FORMAT ")", what,
			     cause, SHCA_GID_ARGS(peer));
	else
		shca_explain(shca_qp_context(qp), qp->qpn, "%s: %s", what, cause);
}

void shca_explain_unsent(struct shca_endpoint *sender, const char *cause)
{
	struct shca_qp *qp = shca_endpoint_qp(sender);

	shca_cause_set(&qp->sq.loss, cause);
	shca_remote_tell(qp, "a packet to another host could not be sent", NULL, cause);
}
