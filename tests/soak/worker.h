/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* A worker's parts. A process has one worker. */
#ifndef TESTS_SOAK_WORKER_H
#define TESTS_SOAK_WORKER_H

#include "tests/soak/board.h"
#include "tests/soak/script.h"

#define SEND_DEPTH 32

/* A lane's wr_id is its request's number above its seat. Datagrams count as one more seat. */
#define DATAGRAMS SEATS
#define ID_SHIFT 8
#define ID_RECEIVE 0x80
#define ID_SEAT_MASK 0x7f

/* What one peer writes to, and where our READs from it land. */
#define INBOX_SLOTS (2 * MAX_RAISE + SEND_DEPTH)
struct inbox {
	uint64_t counter;
	uint8_t written[INBOX_SLOTS][MAX_ONE_SIDED];
	uint8_t fetched[SEND_DEPTH][MAX_ONE_SIDED];
};

struct worker {
	unsigned int seat;
	uint64_t random;
	struct endpoint *home; /* owns what the others share, and is the lane to itself */
	struct inbox *inboxes;
	struct ibv_mr *library_mr, *inboxes_mr;
};

extern struct worker me;

/* ---- worker.c ---- */

_Noreturn void run_worker(unsigned int seat);
void ring_bell(unsigned int seat);

/* Takes completions until there are none, and returns whether there were any. */
bool drain_cq(void);

/* ---- receives.c: "queue" is a seat or DATAGRAMS. With an SRQ they all share one. ---- */

/* A receive has room for this much that is checked; the rest of a longer one is thrown away. */
#define RECEIVE_SIZE (5 * KIB)
#define SRQ_DEPTH 32
#define OWN_DEPTH 8
#define RECEIVES ((SEATS + 1) * OWN_DEPTH)
#define RECEIVE_AREA (RECEIVES * RECEIVE_SIZE + MAX_SEND)

void receives_open(unsigned int queue, struct endpoint *ep);

/* Gives the data. The receive is not posted again before receives_refill(). */
const uint8_t *receive_completed(const struct ibv_wc *wc);
void receives_refill(void);

/* Posts no more on a QP's own queue. */
void receives_close(unsigned int queue);
unsigned int receives_posted(unsigned int queue);

/* ---- lane.c ---- */

void lanes_open(void);

/* Does what there is to do with a seat, and returns whether there was anything. */
bool lane_advance(unsigned int seat);
bool lane_is_settled(unsigned int seat);

/* Keeps a request under way on the lane to ourselves. */
void lane_send_to_self(void);

void lane_completed(unsigned int seat, uint32_t number, enum ibv_wc_status status);
void lane_received(const struct ibv_wc *wc, const uint8_t *data);
void lane_event(const struct ibv_async_event *event);

/* ---- datagrams.c ---- */

void datagrams_open(void);
void datagrams_renew(void);
bool is_datagram(const struct ibv_wc *wc);
void datagram_send(unsigned int seat);
void datagram_completed(enum ibv_wc_status status);
void datagram_received(const struct ibv_wc *wc, const uint8_t *data);
bool datagrams_are_settled(void);

#endif
