// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* An open umadN, with the ABI of <rdma/ib_user_mad.h>. */
#include "drivers/hosted/daemon/mad/umad.h"

#include <rdma/ib_user_mad.h>

#include "drivers/hosted/daemon/mad/agent.h"
#include "transport/packet/address.h"

/* The MAD's header and RMPP's. libibumad's headers cannot be included beside the kernel's. */
#define SMALLEST_MAD 36
#define SL_MASK 0xf

_Static_assert(sizeof(struct shca_umad_call) + SHCA_UMAD_MAX_PIECE <= SHCA_MAX_REQUEST &&
		       sizeof(struct shca_umad_result) + SHCA_UMAD_MAX_PIECE <=
			       SHCA_MAX_EXTENTS * sizeof(struct shca_extent),
	       "a piece fits in a request and in a reply");

struct shca_umad_agent {
	struct shca_mad_agent base;
	struct shca_umad_file *file;
	u32 id;
};

static size_t header_size(const struct shca_umad_file *file)
{
	return file->has_pkey_index ? sizeof(struct ib_user_mad_hdr) :
				      sizeof(struct ib_user_mad_hdr_old);
}

static size_t weight_of(const struct shca_mad_message *message)
{
	return sizeof(*message) + max_t(size_t, message->length, SHCA_MAD_SIZE);
}

static void receive(struct shca_mad_agent *base, struct shca_mad_message *message)
{
	struct shca_umad_agent *agent = container_of(base, struct shca_umad_agent, base);
	struct shca_umad_file *file = agent->file;

	if (file->unread_size >= SHCA_UMAD_MAX_UNREAD) {
		shca_mad_drop(base, message);
		return;
	}
	message->mark = agent->id;
	file->unread_size += weight_of(message);
	shca_event_fd_enqueue(&file->unread, &message->link);
}

static struct shca_mad_message *first_unread(const struct shca_umad_file *file)
{
	if (list_empty(&file->unread.queue))
		return NULL;
	return list_first_entry(&file->unread.queue, struct shca_mad_message, link);
}

static void drop(struct shca_umad_file *file, struct shca_mad_message *message)
{
	shca_event_fd_dequeue(&file->unread, &message->link);
	file->unread_size -= weight_of(message);
	shca_free(message);
}

/* ---- ioctl() ---- */

static int add_agent(struct shca_umad_file *file, const struct shca_mad_registration *wanted,
		     u32 *result)
{
	struct shca_umad_agent *agent;
	u32 id = 0;
	int err;

	while (id < SHCA_UMAD_AGENTS && file->agents[id])
		id++;
	agent = id < SHCA_UMAD_AGENTS ? shca_zalloc(sizeof(*agent)) : NULL;
	if (!agent)
		return -ENOMEM;
	*agent = (struct shca_umad_agent){ { file->hca, *wanted, .receive = receive }, file, id };
	err = shca_mad_agent_register(&agent->base);
	if (err) {
		shca_free(agent);
		return err;
	}
	file->agents[id] = agent;
	file->has_had_agent = true;
	*result = id;
	return 0;
}

static int register_agent(struct shca_umad_file *file, struct ib_user_mad_reg_req *req)
{
	struct shca_mad_registration wanted = {
		.qpn = req->qpn,
		.class = req->mgmt_class,
		.class_version = req->mgmt_class_version,
		.rmpp_version = req->rmpp_version,
	};

	memcpy(wanted.oui, req->oui, sizeof(wanted.oui));
	memcpy(wanted.methods, req->method_mask, sizeof(wanted.methods));
	return add_agent(file, &wanted, &req->id);
}

static int register_agent2(struct shca_umad_file *file, struct ib_user_mad_reg_req2 *req)
{
	const struct shca_mad_registration wanted = {
		.qpn = req->qpn,
		.class = req->mgmt_class,
		.class_version = req->mgmt_class_version,
		.oui = { (u8)(req->oui >> 16), (u8)(req->oui >> 8), (u8)req->oui },
		.rmpp_version = req->rmpp_version,
		.does_own_rmpp = req->flags & IB_USER_MAD_USER_RMPP,
		.methods = { req->method_mask[0], req->method_mask[1] },
	};
	bool is_first = !file->has_had_agent;
	int err;

	if (req->flags & ~IB_USER_MAD_REG_FLAGS_CAP) {
		req->flags = IB_USER_MAD_REG_FLAGS_CAP;
		return -EINVAL;
	}
	err = req->mgmt_class && req->oui >> 24 ? -EINVAL : add_agent(file, &wanted, &req->id);
	if (!err && is_first)
		file->has_pkey_index = true;
	return err;
}

static int unregister_agent(struct shca_umad_file *file, u32 id)
{
	if (id >= SHCA_UMAD_AGENTS || !file->agents[id])
		return -EINVAL;
	shca_mad_agent_unregister(&file->agents[id]->base);
	shca_free(file->agents[id]);
	file->agents[id] = NULL;
	return 0;
}

static int control(struct shca_umad_file *file, u32 number, void *argument)
{
	switch (number) {
	case IB_USER_MAD_REGISTER_AGENT:
		return register_agent(file, argument);
	case IB_USER_MAD_REGISTER_AGENT2:
		return register_agent2(file, argument);
	case IB_USER_MAD_UNREGISTER_AGENT:
		return unregister_agent(file, *(u32 *)argument);
	case IB_USER_MAD_ENABLE_PKEY:
		if (file->has_had_agent)
			return -EINVAL;
		file->has_pkey_index = true;
		return 0;
	default:
		return -ENOTTY;
	}
}

int shca_umad_ioctl(struct shca_umad_file *file, const struct shca_umad_call *head,
		    struct shca_call *call)
{
	size_t size = _IOC_SIZE(head->argument);
	const void *given = shca_call_take(call, size);
	struct shca_umad_result *outcome = shca_call_append(call, sizeof(*outcome));
	void *argument = shca_call_append(call, size);

	if (!given)
		return -EINVAL;
	memcpy(argument, given, size);
	outcome->result = control(file, head->argument, argument);
	if (!memcmp(argument, given, size))
		call->reply_size -= size;
	return 0;
}

void shca_umad_empty(struct shca_umad_file *file)
{
	struct shca_mad_message *message;

	for (u32 id = 0; id < SHCA_UMAD_AGENTS; id++)
		unregister_agent(file, id);
	while ((message = first_unread(file)))
		drop(file, message);
	shca_free(file->draft);
	file->draft = NULL;
}

/* ---- write() ---- */

/* Linux ignores the header's Q_Key, and sends that of the QP. */
static struct shca_mad_address address_in(const struct ib_user_mad_hdr *header)
{
	struct shca_mad_address to = {
		.av = { .dlid = be16_to_cpu(header->lid),
			.sl = header->sl & SL_MASK,
			.path_bits = header->path_bits,
			.port = 1 },
		.qpn = be32_to_cpu(header->qpn),
		.qkey = SHCA_GSI_QKEY,
		.pkey_index = header->pkey_index,
	};

	if (!header->grh_present)
		return to;
	to.av.global = true;
	to.av.gid_index = header->gid_index;
	to.av.hop_limit = header->hop_limit;
	to.av.traffic_class = header->traffic_class;
	to.av.flow_label = be32_to_cpu(header->flow_label) & SHCA_FLOW_LABEL_MASK;
	memcpy(&to.av.dgid, header->gid, sizeof(to.av.dgid));
	return to;
}

static int start_draft(struct shca_umad_file *file, size_t size, struct shca_call *call)
{
	const void *given = shca_call_take(call, header_size(file));
	struct ib_user_mad_hdr header = {};

	shca_free(file->draft);
	file->draft = NULL;
	if (!given || size < header_size(file) + SMALLEST_MAD)
		return -EINVAL;
	memcpy(&header, given, header_size(file));
	if (header.id >= SHCA_UMAD_AGENTS)
		return -EINVAL;
	if (size <= SHCA_UMAD_MAX_SIZE)
		file->draft = shca_mad_message_create(size - header_size(file));
	if (!file->draft)
		return -ENOMEM;
	file->draft->peer = address_in(&header);
	file->draft->timeout_ms = header.timeout_ms;
	file->draft->retries = header.retries;
	file->draft->mark = header.id;
	file->drafted = 0;
	return 0;
}

int shca_umad_write(struct shca_umad_file *file, const struct shca_umad_call *head,
		    struct shca_call *call)
{
	int err = head->offset ? 0 : start_draft(file, head->argument, call);
	struct shca_mad_message *message = file->draft;

	if (err)
		return err;
	if (!message || call->request_size > message->length - file->drafted)
		return -EINVAL;
	memcpy(message->bytes + file->drafted, call->request, call->request_size);
	file->drafted += call->request_size;
	if (file->drafted < message->length)
		return 0;

	file->draft = NULL;
	if (file->agents[message->mark])
		return shca_mad_agent_send(&file->agents[message->mark]->base, message);
	shca_free(message);
	return -EIO;
}

/* ---- read() ---- */

static struct ib_user_mad_hdr header_for(const struct shca_umad_file *file,
					 const struct shca_mad_message *message)
{
	const struct shca_av *av = &message->peer.av;
	struct ib_user_mad_hdr header = {
		.id = message->mark,
		.status = message->timed_out ? ETIMEDOUT : 0,
		.timeout_ms = message->timeout_ms,
		.retries = message->retries,
		.length = header_size(file) + message->length,
		.qpn = cpu_to_be32(message->peer.qpn),
		.lid = cpu_to_be16(av->dlid),
		.sl = av->sl,
		.path_bits = av->path_bits,
		.pkey_index = message->peer.pkey_index,
	};

	if (!av->global)
		return header;
	header.grh_present = true;
	header.gid_index = av->gid_index;
	header.hop_limit = av->hop_limit;
	header.traffic_class = av->traffic_class;
	header.flow_label = cpu_to_be32(av->flow_label);
	memcpy(header.gid, &av->dgid, sizeof(header.gid));
	return header;
}

/* A buffer that is too small gets the header, with the length, and the first segment. */
int shca_umad_read(struct shca_umad_file *file, const struct shca_umad_call *head,
		   struct shca_call *call)
{
	struct shca_umad_result *outcome = shca_call_append(call, sizeof(*outcome));
	struct shca_mad_message *message = first_unread(file);
	size_t from = head->offset, to, start = header_size(file);
	struct ib_user_mad_hdr header;

	if (head->argument < start)
		return -EINVAL;
	if (!message)
		return -EAGAIN;
	header = header_for(file, message);
	outcome->result = head->argument < header.length ? -ENOSPC : (int)header.length;
	outcome->size = outcome->result < 0 ? start + SHCA_MAD_SIZE : header.length;
	if (head->argument < outcome->size || from >= outcome->size || (from && from < start))
		return -EINVAL;

	to = min_t(size_t, outcome->size, from + SHCA_UMAD_MAX_PIECE);
	if (!from) {
		memcpy(shca_call_append(call, start), &header, start);
		from = start;
	}
	memcpy(shca_call_append(call, to - from), message->bytes + from - start, to - from);
	if (to == header.length)
		drop(file, message);
	return 0;
}
