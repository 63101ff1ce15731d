// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Memory windows, which only processes have. */
#include "drivers/linux/verbs.h"

int shca_ib_alloc_mw(struct ib_mw *ib_mw, struct ib_udata *udata)
{
	struct shca_ib_pd *pd = to_shca_pd(ib_mw->pd);
	struct shca_ib_mw *mw = to_shca_mw(ib_mw);
	int err = shca_call(pd->context, shca_mw_create(pd->model, ib_mw->type, &mw->model));
	struct shca_key_resp resp;

	if (err)
		return err;
	ib_mw->rkey = mw->model->region.key;
	shca_mr_describe(mw->model, &resp);
	err = shca_answer(udata, &resp, sizeof(resp));
	if (err)
		shca_ib_destroy_key(pd->context, &mw->model, true);
	return err;
}

int shca_ib_dealloc_mw(struct ib_mw *mw)
{
	return shca_ib_destroy_key(to_shca_pd(mw->pd)->context, &to_shca_mw(mw)->model,
				   shca_is_aborted(mw->uobject));
}
