// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Stands for the reader's program. */
#include "tests/support/harness.h"

static void transfers(void **state)
{
	struct pair p = connected_pair();

	transfer(p.self, IBV_WR_RDMA_WRITE, ep_span(p.self, 0, KIB), ep_span(p.peer, 0, KIB));
	expect_delivery(p.self, p.peer);
}

int main(void)
{
	const struct CMUnitTest tests[] = { TEST(transfers) };

	return RUN_TESTS(tests);
}
