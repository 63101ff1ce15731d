// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Shows captures each message within the fabric, as the packet that would carry it. */
#include "drivers/common/core/backend.h"
#include "drivers/common/fabric/cable.h"
#include "drivers/common/management/mad.h"
#include "drivers/hosted/daemon/cm/internal.h"
#include "drivers/hosted/daemon/cm/message.h"

static enum shca_network network_of(const struct shca_port *port, const struct shca_cm_path *path)
{
	if (!port->ethernet)
		return SHCA_NETWORK_GRH;
	return shca_gid_is_ipv4(&path->dgid) ? SHCA_NETWORK_IPV4 : SHCA_NETWORK_IPV6;
}

static void describe(struct shca_burst *burst, const struct shca_adapter *from,
		     const struct shca_cm_path *path)
{
	const struct shca_port *port = &from->port;

	burst->start = burst->end = shca_backend_now();
	burst->from = path->from;
	burst->to = path->to;
	burst->ethernet = port->ethernet;
	burst->service = SHCA_SERVICE_UD;

	burst->pkey = path->pkey;
	burst->dest_qpn = SHCA_QPT_GSI;
	burst->av = (struct shca_av){
		.dgid = path->dgid,
		.dlid = path->dlid,
		.global = port->ethernet || path->hop_limit > 1,
		.flow_label = path->flow_label,
		.hop_limit = path->hop_limit,
		.traffic_class = path->traffic_class,
	};
	burst->path = (struct shca_path){
		.sgid = path->sgid,
		.slid = path->slid,
		.sl = path->sl,
		.network = network_of(port, path),
	};

	burst->chunk = (struct shca_chunk){
		.opcode = SHCA_OP_SEND,
		.first = true,
		.last = true,
		.psns = 1,
		.length = SHCA_CM_MAD_SIZE,
		.message_length = SHCA_CM_MAD_SIZE,
		.key = SHCA_GSI_QKEY,
		.src_qpn = SHCA_QPT_GSI,
	};
}

void shca_cm_capture(struct shca_adapter *from, const struct shca_cm_message *message)
{
	struct list_head *taps = &from->fabric->wire.taps;
	struct shca_burst *burst;
	struct shca_tap *tap;

	if (list_empty(taps) || !shca_cable_is_up(from))
		return;
	burst = shca_zalloc(sizeof(*burst) + SHCA_CM_MAD_SIZE);
	if (!burst)
		return;
	describe(burst, from, &message->path);
	shca_cm_encode(message, burst->data);
	list_for_each_entry(tap, taps, in_wire)
		tap->see(tap, burst);
	shca_free(burst);
}
