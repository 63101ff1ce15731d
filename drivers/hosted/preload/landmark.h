/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
#ifndef SHCA_PRELOAD_LANDMARK_H
#define SHCA_PRELOAD_LANDMARK_H

#include "drivers/hosted/landmark.h"

/* Makes the process's landmark at its first call. The caller holds off fork(). */
struct shca_landmark shca_own_landmark(void);

#endif
