// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Scatter/gather lists and inline data. */
#include "tests/support/harness.h"

#define MAX_SGE 30
#define MAX_INLINE 512
#define BUFFER_SIZE (512 * KIB)

/* A message in pieces, and room for the same message in one piece. */
struct list {
	struct ibv_sge sge[MAX_SGE];
	int count;
	struct span whole;
};

static const struct shape {
	int count;
	uint32_t scale;
} shapes[] = { { 3, 1 }, { MAX_SGE, 1 }, { MAX_SGE, 3 }, { MAX_SGE, 25 }, { MAX_SGE, 1001 } };

/* Unequal pieces, some of them empty, at falling addresses with guards between them. */
static struct list make_list(struct endpoint *ep, const struct shape *shape)
{
	struct list list = { .count = shape->count, .whole = ep_span(ep, GUARD_SIZE, 0) };
	uint32_t offset = BUFFER_SIZE;

	fill(ep_span(ep, 0, BUFFER_SIZE), BLANK);
	for (int i = 0; i < list.count; i++) {
		uint32_t length = i * 7 % 11 * shape->scale;

		offset -= length + GUARD_SIZE;
		list.sge[i] = span_sge(ep_span(ep, offset, length));
		list.whole.length += length;
	}
	return list;
}

static void fill_pieces(const struct list *list, uint32_t seed)
{
	const char *next = (char *)(uintptr_t)list->whole.addr;

	fill(list->whole, seed);
	for (const struct ibv_sge *sge = list->sge; sge < list->sge + list->count; sge++) {
		memcpy((void *)(uintptr_t)sge->addr, next, sge->length);
		next += sge->length;
	}
}

/* Joins the pieces and blanks them, after which all the rest of the buffer must be blank. */
static void expect_pieces(const struct list *list, uint32_t seed)
{
	char *next = (char *)(uintptr_t)list->whole.addr;

	for (const struct ibv_sge *sge = list->sge; sge < list->sge + list->count; sge++) {
		next = mempcpy(next, (void *)(uintptr_t)sge->addr, sge->length);
		memset((void *)(uintptr_t)sge->addr, BLANK_BYTE, sge->length);
	}
	expect_pattern(list->whole, seed);
	expect_pattern(ep_span(list->whole.owner, BUFFER_SIZE / 2, BUFFER_SIZE / 2), BLANK);
}

static int post_list(struct endpoint *ep, struct request request, struct ibv_sge *sge, int count)
{
	struct ibv_sge unused;
	struct ibv_send_wr wr = build_send_wr(ep, &request, &unused), *bad;

	wr.sg_list = sge;
	wr.num_sge = count;
	return ibv_post_send(ep->qp, &wr, &bad);
}

static struct pair list_pair(enum ibv_qp_type type)
{
	return connected_pair(.type = type, .size = BUFFER_SIZE, .max_sge = MAX_SGE,
			      .max_inline = MAX_INLINE);
}

static bool fits(const struct endpoint *ep, const struct list *list)
{
	return ep->config.type != IBV_QPT_UD || list->whole.length <= MTU;
}

static void send_pieces(struct pair p, struct list *list, unsigned int flags)
{
	const uint32_t seed = fresh_seed(), header = payload_offset(p.peer);
	const uint32_t length = list->whole.length;

	fill_pieces(list, seed);
	post_recv(p.peer, ep_span(p.peer, 0, BUFFER_SIZE), 1);
	assert_ok(post_list(p.self, (struct request){ IBV_WR_SEND, .flags = flags }, list->sge,
			    list->count));
	expect_success(p.self, 0);
	assert_int_equal(expect_success(p.peer, 1).byte_len, header + length);
	expect_pattern(ep_span(p.peer, header, length), seed);
}

static void send_gathers(void **state)
{
	struct pair p = list_pair(TEST_PARAMETER(state));

	for (EACH(shape, shapes)) {
		struct list list = make_list(p.self, shape);

		if (fits(p.self, &list))
			send_pieces(p, &list, 0);
		if (list.whole.length <= MAX_INLINE)
			send_pieces(p, &list, IBV_SEND_INLINE);
	}
}

static void write_gathers_and_read_scatters(void **state)
{
	struct pair p = list_pair(IBV_QPT_RC);

	for (EACH(shape, shapes)) {
		struct list list = make_list(p.self, shape);
		struct request request = { .opcode = IBV_WR_RDMA_WRITE,
					   .remote = ep_span(p.peer, 101, list.whole.length) };

		fill_pieces(&list, 1);
		assert_ok(post_list(p.self, request, list.sge, list.count));
		expect_success(p.self, 0);
		expect_guarded(request.remote, 1);

		fill(request.remote, 2);
		request.opcode = IBV_WR_RDMA_READ;
		assert_ok(post_list(p.self, request, list.sge, list.count));
		assert_int_equal(expect_success(p.self, 0).byte_len, list.whole.length);
		expect_pieces(&list, 2);
	}
}

static void receive_scatters(void **state)
{
	struct pair p = list_pair(TEST_PARAMETER(state));

	for (EACH(shape, shapes)) {
		struct list list = make_list(p.self, shape);
		struct ibv_recv_wr wr = { .sg_list = list.sge, .num_sge = list.count }, *bad;
		struct span message = ep_span(p.peer, 0, list.whole.length);
		const uint32_t seed = fresh_seed();

		if (!fits(p.self, &list))
			continue;
		/* The first piece is empty, so a datagram's header can have it. */
		list.sge[0] = span_sge(ep_span(p.self, 0, payload_offset(p.self)));
		assert_ok(ibv_post_recv(p.self->qp, &wr, &bad));
		list.sge[0].length = 0;
		fill(message, seed);
		perform(p.peer, IBV_WR_SEND, message);
		expect_success(p.self, 0);
		expect_pieces(&list, seed);
	}
}

static void pieces_have_keys_of_their_own(void **state)
{
	struct pair p = list_pair(IBV_QPT_RC);
	const struct shape shape = { MAX_SGE, 25 };
	struct list list = make_list(p.self, &shape);
	struct ibv_mr *regions[MAX_SGE];

	for (int i = 0; i < MAX_SGE; i++) {
		regions[i] = created(ibv_reg_mr(p.self->pd, (void *)(uintptr_t)list.sge[i].addr,
						list.sge[i].length ?: 1, 0));
		list.sge[i].lkey = regions[i]->lkey;
	}
	send_pieces(p, &list, 0);

	list.sge[MAX_SGE - 1].lkey = list.sge[1].lkey;
	post_recv(p.peer, ep_span(p.peer, 0, BUFFER_SIZE), 1);
	assert_ok(post_list(p.self, (struct request){ .opcode = IBV_WR_SEND }, list.sge, MAX_SGE));
	expect_completion(p.self, 0, IBV_WC_LOC_PROT_ERR);
	for (EACH(region, regions))
		assert_ok(ibv_dereg_mr(*region));
}

/* Posts from unregistered memory with a junk key, and wipes it as soon as the post returns. */
static void post_inline(struct endpoint *ep, enum ibv_wr_opcode opcode, struct span remote,
			uint32_t seed)
{
	char bytes[MAX_INLINE];
	struct span local = { .addr = (uintptr_t)bytes, .length = remote.length, .lkey = JUNK_KEY };

	fill(local, seed);
	post(ep, opcode, local, remote, .flags = IBV_SEND_INLINE);
	fill(local, BLANK);
}

static void inline_data_needs_no_key(void **state)
{
	struct pair p = list_pair(TEST_PARAMETER(state));
	const uint32_t header = payload_offset(p.peer);

	for (uint32_t length = 0; length <= MAX_INLINE; length++) {
		struct span message = ep_span(p.peer, 128 + header, length);

		post_recv(p.peer, ep_span(p.peer, 128, KIB), 1);
		post_inline(p.self, IBV_WR_SEND, message, length + 1);
		expect_success(p.self, 0);
		assert_int_equal(expect_success(p.peer, 1).byte_len, header + length);
		expect_guarded(message, length + 1);
	}
}

static void inline_data_survives_a_wait(void **state)
{
	struct pair p = list_pair(IBV_QPT_RC);
	struct span sent = ep_span(p.peer, KIB, MAX_INLINE), written = ep_span(p.peer, 2 * KIB, 99);

	post_inline(p.self, IBV_WR_SEND, sent, 1);
	post_inline(p.self, IBV_WR_RDMA_WRITE, written, 2);
	expect_no_completion(p.self);
	post_recv(p.peer, sent, 1);
	expect_success(p.self, 0);
	expect_success(p.self, 0);
	expect_success(p.peer, 1);
	expect_guarded(sent, 1);
	expect_guarded(written, 2);
}

static void too_much_inline_data_is_refused(void **state)
{
	struct pair p = connected_pair(.max_sge = 2, .max_inline = 64);
	const struct request request = { IBV_WR_SEND, .flags = IBV_SEND_INLINE };
	const uint32_t limit = p.self->info.cap.max_inline_data;
	const uint32_t lengths[][2] = {
		{ limit + 1, 0 }, { limit, 1 }, { 2, UINT32_MAX }, { 1U << 31, 1U << 31 }
	};

	for (EACH(length, lengths)) {
		struct ibv_sge sge[] = { span_sge(ep_span(p.self, 0, (*length)[0])),
					 span_sge(ep_span(p.self, 0, (*length)[1])) };

		assert_int_equal(post_list(p.self, request, sge, 2), EINVAL);
	}
	post_recv(p.peer, ep_span(p.peer, 0, KIB), 1);
	perform(p.self, IBV_WR_SEND, ep_span(p.self, 0, limit), .flags = IBV_SEND_INLINE);
	assert_int_equal(expect_success(p.peer, 1).byte_len, limit);
}

static void too_many_pieces_are_refused(void **state)
{
	struct pair p = connected_pair(.max_sge = 2);
	struct ibv_sge sge[MAX_SGE + 1];
	struct ibv_recv_wr wr = { .sg_list = sge, .num_sge = p.self->info.cap.max_recv_sge + 1 };
	const struct request request = { .opcode = IBV_WR_SEND };
	struct ibv_recv_wr *bad;

	for (EACH(piece, sge))
		*piece = span_sge(ep_span(p.self, 0, 1));
	assert_int_equal(ibv_post_recv(p.self->qp, &wr, &bad), EINVAL);
	assert_int_equal(post_list(p.self, request, sge, p.self->info.cap.max_send_sge + 1),
			 EINVAL);
	assert_int_equal(post_list(p.self, request, sge, -1), EINVAL);
	expect_delivery(p.self, p.peer);
	expect_delivery(p.peer, p.self);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST_EACH_TYPE(send_gathers),
		TEST(write_gathers_and_read_scatters),
		TEST_EACH_TYPE(receive_scatters),
		TEST(pieces_have_keys_of_their_own),
		TEST_EACH_TYPE(inline_data_needs_no_key),
		TEST(inline_data_survives_a_wait),
		TEST(too_much_inline_data_is_refused),
		TEST(too_many_pieces_are_refused),
	};

	return RUN_TESTS(tests);
}
