// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* XRC domains. The core shares them, and their target QPs, between processes. */
#include "drivers/linux/verbs.h"

/* A domain takes the number of a context. */
int shca_ib_alloc_xrcd(struct ib_xrcd *ib_xrcd, struct ib_udata *udata)
{
	struct shca_ib_device *device = to_shca_device(ib_xrcd->device);
	struct shca_ib_xrcd *xrcd = to_shca_xrcd(ib_xrcd);
	int err;

	xrcd->account = shca_caller(ib_xrcd->device, udata)->account;
	if (!shca_charge(xrcd->account, SHCA_CONTEXTS, 1))
		return -ENOMEM;
	err = shca_call_for(xrcd->account, &device->kernel,
			    shca_xrcd_create(device->model, &xrcd->model));
	if (err)
		shca_refund(xrcd->account, SHCA_CONTEXTS, 1);
	else
		xrcd->model->context->wire_share = shca_wire_share_of(xrcd->account);
	return err;
}

int shca_ib_dealloc_xrcd(struct ib_xrcd *ib_xrcd, struct ib_udata *udata)
{
	struct shca_ib_xrcd *xrcd = to_shca_xrcd(ib_xrcd);
	int err =
		shca_call(&to_shca_device(ib_xrcd->device)->kernel, shca_xrcd_destroy(xrcd->model));

	if (!err)
		shca_refund(xrcd->account, SHCA_CONTEXTS, 1);
	return err;
}
