// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "tests/qos/fixture.h"

#define WINDOW 128

/* In PortInfo. */
#define STATE_OFFSET 32
#define VL_HIGH_LIMIT_OFFSET 38
#define OPERATIONAL_VLS_OFFSET 43

union shca_mad response;

struct end *open_level(int from, int to, u8 type, u8 level)
{
	connection.av.sl = level;
	return open_pair(from, to, type);
}

struct stream open_stream(int from, int to, u8 level, u8 opcode, u32 length)
{
	return (struct stream){
		.end = open_level(from, to, opcode == SHCA_OP_SEND ? SHCA_QPT_UD : SHCA_QPT_RC,
				  level),
		.opcode = opcode,
		.length = length,
	};
}

static void refill(struct stream *stream)
{
	struct shca_cqe cqe;

	for (; poll_end(stream->end, &cqe); stream->outstanding--, stream->done++)
		assert_int_equal(cqe.status, SHCA_WC_SUCCESS);
	for (; stream->outstanding < WINDOW; stream->outstanding++)
		post(stream->end, stream->opcode, .length = stream->length);
}

void run_some_streams(struct stream *streams, u32 count, u64 time)
{
	u64 limit = now + time;

	for (u32 i = 0; i < count; i++)
		streams[i].done = 0;
	do {
		for (u32 i = 0; i < count; i++)
			refill(&streams[i]);
	} while (step_until(limit));
}

u64 time_message(struct end *end, u8 opcode, u32 length)
{
	u64 start = now;

	post(end, opcode, .length = length);
	expect(end, SHCA_WC_SUCCESS);
	return now - start;
}

int ask(int node, struct query query)
{
	struct shca_switch *sw = adapters[0]->fabric->sw;
	union shca_mad request = {};
	struct shca_mad_call call = {
		.sw = sw,
		.adapter = node == SWITCH ? NULL : adapters[node],
		.home = node == SWITCH ? &sw->ports[0] : &adapters[node]->port,
		.arrival = 1,
		.from = &(struct shca_mad_address){},
		.request = &request,
		.response = &response,
	};

	request.smp.header = (struct shca_mad_header){
		.base_version = SHCA_MAD_BASE_VERSION,
		.class = query.class,
		.class_version = query.class == SHCA_CLASS_CONGESTION ? 2 : 1,
		.method = query.data ? SHCA_MAD_SET : SHCA_MAD_GET,
		.attribute = cpu_to_be16(query.attribute),
		.modifier = cpu_to_be32(query.modifier),
	};
	/* Both classes have their key and their attribute in the same places. */
	request.smp.m_key = cpu_to_be64(query.key);
	if (query.data)
		memcpy(request.bytes + offsetof(struct shca_smp, data), query.data, query.size);
	return shca_agents_answer(&call) == SHCA_MAD_ANSWERED ?
		       be16_to_cpu(response.header.status) :
		       NO_RESPONSE;
}

u64 field(u32 offset, u32 size)
{
	u64 value = 0;

	while (size--)
		value = value << 8 | response.bytes[offset++];
	return value;
}

u32 port_of(int adapter)
{
	return shca_switch_port_of(adapters[adapter])->management.number;
}

void map_levels_to_lanes(void)
{
	const struct query query = SMP(SHCA_ATTR_SL_TO_VL_TABLE, 3 << 16,
				       BYTES(0x01, 0x23, 0x45, 0x67, 0x01, 0x23, 0x45, 0x67));

	for (int node = SWITCH; node < ADAPTERS; node++)
		assert_ok(ask(node, query));
}

void set_tables(struct query query)
{
	u32 block = query.modifier << 16;

	for (int i = 0; i < ADAPTERS; i++) {
		query.modifier = block;
		assert_ok(ask(i, query));
		query.modifier = block | port_of(i);
		assert_ok(ask(SWITCH, query));
	}
}

static void change_port_info(int node, u32 port, u32 offset, u8 mask, u8 value)
{
	u8 info[SHCA_SMP_DATA_SIZE];

	assert_ok(ask(node, SMP(SHCA_ATTR_PORT_INFO, port)));
	memcpy(info, response.smp.data, sizeof(info));
	info[STATE_OFFSET] &= 0xf0;
	info[STATE_OFFSET + 1] = 0;
	info[offset] = (info[offset] & ~mask) | value;
	assert_ok(ask(node, SMP(SHCA_ATTR_PORT_INFO, port, .data = info, .size = sizeof(info))));
	assert_int_equal(response.smp.data[offset] & mask, value);
}

static void change_all_ports(u32 offset, u8 mask, u8 value)
{
	for (int i = 0; i < ADAPTERS; i++) {
		change_port_info(i, 1, offset, mask, value);
		change_port_info(SWITCH, port_of(i), offset, mask, value);
	}
}

void set_high_limit(u8 limit)
{
	change_all_ports(VL_HIGH_LIMIT_OFFSET, 0xff, limit);
}

void set_operational_vls(u8 code)
{
	change_all_ports(OPERATIONAL_VLS_OFFSET, 0xf0, code << 4);
}
