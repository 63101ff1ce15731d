/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* A burst is a run of packets of one message, sent back to back, with a copy of their data. */
#ifndef SHCA_COMMON_FABRIC_BURST_H
#define SHCA_COMMON_FABRIC_BURST_H

#include "drivers/common/verbs/qp.h"
#include "transport/packet/headers.h"

#define SHCA_BURST_MAX_PACKETS 64

#define SHCA_LRH_SIZE 8
#define SHCA_VCRC_SIZE 2
#define SHCA_ETHERNET_HEADER_SIZE 14
#define SHCA_FCS_SIZE 4

enum shca_burst_kind {
	SHCA_BURST_REQUEST,
	SHCA_BURST_RESPONSE, /* to a READ or an atomic */
	SHCA_BURST_ACK, /* or NAK */
	SHCA_BURST_NOTIFICATION, /* of congestion: a CNP */
};

struct shca_burst {
	struct list_head in_inbox;
	struct shca_wire_share *share; /* its sender's, if that has one */
	u64 start, end; /* of its time in the sender's port */
	u64 arrival;

	/* Its lanes out of its adapter and out of the switch, and its marks of congestion. */
	u8 lane, last_lane;
	bool fecn, becn;

	/* For its way through the switch. */
	struct shca_qp *target;
	struct shca_buffer *buffer;
	struct list_head in_buffer;
	u64 delay;

	/* The adapters' numbers. "to" is 0 for multicast, and if no QP would take the burst. */
	u32 from, to;
	bool ethernet;
	u8 service;
	u8 mtu_shift;
	u16 pkey;
	u32 dest_qpn;
	struct shca_av av;
	struct shca_path path;

	u8 kind;
	u8 syndrome;
	u32 msn;
	u32 read_offset; /* from which the READ that it answers was asked for */

	bool remote; /* it goes through a gateway, or has come through one */
	u64 lost; /* a mask of the packets that the links lose */
	struct shca_burst_marks marks;

	/* That of a READ request or an atomic stands for the response that it asks for. */
	struct shca_chunk chunk;
	struct shca_span span;
	u32 size; /* of the data, which is in place of the scatter list */
	struct shca_send_wqe wqe;
};

/* How many packets it is on a wire. */
u32 shca_burst_packets(const struct shca_burst *burst);

/* Describes one of them, and returns its payload. */
const void *shca_burst_headers(const struct shca_burst *burst, u32 index,
			       struct shca_headers *headers);

/* All bytes of all of them. */
u32 shca_burst_wire_size(const struct shca_burst *burst);

/* ---- For the model alone ---- */

/* How long it lasts at that rate. */
u64 shca_burst_time(const struct shca_burst *burst, u64 rate);

/* The QP that has sent it, if that is still there. */
struct shca_qp *shca_burst_sender(const struct shca_fabric *fabric, const struct shca_burst *burst);

/* Whether it is one of those that wait for no turn and no credit. */
static inline bool shca_burst_is_signal(const struct shca_burst *burst)
{
	return burst->kind == SHCA_BURST_ACK || burst->kind == SHCA_BURST_NOTIFICATION;
}

/*
 * Makes a burst for the packet, with room for its data if it is to carry that. The sender must be
 * able to use the address vector.
 */
struct shca_burst *shca_burst_create(const struct shca_qp *sender, enum shca_burst_kind kind,
				     const struct shca_chunk *chunk, u8 mtu_shift);
/* The same, with all else as in the model. */
struct shca_burst *shca_burst_allocate(struct shca_fabric *fabric, const struct shca_burst *model,
				       const struct shca_chunk *chunk);
struct shca_burst *shca_burst_copy(struct shca_fabric *fabric, const struct shca_burst *burst,
				   u32 first, u32 packets);
void shca_burst_destroy(struct shca_fabric *fabric, struct shca_burst *burst);

enum shca_service shca_qp_service(const struct shca_qp *qp);

static inline void *shca_burst_data(const struct shca_burst *burst)
{
	return (void *)burst->wqe.sge;
}

/* The part of a packet that has up to "psns" of its PSNs, after the first "skipped". */
static inline struct shca_chunk shca_chunk_part(const struct shca_chunk *chunk, u8 mtu_shift,
						u32 skipped, u32 psns)
{
	struct shca_chunk part = *chunk;

	part.psn = shca_psn_add(chunk->psn, (s32)skipped);
	part.psns = min_t(u32, psns, chunk->psns - skipped);
	part.offset += skipped << mtu_shift;
	part.length = min_t(u32, chunk->length - (skipped << mtu_shift), part.psns << mtu_shift);
	return part;
}

#endif
