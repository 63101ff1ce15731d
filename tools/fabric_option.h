/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Which fabric a command addresses. */
#ifndef SHCA_TOOLS_FABRIC_OPTION_H
#define SHCA_TOOLS_FABRIC_OPTION_H

#include <argp.h>
#include <stdint.h>

/* The --fabric option. Its input is a "const char *". */
extern const struct argp shca_fabric_argp;

/*
 * Each returns the absolute path of a usable fabric in a new string, or dies. The directory need
 * not exist: the daemon makes it. Without a name, the fabric is the inherited or the default one.
 */
char *shca_choose_fabric(const char *name);
char *shca_choose_private_fabric(void);

/* For a name that nobody else has. May die. */
uint64_t shca_random_token(void);

#endif
