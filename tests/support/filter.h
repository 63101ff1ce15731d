/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Seccomp filters that kill the process. Its children inherit them. */
#ifndef TESTS_SUPPORT_FILTER_H
#define TESTS_SUPPORT_FILTER_H

void die_on_call(long number);

/* At prctl(PR_SET_DUMPABLE, 1). */
void die_on_becoming_dumpable(void);

#endif
