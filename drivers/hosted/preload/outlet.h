/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Tells the daemon where this process's explanations go. */
#ifndef SHCA_PRELOAD_OUTLET_H
#define SHCA_PRELOAD_OUTLET_H

#include <stdbool.h>

/*
 * For a new connection. Standard error is lent only "with_stderr": a pipe stays open for as long
 * as the daemon has it.
 */
void shca_outlet_lend(int connection, bool with_stderr);

#endif
