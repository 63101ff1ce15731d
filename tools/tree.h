/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The command's other parts, which it finds from its own place so that the tree can be moved. */
#ifndef SHCA_TOOLS_TREE_H
#define SHCA_TOOLS_TREE_H

#include "drivers/hosted/ipc/fabric.h"
#include "drivers/hosted/ipc/spawn.h"

#define SHCA_PRELOAD "libsofthca-preload.so"
/* What stands for it in LD_PRELOAD. */
#define SHCA_FILTER "libsofthca-filter.so"
/* libibverbs adds "-rdmav", its private ABI number and ".so". */
#define SHCA_PROVIDER "libsofthca"

/* Each returns an absolute path in a new string, or dies. */
char *shca_find_command(void);
char *shca_find_libraries(void);
char *shca_find_daemon(void);

shca_find_program shca_find_own_program;

#endif
