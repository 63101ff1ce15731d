/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * A process id may pass to another process, and exec() gives it other memory. So whoever copies by
 * id touches the owner's landmark first, in the same call: a page at a random address that only
 * that memory has. Anywhere else the call fails there, before it reaches the data.
 */
#ifndef SHCA_HOSTED_LANDMARK_H
#define SHCA_HOSTED_LANDMARK_H

#include <stdint.h>

struct shca_landmark_page {
	uint64_t token;
	uint8_t scratch;
};

struct shca_landmark {
	uint64_t addr; /* 0 if the process has none */
	uint64_t token;
	/* As the process itself knows it. In another namespace it names nobody, or a stranger. */
	int64_t pid;
};

#endif
