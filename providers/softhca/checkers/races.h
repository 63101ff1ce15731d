/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * For programs built with ThreadSanitizer. It sees the provider's calls of memmove() and malloc()
 * but not the atomics that order them, so it is told to ignore them, as it would an adapter's DMA.
 * It is also told that a post happens before its completion.
 *
 * Each of these wraps the object's data path if the program has that runtime.
 */
#ifndef SHCA_CHECKERS_RACES_H
#define SHCA_CHECKERS_RACES_H

#include <infiniband/verbs.h>

void shca_guard_context(struct ibv_context *context);
void shca_guard_builder(struct ibv_qp_ex *qp);
void shca_guard_cq(struct ibv_cq_ex *cq);

#endif
