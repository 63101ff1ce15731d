// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Even an equal maps only what the owner has given it a key to. It asks the driver by itself. */
#include "providers/softhca/core/cq.h"
#include "tests/module/apart.h"
#include "tests/module/identity.h"

#define SIZE (4 * PAGE)
#define GUESSES 100
#define KEYS 512

#define READABLE (IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_READ)

struct party {
	struct endpoint *reader, *owner;
};

/* The reader has been let in to the owner's queues, and has used no key. */
static struct party meet(enum ibv_qp_type type)
{
	struct party p = { spawn_as(USER, .type = type), spawn_as(USER, .type = type) };

	ep_connect(p.reader, p.owner);
	if (type != IBV_QPT_UD)
		send_marker(p.reader, p.owner);
	return p;
}

static struct shca_grant_req grant_of(struct party p, uint32_t qkey)
{
	return (struct shca_grant_req){ .qpn = p.reader->info.qpn,
					.dest_qpn = p.owner->info.qpn,
					.av = { .dlid = p.owner->info.lid, .port = PORT },
					.qkey = qkey };
}

static int try_use(struct party p, uint32_t key, enum shca_key_use use, struct mapping *mapping)
{
	return try_key(
		p.reader,
		(struct shca_map_req){ context_id(p.owner), key, use, .grant = grant_of(p, QKEY) },
		mapping);
}

static void expect_out_of_reach(struct party p, struct span region)
{
	const struct span local = ep_span(p.reader, 0, region.length);
	struct mapping mapping;

	assert_int_equal(try_use(p, region.rkey, SHCA_USE_ONE_SIDED, &mapping), ENOENT);
	assert_int_equal(try_use(p, region.rkey, SHCA_USE_RECEIVE, &mapping), ENOENT);
	assert_int_not_equal(try_copy(local, region, 0), 0);
	assert_int_not_equal(try_copy(local, region, SHCA_COPY_FROM_PEER), 0);
}

static void datagram_sender_must_show_the_qkey(void **state)
{
	struct party p = meet(IBV_QPT_UD);
	const struct mappings own = device_mappings(p.reader), theirs = device_mappings(p.owner);
	const uint32_t qkey = QKEY;
	struct shca_grant_resp resp;

	assert_int_not_equal(try_grant(p.reader, grant_of(p, QKEY + 1), &resp), 0);
	perform(p.reader, IBV_WR_SEND, .qkey = QKEY + 1);
	assert_int_equal(count_new_mappings(p.reader, &own), 0);
	expect_only_own_offsets(p.reader, &own, &theirs);

	/* With a Q_Key of its own that differs, any trace of the owner's would be a leak. */
	assert_ok(ep_try_modify(p.reader, (struct ibv_qp_attr){ .qkey = 1 }, IBV_QP_QKEY));
	assert_ok(try_grant(p.reader, grant_of(p, QKEY), &resp));
	assert_null(memmem(&resp, sizeof(resp), &qkey, sizeof(qkey)));
}

static void guessing_at_a_qkey_ends_the_direct_path(void **state)
{
	struct party p = meet(IBV_QPT_UD);
	struct shca_grant_resp resp;

	for (uint32_t guess = 0; guess < GUESSES; guess++)
		assert_int_not_equal(try_grant(p.reader, grant_of(p, guess), &resp), 0);
	assert_int_not_equal(try_grant(p.reader, grant_of(p, QKEY), &resp), 0);
	expect_delivery(p.reader, p.owner);
}

static void other_users_guesses_cost_nobody_the_direct_path(void **state)
{
	struct party p = meet(IBV_QPT_UD);
	struct party other = { spawn_as(OTHER_USER, .type = IBV_QPT_UD), p.owner };
	struct shca_grant_resp resp;

	ep_bring_up(other.reader, link_attr(other.reader, p.owner), IBV_QPS_RTS);
	for (uint32_t guess = 1; guess < GUESSES; guess++) {
		assert_int_equal(try_grant(other.reader, grant_of(other, guess), &resp), EPERM);
		perform(other.reader, IBV_WR_SEND, .qkey = guess);
	}
	assert_int_equal(try_grant(other.reader, grant_of(other, QKEY), &resp), EPERM);
	assert_ok(try_grant(p.reader, grant_of(p, QKEY), &resp));
}

static void guessing_at_a_key_ends_the_direct_path(void **state)
{
	struct party p = meet(IBV_QPT_RC);
	const struct span region = ep_span(p.owner, 0, SIZE);
	struct mapping mapping;

	for (uint32_t guess = 1; guess < GUESSES; guess++)
		assert_int_equal(try_use(p, region.rkey ^ guess, SHCA_USE_ONE_SIDED, &mapping),
				 ENOENT);
	expect_out_of_reach(p, region);
	transfer(p.reader, IBV_WR_RDMA_WRITE, ep_span(p.reader, 0, SIZE), region);

	ep_reconnect(p.reader, p.owner);
	assert_ok(try_use(p, region.rkey, SHCA_USE_ONE_SIDED, &mapping));
}

static void datagram_sender_reaches_only_posted_receives(void **state)
{
	struct party p = meet(IBV_QPT_UD);
	const struct span region = ep_span(p.owner, 0, SIZE);
	struct shca_grant_resp resp;
	struct mapping mapping;

	assert_ok(try_grant(p.reader, grant_of(p, QKEY), &resp));
	expect_out_of_reach(p, region);
	post_recv(p.owner, region, 0);
	assert_ok(try_use(p, region.lkey, SHCA_USE_RECEIVE, &mapping));
	assert_int_not_equal(try_copy(ep_span(p.reader, 0, SIZE), region, SHCA_COPY_FROM_PEER), 0);
}

static void change_pd(struct endpoint *ep, void *unused)
{
	assert_ok(ibv_rereg_mr(ep->mr, IBV_REREG_MR_CHANGE_PD, created(ibv_alloc_pd(ep->context)),
			       NULL, 0, 0));
}

static void region_of_another_pd_is_out_of_reach(void **state)
{
	struct party p = meet(IBV_QPT_RC);

	ep_call(p.owner, change_pd, NULL, 0);
	post_recv(p.owner, ep_span(p.owner, 0, SIZE), 0);
	expect_out_of_reach(p, ep_span(p.owner, 0, SIZE));
}

static void region_without_remote_rights_is_out_of_reach(void **state)
{
	struct party p = meet(IBV_QPT_RC);

	expect_out_of_reach(p, register_instead(ep_span(p.owner, 0, SIZE),
						IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_MW_BIND));
}

static void allow(struct endpoint *ep, unsigned int access)
{
	assert_ok(ep_try_modify(ep, (struct ibv_qp_attr){ .qp_access_flags = access },
				IBV_QP_ACCESS_FLAGS));
}

static void qp_without_remote_rights_opens_no_region(void **state)
{
	struct party p = meet(IBV_QPT_RC);

	allow(p.owner, 0);
	expect_out_of_reach(p, ep_span(p.owner, 0, SIZE));
}

static bool maps_for_writing(struct endpoint *reader, struct span region)
{
	const struct mappings mappings = device_mappings(reader);

	return created(find_mapping(&mappings, ask_mapping(reader, region).offset))->writable;
}

static void expect_read_only(struct party p, struct span region)
{
	const struct span local = ep_span(p.reader, 0, SIZE);
	struct mapping mapping;

	transfer(p.reader, IBV_WR_RDMA_READ, local, region);
	assert_false(maps_for_writing(p.reader, region));
	mapping = ask_mapping(p.reader, region);
	mapping.writable = true;
	assert_int_equal(try_map(p.reader, &mapping), EACCES);
	assert_int_not_equal(try_copy(local, region, 0), 0);
}

static void key_for_reading_maps_read_only_until_a_receive_is_posted(void **state)
{
	struct party p = meet(IBV_QPT_RC);
	const struct span region = register_instead(ep_span(p.owner, 0, SIZE), READABLE);
	const struct span local = ep_span(p.reader, 0, SIZE);
	const uint32_t seed = fresh_seed();

	expect_read_only(p, region);
	fill(local, seed);
	post_recv(p.owner, region, 0);
	perform(p.reader, IBV_WR_SEND, local);
	expect_success(p.owner, 0);
	expect_pattern(region, seed);
	assert_true(maps_for_writing(p.reader, region));
}

static void qp_for_reading_maps_read_only_until_it_allows_more(void **state)
{
	struct party p = meet(IBV_QPT_RC);
	const struct span region = ep_span(p.owner, 0, SIZE);

	allow(p.owner, IBV_ACCESS_REMOTE_READ);
	expect_read_only(p, region);
	allow(p.owner, REMOTE_ACCESS);
	transfer(p.reader, IBV_WR_RDMA_WRITE, ep_span(p.reader, 0, SIZE), region);
	assert_true(maps_for_writing(p.reader, region));
}

static void offset_is_no_substitute_for_the_key(void **state)
{
	struct party p = meet(IBV_QPT_RC);
	struct endpoint *friend = spawn_as(USER);
	const struct span region = ep_span(p.owner, 0, SIZE);
	struct mapping mapping;

	ep_reconnect(friend, p.owner);
	send_marker(friend, p.owner);
	mapping = ask_mapping(friend, region);
	mapping.writable = false;
	assert_int_not_equal(try_map(p.reader, &mapping), 0);
	expect_out_of_reach(p, region);
}

static void memory_window_maps_nothing(void **state)
{
	struct pair p = connected_pair(.window = TEST_PARAMETER(state));
	const struct span range = bind_window(p.self, ep_span(p.self, PAGE, PAGE), REMOTE_ACCESS);
	struct mappings before;

	send_marker(p.peer, p.self);
	before = device_mappings(p.peer);
	transfer(p.peer, IBV_WR_RDMA_WRITE, ep_span(p.peer, 0, PAGE), range);
	assert_int_equal(count_new_mappings(p.peer, &before), 0);
}

static struct span view(struct endpoint *reader, struct mapping mapping)
{
	return (struct span){ reader, (uintptr_t)mapping.start, .length = mapping.length };
}

static void pages_that_hold_other_bytes_are_not_mapped(void **state)
{
	struct party p = meet(IBV_QPT_RC);
	struct span region = register_instead(ep_span(p.owner, PAGE + 1, SIZE - 2), FULL_ACCESS);
	const struct span local = ep_span(p.reader, 0, region.length);
	struct mapping mapping;

	assert_ok(try_ask_mapping(p.reader, region, &mapping));
	assert_int_equal(mapping.length, SIZE - 2 * PAGE);
	assert_ok(try_map(p.reader, &mapping));
	fill(view(p.reader, mapping), 1);
	expect_guarded(ep_span(p.owner, 2 * PAGE, mapping.length), 1);
	mapping.length += PAGE;
	assert_int_not_equal(try_map(p.reader, &mapping), 0);
	assert_int_not_equal(try_copy(local, subspan(region, -1, 8), SHCA_COPY_FROM_PEER), 0);
	assert_int_not_equal(try_copy(local, subspan(region, 1, region.length), 0), 0);
	expect_guarded(region, transfer(p.reader, IBV_WR_RDMA_WRITE, local, region));

	region = register_instead(ep_span(p.owner, 1, PAGE), FULL_ACCESS);
	assert_ok(try_ask_mapping(p.reader, region, &mapping));
	assert_int_equal(mapping.length, 0);
}

/* The reader's record says that its gate is closed, as it does once the driver has evicted it. */
static void driver_copies_for_no_evicted_reader(void **state)
{
	struct pair p = connected_pair();
	struct shca_reader *reader = &to_softhca_context(p.self->context)->page->readers[0];
	const struct span region = ep_span(p.self, 0, SIZE), local = ep_span(p.peer, 0, SIZE);
	const uint32_t seed = transfer(p.peer, IBV_WR_RDMA_WRITE, local, region);

	fill(local, BLANK);
	reader->gate[SHCA_GATE_STATE] = SHCA_GATE_CLOSED;
	assert_int_not_equal(try_copy(local, region, 0), 0);
	expect_pattern(region, seed);
	reader->gate[SHCA_GATE_STATE] = SHCA_GATE_OPEN;
	assert_ok(try_copy(local, region, 0));
	expect_pattern(region, BLANK);
}

static void forbid_writing(struct endpoint *ep, void *unused)
{
	assert_ok(ibv_rereg_mr(ep->mr, IBV_REREG_MR_CHANGE_ACCESS, NULL, NULL, 0, READABLE));
}

static void reregistration_revokes_the_mappings(void **state)
{
	struct party p = meet(IBV_QPT_RC);
	const struct span region = ep_span(p.owner, 0, SIZE);
	struct mapping mapping = ask_mapping(p.reader, region);

	assert_ok(try_map(p.reader, &mapping));
	mapping.length = SIZE;
	fill(view(p.reader, mapping), 1);
	ep_call(p.owner, forbid_writing, NULL, 0);
	fill(view(p.reader, mapping), 2);
	assert_int_not_equal(try_copy(ep_span(p.reader, 0, SIZE), region, 0), 0);
	expect_pattern(region, 1);

	assert_int_not_equal(try_map(p.reader, &mapping), 0);
	transfer(p.reader, IBV_WR_RDMA_READ, ep_span(p.reader, 0, SIZE), region);
}

static int compare(const void *a, const void *b)
{
	return memcmp(a, b, sizeof(uint32_t));
}

static unsigned int count_distinct(uint32_t *numbers, unsigned int count)
{
	unsigned int distinct = 1;

	qsort(numbers, count, sizeof(*numbers), compare);
	for (unsigned int i = 1; i < count; i++)
		distinct += numbers[i] != numbers[i - 1];
	return distinct;
}

/* The parameter says whether each region goes before the next comes. */
static void keys_take_no_regular_steps(void **state)
{
	struct endpoint *self = ep_open();
	uint32_t keys[KEYS], steps[KEYS];

	for (unsigned int i = 0; i < KEYS; i++) {
		struct ibv_mr *mr = created(ibv_reg_mr(self->pd, self->buffer, 1, 0));

		keys[i] = mr->rkey;
		steps[i] = keys[i] - (i ? keys[i - 1] : 0);
		if (TEST_PARAMETER(state))
			assert_ok(ibv_dereg_mr(mr));
	}
	assert_int_equal(count_distinct(keys, KEYS), KEYS);
	assert_in_range(count_distinct(steps, KEYS), KEYS * 3 / 4, KEYS);
	ep_close_device(self);
}

int main(void)
{
	struct CMUnitTest tests[] = {
		TEST(datagram_sender_must_show_the_qkey),
		TEST(guessing_at_a_qkey_ends_the_direct_path),
		TEST(other_users_guesses_cost_nobody_the_direct_path),
		TEST(guessing_at_a_key_ends_the_direct_path),
		TEST(datagram_sender_reaches_only_posted_receives),
		TEST(region_of_another_pd_is_out_of_reach),
		TEST(region_without_remote_rights_is_out_of_reach),
		TEST(qp_without_remote_rights_opens_no_region),
		TEST(key_for_reading_maps_read_only_until_a_receive_is_posted),
		TEST(qp_for_reading_maps_read_only_until_it_allows_more),
		TEST(offset_is_no_substitute_for_the_key),
		TEST_WITH(memory_window_maps_nothing, IBV_MW_TYPE_1),
		TEST_WITH(memory_window_maps_nothing, IBV_MW_TYPE_2),
		TEST(pages_that_hold_other_bytes_are_not_mapped),
		TEST(driver_copies_for_no_evicted_reader),
		TEST(reregistration_revokes_the_mappings),
		TEST_WITH(keys_take_no_regular_steps, false),
		TEST_WITH(keys_take_no_regular_steps, true),
	};

	forgo_leak_check();
	return RUN_MODULE_TESTS(tests);
}
