// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Datagrams may be lost, but arrive whole, at most once, and in each sender's order. */
#include "tests/soak/worker.h"

#define MAX_DATAGRAM 2000
#define NUMBER_SHIFT 4

static struct endpoint *ep;
static unsigned int under_way;
static uint32_t last_heard[SEATS];

static struct line datagram_line(uint32_t name)
{
	uint64_t state = name;
	struct line line = { .offset = draw(&state, LIBRARY_SIZE - MAX_DATAGRAM) };

	line.length = 1 + draw(&state, name & 1U << NUMBER_SHIFT ? MAX_DATAGRAM : 24);
	return line;
}

void datagrams_open(void)
{
	struct endpoint pattern = *me.home;

	pattern.config.type = IBV_QPT_UD;
	ep = ep_sibling(&pattern);
	/* All workers have one adapter, so this address handle serves for any. */
	ep_connect(ep, ep);
	receives_open(DATAGRAMS, ep);
	board->seats[me.seat].datagram_qpn = ep->info.qpn;
}

/* Only for a worker with an SRQ, which has no receives to take back. */
void datagrams_renew(void)
{
	ep_close(ep);
	datagrams_open();
}

bool is_datagram(const struct ibv_wc *wc)
{
	return wc->qp_num == ep->info.qpn;
}

void datagram_send(unsigned int seat)
{
	const uint32_t name = ++board->datagrams_sent[me.seat] << NUMBER_SHIFT | me.seat;
	const struct line line = datagram_line(name);
	struct ibv_sge sge = { (uintptr_t)library + line.offset, line.length, me.library_mr->lkey };
	struct ibv_send_wr *bad, wr = {
		.wr_id = DATAGRAMS,
		.sg_list = &sge,
		.num_sge = 1,
		.opcode = IBV_WR_SEND_WITH_IMM,
		.send_flags = IBV_SEND_SIGNALED,
		.imm_data = htobe32(name),
		.wr.ud = { ep->ah, board->seats[seat].datagram_qpn, QKEY },
	};

	if (under_way == SEND_DEPTH)
		return;
	under_way++;
	assert_ok(ibv_post_send(ep->qp, &wr, &bad));
}

void datagram_completed(enum ibv_wc_status status)
{
	require(!status, "a datagram ended with \"%s\"", ibv_wc_status_str(status));
	assert_int_not_equal(under_way--, 0);
}

void datagram_received(const struct ibv_wc *wc, const uint8_t *data)
{
	const uint32_t name = be32toh(wc->imm_data), sender = name % (1U << NUMBER_SHIFT);
	const struct line line = datagram_line(name);

	require(!wc->status, "a datagram's receive ended with \"%s\"",
		ibv_wc_status_str(wc->status));
	assert_in_range(sender, 0, SEATS - 1);
	require(!last_heard[sender] || (int32_t)(name - last_heard[sender]) > 0,
		"datagram %#x came after %#x", name, last_heard[sender]);
	last_heard[sender] = name;
	assert_int_equal(wc->byte_len, GRH_SIZE + line.length);
	require(!memcmp(data + GRH_SIZE, library + line.offset, line.length),
		"datagram %#x is damaged", name);
}

bool datagrams_are_settled(void)
{
	return !under_way;
}
