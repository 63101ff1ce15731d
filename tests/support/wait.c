// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include <fcntl.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <sys/time.h>
#include <time.h>

#include "tests/support/wait.h"

#define ATTEMPTS_PER_YIELD 64

uint64_t now_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000 * NS_PER_MS + now.tv_nsec;
}

bool keep_waiting(struct patience *patience)
{
	if (++patience->attempts % ATTEMPTS_PER_YIELD)
		return true;
	if (!patience->deadline)
		patience->deadline = now_ns() + WAIT_LIMIT_MS * NS_PER_MS;
	sched_yield();
	return now_ns() < patience->deadline;
}

bool has_fired(timer_t timer)
{
	struct itimerspec left;

	assert_ok(timer_gettime(timer, &left));
	return !left.it_value.tv_sec && !left.it_value.tv_nsec;
}

bool is_readable(int fd, int timeout_ms)
{
	struct pollfd request = { .fd = fd, .events = POLLIN };
	int ready;

	do {
		ready = poll(&request, 1, timeout_ms);
	} while (ready < 0 && errno == EINTR);
	assert_return_code(ready, errno);
	return ready;
}

void wait_readable(int fd)
{
	require(is_readable(fd, WAIT_LIMIT_MS), "descriptor %d did not become readable", fd);
}

void set_nonblocking(int fd)
{
	assert_ok(fcntl(fd, F_SETFL, fcntl(fd, F_GETFL) | O_NONBLOCK));
}

static void do_nothing(int number)
{
}

void set_interruptions(bool on)
{
	const struct timeval period = { .tv_usec = on ? 10000 : 0 };

	assert_ok(sigaction(SIGALRM, &(struct sigaction){ .sa_handler = do_nothing }, NULL));
	assert_ok(setitimer(ITIMER_REAL, &(struct itimerval){ period, period }, NULL));
}
