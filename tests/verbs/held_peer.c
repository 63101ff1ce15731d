// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * A peer that is held in the middle of a request holds up nothing that the memory's owner does,
 * and changes no byte that it has lost the right to. TEST_SEED gives the first round's seed, and
 * TEST_ROUNDS their number, which is one if only the seed is given.
 */
#include <signal.h>
#include <sys/param.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/support/random.h"
#include "tests/verbs/holds.h"
#include "util/random.h"

#define ROUNDS scaled(35)
#define AT_ONCE 12
#define SIZE (512 * KIB)
#define DEPTH 1024
#define ACTION_LIMIT_S 10

/* Each byte of the owner's, of the peer's, and of the owner's once it has taken access away. */
#define OLD 0x11
#define SENT 0x22
#define REUSED 0x44
#define ADDEND 0x1111111111111111

enum action {
	DEREGISTER,
	FAIL_QP,
	RECONNECT_QP,
	DESTROY_QP,
	CLOSE_DEVICE,
	/* These take nothing from the request. */
	DEREGISTER_ANOTHER,
	FORK,
	ACTIONS
};

static const char *const action_names[] = {
	"deregister", "fail", "reconnect", "destroy", "close", "deregister another", "fork",
};

/* Five, which has no factor in common with ACTIONS, so that consecutive seeds pair them all. */
static const struct way {
	enum hold hold;
	const char *name;
} ways[] = {
	{ AT_INSTRUCTION, "at an instruction" },
	{ AT_SYSTEM_CALL, "at a system call" },
	{ BY_SIGSTOP, "by SIGSTOP" },
	{ AT_INSTRUCTION, "at an instruction" },
	{ IN_HANDLER, "in a signal handler" },
};

static const struct flow {
	const char *name;
	enum ibv_wr_opcode opcode;
	uint32_t length;
	uint32_t srq_depth;
} flows[] = {
	{ "WRITE", IBV_WR_RDMA_WRITE, 8, 0 },
	{ "WRITE", IBV_WR_RDMA_WRITE, 5000, 0 },
	{ "READ", IBV_WR_RDMA_READ, 5000, 0 },
	{ "atomic", IBV_WR_ATOMIC_FETCH_AND_ADD, 8, 0 },
	{ "SEND", IBV_WR_SEND, 16, 0 },
	{ "SEND", IBV_WR_SEND, 1000, 0 },
	{ "SEND", IBV_WR_SEND, 5000, 0 },
	{ "SEND to an SRQ", IBV_WR_SEND, 16, DEPTH },
	{ "SEND to an SRQ", IBV_WR_SEND, 5000, DEPTH },
};

/* Each round has a process of its own. */
static struct endpoint *self, *peer;
static struct ibv_mr *another;
static struct series series;
static struct {
	uint32_t posted;
	uint32_t completed;
	uint32_t succeeded;
	bool is_complete[DEPTH];
} receives;

struct bytes {
	uint32_t length;
	uint8_t value;
};

static void set_bytes(struct endpoint *ep, void *arg)
{
	const struct bytes *bytes = arg;

	memset(ep->buffer, bytes->value, bytes->length);
}

static void expect_bytes(struct endpoint *ep, void *arg)
{
	const struct bytes *bytes = arg;

	for (uint32_t i = 0; i < bytes->length; i++)
		require(ep->buffer[i] == bytes->value, "byte %u is %#x, not %#x", i, ep->buffer[i],
			bytes->value);
}

static void on_parts(struct endpoint *ep, ep_function function, uint32_t count, uint8_t value)
{
	struct bytes bytes = { count * series.first.local.length, value };

	ep_call(ep, function, &bytes, sizeof(bytes));
}

static void take_completions(void)
{
	struct ibv_wc wc;

	while (self->cq && poll_once(self, &wc)) {
		assert_true(wc.wr_id < receives.posted);
		require(!receives.is_complete[wc.wr_id], "receive %d came twice", (int)wc.wr_id);
		receives.is_complete[wc.wr_id] = true;
		receives.completed++;
		receives.succeeded += wc.status == IBV_WC_SUCCESS;
	}
}

static void expect_every_receive(void)
{
	wait_until((take_completions(), receives.completed == receives.posted));
}

static void connect_afresh(void)
{
	ep_set_state(self, IBV_QPS_RESET);
	ep_set_state(peer, IBV_QPS_RESET);
	ep_bring_up(self, link_attr(self, peer), IBV_QPS_RTS);
	ep_bring_up(peer, impatient_link_attr(peer, self), IBV_QPS_RTS);
}

/* The peer has used the other region too. After a cold start it has yet to use anything. */
static void prepare_series(bool is_cold)
{
	const uint32_t length = series.first.local.length;

	expect_every_receive();
	perform(peer, IBV_WR_RDMA_WRITE, ep_span(peer, SIZE, 8), mr_span(another, 0, 8));
	if (is_cold)
		connect_afresh();
	on_parts(self, set_bytes, series.count, OLD);
	on_parts(peer, set_bytes, series.count, SENT);
	memset(&receives, 0, sizeof(receives));
	for (; series.first.opcode == IBV_WR_SEND && receives.posted < series.count;
	     receives.posted++)
		post_recv(self, ep_span(self, receives.posted * length, length), receives.posted);
}

/* With PSNs that the held request is far ahead of. */
static void reconnect_elsewhere(void)
{
	struct endpoint *other = ep_neighbour(self);
	struct ibv_qp_attr to = link_attr(self, other), from = link_attr(other, self);

	to.rq_psn = from.sq_psn = 0xc00000;
	ep_set_state(self, IBV_QPS_RESET);
	ep_bring_up(self, to, IBV_QPS_RTS);
	ep_bring_up(other, from, IBV_QPS_RTS);
	transfer(other, IBV_WR_RDMA_WRITE, ep_span(other, SIZE, 64), ep_span(self, SIZE + 64, 64));
}

static void fork_and_wait(void)
{
	const pid_t child = fork();
	int status;

	if (!child)
		_exit(0);
	assert_int_equal(waitpid(child, &status, 0), child);
	assert_ok(status);
}

static void give_up(int number)
{
	fail_msg("%d still waits for its peer", getpid());
}

static void act(enum action action)
{
	assert_ok(sigaction(SIGALRM, &(struct sigaction){ .sa_handler = give_up }, NULL));
	alarm(ACTION_LIMIT_S);
	if (action == DEREGISTER)
		ep_dereg_buffer(self);
	else if (action == FAIL_QP)
		ep_set_state(self, IBV_QPS_ERR);
	else if (action == RECONNECT_QP)
		reconnect_elsewhere();
	else if (action == DESTROY_QP)
		ep_destroy_qp(self);
	else if (action == CLOSE_DEVICE)
		ep_close_device(self);
	else if (action == DEREGISTER_ANOTHER)
		assert_ok(ibv_dereg_mr(another));
	else
		fork_and_wait();
	alarm(0);
	if (action == CLOSE_DEVICE || action == DEREGISTER_ANOTHER)
		another = NULL;
}

/* Whatever a failed QP has not completed is still in the SRQ, for other QPs to take. */
static void use_up_srq(void)
{
	struct endpoint *receiver = ep_sibling(self), *sender = ep_neighbour(self);

	expect_event(self, IBV_EVENT_QP_LAST_WQE_REACHED);
	take_completions();
	ep_connect(sender, receiver);
	for (uint32_t i = receives.completed; i < receives.posted; i++)
		perform(sender, IBV_WR_SEND);
}

static void check_revoked(enum action action)
{
	take_completions();
	on_parts(self, expect_bytes, series.count, REUSED);
	/* A reset, like a destruction, takes the QP's completions with it. */
	if (receives.posted && (action == DEREGISTER || action == FAIL_QP)) {
		ep_set_state(self, IBV_QPS_ERR);
		assert_in_range(receives.succeeded, series.successes, series.successes + 1);
		if (self->srq && action == FAIL_QP)
			use_up_srq();
		if (!self->srq || action == FAIL_QP)
			expect_every_receive();
	}
	on_parts(self, expect_bytes, series.count, REUSED);
}

static void check_undisturbed(void)
{
	assert_int_equal(series.successes, series.count);
	expect_every_receive();
	assert_int_equal(receives.succeeded, receives.posted);
	on_parts(self, expect_bytes, series.count,
		 series.first.opcode == IBV_WR_RDMA_READ ? OLD : SENT);
}

static void open_pair(const struct flow *flow, enum hold hold)
{
	_Alignas(4 * KIB) static char page[4 * KIB];
	const struct ep_config config = { .size = SIZE + 4 * KIB,
					  .depth = DEPTH,
					  .cqe = 2 * DEPTH,
					  .srq_depth = flow->srq_depth };

	peer = ep_spawn_config(config);
	self = ep_open_config(config);
	another = created(ibv_reg_mr(self->pd, page, 4 * KIB, FULL_ACCESS));
	connect_afresh();
	series = (struct series){
		.first = { flow->opcode, ep_span(peer, 0, flow->length),
			   ep_span(self, 0, flow->length), .compare_add = ADDEND },
		.count = is_traced(hold) ? 1 : MIN(DEPTH, SIZE / flow->length),
		.hold = hold,
	};
}

static void play_round(struct endpoint *unused, void *arg)
{
	const uint32_t seed = *(uint32_t *)arg;
	const struct way *way = &ways[seed % COUNT_OF(ways)];
	const enum action action = seed % ACTIONS;
	const struct flow *flow;
	bool is_cold;

	seed_choices(shca_random_at(seed, 0));
	flow = pick_from(flows);
	is_cold = chance(way->hold == AT_SYSTEM_CALL ? 60 : 15);
	print_message("seed %u, in %d: %s of %u bytes, %sheld %s; %s\n", seed, getpid(), flow->name,
		      flow->length, is_cold ? "the first, " : "", way->name, action_names[action]);
	open_pair(flow, way->hold);
	/* The first rehearsal only warms up. */
	for (int i = 0; i < 2; i++) {
		prepare_series(is_cold);
		rehearse_series(peer, &series);
	}
	prepare_series(is_cold);
	hold_in_series(peer, &series);

	act(action);
	if (action < DEREGISTER_ANOTHER)
		on_parts(self, set_bytes, series.count, REUSED);
	finish_series(peer, &series);
	if (action < DEREGISTER_ANOTHER)
		check_revoked(action);
	else
		check_undisturbed();
	if (flow->opcode == IBV_WR_RDMA_READ || flow->opcode == IBV_WR_ATOMIC_FETCH_AND_ADD)
		on_parts(peer, expect_bytes, series.successes, OLD);
}

static void close_pair(struct endpoint *unused, void *arg)
{
	if (another)
		assert_ok(ibv_dereg_mr(another));
	ep_close_all();
}

/* An owner may wait a while for its peer, so several rounds are played at once. */
static void held_peer_holds_up_nothing(void **state)
{
	const uint32_t first = number_from("TEST_SEED", 1);
	const uint32_t count = number_from("TEST_ROUNDS", getenv("TEST_SEED") ? 1 : ROUNDS);
	struct endpoint owners[AT_ONCE];

	for (uint32_t i = 0; i < count + AT_ONCE; i++) {
		struct endpoint *owner = &owners[i % AT_ONCE];
		const uint32_t seed = first + i;

		if (i >= AT_ONCE) {
			peer_join(owner, NULL, 0);
			peer_finish(owner, close_pair);
		}
		if (i < count) {
			*owner = (struct endpoint){ 0 };
			peer_fork(owner);
			peer_start(owner, play_round, &seed, sizeof(seed));
		}
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = { TEST(held_peer_holds_up_nothing) };

	return RUN_TESTS(tests);
}
