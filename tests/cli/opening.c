// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Uses the device in every way that needs the preload library. It is a program and a plug-in. */
#include <rdma/rdma_cma.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "tests/support/filter.h"
#include "tests/support/harness.h"

static void use_every_way(struct endpoint *self, struct endpoint *other)
{
	struct span ours = ep_span(self, 0, self->config.size);
	struct span theirs = ep_span(other, 0, self->config.size);
	struct rdma_event_channel *events = created(rdma_create_event_channel());
	struct rdma_cm_id *id;

	assert_ok(access("/sys/class/infiniband/softhca0", F_OK));
	transfer(self, IBV_WR_RDMA_WRITE, ours, theirs);
	transfer(self, IBV_WR_RDMA_READ, ours, theirs);
	expect_delivery(other, self);
	assert_ok(rdma_create_id(events, &id, NULL, RDMA_PS_TCP));
	assert_ok(rdma_destroy_id(id));
	rdma_destroy_event_channel(events);
}

static void with_a_peer(void **state)
{
	struct pair pair = connected_pair(.size = MIB, .channel = true);

	use_every_way(pair.self, pair.peer);
}

/* The filter stays, so this comes last. */
static void without_spawning(void **state)
{
	static const long calls[] = { SYS_clone, SYS_clone3, SYS_execve, SYS_execveat,
#ifdef SYS_fork
				      SYS_fork,	 SYS_vfork
#endif
	};
	struct endpoint *self, *other;

	for (size_t i = 0; i < COUNT_OF(calls); i++)
		die_on_call(calls[i]);
	self = ep_open(.size = MIB);
	other = ep_open(.size = MIB);
	ep_connect(self, other);
	use_every_way(self, other);
}

__attribute__((visibility("default"))) int main(void)
{
	const struct CMUnitTest tests[] = { TEST(with_a_peer), TEST(without_spawning) };
	int failed = RUN_TESTS(tests);

	/* LeakSanitizer would start a process. */
	fflush(NULL);
	_exit(failed);
}
