/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
#ifndef SHCA_TOOLS_UNREACHABLE_H
#define SHCA_TOOLS_UNREACHABLE_H

/* Prints a line if the command is a program for RDMA into which no library can be preloaded. */
void shca_warn_if_unreachable(const char *command);

#endif
