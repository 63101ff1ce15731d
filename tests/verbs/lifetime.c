// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Objects in use cannot be destroyed, and destroyed ones leave nothing behind. */
#include <malloc.h>
#include <sys/param.h>
#include <unistd.h>
#include <valgrind/valgrind.h>

#include "tests/support/harness.h"
#include "tests/support/process.h"

#define WARM_UP_ROUNDS 100
/* Less than the smallest allocation, so that leaking one in each round shows. */
#define HEAP_NOISE_PER_ROUND 8

static void objects_in_use_are_busy_and_still_work(void **state)
{
	struct pair p = connected_pair(.srq_depth = 16, .channel = true);

	assert_int_equal(ibv_destroy_srq(p.self->srq), EBUSY);
	assert_int_equal(ibv_destroy_cq(p.self->cq), EBUSY);
	assert_int_equal(ibv_destroy_comp_channel(p.self->channel), EBUSY);
	assert_int_equal(ibv_dealloc_pd(p.self->pd), EBUSY);

	assert_ok(ibv_req_notify_cq(p.self->cq, 0));
	expect_delivery(p.peer, p.self);
	expect_cq_event(p.self);
	expect_delivery(p.self, p.peer);
}

#define expect_to_hold(pd, create, destroy)                  \
	do {                                                 \
		void *object = created(create);              \
		assert_int_equal(ibv_dealloc_pd(pd), EBUSY); \
		assert_ok(destroy(object));                  \
	} while (0)

static void each_kind_of_object_holds_its_pd(void **state)
{
	struct endpoint *self = ep_open();
	struct ibv_pd *pd = created(ibv_alloc_pd(self->context));
	struct ibv_ah_attr ah = link_attr(self, self).ah_attr;
	struct ibv_srq_init_attr srq = { .attr = { .max_wr = 1, .max_sge = 1 } };
	struct ibv_qp_init_attr qp = { .send_cq = self->cq,
				       .recv_cq = self->cq,
				       .cap = { 1, 1, 1, 1, 0 },
				       .qp_type = IBV_QPT_RC };

	expect_to_hold(pd, ibv_reg_mr(pd, self->buffer, 64, 0), ibv_dereg_mr);
	expect_to_hold(pd, ibv_create_ah(pd, &ah), ibv_destroy_ah);
	expect_to_hold(pd, ibv_create_srq(pd, &srq), ibv_destroy_srq);
	expect_to_hold(pd, ibv_create_qp(pd, &qp), ibv_destroy_qp);
	assert_ok(ibv_dealloc_pd(pd));
}

struct usage {
	size_t descriptors;
	size_t mappings;
	size_t heap;
};

/* A checker's own anonymous memory keeps growing, with the blocks that it holds back. */
static size_t count_own_mappings(void)
{
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
	const bool checked = true;
#else
	const bool checked = RUNNING_ON_VALGRIND;
#endif

	return count_mappings(getpid(), checked ? "/" : "");
}

static void raise_peak(struct endpoint *ep, void *arg)
{
	const struct usage now = { count_descriptors(getpid()), count_own_mappings(),
				   mallinfo2().uordblks };
	struct usage *peak = arg;

	peak->descriptors = MAX(peak->descriptors, now.descriptors);
	peak->mappings = MAX(peak->mappings, now.mappings);
	peak->heap = MAX(peak->heap, now.heap);
}

/* Caches may fill and empty, so the yardstick is the peak of the first rounds. */
static void expect_no_growth(struct pair p, void (*round)(struct pair p), size_t rounds)
{
	struct endpoint *sides[] = { p.self, p.peer };
	struct usage peaks[2] = { 0 };

	for (int i = 0; i < WARM_UP_ROUNDS; i++) {
		round(p);
		for (int side = 0; side < 2; side++)
			ep_call(sides[side], raise_peak, &peaks[side], sizeof(*peaks));
	}
	for (size_t i = 0; i < rounds; i++)
		round(p);
	for (int side = 0; side < 2; side++) {
		struct usage end = { 0 };

		ep_call(sides[side], raise_peak, &end, sizeof(end));
		assert_in_range(end.descriptors, 1, peaks[side].descriptors);
		assert_in_range(end.mappings, 1, peaks[side].mappings);
		assert_in_range(end.heap, 0, peaks[side].heap + rounds * HEAP_NOISE_PER_ROUND);
	}
}

static void connect_and_write(struct pair p)
{
	char *block = created(malloc(10000));
	struct ibv_mr *mr = created(ibv_reg_mr(p.self->pd, block, 10000, FULL_ACCESS));

	ep_renew_qp(p.self);
	ep_renew_qp(p.peer);
	ep_connect(p.self, p.peer);
	transfer(p.peer, IBV_WR_RDMA_WRITE, ep_span(p.peer, 0, 200), mr_span(mr, 5000, 200));
	send_marker(p.self, p.peer);
	assert_ok(ibv_dereg_mr(mr));
	free(block);
}

static void connections_leave_nothing_behind(void **state)
{
	expect_no_growth(connected_pair(), connect_and_write, scaled(1000));
}

static void visit_from_a_new_context(struct pair p)
{
	struct endpoint *visitor = ep_open(.type = p.peer->config.type, .size = 8 * KIB,
					   .srq_depth = 16, .channel = true);

	ep_reconnect(visitor, p.peer);
	assert_ok(ibv_req_notify_cq(visitor->cq, 0));
	expect_delivery(p.peer, visitor);
	expect_cq_event(visitor);
	expect_delivery(visitor, p.peer);
	ep_close(visitor);
}

static void contexts_leave_nothing_behind(void **state)
{
	expect_no_growth(connected_pair(.type = TEST_PARAMETER(state)), visit_from_a_new_context,
			 scaled(200));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(objects_in_use_are_busy_and_still_work),
		TEST(each_kind_of_object_holds_its_pd),
		TEST(connections_leave_nothing_behind),
		TEST_WITH(contexts_leave_nothing_behind, IBV_QPT_RC),
		TEST_WITH(contexts_leave_nothing_behind, IBV_QPT_UD),
	};

	return RUN_TESTS(tests);
}
