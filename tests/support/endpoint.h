/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * An endpoint is a queue pair with all that it needs: a context, a PD, one CQ for both queues and
 * a registered buffer. It lives in the test's process or in a peer process, and every ep_ function
 * works on both kinds. A function that returns no error code fails the test instead.
 */
#ifndef TESTS_SUPPORT_ENDPOINT_H
#define TESTS_SUPPORT_ENDPOINT_H

#include <sys/types.h>

#include <infiniband/verbs.h>

#include "tests/support/check.h"

#define PORT 1
#define QKEY 0x1234abcd
#define GRH_SIZE 40
#define MTU 4096
#define RETRY_FOREVER 7
#define JUNK_KEY 0xdeadbeef
#define REMOTE_ACCESS (IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_ATOMIC)
#define FULL_ACCESS (IBV_ACCESS_LOCAL_WRITE | REMOTE_ACCESS)

enum ep_domain {
	PROTECTION_DOMAIN,
	PARENT_DOMAIN,
	THREAD_DOMAIN /* a parent domain that has one */
};

/* A field left at zero takes the default in its comment. */
struct ep_config {
	enum ibv_qp_type type; /* RC */
	int adapter; /* the index of its device: the first */
	uint32_t size; /* of the buffer: 64 KiB */
	uint32_t depth; /* of each work queue: 64 */
	uint32_t max_sge; /* 1 */
	uint32_t max_inline; /* none */
	uint32_t cqe; /* 1024 */
	uint32_t srq_depth; /* no SRQ */
	bool channel;
	bool signal_all;
	uint64_t send_ops; /* no ibv_wr_ calls */
	uint64_t wc_flags; /* a plain CQ */
	enum ep_domain domain;
	enum ibv_mw_type window; /* none, and none can be bound to the buffer */
	int xrc_file; /* names the domain of an XRC_RECV endpoint, which needs srq_depth too */
};

/* What the test may know about an endpoint in any process. */
struct ep_info {
	uint32_t qpn;
	uint16_t lid;
	union ibv_gid gid;
	struct ibv_qp_cap cap;
	uint64_t addr;
	uint32_t lkey;
	uint32_t rkey;
	uint32_t srqn; /* of an XRC SRQ */
};

struct endpoint {
	struct ep_config config;
	struct ep_info info;

	/* Valid in the endpoint's own process. A test that destroys one of these sets it to NULL.
	 */
	struct ibv_context *context;
	struct ibv_pd *pd;
	struct ibv_pd *inner_pd; /* if pd is a parent domain */
	struct ibv_td *td;
	struct ibv_xrcd *xrcd;
	struct ibv_comp_channel *channel;
	struct ibv_cq *cq;
	struct ibv_cq_ex *cq_ex; /* the same CQ, if it is extended */
	struct ibv_srq *srq;
	struct ibv_qp *qp;
	struct ibv_mr *mr;
	struct ibv_mw *mw;
	uint8_t *buffer;
	struct ibv_ah *ah; /* with dest_qpn, where a UD endpoint sends */
	uint32_t dest_qpn;

	pid_t pid; /* 0 in the endpoint's own process */
	int socket;
	bool busy; /* in a call that has not been joined */
	bool stopped;
	bool dead;
	bool is_sibling;
	bool borrows_cq;
	struct endpoint *next;
};

struct ibv_context *open_device(void);

/* Returns NULL, and sets errno, on failure. */
struct ibv_xrcd *open_xrcd(struct ibv_context *context, int fd, int oflags);

/* Opens an endpoint in this process, with its QP in RESET. The arguments are ep_config fields. */
#define ep_open(...) ep_open_config((struct ep_config){ __VA_ARGS__ })
struct endpoint *ep_open_config(struct ep_config config);

/* The same in a new process. Spawn peers first, so that they inherit no open device. */
#define ep_spawn(...) ep_spawn_config((struct ep_config){ __VA_ARGS__ })
struct endpoint *ep_spawn_config(struct ep_config config);

/* Another QP on the CQ, SRQ and buffer of an endpoint of this process. */
struct endpoint *ep_sibling(struct endpoint *ep);

/* The same with a CQ of its own, as another thread would have. */
struct endpoint *ep_neighbour(struct endpoint *ep);

void ep_close(struct endpoint *ep);
void ep_close_all(void);

/* Destroys the QP, if there is one, and creates another. */
void ep_renew_qp(struct endpoint *ep);
void ep_destroy_qp(struct endpoint *ep);
void ep_dereg_buffer(struct endpoint *ep);

/* Closes the context of an endpoint of this process, with all of its objects alive. */
void ep_close_device(struct endpoint *ep);

/* Every attribute that a connection needs. It allows all access and retries patiently. */
struct ibv_qp_attr link_attr(const struct endpoint *from, const struct endpoint *to);

/* The same, but a request that gets no answer fails within milliseconds. */
struct ibv_qp_attr impatient_link_attr(const struct endpoint *from, const struct endpoint *to);

/* The attributes that a QP must be given on its way up to INIT, RTR or RTS. */
int required_mask(enum ibv_qp_type type, enum ibv_qp_state state);

/* Takes the QP from where it is, through INIT and RTR, as far as the given state. */
void ep_bring_up(struct endpoint *ep, struct ibv_qp_attr attr, enum ibv_qp_state state);

/* Aims a UD endpoint's next sends at the ah_attr and dest_qp_num. */
void ep_address(struct endpoint *ep, struct ibv_qp_attr attr);

/* Brings both QPs to RTS, each addressing the other. They may be the same one. */
void ep_connect(struct endpoint *a, struct endpoint *b);

/* The same, by way of RESET. */
void ep_reconnect(struct endpoint *a, struct endpoint *b);

int ep_try_modify(struct endpoint *ep, struct ibv_qp_attr attr, int mask);
void ep_set_state(struct endpoint *ep, enum ibv_qp_state state);
struct ibv_qp_attr ep_query(struct endpoint *ep);

/* Waits, since one side may report a failure before the other has changed state. */
void expect_state(struct endpoint *ep, enum ibv_qp_state state);

struct pair {
	struct endpoint *self;
	struct endpoint *peer;
};

/* A peer and an endpoint of this process, alike and connected. */
#define connected_pair(...) connected_pair_config((struct ep_config){ __VA_ARGS__ })
struct pair connected_pair_config(struct ep_config config);

#endif
