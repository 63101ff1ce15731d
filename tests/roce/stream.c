// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Checked messages of every kind on many RC QPs at once, for a cable that loses, doubles and
 * reorders packets. Each message follows from its QP and its number, so the receiver can tell if it
 * comes twice, out of turn, or with a wrong byte.
 */
#include "tests/support/harness.h"
#include "util/random.h"

#define MESSAGES 1000000
#define QPS 128
#define SENDS 16
#define RECEIVES 32
/* A WRITE with immediate data may land before it has a receive. */
#define SLOTS (RECEIVES + SENDS)
#define SLOT_SIZE 2560
/* Each QP has one more slot, with a counter and the bytes to READ. */
#define BUFFER_SIZE (QPS * (SLOTS + 1) * SLOT_SIZE)
#define TIMEOUT_268_MS 16

struct message {
	enum ibv_wr_opcode opcode;
	uint32_t length;
	uint64_t seed;
};

struct flow {
	struct endpoint *ep;
	uint32_t posted, done;
	uint64_t additions;
};

struct introduction {
	struct ep_info info;
	uint32_t qpns[QPS];
};

static struct flow flows[QPS];
static struct ep_info partner;
static uint32_t per_qp;

static struct message message_at(unsigned int qp, uint32_t number)
{
	static const enum ibv_wr_opcode opcodes[] = {
		IBV_WR_SEND,	  IBV_WR_SEND,
		IBV_WR_SEND,	  IBV_WR_SEND_WITH_IMM,
		IBV_WR_SEND,	  IBV_WR_RDMA_WRITE_WITH_IMM,
		IBV_WR_RDMA_READ, IBV_WR_ATOMIC_FETCH_AND_ADD,
	};
	uint64_t seed = shca_random_at(qp, number);
	enum ibv_wr_opcode opcode = opcodes[seed % COUNT_OF(opcodes)];
	uint32_t length = 8 + (seed >> 16) % (seed >> 8 & 15 ? 64 : SLOT_SIZE - 16);

	return (struct message){ opcode, opcode == IBV_WR_ATOMIC_FETCH_AND_ADD ? 8 : length,
				 opcode == IBV_WR_RDMA_READ ? qp : seed };
}

static bool takes_receive(struct message message)
{
	return message.opcode != IBV_WR_RDMA_READ && message.opcode != IBV_WR_ATOMIC_FETCH_AND_ADD;
}

static uint32_t offset_of(unsigned int qp, uint32_t slot)
{
	return (qp * (SLOTS + 1) + slot) * SLOT_SIZE;
}

static uint8_t *bytes_of(unsigned int qp, uint32_t slot)
{
	return flows[qp].ep->buffer + offset_of(qp, slot);
}

static void write_bytes(uint8_t *bytes, uint32_t length, uint64_t seed)
{
	for (uint32_t i = 0; i < length; i++)
		bytes[i] = shca_random_at(seed, i / 8) >> i % 8 * 8;
}

static void expect_bytes(const uint8_t *bytes, struct message message)
{
	uint8_t expected[SLOT_SIZE];

	write_bytes(expected, message.length, message.seed);
	assert_memory_equal(bytes, expected, message.length);
}

static struct ibv_wc next_completion(struct endpoint *ep)
{
	struct ibv_wc wc;

	while (!poll_once(ep, &wc)) {
		assert_ok(ibv_req_notify_cq(ep->cq, false));
		if (poll_once(ep, &wc))
			break;
		expect_cq_event(ep);
	}
	require(!wc.status, "QP %d: %s", (int)wc.wr_id, ibv_wc_status_str(wc.status));
	return wc;
}

static void create_qps(struct endpoint *ep, void *arg)
{
	struct introduction *own = arg;

	own->info = ep->info;
	for (unsigned int i = 0; i < QPS; i++) {
		flows[i] = (struct flow){ .ep = ep_sibling(ep) };
		own->qpns[i] = flows[i].ep->info.qpn;
	}
}

static void connect_qps(struct endpoint *ep, void *arg)
{
	const struct introduction *theirs = arg;
	struct endpoint peer = { .info = theirs->info };

	partner = theirs->info;
	for (unsigned int i = 0; i < QPS; i++) {
		struct ibv_qp_attr attr;

		peer.info.qpn = theirs->qpns[i];
		attr = link_attr(flows[i].ep, &peer);
		attr.path_mtu = IBV_MTU_1024;
		attr.timeout = TIMEOUT_268_MS;
		ep_bring_up(flows[i].ep, attr, IBV_QPS_RTS);
	}
}

static void close_qps(struct endpoint *ep, void *unused)
{
	expect_no_completion(ep);
	for (EACH(flow, flows))
		ep_close(flow->ep);
}

/* ---- The receiver. Its flows count receives in "posted", and messages in "done". ---- */

static void add_receive(unsigned int qp)
{
	struct flow *flow = &flows[qp];

	post_recv(flow->ep, ep_span(flow->ep, offset_of(qp, flow->posted++ % SLOTS), SLOT_SIZE),
		  qp);
}

static void prepare_receiver(struct endpoint *ep, void *unused)
{
	for (unsigned int qp = 0; qp < QPS; qp++) {
		memset(bytes_of(qp, SLOTS), 0, 8);
		write_bytes(bytes_of(qp, SLOTS) + 8, SLOT_SIZE - 8, qp);
		while (flows[qp].posted < RECEIVES)
			add_receive(qp);
	}
}

/* Returns whether the QP has had all of its messages. */
static bool skip_one_sided(unsigned int qp)
{
	while (flows[qp].done < per_qp && !takes_receive(message_at(qp, flows[qp].done)))
		flows[qp].done++;
	return flows[qp].done == per_qp;
}

static void receive_all(struct endpoint *ep, void *unused)
{
	unsigned int finished = 0;

	for (unsigned int qp = 0; qp < QPS; qp++)
		finished += skip_one_sided(qp);
	while (finished < QPS) {
		struct ibv_wc wc = next_completion(ep);
		unsigned int qp = wc.wr_id;
		uint32_t number = flows[qp].done++;
		struct message message = message_at(qp, number);

		assert_in_range(number, 0, per_qp - 1);
		assert_int_equal(wc.byte_len, message.length);
		assert_int_equal(wc.wc_flags, message.opcode == IBV_WR_SEND ? 0 : IBV_WC_WITH_IMM);
		if (wc.wc_flags)
			assert_int_equal(be32toh(wc.imm_data), number);
		expect_bytes(bytes_of(qp, (flows[qp].posted - RECEIVES) % SLOTS), message);
		add_receive(qp);
		finished += skip_one_sided(qp);
	}
}

/* ---- The sender ---- */

static void add_request(unsigned int qp)
{
	static uint32_t receives_taken[QPS];
	struct flow *flow = &flows[qp];
	uint32_t number = flow->posted++, slot = number % SLOTS;
	struct message message = message_at(qp, number);
	struct span target = { .addr = partner.addr, .rkey = partner.rkey };

	if (takes_receive(message)) {
		write_bytes(bytes_of(qp, slot), message.length, message.seed);
		target.addr += offset_of(qp, receives_taken[qp]++ % SLOTS);
	} else {
		memset(bytes_of(qp, slot), BLANK_BYTE, message.length);
		target.addr += offset_of(qp, SLOTS) + (message.opcode == IBV_WR_RDMA_READ ? 8 : 0);
	}
	post(flow->ep, message.opcode, ep_span(flow->ep, offset_of(qp, slot), message.length),
	     target, .id = qp, .imm = number, .compare_add = 1);
}

static void send_all(struct endpoint *ep)
{
	for (unsigned int qp = 0; qp < QPS; qp++)
		while (flows[qp].posted < SENDS && flows[qp].posted < per_qp)
			add_request(qp);
	for (uint32_t left = QPS * per_qp; left; left--) {
		unsigned int qp = next_completion(ep).wr_id;
		struct flow *flow = &flows[qp];
		struct message message = message_at(qp, flow->done);
		const uint8_t *bytes = bytes_of(qp, flow->done++ % SLOTS);

		if (message.opcode == IBV_WR_RDMA_READ)
			expect_bytes(bytes, message);
		if (message.opcode == IBV_WR_ATOMIC_FETCH_AND_ADD)
			assert_int_equal(*(const uint64_t *)bytes, flow->additions++);
		if (flow->posted < per_qp)
			add_request(qp);
	}
}

static void each_message_arrives_once_and_in_order(void **state)
{
	const struct ep_config config = {
		.size = BUFFER_SIZE, .depth = RECEIVES, .cqe = QPS * RECEIVES, .channel = true
	};
	struct endpoint *peer = ep_spawn_config(config), *self = ep_open_config(config);
	struct introduction own, theirs = {};

	create_qps(self, &own);
	ep_call(peer, create_qps, &theirs, sizeof(theirs));
	connect_qps(self, &theirs);
	ep_call(peer, connect_qps, &own, sizeof(own));
	ep_call(peer, prepare_receiver, NULL, 0);

	peer_start(peer, receive_all, NULL, 0);
	send_all(self);
	peer_join(peer, NULL, 0);
	for (unsigned int qp = 0; qp < QPS; qp++)
		assert_int_equal(load_word(ep_span(peer, offset_of(qp, SLOTS), 8)),
				 flows[qp].additions);
	ep_call(peer, close_qps, NULL, 0);
	print_message("%u messages\n", QPS * per_qp);
}

int main(void)
{
	const struct CMUnitTest tests[] = { TEST(each_message_arrives_once_and_in_order) };

	per_qp = (scaled(MESSAGES) + QPS - 1) / QPS;
	return RUN_TESTS(tests);
}
