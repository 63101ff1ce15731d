/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
#ifndef SHCA_RDMA_CORE_REGISTER_H
#define SHCA_RDMA_CORE_REGISTER_H

/* The provider's only export. The loader's constructor calls it, with an address in the loader. */
__attribute__((visibility("default"))) void shca_register_provider(const void *in_loader);

#endif
