// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Commands to the driver: softhca's own methods, which libibverbs has no calls for. */
#include <rdma/rdma_user_ioctl_cmds.h>
#include <sys/ioctl.h>
#include <time.h>

#include "providers/softhca/core/context.h"

#define FIRST_PAUSE_NS 4000L
#define PAUSE_DOUBLINGS 11

static struct ib_uverbs_attr pointer_attr(u16 id, const void *data, size_t size)
{
	return (struct ib_uverbs_attr){
		.attr_id = id,
		.len = size,
		.flags = UVERBS_ATTR_F_MANDATORY,
		.data = (uintptr_t)data,
	};
}

int shca_method(struct softhca_context *context, enum shca_method method, const void *req,
		size_t req_size, void *resp, size_t resp_size)
{
	union {
		struct ib_uverbs_ioctl_hdr header;
		char room[sizeof(struct ib_uverbs_ioctl_hdr) + 2 * sizeof(struct ib_uverbs_attr)];
	} call = {};
	struct ib_uverbs_ioctl_hdr *header = &call.header;

	header->object_id = SHCA_OBJECT_ADAPTER;
	header->method_id = method;
	header->driver_id = RDMA_DRIVER_UNKNOWN;
	header->attrs[header->num_attrs++] = pointer_attr(SHCA_ATTR_REQUEST, req, req_size);
	if (resp) {
		memset(resp, 0, resp_size);
		header->attrs[header->num_attrs++] =
			pointer_attr(SHCA_ATTR_RESPONSE, resp, resp_size);
	}
	header->length = sizeof(*header) + header->num_attrs * sizeof(*header->attrs);
	return ioctl(context->verbs.context.cmd_fd, RDMA_VERBS_IOCTL, header) ? errno : 0;
}

/* It fails only once the driver has gone, of which the program learns by an event. */
void shca_ring(struct softhca_context *context, const struct shca_ring_req *req)
{
	shca_method(context, SHCA_METHOD_RING, req, sizeof(*req), NULL, 0);
}

void shca_env_wake(const struct shca_cq_ring *ring, u32 flags)
{
	struct shca_wake_req req = { .cq = ring->id, .flags = flags };

	shca_method(ring->env, SHCA_METHOD_WAKE, &req, sizeof(req), NULL, 0);
}

int shca_query_port(struct ibv_context *context, uint8_t port, struct ibv_port_attr *attr)
{
	VERBS_COMMAND(query_port) cmd = {};

	return shca_verbs(context)->ibv_cmd_query_port(context, port, attr, &cmd, sizeof(cmd));
}

bool shca_driver_has_died(struct ibv_context *context)
{
	struct ibv_port_attr attr[2]; /* the structure is longer in later releases */

	return shca_query_port(context, 1, attr) == EIO;
}

void shca_back_off(unsigned int *attempts)
{
	struct timespec pause = { .tv_nsec = FIRST_PAUSE_NS << *attempts };
	int cancel_state;

	if (*attempts < PAUSE_DOUBLINGS)
		++*attempts;

	/* The caller may hold a lock. */
	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
	nanosleep(&pause, NULL);
	pthread_setcancelstate(cancel_state, NULL);
}
