// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "drivers/common/management/pma.h"

#include "drivers/common/management/attributes.h"

#define CAP_ALL_PORTS (1 << 8)
#define CAP_EXTENDED_WITHOUT_IETF (1 << 10) /* unicast and multicast are not told apart */

/* The local route header, the base transport header and the invariant CRC. */
#define PACKET_OVERHEAD 24

/* What comes in at a port of the switch is what its adapter sends. */
static struct shca_port_traffic traffic_at(const struct shca_switch *sw, struct shca_port *port)
{
	const struct shca_adapter *adapter = shca_port_adapter(sw, port);
	struct shca_port_traffic far = {};

	if (adapter)
		return sw->fabric->ops->port_traffic(adapter);
	if (shca_adapter_behind(port))
		far = sw->fabric->ops->port_traffic(shca_adapter_behind(port));
	return (struct shca_port_traffic){
		.sent_packets = far.received_packets,
		.sent_bytes = far.received_bytes,
		.received_packets = far.sent_packets,
		.received_bytes = far.sent_bytes,
	};
}

static u64 words(u64 packets, u64 bytes)
{
	return (bytes + packets * PACKET_OVERHEAD) / 4;
}

static struct shca_counts totals(const struct shca_switch *sw, struct shca_port *port)
{
	const struct shca_port_traffic traffic = traffic_at(sw, port);

	return (struct shca_counts){ {
		[SHCA_COUNT_LINK_DOWNS] = port->link_downs,
		[SHCA_COUNT_RECEIVE_ERRORS] = port->losses,
		[SHCA_COUNT_RELAY_ERRORS] = port->management.relay_errors,
		[SHCA_COUNT_DISCARDS] = port->discards,
		[SHCA_COUNT_OUTBOUND_VIOLATIONS] = port->management.outbound_violations,
		[SHCA_COUNT_INBOUND_VIOLATIONS] = port->management.inbound_violations,
		[SHCA_COUNT_SENT_WORDS] = words(traffic.sent_packets, traffic.sent_bytes),
		[SHCA_COUNT_RECEIVED_WORDS] =
			words(traffic.received_packets, traffic.received_bytes),
		[SHCA_COUNT_SENT_PACKETS] = traffic.sent_packets,
		[SHCA_COUNT_RECEIVED_PACKETS] = traffic.received_packets,
	} };
}

struct shca_counts shca_port_counts(const struct shca_switch *sw, struct shca_port *port)
{
	struct shca_counts counts = totals(sw, port);

	for (int i = 0; i < SHCA_PORT_COUNTERS; i++)
		counts.of[i] -= port->management.counter_bases[i];
	return counts;
}

static void reset_counters(const struct shca_switch *sw, struct shca_port *port, u16 mask)
{
	const struct shca_counts counts = totals(sw, port);

	for (int i = 0; i < SHCA_PORT_COUNTERS; i++)
		if (mask & 1U << i)
			port->management.counter_bases[i] = counts.of[i];
}

/* The ports that a request selects are those from *first up to *end. */
static bool select_ports(const struct shca_mad_call *call, struct shca_port **first,
			 struct shca_port **end)
{
	const struct shca_counter_selection *selection = call->in;
	bool all = selection->port == SHCA_ALL_PORTS;

	*first = shca_call_port(call, all ? 1 : selection->port);
	if (*first)
		*end = *first + (all && !call->adapter ? call->sw->port_count : 1);
	return *first;
}

static bool sum_up(const struct shca_mad_call *call, struct shca_counts *sum)
{
	struct shca_port *port, *end;

	memcpy(call->out, call->in, sizeof(struct shca_counter_selection));
	if (!select_ports(call, &port, &end))
		return false;
	for (*sum = (struct shca_counts){}; port < end; port++) {
		const struct shca_counts counts = shca_port_counts(call->sw, port);

		for (int i = 0; i < SHCA_PORT_COUNTERS; i++)
			sum->of[i] += counts.of[i];
	}
	return true;
}

/* "first" is the counter that the selection's lowest bit stands for. */
static enum shca_mad_status reset(const struct shca_mad_call *call, int first)
{
	const struct shca_counter_selection *selection = call->in;
	u16 mask = be16_to_cpu(selection->counters) << first;
	struct shca_port *port, *end;

	if (!select_ports(call, &port, &end))
		return SHCA_MAD_BAD_VALUE;
	for (; port < end; port++)
		reset_counters(call->sw, port, mask);
	return SHCA_MAD_OK;
}

static enum shca_mad_status get_class_port_info(const struct shca_mad_call *call)
{
	shca_class_describe(call, CAP_ALL_PORTS | CAP_EXTENDED_WITHOUT_IETF);
	return SHCA_MAD_OK;
}

static u8 count8(u64 count)
{
	return min_t(u64, count, 0xff);
}

static enum shca_mad_status get_counters(const struct shca_mad_call *call)
{
	struct shca_port_counters *out = call->out;
	struct shca_counts sum;

	if (!sum_up(call, &sum))
		return SHCA_MAD_BAD_VALUE;
	out->link_downs = count8(sum.of[SHCA_COUNT_LINK_DOWNS]);
	out->receive_errors = shca_count16(sum.of[SHCA_COUNT_RECEIVE_ERRORS]);
	out->relay_errors = shca_count16(sum.of[SHCA_COUNT_RELAY_ERRORS]);
	out->discards = shca_count16(sum.of[SHCA_COUNT_DISCARDS]);
	out->outbound_violations = count8(sum.of[SHCA_COUNT_OUTBOUND_VIOLATIONS]);
	out->inbound_violations = count8(sum.of[SHCA_COUNT_INBOUND_VIOLATIONS]);
	for (size_t i = 0; i < ARRAY_SIZE(out->traffic); i++)
		out->traffic[i] = cpu_to_be32(min_t(u64, sum.of[SHCA_COUNT_SENT_WORDS + i], ~0U));
	return SHCA_MAD_OK;
}

static enum shca_mad_status set_counters(const struct shca_mad_call *call)
{
	return reset(call, 0);
}

static enum shca_mad_status get_extended_counters(const struct shca_mad_call *call)
{
	struct shca_extended_counters *out = call->out;
	struct shca_counts sum;

	if (!sum_up(call, &sum))
		return SHCA_MAD_BAD_VALUE;
	for (size_t i = 0; i < ARRAY_SIZE(out->traffic); i++)
		out->traffic[i] = cpu_to_be64(sum.of[SHCA_COUNT_SENT_WORDS + i]);
	return SHCA_MAD_OK;
}

static enum shca_mad_status set_extended_counters(const struct shca_mad_call *call)
{
	return reset(call, SHCA_COUNT_SENT_WORDS);
}

static const struct shca_attribute attributes[] = {
	{ SHCA_ATTR_CLASS_PORT_INFO, SHCA_ON_ALL, get_class_port_info, NULL },
	{ SHCA_ATTR_PORT_COUNTERS, SHCA_ON_ALL, get_counters, set_counters },
	{ SHCA_ATTR_EXTENDED_COUNTERS, SHCA_ON_ALL, get_extended_counters, set_extended_counters },
	{},
};

const struct shca_agent shca_pma = {
	.version = 1,
	.data_offset = SHCA_PMA_DATA_OFFSET,
	.data_size = SHCA_MAD_SIZE - SHCA_PMA_DATA_OFFSET,
	.attributes = attributes,
};
