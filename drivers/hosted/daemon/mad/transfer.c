// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "drivers/hosted/daemon/mad/transfer.h"

#include <event2/buffer.h>

#include "drivers/common/core/backend.h"
#include "drivers/common/fabric/switch.h"

/* Baseboard management answers with Send, and says so in the modifier. */
#define BASEBOARD_RESPONSE 1

struct shca_mad_message *shca_mad_message_create(size_t length)
{
	struct shca_mad_message *message =
		shca_zalloc(sizeof(*message) + max_t(size_t, length, SHCA_MAD_SIZE));

	if (message)
		message->length = length;
	return message;
}

bool shca_mad_is_response(const struct shca_mad_message *message)
{
	const struct shca_mad_header *header = shca_mad_header_of(message);

	return (header->method & SHCA_MAD_RESPONSE) || header->method == SHCA_MAD_TRAP_REPRESS ||
	       (header->class == UMAD_CLASS_BM &&
		(be32_to_cpu(header->modifier) & BASEBOARD_RESPONSE));
}

bool shca_class_has_oui(u8 class)
{
	return class >= UMAD_CLASS_VENDOR_RANGE2_START && class <= UMAD_CLASS_VENDOR_RANGE2_END;
}

bool shca_mad_transfer_hold(struct shca_mad_transfer *transfer, size_t size)
{
	if (transfer->agent->held + size > SHCA_MAD_MAX_HELD)
		return false;
	transfer->agent->held += size;
	transfer->held += size;
	return true;
}

struct shca_mad_transfer *shca_mad_transfer_create(struct shca_mad_agent *agent,
						   struct list_head *list,
						   struct shca_mad_message *message,
						   event_callback_fn on_timeout)
{
	struct shca_mad_transfer *transfer =
		agent->transfers < SHCA_MAD_MAX_TRANSFERS ? shca_zalloc(sizeof(*transfer)) : NULL;

	if (!transfer)
		return NULL;
	transfer->agent = agent;
	agent->transfers++;
	list_add_tail(&transfer->in_agent, list);
	transfer->timer = evtimer_new(agent->hca->node->daemon->base, on_timeout, transfer);
	if (!transfer->timer || !shca_mad_transfer_hold(transfer, message->length)) {
		shca_mad_transfer_destroy(transfer);
		return NULL;
	}
	transfer->message = message;
	return transfer;
}

void shca_mad_transfer_destroy(struct shca_mad_transfer *transfer)
{
	transfer->agent->transfers--;
	transfer->agent->held -= transfer->held;
	list_del_init(&transfer->in_agent);
	if (transfer->timer)
		event_free(transfer->timer);
	if (transfer->assembled)
		evbuffer_free(transfer->assembled);
	shca_free(transfer->message);
	shca_free(transfer);
}

void shca_mad_transfer_wait(struct shca_mad_transfer *transfer, u32 ms)
{
	shca_event_add_at(transfer->timer, shca_backend_now() + ms * SHCA_MILLISECOND);
}

int shca_mad_post(const struct shca_mad_agent *agent, const struct shca_mad_address *to,
		  const void *mad)
{
	return shca_mad_send(agent->hca->adapter, agent->registration.qpn, to, mad, SHCA_MAD_SIZE);
}

static bool is_same_transaction(const struct shca_mad_message *a, const struct shca_mad_message *b)
{
	return shca_mad_header_of(a)->tid == shca_mad_header_of(b)->tid &&
	       shca_mad_header_of(a)->class == shca_mad_header_of(b)->class;
}

static bool is_same_port(const struct shca_av *a, const struct shca_av *b)
{
	return !a->global == !b->global &&
	       (a->global ? !memcmp(&a->dgid, &b->dgid, sizeof(a->dgid)) : a->dlid == b->dlid);
}

bool shca_mad_is_under_way(const struct shca_mad_agent *agent,
			   const struct shca_mad_message *message)
{
	const struct shca_mad_transfer *send;

	list_for_each_entry(send, &agent->sends, in_agent)
		if (is_same_transaction(send->message, message) &&
		    shca_mad_is_response(send->message) == shca_mad_is_response(message) &&
		    (!shca_mad_is_response(message) ||
		     is_same_port(&send->message->peer.av, &message->peer.av)))
			return true;
	return false;
}

/* A response may come from any port, as long as it comes to the address that asked. */
static bool comes_back(const struct shca_port *port, const struct shca_mad_message *sent,
		       const struct shca_mad_message *answer)
{
	const struct shca_av *out = &sent->peer.av, *back = &answer->peer.av;

	if (shca_mad_is_response(sent) == shca_mad_is_response(answer))
		return false;
	if (shca_mad_header_of(answer)->class == SHCA_CLASS_DIRECTED)
		return true;
	if (shca_mad_is_response(sent))
		return is_same_port(out, back);
	return !out->global == !back->global &&
	       (out->global ? out->gid_index == back->gid_index :
			      !shca_port_path_bits(port, out->path_bits ^ back->path_bits));
}

struct shca_mad_transfer *shca_mad_find_send(const struct shca_mad_agent *agent,
					     const struct shca_mad_message *answer)
{
	struct shca_mad_transfer *send;

	list_for_each_entry(send, &agent->sends, in_agent)
		if (is_same_transaction(send->message, answer) &&
		    comes_back(&agent->hca->adapter->port, send->message, answer))
			return send;
	return NULL;
}
