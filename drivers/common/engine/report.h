/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Explains what became of a request. The first four come before any change. */
#ifndef SHCA_COMMON_ENGINE_REPORT_H
#define SHCA_COMMON_ENGINE_REPORT_H

#include "drivers/common/verbs/qp.h"

void shca_report_failure(struct shca_qp *qp, const struct shca_send_wqe *wqe,
			 enum shca_wc_status status);
void shca_report_drop(struct shca_qp *qp, const struct shca_send_wqe *wqe);

/* For an endless wait for a receive. Returns how soon to call again if it lasts, or SHCA_NEVER. */
u64 shca_report_wait(struct shca_qp *qp, const struct shca_send_wqe *wqe);

/* Tells the responder. "outcome" is NULL for a mere drop, and "sender" for a burst. */
void shca_report_arrival(struct shca_qp *qp, const struct shca_qp *sender,
			 const struct shca_chunk *chunk, const char *outcome);

/* A pipeline hears of a loss or a NAK later. These keep any cause until then, and blame it anew. */
void shca_report_keep_cause(struct shca_qp *qp);
void shca_report_recall_cause(struct shca_qp *qp);

void shca_report_flush(struct shca_qp *qp, bool receives);
void shca_report_recovery(struct shca_qp *qp);

#endif
