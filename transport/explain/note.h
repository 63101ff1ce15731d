/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* How a note reads, whoever prints it. */
#ifndef SHCA_TRANSPORT_NOTE_H
#define SHCA_TRANSPORT_NOTE_H

#include "kernel-abi/commands.h"
#include "util/text.h"

/* Only the provider knows a request's "wr_id". It may be NULL. */
static inline void shca_text_add_note(struct shca_text *text, const struct shca_note *note,
				      const u64 *wr_id)
{
	if (note->qpn != SHCA_NO_QPN && wr_id)
		shca_text_add(text, "QP %u, wr_id %llu: ", note->qpn, *wr_id);
	else if (note->qpn != SHCA_NO_QPN)
		shca_text_add(text, "QP %u: ", note->qpn);
	shca_text_add(text, "%.*s", (int)sizeof(note->text), note->text);
	if (note->count > 1)
		shca_text_add(text, " (%u times)", note->count);
}

static inline bool shca_note_repeats(const struct shca_note *a, const struct shca_note *b)
{
	return a->qpn == b->qpn && !strcmp(a->text, b->text);
}

#endif
