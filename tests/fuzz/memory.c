// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Fuzzes the device model's and the transport's reading of shared memory. The input is a list of
 * actions by two processes: what a provider does, verbs, and stores of anything anywhere, also in
 * the middle of the model's work.
 */
#include "tests/fuzz/actions.h"
#include "transport/queue/epoch.h"

#define MAX_ACTIONS 64
#define RUNS_PER_ACTION 4

static void enter_as_reader(struct party *party, const struct action *action)
{
	const struct shca_qp *qp = party->qps[object_of(action, XRC)];
	const unsigned int progress = action->choices[0] % 8, index = action->choices[1] % 4;
	const struct shca_producer producer = { index, &party->context->page->readers[index] };
	const bool beside = action->choices[2] % 2;
	struct shca_receive receive;
	struct shca_cq_slot slot;

	if (!qp || !other(party)->context)
		return;
	producer.reader->section = shca_section_word(
		party->context->page, shca_section_tag(other(party)->context->id, qp->qpn));
	if (progress < 1 ||
	    shca_rq_peek(&qp->rq->ring, producer.reader, SHCA_TAKER_READER, &receive) !=
		    SHCA_RQ_FOUND ||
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
	shca_cq_publish(&party->cq->ring, producer.reader, slot, slot.cqe);
	if (progress < 4)
		return;
	shca_rq_finish(&qp->rq->ring, producer.reader, receive.position);
	shca_reader_set_phase(producer, SHCA_READER_IDLE);
	shca_reader_exit(producer.reader);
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
	const struct shca_mr *mw = party->mrs[MW_1 + object_of(action, 2)];
	const struct shca_block *block = choose_block(party, action);

	if (action->choices[4] % 8 == 7 && mw)
		store((u8 *)mw->region.mw_record, sizeof(struct shca_key_record), action);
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
		if (*mr)
			shca_mr_suspend(*mr);
		break;
	case 5:
		if (*mr)
			shca_mr_resume(*mr);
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

static void act(const struct action *action)
{
	static void (*const kinds[])(struct party *, const struct action *) = {
		post_send, post_send,	 post_send, post_send, post_send,      post_recv,
		post_recv, post_recv,	 scribble,  scribble,  scribble_later, enter_as_reader,
		pass_time, poll_and_arm, change_qp, use_verb,
	};

	if (party_of(action)->context)
		kinds[action->kind % ARRAY_SIZE(kinds)](party_of(action), action);
	for (int i = 0; i < RUNS_PER_ACTION; i++)
		shca_scheduler_run(&stage.fabric->scheduler);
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
