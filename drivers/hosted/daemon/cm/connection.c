// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The connection protocol, with Linux's choices. For datagram ids, SIDR_REQ and SIDR_REP take the
 * place of REQ and of its answer, and nothing follows.
 *
 *	active				passive
 *	REQ_SENT	-- REQ -->	REQ_RECEIVED
 *	REP_RECEIVED	<-- REP --	REP_SENT
 *	ESTABLISHED	-- RTU -->	ESTABLISHED
 *
 *	either				the other
 *	DREQ_SENT	-- DREQ -->	DREQ_RECEIVED
 *	TIMEWAIT	<-- DREP --	TIMEWAIT
 *
 * REQ, REP and DREQ are repeated until they are answered. An end whose program has yet to answer a
 * REQ or a REP asks for more time with an MRA when it sees the message again.
 */
#include <infiniband/verbs.h>
#include <search.h>

#include "drivers/hosted/daemon/cm/internal.h"

#define MRA_PATIENCE 16
#define MAX_RETRY_COUNT 7
#define MAX_TIMEOUT_CODE 31
#define CHAOS_REPEAT_MS 300

static struct shca_cm *cm_of(const struct shca_cm_id *id)
{
	return id->session->cm;
}

/* The default node has the same GUID on every host, and Linux tells its peers apart by theirs. */
static __be64 guid_of(const struct shca_cm_id *id)
{
	__be64 of_interface = id->adapter->port.gids[0].guid;

	if (!shca_cm_is_remote(&id->path))
		return id->adapter->guid;
	return of_interface != id->adapter->guid ? of_interface : id->path.sgid.guid;
}

/* Linux rounds 4.096 microseconds times two to the power n to 2^(n - 8) ms. */
static u8 timeout_code(u64 ms)
{
	u8 code = 8;

	while (code < MAX_TIMEOUT_CODE && 1ULL << (code - 8) < ms)
		code++;
	return code;
}

static u8 subject_of(const struct shca_cm_id *id)
{
	if (id->state == SHCA_CM_REQ_RECEIVED)
		return SHCA_CM_ABOUT_REQ;
	return id->state == SHCA_CM_REP_RECEIVED ? SHCA_CM_ABOUT_REP : SHCA_CM_ABOUT_OTHER;
}

static struct shca_cm_message compose(const struct shca_cm_id *id, enum shca_cm_message_kind kind)
{
	u64 ms = id->session->response_timeout_ms;

	return (struct shca_cm_message){
		.kind = kind,
		.path = id->path,
		.sender = id->local_id,
		.receiver = id->remote_id,
		.transaction = id->transaction,
		.guid = guid_of(id),
		.receiver_qpn = id->remote.qpn,
		.subject = subject_of(id),
		.timeout = timeout_code(kind == SHCA_CM_MRA ? ms * MRA_PATIENCE : ms),
		.service = shca_sockaddr_service(id->passive ? &id->source : &id->destination,
						 id->port_space),
		.offer = id->local,
	};
}

static void wait_for_answer(struct shca_cm_id *id)
{
	u64 ms = id->session->response_timeout_ms;

	shca_cm_id_set_timer(id, id->peer_is_slow ? ms * MRA_PATIENCE : ms);
}

static u64 round_trip_ms(const struct shca_cm_path *path)
{
	return 1ULL << max_t(int, path->packet_lifetime + 1 - 8, 0);
}

void shca_cm_enter(struct shca_cm_id *id, enum shca_cm_state state)
{
	id->state = state;
	id->retries_left = SHCA_CM_RETRIES;
	id->peer_is_slow = false;
	shca_cm_track(id);
	if (state == SHCA_CM_REQ_SENT || state == SHCA_CM_REP_SENT || state == SHCA_CM_DREQ_SENT)
		wait_for_answer(id);
	else if (state == SHCA_CM_TIMEWAIT)
		shca_cm_id_set_timer(id, round_trip_ms(&id->path));
	else
		evtimer_del(id->timer);
}

static void say(struct shca_cm_id *id, const struct shca_cm_message *message,
		enum shca_cm_state state)
{
	id->sent = *message;
	shca_cm_send(cm_of(id), message);
	shca_cm_enter(id, state);
}

static void say_only(struct shca_cm_id *id, enum shca_cm_message_kind kind,
		     enum shca_cm_state state)
{
	struct shca_cm_message message = compose(id, kind);

	say(id, &message, state);
}

void shca_cm_answer(struct shca_cm *cm, const struct shca_cm_message *message,
		    enum shca_cm_message_kind kind, u32 status)
{
	const struct shca_cm_message answer = {
		.kind = kind,
		.path = shca_cm_reverse_path(&message->path),
		.sender = message->receiver,
		.receiver = message->sender,
		.transaction = message->transaction,
		.subject = message->kind == SHCA_CM_REQ ? SHCA_CM_ABOUT_REQ : SHCA_CM_ABOUT_REP,
		.status = status,
		.service = message->service,
	};

	shca_cm_send(cm, &answer);
}

/* ---- What the program asks for ---- */

static void make_offer(struct shca_cm_id *id, const struct rdma_ucm_conn_param *param,
		       const struct rdma_ucm_ece *ece)
{
	id->local = (struct shca_cm_offer){
		.qpn = param->qp_num & SHCA_QPN_MASK,
		.qkey = id->source.family == AF_IB && param->qkey ? param->qkey : shca_cm_qkey(id),
		.psn = id->local.psn,
		.ece_vendor = ece->vendor_id,
		.ece_options = ece->attr_mod,
		.qp_type = id->qp_type,
		.srq = !!param->srq,
		.flow_control = param->flow_control & 1,
		.responder_resources = param->responder_resources,
		.initiator_depth = param->initiator_depth,
		.retry_count = id->passive ? 0 : min_t(u8, param->retry_count, MAX_RETRY_COUNT),
		.rnr_retry_count = min_t(u8, param->rnr_retry_count, MAX_RETRY_COUNT),
		.ack_delay = SHCA_ACK_DELAY,
	};
}

static bool can_connect(u8 qp_type)
{
	return qp_type == IBV_QPT_RC || qp_type == IBV_QPT_UC || qp_type == IBV_QPT_UD ||
	       qp_type == IBV_QPT_XRC_SEND;
}

static void give_up(struct shca_cm_id *id)
{
	shca_cm_enter(id, SHCA_CM_FINISHED);
	shca_cm_report(id, SHCA_CM_EVENT_UNREACHABLE, -ETIMEDOUT);
}

/* An injected fault may take the peer's place. */
static void send_request(struct shca_cm_id *id, const struct shca_cm_message *request)
{
	if (id->injected == SHCA_CM_EVENT_UNREACHABLE) {
		give_up(id);
	} else if (id->injected == SHCA_CM_EVENT_REJECTED) {
		id->sent = *request;
		shca_cm_enter(id, SHCA_CM_REQ_SENT);
		shca_cm_answer(cm_of(id), request, SHCA_CM_REJ, SHCA_CM_REJ_INVALID_SERVICE_ID);
	} else {
		say(id, request, SHCA_CM_REQ_SENT);
	}
}

int shca_cm_connect(struct shca_cm_id *id, const struct rdma_ucm_conn_param *param,
		    const struct rdma_ucm_ece *ece)
{
	struct shca_cm_message request;
	int err;

	if (id->state != SHCA_CM_ROUTE_RESOLVED)
		return shca_cm_out_of_turn(id, "have resolved its route and no more");
	if (!can_connect(id->qp_type))
		return shca_cm_fail(-EINVAL, "an id for QPs of type %u cannot connect",
				    id->qp_type);
	if (!param->valid)
		return -EINVAL;
	shca_cm_aim(id);
	make_offer(id, param, ece);
	request = compose(id, shca_cm_is_datagram(id) ? SHCA_CM_SIDR_REQ : SHCA_CM_REQ);
	if (shca_cm_header_size(id))
		shca_cm_put_ip_header(&request, &id->source, &id->destination);
	err = shca_cm_put_private(&request, shca_cm_header_size(id), param->private_data,
				  param->private_data_len);
	if (!err)
		err = shca_cm_connection_begin(id);
	if (err)
		return err;
	request.sender = id->local_id;
	request.transaction = id->transaction = id->local_id;
	send_request(id, &request);
	return 0;
}

static int send_reply(struct shca_cm_id *id, const struct rdma_ucm_conn_param *param,
		      const struct rdma_ucm_ece *ece)
{
	bool is_last = shca_cm_is_datagram(id);
	struct shca_cm_message reply;
	int err;

	if (id->state != SHCA_CM_REQ_RECEIVED)
		return shca_cm_out_of_turn(id, "have a request to accept");
	make_offer(id, param, ece);
	reply = compose(id, is_last ? SHCA_CM_SIDR_REP : SHCA_CM_REP);
	err = shca_cm_put_private(&reply, 0, param->private_data, param->private_data_len);
	if (!err)
		say(id, &reply, is_last ? SHCA_CM_FINISHED : SHCA_CM_REP_SENT);
	return err;
}

static bool is_connecting(const struct shca_cm_id *id)
{
	return id->state >= SHCA_CM_REQ_SENT && id->state < SHCA_CM_ESTABLISHED;
}

static bool may_reject(const struct shca_cm_id *id)
{
	return is_connecting(id) && (!shca_cm_is_datagram(id) || id->passive);
}

/* Without parameters, it is the active side that accepts the reply. */
int shca_cm_accept(struct shca_cm_id *id, const struct rdma_ucm_conn_param *param,
		   const struct rdma_ucm_ece *ece)
{
	int err = 0;

	if (param->valid) {
		err = send_reply(id, param, ece);
	} else if (id->state == SHCA_CM_REP_RECEIVED) {
		say_only(id, SHCA_CM_RTU, SHCA_CM_ESTABLISHED);
	} else {
		err = shca_cm_out_of_turn(id, "have had a reply");
	}
	if (err && may_reject(id))
		shca_cm_reject(id, SHCA_CM_REJ_CONSUMER, NULL, 0);
	return err;
}

int shca_cm_reject(struct shca_cm_id *id, u32 reason, const void *data, size_t size)
{
	bool is_datagram = shca_cm_is_datagram(id);
	struct shca_cm_message refusal;

	if (!may_reject(id))
		return shca_cm_out_of_turn(id, "have a request or a reply to reject");
	refusal = compose(id, is_datagram ? SHCA_CM_SIDR_REP : SHCA_CM_REJ);
	if (shca_cm_put_private(&refusal, 0, data, size))
		return -EINVAL;
	refusal.status = is_datagram ? SHCA_CM_SIDR_REJECT : reason;
	say(id, &refusal, SHCA_CM_FINISHED);
	return 0;
}

int shca_cm_establish(struct shca_cm_id *id)
{
	if (id->state == SHCA_CM_ESTABLISHED)
		return shca_cm_fail(-EISCONN, "the id is connected already");
	if (id->state != SHCA_CM_REP_SENT)
		return shca_cm_out_of_turn(id, "have accepted");
	shca_cm_enter(id, SHCA_CM_ESTABLISHED);
	shca_cm_report(id, SHCA_CM_EVENT_ESTABLISHED, 0);
	return 0;
}

int shca_cm_disconnect(struct shca_cm_id *id)
{
	if (id->state == SHCA_CM_ESTABLISHED) {
		id->transaction = 1ULL << 32 | id->local_id;
		say_only(id, SHCA_CM_DREQ, SHCA_CM_DREQ_SENT);
	} else if (id->state == SHCA_CM_DREQ_RECEIVED) {
		say_only(id, SHCA_CM_DREP, SHCA_CM_TIMEWAIT);
	}
	return id->state >= SHCA_CM_REQ_SENT ? 0 : shca_cm_out_of_turn(id, "have begun to connect");
}

/* ---- Communication IDs ---- */

/* Within the fabric a message may have no GRH, and the adapters' numbers say enough. */
static int compare_paths(const struct shca_cm_path *a, const struct shca_cm_path *b)
{
	int order = a->from != b->from ? a->from - b->from : a->to - b->to;

	if (order || !shca_cm_is_remote(a))
		return order;
	return memcmp(&a->dgid, &b->dgid, sizeof(a->dgid)) ?:
		       memcmp(&a->sgid, &b->sgid, sizeof(a->sgid));
}

static int compare_requesters(const void *a, const void *b)
{
	const struct shca_cm_id *first = a, *second = b;

	if (first->remote_id != second->remote_id)
		return first->remote_id < second->remote_id ? -1 : 1;
	return compare_paths(&first->path, &second->path);
}

int shca_cm_connection_begin(struct shca_cm_id *id)
{
	struct shca_cm *cm = cm_of(id);

	if (shca_table_add(&cm->connections, 1, SHCA_TABLE_END, id, &id->local_id))
		return -ENOMEM;
	id->local_id ^= cm->id_mask;
	return !id->passive || tsearch(id, &cm->requesters, compare_requesters) ? 0 : -ENOMEM;
}

void shca_cm_connection_end(struct shca_cm_id *id)
{
	if (is_connecting(id))
		shca_cm_reject(id,
			       id->state == SHCA_CM_REQ_SENT ? SHCA_CM_REJ_TIMEOUT :
							       SHCA_CM_REJ_CONSUMER,
			       NULL, 0);
	else
		shca_cm_disconnect(id);
	shca_cm_enter(id, SHCA_CM_FINISHED);
	if (id->local_id)
		shca_table_remove(&cm_of(id)->connections, id->local_id ^ cm_of(id)->id_mask);
	if (id->passive)
		tdelete(id, &cm_of(id)->requesters, compare_requesters);
}

static struct shca_cm_id *find_receiver(struct shca_cm *cm, const struct shca_node *node,
					const struct shca_cm_message *message)
{
	const struct shca_cm_id key = { .remote_id = message->sender,
					.path = shca_cm_reverse_path(&message->path) };
	struct shca_cm_id *id, **passive;

	if (message->receiver) {
		id = shca_table_find(&cm->connections, message->receiver ^ cm->id_mask);
	} else {
		passive = tfind(&key, &cm->requesters, compare_requesters);
		id = passive ? *passive : NULL;
	}
	if (!id || id->session->node != node || (id->remote_id && id->remote_id != message->sender))
		return NULL;
	if ((shca_cm_is_remote(&key.path) || shca_cm_is_remote(&id->path)) &&
	    compare_paths(&key.path, &id->path))
		return NULL;
	return id;
}

static bool suits(const struct shca_cm_id *id, const struct shca_cm_message *message)
{
	bool is_sidr = message->kind == SHCA_CM_SIDR_REQ || message->kind == SHCA_CM_SIDR_REP;

	if (message->kind == SHCA_CM_DREQ && message->receiver_qpn != id->local.qpn)
		return false;
	return is_sidr == shca_cm_is_datagram(id);
}

/* ---- What the peer says, or fails to ---- */

struct shca_cm_event *shca_cm_report_message(struct shca_cm_id *id, enum shca_cm_event_type type,
					     const struct shca_cm_message *message)
{
	size_t skip = type == SHCA_CM_EVENT_CONNECT_REQUEST ? shca_cm_header_size(id) : 0;
	struct shca_cm_event *event = shca_cm_report(id, type, (int)message->status);
	size_t size = shca_cm_private_size(message->kind) - skip;
	const struct shca_cm_offer *offer = &message->offer;
	struct rdma_ucm_conn_param *conn;
	struct rdma_ucm_ud_param *ud;

	if (!event)
		return NULL;
	conn = &event->resp.param.conn;
	ud = &event->resp.param.ud;
	if (shca_cm_is_datagram(id)) {
		memcpy(ud->private_data, message->private_data + skip, size);
		ud->private_data_len = size;
		if (type == SHCA_CM_EVENT_ESTABLISHED) {
			ud->qp_num = offer->qpn;
			ud->qkey = offer->qkey;
			shca_cm_path_to_ah(id, &id->path, &ud->ah_attr);
		}
		return event;
	}
	if (type != SHCA_CM_EVENT_REJECTED) {
		*conn = (struct rdma_ucm_conn_param){
			.qp_num = offer->qpn,
			.srq = offer->srq,
			.responder_resources = offer->initiator_depth,
			.initiator_depth = offer->responder_resources,
			.flow_control = offer->flow_control,
			.retry_count = offer->retry_count,
			.rnr_retry_count = offer->rnr_retry_count,
		};
		event->resp.ece = (struct rdma_ucm_ece){ offer->ece_vendor, offer->ece_options };
	}
	memcpy(conn->private_data, message->private_data + skip, size);
	conn->private_data_len = size;
	return event;
}

static void ask_for_time(struct shca_cm_id *id)
{
	const struct shca_cm_message mra = compose(id, SHCA_CM_MRA);

	shca_cm_send(cm_of(id), &mra);
}

/* Only a final answer is repeated. A REP that has been given up would connect to nobody. */
static void receive_repeated_request(struct shca_cm_id *id, const struct shca_cm_message *request)
{
	if (id->state == SHCA_CM_REQ_RECEIVED && !shca_cm_is_datagram(id))
		ask_for_time(id);
	else if (id->state == SHCA_CM_TIMEWAIT)
		shca_cm_answer(cm_of(id), request, SHCA_CM_REJ, SHCA_CM_REJ_STALE_CONNECTION);
	else if (id->sent.kind == SHCA_CM_REJ || id->sent.kind == SHCA_CM_SIDR_REP)
		shca_cm_send(cm_of(id), &id->sent);
}

static void receive_mra(struct shca_cm_id *id)
{
	if (id->peer_is_slow || (id->state != SHCA_CM_REQ_SENT && id->state != SHCA_CM_REP_SENT))
		return;
	id->peer_is_slow = true;
	wait_for_answer(id);
}

/*
 * Programs such as perftest say that they are ready just before they listen. Chaos lets the client
 * get ahead of that, so it also loses the first answer that nobody listens.
 */
static bool is_lost_in_chaos(const struct shca_cm_id *id, const struct shca_cm_message *refusal)
{
	return id->session->caller->scenario.has_chaos && !id->injected &&
	       id->state == SHCA_CM_REQ_SENT && id->retries_left == SHCA_CM_RETRIES &&
	       refusal->status == SHCA_CM_REJ_INVALID_SERVICE_ID;
}

static void receive_rej(struct shca_cm_id *id, const struct shca_cm_message *refusal)
{
	if (is_lost_in_chaos(id, refusal)) {
		shca_cm_id_set_timer(id, CHAOS_REPEAT_MS);
		return;
	}
	if (id->state > SHCA_CM_DREQ_SENT)
		return;
	shca_cm_enter(id, SHCA_CM_FINISHED);
	shca_cm_report_message(id, SHCA_CM_EVENT_REJECTED, refusal);
}

static void offer_reply(struct shca_cm_id *id, const struct shca_cm_message *reply)
{
	if (!id->injected) {
		shca_cm_report_message(id, SHCA_CM_EVENT_CONNECT_RESPONSE, reply);
		return;
	}
	shca_cm_reject(id, SHCA_CM_REJ_CONSUMER, NULL, 0);
	shca_cm_report(id, SHCA_CM_EVENT_CONNECT_ERROR, -EINVAL);
}

static void receive_rep(struct shca_cm_id *id, const struct shca_cm_message *reply)
{
	if (id->state == SHCA_CM_REQ_SENT) {
		if (shca_cm_end_stale(cm_of(id), reply))
			return;
		id->remote_id = reply->sender;
		id->remote = reply->offer;
		id->local.responder_resources = reply->offer.initiator_depth;
		id->local.initiator_depth = reply->offer.responder_resources;
		shca_cm_enter(id, SHCA_CM_REP_RECEIVED);
		offer_reply(id, reply);
	} else if (id->state == SHCA_CM_REP_RECEIVED) {
		ask_for_time(id);
	} else if (id->state == SHCA_CM_ESTABLISHED) {
		shca_cm_answer(cm_of(id), reply, SHCA_CM_RTU, 0);
	}
}

static void receive_sidr_rep(struct shca_cm_id *id, const struct shca_cm_message *reply)
{
	if (id->state != SHCA_CM_REQ_SENT)
		return;
	shca_cm_enter(id, SHCA_CM_FINISHED);
	if (!reply->status)
		id->local.qkey = reply->offer.qkey;
	shca_cm_report_message(
		id, reply->status ? SHCA_CM_EVENT_UNREACHABLE : SHCA_CM_EVENT_ESTABLISHED, reply);
}

static void become_disconnected(struct shca_cm_id *id, enum shca_cm_state state, int status)
{
	shca_cm_enter(id, state);
	shca_cm_report(id, SHCA_CM_EVENT_DISCONNECTED, status);
}

/* The DREP waits until the program disconnects too, or destroys its id. */
static void receive_dreq(struct shca_cm_id *id, const struct shca_cm_message *request)
{
	if (id->state == SHCA_CM_REP_SENT || id->state == SHCA_CM_ESTABLISHED ||
	    id->state == SHCA_CM_DREQ_SENT) {
		id->transaction = request->transaction;
		become_disconnected(id, SHCA_CM_DREQ_RECEIVED, 0);
	} else if (id->state >= SHCA_CM_TIMEWAIT) {
		shca_cm_answer(cm_of(id), request, SHCA_CM_DREP, 0);
	}
}

static void receive_drep(struct shca_cm_id *id)
{
	if (id->state == SHCA_CM_DREQ_SENT)
		become_disconnected(id, SHCA_CM_TIMEWAIT, 0);
	else if (id->state == SHCA_CM_DREQ_RECEIVED)
		shca_cm_enter(id, SHCA_CM_TIMEWAIT);
}

void shca_cm_receive(struct shca_cm *cm, struct shca_node *node,
		     const struct shca_cm_message *message)
{
	struct shca_cm_id *id = find_receiver(cm, node, message);

	if (!id && shca_cm_is_request(message)) {
		shca_cm_receive_request(cm, node, message);
		return;
	}
	if (!id || !suits(id, message)) {
		shca_cm_count(cm, &message->path, SHCA_CM_UNEXPECTED);
		if (!id && message->kind == SHCA_CM_DREQ)
			shca_cm_answer(cm, message, SHCA_CM_DREP, 0);
		return;
	}
	switch (message->kind) {
	case SHCA_CM_REQ:
	case SHCA_CM_SIDR_REQ:
		receive_repeated_request(id, message);
		break;
	case SHCA_CM_MRA:
		receive_mra(id);
		break;
	case SHCA_CM_REJ:
		receive_rej(id, message);
		break;
	case SHCA_CM_REP:
		receive_rep(id, message);
		break;
	case SHCA_CM_RTU:
		shca_cm_establish(id);
		break;
	case SHCA_CM_DREQ:
		receive_dreq(id, message);
		break;
	case SHCA_CM_DREP:
		receive_drep(id);
		break;
	case SHCA_CM_SIDR_REP:
		receive_sidr_rep(id, message);
		break;
	}
}

void shca_cm_connection_expired(struct shca_cm_id *id)
{
	if (id->state == SHCA_CM_TIMEWAIT) {
		shca_cm_enter(id, SHCA_CM_FINISHED);
		shca_cm_report(id, SHCA_CM_EVENT_TIMEWAIT_EXIT, 0);
	} else if (id->retries_left) {
		id->retries_left--;
		shca_cm_count(cm_of(id), &id->path, SHCA_CM_REPEATED);
		id->why_dropped = shca_cm_send(cm_of(id), &id->sent);
		wait_for_answer(id);
	} else if (id->state == SHCA_CM_DREQ_SENT) {
		become_disconnected(id, SHCA_CM_TIMEWAIT, -ETIMEDOUT);
	} else {
		give_up(id);
	}
}
