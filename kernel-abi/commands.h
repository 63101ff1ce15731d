/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * What the provider and its driver say to each other: driver data that follows the core's uverbs
 * responses, and softhca's own methods. Reserved fields are zero.
 *
 * DEREG_MR, REREG_MR, DEALLOC_MW, DESTROY_QP, MODIFY_QP to RESET or ERR, RESIZE_CQ and
 * SHCA_METHOD_CLOSE shut peers out at once, but fail with EAGAIN while one may still be writing.
 * The provider repeats them until they succeed, which they do once such a peer has been evicted.
 */
#ifndef SHCA_ABI_COMMANDS_H
#define SHCA_ABI_COMMANDS_H

#include "infiniband.h"

#define SHCA_ABI_VERSION 3
#define SHCA_MODALIAS "platform:softhca"

/* An mmap offset is a device-wide number above these many zero bits. */
#define SHCA_MMAP_SHIFT 36

/* Where a shared object is: in which of its context's few segments, and where in that. */
struct shca_place {
	__aligned_u64 mmap_offset;
	__u32 segment_size;
	__u32 offset;
};
SHCA_ASSERT_SIZE(shca_place, 16);

struct shca_cq_layout {
	struct shca_place place;
	struct shca_place header; /* stays where it first was when the queue is resized */
	__u32 id;
	__u32 size;
	__u32 capacity;
	__u16 stage_buffers;
	__u8 has_channel;
	__u8 reserved;
};
SHCA_ASSERT_SIZE(shca_cq_layout, 48);

struct shca_rq_layout {
	struct shca_place place;
	__u32 size;
	__u16 stride;
	__u8 max_sge;
	__u8 kind;
};
SHCA_ASSERT_SIZE(shca_rq_layout, 24);

/* ---- Driver data in the core's responses. No core request carries any. ---- */

/* A context's id is a serial number above the 16-bit number that its critical sections carry. */
#define SHCA_CONTEXT_NUMBER_MASK 0xffffU

/* In "comp_mask": completions are to have garbage in their undefined fields. */
#define SHCA_CONTEXT_CHAOS 1U
/* The driver has SHCA_METHOD_COPY_LIST, and SHCA_METHOD_IDLE. */
#define SHCA_CONTEXT_COPY_LIST 2U
#define SHCA_CONTEXT_IDLE 4U
/* Every context has a struct shca_mailbox, and the driver has SHCA_METHOD_RECALL. */
#define SHCA_CONTEXT_MAILBOX 8U

struct shca_context_resp {
	__u32 id;
	__u16 gid_table_length;
	__u8 ports;
	__u8 ethernet;
	__aligned_u64 comp_mask;
	struct shca_place page;
	__aligned_u64 chaos_seed;
};
SHCA_ASSERT_SIZE(shca_context_resp, 40);

struct shca_pd_resp {
	__u32 id;
};
SHCA_ASSERT_SIZE(shca_pd_resp, 4);

/* To REG_MR, whose own response ends off an 8-byte boundary, and to ALLOC_MW. */
struct shca_key_resp {
	struct shca_place record;
} __attribute__((packed));
SHCA_ASSERT_SIZE(shca_key_resp, 16);

/* Also to RESIZE_CQ, whose caller holds the consumer's lock and keeps its own producers out. */
struct shca_cq_resp {
	struct shca_cq_layout cq;
};
SHCA_ASSERT_SIZE(shca_cq_resp, 48);

struct shca_srq_resp {
	struct shca_rq_layout rq;
	__u32 id;
	__u32 reserved;
};
SHCA_ASSERT_SIZE(shca_srq_resp, 32);

struct shca_qp_resp {
	struct shca_place record;
	struct shca_place sq;
	__u32 sq_size;
	__u32 sq_stride;
	struct shca_rq_layout rq; /* unused on an SRQ */
};
SHCA_ASSERT_SIZE(shca_qp_resp, 64);
SHCA_ASSERT_OFFSET(shca_qp_resp, rq, 40);

/* ---- Methods, sent with RDMA_VERBS_IOCTL under RDMA_DRIVER_UNKNOWN ---- */

#define SHCA_DRIVER_NAMESPACE (1U << 12)
#define SHCA_OBJECT_ADAPTER SHCA_DRIVER_NAMESPACE

enum shca_method {
	SHCA_METHOD_RING = SHCA_DRIVER_NAMESPACE,
	SHCA_METHOD_WAKE,
	SHCA_METHOD_GRANT,
	SHCA_METHOD_MAP,
	SHCA_METHOD_COPY,
	SHCA_METHOD_CLOSE,
	SHCA_METHOD_EXPLAIN,
	SHCA_METHOD_LEAVE,

	/* Only the hosted driver has these. The kernel's RDMA core has no room for more. */
	SHCA_METHOD_CONFIRM_AH,
	SHCA_METHOD_COPY_LIST,
	SHCA_METHOD_IDLE,
	SHCA_METHOD_RECALL,
};

/* Both are pointers: every request is longer than the 8 bytes that uverbs would inline. */
enum shca_method_attr {
	SHCA_ATTR_REQUEST = SHCA_DRIVER_NAMESPACE,
	SHCA_ATTR_RESPONSE,
};

enum shca_ring_queue {
	SHCA_RING_SEND,
	SHCA_RING_RECEIVE,
	SHCA_RING_SRQ,
};

/* Tells the driver to look at one of the caller's queues. */
struct shca_ring_req {
	__u32 queue;
	__u32 id; /* a QP's number or an SRQ's id */
	__aligned_u64 reserved;
};
SHCA_ASSERT_SIZE(shca_ring_req, 16);

/* Somebody else has begun to wake the CQ; the driver is to finish if they stall. */
#define SHCA_WAKE_WATCH 1U

/* Delivers a completion event for a CQ of the caller or of a context that it has a grant for. */
struct shca_wake_req {
	__u32 cq;
	__u32 flags;
	__aligned_u64 reserved;
};
SHCA_ASSERT_SIZE(shca_wake_req, 16);

/*
 * Asks for the direct path from a QP to its peer or, for UD and XRC, to the given destination.
 * EPERM: not while the QP keeps its generation. Any other error: not now.
 */
struct shca_grant_req {
	__u32 qpn;
	__u32 dest_qpn; /* or, on XRC, the number of the SRQ */
	struct shca_av av;
	__u32 qkey; /* as in a request; it must be the destination's */
	__u32 reserved;
	__aligned_u64 last_member; /* for multicast, the grant is to the member after this one */
};
SHCA_ASSERT_SIZE(shca_grant_req, 56);

/* The header of a global packet. On Ethernet, a completion has this as its SL, as on mlx5. */
enum shca_network {
	SHCA_NETWORK_GRH, /* InfiniBand and RoCE v1 */
	SHCA_NETWORK_IPV6,
	SHCA_NETWORK_IPV4,
};

/* What a responder learns of the way that a packet came. */
struct shca_path {
	struct shca_gid sgid;
	__u16 slid;
	__u8 sl;
	__u8 path_bits;
	__u8 pkey_index;
	__u8 network;
	__be16 ipv4_id; /* of a packet from another host */
};
SHCA_ASSERT_SIZE(shca_path, 24);

struct shca_grant_resp {
	/* The requester. */
	__u32 generation;
	__u32 qkey;
	__u8 mtu_shift;
	__u8 waits_for_receives; /* its RNR retries are endless */
	__u16 first_reader;

	/* The responder. */
	__u32 peer;
	__u32 peer_generation;
	__u32 peer_qpn;
	__u32 xrc_srq; /* if not 0, the peer is its context, and there is no record */
	__u32 peer_access;
	__u32 peer_pd;
	__u32 peer_receive_pd;
	struct shca_path path;
	struct shca_place page;
	struct shca_place record;
	struct shca_rq_layout rq;
	struct shca_cq_layout cq;
	__aligned_u64 member; /* its serial number in a group, if other members follow it */
};
SHCA_ASSERT_SIZE(shca_grant_resp, 176);
SHCA_ASSERT_OFFSET(shca_grant_resp, path, 40);
SHCA_ASSERT_OFFSET(shca_grant_resp, cq, 120);

enum shca_key_use {
	SHCA_USE_RECEIVE,
	SHCA_USE_ONE_SIDED,
};

/* Asks for direct use of a key of a target. On any error the driver does the work. */
struct shca_map_req {
	__u32 peer;
	__u32 key;
	__u32 use;
	__u32 reserved;
	struct shca_grant_req grant; /* along which the key is used */
};
SHCA_ASSERT_SIZE(shca_map_req, 72);

struct shca_map_resp {
	struct shca_place record;
	__u32 serial;
	__u32 pd;
	__u32 access;
	__u32 mw_type; /* or 0 for a region */
	__aligned_u64 iova;
	__aligned_u64 length;
	__aligned_u64 addr; /* of the first byte, in the region's owner */

	/* Whole pages that can be mapped, by their address in the owner. There may be none. */
	__aligned_u64 mapping_addr;
	__aligned_u64 mapping_length;
	__aligned_u64 mapping_mmap_offset;

	/* The region's rights beyond "access", which another use or another grant may bring. */
	__u32 withheld;
	__u32 served; /* its owner may be asked, through its mailbox, to reach it */
};
SHCA_ASSERT_SIZE(shca_map_resp, 88);
SHCA_ASSERT_OFFSET(shca_map_resp, mapping_addr, 56);

enum shca_copy_flags {
	SHCA_COPY_FROM_PEER = 1 << 0,
	SHCA_COPY_LAST_BYTE_LAST = 1 << 1,
};

/*
 * Copies between the caller's memory and a region that it was granted, in a critical section. With
 * SHCA_OWNER_SELF as "reader", the region is the caller's own, and there is no critical section.
 */
struct shca_copy_req {
	__u32 peer;
	__u32 key;
	__u32 length;
	__u16 flags;
	__u16 reader;
	__aligned_u64 peer_addr;
	__aligned_u64 local_addr;
	__aligned_u64 page_addr; /* where the caller has mapped the peer's shca_context_page */
};
SHCA_ASSERT_SIZE(shca_copy_req, 40);

#define SHCA_MAX_COPIES 64

/* The request is an array of copies with one peer and direction. They are made in order. */
struct shca_copy_list_resp {
	__u32 done; /* how many were made whole */
	__u32 reserved;
};
SHCA_ASSERT_SIZE(shca_copy_list_resp, 8);

/* Ends an evicted reader's critical section, and finishes what it had to leave undone. */
struct shca_leave_req {
	__u32 peer;
	__u32 reader;
	__u32 peer_generation; /* of its grant */
	__u32 psn; /* that the responder should expect next */
};

SHCA_ASSERT_SIZE(shca_leave_req, 16);

/* Fails with EAGAIN while the peer is serving a request, and evicts it if it goes on doing so. */
struct shca_recall_req {
	__u32 peer;
	__u32 reserved[3];
};
SHCA_ASSERT_SIZE(shca_recall_req, 16);

/*
 * Now and then, a thread that polls in vain lends itself to the driver, outside critical sections.
 */
struct shca_idle_req {
	__aligned_u64 reserved[2];
};
SHCA_ASSERT_SIZE(shca_idle_req, 16);

/* Ends all access to the caller's context, before it is closed. */
struct shca_close_req {
	__aligned_u64 reserved[2];
};
SHCA_ASSERT_SIZE(shca_close_req, 16);

/* Gives a driver that has asked for it the chance to fail ibv_create_ah(). */
struct shca_confirm_ah_req {
	__aligned_u64 reserved[2];
};
SHCA_ASSERT_SIZE(shca_confirm_ah_req, 16);

#define SHCA_NO_QPN 0xffffffffU

/* The log entry is about the request at "position" in the QP's send queue. */
#define SHCA_LOG_REQUEST 1U

/* The explanation of a refused verb, an error completion or a dropped message. */
struct shca_log_entry {
	__u32 qpn;
	__u32 position;
	__u32 count; /* how often it happened in a row, or 0 if there is no log entry */
	__u16 flags;
	__u16 public_length; /* of the start of the text, which has no address or key */
	char text[368];
};
SHCA_ASSERT_SIZE(shca_log_entry, 384);

/* Fetches the context's oldest log entry. The driver keeps them from the first such call on. */
struct shca_explain_req {
	__u32 qpn; /* for "running" */
	__u32 reserved[3];
};
SHCA_ASSERT_SIZE(shca_explain_req, 16);

struct shca_explain_resp {
	__u32 running; /* the QP has requests that the driver is about to try */
	__u32 lost; /* log entries that came after this one and found no room */
	struct shca_log_entry entry;
};
SHCA_ASSERT_SIZE(shca_explain_resp, 392);
SHCA_ASSERT_OFFSET(shca_explain_resp, entry, 8);

#endif
