// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "drivers/common/fabric/pace.h"

#include "drivers/common/fabric/lanes.h"
#include "drivers/common/fabric/link.h"
#include "drivers/common/fabric/transit.h"

#define MBIT 1000000ULL

/* A delay that was worked out for a very slow link would outlast the link's rate. */
#define MAX_CONGESTION_DELAY SHCA_SECOND

/* In Mb/s, by InfiniBand's codes. Any other code sets no limit. */
static const u32 static_rates[] = {
	[2] = 2500,    [3] = 10000,   [4] = 30000,   [5] = 5000,    [6] = 20000,
	[7] = 40000,   [8] = 60000,   [9] = 80000,   [10] = 120000, [11] = 14000,
	[12] = 56000,  [13] = 112000, [14] = 168000, [15] = 25000,  [16] = 100000,
	[17] = 200000, [18] = 300000, [19] = 28000,  [20] = 50000,
};

u64 shca_static_rate(const struct shca_adapter *adapter, const struct shca_av *av)
{
	u64 rate = av->static_rate < ARRAY_SIZE(static_rates) ?
			   static_rates[av->static_rate] * MBIT :
			   0;

	return rate && rate < shca_port_rate(&adapter->port) ? rate : 0;
}

u64 shca_pace_gap(const struct shca_qp *sender, const struct shca_burst *burst, bool limited)
{
	const struct shca_adapter *adapter = shca_qp_context(sender)->adapter;
	u64 rate = shca_static_rate(adapter, &burst->av);
	u64 gap = rate ? shca_burst_time(burst, rate) : 0, time, delay;

	if (!limited || !shca_congestion_has_table(&adapter->congestion))
		return gap;
	time = shca_burst_time(burst, adapter->cable.shape.rate ?: shca_port_rate(&adapter->port));
	delay = shca_congestion_delay(sender, shca_av_level(&burst->av), burst->start, time);
	return delay ? max_t(u64, gap, time + min_t(u64, delay, MAX_CONGESTION_DELAY)) : gap;
}
