/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* XRC domains, their SRQs and their target QPs. */
#ifndef SHCA_COMMON_VERBS_XRC_H
#define SHCA_COMMON_VERBS_XRC_H

#include "drivers/common/verbs/qp.h"

#define SHCA_MAX_XRCD 1024 /* in the fabric: each takes the number of a context */

/* Its target QPs can outlive any process, so they live in a context of the domain's own. */
struct shca_xrcd {
	struct shca_context *context; /* has no backend_data */
	struct shca_pd *pd;
	struct shca_cq *cq;
	u32 srqs;
};

/* The backend shares domains and targets between processes, and counts their users. */
int shca_xrcd_create(struct shca_adapter *adapter, struct shca_xrcd **xrcd);
int shca_xrcd_destroy(struct shca_xrcd *xrcd);
int shca_xrcd_create_target(struct shca_xrcd *xrcd, void *backend_data, struct shca_qp **qp);

/* Makes a new SRQ one of the domain's. Its id is its number. */
void shca_xrcd_add_srq(struct shca_xrcd *xrcd, struct shca_srq *srq, struct shca_cq *cq);
/* Fails until its readers have left. */
int shca_xrc_remove_srq(struct shca_srq *srq);

/* Points the target's responder at the SRQ that a request names, if its domain has that. */
bool shca_xrc_aim(struct shca_qp *target, u32 number, bool has_response);
/* After each packet, for any QP. */
void shca_xrc_aim_back(struct shca_qp *target);

#endif
