/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The value of --memlock. */
#ifndef SHCA_TOOLS_MEMLOCK_OPTION_H
#define SHCA_TOOLS_MEMLOCK_OPTION_H

/* Returns a new string for the variable: the option's value, or else the inherited one. May die. */
char *shca_choose_memlock(const char *option);

#endif
