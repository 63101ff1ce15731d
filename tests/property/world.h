/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * Two contexts as the reference sees them. Each object stands beside the real one, from which it
 * takes only what the device is free to choose: numbers, keys and granted sizes. An object whose
 * "ibv" is NULL does not exist.
 */
#ifndef TESTS_PROPERTY_WORLD_H
#define TESTS_PROPERTY_WORLD_H

#include "tests/support/harness.h"

#define MAX_DEPTH 8
#define MAX_SGE 4
#define MAX_INLINE 512
#define OPCODES (IBV_WR_ATOMIC_WRITE + 1)
#define PSN_MASK 0xffffff
#define OWN_QKEY 0x80000000
#define UNUSED_LID 0xbfff
#define MAX_RD_ATOMIC 16
#define KEY_TAG 0xffU
#define MOST_RETRIES 7
#define HOP_LIMIT 9

/*
 * A side's memory has three areas, so that no request overlaps itself and the program never reads
 * a receive that it has not polled. One-sided requests reach the inbox too. Each posted receive
 * has a slot of the inbox to itself, and the last slot is long.
 */
#define LONG_MESSAGE (72 * KIB)
#define SLOTS 24
#define SLOT_SIZE (6 * KIB)
#define LOCAL_START 0
#define TARGET_START (LOCAL_START + LONG_MESSAGE)
#define INBOX_START (TARGET_START + LONG_MESSAGE)
#define MEMORY_SIZE (INBOX_START + (SLOTS - 1) * SLOT_SIZE + LONG_MESSAGE)

struct range {
	uint32_t offset, length;
};

enum slot_state {
	SLOT_FREE,
	SLOT_POSTED,
	SLOT_FILLED /* its bytes need not be there before the poll */
};

/* Between hosts all have a GRH, and only the global one leads to the other side. */
enum address {
	ADDRESS_LOCAL,
	ADDRESS_GLOBAL,
	ADDRESS_NOWHERE,
	ADDRESSES
};

#define QUEUE(type, size)           \
	struct {                    \
		type at[size];      \
		unsigned int count; \
	}

#define push(queue, ...)                                           \
	do {                                                       \
		assert_true((queue).count < COUNT_OF((queue).at)); \
		(queue).at[(queue).count++] = (__VA_ARGS__);       \
	} while (0)

#define pop(queue)                                                                     \
	({                                                                             \
		__typeof__((queue).at[0]) oldest = (queue).at[0];                      \
		memmove((queue).at, (queue).at + 1, --(queue).count * sizeof(oldest)); \
		oldest;                                                                \
	})

struct domain {
	struct ibv_pd *ibv;
};

struct region {
	struct ibv_mr *ibv;
	struct domain *pd;
	uint32_t key;
	unsigned int access;
	uint64_t iova;
	struct range range;
};

struct window {
	struct ibv_mw *ibv;
	struct domain *pd;
	uint32_t key;

	bool bound;
	uint32_t qpn;
	struct region *region; /* NULL if it has no bytes */
	unsigned int access;
	uint64_t iova;
	struct range range;
};

enum arming {
	UNARMED,
	ARMED_FOR_SOLICITED,
	ARMED
};

struct cq {
	struct ibv_cq *ibv;
	enum arming arming;
	bool event_due;
	bool must_poll; /* nothing else would show that a request has run */
};

struct receive {
	uint64_t id;
	unsigned int slot, count;
	struct ibv_sge sge[MAX_SGE];
};

struct rq {
	struct domain *pd;
	unsigned int depth, max_sge;
	unsigned int unpolled; /* since they were posted */
	QUEUE(struct receive, MAX_DEPTH) posted;
};

/* A request, with copies of all that its pointers led to. */
struct send {
	struct ibv_send_wr wr;
	uint32_t position, length;
	uint32_t acknowledged; /* packets */
	struct ibv_sge sge[MAX_SGE];
	uint8_t data[MAX_INLINE];
	enum address address;
	uint32_t region_key;
};

struct completion {
	struct ibv_wc wc;
	uint32_t position; /* of a send */
	unsigned int slot; /* of a receive */
	bool may_time_out; /* instead, if the NAK is lost */
};

/* Completions are in order within a work queue, and in any order between queues. */
struct stream {
	struct cq *cq;
	QUEUE(struct completion, MAX_DEPTH) due;
};

struct srq {
	struct ibv_srq *ibv;
	struct rq rq;
	unsigned int limit;

	/* Only XRC's have a number and a CQ. */
	uint32_t number;
	struct stream receives;
};

/* XRC counts as RC. A target borrows the PD and the queue of the SRQ that was last named to it. */
struct qp {
	struct ibv_qp *ibv;
	struct side *side;
	struct domain *pd;
	uint32_t qpn;
	enum ibv_qp_type type;
	struct ibv_qp_cap cap;
	bool signals_all, has_builders;
	struct srq *srq;
	struct rq own_rq, *rq;
	struct stream sends, receives;

	struct ibv_qp_attr attr;
	bool established;
	uint32_t posted, retired;
	QUEUE(struct send, MAX_DEPTH) sq;
	bool touched; /* since it was last compared */
};

struct event {
	enum ibv_event_type type;
	const void *object;
};

struct side {
	struct ibv_context *context;
	struct ibv_comp_channel *channel;
	struct ibv_xrcd *xrcd;
	struct ibv_pd *address_pd;
	union ibv_gid gid;
	struct ibv_ah_attr address_attrs[ADDRESSES];
	struct ibv_ah *addresses[ADDRESSES];
	uint8_t *memory;

	uint8_t expected[MEMORY_SIZE];
	QUEUE(struct range, 2 * MAX_DEPTH) undefined; /* since a message failed half way */
	enum slot_state slots[SLOTS];
	QUEUE(struct event, 8) events;
	uint32_t former_key;

	struct domain pds[2];
	struct cq cqs[2];
	struct srq srqs[3]; /* all but the first are XRC's */
	struct qp qps[4];
	struct region regions[9];
	struct window windows[3];
};

/* What the reference has met on a wire. */
struct outlook {
	bool ambiguous; /* there is more than one right result */
	bool unanswered;
};

struct world {
	bool shaped, lossy, two_hosts;
	bool has_xrc; /* in this sequence */
	struct side sides[2];
	uint16_t lid;

	struct outlook outlook;
	bool has_sent; /* since the wire was last drained */

	/* An RC QP that waits without end for a receive. Two could be served in either order. */
	struct qp *stalled;

	/* By opcode, since somebody last cleared them. */
	unsigned int successes[OPCODES];
	unsigned int xrc_successes;
};

extern struct world world;

static inline bool has_wire(void)
{
	return world.shaped || world.two_hosts;
}

static inline struct side *other_side(const struct side *side)
{
	return &world.sides[side == world.sides];
}

static inline bool is_xrc_initiator(const struct qp *qp)
{
	return qp->ibv->qp_type == IBV_QPT_XRC_SEND;
}

static inline bool is_xrc_target(const struct qp *qp)
{
	return qp->ibv->qp_type == IBV_QPT_XRC_RECV;
}

static inline bool is_xrc_srq(const struct srq *srq)
{
	return srq->receives.cq;
}

static inline struct range slot_range(unsigned int slot)
{
	return (struct range){ INBOX_START + slot * SLOT_SIZE,
			       slot == SLOTS - 1 ? LONG_MESSAGE : SLOT_SIZE };
}

static inline bool is_atomic(enum ibv_wr_opcode opcode)
{
	return opcode == IBV_WR_ATOMIC_CMP_AND_SWP || opcode == IBV_WR_ATOMIC_FETCH_AND_ADD;
}

static inline bool has_response(enum ibv_wr_opcode opcode)
{
	return opcode == IBV_WR_RDMA_READ || is_atomic(opcode);
}

static inline bool is_one_word(enum ibv_wr_opcode opcode)
{
	return is_atomic(opcode) || opcode == IBV_WR_ATOMIC_WRITE;
}

static inline bool is_send(enum ibv_wr_opcode opcode)
{
	return opcode == IBV_WR_SEND || opcode == IBV_WR_SEND_WITH_IMM ||
	       opcode == IBV_WR_SEND_WITH_INV;
}

static inline bool is_local(enum ibv_wr_opcode opcode)
{
	return opcode == IBV_WR_BIND_MW || opcode == IBV_WR_LOCAL_INV;
}

#endif
