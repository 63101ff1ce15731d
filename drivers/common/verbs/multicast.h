/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Multicast groups. */
#ifndef SHCA_COMMON_VERBS_MULTICAST_H
#define SHCA_COMMON_VERBS_MULTICAST_H

#include "drivers/common/fabric/switch.h"
#include "drivers/common/verbs/qp.h"

#define SHCA_MAX_MCAST_GROUPS SHCA_MULTICAST_LIDS /* in the fabric */
#define SHCA_MAX_MCAST_MEMBERS 1024
#define SHCA_MAX_MCAST_ATTACHMENTS (1 << 18) /* in the fabric */

struct shca_mcast_group {
	struct list_head in_fabric;
	struct list_head members; /* in the order of their serial numbers */
	u32 count;
	struct shca_gid mgid;
	u16 mlid;
};

struct shca_mcast_member {
	struct list_head in_group;
	struct shca_range in_qp;
	struct shca_mcast_group *group;
	struct shca_qp *qp;
	u64 serial;
};

int shca_qp_attach(struct shca_qp *qp, const struct shca_gid *mgid, u16 mlid);
int shca_qp_detach(struct shca_qp *qp, const struct shca_gid *mgid, u16 mlid);
void shca_multicast_forget(struct shca_qp *qp);

bool shca_is_multicast(const struct shca_qp *sender, const struct shca_av *av);

/* The group with that address, as the QP's port reads it, or NULL. */
struct shca_mcast_group *shca_mcast_find(const struct shca_qp *qp, const struct shca_gid *mgid,
					 u16 mlid);

#endif
