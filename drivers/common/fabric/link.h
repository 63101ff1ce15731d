/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The states of a link's two ends, and the width and speed that they agree on. */
#ifndef SHCA_COMMON_FABRIC_LINK_H
#define SHCA_COMMON_FABRIC_LINK_H

#include "drivers/common/fabric/switch.h"

/* Masks, as in PortInfo. */
#define SHCA_WIDTHS_SUPPORTED 0x3 /* 1X and 4X */
#define SHCA_SPEEDS_SUPPORTED 0x7 /* SDR, DDR and QDR */
#define SHCA_EXTENDED_SPEEDS_SUPPORTED 0x3 /* FDR and EDR */

/* A port's "speed" is a bit of the first mask or, shifted by this, one of the second. */
#define SHCA_EXTENDED_SPEED_SHIFT 4

/* Leaves its link down. */
void shca_port_init(struct shca_port *port, struct shca_switch *sw, u8 number, __be64 guid);

/* Takes the link up or down as its ends now allow. The first returns the events to announce. */
u32 shca_link_train(struct shca_adapter *adapter);
void shca_link_update(struct shca_adapter *adapter);

/* Takes it down first, if it is up. */
void shca_link_restart(struct shca_adapter *adapter);

/* In bits a second, by its width and its speed. */
u64 shca_port_rate(const struct shca_port *port);

void shca_port_announce(struct shca_adapter *adapter, u32 events);

static inline bool shca_cable_is_up(const struct shca_adapter *adapter)
{
	return adapter->port.state != SHCA_PORT_DOWN;
}

/* Whether it carries data. One that is merely up carries only subnet management. */
static inline bool shca_link_is_active(const struct shca_adapter *adapter)
{
	const struct shca_port *far_end = shca_switch_port_of(adapter);

	return adapter->port.state == SHCA_PORT_ACTIVE &&
	       (!far_end || far_end->state == SHCA_PORT_ACTIVE);
}

/* ---- trap.c. None is raised while no subnet manager runs. ---- */

void shca_traps_init(struct shca_traps *traps, struct shca_switch *sw);
void shca_traps_stop(struct shca_traps *traps);

/* It is sent from the timer queue, and again until it is repressed. */
void shca_trap_raise(struct shca_port *port, enum shca_trap kind,
		     const union shca_notice_details *details);

void shca_trap_link_state(struct shca_switch *sw);

/* Of the capability mask, or of the node's description. */
void shca_trap_local_change(struct shca_port *port, bool description);

void shca_trap_bad_pkey(const struct shca_endpoint *sender, const struct shca_endpoint *target,
			u16 pkey, u8 sl);

#endif
