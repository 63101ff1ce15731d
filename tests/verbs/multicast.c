// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* UD multicast: each attached QP, in any process, gets one copy. */
#include "tests/support/harness.h"

#define MULTICAST_QPN 0xffffff
#define LENGTH 1000

struct group {
	union ibv_gid mgid;
	uint16_t mlid;
};

static const struct group red = { { .raw = { 0xff, 0x12, [15] = 1 } }, 0xc000 };
static const struct group blue = { { .raw = { 0xff, 0x12, [15] = 2 } }, 0xc001 };
/* Groups may share a LID. */
static const struct group pink = { { .raw = { 0xff, 0x12, [15] = 3 } }, 0xc000 };

struct membership {
	int (*verb)(struct ibv_qp *qp, const union ibv_gid *gid, uint16_t lid);
	struct group group;
	int result;
};

static void change_here(struct endpoint *ep, void *arg)
{
	struct membership *change = arg;

	change->result = change->verb(ep->qp, &change->group.mgid, change->group.mlid);
}

static int change_membership(struct endpoint *ep, struct membership change)
{
	ep_call(ep, change_here, &change, sizeof(change));
	return change.result;
}

#define attach(ep, to) change_membership(ep, (struct membership){ ibv_attach_mcast, .group = (to) })
#define detach(ep, from) \
	change_membership(ep, (struct membership){ ibv_detach_mcast, .group = (from) })

static struct endpoint *ready(struct endpoint *ep)
{
	ep_connect(ep, ep);
	return ep;
}

#define spawn_ud(...) ready(ep_spawn(.type = IBV_QPT_UD, __VA_ARGS__))
#define open_ud() ready(ep_open(.type = IBV_QPT_UD))

static struct span room(struct endpoint *ep)
{
	return ep_span(ep, 8 * KIB, GRH_SIZE + LENGTH);
}

static void aim(struct endpoint *ep, struct group group)
{
	ep_address(ep, (struct ibv_qp_attr){ .ah_attr = { .grh.dgid = group.mgid,
							  .dlid = group.mlid,
							  .is_global = 1,
							  .port_num = PORT },
					     .dest_qp_num = MULTICAST_QPN });
}

/* Unsignalled, so that a sender that is also a member sees only receives. */
static uint32_t broadcast(struct endpoint *ep, struct group group)
{
	const uint32_t seed = fresh_seed();

	aim(ep, group);
	fill(ep_span(ep, 0, LENGTH), seed);
	post(ep, IBV_WR_SEND, ep_span(ep, 0, LENGTH), .unsignaled = true);
	return seed;
}

static void expect_copy(struct endpoint *from, struct endpoint *to, uint32_t seed)
{
	struct ibv_wc wc = expect_success(to, 1);

	assert_int_equal(wc.byte_len, GRH_SIZE + LENGTH);
	assert_int_equal(wc.qp_num, to->info.qpn);
	assert_int_equal(wc.src_qp, from->info.qpn);
	assert_int_equal(wc.slid, from->info.lid);
	assert_true(wc.wc_flags & IBV_WC_GRH);
	expect_pattern(subspan(room(to), GRH_SIZE, LENGTH), seed);
}

/* The receive that was waiting is still there for an empty message, sent afterwards. */
static void expect_no_copy(struct endpoint *from, struct endpoint *to)
{
	ep_address(from, link_attr(from, to));
	post(from, IBV_WR_SEND, .unsignaled = true);
	assert_int_equal(expect_success(to, 1).byte_len, GRH_SIZE);
}

static void offer_room(struct endpoint *ep)
{
	post_recv(ep, room(ep), 1);
}

static void every_member_gets_a_copy(void **state)
{
	struct endpoint *outsider = spawn_ud();
	struct endpoint *members[] = { spawn_ud(), spawn_ud(.srq_depth = 4), spawn_ud(), NULL };
	struct endpoint *self = members[3] = open_ud();
	uint32_t seed;

	for (EACH(member, members)) {
		assert_ok(attach(*member, red));
		offer_room(*member);
	}
	offer_room(outsider);
	seed = broadcast(self, red);
	for (EACH(member, members)) {
		expect_copy(self, *member, seed);
		assert_ok(detach(*member, red));
	}
	expect_no_copy(self, outsider);
}

static void header_names_the_group(void **state)
{
	struct endpoint *sender = spawn_ud(), *self = open_ud();
	const struct ibv_grh *grh = (struct ibv_grh *)(uintptr_t)room(self).addr;

	assert_ok(attach(self, blue));
	offer_room(self);
	offer_room(sender);
	expect_copy(sender, self, broadcast(sender, blue));
	assert_memory_equal(&grh->dgid, &blue.mgid, sizeof(grh->dgid));
	assert_memory_equal(&grh->sgid, &sender->info.gid, sizeof(grh->sgid));
	expect_no_copy(sender, sender);
	assert_ok(detach(self, blue));
}

static void groups_are_separate(void **state)
{
	const struct group others[] = { blue, pink };
	struct endpoint *member = spawn_ud(), *self = open_ud();

	assert_ok(attach(member, red));
	for (EACH(other, others)) {
		offer_room(member);
		broadcast(self, *other);
		expect_no_copy(self, member);
		assert_ok(attach(member, *other));
		offer_room(member);
		expect_copy(self, member, broadcast(self, *other));
		assert_ok(detach(member, *other));
	}
	assert_ok(detach(member, red));
}

static void attaching_twice_counts_once(void **state)
{
	struct endpoint *member = spawn_ud(), *self = open_ud();

	assert_ok(attach(member, red));
	assert_ok(attach(member, red));
	offer_room(member);
	offer_room(member);
	expect_copy(self, member, broadcast(self, red));
	expect_no_copy(self, member);

	assert_ok(detach(member, red));
	offer_room(member);
	broadcast(self, red);
	expect_no_copy(self, member);
	assert_int_equal(detach(member, red), EINVAL);
}

static void unready_and_dead_members_hold_nobody_up(void **state)
{
	struct endpoint *unready = spawn_ud(), *dead = spawn_ud(), *member = spawn_ud(),
			*self = open_ud();

	assert_ok(attach(unready, red));
	assert_ok(attach(dead, red));
	assert_ok(attach(member, red));
	offer_room(dead);
	offer_room(member);
	peer_kill(dead);
	expect_copy(self, member, broadcast(self, red));
	assert_ok(detach(unready, red));
	assert_ok(detach(member, red));
}

#define CROWD 4

/* The members in "offering" have a receive. None gets the datagram twice, or when it has left. */
static void expect_audience(struct endpoint *sender, struct endpoint *members[CROWD],
			    unsigned int attached, unsigned int offering)
{
	uint32_t seed = fresh_seed();

	for (int i = 0; i < 2 * CROWD; i++)
		if (offering & 1U << i % CROWD)
			offer_room(members[i % CROWD]);
	aim(sender, red);
	fill(ep_span(sender, 0, LENGTH), seed);
	perform(sender, IBV_WR_SEND, ep_span(sender, 0, LENGTH));
	for (int i = 0; i < CROWD; i++) {
		if (!(offering & 1U << i))
			continue;
		if (attached & 1U << i)
			expect_copy(sender, members[i], seed);
		else
			expect_no_copy(sender, members[i]);
		expect_no_copy(sender, members[i]);
	}
}

/* Each change comes when the sender has grants to all the members. */
static void sender_follows_a_changing_group(void **state)
{
	struct endpoint *members[CROWD] = { spawn_ud(), spawn_ud(.srq_depth = 4), spawn_ud(),
					    spawn_ud() };
	const unsigned int all = (1U << CROWD) - 1;
	const int changes[] = { 0, 1, 2, 3, 3, 3, 1, 1, 0, 0, 0, 1, 2, 3, 2, 2 };
	struct endpoint *self = open_ud();
	unsigned int attached = 0;

	for (EACH(change, changes)) {
		attached ^= 1U << *change;
		assert_ok(attached & 1U << *change ? attach(members[*change], red) :
						     detach(members[*change], red));
		for (int unready = 0; unready <= CROWD; unready++) {
			expect_audience(self, members, attached, all);
			expect_audience(self, members, attached, all & ~(1U << unready));
		}
	}
}

static void qkey_is_checked(void **state)
{
	struct endpoint *member = spawn_ud(), *self = open_ud();

	assert_ok(attach(member, red));
	offer_room(member);
	aim(self, red);
	perform(self, IBV_WR_SEND, ep_span(self, 0, LENGTH), .qkey = QKEY + 1);
	expect_no_copy(self, member);
	assert_ok(detach(member, red));
}

static void attached_qp_is_busy(void **state)
{
	struct endpoint *sender = spawn_ud(), *self = open_ud();

	assert_ok(attach(self, red));
	assert_int_equal(ibv_destroy_qp(self->qp), EBUSY);
	offer_room(self);
	expect_copy(sender, self, broadcast(sender, red));
	assert_ok(detach(self, red));
	ep_destroy_qp(self);
}

static void bad_attachments_are_refused(void **state)
{
	struct endpoint *self = open_ud();
	const struct group bad[] = { { self->info.gid, red.mlid },
				     { red.mgid, 0 },
				     { red.mgid, 0xbfff },
				     { red.mgid, 0xffff } };

	for (EACH(group, bad))
		assert_int_equal(attach(self, *group), EINVAL);
	assert_int_equal(attach(ready(ep_open(.type = IBV_QPT_RC)), red), EINVAL);
	assert_int_equal(attach(ready(ep_open(.type = IBV_QPT_UC)), red), EINVAL);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(every_member_gets_a_copy),
		TEST(header_names_the_group),
		TEST(groups_are_separate),
		TEST(attaching_twice_counts_once),
		TEST(unready_and_dead_members_hold_nobody_up),
		TEST(sender_follows_a_changing_group),
		TEST(qkey_is_checked),
		TEST(attached_qp_is_busy),
		TEST(bad_attachments_are_refused),
	};

	return RUN_TESTS(tests);
}
