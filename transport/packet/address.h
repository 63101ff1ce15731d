/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* GIDs, and the rules for address vectors that a provider and its driver both apply. */
#ifndef SHCA_TRANSPORT_ADDRESS_H
#define SHCA_TRANSPORT_ADDRESS_H

#include "kernel-abi/infiniband.h"
#include "util/base.h"

static inline bool shca_gid_equal(const struct shca_gid *a, const struct shca_gid *b)
{
	return a->prefix == b->prefix && a->guid == b->guid;
}

static inline bool shca_gid_is_empty(const struct shca_gid *gid)
{
	return !gid->prefix && !gid->guid;
}

/* Whether it is ::ffff:a.b.c.d. */
static inline bool shca_gid_is_ipv4(const struct shca_gid *gid)
{
	return !gid->prefix && be64_to_cpu(gid->guid) >> 32 == 0xffff;
}

static inline u32 shca_gid_ipv4(const struct shca_gid *gid)
{
	return (u32)be64_to_cpu(gid->guid);
}

/* In ff00::/8 or, on Ethernet, in 224.0.0.0/4. */
static inline bool shca_gid_is_multicast(const struct shca_gid *gid, bool ethernet)
{
	return be64_to_cpu(gid->prefix) >> 56 == 0xff ||
	       (ethernet && shca_gid_is_ipv4(gid) && shca_gid_ipv4(gid) >> 28 == 0xe);
}

/* An Ethernet port has each of its GIDs twice: for RoCE v1, and at the next index for v2. */
static inline bool shca_gid_index_is_roce_v2(u32 index)
{
	return index % 2;
}

static inline bool shca_av_is_valid(const struct shca_av *av, u32 ports, u32 gid_table_length,
				    bool ethernet)
{
	return av->port >= 1 && av->port <= ports &&
	       (av->global ? av->gid_index < gid_table_length : !ethernet);
}

/* Whether a global vector can go out from "sgid". An IP packet has addresses of one family. */
static inline bool shca_av_suits_source(const struct shca_av *av, const struct shca_gid *sgid,
					bool ethernet)
{
	if (shca_gid_is_empty(sgid))
		return false;
	return !ethernet || !shca_gid_index_is_roce_v2(av->gid_index) ||
	       shca_gid_is_multicast(&av->dgid, true) ||
	       shca_gid_is_ipv4(sgid) == shca_gid_is_ipv4(&av->dgid);
}

#endif
