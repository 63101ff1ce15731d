// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * A program or its daemon runs out of descriptors or of memory, at each step of a set-up in turn.
 * The call fails with an errno that says what is short, and nothing leaks or dies.
 */
#include <fcntl.h>
#include <rdma/rdma_cma.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include "tests/support/harness.h"
#include "tests/support/process.h"

#define MAX_STEPS 200
#define MEMORY_STEP (64UL * KIB)
#define REGION_SIZE (256 * KIB)
#define CQ_ENTRIES 4096

enum party {
	PROGRAM,
	DAEMON
};

static struct ibv_device *device;
static void *memory;

struct objects {
	struct ibv_context *context;
	struct ibv_comp_channel *channel;
	struct ibv_pd *pd;
	struct ibv_mr *mr;
	struct ibv_cq *cq;
	struct ibv_qp *qp;
	struct rdma_event_channel *events;
};

static bool create(struct objects *o)
{
	struct ibv_qp_init_attr init = { .cap = { CQ_ENTRIES, CQ_ENTRIES, 1, 1, 0 },
					 .qp_type = IBV_QPT_RC };

	o->context = ibv_open_device(device);
	o->channel = o->context ? ibv_create_comp_channel(o->context) : NULL;
	o->pd = o->channel ? ibv_alloc_pd(o->context) : NULL;
	o->mr = o->pd ? ibv_reg_mr(o->pd, memory, REGION_SIZE, FULL_ACCESS) : NULL;
	o->cq = o->mr ? ibv_create_cq(o->context, CQ_ENTRIES, NULL, o->channel, 0) : NULL;
	init.send_cq = init.recv_cq = o->cq;
	o->qp = o->cq ? ibv_create_qp(o->pd, &init) : NULL;
	o->events = o->qp ? rdma_create_event_channel() : NULL;
	return o->events;
}

static void destroy(const struct objects *o)
{
	if (o->events)
		rdma_destroy_event_channel(o->events);
	assert_ok(o->qp ? ibv_destroy_qp(o->qp) : 0);
	assert_ok(o->cq ? ibv_destroy_cq(o->cq) : 0);
	assert_ok(o->mr ? ibv_dereg_mr(o->mr) : 0);
	assert_ok(o->pd ? ibv_dealloc_pd(o->pd) : 0);
	assert_ok(o->channel ? ibv_destroy_comp_channel(o->channel) : 0);
	assert_ok(o->context ? ibv_close_device(o->context) : 0);
}

static int try_open(void)
{
	int fd = open("/dev/infiniband/uverbs0", O_RDWR | O_CLOEXEC);

	if (fd < 0)
		return errno;
	assert_ok(close(fd));
	return ENOENT;
}

/* Returns 0 or the errno of the call that failed. */
static int set_up_within(pid_t pid, int resource, rlim_t limit)
{
	struct objects objects = { 0 };
	struct rlimit usual;
	int err;

	assert_ok(prlimit(pid, resource, NULL, &usual));
	assert_ok(prlimit(pid, resource, &(struct rlimit){ limit, usual.rlim_max }, NULL));
	errno = 0;
	err = create(&objects) ? 0 : errno ?: -1;
	/* When open() fails, libibverbs tries another path, and reports that one's absence. */
	if (!objects.context && err == ENOENT)
		err = try_open();
	destroy(&objects);
	assert_ok(prlimit(pid, resource, &usual, NULL));
	return err;
}

/* The number below which just so many descriptors are free. */
static rlim_t limit_for(pid_t pid, unsigned int spare)
{
	char path[64];

	for (rlim_t fd = 0;; fd++) {
		snprintf(path, sizeof(path), "/proc/%d/fd/%lu", pid, fd);
		if (access(path, F_OK) && !spare--)
			return fd;
	}
}

static void sweep(enum party party, int resource, int expected)
{
	struct ibv_device **devices = created(ibv_get_device_list(NULL));
	struct ibv_context *context = open_device();
	const pid_t daemon = serving_process(context->cmd_fd);
	const pid_t pid = party == DAEMON ? daemon : getpid();
	struct objects lasting = { 0 };
	unsigned int step, own, its;
	int err = -1;

	device = devices[0];
	/* What the libraries keep for good is there from now on. */
	assert_true(create(&lasting));
	assert_ok(ibv_dereg_mr(lasting.mr));
	lasting.mr = NULL;
	own = count_descriptors(getpid());
	its = count_descriptors(daemon);

	for (step = 0; err; step++) {
		assert_in_range(step, 0, MAX_STEPS);
		err = set_up_within(pid, resource,
				    resource == RLIMIT_NOFILE ? limit_for(pid, step) :
								status_field(pid, "VmSize:") * KIB +
									step * MEMORY_STEP);
		require(!err || err == expected, "step %u fails with \"%s\"", step, strerror(err));
		assert_int_equal(count_descriptors(getpid()), own);
		wait_until(count_descriptors(daemon) <= its);
	}
	assert_in_range(step, 2, MAX_STEPS);
	destroy(&lasting);
	assert_false(has_ended(daemon));
	assert_ok(ibv_close_device(context));
	ibv_free_device_list(devices);
}

/* ENFILE is for the daemon's, so that nobody raises the program's limit in vain. */
static void descriptors_run_out(void **state)
{
	sweep(TEST_PARAMETER(state), RLIMIT_NOFILE,
	      TEST_PARAMETER(state) == DAEMON ? ENFILE : EMFILE);
}

static void memory_runs_out(void **state)
{
	sweep(TEST_PARAMETER(state), RLIMIT_AS, ENOMEM);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST_WITH(descriptors_run_out, PROGRAM),
		TEST_WITH(descriptors_run_out, DAEMON),
		TEST_WITH(memory_runs_out, PROGRAM),
		TEST_WITH(memory_runs_out, DAEMON),
	};

	memory =
		mmap(NULL, REGION_SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	return RUN_TESTS(tests);
}
