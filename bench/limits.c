// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Measures what the machine allows.
 *
 *   limits line CPU CPU    nanoseconds for a cache line to go one way between two cores
 *   limits wake CPU CPU    nanoseconds for an eventfd to wake a thread on another core
 *   limits socket CPU CPU  nanoseconds for a message to go one way over a Unix socket
 *   limits memcpy BYTES    bytes per second that memcpy() moves between two warm buffers
 */
#include <err.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/eventfd.h>
#include <sys/socket.h>

#include "bench/process.h"
#include "util/atomic.h"

#define LINE_ROUND_TRIPS 50000
#define EVENT_ROUND_TRIPS 10000
#define COPIED_BYTES (4ULL << 30)
#define PAGE 4096

/* Each side polls one line and writes the other, as two processes do with their buffers. */
static struct {
	u64 turn;
} __attribute__((aligned(PAGE))) lines[2];

static int eventfds[2], sockets[2];

/* Two threads take turns. Each waits for its turn, and then gives the next. */
struct game {
	void (*take_turn)(u64 turn);
	u64 round_trips;
	const char *other_cpu;
};

static void bounce_line(u64 turn)
{
	while (shca_load_acquire(&lines[turn % 2].turn) != turn)
		;
	shca_store_release(&lines[(turn + 1) % 2].turn, turn + 1);
}

static void bounce_event(u64 turn)
{
	eventfd_t count;

	if (eventfd_read(eventfds[turn % 2], &count) || eventfd_write(eventfds[(turn + 1) % 2], 1))
		err(1, "cannot use an eventfd");
}

static void bounce_message(u64 turn)
{
	u64 message = turn;

	if ((turn && recv(sockets[turn % 2], &message, sizeof(message), 0) < 0) ||
	    send(sockets[turn % 2], &message, sizeof(message), 0) < 0)
		err(1, "cannot use a socket");
}

static void play(const struct game *game, u64 first, u64 round_trips)
{
	for (u64 i = 0; i < round_trips; i++)
		game->take_turn(first + 2 * i);
}

static void *answer(void *argument)
{
	const struct game *game = argument;

	pin(game->other_cpu);
	play(game, 1, 2 * game->round_trips);
	return NULL;
}

/* The first half of the game is a warm-up. */
static double one_way_time(struct game game, const char *own_cpu)
{
	pthread_t other;
	u64 start, end;

	if (pthread_create(&other, NULL, answer, &game))
		errx(1, "cannot start a thread");
	pin(own_cpu);
	play(&game, 0, game.round_trips);
	start = shca_clock_ns();
	play(&game, 2 * game.round_trips, game.round_trips);
	end = shca_clock_ns();
	pthread_join(other, NULL);
	return (double)(end - start) / (double)(2 * game.round_trips);
}

static double copy_rate(size_t size)
{
	char *from = aligned_alloc(PAGE, ALIGN(size, PAGE)),
	     *to = aligned_alloc(PAGE, ALIGN(size, PAGE));
	u64 start, elapsed, copied;

	if (!size || !from || !to)
		errx(1, "cannot have buffers of %zu bytes", size);
	memset(from, 1, size);
	memset(to, 2, size);
	start = shca_clock_ns();
	for (copied = 0; copied < COPIED_BYTES; copied += size) {
		memcpy(to, from, size);
		__asm__ volatile("" : : "r"(to) : "memory");
	}
	elapsed = shca_clock_ns() - start;
	free(from);
	free(to);
	return (double)copied * 1e9 / (double)elapsed;
}

int main(int argc, char **argv)
{
	eventfds[0] = eventfd(1, 0);
	eventfds[1] = eventfd(0, 0);
	if (socketpair(AF_UNIX, SOCK_SEQPACKET, 0, sockets))
		err(1, "cannot create a socket pair");
	if (argc == 4 && !strcmp(argv[1], "line"))
		printf("%f\n", one_way_time((struct game){ bounce_line, LINE_ROUND_TRIPS, argv[3] },
					    argv[2]));
	else if (argc == 4 && !strcmp(argv[1], "wake"))
		printf("%f\n",
		       one_way_time((struct game){ bounce_event, EVENT_ROUND_TRIPS, argv[3] },
				    argv[2]));
	else if (argc == 4 && !strcmp(argv[1], "socket"))
		printf("%f\n",
		       one_way_time((struct game){ bounce_message, EVENT_ROUND_TRIPS, argv[3] },
				    argv[2]));
	else if (argc == 3 && !strcmp(argv[1], "memcpy"))
		printf("%f\n", copy_rate(strtoul(argv[2], NULL, 10)));
	else
		errx(2, "usage: limits line|wake|socket CPU CPU | limits memcpy BYTES");
	return 0;
}
