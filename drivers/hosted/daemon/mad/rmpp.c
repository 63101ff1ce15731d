// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * InfiniBand's reliable multi-packet protocol. A sender fills the window that its receiver grants,
 * and goes back after a silence. A receiver takes segments only in order.
 */
#include <event2/buffer.h>

#include "drivers/hosted/daemon/mad/transfer.h"
#include "drivers/hosted/ipc/protocol.h"

#define WINDOW 64
#define ACK_TIMEOUT_MS 2000
#define ASSEMBLY_TIMEOUT_MS 40000
/* What follows the RMPP header. Lengths count the class's own header too, in each segment. */
#define PAYLOAD ((size_t)UMAD_LEN_RMPP_DATA)

enum type {
	DATA = 1,
	ACK,
	STOP,
	ABORT,
};

enum flags {
	ACTIVE = UMAD_RMPP_FLAG_ACTIVE,
	FIRST = 1 << 1,
	LAST = 1 << 2,
};

enum status {
	SUCCESS = 0,
	RESOURCES_EXHAUSTED = 1,
	TOOK_TOO_LONG = 118,
	BAD_FIRST_FLAG = 120,
	BAD_TYPE = 121,
	WINDOW_TOO_SMALL = 122,
	SEGMENT_TOO_BIG = 123,
	BAD_STATUS = 124,
	BAD_VERSION = 125,
};

size_t shca_rmpp_headers_size(u8 class)
{
	switch (class) {
	case UMAD_CLASS_SUBN_ADM:
		return offsetof(struct umad_sa_packet, data);
	case UMAD_CLASS_DEVICE_MGMT:
	case UMAD_CLASS_DEVICE_ADM:
	case UMAD_CLASS_BIS:
		return offsetof(struct umad_dm_packet, data);
	default:
		return shca_class_has_oui(class) ? offsetof(struct umad_vendor_packet, data) : 0;
	}
}

static size_t headers_size(const struct shca_mad_message *message)
{
	return shca_rmpp_headers_size(shca_mad_header_of(message)->class);
}

static struct umad_rmpp_hdr *rmpp_in(const u8 *mad)
{
	return (struct umad_rmpp_hdr *)(mad + sizeof(struct shca_mad_header));
}

bool shca_rmpp_is_active(const struct shca_mad_message *message)
{
	return headers_size(message) && (rmpp_in(message->bytes)->rmpp_rtime_flags & ACTIVE);
}

static void reply(const struct shca_mad_agent *agent, const struct shca_mad_message *to,
		  struct umad_rmpp_hdr rmpp)
{
	union shca_mad mad = { .bytes = {} };

	memcpy(mad.bytes, to->bytes, headers_size(to));
	mad.header.method ^= SHCA_MAD_RESPONSE;
	rmpp.rmpp_version = UMAD_RMPP_VERSION;
	rmpp.rmpp_rtime_flags = ACTIVE;
	*rmpp_in(mad.bytes) = rmpp;
	shca_mad_post(agent, &to->peer, &mad);
}

static void acknowledge(const struct shca_mad_agent *agent, const struct shca_mad_message *to,
			u32 segment, u32 window_end)
{
	reply(agent, to,
	      (struct umad_rmpp_hdr){ .rmpp_type = ACK,
				      .seg_num = cpu_to_be32(segment),
				      .paylen_newwin = cpu_to_be32(window_end) });
}

static void refuse(const struct shca_mad_agent *agent, const struct shca_mad_message *to,
		   enum status status)
{
	reply(agent, to,
	      (struct umad_rmpp_hdr){ .rmpp_type = status == RESOURCES_EXHAUSTED ? STOP : ABORT,
				      .rmpp_status = status });
}

/* ---- Sending ---- */

static int send_segment(const struct shca_mad_transfer *send, u32 number)
{
	const struct shca_mad_message *message = send->message;
	size_t headers = headers_size(message), room = SHCA_MAD_SIZE - headers;
	size_t offset = headers + (number - 1) * room;
	size_t padding = headers + send->segments * room - message->length;
	size_t segments_counted = number == send->segments ? 1 : number == 1 ? send->segments : 0;
	union shca_mad mad = { .bytes = {} };

	memcpy(mad.bytes, message->bytes, headers);
	memcpy(mad.bytes + headers, message->bytes + offset,
	       min_t(size_t, room, message->length - offset));
	*rmpp_in(mad.bytes) = (struct umad_rmpp_hdr){
		.rmpp_version = UMAD_RMPP_VERSION,
		.rmpp_type = DATA,
		.rmpp_rtime_flags =
			ACTIVE | (number == 1 ? FIRST : 0) | (number == send->segments ? LAST : 0),
		.seg_num = cpu_to_be32(number),
		.paylen_newwin =
			cpu_to_be32(segments_counted ? segments_counted * PAYLOAD - padding : 0),
	};
	return shca_mad_post(send->agent, &message->peer, &mad);
}

static int fill_window(struct shca_mad_transfer *send)
{
	u32 timeout_ms = send->message->timeout_ms;
	int err = 0;

	while (!err && send->latest < min_t(u32, send->window_end, send->segments))
		err = send_segment(send, ++send->latest);
	shca_mad_transfer_wait(send, min_t(u32, timeout_ms ?: ACK_TIMEOUT_MS, ACK_TIMEOUT_MS));
	return err;
}

int shca_rmpp_start(struct shca_mad_transfer *send)
{
	size_t headers = headers_size(send->message), room = SHCA_MAD_SIZE - headers;

	send->segments = (send->message->length - headers + room - 1) / room ?: 1;
	send->window_end = 1;
	return fill_window(send);
}

int shca_rmpp_resend(struct shca_mad_transfer *send)
{
	if (send->acknowledged == send->segments) {
		shca_mad_transfer_wait(send, send->message->timeout_ms);
		return 0;
	}
	send->latest = send->acknowledged;
	return fill_window(send);
}

static struct shca_mad_transfer *find_unfinished_send(const struct shca_mad_agent *agent,
						      const struct shca_mad_message *answer)
{
	struct shca_mad_transfer *send = shca_mad_find_send(agent, answer);

	return send && send->acknowledged < send->segments ? send : NULL;
}

static void finish_send(struct shca_mad_transfer *send, const struct shca_mad_message *ack)
{
	if (!send->message->timeout_ms) {
		shca_mad_transfer_destroy(send);
		return;
	}
	/* The transfer turns round, with a window for the response's first segment. */
	acknowledge(send->agent, ack, 0, 1);
	shca_mad_transfer_wait(send, send->message->timeout_ms);
}

static enum status take_ack(struct shca_mad_agent *agent, const struct shca_mad_message *ack)
{
	struct shca_mad_transfer *send = find_unfinished_send(agent, ack);
	u32 segment = be32_to_cpu(rmpp_in(ack->bytes)->seg_num);
	u32 window_end = be32_to_cpu(rmpp_in(ack->bytes)->paylen_newwin);

	if (window_end < segment)
		return WINDOW_TOO_SMALL;
	if (!send || window_end < send->window_end || segment < send->acknowledged)
		return SUCCESS;
	if (segment > send->latest)
		return SEGMENT_TOO_BIG;
	if (segment > send->acknowledged)
		send->retries_left = send->message->retries;
	send->acknowledged = segment;
	send->window_end = window_end;
	if (segment == send->segments)
		finish_send(send, ack);
	else
		fill_window(send);
	return SUCCESS;
}

/* ---- Receiving ---- */

static void on_stalled(evutil_socket_t fd, short what, void *argument)
{
	struct shca_mad_transfer *assembly = argument;
	struct shca_mad_agent *agent = assembly->agent;

	refuse(agent, assembly->message, TOOK_TOO_LONG);
	shca_mad_transfer_destroy(assembly);
	shca_daemon_run(agent->hca->node->daemon);
}

static struct shca_mad_transfer *find_assembly(const struct shca_mad_agent *agent,
					       const struct shca_mad_message *segment)
{
	const struct shca_mad_header *header = shca_mad_header_of(segment);
	struct shca_mad_transfer *assembly;

	list_for_each_entry(assembly, &agent->assemblies, in_agent) {
		const struct shca_mad_header *first = shca_mad_header_of(assembly->message);

		if (first->tid == header->tid && first->class == header->class &&
		    first->method == header->method &&
		    assembly->message->peer.av.dlid == segment->peer.av.dlid)
			return assembly;
	}
	return NULL;
}

static struct shca_mad_transfer *start_assembly(struct shca_mad_agent *agent,
						const struct shca_mad_message *segment)
{
	struct shca_mad_message *first = shca_mad_message_create(SHCA_MAD_SIZE);
	struct shca_mad_transfer *assembly =
		first ? shca_mad_transfer_create(agent, &agent->assemblies, first, on_stalled) :
			NULL;

	if (!assembly) {
		shca_free(first);
		return NULL;
	}
	memcpy(first, segment, sizeof(*first) + SHCA_MAD_SIZE);
	assembly->assembled = evbuffer_new();
	assembly->window_end = 1;
	shca_mad_transfer_wait(assembly, ASSEMBLY_TIMEOUT_MS);
	return assembly;
}

static bool append(struct shca_mad_transfer *assembly, const struct shca_mad_message *segment)
{
	const struct umad_rmpp_hdr *rmpp = rmpp_in(segment->bytes);
	size_t headers = headers_size(segment), size = SHCA_MAD_SIZE - headers;
	size_t padding = PAYLOAD - be32_to_cpu(rmpp->paylen_newwin);
	size_t room = SHCA_UMAD_MAX_SIZE - sizeof(struct ib_user_mad) - headers;

	if ((rmpp->rmpp_rtime_flags & LAST) && padding <= size)
		size -= padding;
	/* One read must be able to take it, or it would block those behind it. */
	return assembly->assembled && evbuffer_get_length(assembly->assembled) + size <= room &&
	       shca_mad_transfer_hold(assembly, size) &&
	       !evbuffer_add(assembly->assembled, segment->bytes + headers, size);
}

static struct shca_mad_message *complete(struct shca_mad_transfer *assembly)
{
	size_t headers = headers_size(assembly->message);
	size_t size = evbuffer_get_length(assembly->assembled);
	struct shca_mad_message *whole = shca_mad_message_create(headers + size);

	if (whole) {
		whole->peer = assembly->message->peer;
		memcpy(whole->bytes, assembly->message->bytes, headers);
		evbuffer_remove(assembly->assembled, whole->bytes + headers, size);
	}
	shca_mad_transfer_destroy(assembly);
	return whole;
}

static enum status take_data(struct shca_mad_agent *agent, const struct shca_mad_message *segment,
			     struct shca_mad_message **whole)
{
	struct shca_mad_transfer *assembly = find_assembly(agent, segment);
	u8 flags = rmpp_in(segment->bytes)->rmpp_rtime_flags;
	u32 number = be32_to_cpu(rmpp_in(segment->bytes)->seg_num);
	bool is_next;

	if ((number == 1) != !!(flags & FIRST))
		return BAD_FIRST_FLAG;
	if (!assembly && number != 1)
		return SUCCESS;
	assembly = assembly ?: start_assembly(agent, segment);
	if (!assembly)
		return RESOURCES_EXHAUSTED;

	is_next = number == assembly->latest + 1;
	if (is_next && !append(assembly, segment)) {
		shca_mad_transfer_destroy(assembly);
		return RESOURCES_EXHAUSTED;
	}
	assembly->latest += is_next;
	if (is_next && (number == assembly->window_end || (flags & LAST))) {
		assembly->acknowledged = number;
		assembly->window_end += flags & LAST ? 0 : WINDOW;
	}
	if (number <= assembly->acknowledged)
		acknowledge(agent, segment, assembly->latest, assembly->window_end);
	if (is_next && (flags & LAST))
		*whole = complete(assembly);
	return SUCCESS;
}

static void abandon(struct shca_mad_agent *agent, const struct shca_mad_message *segment)
{
	struct shca_mad_transfer *transfer =
		find_unfinished_send(agent, segment) ?: find_assembly(agent, segment);

	if (transfer)
		shca_mad_transfer_destroy(transfer);
}

struct shca_mad_message *shca_rmpp_receive(struct shca_mad_agent *agent,
					   struct shca_mad_message *segment)
{
	const struct umad_rmpp_hdr *rmpp = rmpp_in(segment->bytes);
	struct shca_mad_message *whole = NULL;
	enum status status = SUCCESS;

	if (rmpp->rmpp_version != UMAD_RMPP_VERSION)
		status = BAD_VERSION;
	else if (rmpp->rmpp_type == STOP || rmpp->rmpp_type == ABORT)
		abandon(agent, segment);
	else if (rmpp->rmpp_type != DATA && rmpp->rmpp_type != ACK)
		status = BAD_TYPE;
	else if (rmpp->rmpp_status)
		status = BAD_STATUS;
	else if (rmpp->rmpp_type == ACK)
		status = take_ack(agent, segment);
	else
		status = take_data(agent, segment, &whole);
	if (status) {
		abandon(agent, segment);
		refuse(agent, segment, status);
	}
	shca_free(segment);
	return whole;
}
