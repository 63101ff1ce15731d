// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Shows captures each message within the fabric, as the packet that would carry it. */
#include "drivers/common/core/backend.h"
#include "drivers/common/fabric/cable.h"
#include "drivers/common/management/mad.h"
#include "drivers/hosted/daemon/cm/internal.h"
#include "drivers/hosted/daemon/cm/mad.h"

static enum shca_network network_of(const struct shca_port *port, const struct shca_cm_path *path)
{
	if (!port->ethernet)
		return SHCA_NETWORK_GRH;
	return shca_gid_is_ipv4(&path->dgid) ? SHCA_NETWORK_IPV4 : SHCA_NETWORK_IPV6;
}

static void describe(struct shca_frame *frame, const struct shca_adapter *from,
		     const struct shca_cm_path *path)
{
	const struct shca_port *port = &from->port;

	frame->start = frame->end = shca_host_now();
	frame->from = path->from;
	frame->to = path->to;
	frame->ethernet = port->ethernet;
	frame->service = SHCA_SERVICE_UD;
	frame->mtu_shift = __builtin_ctz(SHCA_CM_MAD_SIZE);
	frame->pkey = path->pkey;
	frame->dest_qpn = SHCA_QPT_GSI;
	frame->av = (struct shca_av){
		.dgid = path->dgid,
		.dlid = path->dlid,
		.global = port->ethernet || path->hop_limit > 1,
		.flow_label = path->flow_label,
		.hop_limit = path->hop_limit,
		.traffic_class = path->traffic_class,
	};
	frame->path = (struct shca_path){
		.sgid = path->sgid,
		.slid = path->slid,
		.sl = path->sl,
		.network = network_of(port, path),
	};
	frame->kind = SHCA_FRAME_REQUEST;
	frame->size = SHCA_CM_MAD_SIZE;
	frame->packet = (struct shca_packet){
		.opcode = SHCA_OP_SEND,
		.psns = 1,
		.length = SHCA_CM_MAD_SIZE,
		.message_length = SHCA_CM_MAD_SIZE,
		.qkey = SHCA_GSI_QKEY,
		.src_qpn = SHCA_QPT_GSI,
	};
}

void shca_cm_capture(struct shca_adapter *from, const struct shca_cm_message *message)
{
	struct list_head *taps = &from->fabric->wire.taps;
	struct shca_frame *frame;
	struct shca_tap *tap;

	if (list_empty(taps) || !shca_cable_is_up(from))
		return;
	frame = shca_zalloc(sizeof(*frame) + SHCA_CM_MAD_SIZE);
	if (!frame)
		return;
	describe(frame, from, &message->path);
	shca_cm_encode(message, shca_frame_data(frame));
	list_for_each_entry(tap, taps, in_wire)
		tap->see(tap, frame);
	shca_free(frame);
}
