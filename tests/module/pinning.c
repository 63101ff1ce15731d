// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Registered pages are pinned, charged against RLIMIT_MEMLOCK, and given back. */
#include <signal.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include "tests/module/identity.h"
#include "tests/module/region.h"

#define LIMIT (256 * KIB)
#define LARGE_CQ 100000

static void lower_limit(struct endpoint *ep, void *unused)
{
	assert_ok(setrlimit(RLIMIT_MEMLOCK, &(struct rlimit){ LIMIT, LIMIT }));
}

static void expect_pinned(const struct endpoint *ep, long bytes)
{
	assert_int_equal(bytes_charged(ep), bytes);
	wait_until(pages_pinned() == bytes / PAGE);
}

static void every_page_touched_is_charged(void **state)
{
	struct endpoint *user = spawn_as(USER, .size = LIMIT);

	expect_pinned(user, LIMIT);
	register_instead(ep_span(user, PAGE - 1, 2), FULL_ACCESS);
	expect_pinned(user, 2 * PAGE);
	register_instead(ep_span(user, 0, 3 * PAGE), IBV_ACCESS_REMOTE_READ);
	expect_pinned(user, 3 * PAGE);
	ep_dereg_buffer(user);
	expect_pinned(user, 0);
}

static void register_one_more_byte(struct endpoint *ep, void *unused)
{
	assert_refused(ibv_reg_mr(ep->pd, ep->buffer + LIMIT, 1, FULL_ACCESS), ENOMEM);
}

static void user_may_pin_up_to_the_limit(void **state)
{
	struct endpoint *user = spawn_as(USER, .size = 2 * LIMIT);
	struct span too_much = ep_span(user, 0, LIMIT + 1);

	ep_call(user, lower_limit, NULL, 0);
	assert_int_equal(try_register(&too_much, FULL_ACCESS), ENOMEM);
	expect_pinned(user, 0);

	register_instead(ep_span(user, 0, LIMIT), FULL_ACCESS);
	ep_call(user, register_one_more_byte, NULL, 0);
	expect_pinned(user, LIMIT);
}

static void root_may_pin_beyond_the_limit(void **state)
{
	struct endpoint *root = ep_spawn(.size = 2 * LIMIT);

	ep_call(root, lower_limit, NULL, 0);
	register_instead(ep_span(root, 0, 2 * LIMIT), FULL_ACCESS);
	expect_pinned(root, 2 * LIMIT);
}

static void failed_registration_leaves_nothing_pinned(void **state)
{
	struct endpoint *self = ep_open(.size = 4 * MIB);
	struct span all = ep_span(self, 0, self->config.size);

	assert_ok(mprotect(self->buffer + all.length - PAGE, PAGE, PROT_NONE));
	assert_int_equal(try_register(&all, FULL_ACCESS), EFAULT);
	expect_pinned(self, 0);
}

static void mapping_a_peer_pins_nothing(void **state)
{
	struct endpoint *owner = spawn_as(USER, .size = LIMIT),
			*reader = spawn_as(USER, .size = PAGE);

	ep_connect(owner, reader);
	transfer(reader, IBV_WR_RDMA_WRITE, ep_span(reader, 0, PAGE), ep_span(owner, 0, PAGE));
	assert_int_equal(bytes_charged(reader), PAGE);
	assert_int_equal(pages_pinned(), LIMIT / PAGE + 1);

	/* The reader's mapping must not keep the pages of the dead. */
	peer_kill(owner);
	expect_pinned(reader, PAGE);
}

static void queues_of_the_dead_go_though_a_peer_maps_them(void **state)
{
	struct endpoint *reader = spawn_as(USER);
	const long before = kernel_memory("VmallocUsed:");
	struct endpoint *owner = spawn_as(USER, .cqe = LARGE_CQ);
	struct ibv_qp_attr impatient = impatient_link_attr(reader, owner);

	ep_bring_up(reader, impatient, IBV_QPS_RTS);
	ep_bring_up(owner, link_attr(owner, reader), IBV_QPS_RTS);
	expect_delivery(reader, owner);
	assert_true(kernel_memory("VmallocUsed:") - before > LARGE_CQ * 64L);

	peer_kill(owner);
	wait_until(kernel_memory("VmallocUsed:") - before < MIB);
	perform_expecting(reader, IBV_WC_RETRY_EXC_ERR, IBV_WR_SEND, ep_span(reader, 0, 8));
}

static void leave_a_child(struct endpoint *ep, void *child)
{
	pid_t pid = fork();

	if (!pid)
		_exit(pause());
	assert_return_code(pid, errno);
	*(pid_t *)child = pid;
}

static void pages_of_the_dead_go_though_a_child_has_the_device(void **state)
{
	struct endpoint *owner = spawn_as(USER, .size = LIMIT);
	struct endpoint *reader = spawn_as(OTHER_USER, .size = PAGE);
	pid_t child = 0;

	ep_bring_up(reader, impatient_link_attr(reader, owner), IBV_QPS_RTS);
	ep_bring_up(owner, link_attr(owner, reader), IBV_QPS_RTS);
	/* The driver still has this to send when the pages go. */
	post(owner, IBV_WR_SEND, ep_span(owner, 0, PAGE));
	ep_call(owner, leave_a_child, &child, sizeof(child));
	peer_kill(owner);
	expect_pinned(reader, PAGE);

	post_recv(reader, ep_span(reader, 0, PAGE), 1);
	perform_expecting(reader, IBV_WC_RETRY_EXC_ERR, IBV_WR_RDMA_READ, ep_span(reader, 0, 8),
			  ep_span(owner, 0, 8));
	assert_ok(kill(child, SIGKILL));
}

int main(void)
{
	struct CMUnitTest tests[] = {
		TEST(every_page_touched_is_charged),
		TEST(user_may_pin_up_to_the_limit),
		TEST(root_may_pin_beyond_the_limit),
		TEST(failed_registration_leaves_nothing_pinned),
		TEST(mapping_a_peer_pins_nothing),
		TEST(queues_of_the_dead_go_though_a_peer_maps_them),
		TEST(pages_of_the_dead_go_though_a_child_has_the_device),
	};

	return RUN_MODULE_TESTS(tests);
}
