/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* What the direct path needs of XRC, whose target QP is in no context that a reader can map. */
#ifndef SHCA_COMMON_VERBS_XRC_READERS_H
#define SHCA_COMMON_VERBS_XRC_READERS_H

#include "drivers/common/verbs/qp.h"

/* At each grant, with the target aimed at the SRQ. */
void shca_xrc_admit(struct shca_qp *initiator, struct shca_qp *target);

/* For any QP that is being reset or destroyed, once it has no readers. */
void shca_xrc_part(struct shca_qp *qp);

/* Ends the grants to all of the context's XRC SRQs. */
void shca_xrc_end_grants(struct shca_context *context);

/* A target's grace period is one in each context that its initiator may be in. */
void shca_xrc_grace_period_start(const struct shca_qp *target);
bool shca_xrc_grace_period_pending(const struct shca_qp *target);

#endif
