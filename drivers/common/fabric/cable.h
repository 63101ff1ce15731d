/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * Each adapter has a cable to the switch. A packet crosses its sender's and its receiver's, or just
 * the one if they are the same.
 */
#ifndef SHCA_COMMON_FABRIC_CABLE_H
#define SHCA_COMMON_FABRIC_CABLE_H

#include "drivers/common/fabric/burst.h"

/* ---- For the backend. A change is in effect once shca_overrides_are_in_effect(). ---- */

/* Plugs it in or pulls it. Returns whether the link, which management can keep down, followed. */
bool shca_cable_set_up(struct shca_adapter *adapter, bool up);

/* Whether the switch discards the packets between two different adapters. */
int shca_cable_set_cut(struct shca_adapter *a, struct shca_adapter *b, bool cut);

/* Starts the losses afresh from the seed. */
int shca_cable_set_shape(struct shca_adapter *adapter, const struct shca_shape *shape);

void shca_tap_attach(struct shca_fabric *fabric, struct shca_tap *tap);
void shca_tap_detach(struct shca_fabric *fabric, struct shca_tap *tap);

static inline bool shca_cable_is_shaped(const struct shca_adapter *adapter)
{
	const struct shca_shape *shape = &adapter->cable.shape;

	return shape->rate || shape->delay || shape->loss;
}

/* For a packet that comes in from another host: when it arrives, or SHCA_NEVER. */
u64 shca_cable_receive(struct shca_adapter *adapter);

/* ---- For the model. An end is NULL for the switch, and where there is no one target. ---- */

void shca_wire_init(struct shca_wire *wire);

/* Once it has its port of the switch, if it gets one. */
void shca_cable_init(struct shca_adapter *adapter);
void shca_cable_uninit(struct shca_adapter *adapter);

u64 shca_cables_delay(const struct shca_adapter *from, const struct shca_adapter *to);

/* Adds the packets that the pipe loses to the mask of those that are lost already. */
u64 shca_pipe_lose(struct shca_adapter *adapter, struct shca_pipe *pipe, u32 packets, u64 lost);

#endif
