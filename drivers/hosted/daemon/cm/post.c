// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Messages travel as MADs from QP 1 to QP 1, on the fabric and to other hosts alike. */
#include "drivers/common/fabric/route.h"
#include "drivers/common/management/mad.h"
#include "drivers/hosted/daemon/cm/internal.h"

struct received_message {
	struct list_head in_cm;
	struct shca_cm_message message;
};

/* Any loss is one that the protocol allows for. */
const char *shca_cm_send(struct shca_cm *cm, const struct shca_cm_message *message)
{
	const struct shca_cm_path *path = &message->path;
	struct shca_adapter *from = shca_cm_adapter(cm, path->from);
	struct shca_mad_address to = { .qpn = SHCA_QPT_GSI,
				       .qkey = SHCA_GSI_QKEY,
				       .adapter = path->to };
	struct shca_cause cause = {};
	union shca_mad mad;

	if (!from)
		return NULL;
	to.av = shca_cm_path_to_av(&from->port, path);
	/* Towards another host, 0 leaves it to the route. */
	to.av.hop_limit = path->to ? path->hop_limit : 0;
	to.pkey_index = shca_port_match_pkey(&from->port, path->pkey | SHCA_PKEY_FULL_MEMBER);
	shca_cm_encode(message, (u8 *)&mad);
	shca_mad_transmit(&from->endpoints[SHCA_QPT_GSI], &to, &mad, sizeof(mad), &cause);
	shca_cm_count(cm, path, SHCA_CM_SENT);
	return cause.text;
}

/* Without a GRH, the GIDs are the first of each port. */
static struct shca_cm_path path_taken(const struct shca_cm *cm, const struct shca_port *port,
				      const struct shca_mad_address *from)
{
	const struct shca_adapter *source = shca_cm_adapter(cm, from->adapter);
	const struct shca_av *av = &from->av;

	return (struct shca_cm_path){
		.sgid = av->global || !source ? av->dgid : source->port.gids[0],
		.dgid = port->gids[av->global ? av->gid_index : 0],
		.pkey = port->pkeys[from->pkey_index],
		.sl = av->sl,
		.mtu = port->mtu,
		.traffic_class = av->traffic_class,
	};
}

/* A REQ's path must be the one that it came by, or it could aim the QP's traffic at a third host.
 */
static bool complete_path(const struct shca_cm *cm, struct shca_cm_message *message,
			  const struct shca_adapter *adapter, const struct shca_mad_address *from)
{
	const struct shca_port *port = &adapter->port;
	const struct shca_cm_path taken = path_taken(cm, port, from);
	struct shca_cm_path *path = &message->path;

	if (shca_cm_is_request(message) && !shca_pkeys_name_one_partition(path->pkey, taken.pkey))
		return false;
	if (message->kind != SHCA_CM_REQ)
		*path = taken;
	path->pkey = taken.pkey;
	path->from = from->adapter;
	path->to = adapter->number;
	if (!port->ethernet) {
		path->slid = from->av.dlid;
		path->dlid = shca_port_source_lid(port, from->av.path_bits);
		return from->adapter;
	}
	if (path->hop_limit <= 1)
		path->hop_limit = SHCA_CM_ROCE_HOP_LIMIT;
	return shca_gid_equal(&path->sgid, &taken.sgid) && shca_gid_equal(&path->dgid, &taken.dgid);
}

bool shca_cm_take_mad(struct shca_adapter *adapter, const struct shca_mad_address *from,
		      const void *mad)
{
	struct shca_hca *hca = shca_hca_of(adapter);
	struct shca_cm *cm = hca->node->daemon->cm;
	struct received_message *received;
	struct shca_cm_message message;

	if (from->qpn != SHCA_QPT_GSI || !shca_cm_decode(mad, &message) ||
	    !complete_path(cm, &message, adapter, from)) {
		hca->roce_if.cm_counters[SHCA_CM_MALFORMED] +=
			adapter->port.ethernet && !from->adapter;
		return false;
	}
	shca_cm_count(cm, &message.path, SHCA_CM_RECEIVED);
	received = shca_zalloc(sizeof(*received));
	if (received) {
		received->message = message;
		list_add_tail(&received->in_cm, &cm->received);
		event_active(cm->on_received, 0, 0);
	}
	return true;
}

/* Answers join the list meanwhile. */
void shca_cm_deliver(struct shca_cm *cm)
{
	while (!list_empty(&cm->received)) {
		struct received_message *first =
			list_first_entry(&cm->received, struct received_message, in_cm);
		struct shca_adapter *to = shca_cm_adapter(cm, first->message.path.to);

		list_del_init(&first->in_cm);
		if (to)
			shca_cm_receive(cm, shca_hca_of(to)->node, &first->message);
		shca_free(first);
	}
	shca_daemon_run(cm->daemon);
}

static void on_received(evutil_socket_t fd, short what, void *cm)
{
	shca_cm_deliver(cm);
}

int shca_cm_post_init(struct shca_cm *cm)
{
	INIT_LIST_HEAD(&cm->received);
	cm->on_received = evtimer_new(cm->base, on_received, cm);
	return cm->on_received ? 0 : -ENOMEM;
}

void shca_cm_post_uninit(struct shca_cm *cm)
{
	struct received_message *received, *later;

	list_for_each_entry_safe(received, later, &cm->received, in_cm)
		shca_free(received);
	event_free(cm->on_received);
}
