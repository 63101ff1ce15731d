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

/* Whether it carries data. One that is merely up carries only subnet management. */
static inline bool shca_link_is_active(const struct shca_adapter *adapter)
{
	const struct shca_port *far_end = shca_switch_port_of(adapter);

	return adapter->port.state == SHCA_PORT_ACTIVE &&
	       (!far_end || far_end->state == SHCA_PORT_ACTIVE);
}

#endif
