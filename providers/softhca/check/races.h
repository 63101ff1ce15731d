/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * For programs built with ThreadSanitizer. It sees the provider's calls of memmove() and malloc()
 * but not the atomics that order them, so it is told to ignore them, as it would an adapter's DMA.
 * It is also told that a post happens before its completion.
 *
 * Each of these wraps the data path's functions if the program has that runtime.
 */
#ifndef SHCA_CHECKERS_RACES_H
#define SHCA_CHECKERS_RACES_H

#include "providers/softhca/rdma-core/driver.h"

void shca_guard_ops(struct verbs_context_ops *ops);
void shca_guard_wr_ex(struct ibv_qp_ex *qp);
void shca_guard_cq(struct ibv_cq_ex *cq);

#endif
