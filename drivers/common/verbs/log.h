/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * Errors that explain themselves, for the model and its backends. Each function makes a log entry
 * for a context's process, if that has asked for them, and for the backend, if it listens.
 *
 *	a verb is refused	return shca_refusal(context, "ibv_reg_mr", -ENOMEM, "%u ...", n);
 *	a request fails		its check sets a struct shca_cause, which the engine logs
 *	a QP is broken		shca_qp_set_error_cause(qp, "..."), before it enters the error state
 *	anything else		shca_explain(context, qpn, "...");
 */
#ifndef SHCA_COMMON_VERBS_LOG_H
#define SHCA_COMMON_VERBS_LOG_H

#include "drivers/common/verbs/qp.h"
#include "transport/explain/names.h"

/* Whether anyone in the fabric would read a log entry. */
static inline bool shca_is_logging(const struct shca_context *context)
{
	const struct shca_fabric *fabric = context->adapter->fabric;

	return unlikely(fabric->on_log_entry || fabric->log_count);
}

/* "qpn" may be SHCA_NO_QPN. */
shca_formats(3) void shca_explain(struct shca_context *context, u32 qpn, const char *format, ...);

/* Returns "err", which is negative. */
shca_formats(5) int shca_qp_refusal(struct shca_context *context, u32 qpn, const char *verb,
				    int err, const char *format, ...);
#define shca_refusal(context, ...) shca_qp_refusal(context, SHCA_NO_QPN, __VA_ARGS__)

/* Returns -ENOMEM, for a context that has "count" objects of a kind and could not get another. */
int shca_no_room(struct shca_context *context, const char *verb, u32 count, u32 limit);

/* Completes "the QP is in ERR because", for the line that its flushed requests get. */
static inline void shca_qp_set_error_cause(struct shca_qp *qp, const char *cause)
{
	if (!qp->error_cause && qp->attr.state != SHCA_QPS_ERR)
		qp->error_cause = cause;
}

void shca_qp_clear_error_cause(struct shca_qp *qp);

/* Before the first of a queue's requests is flushed. */
void shca_explain_flush(struct shca_qp *qp, bool receives);

/* ---- For the model's own reports ---- */

/* Clears the entry, and returns its text for the caller to write. */
struct shca_text shca_log_entry_begin(struct shca_log_entry *entry, u32 qpn);

/* Logs it for the context's process alone, or for the backend too. */
void shca_log_to_process(struct shca_context *context, const struct shca_log_entry *entry);
void shca_log_to_all(struct shca_context *context, const struct shca_log_entry *entry);

void shca_context_log_destroy(struct shca_context *context);

int shca_method_explain(struct shca_context *context, const struct shca_explain_req *req,
			struct shca_explain_resp *resp);

#endif
