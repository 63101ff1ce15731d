/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The release. CMake reads it from here, since the module is built without CMake. */
#ifndef SHCA_UTIL_VERSION_H
#define SHCA_UTIL_VERSION_H

#define SHCA_VERSION_MAJOR 0
#define SHCA_VERSION_MINOR 1
#define SHCA_VERSION_PATCH 0

#endif
