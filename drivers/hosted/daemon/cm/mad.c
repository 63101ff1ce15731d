// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The layouts are those of chapter 12 of the InfiniBand specification. One function describes each,
 * for both directions. A field that it does not name is sent as zero and ignored on arrival.
 */
#include "drivers/hosted/daemon/cm/message.h"

#include <infiniband/verbs.h>

#define HEADER_SIZE 24
/* Base version 1, the class for communication management, class version 2, and the method Send. */
#define SIGNATURE 0x01070203
#define FIRST_ATTRIBUTE 0x10

#define PERMISSIVE_LID 0xffff
#define SERVICE_RC 0
#define SERVICE_UC 1
#define EXTENSION_XRC 1
#define FAILOVER_NOT_SUPPORTED 1

/* Has one of the two. */
struct codec {
	const u8 *from;
	u8 *to;
	bool is_invalid;
};

/* Writes "value" into a big-endian field, or reads that. Returns the field's value. */
static u64 transfer(struct codec *codec, size_t byte, size_t bit, size_t width, u64 value)
{
	u64 result = 0;

	for (size_t at = 8 * byte + bit; width--; at++) {
		u8 mask = 0x80 >> at % 8;

		if (codec->to && value >> width & 1)
			codec->to[at / 8] |= mask;
		result = 2 * result + !!((codec->to ?: codec->from)[at / 8] & mask);
	}
	return result;
}

/* From here on, bytes count from the end of the header, and bits from the highest. */
#define FIELD(byte, bit, width, member) \
	((member) = transfer(codec, HEADER_SIZE + (byte), bit, width, member))
#define CONSTANT(byte, bit, width, value) transfer(codec, HEADER_SIZE + (byte), bit, width, value)

static void block(struct codec *codec, size_t byte, void *member, size_t size)
{
	if (codec->to)
		memcpy(codec->to + HEADER_SIZE + byte, member, size);
	else
		memcpy(member, codec->from + HEADER_SIZE + byte, size);
}

static void require(struct codec *codec, bool condition)
{
	codec->is_invalid |= !condition;
}

static void qp_type(struct codec *codec, struct shca_cm_offer *offer)
{
	u8 service = offer->qp_type == IBV_QPT_UC ? SERVICE_UC : SERVICE_RC;
	u8 extension = offer->qp_type == IBV_QPT_XRC_SEND ? EXTENSION_XRC : 0;
	/* XRC has the service that is otherwise reserved. */
	const u8 extended = 3;

	if (extension)
		service = extended;
	FIELD(43, 5, 2, service);
	FIELD(51, 5, 3, extension);
	require(codec,
		service <= SERVICE_UC || (service == extended && extension == EXTENSION_XRC));
	offer->qp_type = service == SERVICE_RC ? IBV_QPT_RC :
			 service == SERVICE_UC ? IBV_QPT_UC :
						 IBV_QPT_XRC_SEND;
}

static void primary_path(struct codec *codec, struct shca_cm_path *path)
{
	bool is_routed = path->hop_limit > 1;
	u8 ack_timeout = path->packet_lifetime + 1;

	FIELD(48, 0, 16, path->pkey);
	FIELD(50, 0, 4, path->mtu);
	require(codec, path->mtu >= IBV_MTU_256 && path->mtu <= IBV_MTU_4096);
	CONSTANT(52, 0, 16, is_routed ? PERMISSIVE_LID : path->slid);
	CONSTANT(54, 0, 16, is_routed ? PERMISSIVE_LID : path->dlid);
	block(codec, 56, &path->sgid, sizeof(path->sgid));
	block(codec, 72, &path->dgid, sizeof(path->dgid));
	FIELD(88, 0, 20, path->flow_label);
	FIELD(91, 2, 6, path->rate);
	FIELD(92, 0, 8, path->traffic_class);
	FIELD(93, 0, 8, path->hop_limit);
	FIELD(94, 0, 4, path->sl);
	CONSTANT(94, 4, 1, !is_routed);
	FIELD(95, 0, 5, ack_timeout);
	path->packet_lifetime = ack_timeout ? ack_timeout - 1 : 0;
}

static void req(struct codec *codec, struct shca_cm_message *message)
{
	struct shca_cm_offer *offer = &message->offer;

	FIELD(0, 0, 32, message->sender);
	FIELD(5, 0, 24, offer->ece_vendor);
	FIELD(8, 0, 64, message->service);
	block(codec, 16, &message->guid, sizeof(message->guid));
	FIELD(32, 0, 24, offer->qpn);
	FIELD(35, 0, 8, offer->responder_resources);
	FIELD(39, 0, 8, offer->initiator_depth);
	CONSTANT(43, 0, 5, message->timeout);
	FIELD(43, 7, 1, offer->flow_control);
	FIELD(44, 0, 24, offer->psn);
	FIELD(47, 0, 5, message->timeout);
	FIELD(47, 5, 3, offer->retry_count);
	FIELD(50, 5, 3, offer->rnr_retry_count);
	CONSTANT(51, 0, 4, SHCA_CM_RETRIES);
	FIELD(51, 4, 1, offer->srq);
	qp_type(codec, offer);
	primary_path(codec, &message->path);
}

/* For all that follow a REQ. */
static void both_ids(struct codec *codec, struct shca_cm_message *message)
{
	FIELD(0, 0, 32, message->sender);
	FIELD(4, 0, 32, message->receiver);
	require(codec, message->receiver || message->kind == SHCA_CM_REJ);
}

static void subject(struct codec *codec, struct shca_cm_message *message)
{
	FIELD(8, 0, 2, message->subject);
	require(codec, message->subject <= SHCA_CM_ABOUT_OTHER);
}

static void mra(struct codec *codec, struct shca_cm_message *message)
{
	both_ids(codec, message);
	subject(codec, message);
	FIELD(9, 0, 5, message->timeout);
}

/* One who gives up does not know the receiver's ID, and so says who it is. */
static void rej(struct codec *codec, struct shca_cm_message *message)
{
	both_ids(codec, message);
	subject(codec, message);
	FIELD(10, 0, 16, message->status);
	require(codec, message->status);
	if (message->status != SHCA_CM_REJ_TIMEOUT)
		return;
	CONSTANT(9, 0, 7, sizeof(message->guid));
	block(codec, 12, &message->guid, sizeof(message->guid));
}

/* The bytes of a vendor's number lie wherever there was room. */
static void vendor(struct codec *codec, u32 *number, const u8 places[3])
{
	u32 result = 0;

	for (int i = 0; i < 3; i++)
		result = result << 8 | CONSTANT(places[i], 0, 8, *number >> (16 - 8 * i));
	*number = result;
}

static void rep(struct codec *codec, struct shca_cm_message *message)
{
	struct shca_cm_offer *offer = &message->offer;
	bool is_xrc = offer->qp_type == IBV_QPT_XRC_RECV;
	u32 qpn = is_xrc ? 0 : offer->qpn, xrc_qpn = is_xrc ? offer->qpn : 0;

	both_ids(codec, message);
	require(codec, message->sender);
	FIELD(12, 0, 24, qpn);
	FIELD(16, 0, 24, xrc_qpn);
	offer->qpn = qpn ? qpn : xrc_qpn;
	vendor(codec, &offer->ece_vendor, (const u8[]){ 15, 19, 23 });
	FIELD(20, 0, 24, offer->psn);
	FIELD(24, 0, 8, offer->responder_resources);
	FIELD(25, 0, 8, offer->initiator_depth);
	FIELD(26, 0, 5, offer->ack_delay);
	CONSTANT(26, 5, 2, FAILOVER_NOT_SUPPORTED);
	FIELD(26, 7, 1, offer->flow_control);
	FIELD(27, 0, 3, offer->rnr_retry_count);
	FIELD(27, 3, 1, offer->srq);
	block(codec, 28, &message->guid, sizeof(message->guid));
}

static void dreq(struct codec *codec, struct shca_cm_message *message)
{
	both_ids(codec, message);
	FIELD(8, 0, 24, message->receiver_qpn);
}

static void sidr_req(struct codec *codec, struct shca_cm_message *message)
{
	FIELD(0, 0, 32, message->sender);
	FIELD(4, 0, 16, message->path.pkey);
	FIELD(8, 0, 64, message->service);
	message->offer.qp_type = IBV_QPT_UD;
}

static void sidr_rep(struct codec *codec, struct shca_cm_message *message)
{
	FIELD(0, 0, 32, message->receiver);
	require(codec, message->receiver);
	FIELD(4, 0, 8, message->status);
	FIELD(8, 0, 24, message->offer.qpn);
	FIELD(12, 0, 64, message->service);
	FIELD(20, 0, 32, message->offer.qkey);
}

static void (*const layouts[])(struct codec *codec, struct shca_cm_message *message) = {
	[SHCA_CM_REQ] = req,	   [SHCA_CM_MRA] = mra,		  [SHCA_CM_REJ] = rej,
	[SHCA_CM_REP] = rep,	   [SHCA_CM_RTU] = both_ids,	  [SHCA_CM_DREQ] = dreq,
	[SHCA_CM_DREP] = both_ids, [SHCA_CM_SIDR_REQ] = sidr_req, [SHCA_CM_SIDR_REP] = sidr_rep,
};

/* Private data fills the end of each message. */
static void whole(struct codec *codec, struct shca_cm_message *message)
{
	u32 kind = transfer(codec, 16, 0, 16, FIRST_ATTRIBUTE + message->kind) - FIRST_ATTRIBUTE;
	bool has_ece = kind == SHCA_CM_REQ || kind == SHCA_CM_REP;
	size_t size;

	require(codec, transfer(codec, 0, 0, 32, SIGNATURE) == SIGNATURE);
	require(codec, kind < ARRAY_SIZE(layouts));
	if (codec->is_invalid)
		return;
	message->kind = kind;
	message->transaction = transfer(codec, 8, 0, 64, message->transaction);
	if (has_ece)
		message->offer.ece_options = transfer(codec, 20, 0, 32, message->offer.ece_options);
	layouts[kind](codec, message);
	require(codec, message->sender || !shca_cm_is_request(message));
	size = shca_cm_private_size(kind);
	block(codec, SHCA_MAD_SIZE - HEADER_SIZE - size, message->private_data, size);
}

void shca_cm_encode(const struct shca_cm_message *message, u8 mad[SHCA_MAD_SIZE])
{
	struct shca_cm_message copy = *message;

	memset(mad, 0, SHCA_MAD_SIZE);
	whole(&(struct codec){ .to = mad }, &copy);
}

bool shca_cm_decode(const u8 mad[SHCA_MAD_SIZE], struct shca_cm_message *message)
{
	struct codec codec = { .from = mad };

	memset(message, 0, sizeof(*message));
	whole(&codec, message);
	return !codec.is_invalid;
}
