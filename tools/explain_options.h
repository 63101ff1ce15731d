/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The --explain and --log options. */
#ifndef SHCA_TOOLS_EXPLAIN_OPTIONS_H
#define SHCA_TOOLS_EXPLAIN_OPTIONS_H

#include <argp.h>
#include <stdbool.h>

struct shca_explain_options {
	bool explain;
	const char *log;
};

/* Its input is a struct shca_explain_options. */
extern const struct argp shca_explain_argp;

/* These two take what the options leave open from the environment, and die if it is wrong. */
bool shca_choose_explain(const struct shca_explain_options *options);

/* Returns a new absolute path, whose file now exists and can be written, or NULL for no log. */
char *shca_choose_log(const struct shca_explain_options *options);

#endif
