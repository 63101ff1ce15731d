// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "tests/wire/simulation.h"

#include "drivers/common/core/backend.h"
#include "drivers/common/engine/engine.h"
#include "drivers/common/engine/grant.h"
#include "transport/queue/cq_consumer.h"

#define QKEY 0x1234
#define ACCESS                                                                          \
	(SHCA_ACCESS_LOCAL_WRITE | SHCA_ACCESS_REMOTE_WRITE | SHCA_ACCESS_REMOTE_READ | \
	 SHCA_ACCESS_REMOTE_ATOMIC)

struct shca_adapter *adapters[ADAPTERS];
struct shca_qp_attr connection;
u64 now, lateness;
void (*during_write)(struct end *owner);

static struct shca_fabric *fabric;
static struct end *ends;

u64 shca_backend_now(void)
{
	return now;
}

int shca_backend_create_segment(struct shca_context *context, struct shca_segment *segment)
{
	segment->base = created(aligned_alloc(SHCA_LINE, segment->size));
	memset(segment->base, 0, segment->size);
	return 0;
}

void shca_backend_destroy_segment(struct shca_context *context, struct shca_segment *segment)
{
	free(segment->base);
}

void shca_backend_clear_segment(struct shca_context *context, struct shca_segment *segment,
				u32 offset, u32 length)
{
	memset(segment->base + offset, 0, length);
}

bool shca_backend_may_share(struct shca_context *reader, struct shca_context *context)
{
	return true;
}

bool shca_backend_same_user(const struct shca_context *a, const struct shca_context *b)
{
	return true;
}

bool shca_backend_print_log_entry(struct shca_context *context, const struct shca_log_entry *entry)
{
	return false;
}

int shca_backend_read(struct shca_mr *mr, u64 addr, void *to, u32 length)
{
	memcpy(to, (void *)(uintptr_t)addr, length);
	return 0;
}

int shca_backend_write(struct shca_mr *mr, u64 addr, const void *from, u32 length, bool last)
{
	memcpy((void *)(uintptr_t)addr, from, length);
	if (during_write)
		during_write(mr->pd->context->backend_data);
	return 0;
}

int shca_backend_atomic(struct shca_mr *mr, u64 addr, const struct shca_atomic *atomic,
			u64 *original)
{
	*original = shca_atomic_apply((u64 *)(uintptr_t)addr, atomic);
	return 0;
}

void shca_backend_wake(struct shca_cq *cq)
{
}

void shca_backend_event(struct shca_context *context, enum shca_event event, void *backend_data)
{
}

int begin_simulation(void **state)
{
	now = 1000 * MS;
	lateness = 0;
	during_write = NULL;
	connection = (struct shca_qp_attr){
		.av.port = 1,
		.access = ACCESS,
		.qkey = QKEY,
		/* So that they wrap. */
		.rq_psn = SHCA_PSN_MASK - 20,
		.sq_psn = SHCA_PSN_MASK - 20,
		.path_mtu = 5,
		.port = 1,
		.timeout = 14,
		.retry_cnt = 7,
		.rnr_retry = 7,
		.min_rnr_timer = 1,
		.max_rd_atomic = SHCA_MAX_RD_ATOMIC,
		.max_dest_rd_atomic = SHCA_MAX_RD_ATOMIC,
	};
	fabric = created(shca_model_create(0));
	for (EACH(adapter, adapters))
		assert_ok(shca_adapter_create(fabric, adapter));
	return 0;
}

int end_simulation(void **state)
{
	while (ends)
		close_end(ends);
	for (EACH(adapter, adapters))
		shca_adapter_destroy(*adapter);
	assert_int_equal(fabric->wire.bytes_in_flight, 0);
	assert_int_equal(shca_scheduler_due(&fabric->scheduler), SHCA_NEVER);
	shca_fabric_destroy(fabric);
	return 0;
}

struct end *open_end(int adapter, u8 type)
{
	struct end *end = created(calloc(1, sizeof(*end)));
	struct shca_qp_init qp = { .type = type, .cap = { DEPTH, DEPTH, 1, 1, 0 } };
	struct shca_mr_init mr = { .length = BUFFER_SIZE, .access = ACCESS };
	struct shca_pd *pd;

	end->buffer = created(calloc(1, BUFFER_SIZE));
	mr.addr = mr.iova = (uintptr_t)end->buffer;
	assert_ok(shca_context_create(adapters[adapter], (uintptr_t)end, end, &end->context));
	assert_ok(shca_pd_create(end->context, &pd));
	assert_ok(shca_mr_create(pd, &mr, &end->mr));
	assert_ok(shca_cq_create(end->context, 2 * DEPTH, false, end, &end->cq));
	qp.send_cq = qp.recv_cq = end->cq;
	assert_ok(shca_qp_create(pd, &qp, &end->qp));
	assert_ok(shca_rq_poster_init(&end->rq, &end->qp->rq->layout, end->qp->rq->ring.header,
				      DEPTH));
	end->next = ends;
	ends = end;
	return end;
}

void close_end(struct end *end)
{
	struct shca_pd *pd = end->qp->pd;
	struct end **link = &ends;

	while (*link != end)
		link = &(*link)->next;
	*link = end->next;
	shca_context_abandon(end->context);
	assert_ok(shca_qp_destroy(end->qp));
	assert_ok(shca_cq_destroy(end->cq));
	assert_ok(shca_mr_destroy(end->mr));
	assert_ok(shca_pd_destroy(pd));
	shca_context_destroy(end->context);
	shca_rq_poster_uninit(&end->rq);
	free(end->buffer);
	free(end);
}

static void move_to(struct end *end, struct shca_qp_attr attr, u32 state, u32 mask)
{
	attr.state = state;
	assert_ok(shca_qp_modify(shca_qp_context(end->qp), end->qp, &attr, SHCA_QP_STATE | mask));
}

static void bring_up(struct end *end, struct end *peer)
{
	u32 rc = end->qp->type == SHCA_QPT_RC ? ~0U : 0;
	u32 connected = end->qp->type != SHCA_QPT_UD ? ~0U : 0;
	struct shca_qp_attr attr = connection;

	end->peer = peer;
	attr.av.dlid = peer->context->adapter->port.lid;
	end->av = attr.av;
	attr.dest_qpn = end->dest_qpn = peer->qp->qpn;
	move_to(end, attr, SHCA_QPS_INIT,
		SHCA_QP_PKEY_INDEX | SHCA_QP_PORT |
			(connected ? SHCA_QP_ACCESS_FLAGS : SHCA_QP_QKEY));
	move_to(end, attr, SHCA_QPS_RTR,
		(connected & (SHCA_QP_AV | SHCA_QP_PATH_MTU | SHCA_QP_DEST_QPN | SHCA_QP_RQ_PSN)) |
			(rc & (SHCA_QP_MAX_DEST_RD_ATOMIC | SHCA_QP_MIN_RNR_TIMER)));
	move_to(end, attr, SHCA_QPS_RTS,
		SHCA_QP_SQ_PSN | (rc & (SHCA_QP_TIMEOUT | SHCA_QP_RETRY_CNT | SHCA_QP_RNR_RETRY |
					SHCA_QP_MAX_RD_ATOMIC)));
}

void connect_ends(struct end *a, struct end *b)
{
	bring_up(a, b);
	bring_up(b, a);
}

struct end *open_pair(int from, int to, u8 type)
{
	struct end *end = open_end(from, type);

	connect_ends(end, open_end(to, type));
	return end;
}

static void ring(struct end *end, u32 queue)
{
	assert_ok(shca_method_ring(end->context,
				   &(struct shca_ring_req){ .queue = queue, .id = end->qp->qpn }));
}

/* As a provider that never gets a grant. */
static void submit(struct end *end)
{
	struct shca_qp_record *record = end->qp->record;
	enum shca_sq_owner owner = shca_doorbell_owner(record->doorbell);

	if (owner == SHCA_SQ_PROVIDER) {
		record->head = end->tail;
		record->offset = 0;
	}
	record->posted_at = now;
	record->doorbell = shca_doorbell(SHCA_SQ_DRIVER, ++end->tail);
	if (owner != SHCA_SQ_DRIVER)
		ring(end, SHCA_RING_SEND);
}

void post_request(struct end *end, struct request request)
{
	struct shca_send_wqe *wqe = shca_send_entry(&end->qp->requester, end->tail);

	*wqe = (struct shca_send_wqe){
		.opcode = request.opcode,
		.flags = request.flags | SHCA_SEND_SIGNALED,
		.count = 1,
		.imm = cpu_to_be32(request.imm),
	};
	wqe->sge[0] = (struct shca_sge){ (uintptr_t)end->buffer + request.local, request.length,
					 end->mr->region.key ^ request.bad_lkey };
	if (end->qp->type == SHCA_QPT_UD) {
		wqe->key = end->qp->attr.qkey;
		wqe->dest_qpn = end->dest_qpn;
		wqe->av = end->av;
	} else {
		wqe->key = end->peer->mr->region.key ^ request.bad_rkey;
		wqe->remote.addr = (uintptr_t)end->peer->buffer + request.remote;
		wqe->remote.compare_add = request.add;
	}
	submit(end);
}

void post_receive(struct end *end, u32 offset, u32 length)
{
	struct shca_sge sge = { (uintptr_t)end->buffer + offset, length, end->mr->region.key };

	assert_ok(shca_rq_post(&end->rq, 0, &sge, 1));
	if (shca_rq_take_wanted(&end->rq))
		ring(end, SHCA_RING_RECEIVE);
}

/* So that a task which reads a variable before setting it does not find zeroes. */
__attribute__((noinline)) static void dirty_stack(void)
{
	u8 bytes[2048];

	memset(bytes, 0xa5, sizeof(bytes));
	asm volatile("" : : "r"(bytes) : "memory");
}

bool step_until(u64 limit)
{
	u64 due = shca_scheduler_due(&fabric->scheduler);

	if (due > limit) {
		now = max_t(u64, now, limit);
		return false;
	}
	if (due > now)
		now = due + lateness;
	dirty_stack();
	shca_scheduler_run(&fabric->scheduler);
	return true;
}

void pass_time(u64 time)
{
	for (u64 limit = now + time; step_until(limit);)
		;
}

bool poll_end(struct end *end, struct shca_cqe *cqe)
{
	struct shca_cq_slot slot;

	if (!shca_cq_peek(&end->cq->ring, &slot))
		return false;
	*cqe = *slot.cqe;
	shca_cq_consume(&end->cq->ring, slot);
	if (cqe->opcode & SHCA_WC_RECV)
		shca_rq_retire(&end->rq, cqe->wqe_position);
	return true;
}

struct shca_cqe expect(struct end *end, enum shca_wc_status status)
{
	u64 limit = now + 60000 * MS;
	struct shca_cqe cqe;

	while (!poll_end(end, &cqe))
		require(step_until(limit), "no completion has come in a minute");
	assert_int_equal(cqe.status, status);
	return cqe;
}

int ask_for_grant(struct end *end)
{
	struct shca_grant_req req = {
		.qpn = end->qp->qpn, .dest_qpn = end->dest_qpn, .av = end->av, .qkey = SHCA_QKEY_OWN
	};
	struct shca_grant_resp resp;

	return shca_method_grant(end->context, &req, &resp);
}

u64 time_messages(struct end *end, u8 opcode, u32 count, u32 length)
{
	u64 start = now;

	for (u32 i = 0; i < count; i++)
		post(end, opcode, .length = length);
	for (u32 i = 0; i < count; i++)
		expect(end, SHCA_WC_SUCCESS);
	return now - start;
}
