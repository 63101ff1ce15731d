/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* For our own processes, which serve many programs and so keep nothing of their starter's. */
#ifndef SHCA_HOSTED_INHERITANCE_H
#define SHCA_HOSTED_INHERITANCE_H

/* Raises each soft limit that could stop it to the hard one. */
void shca_raise_soft_limits(void);

/*
 * Leaves its directory, signal handling and affinity and, where the process has the privilege, its
 * hard limits and low priority. The standard streams become /dev/null. The input moves to
 * SHCA_FIRST_INPUT, and other descriptors close. Returns a negative errno on failure.
 */
int shca_disown_starter(void);

#define SHCA_FIRST_INPUT 3

#endif
