/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * The direct path reaches a program's own buffers by their addresses, so it faults on a region that
 * has been unmapped, where an adapter would use the pinned pages. Nothing short of a system call
 * for each request could prevent that. This explains the fault before it ends the program.
 */
#ifndef SHCA_PROVIDER_UNMAPPED_H
#define SHCA_PROVIDER_UNMAPPED_H

struct shca_context;

/* A program that handles or ignores SIGSEGV keeps its own disposition. */
void shca_explain_faults(struct shca_context *context);
void shca_stop_explaining_faults(struct shca_context *context);

#endif
