// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Each "test" makes one mistake. test_programs.py picks them, and reads what is reported. */
#include <limits.h>
#include <pthread.h>

#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include "tests/support/harness.h"

#define LENGTH 100

/* The region is also how a block's address gets past the compiler's own checks. */
static struct ibv_mr *register_block(struct endpoint *ep, size_t length)
{
	void *block = created(malloc(LENGTH));

	return created(ibv_reg_mr(ep->pd, block, length, IBV_ACCESS_LOCAL_WRITE));
}

static struct ibv_mr *register_and_free(struct endpoint *ep)
{
	struct ibv_mr *mr = register_block(ep, LENGTH);

	free(mr->addr);
	return mr;
}

/* Inlined, since Memcheck prints only the first of the errors whose innermost frames agree. */
static inline __attribute__((always_inline)) void
post_whole(struct pair p, enum ibv_wr_opcode opcode, struct ibv_mr *mr, unsigned int flags)
{
	struct request request = { opcode, mr_span(mr, 0, mr->length), ep_span(p.peer, 0, 0),
				   .flags = flags };
	struct ibv_sge sge;
	struct ibv_send_wr wr = build_send_wr(p.self, &request, &sge), *bad;

	post_recv(p.peer, ep_span(p.peer, 0, p.peer->config.size), 0);
	assert_ok(ibv_post_send(p.self->qp, &wr, &bad));
}

static void finish(struct endpoint *ep, struct ibv_mr *mr)
{
	expect_success(ep, 0);
	assert_ok(ibv_dereg_mr(mr));
}

static void heap_send_after_free(void **state)
{
	struct pair p = connected_pair();
	struct ibv_mr *mr = register_and_free(p.self);

	post_whole(p, IBV_WR_SEND, mr, 0);
	finish(p.self, mr);
}

static void heap_inline_send_after_free(void **state)
{
	struct pair p = connected_pair(.max_inline = LENGTH);
	struct ibv_mr *mr = register_and_free(p.self);

	post_whole(p, IBV_WR_SEND, mr, IBV_SEND_INLINE);
	finish(p.self, mr);
}

static void heap_built_write_after_free(void **state)
{
	struct pair p = connected_pair(.send_ops = IBV_QP_EX_WITH_RDMA_WRITE, .signal_all = true);
	struct ibv_qp_ex *qp = ibv_qp_to_qp_ex(p.self->qp);
	struct ibv_mr *mr = register_and_free(p.self);

	ibv_wr_start(qp);
	ibv_wr_rdma_write(qp, p.peer->info.rkey, p.peer->info.addr);
	ibv_wr_set_sge(qp, mr->lkey, (uintptr_t)mr->addr, LENGTH);
	assert_ok(ibv_wr_complete(qp));
	finish(p.self, mr);
}

static void heap_write_past_the_end(void **state)
{
	struct pair p = connected_pair();
	struct ibv_mr *mr = register_block(p.self, LENGTH + 1);
	void *block = mr->addr;

	post_whole(p, IBV_WR_RDMA_WRITE, mr, 0);
	finish(p.self, mr);
	free(block);
}

static void heap_read_after_free(void **state)
{
	struct pair p = connected_pair();
	struct ibv_mr *mr = register_and_free(p.self);

	post_whole(p, IBV_WR_RDMA_READ, mr, 0);
	finish(p.self, mr);
}

static void receive_into_freed(struct pair p)
{
	struct ibv_mr *mr = register_and_free(p.self);

	post_recv(p.self, mr_span(mr, 0, LENGTH), 0);
	assert_ok(ibv_dereg_mr(mr));
}

static void heap_receive_after_free(void **state)
{
	receive_into_freed(connected_pair());
}

static void heap_shared_receive_after_free(void **state)
{
	receive_into_freed(connected_pair(.srq_depth = 16));
}

static void heap_free_while_receiving(void **state)
{
	struct pair p = connected_pair();
	struct ibv_mr *mr = register_block(p.self, LENGTH);

	post_recv(p.self, mr_span(mr, 0, LENGTH), 0);
	free(mr->addr);
	perform(p.peer, IBV_WR_SEND, ep_span(p.peer, 0, LENGTH));
	finish(p.self, mr);
}

static void heap_look_before_the_completion(void **state)
{
	struct pair p = connected_pair();
	struct ibv_mr *mr = register_block(p.self, LENGTH);
	uint8_t *block = mr->addr;

	post_whole(p, IBV_WR_RDMA_READ, mr, 0);
	if (block[0] == BLANK_BYTE)
		puts("it has arrived");
	finish(p.self, mr);
	free(block);
}

static void *fill_buffer(void *ep)
{
	*(volatile uint8_t *)((struct endpoint *)ep)->buffer = 1;
	return NULL;
}

static void race_after_traffic(void **state)
{
	struct pair p = connected_pair();
	pthread_t thread;

	expect_delivery(p.self, p.peer);
	assert_ok(pthread_create(&thread, NULL, fill_buffer, p.self));
	fill_buffer(p.self);
	assert_ok(pthread_join(thread, NULL));
}

static void overflow_after_traffic(void **state)
{
	struct pair p = connected_pair();

	printf("%d\n", INT_MAX + (int)perform(p.self, IBV_WR_RDMA_READ, ep_span(p.self, 0, LENGTH),
					      ep_span(p.peer, 0, LENGTH))
					 .byte_len);
}

static void send_after_munmap(void **state)
{
	struct pair p = connected_pair();

	assert_ok(munmap(p.self->buffer, p.self->config.size));
	p.self->buffer = NULL;
	post(p.self, IBV_WR_SEND, ep_span(p.self, 0, 8));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(heap_send_after_free),
		TEST(heap_inline_send_after_free),
		TEST(heap_built_write_after_free),
		TEST(heap_write_past_the_end),
		TEST(heap_read_after_free),
		TEST(heap_receive_after_free),
		TEST(heap_shared_receive_after_free),
		TEST(heap_free_while_receiving),
		TEST(heap_look_before_the_completion),
		TEST(race_after_traffic),
		TEST(overflow_after_traffic),
		TEST(send_after_munmap),
	};

	return RUN_TESTS(tests);
}
