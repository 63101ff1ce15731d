// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* A reader that stalls in the middle of a SEND, on the virtual clock. */
#include "drivers/common/verbs/readers.h"
#include "tests/wire/simulation.h"
#include "transport/queue/epoch.h"

#define LAST_PSN 77

struct stall {
	struct end *end, *target;
	struct shca_producer producer;
	struct shca_cq_slot slot;
	struct shca_leave_req leave;
};

/* It has claimed a completion for the first of two receives. */
static struct stall stall(void)
{
	struct end *end = open_pair(0, 1, SHCA_QPT_RC), *target = end->peer;
	struct shca_context_page *page = target->context->page;
	struct stall stall = { end, target, .producer = { 0, page->readers },
			       .leave = { target->context->id, 0, target->qp->generation,
					  LAST_PSN } };

	post_receive(target, 0, 8);
	post_receive(target, 8, 8);
	assert_ok(ask_for_grant(end));
	assert_true(shca_reader_enter(page, page->readers,
				      shca_section_tag(end->context->id, target->qp->qpn)));
	assert_true(shca_rq_hold(&target->qp->rq->ring, stall.producer, 0));
	require(shca_cq_claim(&target->cq->ring, stall.producer, false, &stall.slot), "no slot");
	return stall;
}

static int modify(struct end *end, enum shca_qp_state state)
{
	return shca_qp_modify(shca_qp_context(end->qp), end->qp,
			      &(struct shca_qp_attr){ .state = state }, SHCA_QP_STATE);
}

static bool publish(struct stall *stall)
{
	return shca_cq_publish(
		&stall->target->cq->ring, stall->producer.reader, stall->slot,
		&(struct shca_cqe){ .qpn = stall->target->qp->qpn, .opcode = SHCA_WC_RECV });
}

static void evict(struct stall *stall, enum shca_qp_state state)
{
	assert_int_equal(modify(stall->target, state), -EAGAIN);
	pass_time(SHCA_EVICTION_WAIT - 1);
	assert_false(shca_is_evicted(stall->producer.reader));
	pass_time(2);
	assert_true(shca_is_evicted(stall->producer.reader));
	/* An access that was just getting through may still be under way. */
	assert_int_equal(modify(stall->target, state), -EAGAIN);
	pass_time(SHCA_EVICTION_WAIT);
	assert_ok(modify(stall->target, state));
}

static void its_receive_is_flushed_and_its_completion_never_comes(void **state)
{
	struct stall stalled = stall();
	struct shca_cqe cqe;

	evict(&stalled, SHCA_QPS_ERR);
	assert_false(publish(&stalled));
	assert_true(poll_end(stalled.target, &cqe));
	assert_int_equal(cqe.flags, SHCA_CQE_VOID);
	assert_int_equal(expect(stalled.target, SHCA_WC_WR_FLUSH_ERR).wqe_position, 0);
	assert_int_equal(expect(stalled.target, SHCA_WC_WR_FLUSH_ERR).wqe_position, 1);
	assert_false(poll_end(stalled.target, &cqe));
}

static void a_receive_that_it_completed_is_not_flushed_too(void **state)
{
	struct stall stalled = stall();
	struct shca_cqe cqe;

	assert_true(publish(&stalled));
	evict(&stalled, SHCA_QPS_ERR);
	assert_int_equal(expect(stalled.target, SHCA_WC_SUCCESS).wqe_position, 0);
	assert_int_equal(expect(stalled.target, SHCA_WC_WR_FLUSH_ERR).wqe_position, 1);
	assert_false(poll_end(stalled.target, &cqe));
}

static void leaving_frees_its_record_and_sets_the_psn(void **state)
{
	struct stall stalled = stall();

	shca_evict(stalled.target->context->page, 0, false);
	assert_ok(shca_method_leave(stalled.end->context, &stalled.leave));
	assert_int_equal(stalled.target->qp->record->expected_psn, LAST_PSN);
	assert_int_equal(stalled.producer.reader->section, 0);
	assert_false(shca_is_evicted(stalled.producer.reader));
}

static void but_not_that_of_a_later_connection(void **state)
{
	struct stall stalled = stall();

	evict(&stalled, SHCA_QPS_RESET);
	assert_ok(shca_method_leave(stalled.end->context, &stalled.leave));
	assert_int_equal(stalled.target->qp->record->expected_psn, 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		SIMULATION(its_receive_is_flushed_and_its_completion_never_comes),
		SIMULATION(a_receive_that_it_completed_is_not_flushed_too),
		SIMULATION(leaving_frees_its_record_and_sets_the_psn),
		SIMULATION(but_not_that_of_a_later_connection),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
