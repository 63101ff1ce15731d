// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* A worker's life: it opens the device, and follows orders until it is killed. */
#include <poll.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <unistd.h>

#include "tests/soak/worker.h"

/* Small enough to be lapped in every round, and large enough never to overrun. */
#define CQ_ENTRIES ((SEATS + 1) * SEND_DEPTH + RECEIVES)
#define POLL_BATCH 16
#define NAP_NS 200000
#define SPIN_NS 30000

struct worker me;

static bool auditing;

void ring_bell(unsigned int seat)
{
	assert_ok(eventfd_write(board->seats[seat].bell, 1));
}

static void open_everything(void)
{
	const bool anchor = me.seat == ANCHOR;
	const bool has_srq = draw(&me.random, 4) || anchor;
	const bool sleeps = draw(&me.random, 4) || anchor;
	struct seat *seat = &board->seats[me.seat];

	me.home = ep_open(.size = RECEIVE_AREA, .depth = SEND_DEPTH, .max_sge = 2,
			  .max_inline = MAX_INLINE, .cqe = CQ_ENTRIES,
			  .srq_depth = has_srq ? SRQ_DEPTH : 0, .channel = sleeps);
	me.inboxes = mmap(NULL, SEATS * sizeof(struct inbox), PROT_READ | PROT_WRITE,
			  MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	assert_ptr_not_equal(me.inboxes, MAP_FAILED);
	me.inboxes_mr = created(
		ibv_reg_mr(me.home->pd, me.inboxes, SEATS * sizeof(struct inbox), FULL_ACCESS));
	me.library_mr =
		created(ibv_reg_mr(me.home->pd, library, LIBRARY_SIZE, IBV_ACCESS_REMOTE_READ));
	seat->lid = me.home->info.lid;
	seat->library = (uintptr_t)library;
	seat->library_key = me.library_mr->rkey;
	seat->inboxes = (uintptr_t)me.inboxes;
	seat->inboxes_key = me.inboxes_mr->rkey;

	datagrams_open();
	lanes_open();
	receives_refill();
}

/* The queue pairs go before the memory, so peers may see only time-outs. */
static _Noreturn void close_everything(void)
{
	begin(CLOSING);
	assert_ok(ibv_close_device(me.home->context));
	begin(WAITING);
	light_fuse_now();
	for (;;)
		pause();
}

static void take_completion(const struct ibv_wc *wc)
{
	const unsigned int seat = wc->wr_id & ID_SEAT_MASK;

	if (!(wc->wr_id & ID_RECEIVE)) {
		if (seat == DATAGRAMS)
			datagram_completed(wc->status);
		else
			lane_completed(seat, wc->wr_id >> ID_SHIFT, wc->status);
	} else if (is_datagram(wc)) {
		datagram_received(wc, receive_completed(wc));
	} else {
		lane_received(wc, receive_completed(wc));
	}
}

bool drain_cq(void)
{
	struct ibv_wc wc[POLL_BATCH];
	bool found = false;
	int count;

	while ((count = ibv_poll_cq(me.home->cq, POLL_BATCH, wc))) {
		assert_in_range(count, 1, POLL_BATCH);
		if (!found)
			begin(POLLING);
		found = true;
		for (int i = 0; i < count; i++)
			take_completion(&wc[i]);
	}
	return found;
}

/* Sends to itself, and posts no receives, until it has had all of them back. */
static bool audit(void)
{
	if (receives_posted(me.seat))
		lane_send_to_self();
	else if (!receives_posted(DATAGRAMS))
		auditing = false;
	else if (datagrams_are_settled())
		datagram_send(me.seat);
	return !auditing;
}

static bool work(void)
{
	bool busy = drain_cq();

	if (!auditing || audit())
		receives_refill();
	for (unsigned int seat = 0; seat < SEATS; seat++)
		busy |= lane_advance(seat);
	return busy;
}

static bool is_settled(void)
{
	for (unsigned int seat = 0; seat < SEATS; seat++)
		if (!lane_is_settled(seat))
			return false;
	return !auditing && datagrams_are_settled();
}

static void take_async_event(void)
{
	struct ibv_async_event event;

	assert_ok(ibv_get_async_event(me.home->context, &event));
	lane_event(&event);
	ibv_ack_async_event(&event);
}

/* It serves its peers meanwhile, if its memory is copied, and may be killed or stopped doing so. */
static bool poll_for_a_while(void)
{
	const uint64_t end = now_ns() + SPIN_NS;

	begin(SERVING);
	while (now_ns() < end)
		if (drain_cq())
			return true;
	return false;
}

/* A worker with a channel sets no time limit, so a wake-up that is lost is a hang. */
static void wait_for_news(void)
{
	static const struct timespec nap = { .tv_nsec = NAP_NS };
	const struct ibv_comp_channel *channel = me.home->channel;
	struct pollfd news[] = {
		{ .fd = board->seats[me.seat].bell, .events = POLLIN },
		{ .fd = me.home->context->async_fd, .events = POLLIN },
		{ .fd = channel ? channel->fd : -1, .events = POLLIN },
	};
	eventfd_t rings;

	if (poll_for_a_while())
		return;
	if (channel) {
		assert_ok(ibv_req_notify_cq(me.home->cq, 0));
		if (drain_cq())
			return;
	}
	begin(WAITING);
	assert_return_code(
		TEMP_FAILURE_RETRY(ppoll(news, COUNT_OF(news), channel ? NULL : &nap, NULL)),
		errno);
	if (news[0].revents)
		assert_ok(eventfd_read(news[0].fd, &rings));
	if (news[1].revents)
		take_async_event();
	if (news[2].revents)
		expect_cq_event(me.home);
}

static void take_order(enum order order)
{
	if (order == FORGET)
		datagrams_renew();
	auditing = order == AUDIT;
}

static void report_if_settled(struct seat *seat, unsigned int order_number)
{
	if (!is_settled())
		return;
	light_fuse_now();
	if (seat->settled != order_number) {
		seat->settled = order_number;
		assert_ok(kill(board->supervisor, SIGNAL_SETTLED));
	}
}

_Noreturn void run_worker(unsigned int index)
{
	struct seat *seat = &board->seats[index];
	unsigned int order_number = 0;

	me = (struct worker){ .seat = index, .random = seat->seed };
	fuse_init(&seat->fuse, &board->durations);
	begin(OPENING);
	open_everything();
	for (;;) {
		const unsigned int latest = board->order_number;
		bool busy;

		if (latest != order_number)
			take_order(board->order);
		order_number = latest;
		busy = work();
		if (seat->fuse.signal && seat->fuse.activity == CLOSING)
			close_everything();
		if (!busy) {
			report_if_settled(seat, order_number);
			wait_for_news();
		}
	}
}
