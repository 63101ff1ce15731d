// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Protection domains, and the thread and parent domains that only the provider knows of. */
#include "providers/softhca/verbs/verbs.h"

struct ibv_pd *shca_alloc_pd(struct ibv_context *context)
{
	VERBS_RESPONSE(alloc_pd, struct shca_pd_resp) resp = {};
	struct softhca_pd *pd = calloc(1, sizeof(*pd));
	VERBS_COMMAND(alloc_pd) cmd = {};
	int err;

	if (!pd)
		return NULL;
	err = shca_verbs(context)->ibv_cmd_alloc_pd(context, &pd->ibv, &cmd, sizeof(cmd), &resp,
						    sizeof(resp));
	if (err)
		return shca_refuse(err, pd);
	pd->id = resp.driver.id;
	return &pd->ibv;
}

/* Queues are the driver's memory, so there is nothing that we would ask an allocator for. */
struct ibv_pd *shca_alloc_parent_domain(struct ibv_context *context,
					struct ibv_parent_domain_init_attr *init)
{
	struct softhca_pd *parent;

	if (init->comp_mask &
	    ~(IBV_PARENT_DOMAIN_INIT_ATTR_ALLOCATORS | IBV_PARENT_DOMAIN_INIT_ATTR_PD_CONTEXT))
		return shca_none_because(EOPNOTSUPP, "comp_mask 0x%x has unknown bits",
					 init->comp_mask);
	if (!init->pd || init->pd->context != context || (init->td && init->td->context != context))
		return shca_none_because(
			EINVAL, "its PD is missing, or its PD or TD belongs to another context");
	parent = calloc(1, sizeof(*parent));
	if (!parent)
		return NULL;

	parent->ibv = *init->pd;
	parent->protection = to_softhca_pd(init->pd);
	parent->id = parent->protection->id;
	shca_count_pd_user(init->pd, 1);
	if (init->td) {
		parent->td = container_of(init->td, struct softhca_td, ibv);
		shca_add32(&parent->td->users, 1);
	}
	return &parent->ibv;
}

int shca_dealloc_pd(struct ibv_pd *ibv_pd)
{
	struct softhca_pd *pd = to_softhca_pd(ibv_pd);
	int err = 0;

	if (shca_load(&pd->users))
		return shca_because(
			EBUSY,
			"the PD still has %u QPs, SRQs, regions, windows, address handles or parent domains",
			shca_load(&pd->users));
	if (pd->protection)
		shca_count_pd_user(&pd->protection->ibv, -1);
	else
		err = shca_verbs(ibv_pd->context)->ibv_cmd_dealloc_pd(ibv_pd);
	if (pd->td)
		shca_add32(&pd->td->users, -1);
	if (!err)
		free(pd);
	return err;
}

struct ibv_td *shca_alloc_td(struct ibv_context *context, struct ibv_td_init_attr *init)
{
	struct softhca_td *td =
		init->comp_mask ?
			shca_none_because(EINVAL, "comp_mask is 0x%x, not 0", init->comp_mask) :
			calloc(1, sizeof(*td));

	if (!td)
		return NULL;
	td->ibv.context = context;
	return &td->ibv;
}

int shca_dealloc_td(struct ibv_td *ibv_td)
{
	struct softhca_td *td = container_of(ibv_td, struct softhca_td, ibv);

	if (shca_load(&td->users))
		return shca_because(EBUSY, "a parent domain still uses the thread domain");
	free(td);
	return 0;
}
