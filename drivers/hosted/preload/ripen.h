/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
#ifndef SHCA_PRELOAD_RIPEN_H
#define SHCA_PRELOAD_RIPEN_H

#include <stdbool.h>

/*
 * Moves the pages of the regions that were taken for short-lived, if one of them has lasted or the
 * program is connecting a QP. It costs nothing while there are none. The caller is on no visit.
 */
void shca_ripen_regions(bool connecting);

#endif
