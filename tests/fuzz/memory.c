// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Fuzzes the device model's and the transport's reading of shared memory. The input is a list of
 * actions by two processes: what a provider does, verbs, and stores of anything anywhere, also in
 * the middle of the model's work.
 */
#include "tests/fuzz/stage.h"
#include "transport/visit.h"

#define MAX_ACTIONS 64
#define RUNS_PER_ACTION 4

struct action {
	u8 kind;
	u8 party_and_object;
	u8 choices[6];
	u32 place, value;
};

/* Is mostly zero, so that most of a request is right. */
static u32 seldom(u8 choice, u32 value)
{
	return choice % 16 == 15 ? value : 0;
}

static struct party *party_of(const struct action *action)
{
	return &stage.parties[action->party_and_object % 2];
}

static unsigned int object_of(const struct action *action, unsigned int count)
{
	return action->party_and_object / 2 % count;
}

static void ring(struct party *party, enum shca_ring_queue queue, u32 id)
{
	shca_method_ring(party->context, &(struct shca_ring_req){ .queue = queue, .id = id });
}

static u64 addr_in(unsigned int key, u32 place)
{
	return REGION_ADDR * (key < WINDOW_1 ? key + 1 : 1) + place % 4096 * 8;
}

static struct shca_sge make_sge(const struct party *party, const struct action *action, u32 length)
{
	const unsigned int key = action->choices[2] % 2 + seldom(action->choices[2] / 2, 1);

	return (struct shca_sge){ addr_in(key, action->place), length, party->keys[key] };
}

static u32 length_of(const struct action *action)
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

	wqe->window_key = (shca_op_is_local(wqe->opcode) ? party : peer)->keys[WINDOW_1 + key % 2];
	wqe->dest_qpn = peer->xrc_srq_id;
	if (index == UD) {
		wqe->key = QKEY;
		wqe->dest_qpn = multicast ? SHCA_MULTICAST_QPN : peer->qpns[UD];
		wqe->av = (struct shca_av){
			.dlid = multicast ? GROUP_LID : stage.adapter->port.lid,
			.port = 1,
			.global = multicast,
			.dgid = stage.group,
		};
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

static void post_send(struct party *party, const struct action *action)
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
static void post_recv(struct party *party, const struct action *action)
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

static void poll_and_arm(struct party *party, const struct action *action)
{
	const struct shca_cq_ring *cq = &party->cq->ring;

	cq->header->head = cq->header->tail;
	cq->header->armed = action->choices[0] % (SHCA_CQ_FIRING + 1);
	if (action->choices[1] % 4 == 3)
		shca_method_wake(party->context,
				 &(struct shca_wake_req){ .cq = cq->id, .flags = SHCA_WAKE_WATCH });
}

/* As a peer that stages a SEND, and stops at some point on the way. */
static void visit(struct party *party, const struct action *action)
{
	const struct shca_qp *qp = party->qps[object_of(action, XRC)];
	const unsigned int progress = action->choices[0] % 8, index = action->choices[1] % 4;
	const struct shca_producer producer = { index, &party->context->page->guests[index] };
	const bool beside = action->choices[2] % 2;
	struct shca_receive receive;
	struct shca_cq_slot slot;

	if (!qp || !other(party)->context)
		return;
	producer.guest->visit = shca_visit_word(party->context->page,
						shca_visitor(other(party)->context->id, qp->qpn));
	if (progress < 1 ||
	    shca_rq_peek(&qp->rq->ring, SHCA_TAKER_GUEST, &receive) != SHCA_RQ_FOUND ||
	    !shca_rq_hold(&qp->rq->ring, producer, receive.position))
		return;
	if (progress < 2 || !shca_cq_claim(&party->cq->ring, producer, beside, &slot) ||
	    progress < 3)
		return;
	*slot.cqe = (struct shca_cqe){
		.qpn = qp->qpn,
		.wqe_position = receive.position,
		.byte_len = length_of(action),
		.flags = (beside ? SHCA_CQE_STAGED_BESIDE : SHCA_CQE_STAGED_HERE) |
			 seldom(action->choices[4], SHCA_CQE_STAGED_AFTER_GRH),
	};
	shca_cq_publish(&party->cq->ring, slot);
	if (progress < 4)
		return;
	shca_rq_finish(&qp->rq->ring, receive.position);
	shca_guest_set_phase(producer, SHCA_GUEST_IDLE);
	shca_visit_end(producer.guest);
}

static const struct shca_block *choose_block(const struct party *party, const struct action *action)
{
	const struct shca_qp *qp = party->qps[object_of(action, QPS)];

	switch (action->choices[0] % 8) {
	case 0:
		return party->context->page_block;
	case 1:
		return party->cq->first_block;
	case 2:
		return party->cq->block;
	case 3:
		return party->xrc_srq->rq.block;
	case 4:
		return qp ? qp->rq->block : NULL;
	case 5:
		return qp ? qp->record_block : NULL;
	default:
		return qp ? qp->sq_block : NULL;
	}
}

static void store(u8 *memory, u32 size, const struct action *action)
{
	const u32 width = 1U << action->choices[1] % 4;
	/* The first lines of a block matter most. */
	const u32 reach = min_t(u32, size, 128U << action->choices[2] % 8);
	u8 *place = memory + action->place % (reach / width) * width;
	u64 value = 0;

	memcpy(&value, place, width);
	if (action->choices[3] % 3 == 0)
		value += (int)(action->value % 17) - 8;
	else
		value = action->choices[3] % 3 == 1 ? awkward_number(action->value) : action->value;
	memcpy(place, &value, width);
}

static void scribble(struct party *party, const struct action *action)
{
	const struct shca_mr *window = party->mrs[WINDOW_1 + object_of(action, 2)];
	const struct shca_block *block = choose_block(party, action);

	if (action->choices[4] % 8 == 7 && window)
		store((u8 *)window->region.mw_record, sizeof(struct shca_key_record), action);
	else if (block)
		store(memory_of(block), usable_size(block), action);
}

static struct action postponed;

static void scribble_postponed(void)
{
	scribble(party_of(&postponed), &postponed);
}

static void scribble_later(struct party *party, const struct action *action)
{
	postponed = *action;
	host.interference = scribble_postponed;
	host.calls_until_interference = 1 + action->choices[5] % 16;
}

static void reconnect(struct party *party, unsigned int index, u8 rnr_retry)
{
	const struct shca_qp_attr reset = { .state = SHCA_QPS_RESET };

	if (!party->context || !party->qps[index] ||
	    shca_qp_modify(party->qps[index], &reset, SHCA_QP_STATE))
		return;
	party->tails[index] = 0;
	if (index != RC_ON_SRQ)
		shca_rq_poster_reset(&party->posters[index]);
	connect_qp(party, index, rnr_retry);
}

static void change_qp(struct party *party, const struct action *action)
{
	const unsigned int index = object_of(action, QPS);
	const struct shca_qp_attr attr = { .state = action->choices[1] % (SHCA_QPS_ERR + 1) };

	if (action->choices[0] % 2) {
		reconnect(party, index, action->choices[1] % 2 * 7);
		reconnect(other(party), index, action->choices[2] % 2 * 7);
	} else if (party->qps[index]) {
		shca_qp_modify(party->qps[index], &attr, SHCA_QP_STATE);
	}
}

static void use_verb(struct party *party, const struct action *action)
{
	struct shca_qp **qp = &party->qps[object_of(action, QPS)];
	struct shca_mr **mr = &party->mrs[object_of(action, KEYS)];

	/* The objects through which it finds a place are about to change. */
	host.calls_until_interference = 0;
	switch (action->choices[0] % 9) {
	case 0:
		shca_cq_resize(party->cq, action->choices[1] % 64);
		break;
	case 1:
		shca_srq_modify(party->srq, SHCA_SRQ_LIMIT, action->choices[1] % (DEPTH + 1));
		break;
	case 2:
		if (*mr && !shca_mr_destroy(*mr))
			*mr = NULL;
		break;
	case 3:
		if (*qp && !shca_qp_destroy(*qp))
			*qp = NULL;
		break;
	case 4:
		shca_context_suspend(party->context);
		break;
	case 5:
		shca_context_resume(party->context);
		break;
	case 6:
		host.access_error = action->choices[1] % 2 ? -EFAULT : -ESRCH;
		break;
	case 7:
		shca_method_close(party->context, &(struct shca_close_req){});
		break;
	default:
		end_party(party);
	}
}

static void pass_time(struct party *party, const struct action *action)
{
	host.now += 1000ULL << action->choices[0] % 22;
	if (party->qps[object_of(action, QPS)])
		ring(party, action->choices[1] % 2, party->qpns[object_of(action, QPS)]);
}

static void act(const struct action *action)
{
	static void (*const kinds[])(struct party *, const struct action *) = {
		post_send, post_send,	 post_send, post_send, post_send,      post_recv,
		post_recv, post_recv,	 scribble,  scribble,  scribble_later, visit,
		pass_time, poll_and_arm, change_qp, use_verb,
	};

	if (party_of(action)->context)
		kinds[action->kind % ARRAY_SIZE(kinds)](party_of(action), action);
	for (int i = 0; i < RUNS_PER_ACTION; i++)
		shca_fabric_run(stage.fabric);
}

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	stage_set();
	for (size_t i = 0; i < MAX_ACTIONS && (i + 1) * sizeof(struct action) <= size; i++) {
		struct action action;

		memcpy(&action, data + i * sizeof(action), sizeof(action));
		act(&action);
	}
	stage_strike();
	return 0;
}

/* No provider posts one: they put its operand inline. */
static void check_atomic_write_from_a_region(void)
{
	stage_set();
	act(&(struct action){ .choices = { 1 } });
	insist(host.bytes_written == sizeof(u64));
	stage_strike();
}

/* If a plain SEND did not arrive on each kind of QP, the inputs would test only refusals. */
int LLVMFuzzerInitialize(int *argc, char ***argv)
{
	for (int index = 0; index < QPS; index++) {
		const struct action receive = { .party_and_object =
							2 * (index == XRC ? XRC_SRQ : index) + 1 };
		const struct action send = { .party_and_object = 2 * index };

		stage_set();
		post_recv(party_of(&receive), &receive);
		act(&send);
		insist(host.bytes_written == length_of(&send));
		stage_strike();
	}
	check_atomic_write_from_a_region();
	return 0;
}
