/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * Whether a packet gets from one endpoint to another: data, its answers and MADs alike. A function
 * that fails says why in "cause". Without one there is no packet, and no violation is counted.
 */
#ifndef SHCA_COMMON_FABRIC_ROUTE_H
#define SHCA_COMMON_FABRIC_ROUTE_H

#include "drivers/common/fabric/link.h"

#define SHCA_DEFAULT_PKEY 0xffff
#define SHCA_PKEY_FULL_MEMBER 0x8000

static inline bool shca_pkeys_name_one_partition(u16 a, u16 b)
{
	return !((a ^ b) & ~SHCA_PKEY_FULL_MEMBER) && (a & ~SHCA_PKEY_FULL_MEMBER);
}

static inline bool shca_pkeys_match(u16 a, u16 b)
{
	return shca_pkeys_name_one_partition(a, b) && ((a | b) & SHCA_PKEY_FULL_MEMBER);
}

/* The index of the entry that accepts a packet with the key, a full member's first, or -ENOENT. */
int shca_port_match_pkey(const struct shca_port *port, u16 pkey);

/* ---- The sender ---- */

/* Whether the vector is one that the port can send with. */
bool shca_route_can_leave(const struct shca_endpoint *sender, const struct shca_av *av,
			  struct shca_cause *cause);

/* What a packet tells of its source. It must be able to leave. */
struct shca_path shca_path_from(const struct shca_endpoint *sender, const struct shca_av *av);
u16 shca_pkey_from(const struct shca_endpoint *sender, const struct shca_av *av);

/* Whether the adapter's gateway is open, and the GID is that of a host outside the fabric. */
bool shca_gid_is_remote(const struct shca_adapter *adapter, const struct shca_gid *gid);
bool shca_av_is_remote(const struct shca_adapter *adapter, const struct shca_av *av);

static inline bool shca_goes_to_remote(const struct shca_endpoint *sender, const struct shca_av *av)
{
	return sender->av ? sender->remote :
			    sender->adapter && shca_av_is_remote(sender->adapter, av);
}

/* ---- Addresses, forwarding tables and partitions ---- */

/* The adapter to which the LID leads, or NULL. It may have another LID. */
struct shca_adapter *shca_route_by_lid(const struct shca_endpoint *sender, u16 lid,
				       struct shca_cause *cause);

/* Whether the vector leads to the target, and that accepts the sender's P_Key. */
bool shca_route_check(const struct shca_endpoint *sender, const struct shca_av *av,
		      const struct shca_endpoint *target, struct shca_cause *cause);

/* The same for a member of the vector's multicast group. */
bool shca_route_check_member(const struct shca_endpoint *sender, const struct shca_av *av,
			     const struct shca_endpoint *member, struct shca_cause *cause);

/* Whether the target's vector leads back to the sender, and any answers may pass. */
bool shca_route_check_return(const struct shca_endpoint *sender, const struct shca_endpoint *target,
			     struct shca_cause *cause);

/* Adds what the target's port works out as the packet arrives. */
void shca_path_arrive(struct shca_path *path, const struct shca_endpoint *target, u16 dlid,
		      u16 pkey);

/* ---- Links ---- */

bool shca_cables_are_cut(const struct shca_adapter *a, const struct shca_adapter *b);

/* Whether data can pass: both links are active, and not cut off from each other. */
bool shca_cables_connect(const struct shca_adapter *from, const struct shca_adapter *to);

/* Says why they do not, for an explanation. */
const char *shca_cables_drop_reason(const struct shca_adapter *from, const struct shca_adapter *to);

/*
 * Whether the links carry packets to the target, from an adapter or, with NULL, from the switch.
 * If not, it counts them as discarded.
 */
bool shca_route_passes(struct shca_adapter *from, const struct shca_endpoint *target, u32 packets,
		       struct shca_cause *cause);

#endif
