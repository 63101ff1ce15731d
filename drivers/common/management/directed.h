/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * Directed routing: what a node does with an SMP that carries its own path. Each function moves the
 * hop pointer on. A route may begin and end with a part that is routed by LID.
 */
#ifndef SHCA_COMMON_MANAGEMENT_DIRECTED_H
#define SHCA_COMMON_MANAGEMENT_DIRECTED_H

#include "drivers/common/management/mad.h"

struct shca_hop {
	enum {
		SHCA_HOP_DISCARD,
		SHCA_HOP_LOCAL, /* it is for this node */
		SHCA_HOP_PORT,
		SHCA_HOP_LID,
	} kind;
	u16 next; /* from the switch: the port's number, or the LID */
};

struct shca_hop shca_directed_leave_adapter(struct shca_smp *smp);
struct shca_hop shca_directed_cross_switch(struct shca_smp *smp, u8 arrival);

/* Returns whether the route ends here. */
bool shca_directed_enter_adapter(struct shca_smp *smp);

/* Whether an adapter sends it to its neighbour, and not by LID. */
bool shca_directed_starts_here(const struct shca_smp *smp);

#endif
