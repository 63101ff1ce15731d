// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Creating, resizing, arming and destroying completion queues. */
#include "providers/softhca/check/check.h"
#include "providers/softhca/poll/poll.h"
#include "providers/softhca/verbs/verbs.h"

static bool map_ring(struct softhca_cq *cq, const struct shca_cq_layout *layout,
		     struct shca_cq_view *view)
{
	struct softhca_context *context = to_softhca_context(cq->verbs.cq.context);
	bool mapped;

	pthread_mutex_lock(&context->mappings_lock);
	mapped = shca_map_cq(context, &context->segments, layout, &view->ring);
	pthread_mutex_unlock(&context->mappings_lock);
	return mapped;
}

/* The header stays, and other threads use it to lock and to arm. */
static void replace_entries(struct shca_cq_ring *ring, const struct shca_cq_ring *fresh)
{
	const size_t kept = sizeof(void *);

	_Static_assert(!offsetof(struct shca_cq_ring, header), "the header comes first");
	memcpy((void *)ring + kept, (const void *)fresh + kept, sizeof(*ring) - kept);
}

static void free_cq(struct softhca_cq *cq)
{
	while (cq->view) {
		struct shca_cq_view *view = cq->view;

		cq->view = view->older;
		free(view);
	}
	free(cq);
}

struct ibv_cq *shca_create_cq(struct ibv_context *context, int entries,
			      struct ibv_comp_channel *channel, int vector)
{
	const struct shca_library *verbs = shca_verbs(context);
	VERBS_RESPONSE(create_cq, struct shca_cq_resp) resp = {};
	struct softhca_cq *cq = calloc(1, sizeof(*cq));
	VERBS_COMMAND(create_cq) cmd = {};
	int err = ENOMEM;

	if (!cq)
		return NULL;
	cq->mailbox_state = to_softhca_context(context)->mailbox_state;
	cq->checked = shca_buffers_are_checked();
	cq->garbles = shca_has_chaos(to_softhca_context(context));
	cq->view = calloc(1, sizeof(*cq->view));
	if (cq->view)
		err = verbs->ibv_cmd_create_cq(context, entries, channel, vector, &cq->verbs.cq,
					       &cmd, sizeof(cmd), &resp, sizeof(resp));
	if (!err && !map_ring(cq, &resp.driver.cq, cq->view)) {
		err = errno;
		verbs->ibv_cmd_destroy_cq(&cq->verbs.cq);
	}
	if (err) {
		free_cq(cq);
		return shca_refuse(err, NULL);
	}
	cq->ring = cq->view->ring;
	pthread_mutex_lock(&to_softhca_context(context)->objects_lock);
	list_add_tail(&cq->in_context, &to_softhca_context(context)->cqs);
	pthread_mutex_unlock(&to_softhca_context(context)->objects_lock);
	return &cq->verbs.cq;
}

/* If the new ring cannot be mapped, the CQ stays empty for good; nothing else can be done. */
static int replace_ring(struct softhca_cq *cq, int entries, struct shca_cq_view *view)
{
	VERBS_RESPONSE(resize_cq, struct shca_cq_resp) resp = {};
	VERBS_COMMAND(resize_cq) cmd = {};
	struct ibv_cq *ibv = &cq->verbs.cq;
	int err;

	shca_lock_cq(cq);
	/* A staging buffer belongs to its ring. The driver places what arrives after this. */
	shca_place_all_staged(cq);
	view->older = shca_exchange(&cq->view, NULL);
	err = shca_repeat(
		shca_verbs(ibv->context)
			->ibv_cmd_resize_cq(ibv, entries, &cmd, sizeof(cmd), &resp, sizeof(resp)));
	if (!err && !map_ring(cq, &resp.driver.cq, view))
		err = ENOMEM;
	if (!err)
		replace_entries(&cq->ring, &view->ring);
	shca_store_release(&cq->view, err ? view->older : view);
	shca_unlock_cq(cq);
	return err;
}

int shca_resize_cq(struct ibv_cq *cq, int entries)
{
	struct softhca_context *context = to_softhca_context(cq->context);
	struct shca_cq_view *view = calloc(1, sizeof(*view));
	struct softhca_qp *qp;
	u32 qpn;
	int err;

	if (!view)
		return ENOMEM;

	/* The driver keeps peers away, but not the threads that complete our own requests. */
	pthread_mutex_lock(&context->objects_lock);
	shca_table_for_each(&context->qps, qpn, qp)
		if (qp->verbs.qp.send_cq == cq)
			shca_lock(&qp->sq_lock);
	err = replace_ring(to_softhca_cq(cq), entries, view);
	shca_table_for_each(&context->qps, qpn, qp) {
		if (qp->verbs.qp.send_cq == cq) {
			qp->requester.cq = to_softhca_cq(cq)->ring;
			shca_unlock(&qp->sq_lock);
		}
	}
	pthread_mutex_unlock(&context->objects_lock);

	if (err)
		free(view);
	return err;
}

int shca_destroy_cq(struct ibv_cq *ibv_cq)
{
	struct softhca_cq *cq = to_softhca_cq(ibv_cq);
	struct softhca_context *context = to_softhca_context(ibv_cq->context);
	int err = shca_orphan_is_busy(ibv_cq->context, ibv_cq) ?:
			  shca_verbs(ibv_cq->context)->ibv_cmd_destroy_cq(ibv_cq);

	if (err)
		return err;
	pthread_mutex_lock(&context->objects_lock);
	list_del_init(&cq->in_context);
	pthread_mutex_unlock(&context->objects_lock);
	shca_count_pd_user(cq->parent_domain, -1);
	free_cq(cq);
	return 0;
}

int shca_req_notify_cq(struct ibv_cq *cq, int solicited_only)
{
	shca_cq_arm(&to_softhca_cq(cq)->ring, solicited_only);
	return 0;
}
