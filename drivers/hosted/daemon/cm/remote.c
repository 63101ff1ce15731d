// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Peers on other hosts. Anyone can send what they send, so what that makes us keep is bounded. */
#include <search.h>

#include "drivers/hosted/daemon/cm/internal.h"

void shca_cm_count(struct shca_cm *cm, const struct shca_cm_path *path,
		   enum shca_cm_counter counter)
{
	struct shca_adapter *own = shca_cm_adapter(cm, path->from ? path->from : path->to);

	if (own && shca_cm_is_remote(path))
		shca_hca_of(own)->roce_if.cm_counters[counter]++;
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
