// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * relay INTERFACE INTERFACE [PERCENT [FILE]]
 *
 * A bad cable between two interfaces. Of the RoCE v2 packets, it loses PERCENT, doubles as many,
 * and holds as many back behind later ones. It writes them to a pcap FILE as they come. At the end
 * of its input it prints how many it has seen, lost, doubled and held back.
 */
#include <arpa/inet.h>
#include <err.h>
#include <linux/if_packet.h>
#include <linux/virtio_net.h>
#include <net/ethernet.h>
#include <net/if.h>
#include <pcap.h>
#include <poll.h>
#include <stdio.h>

#include "util/base.h"
#include "util/random.h"

#define BATCH 64
#define MAX_FRAME 9216
#define ROCE_PORT 4791
#define MAX_OVERTAKERS 8
#define MAX_HOLD_MS 1

/* The header carries a checksum that is yet to be computed from one interface to the other. */
struct frame {
	struct virtio_net_hdr offloads;
	struct ether_header ethernet;
	u8 payload[MAX_FRAME];
};

struct direction {
	int from, to;
	struct frame held;
	size_t held_size;
	unsigned int overtakers;
};

static unsigned long seen, lost, doubled, held_back, percent;
static pcap_dumper_t *dump;

static u64 draw(u64 range)
{
	static u64 draws;

	return shca_random_at(0, draws++) % range;
}

static int open_interface(const char *name)
{
	const struct sockaddr_ll address = { .sll_family = AF_PACKET,
					     .sll_protocol = htons(ETH_P_ALL),
					     .sll_ifindex = (int)if_nametoindex(name) };
	int fd = socket(AF_PACKET, SOCK_RAW, 0), on = 1, size = 4 << 20;

	if (fd < 0 || !address.sll_ifindex ||
	    setsockopt(fd, SOL_PACKET, PACKET_VNET_HDR, &on, sizeof(on)) ||
	    setsockopt(fd, SOL_PACKET, PACKET_IGNORE_OUTGOING, &on, sizeof(on)) ||
	    setsockopt(fd, SOL_SOCKET, SO_RCVBUF, &size, sizeof(size)) ||
	    bind(fd, (const struct sockaddr *)&address, sizeof(address)))
		err(EXIT_FAILURE, "%s", name);
	return fd;
}

static bool is_roce(const struct frame *frame)
{
	u16 type = ntohs(frame->ethernet.ether_type);
	const u8 *ip = frame->payload, *udp = ip + (type == ETHERTYPE_IP ? 20 : 40);

	return (type == ETHERTYPE_IP || type == ETHERTYPE_IPV6) &&
	       ip[type == ETHERTYPE_IP ? 9 : 6] == IPPROTO_UDP &&
	       (udp[2] << 8 | udp[3]) == ROCE_PORT;
}

static void release(struct direction *way)
{
	if (way->held_size)
		send(way->to, &way->held, way->held_size, 0);
	way->held_size = 0;
}

static void record(const struct frame *frame, size_t size)
{
	struct pcap_pkthdr header = { .len = size - sizeof(frame->offloads) };

	header.caplen = header.len;
	pcap_dump((u_char *)dump, &header, (const u_char *)&frame->ethernet);
}

static void mistreat(struct direction *way, const struct frame *frame, size_t size)
{
	u64 fate = draw(100);

	seen++;
	if (dump)
		record(frame, size);
	if (fate < percent) {
		lost++;
		return;
	}
	if (fate >= 2 * percent)
		send(way->to, frame, size, 0);
	if (fate >= 3 * percent) {
		if (!--way->overtakers)
			release(way);
		return;
	}
	/* A double comes late too. */
	release(way);
	*(fate < 2 * percent ? &held_back : &doubled) += 1;
	memcpy(&way->held, frame, size);
	way->held_size = size;
	way->overtakers = 1 + draw(MAX_OVERTAKERS);
}

static void forward(struct direction *way)
{
	static struct frame frames[BATCH];
	struct mmsghdr messages[BATCH];
	struct iovec vectors[BATCH];
	int count;

	for (int i = 0; i < BATCH; i++) {
		vectors[i] = (struct iovec){ &frames[i], sizeof(frames[i]) };
		messages[i].msg_hdr = (struct msghdr){ .msg_iov = &vectors[i], .msg_iovlen = 1 };
	}
	count = recvmmsg(way->from, messages, BATCH, MSG_DONTWAIT, NULL);
	for (int i = 0; i < count; i++) {
		if (is_roce(&frames[i]))
			mistreat(way, &frames[i], messages[i].msg_len);
		else
			send(way->to, &frames[i], messages[i].msg_len, 0);
	}
}

static void relay(int a, int b)
{
	static struct direction ways[2];
	struct pollfd inputs[] = { { a, POLLIN, 0 },
				   { b, POLLIN, 0 },
				   { STDIN_FILENO, POLLIN, 0 } };

	ways[0].from = ways[1].to = a;
	ways[0].to = ways[1].from = b;
	while (!inputs[2].revents) {
		bool holds = ways[0].held_size || ways[1].held_size;
		int ready = poll(inputs, ARRAY_SIZE(inputs), holds ? MAX_HOLD_MS : -1);

		for (int i = 0; i < 2; i++) {
			if (!ready)
				release(&ways[i]);
			else if (inputs[i].revents)
				forward(&ways[i]);
		}
	}
}

int main(int argc, char **argv)
{
	int a, b;

	if (argc < 3)
		errx(EXIT_FAILURE, "usage: relay INTERFACE INTERFACE [PERCENT [FILE]]");
	a = open_interface(argv[1]);
	b = open_interface(argv[2]);
	percent = argc > 3 ? strtoul(argv[3], NULL, 10) : 0;
	if (argc > 4) {
		dump = pcap_dump_open(pcap_open_dead(DLT_EN10MB, MAX_FRAME), argv[4]);
		if (!dump)
			err(EXIT_FAILURE, "%s", argv[4]);
	}
	puts("ready");
	fflush(stdout);
	relay(a, b);
	if (dump)
		pcap_dump_close(dump);
	printf("%lu %lu %lu %lu\n", seen, lost, doubled, held_back);
	return EXIT_SUCCESS;
}
