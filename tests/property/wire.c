// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "tests/property/wire.h"

#include <stdio.h>

#include "tests/property/sequence.h"
#include "tests/support/hosts.h"
#include "tests/wire/command.h"

#define PROBE_PSN 0x800000

static struct {
	struct ibv_cq *cq;
	struct ibv_qp *qp;
} probes[COUNT_OF(world.sides)];

static struct world before_trial;

void shape_link(uint32_t seed)
{
	/* The rate decides how many packets travel together. */
	static char *const rates[] = { "--rate=1Gb", "--rate=10Gb", "--rate=1Tb" };
	static char *const delays[] = { "--delay=0", "--delay=2us", "--delay=30us" };
	char *loss = !world.lossy ? "--loss=0" : world.two_hosts ? "--loss=0.5%" : "--loss=4%";
	char *rate, *delay, chosen[32];

	if (!world.shaped)
		return;
	rate = *pick_from(rates);
	delay = *pick_from(delays);
	snprintf(chosen, sizeof(chosen), "--seed=%u", seed);
	note("link %s %s %s %s", rate, delay, loss, chosen);
	change_link(rate, delay, loss, chosen);
}

void expect_losses(void)
{
	FILE *file = created(
		fopen("/sys/class/infiniband/softhca0/ports/1/counters/port_rcv_errors", "r"));
	char line[32];

	print_message("packets lost: %s", created(fgets(line, sizeof(line), file)));
	assert_string_not_equal(line, "0\n");
	fclose(file);
}

static void open_here(void *argument)
{
	struct side *side = argument;
	struct ibv_port_attr port;

	side->context = open_device();
	assert_ok(ibv_query_port(side->context, PORT, &port));
	assert_ok(ibv_query_gid(side->context, PORT, test_gid_index(), &side->gid));
	world.lid = port.lid;
}

void open_context(struct side *side)
{
	if (world.two_hosts && side != world.sides)
		on_peers_host(open_here, side);
	else
		open_here(side);
}

struct ibv_ah_attr address_of(const struct side *side)
{
	if (!world.two_hosts)
		return (struct ibv_ah_attr){ .dlid = world.lid, .port_num = PORT };
	return (struct ibv_ah_attr){
		.grh = { .dgid = side->gid,
			 .sgid_index = test_gid_index(),
			 .hop_limit = HOP_LIMIT },
		.is_global = 1,
		.port_num = PORT,
	};
}

struct ibv_ah_attr wrong_address_of(const struct side *side)
{
	if (world.two_hosts)
		return address_of(other_side(side));
	return (struct ibv_ah_attr){ .dlid = UNUSED_LID, .port_num = PORT };
}

/* 1 ms will do within one daemon. Another host's may have to wait for a core, and gets 67 ms. */
uint8_t patient_timeout(void)
{
	return world.two_hosts ? 14 : 8;
}

static void connect_probe(struct ibv_qp *qp, const struct side *peer)
{
	struct ibv_qp_attr attr = {
		.path_mtu = IBV_MTU_256,
		.rq_psn = PROBE_PSN,
		.sq_psn = PROBE_PSN,
		.dest_qp_num = probes[peer - world.sides].qp->qp_num,
		.qp_access_flags = IBV_ACCESS_REMOTE_WRITE,
		.ah_attr = address_of(peer),
		.port_num = PORT,
		.timeout = patient_timeout(),
		.retry_cnt = MOST_RETRIES,
	};

	for (attr.qp_state = IBV_QPS_INIT; attr.qp_state <= IBV_QPS_RTS; attr.qp_state++)
		assert_ok(ibv_modify_qp(qp, &attr, required_mask(IBV_QPT_RC, attr.qp_state)));
}

void open_probes(void)
{
	for (EACH(probe, probes)) {
		const struct side *side = &world.sides[probe - probes];
		struct ibv_qp_init_attr init = { .cap.max_send_wr = 1, .qp_type = IBV_QPT_RC };

		probe->cq = created(ibv_create_cq(side->context, 1, NULL, NULL, 0));
		init.send_cq = init.recv_cq = probe->cq;
		probe->qp = created(ibv_create_qp(side->address_pd, &init));
	}
	for (EACH(probe, probes))
		connect_probe(probe->qp, other_side(&world.sides[probe - probes]));
}

void close_probes(void)
{
	for (EACH(probe, probes)) {
		assert_ok(ibv_destroy_qp(probe->qp));
		assert_ok(ibv_destroy_cq(probe->cq));
	}
}

/* A link keeps its packets in order, so an empty WRITE each way comes after all the others. */
void drain_wire(void)
{
	for (EACH(probe, probes)) {
		struct ibv_send_wr wr = { .opcode = IBV_WR_RDMA_WRITE,
					  .send_flags = IBV_SEND_SIGNALED },
				   *bad;
		struct ibv_wc wc;

		assert_ok(ibv_post_send(probe->qp, &wr, &bad));
		wait_until(ibv_poll_cq(probe->cq, 1, &wc));
		require(!wc.status, "a probe failed: %s", ibv_wc_status_str(wc.status));
	}
}

void begin_trial(void)
{
	before_trial = world;
	world.outlook = (struct outlook){ 0 };
}

struct outlook finish_trial(void)
{
	struct outlook outlook;

	reference_run();
	outlook = world.outlook;
	world = before_trial;
	return outlook;
}
