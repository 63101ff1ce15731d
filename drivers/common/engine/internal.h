/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* What the parts of the engine ask of each other. engine.h lists them. */
#ifndef SHCA_COMMON_ENGINE_INTERNAL_H
#define SHCA_COMMON_ENGINE_INTERNAL_H

#include "drivers/common/fabric/transit.h"
#include "drivers/common/verbs/log.h"
#include "drivers/common/verbs/multicast.h"

static inline struct shca_qp *shca_qp_of(struct shca_rc *rc)
{
	return container_of(rc, struct shca_qp, rc);
}

static inline const struct shca_send_wqe *shca_sq_head(struct shca_qp *qp)
{
	return shca_rc_fetch(&qp->rc, qp->requester.head);
}

static inline struct shca_qp *shca_endpoint_qp(struct shca_endpoint *endpoint)
{
	return container_of(endpoint, struct shca_qp, endpoint);
}

/* Whether "end" is after "position", and not after the queue's tail. */
static inline bool shca_has_requests(u32 position, u32 end, u32 tail)
{
	return end - position - 1 < tail - position;
}

/* "qp" may be NULL. */
#define shca_endpoint_of(qp)                               \
	({                                                 \
		typeof(qp) qp_or_null = (qp);              \
		qp_or_null ? &qp_or_null->endpoint : NULL; \
	})

/* ---- peer.c. As in route.h, there is no packet without a "cause". ---- */

bool shca_qp_is_receiving(const struct shca_qp *qp, struct shca_cause *cause);

/* The QP that would accept the sender's packet and could answer it, links aside, or NULL. */
struct shca_qp *shca_route(const struct shca_qp *sender, const struct shca_av *ud_av, u32 ud_qpn,
			   struct shca_path *path, struct shca_cause *cause);

struct shca_mcast_group *shca_route_to_group(const struct shca_qp *sender, const struct shca_av *av,
					     u32 dest_qpn, struct shca_cause *cause);

/* Whether the member of a group takes the sender's datagram. */
bool shca_route_to_member(const struct shca_qp *sender, const struct shca_av *av,
			  const struct shca_qp *member, struct shca_path *path,
			  struct shca_cause *cause);

/* The member that a grant is for, if it takes the datagram. The last has 0 for its "serial". */
struct shca_qp *shca_route_to_next_member(const struct shca_qp *sender,
					  const struct shca_grant_req *req, struct shca_path *path,
					  u64 *serial);

/* ---- send_queue.c ---- */

void shca_sq_run_task(struct shca_task *task);

/* ---- wqe.c ---- */

/* What a step takes from its queue's turn, beside the bytes that it sends. */
#define SHCA_STEP_COST 4096

/* Takes one step in a queue that is not empty. Returns false if the queue must now wait. */
bool shca_wqe_step(struct shca_qp *qp, u32 tail);

void shca_wqe_complete(struct shca_rc *rc, const struct shca_send_wqe *wqe,
		       enum shca_wc_status status, const struct shca_cause *cause);

/* ---- transmit.c: the link of struct shca_rc_ops ---- */

enum shca_tx shca_transmit_chunk(struct shca_rc *rc, const struct shca_send_wqe *wqe,
				 struct shca_chunk *chunk, struct shca_chunk *answer,
				 struct shca_cause *cause);
bool shca_transmit_may_send_ahead(struct shca_rc *rc, const struct shca_send_wqe *wqe);
void shca_transmit_rewind(struct shca_rc *rc);
bool shca_transmit_is_late(struct shca_rc *rc);
u64 shca_transmit_await_receive(struct shca_rc *rc, u64 delay, const struct shca_cause *cause);

/* Works out since when the next request has been ready to leave. */
void shca_transmit_date_requests(struct shca_qp *qp, u32 tail);

/* ---- receive.c: the tasks of a QP's two inboxes ---- */

void shca_receive_request(struct shca_task *task);
void shca_receive_answer(struct shca_task *task);

/* ---- overtake.c ---- */

/* How much longer the first request in the inbox must wait, while later WRITEs overtake it. */
u64 shca_overtake(struct shca_qp *qp);

/* ---- multicast.c ---- */

/* If it is SHCA_BLOCKED, the next call goes on with the members that are left. */
enum shca_verdict shca_multicast(struct shca_qp *sender, const struct shca_send_wqe *wqe,
				 const struct shca_chunk *chunk, struct shca_cause *cause);
void shca_multicast_burst(struct shca_endpoint *from, const struct shca_burst *burst,
			  struct shca_cause *cause);

/* ---- deliver.c ---- */

/* What the link knows of a request. */
struct shca_origin {
	const struct shca_qp *sender; /* NULL for a burst, which may outlive it */
	u64 blocked_since;
	bool remote;
	const char *malformed; /* why a remote peer's packet is invalid, if it is */
};

enum shca_verdict shca_qp_deliver(struct shca_qp *qp, const struct shca_origin *origin,
				  const struct shca_chunk *request, struct shca_chunk *answer,
				  struct shca_cause *cause);

/* Runs a READ or a WRITE outside the protocol. Gives its region, or NULL if it does not succeed. */
const struct shca_mr *shca_qp_run_early(struct shca_qp *qp, const struct shca_chunk *request);

bool shca_deliver_mad(struct shca_adapter *adapter, const struct shca_burst *burst);

/* ---- explain.c ---- */

/* Hides the numbers, unless the QP and whoever they are about have one user. */
void shca_cause_show_to(struct shca_cause *cause, const struct shca_qp *qp);

/* These three are about the request at the head. The first comes before the QP's state changes. */
void shca_explain_failure(struct shca_qp *qp, enum shca_wc_status status,
			  const struct shca_cause *cause);
void shca_explain_drop(struct shca_qp *qp, const struct shca_cause *cause);

/* For an endless wait for a receive. Returns how soon to call again if it lasts, or SHCA_NEVER. */
u64 shca_explain_wait(struct shca_qp *qp, const struct shca_cause *cause);

/* A loss by chance is no error, and is told of only if the retries run out. */
void shca_remember_loss(struct shca_qp *qp, const struct shca_cause *cause);

/* Tells the responder. "outcome" is NULL for a mere drop, and "sender" for a burst. */
void shca_explain_arrival(struct shca_qp *qp, const struct shca_qp *sender,
			  const struct shca_chunk *request, const char *outcome,
			  const struct shca_cause *cause);

/* Tells the QP's process of a drop, unless the last one had the same cause. */
void shca_remote_tell(struct shca_qp *qp, const char *what, const struct shca_gid *peer,
		      const char *cause);

void shca_explain_unsent(struct shca_endpoint *sender, const char *cause);

/* ---- hold.c ---- */

/* The position of the first request that is held back, or else "tail". */
u32 shca_hold_tail(struct shca_qp *qp, u32 tail);

/* For a queue whose head is held back. Returns false if it has to wait. */
bool shca_hold_step(struct shca_qp *qp);

void shca_publish_peer_reads(struct shca_qp *qp);

#endif
