// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Leaves QPs waiting for each kind of thing, prints their numbers, and waits for a line. Then it
 * WRITEs 100 times 8 KiB, READs 4 KiB, says so, and waits for the end of its input.
 */
#include <stdio.h>
#include <sys/prctl.h>

#include "tests/support/harness.h"

#define NO_SUCH_QP 0xabcdef

static struct pair local_pair(void)
{
	struct pair p = { ep_open(), ep_open() };

	ep_connect(p.self, p.peer);
	return p;
}

static struct endpoint *sending_to_nobody(void)
{
	struct endpoint *ep = ep_open();
	struct ibv_qp_attr attr = link_attr(ep, ep);

	attr.dest_qp_num = NO_SUCH_QP;
	attr.timeout = 0;
	ep_bring_up(ep, attr, IBV_QPS_RTS);
	post(ep, IBV_WR_SEND, ep_span(ep, 0, 8));
	return ep;
}

static void wait_for_line(void)
{
	int byte;

	fflush(stdout);
	while ((byte = getchar()) != EOF && byte != '\n')
		continue;
}

int main(int argc, char **argv)
{
	struct pair starved = local_pair(), idle = local_pair(), failed = local_pair();
	struct endpoint *lost = sending_to_nobody(), *unconnected = ep_open();
	struct span forbidden = ep_span(failed.peer, 0, 8);

	if (argc > 1)
		assert_ok(prctl(PR_SET_NAME, argv[1]));
	for (int i = 0; i < 3; i++)
		post(starved.self, IBV_WR_SEND, ep_span(starved.self, 0, 8));
	for (int i = 0; i < 5; i++)
		post_recv(idle.peer, ep_span(idle.peer, 0, 8), i);
	for (int i = 0; i < 2; i++)
		perform(idle.self, IBV_WR_SEND, ep_span(idle.self, 0, 8));
	forbidden.rkey = JUNK_KEY;
	perform_expecting(failed.self, IBV_WC_REM_ACCESS_ERR, IBV_WR_RDMA_WRITE,
			  ep_span(failed.self, 0, 8), forbidden);
	printf("%u %u %u %u %u %u\n", starved.self->info.qpn, starved.peer->info.qpn,
	       idle.peer->info.qpn, lost->info.qpn, unconnected->info.qpn, failed.self->info.qpn);
	wait_for_line();

	for (int i = 0; i < 100; i++)
		transfer(idle.self, IBV_WR_RDMA_WRITE, ep_span(idle.self, 0, 8 * KIB),
			 ep_span(idle.peer, 0, 8 * KIB));
	transfer(idle.self, IBV_WR_RDMA_READ, ep_span(idle.self, 0, 4 * KIB),
		 ep_span(idle.peer, 0, 4 * KIB));
	puts("done");
	wait_for_line();
	ep_close_all();
	return 0;
}
