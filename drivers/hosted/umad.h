/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The parts of the SHCA_REQ_UMAD_ requests of protocol.h, whose number covers this file too. */
#ifndef SHCA_HOSTED_UMAD_H
#define SHCA_HOSTED_UMAD_H

#include <stdint.h>

/* Linux's character device numbers, under the same major number as those of uverbs. */
#define SHCA_UMAD_MINOR 0
#define SHCA_ISSM_MINOR 64

/* The most that one write() or read() moves, and that one request or reply carries of it. */
#define SHCA_UMAD_MAX_SIZE (64U << 20)
#define SHCA_UMAD_MAX_PIECE (32U << 10)

struct shca_umad_open {
	/* The N of umadN or issmN. */
	uint32_t device;
	uint16_t is_issm;
	/* For issm, in place of -EAGAIN. Its descriptor is readable once its turn has come. */
	uint16_t waits;
};

struct shca_umad_call {
	uint32_t handle;
	/* The size that read() or write() was given, or the number of an ioctl. */
	uint32_t argument;
	/* Of this piece, in the program's buffer. */
	uint32_t offset;
	uint32_t reserved;
};

/* Some failures of read() and ioctl() fill in the program's buffer too. */
struct shca_umad_result {
	int32_t result;
	/* How much goes there, in all pieces together. */
	uint32_t size;
};

#endif
