// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* An atomic write stores eight aligned bytes at once. */
#include <inttypes.h>

#include "tests/support/harness.h"

#define VALUE 0x0102030405060708
#define WRITES scaled(2000)

static struct pair writing_pair(void)
{
	return connected_pair(.send_ops = IBV_QP_EX_WITH_ATOMIC_WRITE);
}

static struct ibv_wc write_atomically(struct endpoint *ep, struct span remote, uint64_t value)
{
	struct ibv_qp_ex *qp = ibv_qp_to_qp_ex(ep->qp);

	ibv_wr_start(qp);
	qp->wr_id = 0;
	qp->wr_flags = IBV_SEND_SIGNALED;
	ibv_wr_atomic_write(qp, remote.rkey, remote.addr, &value);
	assert_ok(ibv_wr_complete(qp));
	return wait_completion(ep);
}

static void word_arrives(void **state)
{
	struct pair p = writing_pair();
	struct span word = ep_span(p.peer, KIB, 8);
	struct ibv_wc wc = write_atomically(p.self, word, VALUE);

	assert_int_equal(wc.status, IBV_WC_SUCCESS);
	assert_int_equal(wc.opcode, IBV_WC_ATOMIC_WRITE);
	assert_int_equal(load_word(word), VALUE);
	fill(word, 1);
	expect_guarded(word, 1);
	expect_no_completion(p.peer);
}

static void misaligned_address_fails(void **state)
{
	struct pair p = writing_pair();
	struct span word = ep_span(p.peer, KIB + 4, 8);

	assert_int_equal(write_atomically(p.self, word, VALUE).status, IBV_WC_REM_INV_REQ_ERR);
	expect_guarded(word, BLANK);
}

static void it_needs_the_right_to_write_and_no_other(void **state)
{
	struct endpoint *writer = ep_open(.send_ops = IBV_QP_EX_WITH_ATOMIC_WRITE),
			*owner = ep_open();
	struct ibv_mr *allowed = created(ibv_reg_mr(
		owner->pd, owner->buffer, 8, IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE));
	struct ibv_mr *denied = created(
		ibv_reg_mr(owner->pd, owner->buffer, 8, FULL_ACCESS & ~IBV_ACCESS_REMOTE_WRITE));

	ep_connect(writer, owner);
	assert_int_equal(write_atomically(writer, mr_span(allowed, 0, 8), VALUE).status,
			 IBV_WC_SUCCESS);
	assert_int_equal(write_atomically(writer, mr_span(denied, 0, 8), 0).status,
			 IBV_WC_REM_ACCESS_ERR);
	assert_int_equal(load_word(ep_span(owner, 0, 8)), VALUE);
	assert_ok(ibv_dereg_mr(allowed));
	assert_ok(ibv_dereg_mr(denied));
}

static void flip_word(struct endpoint *ep, void *arg)
{
	const struct span word = *(struct span *)arg;

	for (int i = 0; i < WRITES; i++)
		assert_ok(write_atomically(ep, word, i % 2 ? 0 : UINT64_MAX).status);
	assert_ok(write_atomically(ep, word, VALUE).status);
}

static bool is_last(uint64_t seen)
{
	require(seen == 0 || seen == UINT64_MAX || seen == VALUE, "saw the torn word %#" PRIx64,
		seen);
	return seen == VALUE;
}

static void word_is_never_seen_torn(void **state)
{
	struct pair p = writing_pair();
	struct span word = ep_span(p.self, 0, 8);

	store_word(word, 0);
	peer_start(p.peer, flip_word, &word, sizeof(word));
	wait_until(is_last(__atomic_load_n((uint64_t *)p.self->buffer, __ATOMIC_RELAXED)));
	peer_join(p.peer, NULL, 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(word_arrives),
		TEST(misaligned_address_fails),
		TEST(it_needs_the_right_to_write_and_no_other),
		TEST(word_is_never_seen_torn),
	};

	return RUN_TESTS(tests);
}
