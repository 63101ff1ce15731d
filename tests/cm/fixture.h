/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * librdmacm keeps its devices open for good, and a forked child cannot use them. So each test runs
 * in a process of its own, and spawns its peers before it touches the library. What it leaves
 * behind goes when that process ends.
 *
 * Each process has one "side". Functions that take "where" act on that process's side: a peer's,
 * or with HERE the test's own.
 */
#ifndef TESTS_CM_FIXTURE_H
#define TESTS_CM_FIXTURE_H

#include <infiniband/ib.h>
#include <rdma/rdma_cma.h>
#include <rdma/rdma_verbs.h>

#include "tests/support/harness.h"
#include "tests/support/process.h"

#define HERE NULL
#define RESOLVE_MS 2000

#define REJECT_TIMEOUT 4
#define REJECT_NO_SERVICE 8
#define REJECT_CONSUMER 28

union address {
	struct sockaddr any;
	struct sockaddr_in in;
	struct sockaddr_in6 in6;
	struct sockaddr_ib ib;
};

struct side {
	struct rdma_event_channel *channel;
	struct rdma_cm_id *listener;
	/* The latest id to connect, or to come with a request. */
	struct rdma_cm_id *id;
	struct ibv_mr *mr;
	char buffer[256];
};

extern struct side side;

/* A copy of an event, which has been acknowledged. */
struct event {
	enum rdma_cm_event_type type;
	int status;
	struct rdma_cm_id *id;
	union {
		struct rdma_conn_param conn;
		struct rdma_ud_param ud;
	};
	uint8_t data[256];
	/* The id's addresses. */
	union address local, remote;
};

/* How to listen, connect or accept. A field left at zero takes the default in its comment. */
struct options {
	enum rdma_port_space space; /* TCP */
	int backlog;
	bool without_qp;
	/* Its private data is the first bytes of a pattern. */
	struct rdma_conn_param param;
};

#define OPTIONS(...) ((struct options){ __VA_ARGS__ })

struct cm_test {
	void (*run)(uintptr_t parameter);
	uintptr_t parameter;
};

#define CM_TEST_NAMED(text, function, value)                     \
	{                                                        \
		.name = (text), .test_func = run_in_own_process, \
		.initial_state = &(struct cm_test)               \
		{                                                \
			function, (uintptr_t)(value)             \
		}                                                \
	}
#define CM_TEST(function) CM_TEST_NAMED(#function, function, 0)
#define CM_TEST_WITH(function, value) CM_TEST_NAMED(#function "(" #value ")", function, value)

void run_in_own_process(void **state);
struct endpoint *spawn_peer(void);

/* Takes a numeric IP address, or "gid" for the port's GID in the IB port space. */
union address address_of(const char *host, uint16_t port);
uint16_t port_of(const union address *address);
void assert_host(const void *address, const char *host);

extern const uint8_t *const pattern;
/* The event's private data is "length" bytes of the pattern, and zeroes up to "size". */
void assert_private_data(const struct event *event, size_t length, size_t size);

/* These work on this process's channel, which they open if need be. */
struct rdma_event_channel *own_channel(void);
struct rdma_cm_id *new_id(enum rdma_port_space space);
int try_bind(struct rdma_cm_id *id, const char *host, uint16_t port);
void set_flag(struct rdma_cm_id *id, int option, int value);
/* Makes side.id an id whose route is resolved. */
void resolve(union address to, enum rdma_port_space space);
void create_qp(struct rdma_cm_id *id);
struct ibv_qp_attr query_qp(struct rdma_cm_id *id);
struct event expect_on(struct rdma_event_channel *channel, enum rdma_cm_event_type type);
void expect_silence(void);

/* Gives the address with the port that was chosen. */
union address listen_on(struct endpoint *where, const char *host, struct options options);
void connect_to(struct endpoint *where, union address to, struct options options);
void accept_request(struct endpoint *where, struct options options);
struct event expect(struct endpoint *where, enum rdma_cm_event_type type);
void disconnect(struct endpoint *where);
/* Destroys side.id, with its QP. */
void destroy_id(struct endpoint *where);

/* Takes both sides as far as ESTABLISHED. Gives the request. */
struct event establish(struct endpoint *client, struct endpoint *server, union address to,
		       struct options options);
/* Sends a message over the connection, and checks what arrives. */
void check_transfer(struct endpoint *from, struct endpoint *to);

/* The process that serves the channels. */
pid_t daemon_pid(void);

#endif
