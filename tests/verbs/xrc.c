// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* XRC: one sender, one target QP, and behind it an SRQ in each of several processes. */
#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include "tests/support/harness.h"

#define MEMBER(file) .type = IBV_QPT_XRC_RECV, .srq_depth = 16, .xrc_file = (file)

/* Peers inherit them. A domain lasts only while something has it open, so tests can share them. */
static int domain_file, other_file;

struct link {
	struct endpoint *sender; /* in this process */
	struct endpoint *target;
	struct endpoint *member; /* has an SRQ in the domain, and no QP */
};

static struct endpoint *without_qp(struct endpoint *ep)
{
	ep_destroy_qp(ep);
	return ep;
}

static struct link open_link(void)
{
	struct link link;

	link.target = ep_spawn(MEMBER(domain_file));
	link.member = without_qp(ep_spawn(MEMBER(domain_file)));
	link.sender = ep_open(.type = IBV_QPT_XRC_SEND);
	ep_connect(link.sender, link.target);
	return link;
}

static void sends_reach_the_srq_that_they_name(void **state)
{
	struct link link = open_link();
	struct endpoint *const receivers[] = { link.member, link.target, link.member };
	struct span message = ep_span(link.sender, 0, TEST_PARAMETER(state));

	assert_int_not_equal(link.target->info.srqn, link.member->info.srqn);
	for (EACH(to, receivers)) {
		struct span room = ep_span(*to, KIB, message.length);
		const uint32_t seed = fresh_seed();
		struct ibv_wc wc;

		fill(message, seed);
		post_recv(*to, room, 1);
		perform(link.sender, IBV_WR_SEND, message, .srqn = (*to)->info.srqn);
		wc = expect_success(*to, 1);
		assert_int_equal(wc.opcode, IBV_WC_RECV);
		assert_int_equal(wc.byte_len, message.length);
		assert_int_equal(wc.qp_num, link.target->info.qpn);
		expect_guarded(room, seed);
	}
	expect_no_completion(link.target);
	expect_no_completion(link.member);
}

static void one_sided_operations_reach_each_process(void **state)
{
	struct link link = open_link();
	struct endpoint *const owners[] = { link.target, link.member };
	struct span local = ep_span(link.sender, 0, 5000), old = subspan(local, 0, 8);

	for (EACH(owner, owners)) {
		struct span remote = ep_span(*owner, KIB, local.length);
		const uint32_t srqn = (*owner)->info.srqn;

		expect_guarded(remote, transfer(link.sender, IBV_WR_RDMA_WRITE, local, remote));
		transfer(link.sender, IBV_WR_RDMA_READ, local, remote);
		store_word(remote, 5);
		perform(link.sender, IBV_WR_ATOMIC_FETCH_AND_ADD, old, remote, .compare_add = 2,
			.srqn = srqn);
		assert_int_equal(load_word(old), 5);
		perform(link.sender, IBV_WR_ATOMIC_CMP_AND_SWP, old, remote, .compare_add = 7,
			.swap = 11, .srqn = srqn);
		assert_int_equal(load_word(old), 7);
		assert_int_equal(load_word(remote), 11);
	}
}

static void keys_are_checked_against_the_srqs_pd(void **state)
{
	struct link link = open_link();
	struct span local = ep_span(link.sender, 0, 64), remote = ep_span(link.member, 0, 64);
	const uint32_t seed = transfer(link.sender, IBV_WR_RDMA_WRITE, local, remote);

	fill(local, 1);
	perform_expecting(link.sender, IBV_WC_REM_ACCESS_ERR, IBV_WR_RDMA_WRITE, local, remote,
			  .srqn = link.target->info.srqn);
	expect_pattern(remote, seed);
}

static void builders_name_the_srq(void **state)
{
	struct endpoint *target = ep_spawn(MEMBER(domain_file));
	struct endpoint *sender =
		ep_open(.type = IBV_QPT_XRC_SEND, .send_ops = IBV_QP_EX_WITH_SEND);
	struct ibv_qp_ex *qp = ibv_qp_to_qp_ex(sender->qp);

	ep_connect(sender, target);
	fill(ep_span(sender, 0, 64), 1);
	post_recv(target, ep_span(target, 0, 64), 1);
	ibv_wr_start(qp);
	qp->wr_id = 2;
	qp->wr_flags = IBV_SEND_SIGNALED;
	ibv_wr_send(qp);
	ibv_wr_set_xrc_srqn(qp, target->info.srqn);
	ibv_wr_set_sge(qp, sender->info.lkey, sender->info.addr, 64);
	assert_ok(ibv_wr_complete(qp));
	expect_success(sender, 2);
	expect_success(target, 1);
	expect_pattern(ep_span(target, 0, 64), 1);
}

static void srq_outside_the_domain_is_refused(void **state)
{
	struct endpoint *foreign = ep_spawn(MEMBER(other_file));
	struct link link = open_link();
	const uint32_t numbers[] = { foreign->info.srqn, link.member->info.srqn, 0xfffffe };
	struct span local = ep_span(link.sender, 0, 64), room = ep_span(foreign, 0, 64);

	expect_delivery(link.sender, link.member);
	ep_close(link.member);
	post_recv(foreign, room, 1);
	for (EACH(srqn, numbers)) {
		perform_expecting(link.sender, IBV_WC_REM_INV_REQ_ERR, TEST_PARAMETER(state), local,
				  room, .srqn = *srqn);
		ep_reconnect(link.sender, link.target);
	}
	expect_no_completion(foreign);
	expect_pattern(room, BLANK);
}

static void send_waits_for_a_receive_on_its_own_srq(void **state)
{
	struct link link = open_link();

	post_recv(link.target, ep_span(link.target, 0, 0), 1);
	post(link.sender, IBV_WR_SEND, .id = 2, .srqn = link.member->info.srqn);
	expect_no_completion(link.target);
	expect_no_completion(link.sender);
	post_recv(link.member, ep_span(link.member, 0, 0), 3);
	expect_success(link.sender, 2);
	expect_success(link.member, 3);
	expect_no_completion(link.target);
}

static void rnr_retries_run_out(void **state)
{
	struct endpoint *target = ep_spawn(MEMBER(domain_file)),
			*sender = ep_open(.type = IBV_QPT_XRC_SEND);
	struct ibv_qp_attr attr = link_attr(sender, target);

	attr.rnr_retry = 1;
	ep_bring_up(sender, attr, IBV_QPS_RTS);
	ep_bring_up(target, link_attr(target, sender), IBV_QPS_RTR);
	perform_expecting(sender, IBV_WC_RNR_RETRY_EXC_ERR, IBV_WR_SEND, .srqn = target->info.srqn);
}

static struct ibv_qp *open_qp(struct endpoint *ep, uint32_t qpn)
{
	struct ibv_qp_open_attr attr = {
		.comp_mask = IBV_QP_OPEN_ATTR_NUM | IBV_QP_OPEN_ATTR_XRCD | IBV_QP_OPEN_ATTR_TYPE,
		.qp_num = qpn,
		.xrcd = ep->xrcd,
		.qp_type = IBV_QPT_XRC_RECV,
	};

	return ibv_open_qp(ep->context, &attr);
}

enum departure {
	CLOSES,
	IS_KILLED
};

static void opened_target_outlives_its_creator(void **state)
{
	struct endpoint *creator = ep_spawn(MEMBER(domain_file)),
			*sender = ep_spawn(.type = IBV_QPT_XRC_SEND);
	struct endpoint *self = without_qp(ep_open(MEMBER(domain_file)));
	const uint32_t qpn = creator->info.qpn;

	ep_connect(sender, creator);
	self->qp = created(open_qp(self, qpn));
	assert_int_equal(self->qp->qp_num, qpn);
	if (TEST_PARAMETER(state) == IS_KILLED)
		peer_kill(creator);
	ep_close(creator);
	expect_delivery(sender, self);
	assert_int_equal(ep_query(self).dest_qp_num, sender->info.qpn);
}

static void target_ends_with_its_last_handle(void **state)
{
	struct endpoint *creator = ep_spawn(MEMBER(domain_file));
	struct endpoint *self = without_qp(ep_open(MEMBER(domain_file)));

	self->qp = created(open_qp(self, creator->info.qpn));
	ep_destroy_qp(self);
	self->qp = created(open_qp(self, creator->info.qpn));
	ep_destroy_qp(creator);
	ep_destroy_qp(self);
	assert_refused(open_qp(self, creator->info.qpn), EINVAL);
}

static void only_the_domains_targets_can_be_opened(void **state)
{
	struct endpoint *foreign = ep_spawn(MEMBER(other_file)), *plain = ep_spawn();
	struct endpoint *self = ep_open(MEMBER(domain_file));

	assert_refused(open_qp(self, foreign->info.qpn), EINVAL);
	assert_refused(open_qp(self, plain->info.qpn), EINVAL);
}

static void domains_without_a_file_are_distinct(void **state)
{
	struct endpoint *first = ep_open(MEMBER(-1)), *second = ep_open(MEMBER(-1));

	assert_refused(open_qp(second, first->info.qpn), EINVAL);
	assert_ok(ibv_destroy_qp(created(open_qp(first, first->info.qpn))));
}

/* The error codes are those of the kernel's RDMA core. */
static void open_flags_act_on_the_inode(void **state)
{
	struct endpoint *holder = ep_spawn(MEMBER(domain_file));
	struct ibv_context *context = ep_open()->context;
	char path[32];
	int reopened;

	snprintf(path, sizeof(path), "/proc/self/fd/%d", domain_file);
	reopened = open(path, O_RDONLY | O_CLOEXEC);
	assert_return_code(reopened, errno);
	assert_refused(open_xrcd(context, reopened, O_CREAT | O_EXCL), EINVAL);
	assert_ok(ibv_close_xrcd(created(open_xrcd(context, reopened, 0))));
	ep_close(holder);
	assert_refused(open_xrcd(context, reopened, 0), EAGAIN);
	assert_ok(ibv_close_xrcd(created(open_xrcd(context, reopened, O_CREAT | O_EXCL))));
	assert_ok(close(reopened));
	assert_refused(open_xrcd(context, reopened, O_CREAT), EBADF);
}

static void objects_in_use_are_busy(void **state)
{
	struct endpoint *sender = ep_spawn(.type = IBV_QPT_XRC_SEND),
			*self = ep_open(MEMBER(domain_file));

	ep_connect(sender, self);
	assert_int_equal(ibv_close_xrcd(self->xrcd), EBUSY);
	assert_int_equal(ibv_destroy_cq(self->cq), EBUSY);
	expect_delivery(sender, self);

	/* The SRQ alone, then the QP alone. */
	ep_destroy_qp(self);
	assert_int_equal(ibv_close_xrcd(self->xrcd), EBUSY);
	ep_renew_qp(self);
	assert_ok(ibv_destroy_srq(self->srq));
	self->srq = NULL;
	assert_int_equal(ibv_close_xrcd(self->xrcd), EBUSY);
}

/* A list of WRITEs to copied memory shares one command, which must not take in another SRQ's. */
static void each_request_of_a_list_names_its_own_srq(void **state)
{
	struct link link = open_link();
	struct span local = ep_span(link.sender, 0, 64), remote = ep_span(link.member, 0, 64);
	struct ibv_send_wr wrs[3], *bad;
	struct ibv_sge sge;

	expect_delivery(link.sender, link.target);
	transfer(link.sender, IBV_WR_RDMA_WRITE, local, subspan(remote, KIB, 64));
	for (int i = 0; i < 3; i++) {
		const struct request request = {
			IBV_WR_RDMA_WRITE, local, subspan(remote, i * 64L, 64), i,
			.srqn = (i < 2 ? link.member : link.target)->info.srqn
		};

		wrs[i] = build_send_wr(link.sender, &request, &sge);
		wrs[i].next = i < 2 ? &wrs[i + 1] : NULL;
	}
	assert_ok(ibv_post_send(link.sender->qp, wrs, &bad));
	expect_success(link.sender, 0);
	expect_success(link.sender, 1);
	expect_completion(link.sender, 2, IBV_WC_REM_ACCESS_ERR);
	expect_pattern(subspan(remote, 128, 64), BLANK);
}

static void target_keeps_its_psn_when_the_sender_goes(void **state)
{
	struct link link = open_link();
	struct ibv_qp_attr attr = link_attr(link.sender, link.target);
	uint32_t psn;

	for (int i = 0; i < 3; i++)
		expect_delivery(link.sender, link.member);
	psn = ep_query(link.sender).sq_psn;
	assert_int_equal(ep_query(link.target).rq_psn, psn);
	ep_set_state(link.sender, IBV_QPS_RESET);
	assert_int_equal(ep_query(link.target).rq_psn, psn);

	attr.sq_psn = psn;
	ep_bring_up(link.sender, attr, IBV_QPS_RTS);
	expect_delivery(link.sender, link.member);
	ep_destroy_qp(link.sender);
	assert_int_equal(ep_query(link.target).rq_psn, (psn + 1) & 0xffffff);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST_WITH(sends_reach_the_srq_that_they_name, 8),
		TEST_WITH(sends_reach_the_srq_that_they_name, 20000),
		TEST(one_sided_operations_reach_each_process),
		TEST(keys_are_checked_against_the_srqs_pd),
		TEST(builders_name_the_srq),
		TEST_WITH(srq_outside_the_domain_is_refused, IBV_WR_SEND),
		TEST_WITH(srq_outside_the_domain_is_refused, IBV_WR_RDMA_WRITE),
		TEST(send_waits_for_a_receive_on_its_own_srq),
		TEST(rnr_retries_run_out),
		TEST_WITH(opened_target_outlives_its_creator, CLOSES),
		TEST(target_ends_with_its_last_handle),
		TEST(only_the_domains_targets_can_be_opened),
		TEST(domains_without_a_file_are_distinct),
		TEST(open_flags_act_on_the_inode),
		TEST(objects_in_use_are_busy),
		TEST(each_request_of_a_list_names_its_own_srq),
		TEST(target_keeps_its_psn_when_the_sender_goes),
		/* Last, since a killed process lets go of the domain in its own time. */
		TEST_WITH(opened_target_outlives_its_creator, IS_KILLED),
	};

	domain_file = memfd_create("domain", MFD_CLOEXEC);
	other_file = memfd_create("other", MFD_CLOEXEC);
	assert_true(domain_file >= 0 && other_file >= 0);
	return RUN_TESTS(tests);
}
