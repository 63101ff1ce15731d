/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* An Ethernet adapter's way to other hosts. */
#ifndef SHCA_COMMON_FABRIC_GATEWAY_H
#define SHCA_COMMON_FABRIC_GATEWAY_H

#include "drivers/common/fabric/burst.h"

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

/* Also gives it what a shaped link still delays. That has left its port, and so must arrive. */
void shca_gateway_drain_early(struct shca_adapter *adapter);

/* Counts packets of a QP that could not be sent, and tells its process why. */
void shca_gateway_report(struct shca_adapter *adapter, u32 qpn, u32 packets, const char *cause);

/* Those that follow each other in a message cost less if they come in one call. */
void shca_gateway_receive(struct shca_adapter *adapter, const struct shca_arrival *arrivals,
			  u32 count);

/* ---- For the model ---- */

void shca_gateway_init(struct shca_adapter *adapter);

/* Takes over a burst that has left its port. */
void shca_gateway_send(struct shca_adapter *adapter, struct shca_burst *burst);

#endif
