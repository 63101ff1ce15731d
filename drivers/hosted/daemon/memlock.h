/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * Holds a process to a limit on locked memory, though nothing is locked: it is charged what Linux
 * and mlx5 would pin for each object. Charges come before the object is made, and a size that the
 * device will refuse costs nothing.
 */
#ifndef SHCA_DAEMON_MEMLOCK_H
#define SHCA_DAEMON_MEMLOCK_H

#include "drivers/common/model.h"

/* Of one context, in bytes. */
struct shca_memlock {
	u64 limit;
	u64 regions, queues;
	u32 doorbells;
};

struct shca_object;
struct shca_user;

/* Each returns -ENOMEM beyond the limit, or -EPERM if that is 0. */
int shca_memlock_add_region(struct shca_user *user, struct shca_object *object, u64 addr,
			    u64 length);
int shca_memlock_add_cq(struct shca_user *user, struct shca_object *object, u32 entries);
int shca_memlock_add_srq(struct shca_user *user, struct shca_object *object, u32 max_wr,
			 u32 max_sge);
int shca_memlock_add_qp(struct shca_user *user, struct shca_object *object,
			const struct shca_qp_init *init);

/* shca_cq_resize(), if there is room for the new queue beside the old one. */
int shca_memlock_resize_cq(struct shca_user *user, struct shca_object *object, u32 entries);

void shca_memlock_remove(struct shca_user *user, struct shca_object *object);

#endif
