/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
#ifndef SHCA_UTIL_UNITS_H
#define SHCA_UTIL_UNITS_H

/* Times count nanoseconds. */
#define SHCA_MICROSECOND 1000ULL
#define SHCA_MILLISECOND 1000000ULL
#define SHCA_SECOND 1000000000ULL

/* A share, of packets or of operations, counts parts of this. */
#define SHCA_WHOLE_SHARE 1000000000

#endif
