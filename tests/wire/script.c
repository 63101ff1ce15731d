// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The traffic whose packets test_capture.py expects. The argument, if there is one, is the index of
 * the GID to put in a GRH.
 */
#include <fcntl.h>
#include <sys/mman.h>

#include "tests/support/harness.h"

#define IMMEDIATE 0x11223344
#define REMOTE_OFFSET 0x40

static int gid_index = -1;

static struct ibv_qp_attr attr_for(struct endpoint *from, struct endpoint *to)
{
	struct ibv_qp_attr attr = link_attr(from, to);
	struct ibv_global_route *grh = &attr.ah_attr.grh;

	attr.path_mtu = IBV_MTU_1024;
	attr.sq_psn = attr.rq_psn = 0xfffffe;
	attr.rnr_retry = 1;
	attr.ah_attr.sl = 3;
	if (gid_index >= 0) {
		attr.ah_attr.is_global = true;
		*grh = (struct ibv_global_route){ .sgid_index = gid_index,
						  .hop_limit = 64,
						  .traffic_class = 0x20 };
		assert_ok(ibv_query_gid(to->context, PORT, gid_index, &grh->dgid));
	}
	return attr;
}

static struct pair join(struct endpoint *self, struct endpoint *peer)
{
	ep_bring_up(self, attr_for(self, peer), IBV_QPS_RTS);
	ep_bring_up(peer, attr_for(peer, self), IBV_QPS_RTS);
	memset(self->buffer, 'x', self->config.size);
	return (struct pair){ self, peer };
}

static struct pair pair_of(enum ibv_qp_type type)
{
	return join(ep_open(.type = type), ep_open(.type = type));
}

static void run(struct pair pair, enum ibv_wr_opcode opcode, uint32_t length, unsigned int flags)
{
	bool takes_receive = opcode == IBV_WR_SEND || opcode == IBV_WR_SEND_WITH_IMM ||
			     opcode == IBV_WR_RDMA_WRITE_WITH_IMM;

	if (takes_receive)
		post_recv(pair.peer, ep_span(pair.peer, 8 * KIB, 8 * KIB), 0);
	perform(pair.self, opcode, ep_span(pair.self, 0, length),
		ep_span(pair.peer, REMOTE_OFFSET, length), .flags = flags, .imm = IMMEDIATE,
		.compare_add = 7, .swap = 9, .srqn = pair.peer->info.srqn);
	if (takes_receive)
		expect_success(pair.peer, 0);
}

static void rc(void **state)
{
	struct pair pair = pair_of(IBV_QPT_RC);

	run(pair, IBV_WR_SEND, 2501, IBV_SEND_SOLICITED);
	run(pair, IBV_WR_SEND_WITH_IMM, 100, 0);
	run(pair, IBV_WR_RDMA_WRITE, 3000, 0);
	run(pair, IBV_WR_RDMA_WRITE_WITH_IMM, 1026, 0);
	run(pair, IBV_WR_RDMA_WRITE, 0, 0);
	run(pair, IBV_WR_RDMA_READ, 2500, 0);
	run(pair, IBV_WR_RDMA_READ, 16, 0);
	store_word(ep_span(pair.peer, REMOTE_OFFSET, 8), 0);
	run(pair, IBV_WR_ATOMIC_FETCH_AND_ADD, 8, 0);
	run(pair, IBV_WR_ATOMIC_CMP_AND_SWP, 8, 0);
}

static void invalidation(void **state)
{
	struct pair pair = join(ep_open(), ep_open(.window = IBV_MW_TYPE_2));
	struct span window =
		bind_window(pair.peer, ep_span(pair.peer, 0, 64), IBV_ACCESS_REMOTE_READ);

	post_recv(pair.peer, ep_span(pair.peer, KIB, KIB), 0);
	perform(pair.self, IBV_WR_SEND_WITH_INV, ep_span(pair.self, 0, 64), window);
}

static void naks(void **state)
{
	struct pair pair = pair_of(IBV_QPT_RC);
	struct span remote;

	perform_expecting(pair.self, IBV_WC_RNR_RETRY_EXC_ERR, IBV_WR_SEND,
			  ep_span(pair.self, 0, 64));
	pair = pair_of(IBV_QPT_RC);
	remote = ep_span(pair.peer, 0, 64);
	remote.rkey = JUNK_KEY;
	perform_expecting(pair.self, IBV_WC_REM_ACCESS_ERR, IBV_WR_RDMA_WRITE,
			  ep_span(pair.self, 0, 64), remote);
	pair = pair_of(IBV_QPT_RC);
	post_recv(pair.peer, ep_span(pair.peer, 0, 32), 0);
	perform_expecting(pair.self, IBV_WC_REM_INV_REQ_ERR, IBV_WR_SEND,
			  ep_span(pair.self, 0, 64));
}

static void uc(void **state)
{
	struct pair pair = pair_of(IBV_QPT_UC);

	run(pair, IBV_WR_RDMA_WRITE, 1100, 0);
	run(pair, IBV_WR_SEND, 64, 0);
}

static void ud(void **state)
{
	struct pair pair = pair_of(IBV_QPT_UD);

	run(pair, IBV_WR_SEND, 4096, 0);
	run(pair, IBV_WR_SEND_WITH_IMM, 65, 0);
}

static void xrc(void **state)
{
	int domain = memfd_create("domain", MFD_CLOEXEC);

	run(join(ep_open(.type = IBV_QPT_XRC_SEND),
		 ep_open(.type = IBV_QPT_XRC_RECV, .srq_depth = 4, .xrc_file = domain)),
	    IBV_WR_SEND, 64, 0);
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		TEST(rc), TEST(invalidation), TEST(naks), TEST(uc), TEST(ud), TEST(xrc),
	};

	if (argc > 1)
		gid_index = (int)strtol(argv[1], NULL, 10);
	return RUN_TESTS(tests);
}
