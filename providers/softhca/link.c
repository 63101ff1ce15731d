// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Sets up links: one for a connected QP, and one for each destination of a UD QP. */
#include "providers/softhca/provider.h"
#include "transport/visit.h"

#define MAX_UD_LINKS 65536
#define FEW_UD_LINKS 16

struct shca_ud_links {
	struct shca_table by_qpn; /* chains, since a QP can be reached in several ways */
	u32 count;
	u32 count_after_sweep;
};

static void cut(struct shca_context *context, struct shca_link *link)
{
	if (!link->peer)
		return;
	pthread_mutex_lock(&context->mappings_lock);
	shca_put_peer(link->peer);
	pthread_mutex_unlock(&context->mappings_lock);
	link->peer = NULL;
}

static bool map_responder(struct shca_qp *qp, struct shca_link *link, struct shca_peer *peer,
			  const struct shca_link_resp *resp)
{
	struct shca_context *context = shca_qp_context(qp);
	struct shca_context_page *page = shca_map_place(context, &peer->segments, resp->page);
	struct shca_qp_record *record = shca_map_place(context, &peer->segments, resp->record);
	void *rq = shca_map_place(context, &peer->segments, resp->rq.place);
	u32 qkey = link->missing.link.qkey;
	struct shca_cq_ring cq;

	if (!page || !record || !rq || !shca_map_cq(context, &peer->segments, &resp->cq, &cq))
		return false;
	if (cq.entries != link->responder.cq.entries)
		link->delivery.staged_below = 0;

	link->page = peer->page = page;
	link->recent_region = NULL;
	link->write_permit = link->read_permit = link->receive_permit = (struct shca_permit){};
	link->peer_generation_word = &record->generation;
	link->peer_generation = resp->peer_generation;
	link->generation = resp->generation;
	link->visitor = shca_visitor(context->driver.id, resp->peer_qpn);
	link->delivery.taker = SHCA_TAKER_GUEST;
	link->delivery.producer =
		(struct shca_producer){ resp->first_guest, &page->guests[resp->first_guest] };
	link->waits_for_receives = resp->waits_for_receives;
	link->path = resp->path;
	shca_describe_sender(&link->label, qp->requester.qpn, &link->path);
	link->responder = (struct shca_responder){
		.expected_psn = &record->expected_psn,
		.keys = link,
		.qpn = resp->peer_qpn,
		.pd = resp->peer_pd,
		.access = resp->peer_access,
		.qkey = qkey & SHCA_QKEY_OWN ? resp->qkey : qkey,
		.receive_pd = resp->peer_receive_pd,
		.type = qp->requester.type,
		.cq = cq,
	};
	shca_rq_ring_init(&link->responder.rq, &resp->rq, rq);

	/* Links of earlier generations fail their check before these are used. */
	qp->requester.qkey = resp->qkey;
	qp->requester.mtu_shift = resp->mtu_shift;
	return true;
}

static struct shca_peer *connect_link(struct shca_qp *qp, struct shca_link *link,
				      const struct shca_link_resp *resp)
{
	struct shca_context *context = shca_qp_context(qp);
	struct shca_peer *peer;

	pthread_mutex_lock(&context->mappings_lock);
	peer = shca_get_peer(context, resp->peer);
	if (peer && !map_responder(qp, link, peer, resp)) {
		shca_put_peer(peer);
		peer = NULL;
	}
	pthread_mutex_unlock(&context->mappings_lock);
	return peer;
}

bool shca_renew_link(struct shca_qp *qp, struct shca_link *link, const struct shca_send_wqe *wqe)
{
	const struct shca_qp_record *record = qp->requester.record;
	u32 generation = shca_load_acquire(&record->generation);
	struct shca_link_req req = { .qpn = qp->requester.qpn };
	struct shca_context *context = shca_qp_context(qp);
	struct shca_link_resp resp;
	struct shca_peer *peer;
	int err;

	/* A guest that could not be evicted would be able to hold its peer up. */
	if (shca_load(&record->state) != SHCA_QPS_RTS || !shca_can_restart() ||
	    (link->declined && link->generation == generation))
		return false;
	if (qp->requester.type == SHCA_QPT_UD) {
		req.dest_qpn = wqe->dest_qpn;
		req.av = wqe->av;
		req.qkey = wqe->key;
	}
	link->missing.link = req;
	err = shca_method(context, SHCA_METHOD_LINK, &req, sizeof(req), &resp, sizeof(resp));
	link->declined = err == EPERM;
	link->generation = generation;

	/* The old peer goes last, so that its mappings stay if it is also the new one. */
	peer = err ? NULL : connect_link(qp, link, &resp);
	cut(context, link);
	link->peer = peer;
	return peer;
}

/* The other fields only go into the GRH, which is made from each request's own vector. */
static bool same_way(const struct shca_av *a, const struct shca_av *b)
{
	return a->dlid == b->dlid && a->sl == b->sl && a->path_bits == b->path_bits &&
	       a->static_rate == b->static_rate && a->port == b->port && a->global == b->global &&
	       a->gid_index == b->gid_index && !memcmp(&a->dgid, &b->dgid, sizeof(a->dgid));
}

static bool is_worth_keeping(const struct shca_link *link)
{
	return link->peer ? shca_load(link->peer_generation_word) == link->peer_generation :
			    link->declined;
}

/* A chain goes as a whole, when none of its links leads anywhere. */
static void sweep(struct shca_qp *qp, bool everything)
{
	struct shca_ud_links *links = qp->ud_links;
	struct shca_link *chain, *link;
	u32 qpn;

	shca_table_for_each(&links->by_qpn, qpn, chain) {
		for (link = chain; link && !is_worth_keeping(link);)
			link = link->next;
		if (link && !everything)
			continue;

		shca_table_remove(&links->by_qpn, qpn);
		for (; chain; chain = link) {
			link = chain->next;
			cut(shca_qp_context(qp), chain);
			free(chain);
			links->count--;
		}
	}
	links->count_after_sweep = links->count;
}

shca_outlined static struct shca_link *add_ud_link(struct shca_qp *qp,
						   const struct shca_send_wqe *wqe)
{
	struct shca_link *link, *chain;
	struct shca_ud_links *links;

	if (!qp->ud_links)
		qp->ud_links = calloc(1, sizeof(*qp->ud_links));
	links = qp->ud_links;
	link = links ? calloc(1, sizeof(*link)) : NULL;
	if (!link)
		return NULL;

	/* Dead links keep their peers mapped. Sweeping at each doubling costs little per link. */
	if (links->count < FEW_UD_LINKS || links->count >= 2 * links->count_after_sweep)
		sweep(qp, links->count >= MAX_UD_LINKS);

	chain = shca_table_find(&links->by_qpn, wqe->dest_qpn);
	if (chain) {
		link->next = chain->next;
		chain->next = link;
	} else if (shca_table_insert(&links->by_qpn, wqe->dest_qpn, link)) {
		return shca_refuse(ENOMEM, link);
	}
	link->av = wqe->av;
	links->count++;
	return link;
}

struct shca_link *shca_find_ud_link(struct shca_qp *qp, const struct shca_send_wqe *wqe)
{
	struct shca_link *link =
		qp->ud_links ? shca_table_find(&qp->ud_links->by_qpn, wqe->dest_qpn) : NULL;

	for (; link; link = link->next)
		if (likely(same_way(&link->av, &wqe->av)))
			return link;
	return add_ud_link(qp, wqe);
}

void shca_drop_links(struct shca_qp *qp)
{
	cut(shca_qp_context(qp), &qp->link);
	if (qp->ud_links) {
		sweep(qp, true);
		free(qp->ud_links);
		qp->ud_links = NULL;
	}
}
