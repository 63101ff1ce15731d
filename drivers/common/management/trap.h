/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * Notices for a port's subnet manager. They are sent from the timer queue, and again until they are
 * repressed. None is raised while no subnet manager runs.
 */
#ifndef SHCA_COMMON_MANAGEMENT_TRAP_H
#define SHCA_COMMON_MANAGEMENT_TRAP_H

#include "drivers/common/fabric/partition.h"
#include "drivers/common/management/agent.h"

void shca_traps_init(struct shca_traps *traps, struct shca_switch *sw);
void shca_traps_stop(struct shca_traps *traps);

void shca_trap_link_state(struct shca_switch *sw);

/* Of the capability mask, or of the node's description. */
void shca_trap_local_change(struct shca_port *port, bool description);

/* A port raises each of these at most once a second. */
void shca_trap_bad_m_key(const struct shca_mad_call *call);
void shca_trap_bad_pkey(const struct shca_passage *passage);

void shca_trap_repress(const struct shca_mad_call *call);

#endif
