/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Work requests, completions and events, on an endpoint in any process. */
#ifndef TESTS_SUPPORT_TRAFFIC_H
#define TESTS_SUPPORT_TRAFFIC_H

#include "tests/support/span.h"

/* A send request with one SGE, or with none if the local span is empty. */
struct request {
	enum ibv_wr_opcode opcode;
	struct span local;
	struct span remote; /* of which an invalidation uses the rkey */
	uint64_t id;
	unsigned int flags;
	bool unsignaled;
	uint32_t imm; /* in host order */
	uint64_t compare_add;
	uint64_t swap;
	uint32_t qkey; /* QKEY if zero */
	uint32_t srqn; /* for XRC */
};

/* For a test that posts by itself, in the endpoint's process. The result points at @sge. */
struct ibv_send_wr build_send_wr(const struct endpoint *ep, const struct request *request,
				 struct ibv_sge *sge);

/* The arguments are the fields of a request. The try_ forms return the post's error code. */
#define try_post(ep, ...) try_post_request(ep, (struct request){ .opcode = __VA_ARGS__ })
#define post(ep, ...) assert_ok(try_post(ep, __VA_ARGS__))
int try_post_request(struct endpoint *ep, struct request request);

/* Posts to the endpoint's SRQ, if it has one. */
#define post_recv(ep, span, id) assert_ok(try_post_recv(ep, span, id))
int try_post_recv(struct endpoint *ep, struct span span, uint64_t id);

bool poll_once(struct endpoint *ep, struct ibv_wc *wc);
struct ibv_wc wait_completion(struct endpoint *ep);

/* Has a peer poll its CQ, which must stay empty, and so serve requests to its copied memory. */
void poll_until_halted(struct endpoint *ep, void *unused);
#define start_polling(peer) peer_start(peer, poll_until_halted, NULL, 0)
#define stop_polling(peer) peer_halt(peer, NULL, 0)

/* Waits for the next completion, which must have this wr_id and status, and yields it. */
#define expect_completion(ep, id, status) expect_completion_at(ep, id, status, __FILE__, __LINE__)
#define expect_success(ep, id) expect_completion(ep, id, IBV_WC_SUCCESS)
#define expect_no_completion(ep) assert_false(poll_once(ep, &(struct ibv_wc){ 0 }))
struct ibv_wc expect_completion_at(struct endpoint *ep, uint64_t id, enum ibv_wc_status status,
				   const char *file, int line);

/* Posts one request and waits for it to end with the given status, or with success. */
#define perform_expecting(ep, status, ...)                            \
	({                                                            \
		struct request performed = { .opcode = __VA_ARGS__ }; \
		assert_ok(try_post_request(ep, performed));           \
		expect_completion(ep, performed.id, status);          \
	})
#define perform(ep, ...) perform_expecting(ep, IBV_WC_SUCCESS, __VA_ARGS__)

/* WRITEs or READs a fresh pattern, checks that it arrived, and returns its seed. */
uint32_t transfer(struct endpoint *ep, enum ibv_wr_opcode opcode, struct span local,
		  struct span remote);

/* SENDs a fresh pattern between the starts of two buffers, and checks that it arrived. */
void expect_delivery(struct endpoint *from, struct endpoint *to);

/* SENDs an empty message and takes its completions: whatever went before has been dealt with. */
void send_marker(struct endpoint *from, struct endpoint *to);

/* Where a message's data starts in the endpoint's receives. */
uint32_t payload_offset(const struct endpoint *ep);

/* Sleeps until the next asynchronous event, which must be this one, about this endpoint. */
void expect_event(struct endpoint *ep, enum ibv_event_type type);
void expect_no_event(struct endpoint *ep);

/* Sleeps until the channel of an endpoint of this process has an event, and acknowledges it. */
void expect_cq_event(struct endpoint *ep);

#endif
