// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "drivers/common/fabric/burst.h"
#include "drivers/common/fabric/lanes.h"
#include "util/random.h"

#define THRESHOLDS 16
#define MAX_EVENTS 0xffff

/* An entry of the table is a shift and a multiplier. */
#define MULTIPLIER_BITS 14

/* The log's codes. */
enum logged_service {
	LOGGED_RC = 0,
	LOGGED_UC = 1,
	LOGGED_UD = 3
};

/* Makes room for an event at the start of a log. */
static void push_down(void *events, size_t log_size, size_t event_size, u16 *new_events)
{
	memmove(events + event_size, events, log_size - event_size);
	*new_events += *new_events < MAX_EVENTS;
}

/* ---- At the switch ---- */

static u32 mask_byte(u32 port)
{
	return SHCA_PORT_MASK_SIZE - 1 - port / 8;
}

static void log_mark(struct shca_switch_congestion *congestion, u32 port,
		     const struct shca_burst *burst, u64 time)
{
	push_down(congestion->events, sizeof(congestion->events), sizeof(*congestion->events),
		  &congestion->new_events);
	congestion->events[0] = (struct shca_switch_event){
		.slid = cpu_to_be16(burst->path.slid),
		.dlid = cpu_to_be16(burst->av.dlid),
		.level = cpu_to_be32((u32)shca_av_level(&burst->av) << 28),
		.timestamp = shca_congestion_timestamp(time),
	};
	congestion->marking_ports[mask_byte(port)] |= 1 << port % 8;
}

/* By chance, since marks at even distances could all fall on one of several inputs. */
static bool draws_mark(struct shca_switch_congestion *congestion, u32 packets, u32 between)
{
	while (packets--)
		if (!(shca_random_at(0, congestion->draws++) % (between + 1)))
			return true;
	return false;
}

bool shca_congestion_marks(const struct shca_adapter *to, const struct shca_burst *burst, u64 time,
			   u32 backlog, bool victim)
{
	const struct shca_port *output = shca_switch_port_of(to);
	struct shca_switch_congestion *congestion = &to->fabric->sw->congestion;
	u32 port = output ? output->management.number : 0, packets = shca_burst_packets(burst);
	const struct shca_marking *marking = &congestion->markings[port];

	if (!output || !marking->threshold ||
	    backlog * THRESHOLDS < (THRESHOLDS - marking->threshold) * (u32)SHCA_BUFFER_BURSTS)
		return false;
	if (victim && !(congestion->setting.victim_mask[mask_byte(port)] >> port % 8 & 1))
		return false;
	if (shca_burst_wire_size(burst) < packets * marking->packet_size * SHCA_CREDIT_SIZE ||
	    !draws_mark(congestion, packets, be16_to_cpu(marking->rate)))
		return false;
	log_mark(congestion, port, burst, time);
	return true;
}

/* ---- At the source ---- */

/* The timer runs all the time, and takes one off at each expiry. A period of 0 takes all. */
static u32 index_at(const struct shca_adapter_congestion *congestion,
		    const struct shca_throttle *throttle, u8 level, u64 time)
{
	const struct shca_level_setting *setting = &congestion->settings[level];
	u64 period = (u64)be16_to_cpu(setting->timer) * SHCA_CONGESTION_TICK;
	u64 expiries = period ?
			       max_t(u64, time, throttle->time) / period - throttle->time / period :
			       U64_MAX;
	u32 index = throttle->index - min_t(u64, throttle->index, expiries);

	return min_t(u32, max_t(u32, index, setting->min_index), congestion->index_limit);
}

static void log_trigger(const struct shca_endpoint *endpoint, const struct shca_burst *burst,
			u8 level)
{
	struct shca_adapter *adapter = endpoint->adapter;
	struct shca_adapter_congestion *congestion = &adapter->congestion;
	u32 service = shca_endpoint_is_reliable(endpoint)  ? LOGGED_RC :
		      endpoint->service == SHCA_SERVICE_UC ? LOGGED_UC :
							     LOGGED_UD;

	push_down(congestion->events, sizeof(congestion->events), sizeof(*congestion->events),
		  &congestion->new_events);
	congestion->events[0] = (struct shca_adapter_event){
		.qpn_level_and_service = cpu_to_be32(endpoint->qpn << 8 | level << 4 | service),
		.remote_qpn = cpu_to_be32(burst->chunk.src_qpn << 8),
		.lid = cpu_to_be16(burst->av.dlid),
		.remote_lid = cpu_to_be16(burst->path.slid),
		.timestamp = shca_congestion_timestamp(burst->arrival),
	};
	congestion->event_levels |= 1 << level;
}

void shca_congestion_slow_down(struct shca_endpoint *endpoint, const struct shca_burst *burst)
{
	struct shca_adapter_congestion *congestion = &endpoint->adapter->congestion;
	u8 level = shca_av_level(endpoint->av ?: &burst->av);
	const struct shca_level_setting *setting = &congestion->settings[level];
	struct shca_throttle *throttle =
		congestion->by_level ? &congestion->throttles[level] : &endpoint->throttle;
	u32 before = index_at(congestion, throttle, level, burst->arrival);

	throttle->index = min_t(u32, before + setting->increase, congestion->index_limit);
	throttle->time = max_t(u64, throttle->time, burst->arrival);
	if (before < setting->trigger_threshold && throttle->index >= setting->trigger_threshold)
		log_trigger(endpoint, burst, level);
}

u64 shca_congestion_delay(const struct shca_endpoint *endpoint, u8 level, u64 time, u64 duration)
{
	const struct shca_adapter_congestion *congestion = &endpoint->adapter->congestion;
	const struct shca_throttle *throttle =
		congestion->by_level ? &congestion->throttles[level] : &endpoint->throttle;
	u32 entry = be16_to_cpu(congestion->table[index_at(congestion, throttle, level, time)]);

	return duration * (entry & ((1U << MULTIPLIER_BITS) - 1)) >> (entry >> MULTIPLIER_BITS);
}
