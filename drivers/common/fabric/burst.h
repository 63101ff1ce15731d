/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* A burst is a run of packets of one message, sent back to back, with a copy of their data. */
#ifndef SHCA_COMMON_FABRIC_BURST_H
#define SHCA_COMMON_FABRIC_BURST_H

#include "drivers/common/fabric/route.h"
#include "transport/packet/headers.h"

#define SHCA_BURST_MAX_PACKETS 64

#define SHCA_LRH_SIZE 8
#define SHCA_VCRC_SIZE 2
#define SHCA_ETHERNET_HEADER_SIZE 14
#define SHCA_FCS_SIZE 4

struct shca_burst {
	struct list_head in_inbox;
	struct shca_wire_share *share; /* its sender's, if that has one */
	u64 start, end; /* of its time in the sender's port */
	u64 arrival;
	u32 lag; /* how long chaos leaves it open to being overtaken after that */

	/* Its lanes out of its adapter and out of the switch, and its marks of congestion. */
	u8 lane, last_lane;
	bool fecn, becn;

	/* For its way through the switch. */
	struct shca_endpoint *target;
	struct shca_buffer *buffer;
	struct list_head in_buffer;
	u64 delay;

	/* The adapters' numbers. The switch has 0, and so has "to" if there is no one target. */
	u32 from, to;
	bool ethernet;
	u8 service;
	u16 pkey;
	u32 dest_qpn;
	struct shca_av av;
	struct shca_path path;

	bool remote; /* it goes through a gateway, or has come through one */
	u64 lost; /* a mask of the packets that the links lose */
	const char *malformed; /* why a request that has come through one is invalid, if it is */

	struct shca_chunk chunk;
	struct shca_span span; /* of all the room for data */
	u8 data[] __attribute__((aligned(sizeof(u64))));
};

/* How many packets it is on a wire. */
static inline u32 shca_burst_packets(const struct shca_burst *burst)
{
	return shca_chunk_packets(&burst->chunk);
}

/* Describes one of them, and returns its payload. */
const void *shca_burst_headers(const struct shca_burst *burst, u32 index,
			       struct shca_headers *headers);

/* All bytes of all of them. */
u32 shca_burst_wire_size(const struct shca_burst *burst);

/* ---- For the model alone ---- */

/* How long it lasts at that rate. */
u64 shca_burst_time(const struct shca_burst *burst, u64 rate);

/* The endpoint that has sent it, if that is still there. */
struct shca_endpoint *shca_burst_sender(const struct shca_fabric *fabric,
					const struct shca_burst *burst);

/* Whether it waits for no turn and no credit, as an SMP or an acknowledgement. */
static inline bool shca_burst_is_signal(const struct shca_burst *burst)
{
	return burst->lane == SHCA_MANAGEMENT_LANE ||
	       (burst->chunk.kind != SHCA_CHUNK_REQUEST && !shca_chunk_size(&burst->chunk));
}

/* Makes a burst with room for "size" bytes. Fails, too, if the sender cannot use the vector. */
struct shca_burst *shca_burst_create(const struct shca_endpoint *sender, const struct shca_av *av,
				     u32 dest_qpn, u32 size);
/* The same, with all else as in the model. */
struct shca_burst *shca_burst_allocate(struct shca_fabric *fabric, const struct shca_burst *model,
				       u32 size);

/* Takes all but the chunk's data, which the caller copies. */
void shca_burst_set_chunk(struct shca_burst *burst, const struct shca_chunk *chunk);

struct shca_burst *shca_burst_copy(struct shca_fabric *fabric, const struct shca_burst *burst,
				   u32 first, u32 packets);
void shca_burst_destroy(struct shca_fabric *fabric, struct shca_burst *burst);

#endif
