// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The lines of the verbs, and those that only the hosted driver has. */
#include <unistd.h>

#include "tests/cm/fixture.h"
#include "tests/explain/transcript.h"

/* librdmacm keeps its devices open, so these tests come last. */
static void refused_cm_calls(void **state)
{
	struct rdma_cm_id *first = new_id(RDMA_PS_TCP), *second = new_id(RDMA_PS_TCP);
	struct rdma_conn_param param = { .private_data = pattern, .private_data_len = 57 };

	expect_refusal(
		try_bind(first, "192.0.2.77", 5000),
		"rdma_bind_addr failed with EADDRNOTAVAIL: this node does not have the address of 192.0.2.77:5000");
	assert_ok(try_bind(first, "127.0.0.1", 5000));
	expect_refusal(try_bind(second, "127.0.0.1", 5000),
		       "rdma_bind_addr failed with *: process %d has an id bound to 127.0.0.1:5000",
		       getpid());
	expect_refusal(try_bind(first, "127.0.0.1", 5001),
		       "rdma_bind_addr failed with EINVAL: the id is bound, and must be new");

	resolve(address_of("127.0.0.1", 5002), RDMA_PS_TCP);
	expect_refusal(rdma_listen(side.id, 1),
		       "rdma_listen failed with EINVAL: the id has resolved its route, *");
	expect_refusal(
		rdma_connect(side.id, &param),
		"rdma_connect failed with EINVAL: private_data_len is 57, and the message has room for 56");
	param.private_data_len = 0;
	assert_ok(rdma_connect(side.id, &param));
	expect(HERE, RDMA_CM_EVENT_REJECTED);
	expect_line(
		NULL,
		"RDMA_CM_EVENT_REJECTED for 127.0.0.1:5002, with status 8: nobody listens on that port");
}

int main(int argc, char **argv)
{
	const struct CMUnitTest cm[] = { LINE_TEST(refused_cm_calls) };
	int failed;

	start_transcript(argv);
	failed = run_refusal_tests();
	failed |= run_failure_tests();
	return RUN_TESTS(cm) | failed;
}
