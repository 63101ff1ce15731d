/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* For scripts: uverbs commands and methods, and two contexts made with them. */
#ifndef TESTS_FUZZ_VERBS_H
#define TESTS_FUZZ_VERBS_H

#include <infiniband/verbs.h>

#include "kernel-abi/commands.h"
#include "tests/fuzz/script.h"

#define REGION_ADDR 0x10000
#define REGION_SIZE 0x30000

/* The response follows an object's id, and the driver's data follows the response. */
const void *command(unsigned int client, u32 number, enum enclosure enclosure, struct iovec body,
		    struct iovec extra);

#define COMMAND(client, NUMBER, name, ...)                   \
	command(client, IB_USER_VERBS_CMD_##NUMBER, NO_FILE, \
		PART(((struct ib_uverbs_##name){ __VA_ARGS__ })), (struct iovec){})
#define CREATE(client, NUMBER, name, ...) \
	((const struct ib_uverbs_##name##_resp *)COMMAND(client, NUMBER, name, __VA_ARGS__))

#define METHOD(client, NUMBER, name, ...)                                          \
	ASK(client, SHCA_REQ_METHOD, NO_FILE, PART((u64){ SHCA_METHOD_##NUMBER }), \
	    PART(((struct shca_##name##_req){ __VA_ARGS__ })))

struct user {
	unsigned int client;
	u32 id;
	u16 lid;
	u8 gid[16];

	u32 pd, channel, cq, srq, mr, rc, ud;
	u64 mr_id;
	u32 cq_id, srq_id, key, rc_qpn, ud_qpn;
	struct shca_qp_resp rc_queues;
	u32 posted;
};

/* On node1 and node2, as clients 0 and 1. Their RC QPs are connected, and all QPs are in RTS. */
void open_users(struct user users[2], bool ethernet);

/* Writes to shared memory that the user may map. */
void store(const struct user *user, struct shca_place place, size_t at, struct iovec bytes);

/* Hands a WRITE of several packets to the driver, as a provider would. */
void post_write(struct user *user, const struct user *peer);

/* The PSN that the RC QP expects next. */
u32 expected_psn(const struct user *user);

#endif
