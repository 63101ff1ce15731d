// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include <stdio.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/soak/seats.h"
#include "tests/soak/worker.h"

struct board *board;
struct tally tally;

static sigset_t news;

void seats_init(void)
{
	board = mmap(NULL, sizeof(*board), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1,
		     0);
	assert_ptr_not_equal(board, MAP_FAILED);
	board->supervisor = getpid();
	for (EACH(seat, board->seats)) {
		seat->bell = eventfd(0, EFD_CLOEXEC);
		assert_return_code(seat->bell, errno);
	}
	sigemptyset(&news);
	sigaddset(&news, SIGCHLD);
	sigaddset(&news, SIGNAL_SETTLED);
	assert_ok(sigprocmask(SIG_BLOCK, &news, NULL));
}

static void open_ledger(struct ledger *ledger, uint64_t *random)
{
	memset(ledger, 0, sizeof(*ledger));
	ledger->seed = mix(draw(random, UINT32_MAX));
}

void prepare_seat(unsigned int index, uint64_t *random)
{
	struct seat *seat = &board->seats[index];

	*seat = (struct seat){ .bell = seat->bell, .seed = draw(random, UINT32_MAX) };
	for (unsigned int other = 0; other < SEATS; other++) {
		open_ledger(&board->ledgers[index][other], random);
		open_ledger(&board->ledgers[other][index], random);
	}
}

void fill_seat(unsigned int index)
{
	struct seat *seat = &board->seats[index];
	pid_t pid;

	seat->state = RUNNING;
	pid = fork();
	assert_return_code(pid, errno);
	if (pid) {
		seat->pid = pid;
		return;
	}
	assert_ok(prctl(PR_SET_PDEATHSIG, SIGKILL));
	if (getppid() != board->supervisor)
		_exit(EXIT_FAILURE);
	run_worker(index);
}

unsigned int count_seats(enum seat_state state)
{
	unsigned int count = 0;

	for (EACH(seat, board->seats))
		count += seat->state == state;
	return count;
}

void give_order(enum order order)
{
	board->order = order;
	board->order_number++;
	for (unsigned int seat = 0; seat < SEATS; seat++)
		ring_bell(seat);
}

static _Noreturn void give_up(const char *why)
{
	static const char *const states[] = { "empty", "running", "stopped", "dead" };

	printf("%s, at order %u (of kind %d)\n", why, board->order_number, board->order);
	for (unsigned int from = 0; from < SEATS; from++) {
		const struct seat *seat = &board->seats[from];

		printf("seat %u: process %d is %s, was last %s, and settled order %u\n", from,
		       seat->pid, states[seat->state], activity_names[seat->fuse.current],
		       seat->settled);
		for (EACH(to, board->ledgers[from]))
			printf("  to %td: quota %u, posted %u, acknowledged %u, received %u\n",
			       to - board->ledgers[from], to->quota, to->posted, to->acknowledged,
			       to->received);
	}
	exit(EXIT_FAILURE);
}

static bool note_strike(struct seat *seat)
{
	int status;

	if ((seat->state != RUNNING && seat->state != STOPPED) ||
	    waitpid(seat->pid, &status, WNOHANG | WUNTRACED) <= 0)
		return false;
	if (WIFSTOPPED(status)) {
		tally.stops[seat->fuse.current]++;
		seat->state = STOPPED;
		return true;
	}
	if (!WIFSIGNALED(status) || WTERMSIG(status) != SIGKILL || !seat->doomed)
		give_up("a worker has failed");
	tally.kills[seat->fuse.current]++;
	seat->state = DEAD;
	return true;
}

static void await_news(void)
{
	static const struct timespec limit = { .tv_sec = 2 * WAIT_LIMIT_MS / 1000 };
	bool struck = false;

	if (TEMP_FAILURE_RETRY(sigtimedwait(&news, NULL, &limit)) < 0)
		give_up("the workers are stuck");
	for (EACH(seat, board->seats))
		struck |= note_strike(seat);
	if (struck)
		give_order(CARRY_ON);
}

void await_strikes(unsigned int left_running)
{
	while (count_seats(RUNNING) > left_running)
		await_news();
}

void settle(enum order order)
{
	give_order(order);
	for (EACH(seat, board->seats))
		while (seat->state == RUNNING && seat->settled != board->order_number)
			await_news();
	if (order != AUDIT)
		return;
	for (EACH(seat, board->seats))
		if (seat->state == DEAD)
			seat->state = EMPTY;
	/* A newcomer must not start with an audit. */
	board->order = CARRY_ON;
}

void signal_seat(unsigned int seat, int signal)
{
	if (signal == SIGKILL)
		board->seats[seat].doomed = true;
	assert_ok(kill(board->seats[seat].pid, signal));
}

void continue_seat(unsigned int seat)
{
	board->seats[seat].state = RUNNING;
	signal_seat(seat, SIGCONT);
}

void kill_seat(unsigned int seat)
{
	signal_seat(seat, SIGKILL);
	while (board->seats[seat].state != DEAD)
		await_news();
}
