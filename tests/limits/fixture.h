/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* A context with few objects, and what its device advertises. */
#ifndef TESTS_LIMITS_FIXTURE_H
#define TESTS_LIMITS_FIXTURE_H

#include "tests/support/harness.h"

/* Verbs has no way to ask for these two. */
#define MAX_INLINE 512
#define MAX_XRCD 1024

struct ibv_device_attr limits_of(const struct endpoint *ep);
uint32_t longest_message(const struct endpoint *ep);

/* A distinct multicast GID for each number. */
union ibv_gid group_gid(uint32_t number);
#define GROUP_LID 0xc001

struct ibv_qp *create_small_qp(struct endpoint *ep, enum ibv_qp_type type);

/* "create" returns NULL, and sets errno, on failure. */
struct kind {
	void *(*create)(struct endpoint *ep, uint32_t number);
	int (*destroy)(struct endpoint *ep, void *object);
};

/* That many more can be made, the next is refused, and destroying one makes room for one. */
void expect_room_for(struct endpoint *ep, const struct kind *kind, uint32_t count);

extern const struct kind pds, cqs, srqs, qps, regions, windows, address_handles, xrc_domains;

#endif
