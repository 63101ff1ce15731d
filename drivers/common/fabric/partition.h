/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* P_Keys: who may talk to whom, as the ports at both ends and the switch between them see it. */
#ifndef SHCA_COMMON_FABRIC_PARTITION_H
#define SHCA_COMMON_FABRIC_PARTITION_H

#include "drivers/common/fabric/switch.h"

#define SHCA_DEFAULT_PKEY 0xffff
#define SHCA_PKEY_FULL_MEMBER 0x8000

/* What a packet shows to those who check its partition. */
struct shca_passage {
	struct shca_port *from, *to; /* where its LIDs are */
	u16 pkey;
	u32 src_qpn, dest_qpn;
	u8 sl;
	bool counts; /* a refusal, since the packet exists */
};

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

/* Returns why the packet does not get to a receiver with "own_pkey", or NULL if it does. */
const char *shca_partition_drop_reason(const struct shca_passage *passage, u16 own_pkey);

#endif
