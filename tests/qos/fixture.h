/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Endless streams and a manager's requests, on the virtual clock. */
#ifndef TESTS_QOS_FIXTURE_H
#define TESTS_QOS_FIXTURE_H

#include "drivers/common/fabric/lanes.h"
#include "drivers/common/management/agent.h"
#include "tests/wire/simulation.h"

#define MESSAGE (64 * KIB)

/* With the LRH, the BTH and the two CRCs of each packet; and a RETH, an AETH or a DETH. */
#define HEADERS 26ULL
#define WRITE_BYTES (MESSAGE + 16 * HEADERS + 16)
#define ACK_BYTES (HEADERS + 4)
#define DATAGRAM_BYTES (4096 + HEADERS + 8)

/* At this rate, a byte takes a nanosecond. */
#define RATE (8 * GBIT)

/* In place of an adapter's index. */
#define SWITCH (-1)

#define NO_RESPONSE (-1)

struct stream {
	struct end *end;
	u8 opcode;
	u32 length;
	u32 outstanding;
	u32 done; /* messages, in the last run */
};

struct end *open_level(int from, int to, u8 type, u8 level);
struct stream open_stream(int from, int to, u8 level, u8 opcode, u32 length);

/* Keeps the streams' queues full for that long. */
#define run_streams(streams, time) run_some_streams(streams, ARRAY_SIZE(streams), time)
void run_some_streams(struct stream *streams, u32 count, u64 time);

/* How long one message takes, from its post to its completion. */
u64 time_message(struct end *end, u8 opcode, u32 length);

struct query {
	u8 class;
	u16 attribute;
	u32 modifier;
	u64 key;
	const void *data; /* makes it a Set */
	size_t size;
};

/* Returns the status, or NO_RESPONSE. */
int ask(int node, struct query query);
extern union shca_mad response;

#define SMP(...) ((struct query){ .class = SHCA_CLASS_SUBNET, .attribute = __VA_ARGS__ })
#define BYTES(...) .data = (u8[]){ __VA_ARGS__ }, .size = sizeof((u8[]){ __VA_ARGS__ })

/* A big-endian field of the response. */
u64 field(u32 offset, u32 size);

/* The number of the switch's port that the adapter is on. */
u32 port_of(int adapter);

/* Each sets all ports. The first maps level N to lane N, up to 7; the tables are LANE, WEIGHT... */
void map_levels_to_lanes(void);
#define set_low_table(...) set_tables(SMP(SHCA_ATTR_VL_ARBITRATION_TABLE, 1, BYTES(__VA_ARGS__)))
#define set_high_table(...) set_tables(SMP(SHCA_ATTR_VL_ARBITRATION_TABLE, 3, BYTES(__VA_ARGS__)))
void set_tables(struct query query);
void set_high_limit(u8 limit);
void set_operational_vls(u8 code);

#endif
