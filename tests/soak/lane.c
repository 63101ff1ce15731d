// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* A worker's reliable connections: both ends of the script, and what a peer's death must give. */
#include "tests/soak/worker.h"

/* Half a millisecond, twice. Only a QP that has gone lets a request time out. */
#define ACK_TIMEOUT 7
#define RETRIES 1

struct lane {
	struct endpoint *ep;
	struct ledger *out, *in;
	struct inbox *inbox;
	unsigned int seat;
	uint32_t completed, atomics;
	bool connected, broken, last_wqe_reached;
};

static struct lane lanes[SEATS];

static void offer(struct lane *lane, unsigned int seat, struct endpoint *ep)
{
	*lane = (struct lane){
		.ep = ep,
		.out = &board->ledgers[me.seat][seat],
		.in = &board->ledgers[seat][me.seat],
		.inbox = &me.inboxes[seat],
		.seat = seat,
	};
	lane->inbox->counter = 0;
	lane->out->qpn = ep->info.qpn;
	ring_bell(seat);
}

static void join(struct lane *lane)
{
	const struct endpoint far = { .info = { .qpn = lane->in->qpn,
						.lid = board->seats[lane->seat].lid } };
	struct ibv_qp_attr attr = link_attr(lane->ep, &far);

	attr.timeout = ACK_TIMEOUT;
	attr.retry_cnt = RETRIES;
	ep_bring_up(lane->ep, attr, IBV_QPS_RTS);
	receives_open(lane->seat, lane->ep);
	lane->connected = true;
	lane->out->ready = true;
	ring_bell(lane->seat);
}

void lanes_open(void)
{
	offer(&lanes[me.seat], me.seat, me.home);
	join(&lanes[me.seat]);
}

/* ---- Sending ---- */

static void aim(const struct lane *lane, uint32_t number, struct line line, struct ibv_send_wr *wr)
{
	const struct seat *peer = &board->seats[lane->seat];
	const struct inbox *far = (struct inbox *)peer->inboxes + me.seat;
	const struct ibv_sge landing = { (uintptr_t)lane->inbox->fetched[number % SEND_DEPTH],
					 line.length, me.inboxes_mr->lkey };

	if (line.opcode == IBV_WR_ATOMIC_FETCH_AND_ADD) {
		*wr->sg_list = landing;
		wr->wr.atomic.remote_addr = (uintptr_t)&far->counter;
		wr->wr.atomic.compare_add = 1;
		wr->wr.atomic.rkey = peer->inboxes_key;
	} else if (line.opcode == IBV_WR_RDMA_READ) {
		*wr->sg_list = landing;
		wr->wr.rdma.remote_addr = peer->library + line.offset;
		wr->wr.rdma.rkey = peer->library_key;
	} else {
		wr->wr.rdma.remote_addr = (uintptr_t)far->written[number % INBOX_SLOTS];
		wr->wr.rdma.rkey = peer->inboxes_key;
	}
}

static void post_next(struct lane *lane, bool last)
{
	const uint32_t number = lane->out->posted++;
	const struct line line = script_line(lane->out->seed, number);
	struct ibv_sge sge = { (uintptr_t)library + line.offset, line.length, me.library_mr->lkey };
	struct ibv_send_wr *bad, wr = {
		.wr_id = (uint64_t)number << ID_SHIFT | lane->seat,
		.sg_list = &sge,
		.num_sge = 1,
		.opcode = line.opcode,
		.send_flags = line.flags | (last ? IBV_SEND_SIGNALED : 0),
		.imm_data = htobe32(number),
	};

	aim(lane, number, line, &wr);
	assert_ok(ibv_post_send(lane->ep->qp, &wr, &bad));
}

static bool post_up_to(struct lane *lane, uint32_t quota)
{
	const uint32_t room = lane->completed + SEND_DEPTH, end = quota < room ? quota : room;

	if (lane->broken || lane->out->posted >= end)
		return false;
	begin(POSTING);
	while (lane->out->posted < end) {
		if (!draw(&me.random, 8))
			datagram_send(lane->seat);
		post_next(lane, lane->out->posted + 1 == end);
	}
	return true;
}

void lane_send_to_self(void)
{
	struct lane *lane = &lanes[me.seat];

	if (lane->completed == lane->out->posted &&
	    lane->in->received + SEND_DEPTH > lane->completed)
		post_up_to(lane, lane->completed + SEND_DEPTH);
}

static void check_response(struct lane *lane, uint32_t number)
{
	const struct line line = script_line(lane->out->seed, number);
	const uint8_t *fetched = lane->inbox->fetched[number % SEND_DEPTH];
	uint64_t count;

	if (line.opcode == IBV_WR_RDMA_READ)
		require(!memcmp(fetched, library + line.offset, line.length),
			"READ %u from seat %u succeeded with wrong data", number, lane->seat);
	if (line.opcode != IBV_WR_ATOMIC_FETCH_AND_ADD)
		return;
	memcpy(&count, fetched, sizeof(count));
	require(count == lane->atomics, "atomic %u on seat %u found %lu", lane->atomics, lane->seat,
		count);
	lane->atomics++;
}

/* Hardware fails the first request that a dead peer leaves unanswered, and flushes the rest. */
void lane_completed(unsigned int seat, uint32_t number, enum ibv_wc_status status)
{
	struct lane *lane = &lanes[seat];
	const uint32_t succeeded = status ? number : number + 1;

	assert_in_range(number, lane->completed, lane->out->posted - 1);
	if (lane->broken) {
		assert_int_equal(number, lane->completed++);
		assert_int_equal(status, IBV_WC_WR_FLUSH_ERR);
		return;
	}
	require(!status || (status == IBV_WC_RETRY_EXC_ERR && board->seats[seat].doomed),
		"request %u (opcode %d) to seat %u, which is %sdoomed, ended with \"%s\"", number,
		script_line(lane->out->seed, number).opcode, seat,
		board->seats[seat].doomed ? "" : "not ", ibv_wc_status_str(status));
	for (uint32_t i = lane->completed; i < succeeded; i++)
		check_response(lane, i);
	lane->out->acknowledged = succeeded;
	lane->completed = number + 1;
	lane->broken = status;
}

/* ---- Receiving ---- */

static void check_writes(struct lane *lane, uint32_t end)
{
	for (uint32_t number = lane->in->received; number < end; number++) {
		const struct line line = script_line(lane->in->seed, number);

		if (line.opcode == IBV_WR_RDMA_WRITE || line.opcode == IBV_WR_RDMA_WRITE_WITH_IMM)
			require(!memcmp(lane->inbox->written[number % INBOX_SLOTS],
					library + line.offset, line.length),
				"WRITE %u from seat %u is not there", number, lane->seat);
	}
}

static struct lane *lane_with_qpn(uint32_t qpn)
{
	struct lane *lane = lanes;

	while (!lane->ep || lane->ep->info.qpn != qpn)
		require(++lane < lanes + SEATS, "QP %u is none of ours", qpn);
	return lane;
}

void lane_received(const struct ibv_wc *wc, const uint8_t *data)
{
	struct lane *lane = lane_with_qpn(wc->qp_num);
	const uint32_t number = next_message(lane->in->seed, lane->in->received);
	const struct line line = script_line(lane->in->seed, number);

	if (wc->status) {
		require(wc->status == IBV_WC_WR_FLUSH_ERR && board->seats[lane->seat].doomed,
			"a receive from seat %u ended with \"%s\"", lane->seat,
			ibv_wc_status_str(wc->status));
		receives_close(lane->seat);
		return;
	}
	require(number < lane->in->posted && wc->byte_len == line.length &&
			(line.opcode == IBV_WR_SEND || be32toh(wc->imm_data) == number),
		"a message of %u bytes from seat %u is not number %u", wc->byte_len, lane->seat,
		number);
	if (line.opcode != IBV_WR_RDMA_WRITE_WITH_IMM)
		require(!memcmp(data, library + line.offset,
				line.length < RECEIVE_SIZE ? line.length : RECEIVE_SIZE),
			"SEND %u from seat %u is damaged", number, lane->seat);
	check_writes(lane, number + 1);
	board->checked += number + 1 - lane->in->received;
	lane->in->received = number + 1;
}

void lane_event(const struct ibv_async_event *event)
{
	struct lane *lane;

	require(event->event_type == IBV_EVENT_QP_LAST_WQE_REACHED, "unexpected event: %s",
		ibv_event_type_str(event->event_type));
	lane = lane_with_qpn(event->element.qp->qp_num);
	assert_true(lane->ep->srq && board->seats[lane->seat].doomed && !lane->last_wqe_reached);
	lane->last_wqe_reached = true;
}

/* ---- A dead peer ---- */

static bool is_flushed(const struct lane *lane)
{
	return lane->broken && lane->completed == lane->out->posted &&
	       (lane->ep->srq ? lane->last_wqe_reached : !receives_posted(lane->seat));
}

static void retire(struct lane *lane)
{
	const uint32_t acknowledged = lane->in->acknowledged;

	drain_cq();
	require(acknowledged <= next_message(lane->in->seed, lane->in->received),
		"seat %u saw %u requests succeed, but only %u arrived", lane->seat, acknowledged,
		lane->in->received);
	check_writes(lane, acknowledged);
	begin(RETIRING);
	board->broken_lanes += lane->broken;
	receives_close(lane->seat);
	ep_close(lane->ep);
	lane->ep = NULL;
}

/* A program learns of a death only by sending. */
static bool mourn(struct lane *lane)
{
	if (lane->connected && !is_flushed(lane))
		return post_up_to(lane, UINT32_MAX);
	retire(lane);
	return true;
}

bool lane_advance(unsigned int seat)
{
	const enum seat_state state = board->seats[seat].state;
	struct lane *lane = &lanes[seat];

	if (state == EMPTY || state == DEAD)
		return lane->ep && mourn(lane);
	if (!lane->ep) {
		begin(CONNECTING);
		offer(lane, seat, ep_sibling(me.home));
		return true;
	}
	if (!lane->connected && lane->in->qpn) {
		begin(CONNECTING);
		join(lane);
		return true;
	}
	return lane->connected && lane->in->ready && post_up_to(lane, lane->out->quota);
}

bool lane_is_settled(unsigned int seat)
{
	const enum seat_state state = board->seats[seat].state;
	const struct lane *lane = &lanes[seat];

	if (state != RUNNING)
		return state == STOPPED || !lane->ep;
	return lane->ep && lane->connected && !lane->broken &&
	       lane->completed == lane->out->posted && lane->completed >= lane->out->quota &&
	       next_message(lane->in->seed, lane->in->received) >= lane->in->quota;
}
