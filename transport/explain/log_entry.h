/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* How a log entry reads, whoever prints it. */
#ifndef SHCA_TRANSPORT_LOG_ENTRY_H
#define SHCA_TRANSPORT_LOG_ENTRY_H

#include "kernel-abi/commands.h"
#include "util/text.h"

/* Only the provider knows a request's "wr_id". It may be NULL. */
static inline void shca_text_add_log_entry(struct shca_text *text,
					   const struct shca_log_entry *entry, const u64 *wr_id)
{
	if (entry->qpn != SHCA_NO_QPN && wr_id)
		shca_text_add(text, "QP %u, wr_id %llu: ", entry->qpn, *wr_id);
	else if (entry->qpn != SHCA_NO_QPN)
		shca_text_add(text, "QP %u: ", entry->qpn);
	shca_text_add(text, "%.*s", (int)sizeof(entry->text), entry->text);
	if (entry->count > 1)
		shca_text_add(text, " (%u times)", entry->count);
}

static inline bool shca_log_entry_repeats(const struct shca_log_entry *a,
					  const struct shca_log_entry *b)
{
	return a->qpn == b->qpn && !strcmp(a->text, b->text);
}

#endif
