// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Peers on other hosts. Anyone can send what they send, so each datagram is checked, and what a
 * stranger can make the daemon keep is bounded.
 */
#include <search.h>

#include "drivers/common/fabric/partition.h"
#include "drivers/hosted/daemon/cm/internal.h"
#include "drivers/hosted/daemon/cm/message.h"
#include "drivers/hosted/daemon/roce/endpoint.h"

_Static_assert(SHCA_CM_MAD_SIZE == SHCA_MANAGEMENT_DATAGRAM_SIZE, "a message is one datagram");

void shca_cm_count(struct shca_cm *cm, const struct shca_cm_path *path,
		   enum shca_cm_counter counter)
{
	struct shca_adapter *own = shca_cm_adapter(cm, path->from ? path->from : path->to);

	if (own && shca_cm_is_remote(path))
		shca_hca_of(own)->roce_if.cm_counters[counter]++;
}

void shca_cm_send_remote(struct shca_cm *cm, struct shca_adapter *from,
			 const struct shca_cm_message *message)
{
	const struct shca_cm_path *path = &message->path;
	u8 mad[SHCA_CM_MAD_SIZE];
	const struct shca_roce_datagram datagram = {
		.local = path->sgid,
		.remote = path->dgid,
		.traffic_class = path->traffic_class,
		.flow_label = path->flow_label,
		.data = mad,
	};

	shca_cm_encode(message, mad);
	if (!shca_roce_send(from, &datagram))
		shca_cm_count(cm, path, SHCA_CM_SENT);
}

/* A REQ's path must be the one that it came by, or it could aim the QP's traffic at a third host.
 */
static bool complete_path(struct shca_cm_message *message, const struct shca_adapter *adapter,
			  const struct shca_roce_datagram *datagram)
{
	struct shca_cm_path *path = &message->path;

	if (shca_cm_is_request(message) && !shca_pkeys_match(path->pkey, adapter->port.pkeys[0]))
		return false;
	if (message->kind != SHCA_CM_REQ)
		*path = (struct shca_cm_path){
			.sgid = datagram->remote,
			.dgid = datagram->local,
			.mtu = adapter->port.mtu,
			.traffic_class = datagram->traffic_class,
		};
	path->pkey = adapter->port.pkeys[0];
	path->to = adapter->number;
	if (path->hop_limit <= 1)
		path->hop_limit = SHCA_CM_ROCE_HOP_LIMIT;
	return shca_gid_equal(&path->sgid, &datagram->remote) &&
	       shca_gid_equal(&path->dgid, &datagram->local);
}

bool shca_cm_take_datagram(struct shca_adapter *adapter, const struct shca_roce_datagram *datagram)
{
	struct shca_hca *hca = shca_hca_of(adapter);
	struct shca_cm *cm = hca->node->daemon->cm;
	struct shca_cm_message message;

	if (!shca_cm_decode(datagram->data, &message) ||
	    !complete_path(&message, adapter, datagram)) {
		hca->roce_if.cm_counters[SHCA_CM_MALFORMED]++;
		return false;
	}
	shca_cm_count(cm, &message.path, SHCA_CM_RECEIVED);
	shca_cm_receive(cm, hca->node, &message);
	return true;
}

/* ---- Half-open connections ---- */

bool shca_cm_has_room_for(struct shca_cm *cm, const struct shca_cm_message *request)
{
	unsigned int all = 0, from_source = 0;
	const struct shca_cm_id *id;

	if (!shca_cm_is_remote(&request->path))
		return true;
	list_for_each_entry(id, &cm->half_open, in_half_open) {
		all++;
		from_source += shca_gid_equal(&id->path.dgid, &request->path.sgid);
	}
	return all < SHCA_CM_MAX_HALF_OPEN && from_source < SHCA_CM_MAX_HALF_OPEN_BY_SOURCE;
}

/* ---- Stale connections ---- */

static int compare_peer_qps(const void *a, const void *b)
{
	const struct shca_cm_id *first = a, *second = b;

	if (first->remote.qpn != second->remote.qpn)
		return first->remote.qpn < second->remote.qpn ? -1 : 1;
	return memcmp(&first->path.dgid, &second->path.dgid, sizeof(first->path.dgid));
}

bool shca_cm_end_stale(struct shca_cm *cm, const struct shca_cm_message *message)
{
	const struct shca_cm_id key = { .remote.qpn = message->offer.qpn,
					.path.dgid = message->path.sgid };
	struct shca_cm_id **old;

	if (!shca_cm_is_remote(&message->path) || message->kind == SHCA_CM_SIDR_REQ)
		return false;
	old = tfind(&key, &cm->peer_qps, compare_peer_qps);
	if (!old)
		return false;
	shca_cm_count(cm, &message->path, SHCA_CM_STALE);
	shca_cm_answer(cm, message, SHCA_CM_REJ, SHCA_CM_REJ_STALE_CONNECTION);
	shca_cm_disconnect(*old);
	return true;
}

/* Without memory, a stale connection only goes unnoticed. */
void shca_cm_track(struct shca_cm_id *id)
{
	struct shca_cm *cm = id->session->cm;
	bool has_peer_qp = !shca_cm_is_datagram(id) && id->state > SHCA_CM_REQ_SENT &&
			   id->state <= SHCA_CM_ESTABLISHED;

	if (!shca_cm_is_remote(&id->path))
		return;
	list_del_init(&id->in_half_open);
	if (id->state == SHCA_CM_REQ_RECEIVED || id->state == SHCA_CM_REP_SENT)
		list_add_tail(&id->in_half_open, &cm->half_open);

	if (has_peer_qp && !id->in_peer_qps) {
		struct shca_cm_id **entry = tsearch(id, &cm->peer_qps, compare_peer_qps);

		id->in_peer_qps = entry && *entry == id;
	} else if (!has_peer_qp && id->in_peer_qps) {
		tdelete(id, &cm->peer_qps, compare_peer_qps);
		id->in_peer_qps = false;
	}
}
