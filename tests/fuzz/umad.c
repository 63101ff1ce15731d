// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Fuzzes umad and issm, with RMPP and the port's own agents, between two nodes. */
#include <rdma/ib_user_mad.h>

#include "drivers/common/management/mad.h"
#include "drivers/hosted/ipc/protocol.h"
#include "tests/fuzz/script.h"

#define SERVER 0
#define CLIENT 1
#define TIMEOUT_MS 100
#define RMPP_ACTIVE 1
#define RMPP_ACK 2

/* The ids of each side's agents. */
enum {
	WHOLE,
	DIRECTED,
	SEGMENTED
};

struct packet {
	struct ib_user_mad_hdr head;
	struct shca_mad_header mad;
	/* libibumad's header for it cannot be included beside the kernel's. */
	struct {
		u8 version, type, time_and_flags, status;
		__be32 segment, length_or_window;
	} rmpp;
	u8 rest[2 * SHCA_MAD_SIZE];
};

#define SINGLE (sizeof(struct ib_user_mad_hdr) + SHCA_MAD_SIZE)

static u32 handles[2];

static u32 open_file(unsigned int side, bool is_issm)
{
	return *(const u32 *)ASK(side, SHCA_REQ_UMAD_OPEN, NO_FILE,
				 PART(((struct shca_umad_open){ 0, is_issm, true })));
}

static const struct shca_umad_result *call(unsigned int side, int request, u32 argument, u32 offset,
					   struct iovec body)
{
	return ASK(side, request, NO_FILE,
		   PART(((struct shca_umad_call){ handles[side], argument, offset, 0 })), body);
}

static void control_file(unsigned int side, u32 number, struct iovec argument)
{
	insist(!call(side, SHCA_REQ_UMAD_IOCTL, number, 0, argument)->result);
}

static void add_agents(unsigned int side)
{
	const struct ib_user_mad_reg_req whole = { .method_mask = { 1 << SHCA_MAD_GET },
						   .qpn = 1,
						   .mgmt_class = SHCA_CLASS_ADMINISTRATION,
						   .rmpp_version = 1 };
	const struct ib_user_mad_reg_req directed = { .mgmt_class = SHCA_CLASS_DIRECTED };
	const struct ib_user_mad_reg_req2 segmented = { .qpn = 1,
							.mgmt_class = SHCA_CLASS_ADMINISTRATION,
							.flags = IB_USER_MAD_USER_RMPP,
							.method_mask = { 1 << SHCA_MAD_SET } };

	handles[side] = open_file(side, false);
	control_file(side, IB_USER_MAD_ENABLE_PKEY, (struct iovec){});
	control_file(side, IB_USER_MAD_REGISTER_AGENT, PART(whole));
	control_file(side, IB_USER_MAD_REGISTER_AGENT, PART(directed));
	control_file(side, IB_USER_MAD_REGISTER_AGENT2, PART(segmented));
}

/* In two pieces, if it is long. */
static void put(unsigned int side, struct packet packet, u32 size)
{
	call(side, SHCA_REQ_UMAD_WRITE, size, 0, (struct iovec){ &packet, SINGLE });
	if (size > SINGLE)
		call(side, SHCA_REQ_UMAD_WRITE, size, SINGLE,
		     (struct iovec){ (u8 *)&packet + SINGLE, size - SINGLE });
}

static struct packet take(unsigned int side, u32 size)
{
	const struct shca_umad_result *outcome =
		call(side, SHCA_REQ_UMAD_READ, size, 0, (struct iovec){});
	struct packet packet = {};

	memcpy(&packet, outcome + 1, outcome->size);
	return packet;
}

static struct packet directed(unsigned int side, u8 method, u16 attribute, u8 hops,
			      const struct packet *data)
{
	struct packet packet = { .head = { .id = DIRECTED,
					   .timeout_ms = TIMEOUT_MS,
					   .lid = cpu_to_be16(SHCA_PERMISSIVE_LID) } };
	struct shca_smp smp = {
		.header = { SHCA_MAD_BASE_VERSION, SHCA_CLASS_DIRECTED, 1, method,
			    .hop_count = hops, .attribute = cpu_to_be16(attribute) },
		.dr_slid = cpu_to_be16(SHCA_PERMISSIVE_LID),
		.dr_dlid = cpu_to_be16(SHCA_PERMISSIVE_LID),
		.initial_path = { 0, 1 },
	};
	const size_t start = offsetof(struct packet, mad);

	if (data)
		memcpy(smp.data, (const u8 *)data + start + offsetof(struct shca_smp, data),
		       sizeof(smp.data));
	memcpy((u8 *)&packet + start, &smp, sizeof(smp));
	put(side, packet, SINGLE);
	return take(side, SINGLE);
}

static __be16 find_lid(unsigned int side)
{
	const struct packet info = directed(side, SHCA_MAD_GET, SHCA_ATTR_PORT_INFO, 0, NULL);
	const size_t offset = offsetof(struct packet, mad) + offsetof(struct shca_smp, data) + 16;
	__be16 lid;

	directed(side, SHCA_MAD_SET, SHCA_ATTR_PORT_INFO, 0, &info);
	memcpy(&lid, (const u8 *)&info + offset, sizeof(lid));
	return lid;
}

static void exchange_long_messages(__be16 server)
{
	struct packet packet = {
		.head = { WHOLE, 0, TIMEOUT_MS, 1, .qpn = cpu_to_be32(1), .lid = server },
		.mad = { SHCA_MAD_BASE_VERSION, SHCA_CLASS_ADMINISTRATION, .method = SHCA_MAD_GET },
		.rmpp.time_and_flags = RMPP_ACTIVE,
	}, answer;

	put(CLIENT, packet, sizeof(packet));
	take(SERVER, SINGLE);
	answer = take(SERVER, sizeof(packet));
	answer.mad.method |= SHCA_MAD_RESPONSE;
	put(SERVER, answer, sizeof(answer));
	take(CLIENT, sizeof(packet));

	/* This one goes to the agent that sees segments, and is never finished. */
	packet.mad.method = SHCA_MAD_SET;
	put(CLIENT, packet, sizeof(packet));
	answer = take(SERVER, SINGLE);
	answer.mad.method |= SHCA_MAD_RESPONSE;
	put(SERVER, answer, SINGLE);
	answer.rmpp.type = RMPP_ACK;
	answer.rmpp.length_or_window = cpu_to_be32(2);
	put(SERVER, answer, SINGLE);
}

void run_script(bool ethernet)
{
	struct packet block;

	for (unsigned int side = SERVER; side <= CLIENT; side++)
		join_node(side, side + 1);
	allow_edits();
	control("status", NO_FILE, "{}");
	if (ethernet)
		return;
	for (unsigned int side = SERVER; side <= CLIENT; side++)
		add_agents(side);
	exchange_long_messages(find_lid(SERVER));
	for (int i = 0; i < 2; i++)
		open_file(CLIENT, true);
	block = directed(CLIENT, SHCA_MAD_GET, SHCA_ATTR_LINEAR_TABLE, 1, NULL);
	directed(CLIENT, SHCA_MAD_SET, SHCA_ATTR_LINEAR_TABLE, 1, &block);
	control_file(CLIENT, IB_USER_MAD_UNREGISTER_AGENT, PART((u32){ WHOLE }));
	call(SERVER, SHCA_REQ_UMAD_CLOSE, 0, 0, (struct iovec){});
}
