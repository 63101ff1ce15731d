/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Two contexts of the device model, with one of everything, connected and with grants. */
#ifndef TESTS_FUZZ_STAGE_H
#define TESTS_FUZZ_STAGE_H

#include "drivers/common/fabric/gateway.h"
#include "drivers/common/verbs/mr.h"
#include "drivers/common/verbs/xrc.h"
#include "tests/fuzz/host.h"
#include "transport/queue/rq_poster.h"

#define DEPTH 4
#define SGES 3
#define QKEY 0x11
#define REGION_ADDR 0x100000ULL
#define REGION_SIZE 0x30000
#define GROUP_LID 0xc001
#define REMOTE_RIGHTS \
	(SHCA_ACCESS_REMOTE_WRITE | SHCA_ACCESS_REMOTE_READ | SHCA_ACCESS_REMOTE_ATOMIC)

enum {
	RC,
	RC_ON_SRQ,
	UC,
	UD,
	XRC,
	QPS
};

enum {
	OPEN_REGION,
	STAGED_REGION, /* until something reaches it one-sidedly */
	READ_ONLY_REGION,
	MW_1,
	MW_2,
	KEYS
};

/* The QPs' own queues come first. */
enum {
	SRQ = QPS,
	XRC_SRQ,
	RECEIVE_QUEUES
};

/* A pointer is NULL once its object has gone. */
struct party {
	struct shca_context *context;
	struct shca_pd *pd;
	struct shca_cq *cq;
	struct shca_srq *srq, *xrc_srq;
	struct shca_xrcd *xrcd;
	struct shca_qp *qps[QPS], *xrc_target;
	struct shca_mr *mrs[KEYS];

	/* What its process would remember. */
	u32 qpns[QPS], xrc_target_qpn, xrc_srq_id;
	u32 keys[KEYS];
	u32 tails[QPS];
	struct shca_rq_poster posters[RECEIVE_QUEUES];
};

struct stage {
	struct shca_fabric *fabric;
	struct shca_adapter *adapter;
	struct party parties[2];
	struct shca_gid group;
	struct shca_av av; /* from either party to the other */
};

extern struct stage stage;

static inline struct party *other(const struct party *party)
{
	return &stage.parties[party == stage.parties];
}

void stage_set(void);
/* The same on Ethernet, where each party takes the other to be on the remote host. */
void stage_set_apart(struct shca_carrier *carrier, const struct shca_gid *own,
		     const struct shca_gid *remote);
void stage_strike(void);

/* From RESET to RTS, and then asks for the direct path. Returns whether the QP got there. */
bool connect_qp(struct party *party, unsigned int index, u8 rnr_retry);

/* As when its process dies. */
void end_party(struct party *party);

#endif
