// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "tests/roce/stranger.h"

#include <arpa/inet.h>
#include <linux/sockios.h>
#include <netinet/udp.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <unistd.h>
#include <zlib.h>

#include "tests/support/hosts.h"

#define ROCE_PORT 4791
#define SOURCE_PORT 0xc123
#define BTH_SIZE 12

static int sender, receiver;
static union ibv_gid target;

bool is_ipv4(void)
{
	return !target.global.subnet_prefix;
}

/* The hosts' addresses end in 1 and 2. */
union ibv_gid stranger_gid(void)
{
	union ibv_gid gid = target;

	gid.raw[15] = 2;
	return gid;
}

void add(struct packet *packet, uint64_t value, unsigned int size)
{
	while (size--)
		packet->bytes[packet->size++] = value >> 8 * size;
}

uint64_t field(const struct packet *packet, unsigned int offset, unsigned int size)
{
	uint64_t value = 0;

	assert_in_range(offset + size, 0, packet->size);
	while (size--)
		value = value << 8 | packet->bytes[offset++];
	return value;
}

static void add_bytes(struct packet *packet, const void *bytes, size_t size)
{
	memcpy(packet->bytes + packet->size, bytes, size);
	packet->size += size;
}

struct packet packet_to(const struct endpoint *ep, uint8_t opcode, uint32_t psn)
{
	struct packet packet = {};

	add(&packet, opcode << 8, 2);
	add(&packet, 0xffff, 2);
	add(&packet, ep->info.qpn, 4);
	add(&packet, 0x80000000 | (psn & PSN_MASK), 4);
	return packet;
}

void add_reth(struct packet *packet, struct span span)
{
	add(packet, span.addr, 8);
	add(packet, span.rkey, 4);
	add(packet, span.length, 4);
}

void add_payload(struct packet *packet, uint32_t length, uint8_t value)
{
	memset(packet->bytes + packet->size, value, length);
	packet->size += length;
	packet->bytes[1] |= -length % 4 << 4;
	add(packet, 0, -length % 4);
}

/* "ones" is 0, or all ones for the fields that the ICRC leaves out. */
static struct packet enclose(const struct packet *packet, uint32_t ones)
{
	uint32_t udp_size = sizeof(struct udphdr) + packet->size + 4;
	union ibv_gid source = stranger_gid();
	size_t skipped = is_ipv4() ? 12 : 0;
	struct packet whole = {};

	source.raw[15] += packet->bad_source;
	if (is_ipv4()) {
		add(&whole, 0x4500 | STRANGER_TOS | (ones & 0xff), 2);
		add(&whole, 20 + udp_size, 2);
		add(&whole, (uint32_t)STRANGER_ID << 16 | 0x4000, 4);
		add(&whole, STRANGER_TTL << 24 | IPPROTO_UDP << 16 | (ones & 0xff00ffff), 4);
	} else {
		add(&whole, 6 << 28 | STRANGER_TOS << 20 | STRANGER_FLOW | ones >> 4, 4);
		add(&whole, udp_size << 16 | IPPROTO_UDP << 8 | STRANGER_TTL | (ones & 0xff), 4);
	}
	add_bytes(&whole, source.raw + skipped, sizeof(source) - skipped);
	add_bytes(&whole, target.raw + skipped, sizeof(target) - skipped);
	add(&whole, (uint32_t)SOURCE_PORT << 16 | ROCE_PORT, 4);
	add(&whole, udp_size << 16 | (ones & 0xffff), 4);
	add_bytes(&whole, packet->bytes, packet->size);
	whole.bytes[whole.size - packet->size + 4] |= ones;
	return whole;
}

static socklen_t socket_address(union ibv_gid gid, uint16_t port, struct sockaddr_storage *address)
{
	struct sockaddr_in6 ipv6 = { .sin6_family = AF_INET6, .sin6_port = htons(port) };
	struct sockaddr_in ipv4 = { .sin_family = AF_INET, .sin_port = htons(port) };

	memcpy(&ipv4.sin_addr, gid.raw + 12, sizeof(ipv4.sin_addr));
	memcpy(&ipv6.sin6_addr, &gid, sizeof(gid));
	if (is_ipv4())
		memcpy(address, &ipv4, sizeof(ipv4));
	else
		memcpy(address, &ipv6, sizeof(ipv6));
	return is_ipv4() ? sizeof(ipv4) : sizeof(ipv6);
}

void stranger_send(struct packet packet)
{
	struct packet whole = enclose(&packet, 0), masked = enclose(&packet, UINT32_MAX);
	uint32_t icrc = crc32(0, (const Bytef *)"\xff\xff\xff\xff\xff\xff\xff\xff", 8);
	struct sockaddr_storage address;
	socklen_t size = socket_address(target, 0, &address);

	icrc = htole32(crc32(icrc, masked.bytes, masked.size) ^ packet.bad_icrc);
	add_bytes(&whole, &icrc, sizeof(icrc));
	assert_int_equal(sendto(sender, whole.bytes, whole.size, 0, (void *)&address, size),
			 whole.size);
}

bool stranger_has_packet(int timeout_ms)
{
	return is_readable(receiver, timeout_ms);
}

struct packet stranger_receive(void)
{
	struct packet packet = {};
	struct timespec time;
	ssize_t size;

	wait_readable(receiver);
	size = recv(receiver, packet.bytes, sizeof(packet.bytes), 0);
	assert_in_range(size, BTH_SIZE + 4, sizeof(packet.bytes));
	assert_ok(ioctl(receiver, SIOCGSTAMPNS, &time));
	packet.size = size - 4;
	packet.time = time.tv_sec * 1000 * NS_PER_MS + time.tv_nsec;
	return packet;
}

struct packet expect_packet(uint8_t opcode, uint32_t psn)
{
	struct packet packet = stranger_receive();

	assert_int_equal(packet.bytes[0], opcode);
	assert_int_equal(field(&packet, 2, 2), 0xffff);
	assert_int_equal(field(&packet, 4, 4), STRANGER_QPN);
	assert_int_equal(field(&packet, 9, 3), psn & PSN_MASK);
	return packet;
}

void expect_answer(uint8_t syndrome, uint32_t psn)
{
	struct packet packet = expect_packet(ACKNOWLEDGE, psn);

	assert_int_equal(packet.size, BTH_SIZE + 4);
	assert_int_equal(packet.bytes[BTH_SIZE], syndrome);
}

/* With no time-out, no packet comes twice unless a test asks for it. */
struct endpoint *meet_stranger(struct endpoint *ep, enum ibv_qp_state state)
{
	struct endpoint stranger = { .info = { .qpn = STRANGER_QPN, .gid = stranger_gid() } };
	struct ibv_qp_attr attr = link_attr(ep, &stranger);

	attr.path_mtu = IBV_MTU_1024;
	attr.sq_psn = attr.rq_psn = PSN;
	attr.timeout = 0;
	ep_bring_up(ep, attr, state);
	return ep;
}

static void open_sockets(void)
{
	int family = is_ipv4() ? AF_INET : AF_INET6, size = DEFAULT_BUFFER_SIZE / 2;
	struct sockaddr_storage address;
	socklen_t length = socket_address(stranger_gid(), ROCE_PORT, &address);

	sender = socket(family, SOCK_RAW | SOCK_CLOEXEC, IPPROTO_RAW);
	receiver = socket(family, SOCK_DGRAM | SOCK_CLOEXEC, 0);
	assert_return_code(sender, errno);
	assert_ok(setsockopt(receiver, SOL_SOCKET, SO_RCVBUF, &size, sizeof(size)));
	assert_ok(bind(receiver, (void *)&address, length));
	/* The first call turns the stamps on. */
	assert_fails(ioctl(receiver, SIOCGSTAMPNS, &(struct timespec){}), ENOENT);
}

int stranger_open(void **state)
{
	struct ibv_context *context = open_device();

	assert_ok(ibv_query_gid(context, PORT, test_gid_index(), &target));
	assert_ok(ibv_close_device(context));
	in_peers_network(open_sockets);
	return 0;
}

int stranger_close(void **state)
{
	ep_close_all();
	close(sender);
	close(receiver);
	return 0;
}

uint64_t counter(const char *name)
{
	char path[128], text[32];
	FILE *file;

	snprintf(path, sizeof(path), "/sys/class/infiniband/softhca0/ports/1/hw_counters/%s", name);
	file = created(fopen(path, "r"));
	assert_non_null(fgets(text, sizeof(text), file));
	fclose(file);
	return strtoull(text, NULL, 10);
}
