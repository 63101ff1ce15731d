// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "tests/fuzz/cm_calls.h"

struct shca_cm_caller callers[2];

const void *cm_command(unsigned int side, u32 number, struct iovec body, struct iovec value)
{
	const struct rdma_ucm_cmd_hdr header = { number, body.iov_len, MAX_MESSAGE };

	return ASK(side, SHCA_REQ_CM_COMMAND, NO_FILE, PART(callers[side]), PART(header), body,
		   value);
}

union address address_of(u32 ip, u16 port)
{
	union address address = { .storage = {} };

	address.in = (struct sockaddr_in){ AF_INET, htons(port), .sin_addr = { htonl(ip) } };
	return address;
}

void open_channel(unsigned int side)
{
	callers[side].channel = *(const u32 *)ASK(side, SHCA_REQ_CM_OPEN, NO_FILE,
						  PART((struct shca_cm_open){ TIMEOUT_MS }));
}

u32 create_id(unsigned int side, u16 space)
{
	return ID_FROM(COMMAND(side, CREATE_ID, create_id, .uid = 1, .ps = space));
}

u32 take_event(unsigned int side)
{
	const struct rdma_ucm_event_resp *event = COMMAND(side, GET_EVENT, get_event, 0);

	return event->id;
}

void set_option(unsigned int side, u32 id, u32 level, u32 name, struct iovec value)
{
	cm_command(side, RDMA_USER_CM_CMD_SET_OPTION,
		   PART(((struct rdma_ucm_set_option){ 0, id, level, name, value.iov_len })),
		   value);
}

u32 resolve_address(u16 space, union address to)
{
	const u32 id = create_id(CLIENT, space);

	COMMAND(CLIENT, RESOLVE_ADDR, resolve_addr, id, TIMEOUT_MS, .dst_size = sizeof(to.in),
		.dst_addr = to.storage);
	take_event(CLIENT);
	return id;
}
