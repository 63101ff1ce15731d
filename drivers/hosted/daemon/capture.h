/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Streams the fabric's packets to "softhca capture". */
#ifndef SHCA_DAEMON_CAPTURE_H
#define SHCA_DAEMON_CAPTURE_H

#include "drivers/hosted/daemon/control.h"
#include "drivers/hosted/daemon/packet.h"

/* The stream's socket -> { "ethernet" } */
int shca_capture_control(struct shca_control *control);

/* For a packet that a socket has sent to another host, or received from one. */
void shca_captures_add(struct shca_engine *engine, const struct shca_envelope *envelope,
		       const u8 *transport, u32 size);

/* For a daemon that is leaving. */
void shca_captures_end(struct shca_engine *engine);

#endif
