/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The way back: makes pieces that nobody holds private again, where that is safe. Needs the lock.
 */
#ifndef SHCA_MEMORY_RESTORE_H
#define SHCA_MEMORY_RESTORE_H

void shca_restore_pieces(void);

/* Now and then, tries again with the pieces that had to stay. */
void shca_restore_leftovers(void);

#endif
