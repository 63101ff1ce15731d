// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* ibv_rereg_mr(). The keys may change, so each use takes them from the region anew. */
#include <sys/mman.h>

#include "tests/support/harness.h"

#define LENGTH (8 * KIB)

static struct span region(struct pair p)
{
	return mr_span(p.self->mr, 0, LENGTH);
}

static int change_access(struct pair p, int access)
{
	return ibv_rereg_mr(p.self->mr, IBV_REREG_MR_CHANGE_ACCESS, NULL, NULL, 0, access);
}

static int change_range(struct pair p, void *start, size_t length)
{
	return ibv_rereg_mr(p.self->mr, IBV_REREG_MR_CHANGE_TRANSLATION, NULL, start, length, 0);
}

static int change_pd(struct pair p, struct ibv_pd *pd)
{
	return ibv_rereg_mr(p.self->mr, IBV_REREG_MR_CHANGE_PD, pd, NULL, 0, 0);
}

static uint32_t expect_usable(struct pair p)
{
	struct span theirs = ep_span(p.peer, 0, LENGTH);

	transfer(p.self, IBV_WR_RDMA_READ, region(p), theirs);
	return transfer(p.peer, IBV_WR_RDMA_WRITE, theirs, region(p));
}

static void expect_write_denied(struct pair p, struct span remote)
{
	const uint32_t seed = fresh_seed();

	fill(remote, seed);
	perform_expecting(p.peer, IBV_WC_REM_ACCESS_ERR, IBV_WR_RDMA_WRITE,
			  ep_span(p.peer, 0, remote.length), remote);
	expect_pattern(remote, seed);
	ep_reconnect(p.self, p.peer);
}

static void access_is_taken_and_given(void **state)
{
	struct pair p = connected_pair();
	const uint32_t seed = expect_usable(p);

	assert_ok(change_access(p, IBV_ACCESS_REMOTE_READ));
	expect_pattern(region(p), seed);
	transfer(p.peer, IBV_WR_RDMA_READ, ep_span(p.peer, 0, LENGTH), region(p));
	expect_write_denied(p, region(p));
	assert_ok(change_access(p, FULL_ACCESS));
	expect_usable(p);
}

static void read_only_region_becomes_writable(void **state)
{
	struct pair p = connected_pair();

	ep_dereg_buffer(p.self);
	p.self->mr =
		created(ibv_reg_mr(p.self->pd, p.self->buffer, LENGTH, IBV_ACCESS_REMOTE_READ));
	transfer(p.peer, IBV_WR_RDMA_READ, ep_span(p.peer, 0, LENGTH), region(p));
	assert_ok(change_access(p, FULL_ACCESS));
	expect_usable(p);
}

static void translation_moves_the_region(void **state)
{
	struct pair p = connected_pair();
	struct span old = region(p);
	uint8_t *start = p.self->buffer + 20001;
	const uint32_t seed = expect_usable(p);

	assert_ok(change_range(p, start, LENGTH));
	assert_ptr_equal(p.self->mr->addr, start);
	assert_int_equal(p.self->mr->length, LENGTH);
	expect_guarded(region(p), expect_usable(p));
	expect_pattern(old, seed);
	expect_write_denied(p, old);
	expect_write_denied(p, mr_span(p.self->mr, 1, LENGTH));
}

static void region_follows_its_pd(void **state)
{
	struct pair p = connected_pair();
	struct ibv_pd *other = created(ibv_alloc_pd(p.self->context));

	expect_usable(p);
	assert_ok(change_pd(p, other));
	assert_ptr_equal(p.self->mr->pd, other);
	assert_int_equal(ibv_dealloc_pd(other), EBUSY);
	expect_write_denied(p, region(p));
	assert_ok(change_pd(p, p.self->pd));
	assert_ok(ibv_dealloc_pd(other));
	expect_usable(p);
}

static void everything_changes_at_once(void **state)
{
	struct pair p = connected_pair();
	struct ibv_pd *other = created(ibv_alloc_pd(p.self->context));

	ep_dereg_buffer(p.self);
	p.self->mr = created(ibv_reg_mr(other, p.self->buffer, 1, 0));
	assert_ok(ibv_rereg_mr(p.self->mr,
			       IBV_REREG_MR_CHANGE_TRANSLATION | IBV_REREG_MR_CHANGE_PD |
				       IBV_REREG_MR_CHANGE_ACCESS,
			       p.self->pd, p.self->buffer + KIB, LENGTH, FULL_ACCESS));
	assert_ok(ibv_dealloc_pd(other));
	expect_guarded(region(p), expect_usable(p));
}

static void failure_leaves_the_region_working(void **state)
{
	struct pair p = connected_pair();
	void *forbidden = mmap(NULL, LENGTH, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	const struct ibv_mr before = *p.self->mr;

	assert_ptr_not_equal(forbidden, MAP_FAILED);
	expect_usable(p);
	assert_int_equal(change_access(p, IBV_ACCESS_REMOTE_WRITE), IBV_REREG_MR_ERR_CMD);
	assert_int_equal(errno, EINVAL);
	assert_int_equal(change_range(p, forbidden, LENGTH), IBV_REREG_MR_ERR_CMD);
	assert_int_equal(errno, EFAULT);
	assert_ptr_equal(p.self->mr->addr, before.addr);
	assert_int_equal(p.self->mr->lkey, before.lkey);
	assert_int_equal(p.self->mr->rkey, before.rkey);
	expect_usable(p);
	assert_ok(munmap(forbidden, LENGTH));
}

static void bound_window_prevents_it(void **state)
{
	struct pair p = connected_pair(.window = IBV_MW_TYPE_2);
	struct span window = bind_window(p.self, region(p), REMOTE_ACCESS);

	assert_int_equal(change_range(p, p.self->buffer + LENGTH, LENGTH), IBV_REREG_MR_ERR_CMD);
	transfer(p.peer, IBV_WR_RDMA_WRITE, ep_span(p.peer, 0, LENGTH), window);
}

static void unpolled_send_is_not_lost(void **state)
{
	struct pair p = connected_pair();
	struct span room = ep_span(p.self, KIB, 16);

	fill(ep_span(p.peer, 0, room.length), 1);
	post_recv(p.self, room, 1);
	perform(p.peer, IBV_WR_SEND, ep_span(p.peer, 0, room.length));
	assert_ok(change_range(p, p.self->buffer + LENGTH, LENGTH));
	expect_success(p.self, 1);
	expect_guarded(room, 1);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(access_is_taken_and_given),    TEST(read_only_region_becomes_writable),
		TEST(translation_moves_the_region), TEST(region_follows_its_pd),
		TEST(everything_changes_at_once),   TEST(failure_leaves_the_region_working),
		TEST(bound_window_prevents_it),	    TEST(unpolled_send_is_not_lost),
	};

	return RUN_TESTS(tests);
}
