/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The directories of the machine's sysfs that list our PCI domain beside its own. */
#ifndef SHCA_PRELOAD_PCI_LISTING_H
#define SHCA_PRELOAD_PCI_LISTING_H

/* Returns the directory's usual name if it is such a listing, or NULL. "" means "dir" itself. */
const char *shca_pci_listing_at(int dir, const char *path);

/* Returns the path from its first component that is named after our domain, or NULL. */
const char *shca_pci_component(const char *path);

#endif
