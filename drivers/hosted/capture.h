/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * A capture is a stream of records from the daemon, on a socket that comes with the control
 * request. The reader ends it by shutting down its own direction, and the last record has no
 * packet.
 */
#ifndef SHCA_HOSTED_CAPTURE_H
#define SHCA_HOSTED_CAPTURE_H

#include <stdint.h>

/* The largest MTU, with room for any headers. */
#define SHCA_MAX_PACKET (4096 + 128)

struct shca_capture_record {
	uint64_t time; /* CLOCK_MONOTONIC, in nanoseconds */
	uint64_t missed; /* packets that were left out since the record before */
	uint32_t length; /* of the packet that follows */
	uint32_t reserved;
};

#endif
