// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Fuzzes the connection manager's messages from another host, to a server and to a client. */
#include "drivers/hosted/daemon/cm/message.h"

#include <infiniband/sa.h>

#include "drivers/common/management/management.h"
#include "tests/fuzz/cm_calls.h"

#define STRANGER_ADDRESS 0xc6336401
#define STRANGER_ID 0x1234
#define OWN_QPN 3

bool __wrap_shca_mad_transmit(struct shca_endpoint *sender, const struct shca_mad_address *to,
			      const union shca_mad *mad, u32 length, struct shca_cause *cause);
bool __wrap_shca_cm_decode(const u8 *mad, struct shca_cm_message *message);
bool __real_shca_cm_decode(const u8 *mad, struct shca_cm_message *message);

/* The last that the daemon sent. */
static struct shca_cm_message heard;

bool __wrap_shca_mad_transmit(struct shca_endpoint *sender, const struct shca_mad_address *to,
			      const union shca_mad *mad, u32 length, struct shca_cause *cause)
{
	__real_shca_cm_decode((const u8 *)mad, &heard);
	return true;
}

/* Whatever is accepted must survive being written and read again. */
bool __wrap_shca_cm_decode(const u8 *mad, struct shca_cm_message *message)
{
	struct shca_cm_message again;
	u8 written[SHCA_MAD_SIZE];

	if (!__real_shca_cm_decode(mad, message))
		return false;
	shca_cm_encode(message, written);
	insist(__real_shca_cm_decode(written, &again));
	insist(!memcmp((const u8 *)&again, (const u8 *)message, sizeof(again)));
	return true;
}

static struct shca_gid gid_of(u32 ip)
{
	return (struct shca_gid){ .guid = cpu_to_be64(0xffffULL << 32 | ip) };
}

static void tell(unsigned int side, struct shca_cm_message message)
{
	const struct shca_gid ends[] = { gid_of(SERVER_ADDRESS + side), gid_of(STRANGER_ADDRESS) };
	u8 mad[SHCA_MAD_SIZE];

	message.path =
		(struct shca_cm_path){ ends[1], ends[0], .pkey = 0xffff, .mtu = IBV_MTU_1024 };
	shca_cm_encode(&message, mad);
	ASK(side, DATAGRAM, NO_FILE, PART(ends), PART(mad));
}

static void answer(unsigned int side, enum shca_cm_message_kind kind, u32 status)
{
	tell(side, (struct shca_cm_message){ kind, .sender = heard.receiver ?: STRANGER_ID,
					     .receiver = heard.sender, .status = status,
					     .receiver_qpn = OWN_QPN, .offer.qpn = 100 });
}

static void ask_server(enum shca_cm_message_kind kind, u32 id, u32 qpn)
{
	const union shca_sockaddr from = { .in = address_of(STRANGER_ADDRESS, 1).in };
	const union shca_sockaddr to = { .in = address_of(SERVER_ADDRESS, PORT).in };
	struct shca_cm_message request = {
		kind,
		.sender = id,
		.service =
			shca_sockaddr_service(&to, kind == SHCA_CM_REQ ? RDMA_PS_TCP : RDMA_PS_UDP),
		.offer = { .qpn = qpn, .qp_type = IBV_QPT_RC },
	};

	shca_cm_put_ip_header(&request, &from, &to);
	tell(SERVER, request);
}

static void listen_in(u16 space)
{
	const u32 id = create_id(SERVER, space);

	COMMAND(SERVER, BIND_IP, bind_ip, .addr = address_of(0, PORT).in6, .id = id);
	COMMAND(SERVER, LISTEN, listen, id, 4);
}

static u32 accept_next(enum shca_cm_message_kind reply)
{
	const u32 id = take_event(SERVER);

	COMMAND(SERVER, INIT_QP_ATTR, init_qp_attr, 0, id, IBV_QPS_RTR);
	COMMAND(SERVER, ACCEPT, accept, .uid = 2, .id = id,
		.conn_param = { .qp_num = OWN_QPN, .valid = 1 });
	insist(heard.kind == reply);
	return id;
}

static void serve(void)
{
	u32 id;

	ask_server(SHCA_CM_REQ, 1, 10);
	ask_server(SHCA_CM_REQ, 1, 10);
	insist(heard.kind == SHCA_CM_MRA);
	id = accept_next(SHCA_CM_REP);
	answer(SERVER, SHCA_CM_RTU, 0);
	take_event(SERVER);
	answer(SERVER, SHCA_CM_DREQ, 0);
	take_event(SERVER);
	COMMAND(SERVER, DISCONNECT, disconnect, id);

	ask_server(SHCA_CM_REQ, 2, 11);
	accept_next(SHCA_CM_REP);
	answer(SERVER, SHCA_CM_RTU, 0);
	take_event(SERVER);
	/* The connection is stale. */
	ask_server(SHCA_CM_REQ, 3, 11);
	insist(heard.kind == SHCA_CM_DREQ);
	answer(SERVER, SHCA_CM_DREP, 0);
	take_event(SERVER);

	ask_server(SHCA_CM_SIDR_REQ, 4, 0);
	accept_next(SHCA_CM_SIDR_REP);
}

/* The fuzzer has no routes, so the program gives the path. */
static u32 call(u16 space)
{
	const struct shca_gid ends[] = { gid_of(SERVER_ADDRESS + CLIENT),
					 gid_of(STRANGER_ADDRESS) };
	const u32 id = resolve_address(space, address_of(SERVER_ADDRESS, PORT));
	struct ibv_path_record record = { .pkey = 0xffff, .mtu = IBV_MTU_1024 };
	struct ib_path_rec_data path = { .flags = IB_PATH_GMP | IB_PATH_PRIMARY |
						  IB_PATH_BIDIRECTIONAL };

	memcpy(&record.sgid, &ends[0], sizeof(record.sgid));
	memcpy(&record.dgid, &ends[1], sizeof(record.dgid));
	memcpy(path.path_rec, &record, sizeof(record));
	set_option(CLIENT, id, RDMA_OPTION_IB, RDMA_OPTION_IB_PATH, PART(path));
	take_event(CLIENT);
	COMMAND(CLIENT, CONNECT, connect, .id = id,
		.conn_param = { .qp_num = OWN_QPN, .valid = 1 });
	return id;
}

static void be_served(void)
{
	const u32 id = call(RDMA_PS_TCP);

	answer(CLIENT, SHCA_CM_MRA, 0);
	answer(CLIENT, SHCA_CM_REP, 0);
	take_event(CLIENT);
	COMMAND(CLIENT, INIT_QP_ATTR, init_qp_attr, 0, id, IBV_QPS_RTS);
	COMMAND(CLIENT, ACCEPT, accept, .id = id);
	insist(heard.kind == SHCA_CM_RTU);

	call(RDMA_PS_TCP);
	answer(CLIENT, SHCA_CM_REJ, SHCA_CM_REJ_CONSUMER);
	take_event(CLIENT);
	call(RDMA_PS_UDP);
	answer(CLIENT, SHCA_CM_SIDR_REP, SHCA_CM_SIDR_SUCCESS);
	take_event(CLIENT);
}

void run_script(bool ethernet)
{
	for (unsigned int side = SERVER; side <= CLIENT; side++) {
		join_node(side, side + 1);
		open_channel(side);
	}
	listen_in(RDMA_PS_TCP);
	listen_in(RDMA_PS_UDP);
	allow_edits();
	if (ethernet) {
		serve();
		be_served();
	} else {
		/* InfiniBand has no other hosts, and an input needs a step to edit. */
		create_id(SERVER, RDMA_PS_TCP);
	}
}
