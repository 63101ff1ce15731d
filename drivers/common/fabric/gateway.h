/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* An Ethernet adapter's way to other hosts. remote.h lists its parts. */
#ifndef SHCA_COMMON_FABRIC_GATEWAY_H
#define SHCA_COMMON_FABRIC_GATEWAY_H

#include "drivers/common/fabric/burst.h"

struct shca_origin;

/* ---- For the backend ---- */

/* Of the model, these two may call only shca_gateway_report(). */
struct shca_carrier {
	/* Copies the burst's packets, except for those that are lost. Fails if it has no room. */
	bool (*load)(struct shca_carrier *carrier, const struct shca_burst *burst);
	void (*flush)(struct shca_carrier *carrier);
};

/* A packet from another host, with a good ICRC. */
struct shca_arrival {
	struct shca_av av; /* as its sender had it */
	struct shca_path path;
	struct shca_headers headers;
	const void *payload;
	u64 time;
};

/* "buffer_size" is that of the socket at which packets arrive, as the kernel counts. */
void shca_gateway_open(struct shca_adapter *adapter, struct shca_carrier *carrier, u32 buffer_size);
void shca_gateway_close(struct shca_adapter *adapter);

/* Gives the carrier all that is due, which is also how one that had no room resumes. */
void shca_gateway_drain(struct shca_adapter *adapter);

/* Counts packets of a QP that could not be sent, and tells its process why. */
void shca_gateway_report(struct shca_adapter *adapter, u32 qpn, u32 packets, const char *cause);

/* Those that follow each other in a message cost less if they come in one call. */
void shca_gateway_receive(struct shca_adapter *adapter, const struct shca_arrival *arrivals,
			  u32 count);

/* Whether the adapter's gateway is open, and the GID is that of a host outside the fabric. */
bool shca_gid_is_remote(const struct shca_adapter *adapter, const struct shca_gid *gid);

/* ---- gateway.c ---- */

void shca_gateway_init(struct shca_adapter *adapter);
void shca_remote_init(struct shca_qp *qp);

bool shca_av_is_remote(const struct shca_adapter *adapter, const struct shca_av *av);

/* "av" counts only for a datagram. */
static inline bool shca_goes_to_remote(const struct shca_qp *sender, const struct shca_av *av)
{
	return sender->type == SHCA_QPT_UD ? shca_av_is_remote(sender->pd->context->adapter, av) :
					     sender->remote.on;
}

/* Takes over a burst that has left its port, with a mask of the packets that its cable lost. */
void shca_gateway_send(struct shca_adapter *adapter, struct shca_burst *burst, u64 lost);

/* Tells the QP's process of a drop, unless the last one had the same cause. */
void shca_remote_tell(struct shca_qp *qp, const char *what, const struct shca_gid *peer,
		      const char *cause);

/* Counts a remote peer's NAK, and blames all that can be said of it. */
void shca_remote_note_nak(struct shca_qp *qp, u8 syndrome);

/* For an answer to nothing that the QP waits for. */
void shca_remote_note_stray(struct shca_qp *qp, const struct shca_burst *answer);

/* ---- send_window.c: for an RC QP whose peer is remote ---- */

void shca_send_window_init(struct shca_send_window *window);
void shca_send_window_open(struct shca_send_window *window, u32 buffer_size);

/* Cuts the packet to what may leave in one burst. If it has to wait, the QP will be woken. */
bool shca_send_window_admit(struct shca_qp *qp, struct shca_chunk *chunk);

/* For a packet that has been sent, and one that has been answered. */
void shca_send_window_charge(struct shca_qp *qp, const struct shca_chunk *chunk);
void shca_send_window_credit(struct shca_qp *qp, const struct shca_chunk *chunk);

void shca_send_window_shrink(struct shca_qp *qp);

/* For any QP that no longer waits for what it has sent. */
void shca_send_window_leave(struct shca_qp *qp);

/* Whether this part of a response is the last for one of the requests into which a READ is cut. */
bool shca_send_window_ends_read(const struct shca_qp *qp, const struct shca_chunk *chunk);

/* ---- assembly.c ---- */

/* shca_receive_chunk() for a part of a burst that has come through the gateway. */
enum shca_verdict shca_assemble(struct shca_qp *qp, struct shca_origin origin,
				const struct shca_burst *burst, const struct shca_chunk *part);

/* Whether a remote peer's response is what the request needs for that part of its memory. */
bool shca_response_suits(const struct shca_qp *qp, const struct shca_chunk *response,
			 const struct shca_chunk *room);

#endif
