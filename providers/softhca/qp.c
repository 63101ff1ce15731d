// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Creating, changing and destroying queue pairs. */
#include "providers/softhca/provider.h"

_Static_assert((int)SHCA_QPT_UD == IBV_QPT_UD && (int)SHCA_QPS_ERR == IBV_QPS_ERR, "QP constants");

static int init_send_queue(struct shca_qp *qp, const struct shca_qp_resp *resp)
{
	struct shca_context *context = shca_qp_context(qp);
	struct ibv_qp *ibv = &qp->verbs.qp;

	qp->requester = (struct shca_requester){
		.record = shca_map_own(context, resp->record),
		.entries = shca_map_own(context, resp->sq),
		.keys = qp,
		.mask = resp->sq_size - 1,
		.stride = resp->sq_stride,
		.qpn = ibv->qp_num,
		.pd = to_shca_pd(ibv->pd)->id,
		.party = SHCA_PARTY_OWNER,
		.type = ibv->qp_type,
		.cq = to_shca_cq(ibv->send_cq)->ring,
	};
	qp->wr_ids = calloc(resp->sq_size, sizeof(*qp->wr_ids));
	return qp->requester.record && qp->requester.entries && qp->wr_ids ? 0 : ENOMEM;
}

static int init_qp(struct shca_qp *qp, const struct shca_qp_resp *resp)
{
	struct shca_context *context = shca_qp_context(qp);
	struct ibv_qp *ibv = &qp->verbs.qp;
	int err = init_send_queue(qp, resp);

	qp->rq = ibv->srq ? &to_shca_srq(ibv->srq)->rq : &qp->own_rq;
	if (!err && !ibv->srq)
		err = shca_init_rq(
			context, qp->rq, &resp->rq, qp->cap.max_recv_wr,
			(struct shca_ring_req){ .queue = SHCA_RING_RECEIVE, .id = ibv->qp_num });
	if (err)
		return err;

	pthread_mutex_lock(&context->objects_lock);
	err = -shca_table_insert(&context->qps, ibv->qp_num, qp);
	pthread_mutex_unlock(&context->objects_lock);
	return err;
}

void shca_free_qp(struct shca_qp *qp)
{
	struct shca_context *context = shca_qp_context(qp);

	pthread_mutex_lock(&context->objects_lock);
	shca_table_remove(&context->qps, qp->verbs.qp.qp_num);
	pthread_mutex_unlock(&context->objects_lock);

	shca_drop_links(qp);
	shca_rq_poster_uninit(&qp->own_rq.poster);
	free(qp->wr_ids);
	free(qp);
}

struct ibv_qp *shca_create_qp(struct ibv_pd *pd, struct ibv_qp_init_attr *init)
{
	VERBS_RESPONSE(create_qp, struct shca_qp_resp) resp = {};
	VERBS_COMMAND(create_qp) cmd = {};
	struct shca_qp *qp;
	int err;

	if (init->qp_type < IBV_QPT_RC || init->qp_type > IBV_QPT_UD)
		return shca_refuse(EOPNOTSUPP, NULL);
	if (!init->send_cq || init->send_cq->context != pd->context || !init->recv_cq ||
	    init->recv_cq->context != pd->context ||
	    (init->srq && init->srq->context != pd->context))
		return shca_refuse(EINVAL, NULL);

	qp = calloc(1, sizeof(*qp));
	if (!qp)
		return NULL;
	err = shca_verbs(pd->context)
		      ->ibv_cmd_create_qp(pd, &qp->verbs.qp, init, &cmd, sizeof(cmd), &resp,
					  sizeof(resp));
	if (err)
		return shca_refuse(err, qp);

	qp->cap = init->cap;
	qp->signal_flag = init->sq_sig_all ? SHCA_SEND_SIGNALED : 0;
	err = init_qp(qp, &resp.driver);
	if (err) {
		shca_verbs(pd->context)->ibv_cmd_destroy_qp(&qp->verbs.qp);
		shca_free_qp(qp);
		return shca_refuse(err, NULL);
	}
	return &qp->verbs.qp;
}

static void purge_completions(struct shca_qp *qp)
{
	struct ibv_qp *ibv = &qp->verbs.qp;

	shca_purge_cq(to_shca_cq(ibv->recv_cq), qp);
	if (ibv->send_cq != ibv->recv_cq)
		shca_purge_cq(to_shca_cq(ibv->send_cq), qp);
}

static int modify(struct ibv_qp *qp, struct ibv_qp_attr *attr, int mask)
{
	VERBS_COMMAND(modify_qp) cmd = {};
	unsigned int attempts = 0;
	int err;

	do
		err = shca_verbs(qp->context)->ibv_cmd_modify_qp(qp, attr, mask, &cmd, sizeof(cmd));
	while (shca_should_repeat(err, &attempts));
	return err;
}

static int reset(struct shca_qp *qp, struct ibv_qp_attr *attr, int mask)
{
	int err;

	shca_lock(&qp->sq_lock);
	shca_lock(&qp->own_rq.lock);
	err = modify(&qp->verbs.qp, attr, mask);
	if (!err) {
		purge_completions(qp);
		shca_drop_links(qp);
		qp->tail = qp->retired = qp->requester.head = 0;
		if (!qp->verbs.qp.srq)
			shca_rq_poster_reset(&qp->own_rq.poster);
	}
	shca_unlock(&qp->own_rq.lock);
	shca_unlock(&qp->sq_lock);
	return err;
}

int shca_modify_qp(struct ibv_qp *qp, struct ibv_qp_attr *attr, int mask)
{
	/* With no state given, a QP in RESET goes to RESET again. */
	if (mask & IBV_QP_STATE ? attr->qp_state == IBV_QPS_RESET : qp->state == IBV_QPS_RESET)
		return reset(to_shca_qp(qp), attr, mask);
	return modify(qp, attr, mask);
}

int shca_query_qp(struct ibv_qp *qp, struct ibv_qp_attr *attr, int mask,
		  struct ibv_qp_init_attr *init)
{
	VERBS_COMMAND(query_qp) cmd = {};
	int err =
		shca_verbs(qp->context)->ibv_cmd_query_qp(qp, attr, mask, init, &cmd, sizeof(cmd));

	if (!err)
		init->sq_sig_all = !!to_shca_qp(qp)->signal_flag;
	return err;
}

int shca_destroy_qp(struct ibv_qp *ibv_qp)
{
	struct shca_qp *qp = to_shca_qp(ibv_qp);
	unsigned int attempts = 0;
	int err;

	do
		err = shca_verbs(ibv_qp->context)->ibv_cmd_destroy_qp(ibv_qp);
	while (shca_should_repeat(err, &attempts));
	if (err)
		return err;
	purge_completions(qp);
	shca_free_qp(qp);
	return 0;
}
