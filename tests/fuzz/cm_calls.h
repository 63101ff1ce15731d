/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The commands of rdma_cm, for scripts. */
#ifndef TESTS_FUZZ_CM_CALLS_H
#define TESTS_FUZZ_CM_CALLS_H

#include <infiniband/verbs.h>
#include <netinet/in.h>
#include <rdma/rdma_user_cm.h>

#include "tests/fuzz/script.h"

#define SERVER 0
#define CLIENT 1
#define PORT 7471
#define TIMEOUT_MS 2000
#define SERVER_ADDRESS 0xc0000201

extern struct shca_cm_caller callers[2];

const void *cm_command(unsigned int side, u32 number, struct iovec body, struct iovec value);

#define COMMAND(side, NUMBER, name, ...)            \
	cm_command(side, RDMA_USER_CM_CMD_##NUMBER, \
		   PART(((struct rdma_ucm_##name){ __VA_ARGS__ })), (struct iovec){})
#define ID_FROM(response) (((const struct rdma_ucm_create_id_resp *)(response))->id)

/* Each has room for the whole of its kind of field. */
union address {
	struct sockaddr_in in;
	struct sockaddr_in6 in6;
	struct __kernel_sockaddr_storage storage;
};

union address address_of(u32 ip, u16 port);
void open_channel(unsigned int side);
u32 create_id(unsigned int side, u16 space);
/* Returns the id that the event is about. */
u32 take_event(unsigned int side);
void set_option(unsigned int side, u32 id, u32 level, u32 name, struct iovec value);
/* Returns a new id of the client's. */
u32 resolve_address(u16 space, union address to);

#endif
