/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Which QP a packet reaches. */
#ifndef SHCA_COMMON_FABRIC_ROUTE_H
#define SHCA_COMMON_FABRIC_ROUTE_H

#include "drivers/common/verbs/qp.h"

/* Whether the vector is one that the port can send with. */
bool shca_port_can_send(const struct shca_port *port, const struct shca_av *av);

/* What a packet tells of its source. The port must be able to send with the vector. */
struct shca_path shca_path_from(const struct shca_qp *sender, const struct shca_av *av);

/* Each says why it fails in "cause". Without one there is no packet, and no violation is counted.
 */

bool shca_qp_is_receiving(const struct shca_qp *qp, struct shca_cause *cause);

/* The QP that would accept the sender's packet and could answer it, cables aside, or NULL. */
struct shca_qp *shca_route(const struct shca_qp *sender, const struct shca_av *ud_av, u32 ud_qpn,
			   struct shca_path *path, struct shca_cause *cause);

/* Whether the member of a group takes the sender's datagram. */
bool shca_route_to_member(const struct shca_qp *sender, const struct shca_av *av,
			  const struct shca_qp *member, struct shca_path *path,
			  struct shca_cause *cause);

#endif
