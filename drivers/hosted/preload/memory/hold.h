/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* What a fork does to the holds. Needs the lock. */
#ifndef SHCA_MEMORY_HOLD_H
#define SHCA_MEMORY_HOLD_H

/* Sends every piece back and has all holds, present and future, copied. Peers must be stopped. */
void shca_holds_unshare(void);

/* In a new child, which holds nothing. Releasing an inherited hold there has no effect. */
void shca_holds_forget(void);

#endif
