// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* A server that starts as root and gives it up. */
#include <glob.h>
#include <grp.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "drivers/hosted/ipc/protocol.h"
#include "tests/support/filter.h"
#include "tests/support/harness.h"
#include "tests/support/process.h"

#define NOBODY 65534

static void drop_root(struct endpoint *ep, void *arg)
{
	assert_int_equal(geteuid(), 0);
	assert_ok(setgroups(0, NULL));
	assert_ok(setresgid(NOBODY, NOBODY, NOBODY));
	assert_ok(setresuid(NOBODY, NOBODY, NOBODY));
	assert_int_equal(setuid(0), -1);
}

static void exchange(struct endpoint *ep, struct span local, struct span remote)
{
	transfer(ep, IBV_WR_RDMA_WRITE, local, remote);
	transfer(ep, IBV_WR_RDMA_READ, local, remote);
}

static void use_every_way(struct pair pair)
{
	uint32_t size = pair.self->config.size;
	struct span ours = ep_span(pair.self, 0, size);
	struct span theirs = ep_span(pair.peer, 0, size);
	void *late = created(malloc(size));
	struct ibv_mr *mr = created(ibv_reg_mr(pair.self->pd, late, size, FULL_ACCESS));

	exchange(pair.self, ours, theirs);
	exchange(pair.peer, theirs, ours);
	exchange(pair.peer, theirs, mr_span(mr, 0, size));
	expect_delivery(pair.self, pair.peer);
	expect_delivery(pair.peer, pair.self);
	assert_ok(ibv_dereg_mr(mr));
	free(late);
}

/* Whether this process has a descriptor of that one's memory. */
static bool reaches(pid_t pid)
{
	char memory[64], target[64];
	bool found = false;
	glob_t links;

	snprintf(memory, sizeof(memory), "/proc/%d/task/%d/mem", pid, pid);
	assert_ok(glob("/proc/self/fd/*", 0, NULL, &links));
	for (size_t i = 0; i < links.gl_pathc; i++) {
		memset(target, 0, sizeof(target));
		found |= readlink(links.gl_pathv[i], target, sizeof(target) - 1) > 0 &&
			 !strcmp(target, memory);
	}
	globfree(&links);
	return found;
}

/* The peer is a child, which is born unable to open its own memory. It is stopped for a while. */
static void use_undumpable(void)
{
	const uint32_t seed = fresh_seed();
	struct span ours, theirs;
	struct pair pair;

	assert_int_not_equal(prctl(PR_GET_DUMPABLE), 1);
	die_on_becoming_dumpable();
	pair = connected_pair(.size = MIB);
	use_every_way(pair);

	ours = ep_span(pair.self, 0, KIB);
	theirs = ep_span(pair.peer, 0, KIB);
	fill(ours, seed);
	peer_stop(pair.peer);
	perform(pair.self, IBV_WR_RDMA_WRITE, .local = ours, .remote = theirs);
	peer_continue(pair.peer);
	expect_pattern(theirs, seed);

	store_word(theirs, 40);
	perform(pair.self, IBV_WR_ATOMIC_FETCH_AND_ADD, .local = subspan(ours, 0, 8),
		.remote = subspan(theirs, 0, 8), .compare_add = 2);
	assert_int_equal(load_word(theirs), 42);
}

static void drops_before_opening(void **state)
{
	drop_root(NULL, NULL);
	use_undumpable();
}

static void hides_before_opening(void **state)
{
	drop_root(NULL, NULL);
	assert_ok(prctl(PR_SET_DUMPABLE, 0L));
	use_undumpable();
}

/* With no help from the preload library, which does not see these calls. */
static void is_handed_nothing_of_roots(void **state)
{
	struct pair pair = connected_pair(.size = MIB);
	unsigned int mappings = count_mappings(getpid(), "softhca-queues");
	int32_t code = SHCA_REQ_CONTROL;

	assert_ok(syscall(SYS_setresgid, NOBODY, NOBODY, NOBODY));
	assert_ok(syscall(SYS_setresuid, NOBODY, NOBODY, NOBODY));
	use_every_way(pair);
	assert_false(reaches(pair.peer->pid));
	assert_int_equal(count_mappings(getpid(), "softhca-queues"), mappings);

	assert_int_equal(send(pair.self->context->cmd_fd, &code, sizeof(code), 0), sizeof(code));
	assert_int_equal(recv(pair.self->context->cmd_fd, &code, sizeof(code), 0), sizeof(code));
	assert_int_equal(code, -EACCES);
}

static void gives_back_roots_memory(void **state)
{
	struct pair pair = connected_pair(.size = MIB);

	use_every_way(pair);
	assert_true(reaches(pair.peer->pid));
	drop_root(NULL, NULL);
	assert_false(reaches(pair.peer->pid));
	use_every_way(pair);
	assert_false(reaches(pair.peer->pid));
}

static void drops_after_opening(void **state)
{
	struct pair pair = connected_pair(.size = MIB);

	drop_root(NULL, NULL);
	use_every_way(pair);

	ep_call(pair.peer, drop_root, NULL, 0);
	ep_renew_qp(pair.self);
	ep_renew_qp(pair.peer);
	ep_connect(pair.self, pair.peer);
	use_every_way(pair);
}

/* There is no way back to root, so a process can run only one: TEST_FILTER chooses it. */
int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(drops_before_opening),	  TEST(hides_before_opening),
		TEST(is_handed_nothing_of_roots), TEST(gives_back_roots_memory),
		TEST(drops_after_opening),
	};

	return RUN_TESTS(tests);
}
