// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Uses the device as a Python extension would, through a libibverbs that only it can see. */
#include <stdio.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include "tests/support/harness.h"

#pragma GCC visibility push(default)
int count_devices(void);
void connect_pair(void);
void use_pair(void);
void fork_pair(void);
void close_pair(void);
#pragma GCC visibility pop

static struct endpoint *first, *second;

int count_devices(void)
{
	int count = 0;

	ibv_free_device_list(created(ibv_get_device_list(&count)));
	return count;
}

void connect_pair(void)
{
	first = ep_open(.type = IBV_QPT_RC);
	second = ep_open(.type = IBV_QPT_RC);
	ep_connect(first, second);
}

void use_pair(void)
{
	expect_delivery(first, second);
	transfer(second, IBV_WR_RDMA_WRITE, ep_span(second, 256, 256), ep_span(first, 256, 256));
	expect_state(first, IBV_QPS_RTS);
}

/* Prints whether a child has the registered memory. */
void fork_pair(void)
{
	int status;
	pid_t child = fork();

	if (!child)
		_exit(!msync(first->buffer + -(uintptr_t)first->buffer % getpagesize(), 1,
			     MS_ASYNC));
	assert_int_equal(waitpid(child, &status, 0), child);
	dprintf(STDOUT_FILENO, "%s\n", status ? "inherited" : "hidden");
}

void close_pair(void)
{
	ep_close_all();
}
