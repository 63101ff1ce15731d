// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* A program with no mistake in it, which every checker and debugger must let pass. */
#include <pthread.h>

#include "tests/support/harness.h"

#define LENGTH 1000
#define MESSAGES 200
#define INLINE_LENGTH 20

static void *write_and_read(void *arg)
{
	const struct pair *p = arg;
	void *block = created(malloc(LENGTH));
	struct ibv_mr *mr = created(ibv_reg_mr(p->self->pd, block, LENGTH, FULL_ACCESS));

	transfer(p->self, IBV_WR_RDMA_READ, mr_span(mr, 0, LENGTH), ep_span(p->peer, 0, LENGTH));
	transfer(p->self, IBV_WR_RDMA_WRITE, mr_span(mr, 0, LENGTH), ep_span(p->peer, 0, LENGTH));
	assert_ok(ibv_dereg_mr(mr));
	free(block);
	return NULL;
}

static void data_arrives(void **state)
{
	struct pair p = connected_pair();
	pthread_t thread;

	write_and_read(&p);
	assert_ok(pthread_create(&thread, NULL, write_and_read, &p));
	assert_ok(pthread_join(thread, NULL));
	expect_delivery(p.peer, p.self);
}

enum interface {
	CLASSIC,
	EXTENDED
};

/* What a wr_id points to. Only the completion orders the poster's writes and the poller's reads. */
struct job {
	struct span target;
	uint32_t seed;
};

static void *finish_job(void *arg)
{
	struct endpoint *ep = arg;
	struct job *job;

	if (ep->cq_ex) {
		wait_until(!ibv_start_poll(ep->cq_ex, &(struct ibv_poll_cq_attr){ 0 }));
		job = (struct job *)(uintptr_t)ep->cq_ex->wr_id;
		ibv_end_poll(ep->cq_ex);
	} else {
		job = (struct job *)(uintptr_t)wait_completion(ep).wr_id;
	}
	expect_pattern(job->target, job->seed);
	free(job);
	return NULL;
}

static void build_read(struct endpoint *ep, struct span local, struct span remote, uint64_t id)
{
	struct ibv_qp_ex *qp = ibv_qp_to_qp_ex(ep->qp);

	ibv_wr_start(qp);
	qp->wr_id = id;
	qp->wr_flags = IBV_SEND_SIGNALED;
	ibv_wr_rdma_read(qp, remote.rkey, remote.addr);
	ibv_wr_set_sge(qp, local.lkey, local.addr, local.length);
	assert_ok(ibv_wr_complete(qp));
}

static void one_thread_posts_and_another_polls(void **state)
{
	const bool extended = TEST_PARAMETER(state) == EXTENDED;
	struct pair p = connected_pair(.send_ops = extended ? IBV_QP_EX_WITH_RDMA_READ : 0,
				       .wc_flags = extended ? IBV_WC_STANDARD_FLAGS : 0);
	const struct job read = { ep_span(p.self, 0, LENGTH), fresh_seed() };
	const struct span source = ep_span(p.peer, 0, LENGTH);
	pthread_t poller;
	struct job *job;

	assert_ok(pthread_create(&poller, NULL, finish_job, p.self));
	fill(source, read.seed);
	job = created(malloc(sizeof(*job)));
	*job = read;
	if (extended)
		build_read(p.self, read.target, source, (uintptr_t)job);
	else
		post(p.self, IBV_WR_RDMA_READ, read.target, source, (uintptr_t)job);
	assert_ok(pthread_join(poller, NULL));
}

static void *write_inline(void *arg)
{
	const struct pair *p = arg;
	uint8_t message[INLINE_LENGTH] = { 0 };
	const struct span local = { .addr = (uintptr_t)message, .length = sizeof(message) };

	for (int i = 0; i < MESSAGES; i++)
		post(p->self, IBV_WR_RDMA_WRITE, local, ep_span(p->peer, 0, sizeof(message)),
		     .flags = IBV_SEND_INLINE);
	return NULL;
}

static void threads_share_a_queue_pair(void **state)
{
	struct pair p = connected_pair(.depth = 2 * MESSAGES, .max_inline = INLINE_LENGTH);
	pthread_t thread;

	assert_ok(pthread_create(&thread, NULL, write_inline, &p));
	write_inline(&p);
	assert_ok(pthread_join(thread, NULL));
	for (int i = 0; i < 2 * MESSAGES; i++)
		expect_success(p.self, 0);
	assert_int_equal(load_word(ep_span(p.peer, 0, 8)), 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(data_arrives),
		TEST_WITH(one_thread_posts_and_another_polls, CLASSIC),
		TEST_WITH(one_thread_posts_and_another_polls, EXTENDED),
		TEST(threads_share_a_queue_pair),
	};

	return RUN_TESTS(tests);
}
