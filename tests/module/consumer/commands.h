/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * consumer.ko lets a test act as a kernel consumer. Each open of its device has a QP, a CQ, a few
 * regions and a buffer of contiguous pages, which the test may map. Commands are ioctls.
 */
#ifndef TESTS_MODULE_CONSUMER_COMMANDS_H
#define TESTS_MODULE_CONSUMER_COMMANDS_H

#include <linux/ioctl.h>
#include <linux/types.h>

#define CONSUMER_DEVICE "softhca-consumer"
#define CONSUMER_BUFFER_SIZE (2U << 20)

/* As Lustre has them: 1 MiB that starts anywhere in a page. */
#define CONSUMER_REGION_PAGES 257
#define CONSUMER_POOL_REGIONS 512

/* The last is in another PD than the QP. */
#define CONSUMER_REGIONS 3
#define CONSUMER_FOREIGN_REGION (CONSUMER_REGIONS - 1)

/* The kernel's values for these are not in libibverbs, or depend on its release. */
#define CONSUMER_WR_REG_MR 0x20
#define CONSUMER_WC_REG_MR 0x20
#define CONSUMER_WC_WITH_INVALIDATE 4
#define CONSUMER_WR_RECV 0xff

struct consumer_setup {
	__u32 adapter, type, depth, max_sge, vector;
	__u32 with_srq, without_reads;

	/* The answer. */
	__u32 qpn, lid, dma_key, foreign_dma_key;
	__u64 dma_addr;
};

struct consumer_limits {
	__u64 device_cap_flags, page_size_cap;
	__u32 max_qp_wr, max_cqe, max_send_sge, max_srq_sge, max_mr, max_region_pages, vectors;

	/* What these attempts gave: 0, or a negative errno. */
	__s32 largest_region, larger_region, region_with_gaps, pool, remote_dma_key, vector_beyond;
};

/* Takes the QP to RTS, by way of RESET. */
struct consumer_link {
	__u32 dlid, dest_qpn, sq_psn, rq_psn;
};

struct consumer_fragment {
	__u32 offset, length; /* in the buffer */
};

/* Gives the region its next key, and maps the fragments into it. */
struct consumer_mapping {
	__u32 region, page_size, count;
	__u32 skip; /* bytes of the first; the answer has those of the first that did not fit */
	struct consumer_fragment fragments[CONSUMER_REGION_PAGES + 1];
	__u64 iova_flip; /* bits of the address to change afterwards, as NFS does */

	/* The answer. */
	__s32 mapped;
	__u32 key;
	__u64 iova, length;
};

/* Posted from an interrupt on the last CPU. Its memory is cut into "pieces" scatter entries. */
struct consumer_request {
	__u32 opcode, flags, pieces;
	__u32 length, lkey, rkey, imm;
	__u32 region, access; /* for a registration, whose key is the rkey */
	__u32 chained; /* it waits, to be posted in one list with the next send */
	__u64 id, addr, remote_addr, compare_add, swap;
};

struct consumer_completion {
	__u64 id;
	__u32 status, opcode, byte_len, flags, imm, qpn;
	__u32 cpu; /* that polled it */
};

struct consumer_events {
	__u64 types; /* a bit for each that has occurred */
};

#define CONSUMER_SET_UP _IOWR('c', 0, struct consumer_setup)
#define CONSUMER_LIMITS _IOR('c', 1, struct consumer_limits)
#define CONSUMER_CONNECT _IOW('c', 2, struct consumer_link)
#define CONSUMER_MAP _IOWR('c', 3, struct consumer_mapping)
#define CONSUMER_POST _IOW('c', 4, struct consumer_request)
#define CONSUMER_POLL _IOR('c', 5, struct consumer_completion) /* or EAGAIN */
#define CONSUMER_DRAIN _IO('c', 6)
#define CONSUMER_EVENTS _IOR('c', 7, struct consumer_events)

#endif
