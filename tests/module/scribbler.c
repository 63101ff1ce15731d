// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Pure noise would fail the driver's first check and test no other. So each step starts from
 * working queues with nearly valid requests, and damages them a little or a lot, both before it
 * rings and while the driver is at work.
 */
#include <sched.h>

#include "providers/softhca/core/cq.h"
#include "tests/module/scribbler.h"

#define REQUESTS 8
#define BURSTS 4

static unsigned short random_state[3];

static uint32_t random_word(void)
{
	return jrand48(random_state);
}

static uint32_t random_below(uint32_t bound)
{
	return random_word() % bound;
}

/* Small numbers and those next to a power of two find more mistakes than arbitrary ones. */
static uint32_t garbage_word(uint32_t old)
{
	switch (random_below(5)) {
	case 0:
		return random_below(8) - 4;
	case 1:
		return old + random_below(8) - 4;
	case 2:
		return old ^ 1U << random_below(32);
	case 3:
		return (1U << random_below(32)) - random_below(2);
	default:
		return random_word();
	}
}

static void damage(void *memory, size_t size, unsigned int count)
{
	volatile uint32_t *words = memory;

	while (count--) {
		const uint32_t index = random_below(size / sizeof(*words));

		words[index] = garbage_word(words[index]);
	}
}

static void damage_one_structure(struct softhca_qp *qp, const struct mappings *own)
{
	const struct shca_requester *sq = &qp->requester;
	const struct shca_rq_ring *rq = &qp->rq->poster.ring;
	const struct mapping *segment = &own->at[random_below(own->count)];
	const struct {
		void *memory;
		size_t size;
	} structures[] = {
		{ sq->record, sizeof(*sq->record) },
		{ &sq->record->doorbell, 3 * sizeof(sq->record->doorbell) },
		{ sq->entries, (size_t)REQUESTS * sq->stride },
		{ rq->header, sizeof(*rq->header) },
		{ rq->entries, (size_t)REQUESTS * rq->stride },
		{ sq->cq.header, sizeof(*sq->cq.header) },
		{ sq->cq.claims, REQUESTS * sizeof(*sq->cq.claims) },
		{ sq->cq.entries, REQUESTS * sizeof(*sq->cq.entries) },
		{ segment->start, segment->length },
	};
	const unsigned int choice = random_below(COUNT_OF(structures));
	const size_t size = structures[choice].size;

	damage(structures[choice].memory, size, random_below(4) ? 1 + random_below(4) : size / 4);
}

static void write_request(struct endpoint *ep, const struct scribbler_plan *plan,
			  struct shca_send_wqe *wqe)
{
	const bool datagram = ep->config.type == IBV_QPT_UD;
	const uint8_t opcodes = ep->config.type == IBV_QPT_RC ? SHCA_OPCODES : SHCA_OP_READ;
	const uint8_t opcode = datagram ? SHCA_OP_SEND + random_below(2) : random_below(opcodes);
	const uint32_t length = opcode >= SHCA_OP_COMPARE_SWAP ?
					8 :
					random_below(datagram ? MTU : plan->target.length);

	*wqe = (struct shca_send_wqe){
		.opcode = opcode,
		.flags = random_below(SHCA_SEND_INLINE),
		.count = 1,
		.key = datagram ? QKEY : plan->target.rkey,
		.dest_qpn = plan->link.dest_qp_num,
		.remote = { plan->target.addr, random_word(), random_word() },
	};
	if (datagram)
		wqe->av = (struct shca_av){ .dlid = plan->link.ah_attr.dlid, .port = PORT };
	wqe->sge[0] = (struct shca_sge){ ep->info.addr, length, ep->info.lkey };
}

static void ring_everything(struct softhca_qp *qp)
{
	const struct shca_ring_req send = { .queue = SHCA_RING_SEND, .id = qp->requester.qpn };

	shca_ring(shca_qp_context(qp), &send);
	shca_ring(shca_qp_context(qp), &qp->rq->ring_req);
	shca_env_wake(&qp->requester.cq, random_below(2));
}

/* Straight to the driver: the provider's own function would walk the damaged queues. */
static void restart_qp(struct endpoint *ep, struct ibv_qp_attr attr)
{
	for (attr.qp_state = IBV_QPS_RESET; attr.qp_state <= IBV_QPS_RTS; attr.qp_state++) {
		VERBS_COMMAND(modify_qp) cmd = {};

		assert_ok(ibv_cmd_modify_qp(ep->qp, &attr,
					    required_mask(ep->config.type, attr.qp_state), &cmd,
					    sizeof(cmd)));
	}
}

/* Copies of the segments in a working state, with receives posted. */
static struct mappings take_snapshot(const struct mappings *own)
{
	struct mappings snapshot = *own;

	for (unsigned int i = 0; i < own->count; i++)
		snapshot.at[i].start = memcpy(created(malloc(own->at[i].length)), own->at[i].start,
					      own->at[i].length);
	return snapshot;
}

static void restore(const struct mappings *own, const struct mappings *snapshot)
{
	for (unsigned int i = 0; i < own->count; i++)
		memcpy(own->at[i].start, snapshot->at[i].start, own->at[i].length);
}

static bool is_answered(const struct shca_requester *sq)
{
	return shca_load(&sq->cq.entries[0].sequence) == 1;
}

/* A harmless step waits for the driver, which shows that the rest do reach it. */
static void step(struct endpoint *ep, const struct scribbler_plan *plan, const struct mappings *own,
		 bool harmless)
{
	struct softhca_qp *qp = to_softhca_qp(ep->qp);

	for (uint32_t i = 0; i < REQUESTS; i++)
		write_request(ep, plan, shca_send_entry(&qp->requester, i));
	shca_send_entry(&qp->requester, 0)->flags |= SHCA_SEND_SIGNALED;
	shca_request_hand_over(&qp->requester, REQUESTS);
	if (harmless) {
		ring_everything(qp);
		wait_until(is_answered(&qp->requester));
		plan->progress->answered++;
	}
	for (int i = 0; i < BURSTS; i++) {
		damage_one_structure(qp, own);
		ring_everything(qp);
		sched_yield();
	}
}

void scribble_forever(struct endpoint *ep, void *arg)
{
	const struct scribbler_plan *plan = arg;
	const struct mappings own = device_mappings(ep);
	struct mappings snapshot;

	memcpy(random_state, &plan->seed, sizeof(plan->seed));
	fill(ep_span(ep, 0, ep->config.size), plan->seed);
	ep_bring_up(ep, plan->link, IBV_QPS_RTS);
	for (int i = 0; i < REQUESTS; i++)
		post_recv(ep, ep_span(ep, 0, ep->config.size), i);
	snapshot = take_snapshot(&own);

	for (bool first = true;; first = false) {
		step(ep, plan, &own, first);
		plan->progress->steps++;
		restore(&own, &snapshot);
		restart_qp(ep, plan->link);
		restore(&own, &snapshot);
	}
}
