/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Multicast groups. */
#ifndef SHCA_COMMON_VERBS_MULTICAST_H
#define SHCA_COMMON_VERBS_MULTICAST_H

#include "drivers/common/fabric/burst.h"
#include "drivers/common/verbs/qp.h"

#define SHCA_MAX_MCAST_GROUPS 4096 /* in the fabric */
#define SHCA_MAX_MCAST_MEMBERS 1024
#define SHCA_MAX_MCAST_ATTACHMENTS (1 << 18) /* in the fabric */

int shca_qp_attach(struct shca_qp *qp, const struct shca_gid *mgid, u16 mlid);
int shca_qp_detach(struct shca_qp *qp, const struct shca_gid *mgid, u16 mlid);
void shca_multicast_forget(struct shca_qp *qp);

bool shca_is_multicast(const struct shca_qp *sender, const struct shca_av *av);

/* If it is SHCA_BLOCKED, the next call goes on with the members that are left. */
enum shca_verdict shca_multicast(struct shca_qp *sender, const struct shca_chunk *chunk);
void shca_multicast_burst(const struct shca_qp *sender, const struct shca_burst *burst);

#endif
