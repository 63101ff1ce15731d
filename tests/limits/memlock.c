// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Runs under --memlock LIMIT. The sizes of queues are those that rdma-core's mlx5 provider asks
 * for. */
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/limits/fixture.h"

#define LIMIT (8 * MIB)
#define PAGE ((size_t)getpagesize())
#define DOORBELLS_IN_A_PAGE (PAGE / 64)

static uint8_t *area;
static struct ibv_context *context;
static struct ibv_pd *pd;

static int open_context(void **state)
{
	area = mmap(NULL, 2 * LIMIT, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	assert_ptr_not_equal(area, MAP_FAILED);
	context = open_device();
	pd = created(ibv_alloc_pd(context));
	return 0;
}

/* With whatever objects are left, so the next test shows that closing frees their share. */
static int close_context(void **state)
{
	return ibv_close_device(context) || munmap(area, 2 * LIMIT);
}

static struct ibv_mr *try_region(size_t offset, size_t length)
{
	return ibv_reg_mr(pd, area + offset, length, 0);
}

static void expect_charged(size_t bytes)
{
	assert_ok(ibv_dereg_mr(created(try_region(0, LIMIT - bytes))));
	assert_refused(try_region(0, LIMIT - bytes + 1), ENOMEM);
}

static struct ibv_cq *try_cq(int entries)
{
	return ibv_create_cq(context, entries, NULL, NULL, 0);
}

static void a_region_costs_every_page_that_it_touches(void **state)
{
	struct ibv_mr *mr = created(try_region(PAGE - 1, 2));

	expect_charged(2 * PAGE);
	assert_ok(ibv_dereg_mr(mr));
	expect_charged(0);
	assert_refused(try_region(1, LIMIT), ENOMEM);
}

static void overlapping_regions_each_count(void **state)
{
	for (int i = 0; i < 4; i++)
		created(try_region(0, LIMIT / 4));
	assert_refused(try_region(0, 1), ENOMEM);
}

static void contexts_of_a_process_share_the_limit(void **state)
{
	struct ibv_context *second = open_device();
	struct ibv_pd *second_pd = created(ibv_alloc_pd(second));
	struct ibv_mr *mr = created(ibv_reg_mr(second_pd, area, MIB, 0));

	expect_charged(MIB);
	assert_ok(ibv_dereg_mr(mr));
	assert_ok(ibv_dealloc_pd(second_pd));
	assert_ok(ibv_close_device(second));
	expect_charged(0);
}

static void a_child_has_a_limit_of_its_own(void **state)
{
	pid_t child;
	int status;

	created(try_region(0, LIMIT));
	child = fork();
	if (!child) {
		pd = ibv_alloc_pd(open_device());
		_exit(!try_region(0, LIMIT) || try_region(0, 1));
	}
	assert_int_equal(waitpid(child, &status, 0), child);
	assert_int_equal(status, 0);
}

static void a_refusal_costs_nothing_and_keeps_its_own_error(void **state)
{
	assert_refused(ibv_reg_mr(pd, area, MIB, FULL_ACCESS), EFAULT);
	assert_refused(ibv_reg_mr(pd, area, 2 * LIMIT, IBV_ACCESS_REMOTE_WRITE), EINVAL);
	assert_refused(try_cq(INT32_MAX), EINVAL);
	assert_refused(
		ibv_create_srq(pd, &(struct ibv_srq_init_attr){ .attr = { INT32_MAX, 1, 0 } }),
		EINVAL);
	expect_charged(0);
}

static void a_region_beyond_the_limit_is_not_touched(void **state)
{
	unsigned char resident;

	assert_refused(try_region(0, 2 * LIMIT), ENOMEM);
	assert_ok(mincore(area, 1, &resident));
	assert_false(resident & 1);
}

static void new_pages_for_a_region_need_room_beside_the_old(void **state)
{
	struct ibv_mr *mr = created(try_region(0, 5 * MIB));

	assert_int_equal(ibv_rereg_mr(mr, IBV_REREG_MR_CHANGE_TRANSLATION, NULL, area, 4 * MIB, 0),
			 IBV_REREG_MR_ERR_CMD);
	assert_int_equal(errno, ENOMEM);
	assert_ok(ibv_rereg_mr(mr, IBV_REREG_MR_CHANGE_TRANSLATION, NULL, area, 3 * MIB, 0));
	expect_charged(3 * MIB);
}

static void completion_queues(void **state)
{
	struct ibv_cq *cq = created(try_cq(4096));

	expect_charged(512 * KIB + PAGE);
	assert_ok(ibv_resize_cq(cq, 65535));
	expect_charged(4 * MIB + PAGE);
	assert_refused(try_cq(65535), ENOMEM);

	created(try_region(0, 3 * MIB));
	assert_int_equal(ibv_resize_cq(cq, 32767), ENOMEM);
	assert_ok(ibv_resize_cq(cq, 65000));
	assert_ok(ibv_destroy_cq(cq));
	expect_charged(3 * MIB);
}

static void queues_share_pages_of_doorbells(void **state)
{
	const size_t count = MIN(DOORBELLS_IN_A_PAGE + 1, LIMIT / PAGE / 2);

	for (size_t i = 0; i < count; i++)
		created(try_cq(1));
	expect_charged((count + howmany(count, DOORBELLS_IN_A_PAGE)) * PAGE);
}

static void shared_receive_queues(void **state)
{
	struct ibv_srq_init_attr init = { .attr = { 1000, 2, 0 } };
	struct ibv_srq *srq = created(ibv_create_srq(pd, &init));

	expect_charged(128 * KIB + PAGE);
	assert_ok(ibv_destroy_srq(srq));
	init.attr = (struct ibv_srq_attr){ 32768, 30, 0 };
	assert_refused(ibv_create_srq(pd, &init), ENOMEM);
	expect_charged(0);
}

static void queue_pairs(void **state)
{
	static const struct {
		enum ibv_qp_type type;
		struct ibv_qp_cap cap;
		size_t bytes;
	} cases[] = {
		{ IBV_QPT_RC, { 1000, 1000, 1, 1, 0 }, (256 + 16) * KIB },
		{ IBV_QPT_RC, { 1024, 0, 1, 0, 64 }, 512 * KIB },
		{ IBV_QPT_UC, { 0, 4096, 0, 3, 0 }, 256 * KIB },
		{ IBV_QPT_UD, { 1024, 4096, 4, 1, 0 }, (128 + 64) * KIB },
		{ IBV_QPT_XRC_SEND, { 1024, 4096, 4, 1, 0 }, 512 * KIB },
	};
	struct ibv_cq *cq = created(try_cq(1));
	struct ibv_qp_init_attr init = { .send_cq = cq, .recv_cq = cq };

	for (EACH(each, cases)) {
		struct ibv_qp *qp;

		init.qp_type = each->type;
		init.cap = each->cap;
		qp = created(ibv_create_qp(pd, &init));
		expect_charged(roundup(each->bytes, PAGE) + 2 * PAGE);
		assert_ok(ibv_destroy_qp(qp));
	}
	init.cap.max_send_wr = 32768;
	assert_refused(ibv_create_qp(pd, &init), ENOMEM);
	init.cap.max_send_wr++;
	assert_refused(ibv_create_qp(pd, &init), EINVAL);
	expect_charged(2 * PAGE);
}

#define IN_CONTEXT(test) cmocka_unit_test_setup_teardown(test, open_context, close_context)

int main(void)
{
	const struct CMUnitTest tests[] = {
		IN_CONTEXT(a_region_costs_every_page_that_it_touches),
		IN_CONTEXT(overlapping_regions_each_count),
		IN_CONTEXT(contexts_of_a_process_share_the_limit),
		IN_CONTEXT(a_child_has_a_limit_of_its_own),
		IN_CONTEXT(a_refusal_costs_nothing_and_keeps_its_own_error),
		IN_CONTEXT(a_region_beyond_the_limit_is_not_touched),
		IN_CONTEXT(new_pages_for_a_region_need_room_beside_the_old),
		IN_CONTEXT(completion_queues),
		IN_CONTEXT(queues_share_pages_of_doorbells),
		IN_CONTEXT(shared_receive_queues),
		IN_CONTEXT(queue_pairs),
	};

	forgo_leak_check();
	return RUN_TESTS(tests);
}
