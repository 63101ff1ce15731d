/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * The bytes of packets, as a cable carries them. A packet's transport part runs from its BTH to its
 * ICRC, and is all that a UDP socket sends and receives.
 */
#ifndef SHCA_DAEMON_PACKET_H
#define SHCA_DAEMON_PACKET_H

#include "drivers/common/fabric/burst.h"
#include "drivers/hosted/daemon/core/call.h"

#define SHCA_ROCE_UDP_PORT 4791
#define SHCA_MAX_TRANSPORT_SIZE (SHCA_MAX_HEADERS + 4096 + SHCA_ICRC_SIZE)

/* What goes before the transport part of a packet that can be routed. */
struct shca_outer_headers {
	struct shca_av av;
	struct shca_path path;
	u16 source_port;
	u32 from, to; /* the adapters' numbers, or 0 */
};

/* Writes a transport part but for its ICRC, and returns its whole size. */
u32 shca_packet_lay_out(const struct shca_headers *headers, const void *payload, u8 *transport);

/* Writes the ICRC. */
void shca_packet_seal(const struct shca_outer_headers *outer, u8 *transport, u32 size);

/*
 * Whether the ICRC is right. A socket hides the IPv4 identification, so the one in "outer" is a
 * guess, and is replaced by any that makes it right.
 */
bool shca_packet_check(struct shca_outer_headers *outer, const u8 *transport, u32 size);

/* Puts a transport part into an Ethernet frame, and returns the length of that. */
size_t shca_packet_wrap(const struct shca_outer_headers *outer, const u8 *transport, u32 size,
			u8 bytes[SHCA_MAX_PACKET]);

/*
 * Returns the length: from the LRH to the VCRC, which is zero, or from the Ethernet header to the
 * ICRC.
 */
size_t shca_packet_encode(const struct shca_burst *burst, u32 index, u8 bytes[SHCA_MAX_PACKET]);

/* ---- capture.c ---- */

/* The stream's socket -> { "ethernet" } */
int shca_capture_control(struct shca_control *control);

/* For a packet that a socket has sent to another host, or received from one. */
void shca_captures_add(struct shca_daemon *daemon, const struct shca_outer_headers *outer,
		       const u8 *transport, u32 size);

/* For a daemon that is leaving. */
void shca_captures_end(struct shca_daemon *daemon);

#endif
