/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * InfiniBand's connection management messages, decoded. They are all that the two ends of a
 * connection know of each other, and any of them may be lost or repeated.
 */
#ifndef SHCA_DAEMON_CM_MESSAGE_H
#define SHCA_DAEMON_CM_MESSAGE_H

#include "drivers/common/management/management.h"
#include "drivers/hosted/daemon/core/sockaddr.h"
#include "kernel-abi/infiniband.h"

/* In the order of their attribute IDs. */
enum shca_cm_message_kind {
	SHCA_CM_REQ,
	SHCA_CM_MRA,
	SHCA_CM_REJ,
	SHCA_CM_REP,
	SHCA_CM_RTU,
	SHCA_CM_DREQ,
	SHCA_CM_DREP,
	SHCA_CM_SIDR_REQ,
	SHCA_CM_SIDR_REP,
};

enum shca_cm_reject_reason {
	SHCA_CM_REJ_TIMEOUT = 4,
	SHCA_CM_REJ_INVALID_SERVICE_ID = 8,
	SHCA_CM_REJ_STALE_CONNECTION = 10,
	SHCA_CM_REJ_INVALID_MTU = 26,
	SHCA_CM_REJ_CONSUMER = 28,
	SHCA_CM_REJ_VENDOR_OPTION = 35,
};

enum shca_cm_sidr_status {
	SHCA_CM_SIDR_SUCCESS,
	SHCA_CM_SIDR_UNSUPPORTED,
	SHCA_CM_SIDR_REJECT,
};

/* What an MRA or a REJ answers. */
enum shca_cm_subject {
	SHCA_CM_ABOUT_REQ,
	SHCA_CM_ABOUT_REP,
	SHCA_CM_ABOUT_OTHER,
};

#define SHCA_CM_RETRIES 15

#define SHCA_CM_MAX_PRIVATE_DATA 216
/* The start of a request's private data, if its ends have IP addresses. */
#define SHCA_CM_IP_HEADER_SIZE 36

/* A path record, seen from its source. */
struct shca_cm_path {
	struct shca_gid sgid, dgid;
	u32 flow_label;
	u16 slid, dlid, pkey;
	/*
	 * The numbers of the adapters at its ends, since Ethernet has no LIDs to tell them by. An
	 * end that is not on the fabric has 0.
	 */
	u16 from, to;
	u8 sl, mtu, rate, hop_limit, traffic_class, packet_lifetime;
};

/* What one end says of its QP. */
struct shca_cm_offer {
	u32 qpn, qkey;
	/* The first that it expects to receive. */
	u32 psn;
	u32 ece_vendor, ece_options;
	u8 qp_type, srq, flow_control;
	u8 responder_resources, initiator_depth;
	u8 retry_count, rnr_retry_count, ack_delay;
};

struct shca_cm_message {
	enum shca_cm_message_kind kind;
	struct shca_cm_path path;
	/* Communication IDs. The receiver's is 0 until the sender has learnt it. */
	u32 sender, receiver;
	/* An answer repeats it. */
	u64 transaction;
	/* Of the sender's adapter. */
	__be64 guid;
	u32 receiver_qpn;
	u8 subject;
	/* How long to wait for the sender: 4.096 microseconds times two to this power. */
	u8 timeout;
	/* The reason of a REJ, or the status of a SIDR_REP. */
	u32 status;
	u64 service;
	struct shca_cm_offer offer;
	u8 private_data[SHCA_CM_MAX_PRIVATE_DATA];
};

static inline bool shca_cm_is_request(const struct shca_cm_message *message)
{
	return message->kind == SHCA_CM_REQ || message->kind == SHCA_CM_SIDR_REQ;
}

static inline bool shca_cm_is_remote(const struct shca_cm_path *path)
{
	return !path->from || !path->to;
}

/* A receiver is always given this much, whatever the sender supplied. */
size_t shca_cm_private_size(enum shca_cm_message_kind kind);

/* Puts the data "offset" bytes in. Fails if the message has no room for it. */
int shca_cm_put_private(struct shca_cm_message *message, size_t offset, const void *data,
			size_t size);

void shca_cm_put_ip_header(struct shca_cm_message *request, const union shca_sockaddr *sender,
			   const union shca_sockaddr *receiver);
/* Returns false if the request has none. */
bool shca_cm_get_ip_header(const struct shca_cm_message *request, union shca_sockaddr *sender,
			   union shca_sockaddr *receiver);

struct shca_cm_path shca_cm_reverse_path(const struct shca_cm_path *path);

/* ---- mad.c ---- */

void shca_cm_encode(const struct shca_cm_message *message, u8 mad[SHCA_MAD_SIZE]);

/*
 * Takes any bytes, and returns whether they are a message with a valid value in each field. Only a
 * REQ has a path, and that has no adapters.
 */
bool shca_cm_decode(const u8 mad[SHCA_MAD_SIZE], struct shca_cm_message *message);

#endif
