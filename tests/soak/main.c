// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Kills and stops workers at random moments, round after round. The seed decides the traffic, the
 * victims and their fuses; the machine's timing decides the instruction that each strike meets.
 */
#include <getopt.h>
#include <limits.h>
#include <stdio.h>
#include <time.h>

#include "tests/soak/census.h"
#include "tests/soak/script.h"
#include "tests/soak/seats.h"

#define DEFAULT_KILLS 20
#define MAX_VICTIMS 2
#define SHARE_STEPS 1000
#define MAX_OUTSIDE_DELAY_NS 2000000
#define KILLS_PER_NOTICE 1000

static const char usage[] =
	"Usage: soak [--kills NUMBER] [--seconds NUMBER] [--seed NUMBER]\n"
	"Ends after that many kills (20), or sooner if the time is up. The seed is 1 by default.\n";

static uint64_t random_state;

static void raise_quotas(void)
{
	for (unsigned int from = 0; from < SEATS; from++)
		for (unsigned int to = 0; to < SEATS; to++)
			if (from != to)
				board->ledgers[from][to].quota +=
					1 + draw(&random_state, MAX_RAISE);
}

/* Returns the signal if it is to come from outside, and otherwise 0. */
static int choose_fate(unsigned int index)
{
	static const enum activity moments[] = {
		OPENING, OPENING, CONNECTING, CONNECTING, POSTING, POSTING,
		POSTING, POSTING, POSTING,    POSTING,	  POLLING, POLLING,
		SERVING, SERVING, RETIRING,   CLOSING,	  WAITING,
	};
	struct seat *seat = &board->seats[index];
	enum activity moment = moments[draw(&random_state, COUNT_OF(moments))];
	int signal = index == ANCHOR || !draw(&random_state, 3) ? SIGSTOP : SIGKILL;

	if (moment == WAITING)
		return signal;
	if ((moment == OPENING && seat->state != EMPTY) || (moment == CLOSING && index == ANCHOR))
		moment = POSTING;
	seat->doomed = signal == SIGKILL || moment == CLOSING;
	seat->fuse.activity = moment;
	seat->fuse.passes = moment == CONNECTING || moment == POSTING || moment == POLLING ?
				    draw(&random_state, SEATS - 1) :
				    0;
	seat->fuse.share = (double)draw(&random_state, SHARE_STEPS) / SHARE_STEPS;
	seat->fuse.signal = signal;
	return 0;
}

/* Fills the empty seats, and returns once the victims have been struck. */
static void strike(unsigned int victims)
{
	const unsigned int first = draw(&random_state, SEATS);
	const struct timespec delay = { .tv_nsec = draw(&random_state, MAX_OUTSIDE_DELAY_NS) };
	int from_outside[SEATS] = { 0 };

	for (unsigned int seat = 0; seat < SEATS; seat++)
		if (board->seats[seat].state == EMPTY)
			prepare_seat(seat, &random_state);
	raise_quotas();
	for (unsigned int i = first; i < first + victims; i++)
		from_outside[i % SEATS] = choose_fate(i % SEATS);
	for (unsigned int seat = 0; seat < SEATS; seat++)
		if (board->seats[seat].state == EMPTY)
			fill_seat(seat);
	give_order(CARRY_ON);

	for (unsigned int seat = 0; seat < SEATS; seat++) {
		if (from_outside[seat]) {
			nanosleep(&delay, NULL);
			signal_seat(seat, from_outside[seat]);
		}
	}
	await_strikes(SEATS - victims);
}

/* The others must get on with each other, past whatever the stopped ones hold. */
static void work_around_the_stopped(void)
{
	raise_quotas();
	settle(CARRY_ON);
	for (unsigned int seat = 0; seat < SEATS; seat++) {
		const bool dies = draw(&random_state, 2) || board->seats[seat].doomed;

		if (board->seats[seat].state != STOPPED)
			continue;
		if (dies && seat != ANCHOR)
			kill_seat(seat);
		else
			continue_seat(seat);
	}
}

static void play_round(unsigned int victims)
{
	strike(victims);
	if (count_seats(STOPPED))
		work_around_the_stopped();
	settle(AUDIT);
}

static void leave_the_anchor_alone(void)
{
	for (unsigned int seat = 0; seat < SEATS; seat++)
		if (seat != ANCHOR && board->seats[seat].state == RUNNING)
			kill_seat(seat);
	settle(AUDIT);
	settle(FORGET);
	board->order = CARRY_ON;
}

static unsigned long sum(const unsigned long counts[ACTIVITIES])
{
	unsigned long total = 0;

	for (int i = 0; i < ACTIVITIES; i++)
		total += counts[i];
	return total;
}

static void print_counts(const char *what, const unsigned long counts[ACTIVITIES])
{
	printf("%lu %s:", sum(counts), what);
	for (int i = 0; i < ACTIVITIES; i++)
		printf(" %lu %s%s", counts[i], activity_names[i], i + 1 < ACTIVITIES ? "," : "\n");
}

static void play(unsigned long kills, unsigned long seconds)
{
	const uint64_t start = now_ns();
	unsigned long next_notice = KILLS_PER_NOTICE;
	uint64_t slowest = 0;

	tally = (struct tally){ 0 };
	while (sum(tally.kills) < kills && (now_ns() - start) / (1000 * NS_PER_MS) < seconds) {
		const uint64_t began = now_ns();

		play_round(sum(tally.kills) + 1 < kills ? 1 + draw(&random_state, MAX_VICTIMS) : 1);
		if (now_ns() - began > slowest)
			slowest = now_ns() - began;
		if (sum(tally.kills) >= next_notice) {
			printf("%lu kills so far\n", sum(tally.kills));
			next_notice += KILLS_PER_NOTICE;
		}
	}
	print_counts("kills", tally.kills);
	print_counts("stops", tally.stops);
	printf("%llu requests checked on arrival, %llu connections failed as on hardware\n",
	       board->checked, board->broken_lanes);
	printf("the slowest round took %llu ms\n", slowest / NS_PER_MS);
}

static void soak(unsigned long kills, unsigned long seconds)
{
	const struct census unused = take_census(0);
	struct census with_anchor;

	/* A quiet round teaches the fuses, and lets the anchor's queues reach their full size. */
	play_round(0);
	leave_the_anchor_alone();
	with_anchor = take_census(board->seats[ANCHOR].pid);

	play(kills, seconds);

	leave_the_anchor_alone();
	puts("with one worker left:");
	expect_census(&with_anchor, board->seats[ANCHOR].pid);
	kill_seat(ANCHOR);
	puts("with none:");
	expect_census(&unused, 0);
}

static bool parse_number(const char *text, unsigned long *number)
{
	char *end;

	errno = 0;
	*number = strtoul(text, &end, 10);
	return *text >= '0' && *text <= '9' && !*end && !errno;
}

int main(int argc, char **argv)
{
	static const struct option options[] = {
		{ "kills", required_argument, NULL, 0 },
		{ "seconds", required_argument, NULL, 0 },
		{ "seed", required_argument, NULL, 0 },
		{ 0 },
	};
	unsigned long kills = DEFAULT_KILLS, seconds = ULONG_MAX, seed = 1;
	unsigned long *const values[] = { &kills, &seconds, &seed };
	int found, index;

	while (!(found = getopt_long(argc, argv, "", options, &index)))
		if (!parse_number(optarg, values[index]))
			break;
	if (found != -1 || optind < argc) {
		fputs(usage, stderr);
		return EXIT_FAILURE;
	}

	prepare_tests();
	/* Outside a test, cmocka would not say which check failed. */
	setenv("CMOCKA_TEST_ABORT", "1", 1);
	printf("seed %lu\n", seed);
	random_state = seed;
	write_library();
	census_init();
	seats_init();
	soak(kills, seconds);
	return EXIT_SUCCESS;
}
