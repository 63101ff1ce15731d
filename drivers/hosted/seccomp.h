/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* A seccomp filter may answer process_vm_writev() by killing the caller, and cannot be read. */
#ifndef SHCA_HOSTED_SECCOMP_H
#define SHCA_HOSTED_SECCOMP_H

#include <stdbool.h>

/* How many filters "softhca run" had, if it found them harmless. A thread can only gain more. */
#define SHCA_ENV_HARMLESS_FILTERS "SOFTHCA_HARMLESS_FILTERS"

/* The calling thread's, or -1 if that cannot be told. */
long shca_seccomp_filters(void);

/* Makes the calls in a copy of this process, and so is not for use inside a user's program. */
bool shca_seccomp_is_harmless(void);

#endif
