/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * Lets a thread that keeps polling in vain yield, since what it waits for may need its core. It
 * yields almost at once while others make use of that, and rarely while they do not.
 */
#ifndef SHCA_PROVIDER_IDLE_H
#define SHCA_PROVIDER_IDLE_H

#include <stdbool.h>

/* Returns whether a yield is due. */
bool shca_idle_found_nothing(void);
void shca_idle_yield_if_due(void);
void shca_idle_found_work(void);

#endif
