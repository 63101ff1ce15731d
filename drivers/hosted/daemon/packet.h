/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The bytes of a frame's packets, as a cable carries them. */
#ifndef SHCA_DAEMON_PACKET_H
#define SHCA_DAEMON_PACKET_H

#include "drivers/common/frame.h"
#include "drivers/hosted/capture.h"

/*
 * Returns the length: from the LRH to the VCRC, which is zero, or from the Ethernet header to the
 * ICRC.
 */
size_t shca_packet_encode(const struct shca_frame *frame, u32 index, u8 bytes[SHCA_MAX_PACKET]);

#endif
