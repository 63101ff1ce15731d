/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
#ifndef SHCA_PRELOAD_COPIER_H
#define SHCA_PRELOAD_COPIER_H

/*
 * Starts a copier, as drivers/hosted/copier.h describes. It ends when the socket that this returns
 * is closed everywhere. Fails with a negative errno. One caller at a time.
 */
int shca_copier_start(void);

#endif
