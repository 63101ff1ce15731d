/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* A detour keeps traffic off the direct path, for as long as the driver has to see it. */
#ifndef SHCA_COMMON_VERBS_DETOUR_H
#define SHCA_COMMON_VERBS_DETOUR_H

#include "drivers/common/verbs/qp.h"

struct shca_detour {
	/* Whether it applies to the packets from one QP to another. NULL covers all. */
	bool (*covers)(const struct shca_detour *detour, const struct shca_qp *sender,
		       const struct shca_qp *target);
	struct list_head in_fabric;
};

/* Each calls shca_detours_changed(). */
void shca_detour_start(struct shca_fabric *fabric, struct shca_detour *detour);
void shca_detour_end(struct shca_fabric *fabric, struct shca_detour *detour);

/* For when what a detour covers has changed. Ends every grant, and forgets every refusal of one. */
void shca_detours_changed(struct shca_fabric *fabric);

/* Whether all who were on the direct path at the last change have left it. */
bool shca_detours_are_in_effect(struct shca_fabric *fabric);

bool shca_is_detoured(const struct shca_qp *sender, const struct shca_qp *target);

#endif
