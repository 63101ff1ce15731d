// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Thousands of connections, one after another, leave nothing behind. */
#include <stdio.h>
#include <unistd.h>

#include "tests/cm/fixture.h"

#define WARM_UP_ROUNDS 300
#define ROUNDS 2000
/* Less than the smallest allocation for each round. */
#define SLACK_KIB 60
/* The library caches a few descriptors and mappings of peers, and drops them lazily. */
#define SLACK_COUNT 8

struct usage {
	unsigned long descriptors, mappings, memory_kib;
};

struct target {
	uint64_t addr;
	uint32_t rkey;
};

static struct usage usage_of(pid_t pid)
{
	struct usage usage = { count_descriptors(pid), 0, status_field(pid, "RssAnon:") };
	char path[64];
	FILE *maps;

	snprintf(path, sizeof(path), "/proc/%d/maps", pid);
	maps = created(fopen(path, "r"));
	for (int c; (c = fgetc(maps)) != EOF;)
		usage.mappings += c == '\n';
	fclose(maps);
	return usage;
}

static void serve(struct endpoint *self, void *arg)
{
	for (uint32_t round = 1; round <= *(uint32_t *)arg; round++) {
		struct target target = { .addr = (uintptr_t)side.buffer };

		expect(HERE, RDMA_CM_EVENT_CONNECT_REQUEST);
		create_qp(side.id);
		target.rkey = side.mr->rkey;
		assert_ok(rdma_accept(
			side.id, &(struct rdma_conn_param){ .private_data = &target,
							    .private_data_len = sizeof(target) }));
		expect(HERE, RDMA_CM_EVENT_ESTABLISHED);
		expect(HERE, RDMA_CM_EVENT_DISCONNECTED);
		assert_memory_equal(side.buffer, &round, sizeof(round));
		destroy_id(HERE);
	}
}

static void run_rounds(struct endpoint *server, union address to, uint32_t rounds)
{
	peer_start(server, serve, &rounds, sizeof(rounds));
	for (uint32_t round = 1; round <= rounds; round++) {
		struct target target;
		struct event event;
		struct ibv_wc wc;

		connect_to(HERE, to, OPTIONS());
		event = expect(HERE, RDMA_CM_EVENT_ESTABLISHED);
		memcpy(&target, event.data, sizeof(target));
		memcpy(side.buffer, &round, sizeof(round));
		assert_ok(rdma_post_write(side.id, NULL, side.buffer, sizeof(round), side.mr, 0,
					  target.addr, target.rkey));
		assert_int_equal(rdma_get_send_comp(side.id, &wc), 1);
		assert_int_equal(wc.status, IBV_WC_SUCCESS);
		disconnect(HERE);
		assert_ok(expect(HERE, RDMA_CM_EVENT_DISCONNECTED).status);
		destroy_id(HERE);
		rdma_destroy_event_channel(side.channel);
		side.channel = NULL;
	}
	peer_join(server, NULL, 0);
}

static void nothing_grows(uintptr_t unused)
{
	struct endpoint *server = spawn_peer();
	union address to = listen_on(server, "127.0.0.1", OPTIONS());
	const pid_t pids[] = { getpid(), server->pid, daemon_pid() };
	struct usage before[COUNT_OF(pids)];

	run_rounds(server, to, WARM_UP_ROUNDS);
	for (size_t i = 0; i < COUNT_OF(pids); i++)
		before[i] = usage_of(pids[i]);
	run_rounds(server, to, ROUNDS);
	for (size_t i = 0; i < COUNT_OF(pids); i++) {
		struct usage after = usage_of(pids[i]);

		print_message("descriptors %lu to %lu, mappings %lu to %lu, KiB %lu to %lu\n",
			      before[i].descriptors, after.descriptors, before[i].mappings,
			      after.mappings, before[i].memory_kib, after.memory_kib);
		assert_in_range(after.descriptors, 0, before[i].descriptors + SLACK_COUNT);
		assert_in_range(after.mappings, 0, before[i].mappings + SLACK_COUNT);
		assert_in_range(after.memory_kib, 0, before[i].memory_kib + SLACK_KIB);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = { CM_TEST(nothing_grows) };

	return RUN_TESTS(tests);
}
