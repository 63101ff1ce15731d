/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * A staged SEND's data waits in the CQ, and is not in its buffer until the receiver polls. To keep
 * that invisible, no one-sided access may reach memory that readers can stage for, and the driver
 * places such data before it delivers on top of it, unless the region or the QP has gone.
 */
#ifndef SHCA_COMMON_VERBS_STAGING_H
#define SHCA_COMMON_VERBS_STAGING_H

#include "drivers/common/verbs/cq.h"
#include "drivers/common/verbs/mr.h"

/* At a reader's first use of the region, for a receive or for one-sided access. */
void shca_staging_consider(struct shca_mr *mr);
int shca_staging_allow_one_sided(struct shca_mr *mr);

/* Once no reader can stage for the region. Only the first places what has been staged. */
int shca_staging_end(struct shca_mr *mr);
void shca_staging_forget(struct shca_mr *mr);

/* Each places the CQ's staged data. The first is for when its owner holds its lock. */
void shca_staging_place_locked(struct shca_cq *cq);
int shca_staging_place_cq(struct shca_cq *cq);

#endif
