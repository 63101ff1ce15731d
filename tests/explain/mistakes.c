// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * mistakes COUNT [wait]
 *
 * Has a verb refused, and sends COUNT datagrams with wrong Q_Keys to a peer that makes no further
 * call. With "wait" it then prints its pid, and sleeps until its input ends.
 */
#include <stdio.h>
#include <unistd.h>

#include "tests/support/harness.h"

int main(int argc, char **argv)
{
	struct pair pair = connected_pair(.type = IBV_QPT_UD);
	long count = argc > 1 ? strtol(argv[1], NULL, 10) : 1;

	assert_int_equal(ibv_destroy_cq(pair.self->cq), EBUSY);
	assert_int_equal(try_post(pair.self, IBV_WR_RDMA_READ), EINVAL);
	for (long qkey = 1; qkey <= count; qkey++)
		perform(pair.self, IBV_WR_SEND, .qkey = qkey);
	if (argc > 2) {
		printf("%d\n", getpid());
		fflush(stdout);
		while (getchar() != EOF)
			;
	}
	ep_close_all();
	return 0;
}
