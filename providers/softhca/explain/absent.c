// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Verbs that the device lacks, which libibverbs would refuse without a word. */
#include "providers/softhca/explain/explain.h"

static int lacks(struct ibv_context *context, const char *verb, const char *feature)
{
	struct shca_verb former = shca_verb_begin(context, verb, SHCA_NO_QPN);

	errno = shca_because(EOPNOTSUPP, "the device has no %s", feature);
	return shca_verb_end(former, EOPNOTSUPP);
}

static void *cannot_create(struct ibv_context *context, const char *verb, const char *feature)
{
	lacks(context, verb, feature);
	return NULL;
}

static int advise_mr(struct ibv_pd *pd, enum ibv_advise_mr_advice advice, uint32_t flags,
		     struct ibv_sge *list, uint32_t count)
{
	return lacks(pd->context, "ibv_advise_mr", "on-demand paging");
}

static struct ibv_dm *alloc_dm(struct ibv_context *context, struct ibv_alloc_dm_attr *attr)
{
	return cannot_create(context, "ibv_alloc_dm", "memory of its own");
}

static struct ibv_mr *alloc_null_mr(struct ibv_pd *pd)
{
	return cannot_create(pd->context, "ibv_alloc_null_mr", "null regions");
}

static struct ibv_counters *create_counters(struct ibv_context *context,
					    struct ibv_counters_init_attr *init)
{
	return cannot_create(context, "ibv_create_counters", "flow counters");
}

static struct ibv_flow *create_flow(struct ibv_qp *qp, struct ibv_flow_attr *attr)
{
	return cannot_create(qp->context, "ibv_create_flow", "flow steering");
}

static struct ibv_flow_action *create_flow_action_esp(struct ibv_context *context,
						      struct ibv_flow_action_esp_attr *attr)
{
	return cannot_create(context, "ibv_create_flow_action_esp", "flow steering");
}

static struct ibv_rwq_ind_table *create_rwq_ind_table(struct ibv_context *context,
						      struct ibv_rwq_ind_table_init_attr *init)
{
	return cannot_create(context, "ibv_create_rwq_ind_table", "receive-side scaling");
}

static struct ibv_wq *create_wq(struct ibv_context *context, struct ibv_wq_init_attr *init)
{
	return cannot_create(context, "ibv_create_wq", "separate work queues");
}

static int modify_cq(struct ibv_cq *cq, struct ibv_modify_cq_attr *attr)
{
	return lacks(cq->context, "ibv_modify_cq", "CQ moderation");
}

static int modify_qp_rate_limit(struct ibv_qp *qp, struct ibv_qp_rate_limit_attr *attr)
{
	return lacks(qp->context, "ibv_modify_qp_rate_limit", "packet pacing");
}

static int post_srq_ops(struct ibv_srq *srq, struct ibv_ops_wr *op, struct ibv_ops_wr **bad)
{
	*bad = op;
	return lacks(srq->context, "ibv_post_srq_ops", "tag matching");
}

/* Programs call these through the public part of the context, which every release has. */
void shca_explain_absent_verbs(struct ibv_context *context)
{
	struct verbs_context *verbs = verbs_get_ctx(context);

	verbs->advise_mr = advise_mr;
	verbs->alloc_dm = alloc_dm;
	verbs->alloc_null_mr = alloc_null_mr;
	verbs->create_counters = create_counters;
	verbs->ibv_create_flow = create_flow;
	verbs->create_flow_action_esp = create_flow_action_esp;
	verbs->create_rwq_ind_table = create_rwq_ind_table;
	verbs->create_wq = create_wq;
	verbs->modify_cq = modify_cq;
	verbs->modify_qp_rate_limit = modify_qp_rate_limit;
	verbs->post_srq_ops = post_srq_ops;
}
