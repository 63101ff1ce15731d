/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The steps of a send queue that the driver owns. */
#ifndef SHCA_COMMON_ENGINE_SENDER_H
#define SHCA_COMMON_ENGINE_SENDER_H

#include "drivers/common/verbs/qp.h"

/* What a packet takes from its queue's turn, beside its bytes. */
#define SHCA_PACKET_COST 4096

enum shca_progress {
	SHCA_GO_ON,
	SHCA_WAIT,
	SHCA_WAIT_FOR_POST, /* or for whatever else was arranged */
};

/* Takes one step in a queue that is not empty, and takes its cost from the turn. */
enum shca_progress shca_sender_step(struct shca_qp *qp, u32 tail, int *turn);

/* The delay may be SHCA_NEVER. */
enum shca_progress shca_sender_wait(struct shca_qp *qp, enum shca_stall stall, u64 delay);

/* A checked copy of a request, which lasts until the next is fetched. */
const struct shca_send_wqe *shca_sender_fetch(struct shca_qp *qp, u32 position);

/* ---- These are about the request at the head ---- */

/* Moves past a packet, and completes the request if that was its last. */
enum shca_progress shca_sender_advance(struct shca_qp *qp, const struct shca_chunk *chunk);

enum shca_progress shca_sender_fail(struct shca_qp *qp, const struct shca_send_wqe *wqe,
				    enum shca_wc_status status);

/* For a NAK that ends the connection. */
enum shca_progress shca_sender_take_nak(struct shca_qp *qp, const struct shca_send_wqe *wqe,
					enum shca_verdict verdict);

/* Each counts a retry of its kind, and fails the request if none is left. */
bool shca_sender_may_retry(struct shca_qp *qp, const struct shca_send_wqe *wqe);
bool shca_sender_may_await_receive(struct shca_qp *qp, const struct shca_send_wqe *wqe);

/* Gives up the request that is under way, with no completion. */
void shca_sender_forget(struct shca_qp *qp);

#endif
