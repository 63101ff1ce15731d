/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* SENDs whose data waits in the CQ until it is polled. Repeat a call that returns -EAGAIN. */
#ifndef SHCA_COMMON_VERBS_STAGING_H
#define SHCA_COMMON_VERBS_STAGING_H

#include "drivers/common/verbs/cq.h"
#include "drivers/common/verbs/mr.h"

void shca_staging_consider(struct shca_mr *mr);
int shca_staging_allow_one_sided(struct shca_mr *mr);
int shca_staging_end(struct shca_mr *mr);
void shca_staging_forget(struct shca_mr *mr);
void shca_staging_place_locked(struct shca_cq *cq);
int shca_staging_place_cq(struct shca_cq *cq);

#endif
