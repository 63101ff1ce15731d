// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Verbs that the device lacks, which libibverbs would refuse without a word. */
#include "providers/softhca/explain/explain.h"

static int lacks(struct ibv_context *context, const char *verb, const char *feature)
{
	struct shca_verb former = shca_verb_begin(context, verb, SHCA_NO_QPN);

	errno = shca_because(EOPNOTSUPP, "the device has no %s", feature);
	return shca_verb_end(former, EOPNOTSUPP);
}

/* Defines a verb that takes an owner and attributes, and would create an object of some type. */
#define CANNOT_CREATE(verb, type, owner_type, attr_type, context, feature)         \
	static struct type *verb(struct owner_type *owner, struct attr_type *attr) \
	{                                                                          \
		lacks(context, "ibv_" #verb, feature);                             \
		return NULL;                                                       \
	}

CANNOT_CREATE(alloc_dm, ibv_dm, ibv_context, ibv_alloc_dm_attr, owner, "memory of its own")
CANNOT_CREATE(create_counters, ibv_counters, ibv_context, ibv_counters_init_attr, owner,
	      "flow counters")
CANNOT_CREATE(create_flow, ibv_flow, ibv_qp, ibv_flow_attr, owner->context, "flow steering")
CANNOT_CREATE(create_flow_action_esp, ibv_flow_action, ibv_context, ibv_flow_action_esp_attr, owner,
	      "flow steering")
CANNOT_CREATE(create_rwq_ind_table, ibv_rwq_ind_table, ibv_context, ibv_rwq_ind_table_init_attr,
	      owner, "receive-side scaling")
CANNOT_CREATE(create_wq, ibv_wq, ibv_context, ibv_wq_init_attr, owner, "separate work queues")

static int advise_mr(struct ibv_pd *pd, enum ibv_advise_mr_advice advice, uint32_t flags,
		     struct ibv_sge *list, uint32_t count)
{
	return lacks(pd->context, "ibv_advise_mr", "on-demand paging");
}

static struct ibv_mr *alloc_null_mr(struct ibv_pd *pd)
{
	lacks(pd->context, "ibv_alloc_null_mr", "null regions");
	return NULL;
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
