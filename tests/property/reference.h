/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * What the verbs should do, by the rules of docs/reference/verbs.md. It shares no code with the
 * product, calls no verb, and knows nothing of paths or time. Results are errnos.
 */
#ifndef TESTS_PROPERTY_REFERENCE_H
#define TESTS_PROPERTY_REFERENCE_H

#include "tests/property/world.h"

/* ---- reference_keys.c ---- */

/* Where the bytes are in side->expected, or NULL if the key does not grant them. */
uint8_t *reference_local_bytes(struct side *side, const struct domain *pd, struct ibv_sge sge,
			       unsigned int access);
uint8_t *reference_remote_bytes(struct qp *qp, struct ibv_sge sge, unsigned int access);

/* Each fails, with no effect, if the QP may not do that. */
bool reference_bind(struct qp *qp, const struct send *send);
bool reference_invalidate(struct qp *qp, uint32_t key);

int reference_check_access(unsigned int access);
bool reference_backs_window(const struct side *side, const struct region *region);

/* ---- reference_qp.c ---- */

/* Returns whether there is such a transition, and the attributes that it takes. */
bool reference_transition(const struct qp *qp, enum ibv_qp_state to, int *required, int *optional);
int reference_modify(struct qp *qp, const struct ibv_qp_attr *attr, int mask);
void reference_enter_error(struct qp *qp);
void reference_reset(struct qp *qp);

/* NULL if there is none. */
struct qp *reference_find_qp(const struct ibv_ah_attr *address, uint32_t qpn);

/* The QP that it names, even if a wrong LID keeps them apart. */
struct qp *reference_peer(const struct qp *qp);

void reference_complete(struct stream *stream, struct completion completion, bool solicited);
void reference_retire_send(struct qp *qp);
void reference_retire_receive(struct side *side, struct rq *rq, struct stream *stream);
void reference_drop_receives(struct side *side, struct rq *rq, struct stream *stream);

/* ---- reference_responder.c ---- */

int reference_post_recv(struct side *side, struct rq *rq, const struct ibv_recv_wr *wr,
			unsigned int slot);
void reference_flush_receives(struct qp *qp);
void reference_borrow(struct qp *target, struct srq *srq);

/* Whether the types of the two allow it. */
bool reference_can_receive_from(const struct qp *qp, const struct qp *sender);

/* "data" is the message, or the room for the response. The status is what RC would report. */
enum ibv_wc_status reference_respond(struct qp *qp, const struct qp *sender,
				     const struct send *send, uint8_t *data);

/* ---- reference_requester.c ---- */

bool reference_suits(enum ibv_wr_opcode opcode, enum ibv_qp_type type);

/* "by_verb" stands for ibv_bind_mw(). */
int reference_post_send(struct qp *qp, const struct ibv_send_wr *wr, bool by_verb);

/* Runs every request that can run. */
void reference_run(void);

/* ---- reference_wire.c ---- */

bool reference_reaches(const struct ibv_ah_attr *address, const struct side *side);
bool reference_crosses_hosts(const struct qp *a, const struct qp *b);
bool reference_on_wire(const struct qp *a, const struct qp *b);
uint32_t reference_mtu(const struct qp *qp);
uint32_t reference_packets(const struct qp *qp, const struct send *send);

/* Whether a reliable QP takes the sender's next packet. */
bool reference_is_in_sequence(const struct qp *qp, const struct qp *sender);

/*
 * A READ loads, and its response stores, at any time until a fence. The result is ambiguous if a
 * later request touches those bytes in the opposite way, or revokes a key.
 */
void reference_await_response(const uint8_t *start, uint32_t length, bool stores);
void reference_touch(const uint8_t *start, uint32_t length, bool stores);
void reference_revoke(void);
void reference_fence(void);

/* These bytes of side->expected may have any value. */
void reference_spoil(struct side *side, const uint8_t *start, uint32_t length);

#endif
