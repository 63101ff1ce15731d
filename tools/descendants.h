/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
#ifndef SHCA_TOOLS_DESCENDANTS_H
#define SHCA_TOOLS_DESCENDANTS_H

/*
 * Ends every process below this one, which must be a subreaper: with SIGTERM and, after a short
 * grace, with SIGKILL. Daemons are spared, since others may use them; idle ones leave by
 * themselves.
 */
void shca_end_descendants(void);

#endif
