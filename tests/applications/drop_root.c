// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* A server that starts as root and gives it up. */
#include <grp.h>
#include <unistd.h>

#include "tests/support/harness.h"

#define NOBODY 65534

static void drop_root(struct endpoint *ep, void *arg)
{
	assert_int_equal(geteuid(), 0);
	assert_ok(setgroups(0, NULL));
	assert_ok(setresgid(NOBODY, NOBODY, NOBODY));
	assert_ok(setresuid(NOBODY, NOBODY, NOBODY));
	assert_int_equal(setuid(0), -1);
}

static void exchange(struct endpoint *ep, struct span local, struct span remote)
{
	transfer(ep, IBV_WR_RDMA_WRITE, local, remote);
	transfer(ep, IBV_WR_RDMA_READ, local, remote);
}

static void use_every_way(struct pair pair)
{
	uint32_t size = pair.self->config.size;
	struct span ours = ep_span(pair.self, 0, size);
	struct span theirs = ep_span(pair.peer, 0, size);
	void *late = created(malloc(size));
	struct ibv_mr *mr = created(ibv_reg_mr(pair.self->pd, late, size, FULL_ACCESS));

	exchange(pair.self, ours, theirs);
	exchange(pair.peer, theirs, ours);
	exchange(pair.peer, theirs, mr_span(mr, 0, size));
	expect_delivery(pair.self, pair.peer);
	expect_delivery(pair.peer, pair.self);
	assert_ok(ibv_dereg_mr(mr));
	free(late);
}

static void drops_before_opening(void **state)
{
	drop_root(NULL, NULL);
	use_every_way(connected_pair(.size = MIB));
}

static void drops_after_opening(void **state)
{
	struct pair pair = connected_pair(.size = MIB);

	drop_root(NULL, NULL);
	use_every_way(pair);

	ep_call(pair.peer, drop_root, NULL, 0);
	ep_renew_qp(pair.self);
	ep_renew_qp(pair.peer);
	ep_connect(pair.self, pair.peer);
	use_every_way(pair);
}

/* There is no way back to root, so a process can run only one: TEST_FILTER chooses it. */
int main(void)
{
	const struct CMUnitTest tests[] = { TEST(drops_before_opening), TEST(drops_after_opening) };

	return RUN_TESTS(tests);
}
