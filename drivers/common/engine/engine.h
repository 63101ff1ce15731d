/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * The engine runs the work that providers leave to the driver. The protocol is transport/rc/'s; the
 * engine gives it the queues, the links and the QP's states.
 *
 *	send_queue.c	takes send queues from their providers, and gives them back
 *	wqe.c		starts, flushes and completes the requests in them
 *	transmit.c	a requester's link: delivers a chunk at once, or sends it in a burst
 *	peer.c		finds the QP that takes a packet
 *	receive.c	takes the bursts that have arrived to the responder or the completer
 *	overtake.c	places the data of WRITEs ahead of their turn, in chaos
 *	roce_rx.c	makes bursts of the packets from other hosts
 *	multicast.c	gives a datagram to each member of its group
 *	deliver.c	runs a request at its responder, with the events that follow
 *	access.c	lets a provider map and copy a peer's memory
 *	grant.c		grants the direct path
 *	inject.c	brings injected faults about
 *	explain.c	logs what became of a request
 */
#ifndef SHCA_COMMON_ENGINE_ENGINE_H
#define SHCA_COMMON_ENGINE_ENGINE_H

#include "drivers/common/verbs/qp.h"

/* A CQ gets up to "stage_buffers" (0 or a power of two) for sends to memory that is not mapped. */
struct shca_fabric *shca_model_create(u16 stage_buffers);

int shca_method_ring(struct shca_context *context, const struct shca_ring_req *req);

#endif
