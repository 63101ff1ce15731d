// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The object that libibverbs opens. rdma-core/register.c says why it is not the provider. */
#include "providers/softhca/rdma-core/library.h"

__attribute__((constructor)) static void load(void)
{
	shca_register_provider((const void *)load);
}
