// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause

#include "drivers/common/fabric/switch.h"
#include "drivers/hosted/daemon/mad/transfer.h"

#define CLASS_VERSION_END 0x83
#define HI_TID_END (1U << 24)

struct shca_mads {
	struct shca_daemon *daemon;
	/* By hi_tid. */
	struct shca_table agents;
	/* Messages, each marked with its agent's hi_tid. */
	struct list_head arrivals;
	struct event *has_arrivals;
};

static struct shca_mads *mads_of(const struct shca_hca *hca)
{
	return hca->node->daemon->mads;
}

/* ---- Registration ---- */

static bool is_sound(const struct shca_mad_registration *wanted)
{
	const struct shca_mad_header header = { .class = wanted->class };

	if (wanted->qpn >= SHCA_MANAGEMENT_QPS || wanted->rmpp_version > 1)
		return false;
	if (!wanted->class)
		return !wanted->does_own_rmpp;
	if (shca_class_has_oui(wanted->class) &&
	    !(wanted->oui[0] | wanted->oui[1] | wanted->oui[2]))
		return false;
	return wanted->class_version < CLASS_VERSION_END &&
	       (wanted->class <= UMAD_CLASS_VENDOR_RANGE2_END ||
		wanted->class == SHCA_CLASS_DIRECTED) &&
	       (!wanted->rmpp_version || shca_rmpp_headers_size(wanted->class)) &&
	       shca_mad_is_smp(&header) == !wanted->qpn;
}

/* The agent that takes any of these requests, or NULL. */
static struct shca_mad_agent *find_taker(const struct shca_hca *hca,
					 const struct shca_mad_registration *requests)
{
	struct shca_mad_agent *agent;

	if (!requests->class)
		return NULL;
	list_for_each_entry(agent, &hca->agents, in_hca) {
		const struct shca_mad_registration *own = &agent->registration;

		if (own->class == requests->class &&
		    own->class_version == requests->class_version &&
		    ((own->methods[0] & requests->methods[0]) ||
		     (own->methods[1] & requests->methods[1])) &&
		    (!shca_class_has_oui(own->class) ||
		     !memcmp(own->oui, requests->oui, sizeof(own->oui))))
			return agent;
	}
	return NULL;
}

int shca_mad_agent_register(struct shca_mad_agent *agent)
{
	if (!is_sound(&agent->registration) || find_taker(agent->hca, &agent->registration))
		return -EINVAL;
	if (shca_table_add(&mads_of(agent->hca)->agents, 1, HI_TID_END, agent, &agent->hi_tid))
		return -ENOMEM;
	INIT_LIST_HEAD(&agent->sends);
	INIT_LIST_HEAD(&agent->assemblies);
	list_add_tail(&agent->in_hca, &agent->hca->agents);
	return 0;
}

void shca_mad_agent_unregister(struct shca_mad_agent *agent)
{
	struct shca_mad_transfer *transfer, *later;

	list_for_each_entry_safe(transfer, later, &agent->sends, in_agent)
		shca_mad_transfer_destroy(transfer);
	list_for_each_entry_safe(transfer, later, &agent->assemblies, in_agent)
		shca_mad_transfer_destroy(transfer);
	shca_table_remove(&mads_of(agent->hca)->agents, agent->hi_tid);
	list_del_init(&agent->in_hca);
}

static bool takes_whole_messages(const struct shca_mad_agent *agent)
{
	return agent->registration.rmpp_version && !agent->registration.does_own_rmpp;
}

/* ---- Sending ---- */

static int send_single(struct shca_mad_transfer *send)
{
	shca_mad_transfer_wait(send, send->message->timeout_ms);
	return shca_mad_post(send->agent, &send->message->peer, send->message->bytes);
}

static void on_silence(evutil_socket_t fd, short what, void *argument)
{
	struct shca_mad_transfer *send = argument;
	struct shca_mad_agent *agent = send->agent;
	struct shca_daemon *daemon = agent->hca->node->daemon;
	struct shca_mad_message *notice;

	if (!send->retries_left-- ||
	    (send->segments ? shca_rmpp_resend(send) : send_single(send))) {
		notice = shca_mad_message_create(0);
		if (notice) {
			memcpy(notice, send->message, sizeof(*notice) + SHCA_MAD_SIZE);
			notice->length = sizeof(struct shca_mad_header);
			notice->timed_out = true;
		}
		shca_mad_transfer_destroy(send);
		if (notice)
			agent->receive(agent, notice);
	}
	shca_daemon_run(daemon);
}

static bool needs_segments(const struct shca_mad_agent *agent,
			   const struct shca_mad_message *message)
{
	return takes_whole_messages(agent) && shca_rmpp_is_active(message);
}

static bool may_send(const struct shca_mad_agent *agent, const struct shca_mad_message *message)
{
	size_t headers = shca_rmpp_headers_size(shca_mad_header_of(message)->class);

	if (message->length < headers || (agent->registration.rmpp_version && !headers))
		return false;
	if (needs_segments(agent, message))
		return !shca_mad_is_under_way(agent, message);
	/* The segments of one transaction have the same ID. */
	return message->length <= SHCA_MAD_SIZE &&
	       (shca_rmpp_is_active(message) || !shca_mad_is_under_way(agent, message));
}

int shca_mad_agent_send(struct shca_mad_agent *agent, struct shca_mad_message *message)
{
	struct shca_mad_header *header = shca_mad_header_of(message);
	bool segmented = needs_segments(agent, message);
	struct shca_mad_transfer *send = NULL;
	int err = -ENOMEM;

	if (!shca_mad_is_response(message))
		header->tid = cpu_to_be64((u64)agent->hi_tid << 32 | (u32)be64_to_cpu(header->tid));
	if (!may_send(agent, message))
		err = -EINVAL;
	else if (!segmented && !message->timeout_ms)
		err = shca_mad_post(agent, &message->peer, message->bytes);
	else
		send = shca_mad_transfer_create(agent, &agent->sends, message, on_silence);
	if (!send) {
		shca_free(message);
		return err;
	}
	send->retries_left = message->retries;
	err = segmented ? shca_rmpp_start(send) : send_single(send);
	if (err)
		shca_mad_transfer_destroy(send);
	return err;
}

/* ---- Receiving ---- */

void shca_mad_drop(struct shca_mad_agent *agent, struct shca_mad_message *message)
{
	agent->hca->adapter->fabric->sw->dropped_mads++;
	shca_free(message);
}

static void deliver(struct shca_mad_agent *agent, struct shca_mad_message *message)
{
	bool is_bare_segment = !takes_whole_messages(agent) && shca_rmpp_is_active(message);
	struct shca_mad_transfer *request;

	if (needs_segments(agent, message))
		message = shca_rmpp_receive(agent, message);
	if (!message)
		return;
	if (shca_mad_is_response(message)) {
		request = shca_mad_find_send(agent, message);
		if (request) {
			shca_mad_transfer_destroy(request);
		} else if (!is_bare_segment) {
			shca_mad_drop(agent, message);
			return;
		}
	}
	agent->receive(agent, message);
}

/* More may arrive meanwhile. */
static void on_arrivals(evutil_socket_t fd, short what, void *argument)
{
	struct shca_mads *mads = argument;

	while (!list_empty(&mads->arrivals)) {
		struct shca_mad_message *message =
			list_first_entry(&mads->arrivals, struct shca_mad_message, link);
		struct shca_mad_agent *agent = shca_table_find(&mads->agents, message->mark);

		list_del_init(&message->link);
		if (agent)
			deliver(agent, message);
		else
			shca_free(message);
	}
	shca_daemon_run(mads->daemon);
}

static struct shca_mad_agent *find_addressee(const struct shca_hca *hca,
					     const struct shca_mad_message *message)
{
	const struct shca_mad_header *header = shca_mad_header_of(message);
	struct shca_mad_registration request = { .class = header->class,
						 .class_version = header->class_version };
	struct shca_mad_agent *agent;

	if (shca_mad_is_response(message)) {
		agent = shca_table_find(&mads_of(hca)->agents, be64_to_cpu(header->tid) >> 32);
		return agent && agent->hca == hca ? agent : NULL;
	}
	request.methods[header->method / 64] = 1ULL << header->method % 64;
	memcpy(request.oui, message->bytes + offsetof(struct umad_vendor_packet, oui),
	       sizeof(request.oui));
	return find_taker(hca, &request);
}

bool shca_mads_receive(struct shca_adapter *adapter, u32 qpn, const struct shca_mad_address *from,
		       const void *mad, u32 length)
{
	struct shca_mad_message *message = shca_mad_message_create(SHCA_MAD_SIZE);
	const struct shca_hca *hca = shca_hca_of(adapter);
	const struct shca_mad_agent *agent;

	if (!message)
		return false;
	memcpy(message->bytes, mad, min_t(u32, length, SHCA_MAD_SIZE));
	agent = find_addressee(hca, message);
	if (!agent) {
		shca_free(message);
		return false;
	}
	message->peer = *from;
	message->mark = agent->hi_tid;
	list_add_tail(&message->link, &mads_of(hca)->arrivals);
	event_active(mads_of(hca)->has_arrivals, 0, 0);
	return true;
}

struct shca_mads *shca_mads_create(struct shca_daemon *daemon)
{
	struct shca_mads *mads = shca_zalloc(sizeof(*mads));

	if (!mads)
		return NULL;
	mads->daemon = daemon;
	INIT_LIST_HEAD(&mads->arrivals);
	mads->has_arrivals = event_new(daemon->base, -1, 0, on_arrivals, mads);
	if (mads->has_arrivals)
		return mads;
	shca_free(mads);
	return NULL;
}

void shca_mads_destroy(struct shca_mads *mads)
{
	struct shca_mad_message *message, *later;

	list_for_each_entry_safe(message, later, &mads->arrivals, link)
		shca_free(message);
	event_free(mads->has_arrivals);
	shca_free(mads);
}
