// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* XRC domains. The core shares them, and their target QPs, between processes. */
#include "drivers/linux/verbs.h"

int shca_ib_alloc_xrcd(struct ib_xrcd *xrcd, struct ib_udata *udata)
{
	struct shca_ib_device *device = to_shca_device(xrcd->device);

	return shca_call(&device->kernel,
			 shca_xrcd_create(device->model, &to_shca_xrcd(xrcd)->model));
}

int shca_ib_dealloc_xrcd(struct ib_xrcd *xrcd, struct ib_udata *udata)
{
	return shca_call(&to_shca_device(xrcd->device)->kernel,
			 shca_xrcd_destroy(to_shca_xrcd(xrcd)->model));
}
