/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
#ifndef SHCA_TOOLS_ARGUMENTS_H
#define SHCA_TOOLS_ARGUMENTS_H

#include <argp.h>

/* argp_parse(), whose complaints about options spell control characters out. */
void shca_parse_arguments(const struct argp *argp, int argc, char **argv, unsigned int flags,
			  void *input);

#endif
