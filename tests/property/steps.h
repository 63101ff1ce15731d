/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Each step chooses a verb's arguments, and gives them to the device and to the reference. */
#ifndef TESTS_PROPERTY_STEPS_H
#define TESTS_PROPERTY_STEPS_H

#include "tests/property/compare.h"
#include "tests/property/sequence.h"
#include "tests/property/wire.h"

/* Most arguments are right, or no QP would last long enough to do anything. */
#define FAULT_PERCENT 2

static inline bool errs(void)
{
	return chance(FAULT_PERCENT);
}

/* ---- objects.c: each makes, changes or destroys one ---- */

void step_domain(struct side *side);
void step_cq(struct side *side);
void step_srq(struct side *side);
void step_qp(struct side *side);
void step_region(struct side *side);
void step_window(struct side *side);

void destroy_qp(struct qp *qp);

/* With enough objects to begin. */
void open_sides(void);
void close_sides(void);

/* ---- states.c ---- */

void step_modify(struct qp *qp);
void step_connect(struct qp *qp);
void move_to(struct qp *qp, enum ibv_qp_state state);

/* Between hosts, lets a QP give up at once if no answer will come, and wait if one will. */
void suit_timeout(struct qp *qp, struct outlook outlook);

/* A QP of a type that suits, or else the same one. */
struct qp *pick_partner(struct qp *qp);

/* ---- requests.c ---- */

void step_post_recv(struct qp *qp);
void step_post_send(struct qp *qp);
void step_bind(struct qp *qp);

/* ---- builders.c ---- */

uint64_t builders_for(enum ibv_qp_type type);

/* Whether the ibv_wr_*() calls can say the same as the list. */
bool can_build(const struct qp *qp, const struct ibv_send_wr *wr);

/* All but the call that completes or aborts. */
struct ibv_qp_ex *build_list(const struct qp *qp, const struct ibv_send_wr *wr);

#endif
