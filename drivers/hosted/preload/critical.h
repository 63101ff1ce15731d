/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * A system call is not entered again by a signal handler, left by longjmp() or cancelled half way.
 * The code that stands in for one runs between these calls, which nest, to get the same promise.
 */
#ifndef SHCA_PRELOAD_CRITICAL_H
#define SHCA_PRELOAD_CRITICAL_H

void shca_critical_enter(void);
void shca_critical_leave(void);

/* Waits for poll events. However long it takes, a signal that has no handler can end the wait. */
void shca_critical_wait(int fd, short events);

/* One step of a wait that no descriptor ends. */
void shca_critical_pause(long ms);

#endif
