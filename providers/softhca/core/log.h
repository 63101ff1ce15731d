/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * Errors that explain themselves. A context that explains has a table of verbs of its own, which
 * wrap the usual ones, so that the others pay nothing.
 */
#ifndef SHCA_PROVIDER_LOG_H
#define SHCA_PROVIDER_LOG_H

#include "providers/softhca/rdma-core/library.h"
#include "transport/explain/names.h"

struct softhca_context;
struct softhca_qp;

/* Says why the running verb is refused, if explanations are on, and returns "err". */
shca_outlined shca_formats(2) int shca_because(int err, const char *format, ...);

/* The same for a function that creates something: it sets errno, and gives NULL. */
#define shca_none_because(...) shca_refuse(shca_because(__VA_ARGS__), NULL)

/* ---- For the wrappers ---- */

/* A verb that this thread is in. */
struct shca_verb {
	const char *name;
	struct softhca_context *context;
	u32 qpn;
	u32 refusals; /* the driver's count, at the start */
	bool explained;
};

/* Returns the thread's former verb, which shca_verb_end() restores. */
struct shca_verb shca_verb_begin(struct ibv_context *context, const char *name, u32 qpn);

/* Whether the verb has failed, and neither the provider nor the driver has said why. */
bool shca_verb_is_unexplained(int err);

/* Returns "err", and keeps errno. */
int shca_verb_end(struct shca_verb former, int err);

/* Prints the driver's log entries, if it has any. */
void shca_print_driver_log(struct softhca_context *context);

/* The same after an error completion, whose log entry the driver may still be making. */
void shca_print_driver_log_after_error(struct softhca_context *context);

/* The same, once the driver has tried all that it can of what was just posted. */
void shca_print_driver_log_after_post(struct softhca_qp *qp);

/* Asks the driver for log entries, and returns whether it will make them. */
bool shca_explain_start(struct softhca_context *context);

#endif
