// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include <endian.h>

#include "tests/verbs/hub.h"

#define SEND_WINDOW 16
#define VARIANTS 5

/* A sender prepares a few patterns once, so that it then spends its time inside the verbs. */
static uint32_t message_seed(const struct endpoint *sender, uint32_t number)
{
	return sender->info.qpn * VARIANTS + number % VARIANTS;
}

static struct span message(struct endpoint *sender, uint32_t number, uint32_t slot_size)
{
	const uint32_t lengths[] = { 8, 0, 24, 200, 1, 64, slot_size - GRH_SIZE };

	return ep_span(sender, number % VARIANTS * slot_size, lengths[number % COUNT_OF(lengths)]);
}

static void post_slot(struct hub *hub, struct endpoint *receiver, uint32_t slot)
{
	post_recv(receiver, ep_span(receiver, slot * hub->slot_size, hub->slot_size), slot);
	hub->posted[slot] = true;
}

void hub_open(struct hub *hub, enum ibv_qp_type type, int lane_count, uint32_t srq_depth,
	      uint32_t slot_size)
{
	const int qp_count = type == IBV_QPT_UD ? 1 : lane_count;
	struct endpoint *first;

	*hub = (struct hub){ .lane_count = lane_count,
			     .slot_size = slot_size,
			     .slot_count = srq_depth ?: (uint32_t)qp_count * RECEIVES_PER_QP };
	for (int i = 0; i < lane_count; i++)
		hub->lanes[i].sender = ep_spawn(.type = type, .size = VARIANTS * slot_size);
	first = ep_open(.type = type, .size = hub->slot_count * slot_size, .depth = RECEIVES_PER_QP,
			.srq_depth = srq_depth, .cqe = hub->slot_count);

	for (int i = 0; i < lane_count; i++) {
		struct lane *lane = &hub->lanes[i];

		lane->receiver = i > 0 && i < qp_count ? ep_sibling(first) : first;
		ep_connect(lane->sender, lane->receiver);
		for (uint32_t variant = 0; variant < VARIANTS; variant++)
			fill(ep_span(lane->sender, variant * slot_size, slot_size),
			     message_seed(lane->sender, variant));
	}
	for (uint32_t slot = 0; slot < hub->slot_count; slot++)
		post_slot(hub, hub->lanes[slot % qp_count].receiver, slot);
}

struct batch hub_order(struct hub *hub, struct lane *lane, uint32_t count)
{
	lane->ordered += count;
	return (struct batch){ lane->ordered - count, count, hub->slot_size };
}

void send_batch(struct endpoint *ep, void *arg)
{
	const struct batch *batch = arg;
	const uint32_t end = batch->first + batch->count;

	for (uint32_t number = batch->first; number < end; number++) {
		const bool signaled = number % SEND_WINDOW == 0 || number == end - 1;

		post(ep, IBV_WR_SEND_WITH_IMM, message(ep, number, batch->slot_size), .id = number,
		     .imm = number, .unsignaled = !signaled);
		if (signaled)
			expect_success(ep, number);
	}
}

void hub_start(struct hub *hub, struct lane *lane, uint32_t count)
{
	struct batch batch = hub_order(hub, lane, count);

	peer_start(lane->sender, send_batch, &batch, sizeof(batch));
}

static struct lane *lane_of(struct hub *hub, const struct ibv_wc *wc)
{
	for (struct lane *lane = hub->lanes; lane < hub->lanes + hub->lane_count; lane++)
		if (wc->qp_num == lane->receiver->info.qpn &&
		    (lane->sender->config.type != IBV_QPT_UD ||
		     wc->src_qp == lane->sender->info.qpn))
			return lane;
	return NULL;
}

static void check_message(struct hub *hub, struct lane *lane, const struct ibv_wc *wc)
{
	const uint32_t header = payload_offset(lane->receiver), number = lane->received++;
	struct span payload = ep_span(lane->receiver, wc->wr_id * hub->slot_size + header,
				      message(lane->sender, number, hub->slot_size).length);

	assert_int_equal(wc->status, IBV_WC_SUCCESS);
	assert_int_equal(be32toh(wc->imm_data), number);
	assert_true(number < lane->ordered);
	assert_int_equal(wc->byte_len, header + payload.length);
	expect_pattern(payload, message_seed(lane->sender, number));
	fill(payload, BLANK);
}

uint32_t hub_take(struct hub *hub)
{
	struct ibv_wc wc = wait_completion(hub->lanes[0].receiver);
	struct lane *lane = lane_of(hub, &wc);

	require(lane, "a completion names QP %#x and sender %#x", wc.qp_num, wc.src_qp);
	assert_in_range(wc.wr_id, 0, hub->slot_count - 1);
	assert_true(hub->posted[wc.wr_id]);
	hub->posted[wc.wr_id] = false;
	if (!lane->retired || wc.status != IBV_WC_WR_FLUSH_ERR)
		check_message(hub, lane, &wc);
	if (!hub->draining && (lane->receiver->srq || !lane->retired))
		post_slot(hub, lane->receiver, wc.wr_id);
	return wc.wr_id;
}

void hub_finish(struct hub *hub, struct lane *lane)
{
	while (lane->received < lane->ordered)
		hub_take(hub);
	peer_join(lane->sender, NULL, 0);
}
