/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * Quality of service.
 *
 *	lanes.c			which lane a packet takes, and the attributes that decide it
 *	arbiter.c		which lane gets a pipe
 *	pace.c			how soon a QP may send again
 *	congestion.c		marks, notifications, and the delays that they lead to
 *	congestion_agent.c	the management class that sets those up
 *	receive_map.c		which receive context has a lane's and a QP's work
 *	turns.c			the contexts' turns
 */
#ifndef SHCA_COMMON_FABRIC_LANES_H
#define SHCA_COMMON_FABRIC_LANES_H

#include "drivers/common/management/agent.h"

/* For the packets of a service level that a table maps to VL15, or to a lane out of operation. */
#define SHCA_NO_LANE SHCA_DATA_LANES

/* PortInfo's codes for VL0 alone, and for all of SHCA_DATA_LANES. */
#define SHCA_ONE_LANE 1
#define SHCA_VL_CAP 4

static inline u8 shca_av_level(const struct shca_av *av)
{
	return av->sl % SHCA_SERVICE_LEVELS;
}

/* The lane by which a packet leaves its adapter, and the one by which it leaves the switch. */
u8 shca_lane_out(const struct shca_qp *sender, const struct shca_av *av);
u8 shca_lane_in(const struct shca_adapter *from, const struct shca_adapter *to, u8 lane, u8 level);

/* Whether either is SHCA_NO_LANE. Without a target, whether the second could be for any. */
bool shca_lanes_may_discard(const struct shca_qp *sender, const struct shca_av *av,
			    const struct shca_qp *target);

/* Gives the work on the QP's own queues to the receive context of the vector's lane. */
void shca_qp_steer(struct shca_qp *qp, const struct shca_av *av);

/* For when a port's OperationalVLs has changed, or an adapter has come or gone. */
void shca_lanes_recount(struct shca_fabric *fabric);

/* Takes OperationalVLs as a Set has it, where 0 is no change. */
void shca_port_set_lanes(struct shca_fabric *fabric, struct shca_port *port, u8 operational_vls);

enum shca_mad_status shca_get_sl_to_vl(const struct shca_mad_call *call);
enum shca_mad_status shca_set_sl_to_vl(const struct shca_mad_call *call);
enum shca_mad_status shca_get_vl_arbitration(const struct shca_mad_call *call);
enum shca_mad_status shca_set_vl_arbitration(const struct shca_mad_call *call);

#endif
