/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* A host for the device model whose clock moves only when nothing is left to do. */
#ifndef TESTS_WIRE_SIMULATION_H
#define TESTS_WIRE_SIMULATION_H

#include "drivers/common/fabric/cable.h"
#include "drivers/common/verbs/mr.h"
#include "drivers/common/verbs/multicast.h"
#include "tests/support/check.h"
#include "transport/queue/rq_poster.h"

#define US 1000ULL
#define MS (1000 * US)
#define GBIT 1000000000ULL
#define PERCENT (SHCA_TOTAL_LOSS / 100)

#define ADAPTERS 5
#define DEPTH 1024
#define BUFFER_SIZE (4 * MIB)
#define ACK_TIMEOUT (4096ULL << 14)

/* A QP with a context, a CQ and a buffer of its own. */
struct end {
	struct shca_context *context;
	struct shca_cq *cq;
	struct shca_mr *mr;
	struct shca_qp *qp;
	struct shca_rq_poster rq;
	struct end *peer, *next;
	struct shca_av av;
	u32 dest_qpn;
	u32 tail;
	u8 *buffer;
};

struct request {
	u8 opcode, flags;
	u32 local, remote; /* offsets in the two buffers */
	u32 length;
	u32 imm;
	u64 add;
	bool bad_lkey, bad_rkey;
};

extern struct shca_adapter *adapters[ADAPTERS];
extern u64 now;
/* By which the host oversleeps. */
extern u64 lateness;
/* If set, is called as the driver writes to a region: what its owner does meanwhile. */
extern void (*during_write)(struct end *owner);

#define SIMULATION(function) \
	cmocka_unit_test_setup_teardown(function, begin_simulation, end_simulation)
int begin_simulation(void **state);
int end_simulation(void **state);

#define shape(adapter, ...) \
	assert_ok(shca_cable_set_shape(adapters[adapter], &(struct shca_shape){ __VA_ARGS__ }))

/* What connect_ends() gives both QPs. Each test starts with patient defaults. */
extern struct shca_qp_attr connection;

struct end *open_end(int adapter, u8 type);
void close_end(struct end *end);
void connect_ends(struct end *a, struct end *b);

/* Returns the first of two connected ends. */
struct end *open_pair(int from, int to, u8 type);

#define post(end, ...) post_request(end, (struct request){ .opcode = __VA_ARGS__ })
void post_request(struct end *end, struct request request);
void post_receive(struct end *end, u32 offset, u32 length);

/* Lets time pass, but not beyond the limit. Returns false once that is reached with all done. */
bool step_until(u64 limit);
void pass_time(u64 time);

bool poll_end(struct end *end, struct shca_cqe *cqe);
struct shca_cqe expect(struct end *end, enum shca_wc_status status);

/* Returns how long they all take. */
u64 time_messages(struct end *end, u8 opcode, u32 count, u32 length);

/* What the driver answers when the end's provider asks for the direct path. */
int ask_for_grant(struct end *end);

#endif
