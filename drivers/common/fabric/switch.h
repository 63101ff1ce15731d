/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * The switch, to which every InfiniBand adapter is cabled. While no subnet manager runs, it does
 * the least of one's work itself: a port whose link comes up gets a LID, a route and ACTIVE.
 *
 * Adapters for which it has no port are unmanaged: no subnet manager sees them. Their links
 * are down while a subnet manager runs.
 */
#ifndef SHCA_COMMON_FABRIC_SWITCH_H
#define SHCA_COMMON_FABRIC_SWITCH_H

#include "drivers/common/fabric/fabric.h"
#include "transport/explain/cause.h"
#include "transport/explain/checks.h"

#define SHCA_SWITCH_PORTS 254
#define SHCA_NO_ROUTE 0xff
#define SHCA_UNICAST_LIDS SHCA_FIRST_MULTICAST_LID
#define SHCA_MULTICAST_LIDS 4096
#define SHCA_PORTS_PER_MASK 16

struct shca_mad_address;

/* Neither may call the model. */
struct shca_management_ops {
	/*
	 * A MAD for QP 0 or 1 that is not for the port's own agents: a response, a trap, SMInfo or
	 * another class. It has at least a header. Returns whether anyone took it; if not, a Get or
	 * a Set is answered as unsupported, and anything else is counted as dropped. May be NULL.
	 */
	bool (*receive)(struct shca_adapter *adapter, u32 qpn, const struct shca_mad_address *from,
			const void *mad, u32 length);

	/* The port, of either link layer, has changed. Some changes come with no event. */
	void (*port_changed)(struct shca_adapter *adapter, u32 events);
};

struct shca_switch {
	struct shca_fabric *fabric;
	const struct shca_management_ops *ops; /* the backend may set one */
	__be64 guid;
	u8 port_count; /* without port 0; the backend may lower it before it makes an adapter */
	u32 managers; /* ports with SHCA_PORT_IS_SM */
	u64 dropped_mads;

	bool port_state_changed;
	u8 lifetime;
	u8 default_ports[3];
	u16 linear_top;
	struct shca_table unmanaged; /* those whose links are up, by LID */

	struct shca_port ports[1 + SHCA_SWITCH_PORTS]; /* 0 is its own, and has its LID */
	struct shca_endpoint endpoints[SHCA_MANAGEMENT_QPS]; /* of port 0 */
	struct shca_switch_congestion congestion;
	u64 sl_to_vl[1 + SHCA_SWITCH_PORTS][1 + SHCA_SWITCH_PORTS]; /* by output and input */
	u8 linear[SHCA_UNICAST_LIDS];
	u16 multicast[SHCA_MULTICAST_LIDS][(1 + SHCA_SWITCH_PORTS) / SHCA_PORTS_PER_MASK + 1];
};

struct shca_switch *shca_switch_create(struct shca_fabric *fabric);

void shca_switch_connect(struct shca_adapter *adapter);
void shca_switch_disconnect(struct shca_adapter *adapter);

/* Does a subnet manager's work for a port whose link is up. */
void shca_switch_activate(struct shca_adapter *adapter);

/* Removes the routes to the adapter's LIDs. */
void shca_switch_forget(struct shca_adapter *adapter);

void shca_switch_count_manager(struct shca_switch *sw, bool arrives);

/* The adapter to which the switch sends packets for the LID, or NULL. It may have another LID. */
struct shca_adapter *shca_switch_forward(const struct shca_switch *sw, u16 lid);

/* The same for a packet of "from", which its own port turns back if it has the LID. */
struct shca_adapter *shca_switch_reach(struct shca_adapter *from, u16 lid);

/* Whether a datagram for the multicast LID goes out to the adapter. */
bool shca_switch_replicates(const struct shca_adapter *to, u16 mlid);

/* Of the node that a port belongs to: NULL for the switch. */
static inline struct shca_adapter *shca_port_adapter(const struct shca_switch *sw,
						     struct shca_port *port)
{
	return port == &sw->ports[port->management.number] ?
		       NULL :
		       container_of(port, struct shca_adapter, port);
}

/* The switch's end of the adapter's cable. It is NULL on Ethernet, and if that is unmanaged. */
static inline struct shca_port *shca_switch_port_of(const struct shca_adapter *adapter)
{
	return adapter->port.management.far_end;
}

/* The adapter at a port of the switch, or NULL. */
static inline struct shca_adapter *shca_adapter_behind(const struct shca_port *switch_port)
{
	struct shca_port *port = switch_port->management.far_end;

	return port ? container_of(port, struct shca_adapter, port) : NULL;
}

static inline bool shca_port_has_lid(const struct shca_port *port, u16 lid)
{
	return port->lid && lid >> port->lmc == port->lid >> port->lmc;
}

static inline u8 shca_port_path_bits(const struct shca_port *port, u16 lid)
{
	return lid < SHCA_UNICAST_LIDS ? lid & ((1U << port->lmc) - 1) : 0;
}

static inline u16 shca_port_source_lid(const struct shca_port *port, u8 path_bits)
{
	return port->lid >> port->lmc << port->lmc | shca_port_path_bits(port, path_bits);
}

#endif
