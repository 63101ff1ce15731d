/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* A connected RC pair whose other process is idle unless it is given a thread. Any failure ends the
 * program. */
#ifndef BENCH_PAIR_H
#define BENCH_PAIR_H

#include <stdbool.h>
#include <sys/types.h>

#include <infiniband/verbs.h>

#define PAGE 4096
#define DEPTH 16
#define QKEY 0x11111111

struct address {
	uint64_t buffer;
	uint32_t rkey;
	uint32_t qpn;
	uint32_t lid;
};

struct side {
	struct ibv_qp *qp;
	struct ibv_mr *mr;
	struct address peer;
	pid_t peer_pid;
	int link;
	void *(*peer_thread)(void *side); /* may be set beforehand */
	const char *memory; /* likewise: a kind from memory.h */
};

void *need(void *object, const char *what);
void check(int error, const char *action);

struct ibv_pd *open_pd(void);
uint16_t lid_of(struct ibv_context *context);
void connect_qp(struct ibv_qp *qp, uint16_t lid, uint32_t qpn);
void start_idle_thread(void);

/* Returns in the first process only. With "threaded", each has a thread before it registers. */
void start_pair(struct side *side, size_t buffer_size, bool threaded);

/* Returns an exit status. */
int end_pair(struct side *side);

static inline void post(struct side *side, struct ibv_send_wr *wr)
{
	struct ibv_send_wr *bad;
	int error = ibv_post_send(side->qp, wr, &bad);

	if (error)
		check(error, "post");
}

void await_completion_in(struct ibv_cq *cq);

static inline void await_completion(struct side *side)
{
	await_completion_in(side->qp->send_cq);
}

#endif
