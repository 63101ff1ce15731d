// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* A worker's receives. Each must come back once for each time that it was posted. */
#include "tests/soak/worker.h"

static struct endpoint *queues[SEATS + 1];
static bool posted[RECEIVES];

static unsigned int queue_of(unsigned int index)
{
	if (me.home->srq)
		return index < SRQ_DEPTH ? me.seat : DATAGRAMS + 1;
	return index / OWN_DEPTH;
}

static uint8_t *buffer_of(unsigned int index)
{
	return me.home->buffer + (size_t)index * RECEIVE_SIZE;
}

static void post_one(struct endpoint *ep, unsigned int index)
{
	struct ibv_sge parts[] = {
		{ (uintptr_t)buffer_of(index), RECEIVE_SIZE, me.home->mr->lkey },
		{ (uintptr_t)buffer_of(RECEIVES), MAX_SEND, me.home->mr->lkey },
	};
	struct ibv_recv_wr *bad, wr = {
		.wr_id = index << ID_SHIFT | ID_RECEIVE,
		.sg_list = parts,
		.num_sge = COUNT_OF(parts),
	};

	posted[index] = true;
	assert_ok(ep->srq ? ibv_post_srq_recv(ep->srq, &wr, &bad) :
			    ibv_post_recv(ep->qp, &wr, &bad));
}

void receives_refill(void)
{
	for (unsigned int i = 0; i < RECEIVES; i++)
		if (!posted[i] && queue_of(i) <= DATAGRAMS && queues[queue_of(i)])
			post_one(queues[queue_of(i)], i);
}

void receives_open(unsigned int queue, struct endpoint *ep)
{
	queues[queue] = ep;
}

void receives_close(unsigned int queue)
{
	queues[queue] = NULL;
}

const uint8_t *receive_completed(const struct ibv_wc *wc)
{
	const uint64_t index = wc->wr_id >> ID_SHIFT;

	require(index < RECEIVES && posted[index], "receive %lu completed, but was not posted",
		index);
	posted[index] = false;
	return buffer_of(index);
}

unsigned int receives_posted(unsigned int queue)
{
	unsigned int count = 0;

	for (unsigned int i = 0; i < RECEIVES; i++)
		count += posted[i] && queue_of(i) == queue;
	return count;
}
