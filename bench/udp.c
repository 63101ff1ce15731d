// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * udp stream|ping-pong SIZE COUNT -p PORT [SERVER]
 *
 * What plain UDP sockets do, as a yardstick for RoCE. A stream is sent and received in batches, as
 * fast as it goes, and the client prints how many packets a second have arrived. For a ping-pong it
 * prints the median one-way time in nanoseconds, with both sides asleep while they wait.
 */
#include <arpa/inet.h>
#include <err.h>
#include <poll.h>
#include <stdio.h>

#include "util/base.h"

#define BATCH 64
#define MAX_SIZE 8192
#define BUFFER_SIZE (4 << 20)
#define SILENCE_MS 200

static u8 buffers[BATCH][MAX_SIZE];
static struct iovec vectors[BATCH];
static struct mmsghdr messages[BATCH];

static int must(long result, const char *what)
{
	if (result < 0)
		err(EXIT_FAILURE, "%s", what);
	return (int)result;
}

/* A TCP connection says that both are ready, and carries the result. */
static int meet(int udp, struct sockaddr_in address, const char *server)
{
	int tcp = must(socket(AF_INET, SOCK_STREAM, 0), "socket"), size = BUFFER_SIZE;
	socklen_t length = sizeof(address);

	must(setsockopt(udp, SOL_SOCKET, SO_RCVBUF, &size, sizeof(size)), "SO_RCVBUF");
	must(setsockopt(udp, SOL_SOCKET, SO_SNDBUF, &size, sizeof(size)), "SO_SNDBUF");
	must(bind(udp, (void *)&address, length), "bind");
	if (server) {
		if (!inet_aton(server, &address.sin_addr))
			errx(EXIT_FAILURE, "%s is no IPv4 address", server);
		must(connect(tcp, (void *)&address, length), "connect");
	} else {
		in_port_t port = address.sin_port;

		must(bind(tcp, (void *)&address, length), "bind");
		must(listen(tcp, 1), "listen");
		tcp = must(accept(tcp, (void *)&address, &length), "accept");
		address.sin_port = port;
	}
	must(connect(udp, (void *)&address, length), "connect");
	return tcp;
}

static double receive_stream(int udp, long count)
{
	struct pollfd input = { udp, POLLIN, 0 };
	long received = 0;
	u64 start, end;

	must(poll(&input, 1, -1), "poll");
	start = end = shca_clock_ns();
	while (received < count) {
		int batch = recvmmsg(udp, messages, BATCH, MSG_DONTWAIT, NULL);

		if (batch > 0) {
			received += batch;
			end = shca_clock_ns();
		} else if (!poll(&input, 1, SILENCE_MS)) {
			break;
		}
	}
	return (double)received * 1e9 / (double)(end - start);
}

static double stream(int udp, int tcp, long count, bool is_client)
{
	double rate;

	if (!is_client) {
		rate = receive_stream(udp, count);
		must(send(tcp, &rate, sizeof(rate), 0), "send");
		return rate;
	}
	while (count > 0)
		count -= must(sendmmsg(udp, messages, min_t(long, count, BATCH), 0), "sendmmsg");
	if (recv(tcp, &rate, sizeof(rate), MSG_WAITALL) != sizeof(rate))
		errx(EXIT_FAILURE, "the server has gone");
	return rate;
}

static int compare_times(const void *a, const void *b)
{
	return (*(const u64 *)a > *(const u64 *)b) - (*(const u64 *)a < *(const u64 *)b);
}

static double ping_pong(int udp, size_t size, long count, bool is_client)
{
	u64 *times = calloc(count, sizeof(*times)), median;

	if (!times)
		err(EXIT_FAILURE, "calloc");
	for (long i = 0; i < count; i++) {
		u64 start = shca_clock_ns();

		if (is_client)
			must(send(udp, buffers[0], size, 0), "send");
		must(recv(udp, buffers[0], size, 0), "recv");
		if (!is_client)
			must(send(udp, buffers[0], size, 0), "send");
		times[i] = shca_clock_ns() - start;
	}
	qsort(times, count, sizeof(*times), compare_times);
	median = times[count / 2];
	free(times);
	return (double)median / 2;
}

int main(int argc, char **argv)
{
	size_t size = argc > 5 ? strtoul(argv[2], NULL, 10) : 0;
	long count = argc > 5 ? strtol(argv[3], NULL, 10) : 0;
	struct sockaddr_in address = { .sin_family = AF_INET };
	int udp = must(socket(AF_INET, SOCK_DGRAM, 0), "socket"), tcp;

	if (!size || size > MAX_SIZE || count < 1)
		errx(EXIT_FAILURE, "usage: udp stream|ping-pong SIZE COUNT -p PORT [SERVER]");
	for (int i = 0; i < BATCH; i++) {
		vectors[i] = (struct iovec){ buffers[i], size };
		messages[i].msg_hdr = (struct msghdr){ .msg_iov = &vectors[i], .msg_iovlen = 1 };
	}
	address.sin_port = htons(strtoul(argv[5], NULL, 10));
	tcp = meet(udp, address, argv[6]);
	printf("%f\n", strcmp(argv[1], "stream") ? ping_pong(udp, size, count, argv[6]) :
						   stream(udp, tcp, count, argv[6]));
	return EXIT_SUCCESS;
}
