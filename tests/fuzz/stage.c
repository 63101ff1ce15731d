// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "tests/fuzz/stage.h"

#include "drivers/common/engine/engine.h"
#include "drivers/common/engine/grant.h"
#include "drivers/common/verbs/log.h"
#include "drivers/common/verbs/multicast.h"

#define STAGE_BUFFERS 2
#define CQ_ENTRIES 12
#define MTU_1024 3
#define ROCE_V2_GID 3
#define SOCKET_BUFFER_SIZE 425984

struct stage stage;

static int bring_up(struct shca_qp *qp, u32 peer_qpn, u8 rnr_retry)
{
	const bool ud = qp->type == SHCA_QPT_UD, rc = qp->type == SHCA_QPT_RC;
	const u32 masks[] = {
		[SHCA_QPS_INIT] = SHCA_QP_PKEY_INDEX | SHCA_QP_PORT |
				  (ud ? SHCA_QP_QKEY : SHCA_QP_ACCESS_FLAGS),
		[SHCA_QPS_RTR] =
			(ud ? 0 :
			      SHCA_QP_AV | SHCA_QP_PATH_MTU | SHCA_QP_DEST_QPN | SHCA_QP_RQ_PSN) |
			(rc ? SHCA_QP_MAX_DEST_RD_ATOMIC | SHCA_QP_MIN_RNR_TIMER : 0),
		[SHCA_QPS_RTS] = SHCA_QP_SQ_PSN |
				 (rc ? SHCA_QP_TIMEOUT | SHCA_QP_RETRY_CNT | SHCA_QP_RNR_RETRY |
						  SHCA_QP_MAX_RD_ATOMIC :
				       0),
	};
	struct shca_qp_attr attr = {
		.access = REMOTE_RIGHTS,
		.qkey = QKEY,
		.dest_qpn = peer_qpn,
		.av = stage.av,
		.path_mtu = MTU_1024,
		.port = 1,
		.timeout = 8,
		.retry_cnt = 1,
		.rnr_retry = rnr_retry,
		.min_rnr_timer = 12,
		.max_rd_atomic = 1,
		.max_dest_rd_atomic = 1,
	};
	int err = 0;

	for (attr.state = SHCA_QPS_INIT; attr.state <= SHCA_QPS_RTS && !err; attr.state++)
		err = shca_qp_modify(shca_qp_context(qp), qp, &attr,
				     SHCA_QP_STATE | masks[attr.state]);
	return err;
}

static int grant_qp(struct party *party, unsigned int index)
{
	const struct shca_grant_req req = { party->qpns[index], other(party)->qpns[index],
					    .av = stage.av, .qkey = SHCA_QKEY_OWN };

	return shca_method_grant(party->context, &req, &(struct shca_grant_resp){});
}

bool connect_qp(struct party *party, unsigned int index, u8 rnr_retry)
{
	const struct party *peer = other(party);

	if (bring_up(party->qps[index], index == XRC ? peer->xrc_target_qpn : peer->qpns[index],
		     rnr_retry))
		return false;
	grant_qp(party, index);
	return true;
}

static void add_poster(struct party *party, unsigned int index, const struct shca_rq *rq)
{
	insist(!shca_rq_poster_init(&party->posters[index], &rq->layout, memory_of(rq->block),
				    rq->capacity));
}

static void create_qp(struct party *party, unsigned int index)
{
	static const u32 types[QPS] = { SHCA_QPT_RC, SHCA_QPT_RC, SHCA_QPT_UC, SHCA_QPT_UD,
					SHCA_QPT_XRC_INITIATOR };
	const struct shca_qp_init init = {
		.type = types[index],
		.send_cq = party->cq,
		.recv_cq = party->cq,
		.srq = index == RC_ON_SRQ ? party->srq : NULL,
		.cap = { DEPTH, DEPTH, SGES, SGES, 0 },
		.backend_data = party,
	};

	insist(!shca_qp_create(party->pd, &init, &party->qps[index]));
	party->qpns[index] = party->qps[index]->qpn;
	if (!init.srq)
		add_poster(party, index, party->qps[index]->rq);
}

static void create_key(struct party *party, unsigned int index)
{
	const u64 addr = REGION_ADDR * (index + 1);
	const struct shca_mr_init init = {
		.addr = addr,
		.iova = addr,
		.length = REGION_SIZE,
		.access = SHCA_ACCESS_MW_BIND |
			  (index == READ_ONLY_REGION ? SHCA_ACCESS_REMOTE_READ :
						       SHCA_ACCESS_LOCAL_WRITE | REMOTE_RIGHTS),
		.backend_data = party,
	};

	if (index >= MW_1)
		insist(!shca_mw_create(party->pd, index - MW_1 + 1, &party->mrs[index]));
	else
		insist(!shca_mr_create(party->pd, &init, &party->mrs[index]));
	party->keys[index] = party->mrs[index]->region.key;
}

static void begin_party(struct party *party)
{
	insist(!shca_context_create(stage.adapter, (uintptr_t)party, party, &party->context));
	/* Explanations read shared memory too. */
	insist(!shca_method_explain(party->context, &(struct shca_explain_req){},
				    &(struct shca_explain_resp){}));
	insist(!shca_pd_create(party->context, &party->pd));
	insist(!shca_cq_create(party->context, CQ_ENTRIES, true, party, &party->cq));
	insist(!shca_srq_create(party->pd, DEPTH, SGES, party, &party->srq));
	add_poster(party, SRQ, &party->srq->rq);

	insist(!shca_xrcd_create(stage.adapter, &party->xrcd));
	insist(!shca_xrcd_create_target(party->xrcd, party, &party->xrc_target));
	insist(!shca_srq_create(party->pd, DEPTH, SGES, party, &party->xrc_srq));
	shca_xrcd_add_srq(party->xrcd, party->xrc_srq, party->cq);
	add_poster(party, XRC_SRQ, &party->xrc_srq->rq);
	party->xrc_target_qpn = party->xrc_target->qpn;
	party->xrc_srq_id = party->xrc_srq->id;

	for (unsigned int i = 0; i < QPS; i++)
		create_qp(party, i);
	for (unsigned int i = 0; i < KEYS; i++)
		create_key(party, i);
	insist(!shca_qp_attach(party->qps[UD], &stage.group, GROUP_LID));
}

static void map_keys(const struct party *party)
{
	const struct party *peer = other(party);

	for (unsigned int i = 0; i < KEYS; i++) {
		const struct shca_map_req req = {
			.peer = peer->context->id,
			.key = peer->keys[i],
			.use = i == STAGED_REGION ? SHCA_USE_RECEIVE : SHCA_USE_ONE_SIDED,
		};

		insist(!shca_method_map(party->context, &req, &(struct shca_map_resp){}));
	}
}

#define PARTIES(party)                       \
	struct party *party = stage.parties; \
	party < stage.parties + 2;           \
	party++

static void build_stage(void)
{
	host = (struct fake_host){};
	stage = (struct stage){ shca_model_create(STAGE_BUFFERS),
				.group.prefix = cpu_to_be64(0xff12ULL << 48) };
	insist(stage.fabric && !shca_adapter_create(stage.fabric, &stage.adapter));
	stage.av = (struct shca_av){ .dlid = stage.adapter->port.lid, .port = 1 };
}

static void connect_parties(void)
{
	for (PARTIES(party))
		begin_party(party);
	for (PARTIES(party)) {
		for (unsigned int i = 0; i < QPS; i++)
			insist(connect_qp(party, i, party == stage.parties ? 7 : 1));
		insist(!bring_up(party->xrc_target, other(party)->qpns[XRC], 0));
	}
}

void stage_set_apart(struct shca_carrier *carrier, const struct shca_gid *own,
		     const struct shca_gid *remote)
{
	build_stage();
	shca_adapter_use_ethernet(stage.adapter);
	shca_adapter_set_gid(stage.adapter, ROCE_V2_GID, own);
	shca_gateway_open(stage.adapter, carrier, SOCKET_BUFFER_SIZE);
	stage.av = (struct shca_av){
		.port = 1, .global = true, .gid_index = ROCE_V2_GID, .dgid = *remote
	};
	connect_parties();
}

void stage_set(void)
{
	build_stage();
	connect_parties();
	for (PARTIES(party)) {
		for (unsigned int i = 0; i < XRC; i++)
			insist(!grant_qp(party, i));
		map_keys(party);
	}
}

/* Whatever its memory holds, nothing may refuse to go. */
void end_party(struct party *party)
{
	if (!party->context)
		return;
	host.calls_until_interference = 0;
	shca_context_abandon(party->context);
	for (unsigned int i = 0; i < QPS; i++)
		insist(!party->qps[i] || !shca_qp_destroy(party->qps[i]));
	insist(!shca_qp_destroy(party->xrc_target));
	insist(!shca_srq_destroy(party->srq) && !shca_srq_destroy(party->xrc_srq));
	insist(!shca_cq_destroy(party->cq) && !shca_xrcd_destroy(party->xrcd));
	for (unsigned int i = 0; i < KEYS; i++)
		insist(!party->mrs[i] || !shca_mr_destroy(party->mrs[i]));
	insist(!shca_pd_destroy(party->pd));
	shca_context_destroy(party->context);
	party->context = NULL;
	for (unsigned int i = 0; i < RECEIVE_QUEUES; i++)
		shca_rq_poster_uninit(&party->posters[i]);
}

void stage_strike(void)
{
	for (PARTIES(party))
		end_party(party);
	shca_gateway_close(stage.adapter);
	insist(!stage.adapter->gateway.cwnd.held && !stage.fabric->wire.bytes_in_flight);
	insist(shca_scheduler_due(&stage.fabric->scheduler) == SHCA_NEVER);
	shca_adapter_destroy(stage.adapter);
	shca_fabric_destroy(stage.fabric);
}
