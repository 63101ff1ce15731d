/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* A slow-path override keeps traffic off the direct path while the driver has to see it. */
#ifndef SHCA_COMMON_VERBS_OVERRIDE_H
#define SHCA_COMMON_VERBS_OVERRIDE_H

#include "drivers/common/verbs/qp.h"

struct shca_override {
	/* Whether it applies to the packets from one QP to another. NULL covers all. */
	bool (*covers)(const struct shca_override *override, const struct shca_qp *sender,
		       const struct shca_qp *target);
	struct list_head in_fabric;
};

/* Each calls shca_overrides_changed(). */
void shca_override_start(struct shca_fabric *fabric, struct shca_override *override);
void shca_override_end(struct shca_fabric *fabric, struct shca_override *override);

/* Call it when what they cover has changed. It ends every grant, and every refusal of one. */
void shca_overrides_changed(struct shca_fabric *fabric);

/* Whether all who were on the direct path at the last change have left it. */
bool shca_overrides_are_in_effect(struct shca_fabric *fabric);

bool shca_override_applies(const struct shca_qp *sender, const struct shca_qp *target);

#endif
