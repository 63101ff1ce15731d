// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * A simple WRITE, READ, SEND or atomic takes the provider's fast path, and so is never written to
 * the send queue. Requests of two pieces are, so the test marks each entry with one, and sees that
 * the marks stay.
 */
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include "tests/support/harness.h"

#define DEPTH 4
#define ROUNDS 8
#define LONGEST (4 * KIB)

/* The parameter of a test is an opcode with some of these. */
enum {
	OPCODE = 0xff,
	BY_BUILDERS = 1 << 8,
	INLINE = 1 << 9,
	LIST = 1 << 10,
	STAGED = 1 << 11, /* the receives' region allows no one-sided access */
	TO_SRQ = 1 << 12,
	ON_UC = 1 << 13,
	ON_XRC = 1 << 14,
	IN_PIECES = 1 << 15,
};

/* An address that a request has left in its entry of the send queue. */
struct mark {
	uint64_t value;
	const void *place;
};

static const void *find_in_mapping(uint8_t *start, const uint8_t *end, bool is_device,
				   uint64_t word)
{
	const size_t size = getpagesize();
	const void *place = NULL;
	unsigned char resident;

	/* A mapping may reach past the end of its file. mincore() does not see a device's pages. */
	for (uint8_t *page = start; page < end && !place; page += size)
		if (is_device || (!mincore(page, size, &resident) && (resident & 1)))
			place = memmem(page, size, &word, sizeof(word));
	return place;
}

static const void *find_in_shared_memory(uint64_t word)
{
	FILE *maps = created(fopen("/proc/self/maps", "r"));
	const void *place = NULL;
	char *line = NULL;
	size_t size = 0;

	while (!place && getline(&line, &size, maps) > 0) {
		char *rest;
		const uintptr_t start = strtoull(line, &rest, 16);
		const uintptr_t end = strtoull(rest + 1, &rest, 16);

		if (!strncmp(rest, " rw-s", 5))
			place = find_in_mapping((uint8_t *)start, (uint8_t *)end,
						strstr(rest, " /dev/infiniband/"), word);
	}
	free(line);
	fclose(maps);
	return place;
}

static struct mark mark_next_entry(struct pair p)
{
	static uint32_t offset = LONGEST;
	struct ibv_sge sges[] = { span_sge(ep_span(p.self, ++offset, 1)),
				  span_sge(ep_span(p.self, 0, LONGEST)) };
	struct ibv_send_wr wr = { .sg_list = sges,
				  .num_sge = 2,
				  .opcode = IBV_WR_RDMA_WRITE,
				  .send_flags = IBV_SEND_SIGNALED,
				  .wr.rdma = { p.peer->info.addr, p.peer->info.rkey },
				  .qp_type.xrc.remote_srqn = p.peer->info.srqn },
			   *bad;
	struct mark mark = { sges[0].addr, NULL };

	assert_ok(ibv_post_send(p.self->qp, &wr, &bad));
	expect_success(p.self, 0);
	mark.place = find_in_shared_memory(mark.value);
	require(mark.place, "%s", "a long request of two pieces is in no shared memory");
	return mark;
}

static void build(struct ibv_qp_ex *qp, const struct ibv_send_wr *wr)
{
	const struct ibv_sge *sge = wr->sg_list;

	qp->wr_id = wr->wr_id;
	qp->wr_flags = IBV_SEND_SIGNALED;
	if (wr->opcode == IBV_WR_SEND)
		ibv_wr_send(qp);
	else if (wr->opcode == IBV_WR_RDMA_WRITE)
		ibv_wr_rdma_write(qp, wr->wr.rdma.rkey, wr->wr.rdma.remote_addr);
	else
		ibv_wr_rdma_read(qp, wr->wr.rdma.rkey, wr->wr.rdma.remote_addr);
	if (qp->qp_base.qp_type == IBV_QPT_XRC_SEND)
		ibv_wr_set_xrc_srqn(qp, wr->qp_type.xrc.remote_srqn);
	if (wr->send_flags & IBV_SEND_INLINE)
		ibv_wr_set_inline_data(qp, (void *)(uintptr_t)sge->addr, sge->length);
	else
		ibv_wr_set_sge(qp, sge->lkey, sge->addr, sge->length);
}

static void post_by_builders(struct endpoint *ep, const struct ibv_send_wr *wr)
{
	struct ibv_qp_ex *qp = ibv_qp_to_qp_ex(ep->qp);

	ibv_wr_start(qp);
	for (; wr; wr = wr->next)
		build(qp, wr);
	assert_ok(ibv_wr_complete(qp));
}

static void move_data(struct pair p, unsigned int how, struct span local, struct span remote)
{
	const struct request request = { how & OPCODE, local, remote,
					 .flags = how & INLINE ? IBV_SEND_INLINE : 0,
					 .srqn = p.peer->info.srqn };
	const bool reads = request.opcode >= IBV_WR_RDMA_READ,
		   sends = !reads && request.opcode != IBV_WR_RDMA_WRITE;
	const int count = how & LIST ? 2 : 1;
	const uint32_t seed = fresh_seed();
	struct ibv_send_wr wrs[2], *bad;
	struct ibv_sge sges[2];

	fill(reads ? remote : local, seed);
	for (int i = 0; i < count; i++) {
		wrs[i] = build_send_wr(p.self, &request, sges);
		if (how & IN_PIECES) {
			sges[0].length /= 2;
			sges[1] = span_sge(
				subspan(local, sges[0].length, local.length - sges[0].length));
			wrs[i].num_sge = 2;
		}
		wrs[i].next = i + 1 < count ? &wrs[i + 1] : NULL;
		if (sends)
			post_recv(p.peer, subspan(remote, (int64_t)i * LONGEST, remote.length), 0);
	}
	if (how & BY_BUILDERS)
		post_by_builders(p.self, wrs);
	else
		assert_ok(ibv_post_send(p.self->qp, wrs, &bad));
	for (int i = 0; i < count; i++) {
		expect_success(p.self, 0);
		if (sends)
			expect_success(p.peer, 0);
	}
	expect_pattern(reads ? local : remote, seed);
}

static void expect_queue_unused(struct pair p, unsigned int how, struct span remote)
{
	struct mark marks[DEPTH];

	/* The first request connects to the peer, and maps its key. */
	move_data(p, how, ep_span(p.self, 0, remote.length), remote);
	assert_in_range(p.self->info.cap.max_send_wr, DEPTH, ROUNDS);
	for (EACH(mark, marks))
		*mark = mark_next_entry(p);
	for (int i = 1; i <= ROUNDS; i++)
		move_data(p, how, ep_span(p.self, i, remote.length), remote);
	for (EACH(mark, marks))
		require(!memcmp(mark->place, &mark->value, sizeof(mark->value)),
			"%u bytes went through the send queue", remote.length);
}

static void bypasses_the_queue(void **state)
{
	const unsigned int how = TEST_PARAMETER(state);
	const struct ep_config config = {
		.type = how & ON_XRC ? IBV_QPT_XRC_SEND :
			how & ON_UC  ? IBV_QPT_UC :
				       IBV_QPT_RC,
		.depth = DEPTH,
		.max_sge = 2,
		.max_inline = 60,
		.srq_depth = how & TO_SRQ ? DEPTH : 0,
		.send_ops = how & BY_BUILDERS ? IBV_QP_EX_WITH_SEND | IBV_QP_EX_WITH_RDMA_WRITE |
							IBV_QP_EX_WITH_RDMA_READ :
						0,
	};
	const uint32_t lengths[] = { 1, 32, 33,
				     how & INLINE    ? 60 :
				     how & IN_PIECES ? 512 :
						       LONGEST };
	struct pair p = { ep_open_config(config),
			  how & ON_XRC ? ep_open(.type = IBV_QPT_XRC_RECV, .srq_depth = DEPTH,
						 .xrc_file = -1) :
					 ep_open_config(config) };
	const size_t size = 2 * LONGEST;
	void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	struct ibv_mr *mr = created(ibv_reg_mr(
		p.peer->pd, memory, size, how & STAGED ? IBV_ACCESS_LOCAL_WRITE : FULL_ACCESS));

	ep_connect(p.self, p.peer);
	for (EACH(length, lengths))
		expect_queue_unused(
			p, how, mr_span(mr, 0, (how & OPCODE) > IBV_WR_RDMA_READ ? 8 : *length));
	assert_ok(ibv_dereg_mr(mr));
	assert_ok(munmap(memory, size));
}

#define BYPASS(how) TEST_WITH(bypasses_the_queue, how)
#define BYPASS_IN_EACH_WAY(how)                                         \
	BYPASS(how), BYPASS((how) | LIST), BYPASS((how) | BY_BUILDERS), \
		BYPASS((how) | BY_BUILDERS | LIST)

int main(void)
{
	const struct CMUnitTest on_any_memory[] = {
		BYPASS_IN_EACH_WAY(IBV_WR_SEND | STAGED),
		BYPASS_IN_EACH_WAY(IBV_WR_SEND | STAGED | INLINE),
		BYPASS(IBV_WR_SEND_WITH_IMM | STAGED),
		BYPASS(IBV_WR_SEND | STAGED | IN_PIECES),
		BYPASS(IBV_WR_SEND | STAGED | INLINE | IN_PIECES),
		BYPASS(IBV_WR_SEND | STAGED | TO_SRQ),
		BYPASS(IBV_WR_SEND | STAGED | ON_UC),
		BYPASS_IN_EACH_WAY(IBV_WR_SEND | STAGED | ON_XRC),
	};
	const struct CMUnitTest on_mapped_memory[] = {
		BYPASS_IN_EACH_WAY(IBV_WR_RDMA_WRITE),
		BYPASS_IN_EACH_WAY(IBV_WR_RDMA_WRITE | INLINE),
		BYPASS_IN_EACH_WAY(IBV_WR_RDMA_READ),
		BYPASS_IN_EACH_WAY(IBV_WR_SEND),
		BYPASS(IBV_WR_RDMA_WRITE_WITH_IMM),
		BYPASS(IBV_WR_RDMA_WRITE | IN_PIECES),
		BYPASS(IBV_WR_RDMA_WRITE | INLINE | IN_PIECES),
		BYPASS(IBV_WR_RDMA_WRITE_WITH_IMM | IN_PIECES),
		BYPASS(IBV_WR_ATOMIC_FETCH_AND_ADD),
		BYPASS(IBV_WR_ATOMIC_CMP_AND_SWP),
		BYPASS(IBV_WR_RDMA_WRITE | ON_UC),
		BYPASS(IBV_WR_RDMA_WRITE | ON_XRC),
		BYPASS(IBV_WR_RDMA_READ | ON_XRC),
		BYPASS(IBV_WR_SEND | ON_XRC),
		BYPASS(IBV_WR_ATOMIC_FETCH_AND_ADD | ON_XRC),
	};
	const bool copies = !strcmp(getenv("SOFTHCA_MEMORY") ?: "", "copy");

	return RUN_TESTS(on_any_memory) | (copies ? 0 : RUN_TESTS(on_mapped_memory));
}
