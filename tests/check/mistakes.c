// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Small wrong programs, each with a corrected twin.
 *
 *   mistakes                                      lists them, with the kind that each is to show
 *   mistakes NAME wrong|right [wr_ex] [remote]    runs one, by ibv_wr_*, or with a peer process
 */
#include <pthread.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include "tests/support/harness.h"

#define PAGE 4096
#define SIZE (3U << 20)
#define SEND_OPS                                                                      \
	(IBV_QP_EX_WITH_SEND | IBV_QP_EX_WITH_RDMA_WRITE | IBV_QP_EX_WITH_RDMA_READ | \
	 IBV_QP_EX_WITH_ATOMIC_FETCH_AND_ADD)

#define WRITE IBV_WR_RDMA_WRITE
#define READ IBV_WR_RDMA_READ
#define ADD IBV_WR_ATOMIC_FETCH_AND_ADD

/* Findings are to name these functions. */
#define MISTAKE(name) __attribute__((noinline)) static void name(void)

static bool wrong, by_wr_ex, is_remote;
static struct endpoint *self, *peer;

#define open_pair(...) \
	open_pair_config((struct ep_config){ .size = SIZE, .max_inline = 64, __VA_ARGS__ })
static void open_pair_config(struct ep_config config)
{
	const struct ep_config plain = { .type = config.type, .size = SIZE };

	peer = is_remote ? ep_spawn_config(plain) : ep_open_config(plain);
	config.send_ops = !by_wr_ex		    ? 0 :
			  config.type == IBV_QPT_UD ? IBV_QP_EX_WITH_SEND :
						      SEND_OPS;
	self = ep_open_config(config);
	ep_connect(self, peer);
}

static struct span near(uint32_t offset, uint32_t length)
{
	return ep_span(self, offset, length);
}

static struct span far(uint32_t offset, uint32_t length)
{
	return ep_span(peer, offset, length);
}

static void build(struct ibv_qp_ex *qp, const struct ibv_send_wr *wr)
{
	qp->wr_id = wr->wr_id;
	qp->wr_flags = wr->send_flags;
	if (wr->opcode == WRITE)
		ibv_wr_rdma_write(qp, wr->wr.rdma.rkey, wr->wr.rdma.remote_addr);
	else if (wr->opcode == READ)
		ibv_wr_rdma_read(qp, wr->wr.rdma.rkey, wr->wr.rdma.remote_addr);
	else if (wr->opcode == ADD)
		ibv_wr_atomic_fetch_add(qp, wr->wr.atomic.rkey, wr->wr.atomic.remote_addr, 1);
	else
		ibv_wr_send(qp);
	if (qp->qp_base.qp_type == IBV_QPT_UD)
		ibv_wr_set_ud_addr(qp, wr->wr.ud.ah, wr->wr.ud.remote_qpn, wr->wr.ud.remote_qkey);
	if (wr->send_flags & IBV_SEND_INLINE)
		ibv_wr_set_inline_data(qp, (void *)(uintptr_t)wr->sg_list->addr,
				       wr->sg_list->length);
	else
		ibv_wr_set_sge_list(qp, wr->num_sge, wr->sg_list);
}

static void submit(struct endpoint *ep, struct ibv_send_wr *wr)
{
	struct ibv_qp_ex *qp = by_wr_ex ? ibv_qp_to_qp_ex(ep->qp) : NULL;

	if (!qp) {
		assert_ok(ibv_post_send(ep->qp, wr, &wr));
		return;
	}
	ibv_wr_start(qp);
	build(qp, wr);
	assert_ok(ibv_wr_complete(qp));
}

#define start(...) start_on(self, __VA_ARGS__)
#define start_on(ep, ...) start_request(ep, (struct request){ .opcode = __VA_ARGS__ })
static void start_request(struct endpoint *ep, struct request request)
{
	struct ibv_sge sge;
	struct ibv_send_wr wr = build_send_wr(ep, &request, &sge);

	submit(ep, &wr);
}

static void finish(void)
{
	expect_success(self, 0);
}

/* The wrong program does it before the wait, and its twin afterwards. */
#define too_early(action, wait) \
	do {                    \
		if (!wrong)     \
			wait;   \
		action;         \
		if (wrong)      \
			wait;   \
	} while (0)

static struct ibv_mr *register_pages(size_t length)
{
	void *pages =
		mmap(NULL, length, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	assert_ptr_not_equal(pages, MAP_FAILED);
	return created(ibv_reg_mr(self->pd, memset(pages, 1, length), length, FULL_ACCESS));
}

static struct endpoint *second_connection(void)
{
	struct endpoint *other = ep_sibling(self), *end = ep_sibling(self);

	ep_connect(other, end);
	return other;
}

/* ---- Buffers that change ---- */

MISTAKE(reuses_a_write_buffer)
{
	open_pair();
	start(WRITE, near(0, 8192), far(0, 8192));
	too_early(fill(near(0, 8192), fresh_seed()), finish());
}

MISTAKE(changes_the_last_byte_of_a_long_send)
{
	open_pair();
	post_recv(peer, far(0, SIZE), 0);
	start(IBV_WR_SEND, near(0, SIZE - 1));
	too_early(self->buffer[SIZE - 2]++, finish());
}

MISTAKE(reuses_an_unsignalled_buffer)
{
	open_pair();
	start(WRITE, near(0, 8), far(0, 8), .unsignaled = true);
	start(WRITE, near(8, 8), far(8, 8));
	too_early(self->buffer[0]++, finish());
}

MISTAKE(forgets_the_inline_flag)
{
	open_pair();
	start(WRITE, near(0, 32), far(0, 32), .flags = wrong ? 0 : IBV_SEND_INLINE);
	self->buffer[31]++;
	finish();
}

MISTAKE(reuses_a_datagram)
{
	open_pair(.type = IBV_QPT_UD);
	post_recv(peer, far(0, PAGE), 0);
	start(IBV_WR_SEND, near(0, 100));
	too_early(self->buffer[50]++, finish());
}

MISTAKE(changes_the_second_entry_of_a_list)
{
	struct ibv_send_wr wr;
	struct ibv_sge sges[2];

	open_pair(.max_sge = 2);
	wr = build_send_wr(self, &(struct request){ WRITE, near(0, 13), .remote = far(0, 113) },
			   sges);
	sges[1] = span_sge(near(PAGE, 100));
	wr.num_sge = 2;
	submit(self, &wr);
	too_early(self->buffer[PAGE + 99]++, finish());
}

MISTAKE(laps_its_ring_of_buffers)
{
	const uint32_t slots = wrong ? 31 : 32;

	open_pair();
	for (uint32_t i = 0; i < 32; i++) {
		store_word(near(i % slots * 8, 8), i);
		start(WRITE, near(i % slots * 8, 8), far(i * 8, 8), .unsignaled = i < 31);
	}
	finish();
}

MISTAKE(takes_one_poll_for_enough)
{
	struct ibv_wc wc;
	bool done;

	open_pair();
	start(WRITE, near(0, 64), far(0, 64));
	done = poll_once(self, &wc);
	too_early(self->buffer[0]++, (done ? (void)0 : finish()));
}

static void sleep_until_completion(void)
{
	expect_cq_event(self);
	finish();
}

MISTAKE(reuses_a_buffer_and_sleeps)
{
	open_pair(.channel = true);
	assert_ok(ibv_req_notify_cq(self->cq, 0));
	start(WRITE, near(0, 3 * SIZE / 4 + 3), far(0, 3 * SIZE / 4 + 3));
	too_early(self->buffer[3 * SIZE / 4]++, sleep_until_completion());
}

static void *scribble_on_signal(void *argument)
{
	const bool *go = argument;

	wait_until(__atomic_load_n(go, __ATOMIC_ACQUIRE));
	self->buffer[7]++;
	return NULL;
}

MISTAKE(lets_another_thread_reuse_a_buffer)
{
	bool go = false;
	pthread_t thread;

	open_pair();
	start(WRITE, near(0, 64), far(0, 64), .unsignaled = true);
	start(WRITE, near(64, 64), far(64, 64));
	go = true;
	too_early((assert_ok(pthread_create(&thread, NULL, scribble_on_signal, &go)),
		   assert_ok(pthread_join(thread, NULL))),
		  finish());
}

/* The twin polls no completion of its request, and is right all the same. */
MISTAKE(reuses_a_buffer_before_the_reply)
{
	open_pair();
	post_recv(peer, far(0, 8), 0);
	post_recv(self, near(PAGE, 8), 0);
	start(IBV_WR_SEND, near(0, 8), .unsignaled = true);
	too_early(self->buffer[0]++, ({
			  expect_success(peer, 0);
			  perform(peer, IBV_WR_SEND, far(8, 8));
			  finish();
		  }));
}

MISTAKE(clears_a_read_buffer_too_late)
{
	open_pair();
	start(READ, near(0, 256), far(0, 256));
	too_early(memset(self->buffer, 0, 256), finish());
}

MISTAKE(writes_an_atomics_result_and_sleeps)
{
	open_pair(.channel = true);
	assert_ok(ibv_req_notify_cq(self->cq, 0));
	start(ADD, near(0, 8), far(0, 8));
	too_early(store_word(near(0, 8), 0), sleep_until_completion());
}

/* The driver cannot look at that buffer, which is no sign that it has changed. */
static void sleep_on_a_refused_read(void)
{
	struct ibv_mr *mr = created(ibv_reg_mr(self->pd, self->buffer, PAGE, 0));

	fill(near(0, PAGE), fresh_seed());
	assert_ok(ibv_req_notify_cq(self->cq, 0));
	start(READ, mr_span(mr, 0, PAGE), far(0, PAGE));
	expect_cq_event(self);
	expect_completion(self, 0, IBV_WC_LOC_PROT_ERR);
	assert_ok(ibv_dereg_mr(mr));
}

MISTAKE(reuses_a_buffer_and_sleeps_on_an_error)
{
	open_pair(.channel = true);
	start(WRITE, near(0, 64), far(0, 64));
	too_early(self->buffer[0]++, finish());
	sleep_on_a_refused_read();
}

/* ---- Fences ---- */

static void forward(enum ibv_wr_opcode first, uint32_t length)
{
	open_pair();
	start(first, near(0, length), far(0, length), .unsignaled = true);
	start(WRITE, near(length - 1, 64), far(PAGE, 64), .flags = wrong ? 0 : IBV_SEND_FENCE);
	finish();
}

MISTAKE(forwards_a_read_with_no_fence)
{
	forward(READ, 1000);
}

MISTAKE(forwards_an_atomic_with_no_fence)
{
	forward(ADD, 8);
}

MISTAKE(overwrites_what_it_is_reading)
{
	open_pair();
	start(READ, near(0, PAGE), far(0, PAGE), .unsignaled = true);
	start(WRITE, near(PAGE, 1), far(PAGE - 1, 1),
	      .flags = IBV_SEND_INLINE | (wrong ? 0 : IBV_SEND_FENCE));
	finish();
}

MISTAKE(fences_the_wrong_request)
{
	open_pair();
	start(READ, near(0, 64), far(0, 64), .unsignaled = true,
	      .flags = wrong ? IBV_SEND_FENCE : 0);
	start(WRITE, near(64, 8), far(64, 8), .unsignaled = true,
	      .flags = wrong ? 0 : IBV_SEND_FENCE);
	start(WRITE, near(0, 64), far(PAGE, 64));
	finish();
}

MISTAKE(counts_on_a_fence_across_qps)
{
	struct endpoint *other;

	open_pair();
	other = second_connection();
	start(READ, near(0, 64), far(0, 64));
	too_early(start_on(other, WRITE, near(0, 64), near(PAGE, 64), .flags = IBV_SEND_FENCE),
		  finish());
	finish();
}

/* ---- Memory that goes ---- */

static void deregister_under(enum ibv_wr_opcode opcode)
{
	struct ibv_mr *mr;

	open_pair();
	mr = register_pages(PAGE);
	start(opcode, mr_span(mr, 0, PAGE), far(0, PAGE));
	too_early(assert_ok(ibv_dereg_mr(mr)), finish());
}

MISTAKE(deregisters_under_a_write)
{
	deregister_under(WRITE);
}

MISTAKE(deregisters_under_a_read)
{
	deregister_under(READ);
}

MISTAKE(posts_with_a_deregistered_key)
{
	struct ibv_mr *mr;
	struct span span;

	open_pair();
	mr = register_pages(PAGE);
	span = mr_span(mr, 0, PAGE);
	too_early(assert_ok(ibv_dereg_mr(mr)),
		  (start(WRITE, span, far(0, PAGE)), (void)wait_completion(self)));
}

static void receive_a_message(void)
{
	post(peer, IBV_WR_SEND, far(0, 100));
	wait_completion(peer);
	wait_completion(self);
}

static void deregister_under_receive(uint32_t srq_depth)
{
	struct ibv_mr *mr;

	open_pair(.srq_depth = srq_depth);
	mr = register_pages(PAGE);
	post_recv(self, mr_span(mr, 0, PAGE), 0);
	too_early(assert_ok(ibv_dereg_mr(mr)), receive_a_message());
}

MISTAKE(deregisters_under_a_receive)
{
	deregister_under_receive(NO_SRQ);
}

MISTAKE(deregisters_under_a_shared_receive)
{
	deregister_under_receive(WITH_SRQ);
}

static void unmap_under_write(void (*wait)(void))
{
	struct ibv_mr *mr;

	open_pair(.channel = true);
	mr = register_pages(PAGE);
	if (wait != finish)
		assert_ok(ibv_req_notify_cq(self->cq, 0));
	start(WRITE, mr_span(mr, 0, PAGE), far(0, PAGE));
	too_early(assert_ok(munmap(mr->addr, PAGE)), wait());
	assert_ok(ibv_dereg_mr(mr));
}

MISTAKE(unmaps_under_a_write)
{
	unmap_under_write(finish);
}

MISTAKE(unmaps_under_a_write_and_sleeps)
{
	unmap_under_write(sleep_until_completion);
}

MISTAKE(unmaps_under_a_receive)
{
	struct ibv_mr *mr;

	open_pair();
	mr = register_pages(PAGE);
	post_recv(self, mr_span(mr, 0, PAGE), 0);
	too_early(assert_ok(munmap(mr->addr, PAGE)), receive_a_message());
	assert_ok(ibv_dereg_mr(mr));
}

/* Both detach the region. The twin's buffer keeps its pages. */
static struct ibv_mr *replace_a_page(int byte)
{
	struct ibv_mr *mr;
	void *page;

	open_pair();
	mr = register_pages(2 * PAGE);
	page = (uint8_t *)mr->addr + (wrong ? 0 : PAGE);
	assert_ptr_equal(mmap(page, PAGE, PROT_READ | PROT_WRITE,
			      MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0),
			 page);
	memset(page, byte, PAGE);
	return mr;
}

MISTAKE(sends_with_a_cached_key)
{
	struct ibv_mr *mr = replace_a_page(2);

	start(WRITE, mr_span(mr, 0, PAGE), far(0, PAGE));
	finish();
	assert_ok(ibv_dereg_mr(mr));
}

MISTAKE(receives_with_a_cached_key)
{
	struct ibv_mr *mr = replace_a_page(1);

	post_recv(self, mr_span(mr, 0, PAGE), 0);
	receive_a_message();
	assert_ok(ibv_dereg_mr(mr));
}

MISTAKE(reads_into_discarded_pages)
{
	struct ibv_mr *mr;

	open_pair();
	mr = register_pages(PAGE);
	assert_ok(wrong ? madvise(mr->addr, PAGE, MADV_DONTNEED) :
			  mprotect(mr->addr, PAGE, PROT_READ));
	assert_ok(mprotect(mr->addr, PAGE, PROT_READ | PROT_WRITE));
	start(READ, mr_span(mr, 0, PAGE), far(0, PAGE));
	finish();
	assert_ok(ibv_dereg_mr(mr));
}

/* ---- Limits, events and threads ---- */

MISTAKE(reads_more_than_the_peer_allows)
{
	struct ibv_qp_attr attr;

	open_pair();
	ep_set_state(peer, IBV_QPS_RESET);
	attr = link_attr(peer, self);
	attr.max_dest_rd_atomic = 4;
	ep_bring_up(peer, attr, IBV_QPS_RTS);
	for (uint32_t left = wrong ? 5 : 4; left; left--)
		start(READ, near(left * 8, 8), far(0, 8), .unsignaled = left > 1);
	finish();
}

static void acknowledge_completion_event(unsigned int times)
{
	struct ibv_cq *cq;
	void *context;

	open_pair(.channel = true);
	assert_ok(ibv_req_notify_cq(self->cq, 0));
	start(WRITE, near(0, 8), far(0, 8));
	assert_ok(ibv_get_cq_event(self->channel, &cq, &context));
	ibv_ack_cq_events(cq, wrong ? times : 1);
	finish();
	ep_close(self);
}

MISTAKE(never_acknowledges_a_completion_event)
{
	acknowledge_completion_event(0);
}

MISTAKE(acknowledges_a_completion_event_twice)
{
	acknowledge_completion_event(2);
}

MISTAKE(never_acknowledges_an_asynchronous_event)
{
	struct ibv_async_event event;

	open_pair(.srq_depth = WITH_SRQ);
	ep_set_state(self, IBV_QPS_ERR);
	assert_ok(ibv_get_async_event(self->context, &event));
	if (!wrong)
		ibv_ack_async_event(&event);
	ep_destroy_qp(self);
}

static pthread_mutex_t domain_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_barrier_t each_round;

static void *post_in_turns(void *ep)
{
	for (int i = 0; i < 8; i++) {
		pthread_barrier_wait(&each_round);
		if (!wrong)
			pthread_mutex_lock(&domain_lock);
		start_on(ep, WRITE, near(0, 8), far(0, 8), .unsignaled = true);
		if (!wrong)
			pthread_mutex_unlock(&domain_lock);
	}
	return NULL;
}

MISTAKE(shares_a_thread_domain)
{
	pthread_t thread;

	open_pair(.domain = THREAD_DOMAIN);
	assert_ok(pthread_barrier_init(&each_round, NULL, 2));
	assert_ok(pthread_create(&thread, NULL, post_in_turns, self));
	post_in_turns(self);
	assert_ok(pthread_join(thread, NULL));
}

/* ---- Warnings ---- */

static void receive_twice(uint32_t srq_depth)
{
	open_pair(.srq_depth = srq_depth);
	post_recv(self, near(0, 200), 0);
	post_recv(self, near(wrong ? 199 : 200, 200), 0);
	receive_a_message();
	post_recv(self, near(0, 199), 0);
}

MISTAKE(overlaps_two_receives)
{
	receive_twice(NO_SRQ);
}

MISTAKE(overlaps_two_shared_receives)
{
	receive_twice(WITH_SRQ);
}

MISTAKE(reads_into_a_posted_receive)
{
	open_pair();
	post_recv(self, near(0, PAGE), 0);
	start(READ, near(wrong ? 8 : PAGE, 8), far(0, 8));
	finish();
}

MISTAKE(closes_the_device_with_a_cq_alive)
{
	struct ibv_context *context = open_device();
	struct ibv_cq *cq = created(ibv_create_cq(context, 1, NULL, NULL, 0));

	if (!wrong)
		assert_ok(ibv_destroy_cq(cq));
	assert_ok(ibv_close_device(context));
}

MISTAKE(ignores_a_failed_destroy)
{
	struct ibv_pd *pd = created(ibv_alloc_pd(open_device()));
	struct ibv_mr *mr = created(ibv_reg_mr(pd, &wrong, 1, 0));

	assert_int_equal(ibv_dealloc_pd(pd), EBUSY);
	assert_ok(ibv_dereg_mr(mr));
	if (!wrong)
		assert_ok(ibv_dealloc_pd(pd));
}

/* The driver runs QPs in turn, so the second one's completion shows that the SEND has been tried.
 */
MISTAKE(sends_before_the_receive_is_posted)
{
	struct endpoint *other;

	open_pair();
	other = second_connection();
	too_early(({
			  start(IBV_WR_SEND, near(0, 8));
			  start_on(other, WRITE, near(0, 8), near(PAGE, 8));
			  finish();
		  }),
		  post_recv(peer, far(0, 8), 0));
	finish();
}

MISTAKE(sizes_a_cq_for_one_of_its_queues)
{
	open_pair(.depth = 128, .cqe = wrong ? 128 : 256);
}

MISTAKE(locks_more_than_most_users_may)
{
	struct ibv_mr *first, *second;

	self = ep_open();
	first = register_pages(5 << 20);
	too_early(second = register_pages(5 << 20), assert_ok(ibv_dereg_mr(first)));
	assert_ok(ibv_dereg_mr(second));
}

MISTAKE(asks_for_too_deep_a_send_queue)
{
	self = ep_open(.depth = wrong ? 8193 : 8192);
}

MISTAKE(drains_a_send_queue)
{
	open_pair();
	ep_set_state(self, wrong ? IBV_QPS_SQD : IBV_QPS_ERR);
}

#define ROW(kind, function)               \
	{                                 \
		kind, #function, function \
	}

static const struct {
	const char *kind, *name;
	void (*run)(void);
} mistakes[] = {
	ROW("send-buffer-changed", reuses_a_write_buffer),
	ROW("send-buffer-changed", changes_the_last_byte_of_a_long_send),
	ROW("send-buffer-changed", reuses_an_unsignalled_buffer),
	ROW("send-buffer-changed", forgets_the_inline_flag),
	ROW("send-buffer-changed", reuses_a_datagram),
	ROW("send-buffer-changed", changes_the_second_entry_of_a_list),
	ROW("send-buffer-changed", laps_its_ring_of_buffers),
	ROW("send-buffer-changed", takes_one_poll_for_enough),
	ROW("send-buffer-changed", reuses_a_buffer_and_sleeps),
	ROW("send-buffer-changed", lets_another_thread_reuse_a_buffer),
	ROW("send-buffer-changed", reuses_a_buffer_before_the_reply),
	ROW("send-buffer-changed", reuses_a_buffer_and_sleeps_on_an_error),
	ROW("read-buffer-written", clears_a_read_buffer_too_late),
	ROW("read-buffer-written", writes_an_atomics_result_and_sleeps),
	ROW("missing-fence", forwards_a_read_with_no_fence),
	ROW("missing-fence", forwards_an_atomic_with_no_fence),
	ROW("missing-fence", overwrites_what_it_is_reading),
	ROW("missing-fence", fences_the_wrong_request),
	ROW("missing-fence", counts_on_a_fence_across_qps),
	ROW("region-deregistered", deregisters_under_a_write),
	ROW("region-deregistered", deregisters_under_a_read),
	ROW("region-deregistered", posts_with_a_deregistered_key),
	ROW("region-deregistered", deregisters_under_a_receive),
	ROW("region-deregistered", deregisters_under_a_shared_receive),
	ROW("buffer-freed", unmaps_under_a_write),
	ROW("buffer-freed", unmaps_under_a_write_and_sleeps),
	ROW("buffer-freed", unmaps_under_a_receive),
	ROW("stale-key", sends_with_a_cached_key),
	ROW("stale-key", receives_with_a_cached_key),
	ROW("stale-key", reads_into_discarded_pages),
	ROW("too-many-reads", reads_more_than_the_peer_allows),
	ROW("event-acknowledgement", never_acknowledges_a_completion_event),
	ROW("event-acknowledgement", acknowledges_a_completion_event_twice),
	ROW("event-acknowledgement", never_acknowledges_an_asynchronous_event),
	ROW("thread-domain-shared", shares_a_thread_domain),
	ROW("buffers-overlap", overlaps_two_receives),
	ROW("buffers-overlap", overlaps_two_shared_receives),
	ROW("buffers-overlap", reads_into_a_posted_receive),
	ROW("object-leaked", closes_the_device_with_a_cq_alive),
	ROW("destroy-failed", ignores_a_failed_destroy),
	ROW("receiver-not-ready", sends_before_the_receive_is_posted),
	ROW("cq-too-small", sizes_a_cq_for_one_of_its_queues),
	ROW("locked-memory", locks_more_than_most_users_may),
	ROW("not-portable", asks_for_too_deep_a_send_queue),
	ROW("not-portable", drains_a_send_queue),
};

int main(int argc, char **argv)
{
	for (int i = 2; i < argc; i++) {
		wrong |= !strcmp(argv[i], "wrong");
		by_wr_ex |= !strcmp(argv[i], "wr_ex");
		is_remote |= !strcmp(argv[i], "remote");
	}
	setenv("CMOCKA_TEST_ABORT", "1", 1);
	for (EACH(mistake, mistakes)) {
		if (argc == 1) {
			printf("%s %s\n", mistake->name, mistake->kind);
		} else if (!strcmp(argv[1], mistake->name)) {
			mistake->run();
			ep_close_all();
			return 0;
		}
	}
	return argc != 1;
}
