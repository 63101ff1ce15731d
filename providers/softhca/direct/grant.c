// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Sets up grants: one for an RC or UC QP, and one for each destination of a UD or XRC QP. */
#include "providers/softhca/direct/direct.h"
#include "transport/queue/epoch.h"

#define MAX_GRANTS 65536
#define FEW_GRANTS 16

static void cut(struct softhca_context *context, struct shca_grant *grant)
{
	if (!grant->peer)
		return;
	pthread_mutex_lock(&context->mappings_lock);
	shca_put_peer(grant->peer);
	pthread_mutex_unlock(&context->mappings_lock);
	grant->peer = NULL;
}

static bool map_responder(struct softhca_qp *qp, struct shca_grant *grant, struct shca_peer *peer,
			  const struct shca_grant_resp *resp)
{
	struct softhca_context *context = shca_qp_context(qp);
	struct shca_context_page *page = shca_map_place(context, &peer->segments, resp->page);
	/* An XRC target's PSN is in our own record, whose generation changes with the target's. */
	struct shca_qp_record *record =
		resp->xrc_srq ? qp->requester.record :
				shca_map_place(context, &peer->segments, resp->record);
	void *rq = shca_map_place(context, &peer->segments, resp->rq.place);
	u32 qkey = grant->missing.grant.qkey;
	struct shca_cq_ring cq;

	if (!page || !record || !rq || !shca_map_cq(context, &peer->segments, &resp->cq, &cq))
		return false;
	if (cq.entries != grant->responder.cq.entries)
		grant->delivery.staged_below = 0;

	grant->page = peer->page = page;
	grant->recent_region = NULL;
	shca_empty_key_caches(grant);
	grant->peer_generation_word = resp->xrc_srq ? &page->xrc_generation : &record->generation;
	grant->peer_generation = resp->peer_generation;
	grant->generation = resp->generation;
	grant->section_tag =
		shca_section_tag(context->driver.id,
				 resp->xrc_srq ? SHCA_SECTION_SRQ | resp->xrc_srq : resp->peer_qpn);
	grant->delivery.taker = SHCA_TAKER_READER;
	grant->delivery.producer =
		(struct shca_producer){ resp->first_reader, &page->readers[resp->first_reader] };
	grant->waits_for_receives = resp->waits_for_receives;
	grant->path = resp->path;
	grant->member = resp->member;
	grant->responder = (struct shca_responder){
		.expected_psn = &record->expected_psn,
		.keys = grant,
		.qpn = resp->peer_qpn,
		.pd = resp->peer_pd,
		.access = resp->peer_access,
		.qkey = qkey & SHCA_QKEY_OWN ? resp->qkey : qkey,
		.receive_pd = resp->peer_receive_pd,
		.xrc_srq = resp->xrc_srq,
		.type = qp->requester.type,
		.cq = cq,
	};
	shca_rq_ring_init(&grant->responder.rq, &resp->rq, rq);

	/* Grants of earlier generations fail their check before these are used. */
	qp->requester.qkey = resp->qkey;
	qp->requester.mtu_shift = resp->mtu_shift;
	return true;
}

static struct shca_peer *connect_grant(struct softhca_qp *qp, struct shca_grant *grant,
				       const struct shca_grant_resp *resp)
{
	struct softhca_context *context = shca_qp_context(qp);
	struct shca_peer *peer;

	pthread_mutex_lock(&context->mappings_lock);
	peer = shca_get_peer(context, resp->peer);
	if (peer && !map_responder(qp, grant, peer, resp)) {
		shca_put_peer(peer);
		peer = NULL;
	}
	pthread_mutex_unlock(&context->mappings_lock);
	return peer;
}

bool shca_renew_grant(struct softhca_qp *qp, struct shca_grant *grant,
		      const struct shca_send_wqe *wqe)
{
	const struct shca_qp_record *record = qp->requester.record;
	u32 generation = shca_load_acquire(&record->generation);
	struct shca_grant_req req = { .qpn = qp->requester.qpn, .dest_qpn = grant->destination };
	struct softhca_context *context = shca_qp_context(qp);
	struct shca_grant_resp resp;
	struct shca_peer *peer;
	int err;

	/* A reader that could not be evicted would be able to hold its peer up. */
	if (shca_load(&record->state) != SHCA_QPS_RTS || !shca_can_restart() ||
	    (grant->declined && grant->generation == generation))
		return false;
	if (qp->requester.type == SHCA_QPT_UD) {
		req.av = wqe->av;
		req.qkey = wqe->key;
		req.last_member = grant->last_member;
	}
	grant->missing.grant = req;
	err = shca_method(context, SHCA_METHOD_GRANT, &req, sizeof(req), &resp, sizeof(resp));
	grant->declined = err == EPERM;
	grant->generation = generation;

	/* The old peer goes last, so that its mappings stay if it is also the new one. */
	peer = err ? NULL : connect_grant(qp, grant, &resp);
	cut(context, grant);
	grant->peer = peer;
	return peer;
}

/* The other fields only go into the GRH, which is made from each request's own vector. */
static bool same_way(const struct shca_av *a, const struct shca_av *b)
{
	return a->dlid == b->dlid && a->sl == b->sl && a->path_bits == b->path_bits &&
	       a->static_rate == b->static_rate && a->port == b->port && a->global == b->global &&
	       a->gid_index == b->gid_index && !memcmp(&a->dgid, &b->dgid, sizeof(a->dgid));
}

static bool is_worth_keeping(const struct shca_grant *grant)
{
	return grant->peer ? shca_load(grant->peer_generation_word) == grant->peer_generation :
			     grant->declined;
}

/* A chain goes as a whole, when none of its grants leads anywhere. */
static void sweep(struct softhca_qp *qp, bool everything)
{
	struct shca_grants *grants = qp->grants;
	struct shca_grant *chain, *grant;
	u32 number;

	shca_table_for_each(&grants->by_destination, number, chain) {
		for (grant = chain; grant && !is_worth_keeping(grant);)
			grant = grant->next;
		if (grant && !everything)
			continue;

		shca_table_remove(&grants->by_destination, number);
		for (; chain; chain = grant) {
			grant = chain->next;
			cut(shca_qp_context(qp), chain);
			free(chain);
			grants->count--;
		}
	}
	grants->count_after_sweep = grants->count;
}

shca_outlined static struct shca_grant *add_grant(struct softhca_qp *qp,
						  const struct shca_send_wqe *wqe, u32 number)
{
	struct shca_grant *grant, *chain;
	struct shca_grants *grants;

	if (!qp->grants)
		qp->grants = calloc(1, sizeof(*qp->grants));
	grants = qp->grants;
	grant = grants ? calloc(1, sizeof(*grant)) : NULL;
	if (!grant)
		return NULL;

	/* Dead grants keep their peers mapped. Sweeping at each doubling costs little per grant. */
	if (grants->count < FEW_GRANTS || grants->count >= 2 * grants->count_after_sweep)
		sweep(qp, grants->count >= MAX_GRANTS);

	chain = shca_table_find(&grants->by_destination, number);
	if (chain) {
		grant->next = chain->next;
		chain->next = grant;
	} else if (shca_table_insert(&grants->by_destination, number, grant)) {
		return shca_refuse(ENOMEM, grant);
	}
	grant->destination = wqe->dest_qpn;
	grant->av = wqe->av;
	grant->last_member = qp->requester.last_member;
	grants->count++;
	return grant;
}

struct shca_grant *shca_find_grant(struct softhca_qp *qp, const struct shca_send_wqe *wqe)
{
	const u64 last_member = qp->requester.last_member;
	/* All the members of a group have the same destination. */
	const u32 number = (wqe->dest_qpn ^ last_member) & SHCA_QPN_MASK;

	for (struct shca_grant *grant = shca_first_grant(qp, number); grant; grant = grant->next)
		if (qp->requester.type != SHCA_QPT_UD ||
		    likely(grant->last_member == last_member && same_way(&grant->av, &wqe->av)))
			return grant;
	return add_grant(qp, wqe, number);
}

void shca_drop_grants(struct softhca_qp *qp)
{
	cut(shca_qp_context(qp), &qp->grant);
	if (qp->grants) {
		sweep(qp, true);
		free(qp->grants);
		qp->grants = NULL;
	}
}
