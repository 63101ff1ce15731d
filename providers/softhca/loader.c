// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The object that libibverbs opens. register.c says why it is not the provider itself. */
#include "providers/softhca/rdma-core/register.h"

__attribute__((constructor)) static void load(void)
{
	shca_register_provider((const void *)load);
}
