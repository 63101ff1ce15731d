/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* A QP's pace: the gaps that a static rate and congestion control put between its bursts. */
#ifndef SHCA_COMMON_FABRIC_PACE_H
#define SHCA_COMMON_FABRIC_PACE_H

#include "drivers/common/fabric/burst.h"

/* In bits a second, or 0 if it is no lower than the port's own. */
u64 shca_static_rate(const struct shca_adapter *adapter, const struct shca_av *av);

/* From the start of the burst to the earliest start of the next. "limited" if a link has a rate. */
u64 shca_pace_gap(const struct shca_qp *sender, const struct shca_burst *burst, bool limited);

#endif
