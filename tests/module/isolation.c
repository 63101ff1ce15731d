// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Processes map each other only if their credentials are identical. The others still talk. */
#include "kernel-abi/commands.h"
#include "tests/module/apart.h"
#include "tests/module/identity.h"

static void equals_map_each_other(void **state)
{
	struct endpoint *a = spawn_as(USER), *b = spawn_as(USER);

	/* Each way, the queues and the buffer. */
	assert_in_range(mappings_gained_by_talking(a, b), 4, MAX_MAPPINGS);
}

static void unequals_talk_without_mapping(void **state)
{
	struct endpoint *a = spawn_as(USER), *b = spawn_as(TEST_PARAMETER(state));

	assert_int_equal(mappings_gained_by_talking(a, b), 0);
}

static void root_does_not_map_a_user(void **state)
{
	struct endpoint *user = spawn_as(USER), *root = ep_spawn();

	assert_int_equal(mappings_gained_by_talking(user, root), 0);
}

static void undumpable_equals_do_not_map(void **state)
{
	struct endpoint *a = spawn_as(NOT_DUMPABLE), *b = spawn_as(NOT_DUMPABLE);

	assert_int_equal(mappings_gained_by_talking(a, b), 0);
}

static void datagrams_cross_users_without_mapping(void **state)
{
	struct endpoint *a = spawn_as(USER, .type = IBV_QPT_UD);
	struct endpoint *b = spawn_as(OTHER_USER, .type = IBV_QPT_UD);

	assert_int_equal(mappings_gained_by_talking(a, b), 0);
}

/* The owner's friend makes sure that there is a mapping to ask for. */
static void expect_no_way_in(struct endpoint *outsider, bool connected)
{
	struct endpoint *owner = spawn_as(USER), *friend = spawn_as(USER);
	const struct mappings own = device_mappings(outsider);
	const struct span region = ep_span(owner, 0, PAGE), local = ep_span(outsider, 0, PAGE);
	struct mappings others;
	struct mapping mapping;
	uint32_t seed;

	ep_connect(owner, friend);
	seed = transfer(friend, IBV_WR_RDMA_WRITE, ep_span(friend, 0, PAGE), region);
	others = device_mappings(friend);
	assert_non_null(find_mapping(&others, ask_mapping(friend, region).offset));
	if (connected) {
		ep_reconnect(owner, outsider);
		seed = transfer(outsider, IBV_WR_RDMA_WRITE, local, region);
	}

	expect_only_own_offsets(outsider, &own, &others);
	assert_int_not_equal(try_ask_mapping(outsider, region, &mapping), 0);
	fill(local, BLANK);
	assert_int_not_equal(try_copy(local, region, 0), 0);
	assert_int_not_equal(try_copy(local, region, SHCA_COPY_FROM_PEER), 0);
	expect_pattern(region, seed);
	expect_pattern(local, BLANK);
}

static void connected_outsider_is_refused_offsets_and_keys(void **state)
{
	expect_no_way_in(spawn_as(TEST_PARAMETER(state)), true);
}

static void unconnected_equal_is_refused_offsets_and_keys(void **state)
{
	expect_no_way_in(spawn_as(USER), false);
}

static void expect_denied(enum ibv_wr_opcode opcode, struct endpoint *reader, struct span target)
{
	const struct span local = ep_span(reader, 0, target.length);
	const uint32_t seed = fresh_seed();

	fill(local, seed);
	perform_expecting(reader, IBV_WC_REM_ACCESS_ERR, opcode, local, target, .compare_add = 1);
	expect_pattern(local, seed);
	ep_reconnect(reader, target.owner);
}

static void other_user_reaches_exactly_the_granted_bytes(void **state)
{
	static const enum ibv_wr_opcode opcodes[] = { IBV_WR_RDMA_READ, IBV_WR_RDMA_WRITE };
	struct endpoint *owner = spawn_as(USER), *reader = spawn_as(OTHER_USER);
	const struct span grant = register_instead(ep_span(owner, PAGE + 100, 5000), FULL_ACCESS);
	uint32_t seed = BLANK;

	ep_connect(owner, reader);
	for (EACH(opcode, opcodes)) {
		seed = transfer(reader, *opcode, ep_span(reader, 0, grant.length), grant);
		expect_denied(*opcode, reader, subspan(grant, -1, 1));
		expect_denied(*opcode, reader, subspan(grant, -1, grant.length));
		expect_denied(*opcode, reader, subspan(grant, 1, grant.length));
		expect_denied(*opcode, reader, subspan(grant, grant.length, 1));
	}
	/* Aligned words that straddle each end. */
	expect_denied(IBV_WR_ATOMIC_FETCH_AND_ADD, reader, subspan(grant, -4, 8));
	expect_denied(IBV_WR_ATOMIC_FETCH_AND_ADD, reader, subspan(grant, grant.length - 4, 8));
	expect_guarded(grant, seed);
}

static void other_user_has_exactly_the_granted_rights(void **state)
{
	struct endpoint *owner = spawn_as(USER), *reader = spawn_as(OTHER_USER);
	const struct span word = ep_span(owner, PAGE, 8), local = ep_span(reader, 0, 8);
	struct span grant = register_instead(word, IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_READ);
	uint32_t seed;

	ep_connect(owner, reader);
	seed = transfer(reader, IBV_WR_RDMA_READ, local, grant);
	expect_denied(IBV_WR_RDMA_WRITE, reader, grant);
	expect_denied(IBV_WR_ATOMIC_FETCH_AND_ADD, reader, grant);
	expect_guarded(grant, seed);

	grant = register_instead(word, IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE);
	transfer(reader, IBV_WR_RDMA_WRITE, local, grant);
	expect_denied(IBV_WR_RDMA_READ, reader, grant);
}

int main(void)
{
	struct CMUnitTest tests[] = {
		TEST(equals_map_each_other),
		TEST_WITH(unequals_talk_without_mapping, OTHER_USER),
		TEST_WITH(unequals_talk_without_mapping, OTHER_GROUP),
		TEST_WITH(unequals_talk_without_mapping, EXTRA_GROUP),
		TEST_WITH(unequals_talk_without_mapping, EXTRA_CAPABILITY),
		TEST_WITH(unequals_talk_without_mapping, OWN_USER_NAMESPACE),
		TEST_WITH(unequals_talk_without_mapping, NOT_DUMPABLE),
		TEST_WITH(unequals_talk_without_mapping, NO_NEW_PRIVILEGES),
		TEST_WITH(unequals_talk_without_mapping, SECCOMP_FILTER),
		TEST_WITH(unequals_talk_without_mapping, OWN_LABEL),
		TEST(root_does_not_map_a_user),
		TEST(undumpable_equals_do_not_map),
		TEST(datagrams_cross_users_without_mapping),
		TEST_WITH(connected_outsider_is_refused_offsets_and_keys, OTHER_USER),
		TEST_WITH(connected_outsider_is_refused_offsets_and_keys, NOT_DUMPABLE),
		TEST(unconnected_equal_is_refused_offsets_and_keys),
		TEST(other_user_reaches_exactly_the_granted_bytes),
		TEST(other_user_has_exactly_the_granted_rights),
	};

	return RUN_MODULE_TESTS(tests);
}
