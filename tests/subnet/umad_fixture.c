// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "tests/subnet/umad_fixture.h"

#include <stdio.h>

static int descriptors[8];
static size_t descriptor_count;

int open_umad(int adapter)
{
	char path[64];
	int fd;

	snprintf(path, sizeof(path), "/dev/infiniband/umad%d", adapter);
	fd = open(path, O_RDWR);
	require(fd >= 0 && descriptor_count < COUNT_OF(descriptors), "%s: %s", path,
		strerror(errno));
	return descriptors[descriptor_count++] = fd;
}

int close_umads(void **state)
{
	while (descriptor_count)
		close(descriptors[--descriptor_count]);
	return close_endpoints(state);
}

unsigned long port_attribute(int adapter, const char *name)
{
	char path[128], text[32];
	FILE *file;

	snprintf(path, sizeof(path), "/sys/class/infiniband/softhca%d/ports/1/%s", adapter, name);
	file = created(fopen(path, "r"));
	assert_non_null(fgets(text, sizeof(text), file));
	fclose(file);
	return strtoul(text, NULL, 0);
}

int try_register_with(int fd, struct ib_user_mad_reg_req2 req)
{
	return ioctl(fd, IB_USER_MAD_REGISTER_AGENT2, &req) ?: (int)req.id;
}

static int open_agent(int adapter, uint8_t class, uint32_t flags, uint64_t methods)
{
	int fd = open_umad(adapter);

	assert_ok(try_register(fd, .qpn = 1, .mgmt_class = class, .mgmt_class_version = 1,
			       .flags = flags, .method_mask = { methods }, .oui = OUI,
			       .rmpp_version = class == VENDOR_CLASS));
	return fd;
}

int open_client(uint8_t class, uint32_t flags)
{
	return open_agent(CLIENT, class, flags, 0);
}

int open_server(uint8_t class, uint32_t flags)
{
	return open_agent(SERVER, class, flags, 1 << SHCA_MAD_GET);
}

struct packet request(uint8_t class, uint32_t tid, uint32_t timeout_ms)
{
	return (struct packet){
		.head = { .timeout_ms = timeout_ms,
			  .qpn = htobe32(1),
			  .lid = htobe16(port_attribute(SERVER, "lid")) },
		.mad = { SHCA_MAD_BASE_VERSION, class, 1, SHCA_MAD_GET, .tid = htobe64(tid) },
		.oui = { OUI >> 16, OUI >> 8 & 0xff, OUI & 0xff },
	};
}

struct packet response_to(struct packet received)
{
	received.mad.method ^= SHCA_MAD_RESPONSE;
	return received;
}

void put(int fd, struct packet packet)
{
	assert_int_equal(write(fd, &packet, PACKET_SIZE), PACKET_SIZE);
}

struct packet take(int fd)
{
	struct packet packet = {};
	ssize_t size;

	wait_readable(fd);
	size = read(fd, &packet, PACKET_SIZE);
	assert_int_equal(size, packet.head.length);
	return packet;
}
