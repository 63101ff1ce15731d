// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Long messages: whole at both ends, and in segments for an agent that does its own RMPP. */
#include "tests/subnet/umad_fixture.h"

#define DATA_START offsetof(struct packet, data)
#define SEGMENT sizeof(((struct packet *)0)->data)
/* Lengths count the OUI and the byte before it too. */
#define PAYLOAD (SEGMENT + 4)
#define MAX_UNREAD (64 * MIB)

enum {
	DATA = 1,
	ACK,
	ABORT = 4
};

enum {
	ACTIVE = 1,
	FIRST = 2,
	LAST = 4
};

enum {
	BAD_FIRST_FLAG = 120,
	BAD_TYPE,
	WINDOW_TOO_SMALL,
	SEGMENT_TOO_BIG,
	BAD_STATUS,
	BAD_VERSION
};

static uint8_t *long_message(struct packet start, size_t size)
{
	uint8_t *message = created(malloc(sizeof(start) + size));

	start.rmpp.flags = ACTIVE;
	memcpy(message, &start, DATA_START);
	for (size_t i = 0; i < size; i++)
		message[DATA_START + i] = i % 251;
	return message;
}

static void put_long(int fd, struct packet start, size_t size)
{
	uint8_t *message = long_message(start, size);

	assert_int_equal(write(fd, message, DATA_START + size), DATA_START + size);
	free(message);
}

static struct packet take_long(int fd, size_t size)
{
	uint8_t *expected = long_message((struct packet){}, size);
	uint8_t *message = created(calloc(1, PACKET_SIZE + size));
	struct packet start;

	wait_readable(fd);
	if (size > SEGMENT) {
		assert_fails(read(fd, message, DATA_START + size - 1), ENOSPC);
		assert_int_equal(((struct packet *)message)->head.length, DATA_START + size);
		assert_memory_equal(message + DATA_START, expected + DATA_START, SEGMENT);
	}
	assert_int_equal(read(fd, message, DATA_START + size), DATA_START + size);
	assert_memory_equal(message + DATA_START, expected + DATA_START, size);
	memcpy(&start, message, sizeof(start));
	free(message);
	free(expected);
	return start;
}

static void length_is_exact_both_ways(void **state)
{
	int client = open_client(VENDOR_CLASS, 0), server = open_server(VENDOR_CLASS, 0);
	size_t size = TEST_PARAMETER(state);

	put_long(client, request(VENDOR_CLASS, 1, PATIENCE_MS), size);
	put_long(server, response_to(take_long(server, size)), size + 1);
	assert_int_equal(take_long(client, size + 1).mad.method, SHCA_MAD_GET_RESPONSE);
}

static struct packet control(struct packet to, uint8_t type, uint32_t segment, uint32_t window)
{
	struct packet packet = response_to(to);

	packet.rmpp =
		(typeof(packet.rmpp)){ 1, type, ACTIVE, 0, htobe32(segment), htobe32(window) };
	return packet;
}

static struct packet take_segment(int fd, uint8_t type, uint8_t flags, uint32_t segment,
				  uint32_t length_or_window)
{
	struct packet packet = take(fd);

	assert_int_equal(packet.rmpp.type, type);
	assert_int_equal(packet.rmpp.flags & (ACTIVE | FIRST | LAST), ACTIVE | flags);
	assert_int_equal(be32toh(packet.rmpp.segment), segment);
	assert_int_equal(be32toh(packet.rmpp.length_or_window), length_or_window);
	return packet;
}

static void sender_keeps_to_the_window(void **state)
{
	int server = open_server(VENDOR_CLASS, IB_USER_MAD_USER_RMPP);
	int client = open_client(VENDOR_CLASS, 0);
	struct packet first;

	put_long(client, request(VENDOR_CLASS, 1, PATIENCE_MS), 2 * SEGMENT + 10);
	first = take_segment(server, DATA, FIRST, 1, 2 * PAYLOAD + 4 + 10);
	assert_false(is_readable(server, 0));
	put(server, control(first, ACK, 1, 2));
	assert_int_equal(take_segment(server, DATA, 0, 2, 0).data[0], SEGMENT);
	assert_false(is_readable(server, 0));
	put(server, control(first, ACK, 2, 9));
	take_segment(server, DATA, LAST, 3, 4 + 10);
	put(server, control(first, ACK, 3, 9));
	take_segment(server, ACK, 0, 0, 1);
}

static void sender_goes_back_and_gives_up(void **state)
{
	int server = open_server(VENDOR_CLASS, IB_USER_MAD_USER_RMPP);
	struct packet start = request(VENDOR_CLASS, 1, 1);
	int client = open_client(VENDOR_CLASS, 0);

	start.head.retries = 1;
	put_long(client, start, 2 * SEGMENT);
	assert_int_equal(take(client).head.status, ETIMEDOUT);
	for (int i = 0; i < 2; i++)
		take_segment(server, DATA, FIRST, 1, 2 * PAYLOAD);
	assert_false(is_readable(server, 0));
}

static void put_data(int fd, uint8_t flags, uint32_t segment, uint32_t length)
{
	struct packet packet =
		control(response_to(request(VENDOR_CLASS, 1, 0)), DATA, segment, length);

	packet.rmpp.flags |= flags;
	for (size_t i = 0; i < SEGMENT; i++)
		packet.data[i] = ((segment - 1) * SEGMENT + i) % 251;
	put(fd, packet);
}

static void receiver_takes_segments_in_order(void **state)
{
	int client = open_client(VENDOR_CLASS, IB_USER_MAD_USER_RMPP);
	int server = open_server(VENDOR_CLASS, 0);

	for (int i = 0; i < 2; i++) {
		put_data(client, FIRST, 1, 0);
		take_segment(client, ACK, 0, 1, 65);
	}
	put_data(client, LAST, 3, 4 + 7);
	put_data(client, 0, 2, 0);
	put_data(client, 0, 2, 0);
	put_data(client, LAST, 3, 4 + 7);
	take_segment(client, ACK, 0, 3, 65);
	take_long(server, 2 * SEGMENT + 7);
}

static void offences_are_aborted(void **state)
{
	static const struct {
		uint8_t version_type_flags_and_status[4];
		uint32_t segment, window;
		uint8_t status;
	} offences[] = {
		{ { 2, ACK, ACTIVE }, 1, 1, BAD_VERSION },
		{ { 1, 9, ACTIVE }, 1, 1, BAD_TYPE },
		{ { 1, ACK, ACTIVE, 1 }, 1, 1, BAD_STATUS },
		{ { 1, ACK, ACTIVE }, 1, 0, WINDOW_TOO_SMALL },
		{ { 1, ACK, ACTIVE }, 2, 2, SEGMENT_TOO_BIG },
		{ { 1, DATA, ACTIVE | FIRST }, 2, 0, BAD_FIRST_FLAG },
	};
	int server = open_server(VENDOR_CLASS, IB_USER_MAD_USER_RMPP);
	int client = open_client(VENDOR_CLASS, 0);

	for (EACH(offence, offences)) {
		struct packet packet;

		/* The transaction's ID is free again only if the last attempt has ended. */
		put_long(client, request(VENDOR_CLASS, 1, PATIENCE_MS), 2 * SEGMENT);
		packet = control(take(server), 0, offence->segment, offence->window);
		memcpy(&packet.rmpp, offence->version_type_flags_and_status, 4);
		put(server, packet);
		assert_int_equal(take_segment(server, ABORT, 0, 0, 0).rmpp.status, offence->status);
	}
}

static void unread_messages_are_bounded(void **state)
{
	int client = open_client(VENDOR_CLASS, 0), server = open_server(VENDOR_CLASS, 0);
	const size_t size = MAX_UNREAD / 2;
	uint8_t *message = created(calloc(1, MAX_UNREAD + 1));

	assert_fails(write(client, message, MAX_UNREAD + 1), ENOMEM);
	for (int tid = 0; tid < 3; tid++)
		put_long(client, request(VENDOR_CLASS, tid, 0), tid < 2 ? size : 0);
	for (int i = 0; i < 2; i++)
		assert_int_equal(read(server, message, MAX_UNREAD), DATA_START + size);
	assert_false(is_readable(server, 0));
	free(message);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		UMAD_TEST_WITH(length_is_exact_both_ways, 0),
		UMAD_TEST_WITH(length_is_exact_both_ways, SEGMENT),
		UMAD_TEST_WITH(length_is_exact_both_ways, 65 * SEGMENT),
		UMAD_TEST_WITH(length_is_exact_both_ways, 32 * KIB - DATA_START),
		UMAD_TEST_WITH(length_is_exact_both_ways, MIB),
		UMAD_TEST(sender_keeps_to_the_window),
		UMAD_TEST(sender_goes_back_and_gives_up),
		UMAD_TEST(receiver_takes_segments_in_order),
		UMAD_TEST(offences_are_aborted),
		UMAD_TEST(unread_messages_are_bounded),
	};

	return RUN_TESTS(tests);
}
