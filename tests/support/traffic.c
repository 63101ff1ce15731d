// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include <endian.h>
#include <inttypes.h>

#include "tests/support/peer.h"
#include "tests/support/traffic.h"
#include "tests/support/wait.h"

#define POLLS_PER_LOOK 2000

struct ibv_send_wr build_send_wr(const struct endpoint *ep, const struct request *request,
				 struct ibv_sge *sge)
{
	struct ibv_send_wr wr = {
		.wr_id = request->id,
		.sg_list = sge,
		.num_sge = request->local.length != 0,
		.opcode = request->opcode,
		.send_flags = request->flags | (request->unsignaled ? 0 : IBV_SEND_SIGNALED),
		.imm_data = htobe32(request->imm),
		.qp_type.xrc.remote_srqn = request->srqn,
	};

	*sge = span_sge(request->local);
	if (wr.opcode == IBV_WR_LOCAL_INV || wr.opcode == IBV_WR_SEND_WITH_INV)
		wr.invalidate_rkey = request->remote.rkey;
	if (ep->config.type == IBV_QPT_UD) {
		wr.wr.ud.ah = ep->ah;
		wr.wr.ud.remote_qpn = ep->dest_qpn;
		wr.wr.ud.remote_qkey = request->qkey ?: QKEY;
	} else if (wr.opcode == IBV_WR_ATOMIC_CMP_AND_SWP ||
		   wr.opcode == IBV_WR_ATOMIC_FETCH_AND_ADD) {
		wr.wr.atomic.remote_addr = request->remote.addr;
		wr.wr.atomic.rkey = request->remote.rkey;
		wr.wr.atomic.compare_add = request->compare_add;
		wr.wr.atomic.swap = request->swap;
	} else {
		wr.wr.rdma.remote_addr = request->remote.addr;
		wr.wr.rdma.rkey = request->remote.rkey;
	}
	return wr;
}

struct posting {
	struct request request;
	int result;
};

static void post_send_here(struct endpoint *ep, void *arg)
{
	struct posting *posting = arg;
	struct ibv_sge sge;
	struct ibv_send_wr wr = build_send_wr(ep, &posting->request, &sge), *bad = NULL;

	posting->result = ibv_post_send(ep->qp, &wr, &bad);
	if (posting->result)
		assert_ptr_equal(bad, &wr);
}

int try_post_request(struct endpoint *ep, struct request request)
{
	struct posting posting = { .request = request };

	ep_call(ep, post_send_here, &posting, sizeof(posting));
	return posting.result;
}

static void post_recv_here(struct endpoint *ep, void *arg)
{
	struct posting *posting = arg;
	struct ibv_sge sge = span_sge(posting->request.local);
	struct ibv_recv_wr wr = { .wr_id = posting->request.id,
				  .sg_list = &sge,
				  .num_sge = sge.length != 0 };
	struct ibv_recv_wr *bad = NULL;

	posting->result =
		ep->srq ? ibv_post_srq_recv(ep->srq, &wr, &bad) : ibv_post_recv(ep->qp, &wr, &bad);
	if (posting->result)
		assert_ptr_equal(bad, &wr);
}

int try_post_recv(struct endpoint *ep, struct span span, uint64_t id)
{
	struct posting posting = { .request = { .local = span, .id = id } };

	ep_call(ep, post_recv_here, &posting, sizeof(posting));
	return posting.result;
}

struct polling {
	struct ibv_wc wc;
	int count;
};

static void poll_here(struct endpoint *ep, void *arg)
{
	struct polling *polling = arg;

	polling->count = ibv_poll_cq(ep->cq, 1, &polling->wc);
	assert_in_range(polling->count, 0, 1);
}

bool poll_once(struct endpoint *ep, struct ibv_wc *wc)
{
	struct polling polling = { 0 };

	ep_call(ep, poll_here, &polling, sizeof(polling));
	*wc = polling.wc;
	return polling.count;
}

void poll_until_halted(struct endpoint *ep, void *unused)
{
	struct ibv_wc wc;

	do {
		for (int i = 0; i < POLLS_PER_LOOK; i++)
			assert_int_equal(ibv_poll_cq(ep->cq, 1, &wc), 0);
	} while (!peer_should_halt(ep));
}

struct ibv_wc wait_completion(struct endpoint *ep)
{
	struct ibv_wc wc;

	wait_until(poll_once(ep, &wc));
	return wc;
}

struct ibv_wc expect_completion_at(struct endpoint *ep, uint64_t id, enum ibv_wc_status status,
				   const char *file, int line)
{
	struct patience patience = { 0 };
	struct ibv_wc wc;

	while (!poll_once(ep, &wc))
		require(keep_waiting(&patience), "%s:%d: request %" PRIu64 " did not complete",
			file, line, id);
	require(wc.wr_id == id && wc.status == status,
		"%s:%d: request %" PRIu64 " ended with \"%s\"; expected %" PRIu64 " with \"%s\"",
		file, line, wc.wr_id, ibv_wc_status_str(wc.status), id, ibv_wc_status_str(status));
	return wc;
}

uint32_t transfer(struct endpoint *ep, enum ibv_wr_opcode opcode, struct span local,
		  struct span remote)
{
	bool is_read = opcode == IBV_WR_RDMA_READ;
	uint32_t seed = fresh_seed();

	fill(is_read ? remote : local, seed);
	perform(ep, opcode, .local = local, .remote = remote,
		.srqn = remote.owner ? remote.owner->info.srqn : 0);
	expect_pattern(is_read ? local : remote, seed);
	return seed;
}

uint32_t payload_offset(const struct endpoint *ep)
{
	return ep->config.type == IBV_QPT_UD ? GRH_SIZE : 0;
}

void expect_delivery(struct endpoint *from, struct endpoint *to)
{
	const uint32_t length = 100, offset = payload_offset(to), seed = fresh_seed();

	fill(ep_span(from, 0, length), seed);
	post_recv(to, ep_span(to, 0, offset + length), seed);
	perform(from, IBV_WR_SEND, .local = ep_span(from, 0, length), .srqn = to->info.srqn);
	assert_int_equal(expect_success(to, seed).byte_len, offset + length);
	expect_pattern(ep_span(to, offset, length), seed);
}

void send_marker(struct endpoint *from, struct endpoint *to)
{
	const uint32_t id = fresh_seed();

	post_recv(to, ep_span(to, to->config.size - GRH_SIZE, payload_offset(to)), id);
	perform(from, IBV_WR_SEND, .id = id, .srqn = to->info.srqn);
	assert_int_equal(expect_success(to, id).byte_len, payload_offset(to));
}

static const void *event_subject(const struct endpoint *ep, enum ibv_event_type type)
{
	if (type == IBV_EVENT_CQ_ERR)
		return ep->cq;
	if (type == IBV_EVENT_SRQ_ERR || type == IBV_EVENT_SRQ_LIMIT_REACHED)
		return ep->srq;
	return ep->qp;
}

static void expect_event_here(struct endpoint *ep, void *arg)
{
	enum ibv_event_type type = *(enum ibv_event_type *)arg;
	struct ibv_async_event event;

	require(is_readable(ep->context->async_fd, WAIT_LIMIT_MS), "no event \"%s\"",
		ibv_event_type_str(type));
	assert_ok(ibv_get_async_event(ep->context, &event));
	ibv_ack_async_event(&event);
	require(event.event_type == type, "got event \"%s\"; expected \"%s\"",
		ibv_event_type_str(event.event_type), ibv_event_type_str(type));
	assert_ptr_equal(event.element.qp, event_subject(ep, type));
}

void expect_event(struct endpoint *ep, enum ibv_event_type type)
{
	ep_call(ep, expect_event_here, &type, sizeof(type));
}

static void expect_no_event_here(struct endpoint *ep, void *unused)
{
	struct ibv_async_event event;

	if (!is_readable(ep->context->async_fd, 0))
		return;
	assert_ok(ibv_get_async_event(ep->context, &event));
	ibv_ack_async_event(&event);
	fail_msg("unexpected event \"%s\"", ibv_event_type_str(event.event_type));
}

void expect_no_event(struct endpoint *ep)
{
	ep_call(ep, expect_no_event_here, NULL, 0);
}

void expect_cq_event(struct endpoint *ep)
{
	struct ibv_cq *cq;
	void *context;

	wait_readable(ep->channel->fd);
	assert_ok(ibv_get_cq_event(ep->channel, &cq, &context));
	ibv_ack_cq_events(cq, 1);
	assert_ptr_equal(cq, ep->cq);
	assert_ptr_equal(context, ep->cq->cq_context);
}
