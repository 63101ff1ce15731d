// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "tests/fuzz/actions.h"

#include "drivers/common/engine/engine.h"

void ring(struct party *party, enum shca_ring_queue queue, u32 id)
{
	shca_method_ring(party->context, &(struct shca_ring_req){ .queue = queue, .id = id });
}

static u64 addr_in(unsigned int key, u32 place)
{
	return REGION_ADDR * (key < MW_1 ? key + 1 : 1) + place % 4096 * 8;
}

static struct shca_sge make_sge(const struct party *party, const struct action *action, u32 length)
{
	const unsigned int key = action->choices[2] % 2 + seldom(action->choices[2] / 2, 1);

	return (struct shca_sge){ addr_in(key, action->place), length, party->keys[key] };
}

u32 length_of(const struct action *action)
{
	static const u32 lengths[] = { 8, 8, 8, 0, 33, 2000, 5000, 70000 };

	return lengths[action->choices[3] % ARRAY_SIZE(lengths)] +
	       seldom(action->choices[3] / 8, action->value);
}

static void address(const struct party *party, unsigned int index, const struct action *action,
		    struct shca_send_wqe *wqe)
{
	const struct party *peer = other(party);
	const unsigned int key = action->choices[4] % KEYS;
	const bool multicast = action->choices[4] % 2;

	wqe->mw_key = (shca_op_is_local(wqe->opcode) ? party : peer)->keys[MW_1 + key % 2];
	wqe->dest_qpn = peer->xrc_srq_id;
	if (index == UD) {
		wqe->key = QKEY;
		wqe->dest_qpn = multicast ? SHCA_MULTICAST_QPN : peer->qpns[UD];
		wqe->av = stage.av;
		if (multicast) {
			wqe->av.dlid = GROUP_LID;
			wqe->av.global = true;
			wqe->av.dgid = stage.group;
		}
	} else if (wqe->opcode == SHCA_OP_BIND_MW) {
		wqe->key = party->keys[OPEN_REGION];
		wqe->bind.iova = REGION_ADDR;
		wqe->bind.length = REGION_SIZE - seldom(action->choices[3], REGION_SIZE);
		wqe->bind.access = REMOTE_RIGHTS;
	} else {
		wqe->key = peer->keys[key];
		wqe->remote.addr = addr_in(key, action->value);
	}
}

static bool is_with_driver(const struct shca_qp *qp)
{
	return shca_doorbell_owner(qp->record->doorbell) != SHCA_SQ_PROVIDER;
}

void post_send(struct party *party, const struct action *action)
{
	static const u8 opcodes[] = { SHCA_OP_SEND,	SHCA_OP_ATOMIC_WRITE, SHCA_OP_SEND_IMM,
				      SHCA_OP_SEND_INV, SHCA_OP_WRITE,	      SHCA_OP_WRITE_IMM,
				      SHCA_OP_READ,	SHCA_OP_COMPARE_SWAP, SHCA_OP_FETCH_ADD,
				      SHCA_OP_BIND_MW,	SHCA_OP_LOCAL_INV };
	const unsigned int index = object_of(action, QPS),
			   opcode = opcodes[action->choices[0] % ARRAY_SIZE(opcodes)];
	const struct shca_qp *qp = party->qps[index];
	struct shca_send_wqe *wqe;

	if (!qp)
		return;
	wqe = shca_send_entry(&qp->requester, party->tails[index]);
	*wqe = (struct shca_send_wqe){
		.opcode = opcode,
		.flags = action->choices[1] % 8 | seldom(action->choices[1] / 8, SHCA_SEND_INLINE),
		.count = shca_op_is_local(opcode) ? 0 : 1 + seldom(action->choices[5], SGES - 1),
	};
	if (index == UD && wqe->opcode < SHCA_OP_LOCAL_INV)
		wqe->opcode = SHCA_OP_SEND + opcode % 2;
	for (unsigned int i = 0; i < SGES; i++)
		wqe->sge[i] = make_sge(party, action, length_of(action));
	address(party, index, action, wqe);

	if (!is_with_driver(qp)) {
		qp->record->head = party->tails[index];
		qp->record->offset = 0;
	}
	qp->record->doorbell = shca_doorbell(SHCA_SQ_DRIVER, ++party->tails[index]);
	ring(party, SHCA_RING_SEND, qp->qpn);
}

static bool has_room(const struct shca_rq_poster *poster)
{
	return poster->posted - poster->retired < poster->capacity;
}

/* When the queue is full, it takes the oldest entry to have been polled. */
void post_recv(struct party *party, const struct action *action)
{
	const unsigned int index = object_of(action, RECEIVE_QUEUES);
	struct shca_rq_poster *poster = &party->posters[index == RC_ON_SRQ ? SRQ : index];
	const struct shca_sge sge = make_sge(party, action, length_of(action) * 2 + SHCA_GRH_SIZE);
	const struct shca_sge list[SGES] = { sge, sge, sge };

	if (index < QPS && (!party->qps[index] || !poster->capacity))
		return;
	if (!has_room(poster))
		shca_rq_retire(poster, poster->position - poster->capacity);
	shca_rq_post(poster, 0, list, 1 + action->choices[0] % SGES);
	if (!shca_rq_take_wanted(poster))
		return;
	if (index == XRC_SRQ || poster == &party->posters[SRQ])
		ring(party, SHCA_RING_SRQ, index == XRC_SRQ ? party->xrc_srq_id : party->srq->id);
	else
		ring(party, SHCA_RING_RECEIVE, party->qpns[index]);
}

void poll_and_arm(struct party *party, const struct action *action)
{
	const struct shca_cq_ring *cq = &party->cq->ring;

	cq->header->head = cq->header->tail;
	cq->header->armed = action->choices[0] % (SHCA_CQ_FIRING + 1);
	if (action->choices[1] % 4 == 3)
		shca_method_wake(party->context,
				 &(struct shca_wake_req){ .cq = cq->id, .flags = SHCA_WAKE_WATCH });
}

/* As a peer that stages a SEND, and stops at some point on the way. */
static void reconnect(struct party *party, unsigned int index, u8 rnr_retry)
{
	const struct shca_qp_attr reset = { .state = SHCA_QPS_RESET };

	if (!party->context || !party->qps[index] ||
	    shca_qp_modify(party->context, party->qps[index], &reset, SHCA_QP_STATE))
		return;
	party->tails[index] = 0;
	if (index != RC_ON_SRQ)
		shca_rq_poster_reset(&party->posters[index]);
	connect_qp(party, index, rnr_retry);
}

void change_qp(struct party *party, const struct action *action)
{
	const unsigned int index = object_of(action, QPS);
	const struct shca_qp_attr attr = { .state = action->choices[1] % (SHCA_QPS_ERR + 1) };

	if (action->choices[0] % 2) {
		reconnect(party, index, action->choices[1] % 2 * 7);
		reconnect(other(party), index, action->choices[2] % 2 * 7);
	} else if (party->qps[index]) {
		shca_qp_modify(party->context, party->qps[index], &attr, SHCA_QP_STATE);
	}
}

void pass_time(struct party *party, const struct action *action)
{
	host.now += 1000ULL << action->choices[0] % 22;
	if (party->qps[object_of(action, QPS)])
		ring(party, action->choices[1] % 2, party->qpns[object_of(action, QPS)]);
}
