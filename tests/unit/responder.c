// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The responder, when the driver and a reader take turns at one connected QP. */
#include "tests/support/check.h"
#include "transport/exec/mw.h"
#include "transport/queue/cq_consumer.h"
#include "transport/queue/rq_poster.h"

#define RECEIVES 3
#define KEY 1

static u8 buffer[2 * SHCA_MAX_MTU];
static const struct shca_region region = {
	.key = KEY,
	.access = SHCA_ACCESS_LOCAL_WRITE,
	.length = sizeof(buffer),
	.mapping_length = sizeof(buffer),
	.mapping = buffer,
};

const struct shca_region *shca_env_remote_region(void *keys, u32 key, bool one_sided)
{
	return &region;
}

bool shca_env_may_stage(const struct shca_region *unused)
{
	return false;
}

static enum shca_verdict deliver(const struct shca_responder *responder,
				 struct shca_delivery *delivery, u32 length, u32 message_length)
{

	static const struct shca_path path;
	static u8 source[sizeof(buffer)];
	const struct shca_span span = shca_plain_span(source, message_length);
	const struct shca_chunk chunk = {
		.opcode = SHCA_OP_SEND,
		.length = length,
		.message_length = message_length,
		.first = true,
		.last = length == message_length,
		.path = &path,
		.spans = &span,
	};

	return shca_execute(responder, delivery, &chunk);
}

static void an_abandoned_message_is_not_flushed_after_its_receive_was_used(void **state)
{
	const struct shca_rq_layout rq_layout = { .size = 8, .stride = SHCA_LINE, .max_sge = 1 };
	const struct shca_cq_layout cq_layout = { .size = 32, .capacity = 16 };
	struct shca_delivery driver = { .producer.owner = SHCA_OWNER_DRIVER,
					.taker = SHCA_TAKER_DRIVER };
	struct shca_delivery reader = { .taker = SHCA_TAKER_READER };
	const struct shca_sge sge = { .length = sizeof(buffer), .lkey = KEY };
	__u32 psn = 0;
	struct shca_responder responder = { .expected_psn = &psn, .type = SHCA_QPT_UC };
	void *rq_memory = created(calloc(1, shca_rq_bytes(&rq_layout)));
	void *cq_memory = created(calloc(1, shca_cq_bytes(&cq_layout)));
	struct shca_rq_poster poster;
	struct shca_cq_slot slot;

	shca_cq_ring_init(&responder.cq, &cq_layout, cq_memory, NULL);
	assert_ok(shca_rq_poster_init(&poster, &rq_layout, rq_memory, RECEIVES));
	responder.rq = poster.ring;
	for (int i = 0; i < RECEIVES; i++)
		assert_ok(shca_rq_post(&poster, i, &sge, 1));

	assert_int_equal(deliver(&responder, &driver, SHCA_MAX_MTU, sizeof(buffer)), SHCA_ACK);
	for (int i = 0; i < RECEIVES - 1; i++)
		assert_int_equal(deliver(&responder, &reader, 8, 8), SHCA_ACK);
	assert_int_equal(shca_respond_flush(&responder, &driver), SHCA_ACK);
	assert_int_equal(shca_respond_flush(&responder, &driver), SHCA_NAK_RNR);

	for (int i = 0; i < RECEIVES; i++) {
		assert_true(shca_cq_peek(&responder.cq, &slot));
		assert_int_equal(slot.cqe->wqe_position, i);
		assert_int_equal(slot.cqe->status,
				 i < RECEIVES - 1 ? SHCA_WC_SUCCESS : SHCA_WC_WR_FLUSH_ERR);
		shca_cq_consume(&responder.cq, slot);
	}
	assert_false(shca_cq_peek(&responder.cq, &slot));
	shca_rq_poster_uninit(&poster);
	free(rq_memory);
	free(cq_memory);
}

/* The rest of the transport's environment, which these messages do not need. */
const struct shca_region *shca_env_local_region(void *keys, u32 key, u32 access)
{
	abort();
}

enum shca_copy_error shca_env_copy(struct shca_reader *reader, struct shca_span to,
				   struct shca_span from, bool last)
{
	abort();
}

enum shca_copy_error shca_env_atomic(struct shca_reader *reader, struct shca_span word,
				     const struct shca_atomic *atomic, u64 *original)
{
	abort();
}

bool shca_env_mw_is_idle(struct shca_requester *requester, const struct shca_region *mw)
{
	abort();
}

void shca_env_wake(const struct shca_cq_ring *ring, u32 flags)
{
	abort();
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(an_abandoned_message_is_not_flushed_after_its_receive_was_used),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
