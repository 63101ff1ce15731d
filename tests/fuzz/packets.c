// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Fuzzes the reading of RoCE v2 packets, and the model behind it. Two processes talk through their
 * adapter's gateway, and the input is a list of actions: theirs, and those of a network that
 * delivers their packets when it likes, spoils them, and makes up others.
 */
#include <netinet/udp.h>

#include "drivers/hosted/daemon/packet/packet.h"
#include "drivers/hosted/daemon/roce/internal.h"
#include "tests/fuzz/actions.h"

#define MAX_ACTIONS 64
#define RUNS_PER_ACTION 4
#define MAX_PACKETS 256
#define MAX_TRAIN 15
#define REMOTE_ADDRESS 0x0a000002

int __wrap_recvmmsg(int fd, struct mmsghdr *messages, unsigned int room, int flags, void *timeout);

/* Each has just its size, so that the sanitizer sees any access beyond it. */
struct packet {
	u8 *bytes;
	u32 size;
};

/* Those before "next" have been delivered or lost, and can come again. */
static struct packet packets[MAX_PACKETS];
static u32 count, next;
static struct shca_outer_headers envelope;
static const struct action *delivery;

static void add_packet(const u8 *bytes, u32 size)
{
	if (count < MAX_PACKETS)
		packets[count++] = (struct packet){ memcpy(malloc(size), bytes, size), size };
}

static bool load(struct shca_carrier *carrier, const struct shca_burst *burst)
{
	for (u32 i = 0; i < shca_burst_packets(burst); i++) {
		u8 bytes[SHCA_MAX_TRANSPORT_SIZE];
		struct shca_headers headers;
		const void *payload = shca_burst_headers(burst, i, &headers);

		add_packet(bytes, shca_packet_lay_out(&headers, payload, bytes));
	}
	return true;
}

static void flush(struct shca_carrier *carrier)
{
}

/* A good ICRC must be found good, and give away the IPv4 identification. */
static void seal(const struct packet *packet, u16 id)
{
	struct shca_outer_headers sent = envelope, seen = envelope;
	struct shca_headers headers;

	if (!shca_headers_decode(&headers, packet->bytes, packet->size))
		return;
	sent.path.ipv4_id = cpu_to_be16(id);
	shca_packet_seal(&sent, packet->bytes, packet->size);
	insist(shca_packet_check(&seen, packet->bytes, packet->size));
	insist(seen.path.ipv4_id == sent.path.ipv4_id);
}

/* Takes the next packets of one size as a train. Now and then the ICRCs or that size are wrong. */
static void fill_datagram(struct mmsghdr *message)
{
	struct msghdr *header = &message->msg_hdr;
	struct cmsghdr *control = header->msg_control;
	int size = (int)packets[next].size;

	*(struct sockaddr_in *)header->msg_name =
		(struct sockaddr_in){ .sin_family = AF_INET,
				      .sin_addr.s_addr = htonl(REMOTE_ADDRESS) };
	message->msg_len = 0;
	for (int i = 0; i < MAX_TRAIN && next < count && packets[next].size == (u32)size; i++) {
		if (delivery->choices[1] % 16 != 1)
			seal(&packets[next], delivery->value);
		memcpy(header->msg_iov->iov_base + message->msg_len, packets[next++].bytes, size);
		message->msg_len += size;
	}
	if (delivery->choices[1] % 16 == 2)
		size = delivery->place;
	*control = (struct cmsghdr){ CMSG_LEN(sizeof(size)), SOL_UDP, UDP_GRO };
	memcpy(CMSG_DATA(control), &size, sizeof(size));
	header->msg_controllen = CMSG_SPACE(sizeof(size));
}

int __wrap_recvmmsg(int fd, struct mmsghdr *messages, unsigned int room, int flags, void *timeout)
{
	int taken = 0;

	room -= delivery->choices[0] % room;
	while (next < count && taken < (int)room)
		fill_datagram(&messages[taken++]);
	return taken;
}

void shca_captures_add(struct shca_daemon *daemon, const struct shca_outer_headers *around,
		       const u8 *transport, u32 size)
{
	insist(size <= SHCA_MAX_TRANSPORT_SIZE);
}

static void deliver(struct party *party, const struct action *action)
{
	struct shca_roce_net net = { .adapter = stage.adapter };

	delivery = action;
	shca_roce_receive(&(struct shca_roce_endpoint){ .net = &net, .gid = envelope.av.dgid });
}

static void lose(struct party *party, const struct action *action)
{
	next += next < count;
}

static void repeat(struct party *party, const struct action *action)
{
	if (count)
		add_packet(packets[action->place % count].bytes,
			   packets[action->place % count].size);
}

static void make_up(struct party *party, const struct action *action)
{
	add_packet((const u8 *)action + 1, sizeof(*action) - 1);
}

static struct packet *choose_waiting(const struct action *action)
{
	return next < count ? &packets[next + action->choices[0] % (count - next)] : NULL;
}

static void spoil(struct party *party, const struct action *action)
{
	struct packet *packet = choose_waiting(action);
	u32 offset = action->place % SHCA_MAX_HEADERS;
	__be32 word = cpu_to_be32(awkward_number(action->value));

	if (!packet || offset + sizeof(word) > packet->size)
		return;
	if (action->choices[1] % 4)
		packet->bytes[action->choices[1] % 4 == 1 ? 0 : offset] ^= action->choices[2];
	else
		memcpy(packet->bytes + offset / 4 * 4, &word, sizeof(word));
}

static void resize(struct party *party, const struct action *action)
{
	struct packet *packet = choose_waiting(action);
	u8 bytes[SHCA_MAX_TRANSPORT_SIZE] = {};

	if (!packet)
		return;
	memcpy(bytes, packet->bytes, packet->size);
	free(packet->bytes);
	packet->size = action->choices[1] % 2 ? action->place :
						packet->size + action->choices[2] % 16 * 4 - 32;
	packet->size %= sizeof(bytes) + 1;
	packet->bytes = memcpy(malloc(packet->size), bytes, packet->size);
}

static void act(const struct action *action)
{
	static void (*const kinds[])(struct party *, const struct action *) = {
		post_send, post_send, post_send, post_recv, post_recv,	  deliver,
		deliver,   deliver,   deliver,	 spoil,	    spoil,	  resize,
		lose,	   repeat,    make_up,	 pass_time, poll_and_arm, change_qp,
	};

	kinds[action->kind % ARRAY_SIZE(kinds)](party_of(action), action);
	for (int i = 0; i < RUNS_PER_ACTION; i++)
		shca_scheduler_run(&stage.fabric->scheduler);
}

static void begin(void)
{
	static struct shca_carrier carrier = { load, flush };

	envelope = (struct shca_outer_headers){
		.av = { .global = true, .dgid.guid = cpu_to_be64(0xffff0a000001) },
		.path = { .sgid.guid = cpu_to_be64(0xffffULL << 32 | REMOTE_ADDRESS),
			  .network = SHCA_NETWORK_IPV4 },
	};
	stage_set_apart(&carrier, &envelope.av.dgid, &envelope.path.sgid);
}

static void end(void)
{
	stage_strike();
	while (count)
		free(packets[--count].bytes);
	next = 0;
}

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	begin();
	for (size_t i = 0; i < MAX_ACTIONS && (i + 1) * sizeof(struct action) <= size; i++) {
		struct action action;

		memcpy(&action, data + i * sizeof(action), sizeof(action));
		act(&action);
	}
	end();
	return 0;
}

/* If a plain SEND did not arrive on each kind of QP, the inputs would test only refusals. */
int LLVMFuzzerInitialize(int *argc, char ***argv)
{
	for (int index = 0; index < QPS; index++) {
		const struct action receive = { .party_and_object =
							2 * (index == XRC ? XRC_SRQ : index) + 1 };
		const struct action send = { .party_and_object = 2 * index };

		begin();
		post_recv(party_of(&receive), &receive);
		act(&send);
		insist(count == 1 && !host.bytes_written);
		deliver(NULL, &send);
		shca_scheduler_run(&stage.fabric->scheduler);
		insist(host.bytes_written == length_of(&send) + (index == UD ? SHCA_GRH_SIZE : 0));
		end();
	}
	return 0;
}
