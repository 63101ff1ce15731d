// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Built with ThreadSanitizer, whose runtime calls into the preload library as it starts. */
#include <pthread.h>

#include "tests/support/harness.h"

static void *write_and_read(void *arg)
{
	const struct pair *pair = arg;
	struct span local = ep_span(pair->self, 0, 32 * KIB);
	struct span remote = ep_span(pair->peer, 0, 32 * KIB);

	transfer(pair->self, IBV_WR_RDMA_WRITE, local, remote);
	transfer(pair->self, IBV_WR_RDMA_READ, local, remote);
	return NULL;
}

static void data_arrives(void **state)
{
	struct pair pair = connected_pair(.type = IBV_QPT_RC);
	pthread_t thread;

	assert_ok(pthread_create(&thread, NULL, write_and_read, &pair));
	assert_ok(pthread_join(thread, NULL));
	expect_delivery(pair.peer, pair.self);
}

int main(void)
{
	const struct CMUnitTest tests[] = { TEST(data_arrives) };

	return RUN_TESTS(tests);
}
