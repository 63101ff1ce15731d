// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* A key that has just worked, and so is remembered, allows no more than it does afresh. */
#include "tests/support/harness.h"

#define REGION_START (4 * KIB)
#define REGION_SIZE (4 * KIB)
#define LENGTH 8

/* The first request asks for the grant, the second caches the key, and the third finds it. */
#define WARM_UP 3

enum change {
	OTHER_TAG,
	PAST_THE_END,
	DEREGISTERED,
	OTHER_PD,
	REGION_LOSES_RIGHT,
	QP_LOSES_RIGHT,
	CHANGE_COUNT,
};

struct scene {
	struct pair p;
	struct ibv_pd *other_pd;
	struct ibv_mr *mr;
};

static struct scene set_scene(uint32_t srq_depth, int access)
{
	struct scene scene = { .p = connected_pair(.srq_depth = srq_depth) };
	struct endpoint *self = scene.p.self;

	scene.other_pd = created(ibv_alloc_pd(self->context));
	scene.mr = created(ibv_reg_mr(self->pd, self->buffer + REGION_START, REGION_SIZE, access));
	return scene;
}

static void end_scene(struct scene *scene)
{
	if (scene->mr)
		assert_ok(ibv_dereg_mr(scene->mr));
	assert_ok(ibv_dealloc_pd(scene->other_pd));
	ep_close_all();
}

/* Returns a blank span that the change has put out of reach. */
static struct span apply(struct scene *scene, enum change change)
{
	struct span span =
		mr_span(scene->mr, REGION_SIZE - LENGTH + (change == PAST_THE_END), LENGTH);

	if (change == OTHER_TAG)
		span.lkey = span.rkey = ibv_inc_rkey(span.rkey);
	if (change == OTHER_PD)
		assert_ok(ibv_rereg_mr(scene->mr, IBV_REREG_MR_CHANGE_PD, scene->other_pd, NULL, 0,
				       0));
	if (change == REGION_LOSES_RIGHT)
		assert_ok(ibv_rereg_mr(scene->mr, IBV_REREG_MR_CHANGE_ACCESS, NULL, NULL, 0, 0));
	if (change == QP_LOSES_RIGHT)
		assert_ok(
			ep_try_modify(scene->p.self, (struct ibv_qp_attr){}, IBV_QP_ACCESS_FLAGS));
	if (change == DEREGISTERED) {
		assert_ok(ibv_dereg_mr(scene->mr));
		scene->mr = NULL;
	}
	return span;
}

static void warm_up(struct scene *scene, enum ibv_wr_opcode opcode)
{
	for (int i = 0; i < WARM_UP; i++)
		transfer(scene->p.peer, opcode, ep_span(scene->p.peer, 0, LENGTH),
			 mr_span(scene->mr, 0, LENGTH));
}

static void expect_refusal(struct scene *scene, enum ibv_wc_status status,
			   enum ibv_wr_opcode opcode, struct span target, uint32_t length)
{
	struct span local = ep_span(scene->p.peer, 0, length);

	fill(local, 1);
	perform_expecting(scene->p.peer, status, opcode, local, target);
	expect_pattern(local, 1);
	expect_pattern(target, BLANK);
}

static void remote_key_is_checked_anew(void **state)
{
	const enum ibv_wr_opcode opcode = TEST_PARAMETER(state);

	for (enum change change = 0; change < CHANGE_COUNT; change++) {
		struct scene scene = set_scene(NO_SRQ, FULL_ACCESS);

		warm_up(&scene, opcode);
		expect_refusal(&scene, IBV_WC_REM_ACCESS_ERR, opcode, apply(&scene, change),
			       LENGTH);
		end_scene(&scene);
	}
}

static void one_right_does_not_bring_the_other(void **state)
{
	const bool writes = TEST_PARAMETER(state) == IBV_WR_RDMA_WRITE;
	struct scene scene =
		set_scene(NO_SRQ, IBV_ACCESS_LOCAL_WRITE | (writes ? IBV_ACCESS_REMOTE_WRITE :
								     IBV_ACCESS_REMOTE_READ));

	warm_up(&scene, TEST_PARAMETER(state));
	expect_refusal(&scene, IBV_WC_REM_ACCESS_ERR, writes ? IBV_WR_RDMA_READ : IBV_WR_RDMA_WRITE,
		       mr_span(scene.mr, KIB, LENGTH), LENGTH);
	end_scene(&scene);
}

static void warm_up_receives(struct scene *scene)
{
	struct span from = ep_span(scene->p.peer, 0, LENGTH), to = mr_span(scene->mr, 0, LENGTH);

	for (int i = 0; i < WARM_UP; i++) {
		uint32_t seed = fresh_seed();

		fill(from, seed);
		post_recv(scene->p.self, to, i);
		perform(scene->p.peer, IBV_WR_SEND, from);
		expect_success(scene->p.self, i);
		expect_guarded(to, seed);
	}
}

static void key_of_a_receive_is_checked_anew(void **state)
{
	for (enum change change = 0; change < QP_LOSES_RIGHT; change++) {
		struct scene scene = set_scene(TEST_PARAMETER(state), FULL_ACCESS);
		struct span target;

		warm_up_receives(&scene);
		target = apply(&scene, change);
		post_recv(scene.p.self, target, 0);
		expect_refusal(&scene, IBV_WC_REM_OP_ERR, IBV_WR_SEND, target, LENGTH);
		expect_completion(scene.p.self, 0, IBV_WC_LOC_PROT_ERR);
		expect_pattern(target, BLANK);
		end_scene(&scene);
	}
}

static void length_of_a_receive_is_checked_anew(void **state)
{
	for (uint32_t length = 0; length < LENGTH; length += LENGTH - 1) {
		struct scene scene = set_scene(TEST_PARAMETER(state), FULL_ACCESS);
		struct span target = mr_span(scene.mr, KIB, length);

		warm_up_receives(&scene);
		post_recv(scene.p.self, target, 0);
		expect_refusal(&scene, IBV_WC_REM_INV_REQ_ERR, IBV_WR_SEND, target, LENGTH);
		expect_completion(scene.p.self, 0, IBV_WC_LOC_LEN_ERR);
		expect_guarded(target, BLANK);
		end_scene(&scene);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST_WITH(remote_key_is_checked_anew, IBV_WR_RDMA_WRITE),
		TEST_WITH(remote_key_is_checked_anew, IBV_WR_RDMA_READ),
		TEST_WITH(one_right_does_not_bring_the_other, IBV_WR_RDMA_WRITE),
		TEST_WITH(one_right_does_not_bring_the_other, IBV_WR_RDMA_READ),
		TEST_WITH_AND_WITHOUT_SRQ(key_of_a_receive_is_checked_anew),
		TEST_WITH_AND_WITHOUT_SRQ(length_of_a_receive_is_checked_anew),
	};

	return RUN_TESTS(tests);
}
