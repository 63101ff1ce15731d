/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * Memory that a context shares with its driver and its peers. Everything starts as zeroes, and
 * words that different processes write sit on different cache lines. docs/internals/protocols.md
 * has the rules.
 */
#ifndef SHCA_ABI_QUEUES_H
#define SHCA_ABI_QUEUES_H

#include "infiniband.h"

#define SHCA_LINE 64

/* Payload bytes and packets, in each direction, of requests that succeeded. */
struct shca_traffic {
	__aligned_u64 messages;
	__aligned_u64 request_packets;
	__aligned_u64 request_bytes;
	__aligned_u64 response_packets;
	__aligned_u64 response_bytes;
};
SHCA_ASSERT_SIZE(shca_traffic, 40);

/* ---- Contexts ---- */

#define SHCA_READERS 255
/* The last record is for the owner, while it serves a request from its mailbox. */
#define SHCA_SERVING_READER (SHCA_READERS - 1)

/* Who holds a receive entry or a completion slot: a reader by its index, or one of these. */
enum shca_owner {
	SHCA_OWNER_SELF = SHCA_READERS,
	SHCA_OWNER_DRIVER,
	SHCA_OWNER_NONE,
};

/*
 * A section word: the reader's context number, the QP it addresses, and the epoch it saw. On XRC it
 * has the SRQ's number with SHCA_SECTION_SRQ in place of the QP's.
 */
#define SHCA_SECTION_CONTEXT_SHIFT 48
#define SHCA_SECTION_QPN_SHIFT 23
#define SHCA_SECTION_SRQ (1U << 24)
#define SHCA_EPOCH_MASK 0x7fffffU

/* How far a reader is with a receive entry, so that the driver can finish after its death. */
enum shca_reader_phase {
	SHCA_READER_IDLE,
	SHCA_READER_RECEIVING,
	SHCA_READER_CLAIMING,
	SHCA_READER_COMPLETING,

	/* In SHCA_SERVING_READER's record: who has the right to an atomic on copied memory. */
	SHCA_READER_ATOMIC,
	SHCA_READER_ATOMIC_BY_DRIVER,
};

/* The bytes of a reader's gate. The second counts how often its accesses were restarted. */
#define SHCA_GATE_STATE 0
#define SHCA_GATE_RESTARTS 1

enum shca_gate_state {
	SHCA_GATE_OPEN,
	SHCA_GATE_CLOSED, /* the reader is evicted, and may have left a receive half done */
	SHCA_GATE_REPAIRED,
};

/* Held by one thread of a peer while it works in this context's memory. */
struct shca_reader {
	__aligned_u64 section;
	union {
		__aligned_u64 cq_position;
		__aligned_u64 original; /* of the word that the owner is about to change */
	};
	union {
		__u32 rq_position;
		__u32 request; /* the state word of the WRITE or atomic that it serves, or 0 */
	};
	__u16 phase;
	__u8 gate[2];
	struct shca_traffic traffic;
};
SHCA_ASSERT_SIZE(shca_reader, SHCA_LINE);
SHCA_ASSERT_OFFSET(shca_reader, traffic, 24);

/*
 * Where the kernel copies by address, a reader gives it this vector. The kernel reads that at the
 * start of the call, so spoiling the first length stops a reader that is held at the very entry.
 */
#define SHCA_VECTOR_PARTS 68

struct shca_reader_vector {
	struct {
		__aligned_u64 addr;
		__aligned_u64 length;
	} parts[SHCA_VECTOR_PARTS];
};

struct shca_context_page {
	__u32 epoch;
	__u32 abandoned; /* set before its regions go with no wait for readers */
	__u32 log_entries; /* how many wait for SHCA_METHOD_EXPLAIN */
	__u32 refusals; /* counts the verbs that have had one */
	__u32 confirms_ahs; /* each new address handle needs SHCA_METHOD_CONFIRM_AH */
	__u32 xrc_generation; /* a change ends the grants to its XRC SRQs */
	__u32 reserved[10];
	struct shca_reader readers[SHCA_READERS];
	struct shca_reader_vector vectors[]; /* one for each reader, with SHCA_CONTEXT_COPY_LIST */
};
SHCA_ASSERT_SIZE(shca_context_page, 16384);
SHCA_ASSERT_OFFSET(shca_context_page, readers, SHCA_LINE);

/* ---- Keys ---- */

/* A key is a salt, an index and a tag. Salt and tag change when the index is reused. */
#define SHCA_KEY_INDEX_SHIFT 8
#define SHCA_KEY_INDEX_BITS 18
#define SHCA_KEY_INDEX(key) (((key) >> SHCA_KEY_INDEX_SHIFT) & ((1U << SHCA_KEY_INDEX_BITS) - 1))

#define SHCA_KEY_LIVE 1U
#define SHCA_KEY_STAGE 2U
/*
 * The program has unmapped, replaced or protected the region's memory. Only the driver reaches it.
 */
#define SHCA_KEY_DETACHED 4U
#define SHCA_KEY_SERIAL_STEP 8U

#define SHCA_KEY_TAG_MASK 0xffU

/* A memory window's binding is its key above one of these. */
enum shca_binding {
	SHCA_MW_FREE,
	SHCA_MW_BINDING,
	SHCA_MW_BOUND,
	SHCA_MW_LEAVING, /* invalid, but perhaps still in use */
};

/* A window's user is a count of its bindings above one more than a reader's index. */
#define SHCA_MW_READER_MASK 0x1ffU

struct shca_key_record {
	/*
	 * The driver's. The serial number changes only when no reader can be using the former key.
	 */
	__u32 state;

	/* The rest is for memory windows. Whoever binds one writes these. */
	__u32 region_key;
	__aligned_u64 binding;
	__aligned_u64 region_iova;
	__aligned_u64 length;
	__u32 access;
	__u32 qpn;

	/* Whoever uses one writes these first. */
	__u32 user;
	__u32 driver_busy;
	/* Set by the driver when it first lets readers stage for a region. */
	__u32 staged;
	__u32 reserved[3];
};
SHCA_ASSERT_SIZE(shca_key_record, SHCA_LINE);
SHCA_ASSERT_OFFSET(shca_key_record, user, 40);

/* ---- Send queues ---- */

struct shca_sge {
	__aligned_u64 addr;
	__u32 length;
	__u32 lkey;
};
SHCA_ASSERT_SIZE(shca_sge, 16);

struct shca_send_wqe {
	__u8 opcode;
	__u8 flags;
	__u16 count; /* of scatter entries, or of inline bytes in their place */
	union {
		__be32 imm;
		__u32 mw_key; /* to invalidate, or to bind */
	};
	__u32 key; /* R_Key, Q_Key, or that of the region to bind to */
	__u32 dest_qpn; /* or, on XRC, the number of the SRQ */
	union {
		struct {
			__aligned_u64 addr;
			__aligned_u64 compare_add;
			__aligned_u64 swap;
		} remote;
		struct {
			__aligned_u64 iova;
			__aligned_u64 length;
			__u32 access;
		} bind;
		struct shca_av av;
	};
	struct shca_sge sge[];
};
SHCA_ASSERT_SIZE(shca_send_wqe, 48);
SHCA_ASSERT_OFFSET(shca_send_wqe, av, 16);

/* A doorbell is the owner above the 32-bit count of requests posted. */
#define SHCA_DOORBELL_OWNER_SHIFT 32

enum shca_sq_owner {
	SHCA_SQ_PROVIDER,
	SHCA_SQ_DRIVER,
	SHCA_SQ_OFFERED,
	SHCA_SQ_LISTENING, /* the driver's, which wants a ring after the next post */
};

/* In place of an offset: the request has had its effect, and only its completion is missing. */
#define SHCA_OFFSET_DONE 0xffffffffU

/* A hold is the first position, above 24 bits of count, above one of these. */
enum shca_hold_state {
	SHCA_HOLD_OFF,
	SHCA_HOLD_ON,
	SHCA_HOLD_EXPIRED,
	SHCA_HOLD_NO_CHECKSUM, /* has expired, with a buffer detached or out of reach */
};

struct shca_qp_record {
	/* The driver's. Any change to the QP changes the generation, and so ends its grants. */
	__u32 generation;
	__u32 state;
	__u32 supervised; /* even the requests that send nothing are left to the driver */

	/* For a checked program. docs/internals/checker.md has the rules. */
	__u32 peer_reads; /* the peer's max_dest_rd_atomic, or 0 if that is unknown */
	__u32 last_not_ready; /* one more than the position of the last request to find no receive
			       */
	__u32 reserved1;
	__aligned_u64 hold;
	__aligned_u64 held_until; /* in ns of CLOCK_MONOTONIC, or 0 while the provider is busy */
	__aligned_u64 held_checksum;
	__u32 reserved0[4];

	/* The send queue's owner's. "head" and "offset" are current when ownership passes. */
	__aligned_u64 doorbell;
	__u32 head;
	__u32 offset;
	__u32 psn;
	__u32 posted_at; /* when the driver last got more: the low bits of CLOCK_MONOTONIC, in ns */
	struct shca_traffic traffic;

	/* Written by whoever runs the peer's send queue. An XRC initiator holds its target's. */
	__u32 expected_psn;
	__u32 reserved3;

	/* Goes with "offset": the last member of its group that has had the datagram, or 0. */
	__aligned_u64 last_member;
	__u32 reserved2[12];
};
SHCA_ASSERT_SIZE(shca_qp_record, 3 * SHCA_LINE);
SHCA_ASSERT_OFFSET(shca_qp_record, doorbell, SHCA_LINE);
SHCA_ASSERT_OFFSET(shca_qp_record, expected_psn, 2 * SHCA_LINE);

/* ---- Receive queues: a header, then the entries ---- */

enum shca_rq_kind {
	SHCA_RQ_CONNECTED, /* one taker at a time */
	SHCA_RQ_DATAGRAM, /* many takers, who complete in order */
	SHCA_RQ_SHARED, /* many takers, who pass each other */
};

struct shca_rq_header {
	/* The takers'. */
	__u32 head;
	__u32 returned;
	__u32 reserved0[14];

	/* Set by the driver: ring after the next post; leave the last "limit" entries to it. */
	__u32 wanted;
	__u32 limit;
	__u32 reserved1[14];

	/* The poster's. */
	__u32 posted;
	__u32 reserved2[15];
};
SHCA_ASSERT_SIZE(shca_rq_header, 3 * SHCA_LINE);
SHCA_ASSERT_OFFSET(shca_rq_header, wanted, SHCA_LINE);
SHCA_ASSERT_OFFSET(shca_rq_header, posted, 2 * SHCA_LINE);

struct shca_recv_wqe {
	__u32 reached; /* one more than the last position that the poster filled or skipped */
	__u16 ordinal; /* the value of "posted" that this entry made */
	__u16 count;
	__aligned_u64 holder; /* its position above an enum shca_owner */
	struct shca_sge sge[];
};
SHCA_ASSERT_SIZE(shca_recv_wqe, 16);
SHCA_ASSERT_OFFSET(shca_recv_wqe, holder, 8);

/* ---- Completion queues: a header, then the claims, the entries and the staging buffers ---- */

#define SHCA_CQ_MAX_PARKED 16
/* A segment of UCX, in whole cache lines. It also holds the largest datagram with its GRH. */
#define SHCA_STAGE_SIZE (8192 + 64)

/* A claim is one more than the position, above the parked flag, above an enum shca_owner. */
#define SHCA_CLAIM_OWNER_MASK 0x1ffU
#define SHCA_CLAIM_PARKED 0x200U
#define SHCA_CLAIM_SEQUENCE_SHIFT 10

/* The low bits of "armed". The rest counts armings. */
enum shca_cq_arming {
	SHCA_CQ_IDLE,
	SHCA_CQ_ARMED_SOLICITED,
	SHCA_CQ_ARMED,
	SHCA_CQ_FIRING,
	SHCA_CQ_FIRING_WATCHED,
};

#define SHCA_CQ_ARMING_MASK 7U

/* A thread that polls puts an odd number of its own in the lock. */
enum shca_cq_lock {
	SHCA_CQ_UNLOCKED = 0,
	SHCA_CQ_LOCKED_BY_DRIVER = 2,
};

struct shca_cq_header {
	/* The producers' hints. Each may be too low, never too high. */
	__aligned_u64 tail;
	__aligned_u64 room_limit;
	__aligned_u64 stage_limit;
	__u32 timestamps; /* set by the consumer, before there are producers */
	__u32 reserved0[9];

	/* The consumer's. */
	__aligned_u64 head;
	__u32 lock;
	__u32 parked_count;
	__u32 spare; /* slots that producers may use beyond the capacity, since parking costs some
		      */
	__u32 reserved1[11];
	__aligned_u64 parked[SHCA_CQ_MAX_PARKED];

	/* Every position below it has been claimed. Raised only when producers overlap. */
	__aligned_u64 claimed;
	__aligned_u64 reserved2[7];

	__u32 armed;
	__u32 reserved3[15];
};
SHCA_ASSERT_SIZE(shca_cq_header, 6 * SHCA_LINE);
SHCA_ASSERT_OFFSET(shca_cq_header, head, SHCA_LINE);
SHCA_ASSERT_OFFSET(shca_cq_header, claimed, 4 * SHCA_LINE);
SHCA_ASSERT_OFFSET(shca_cq_header, armed, 5 * SHCA_LINE);

enum shca_cqe_flags {
	SHCA_CQE_GRH = 1 << 0,
	SHCA_CQE_IMM = 1 << 1,
	SHCA_CQE_XRC = 1 << 2, /* "src_qpn" is the number of the SRQ */
	SHCA_CQE_INVALIDATED = 1 << 3, /* "imm" has the bits of the key */
	SHCA_CQE_VOID = 1 << 4, /* its producer died, or its QP has gone */
	SHCA_CQE_STAGED_HERE = 1 << 5, /* the data waits in "payload" */
	SHCA_CQE_STAGED_BESIDE = 1 << 6, /* the data waits in the position's staging buffer */
	SHCA_CQE_STAGED_AFTER_GRH = 1 << 7, /* and belongs after the room for a GRH */
};

#define SHCA_CQE_STAGED (SHCA_CQE_STAGED_HERE | SHCA_CQE_STAGED_BESIDE)

struct shca_cqe {
	__u32 sequence; /* one more than the position; storing it publishes the entry */
	__u32 qpn;
	__u32 wqe_position;
	__u32 byte_len;
	__be32 imm;
	__u32 src_qpn;
	__u16 slid;
	__u8 opcode;
	__u8 status;
	__u8 flags;
	__u8 sl;
	__u8 path_bits;
	__u8 pkey_index;
	union {
		__u8 payload[32];
		struct {
			__u8 shorter_payload[24];
			__aligned_u64 timestamp; /* CLOCK_MONOTONIC, in nanoseconds */
		};
	};
};
SHCA_ASSERT_SIZE(shca_cqe, SHCA_LINE);
SHCA_ASSERT_OFFSET(shca_cqe, payload, 32);

#endif
