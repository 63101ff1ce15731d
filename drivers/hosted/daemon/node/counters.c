// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* A port's counters, under the names that Linux and mlx5 give them in sysfs. */
#include "drivers/hosted/daemon/node/node.h"

#include "drivers/common/management/pma.h"

struct counter {
	enum {
		TRAFFIC,
		PORT_ERROR,
		TRANSPORT_ERROR,
		REMOTE_ERROR /* only on Ethernet */
	} kind;
	const char *name;
	u64 value;
};

struct counters {
	struct counter all[SHCA_COUNTERS];
};

static struct counters read_counters(struct shca_adapter *adapter)
{
	const struct shca_counts counts = shca_port_counts(adapter->fabric->sw, &adapter->port);
	const struct shca_transport_errors *errors = &adapter->errors;
	const struct shca_remote_errors *remote = &adapter->gateway.errors;
	const struct shca_port *port = &adapter->port;

	return (struct counters){ {
		{ TRAFFIC, "port_xmit_data", counts.of[SHCA_COUNT_SENT_WORDS] },
		{ TRAFFIC, "port_rcv_data", counts.of[SHCA_COUNT_RECEIVED_WORDS] },
		{ TRAFFIC, "port_xmit_packets", counts.of[SHCA_COUNT_SENT_PACKETS] },
		{ TRAFFIC, "port_rcv_packets", counts.of[SHCA_COUNT_RECEIVED_PACKETS] },
		{ PORT_ERROR, "link_downed", counts.of[SHCA_COUNT_LINK_DOWNS] },
		{ PORT_ERROR, "port_xmit_discards", counts.of[SHCA_COUNT_DISCARDS] },
		{ PORT_ERROR, "port_rcv_errors", counts.of[SHCA_COUNT_RECEIVE_ERRORS] },
		/* Monitors insist on these, which count what cannot happen here. */
		{ PORT_ERROR, "symbol_error", 0 },
		{ PORT_ERROR, "link_error_recovery", 0 },
		{ PORT_ERROR, "port_rcv_remote_physical_errors", 0 },
		{ PORT_ERROR, "port_rcv_switch_relay_errors", 0 },
		{ PORT_ERROR, "port_xmit_constraint_errors", 0 },
		{ PORT_ERROR, "port_rcv_constraint_errors", 0 },
		{ PORT_ERROR, "local_link_integrity_errors", 0 },
		{ PORT_ERROR, "excessive_buffer_overrun_errors", 0 },
		{ PORT_ERROR, "VL15_dropped", 0 },
		{ TRANSPORT_ERROR, "req_cqe_error", errors->failed_requests },
		{ TRANSPORT_ERROR, "req_remote_access_errors", errors->remote_access_errors },
		{ TRANSPORT_ERROR, "req_remote_invalid_request", errors->remote_invalid_requests },
		{ TRANSPORT_ERROR, "req_transport_retries_exceeded", errors->retries_exceeded },
		{ TRANSPORT_ERROR, "req_rnr_retries_exceeded", errors->rnr_retries_exceeded },
		{ TRANSPORT_ERROR, "resp_remote_access_errors", errors->refused_accesses },
		{ TRANSPORT_ERROR, "local_ack_timeout_err", errors->ack_timeouts },
		{ TRANSPORT_ERROR, "out_of_buffer", errors->missing_receives },
		{ REMOTE_ERROR, "rx_bad_length", remote->bad_lengths },
		{ REMOTE_ERROR, "rx_icrc_encapsulated", remote->bad_icrcs },
		{ REMOTE_ERROR, "rx_bad_opcode", remote->bad_opcodes },
		{ REMOTE_ERROR, "rx_bad_pkey", remote->bad_pkeys },
		{ REMOTE_ERROR, "rx_bad_qkey", port->qkey_violations },
		{ REMOTE_ERROR, "rx_bad_qp", remote->bad_qps },
		{ REMOTE_ERROR, "rx_bad_source", remote->bad_sources },
		{ REMOTE_ERROR, "rx_bad_mad", remote->bad_mads },
		{ REMOTE_ERROR, "rx_overflow", remote->overflows },
		{ REMOTE_ERROR, "resp_invalid_request", remote->invalid_requests },
		{ REMOTE_ERROR, "duplicate_request", remote->duplicates },
		{ REMOTE_ERROR, "out_of_sequence", remote->out_of_sequence },
		{ REMOTE_ERROR, "packet_seq_err", remote->sequence_naks },
		{ REMOTE_ERROR, "req_stray_answer", remote->stray_answers },
		{ REMOTE_ERROR, "tx_failed", remote->unsent },
	} };
}

static bool exists(const struct counter *counter, const struct shca_adapter *adapter)
{
	return counter->kind != REMOTE_ERROR || adapter->port.ethernet;
}

static int write_files(struct shca_hca *hca, bool all)
{
	const struct counters counters = read_counters(hca->adapter);

	for (int i = 0; i < SHCA_COUNTERS; i++) {
		const struct counter *counter = &counters.all[i];
		int err;

		if (!exists(counter, hca->adapter) ||
		    (!all && counter->value == hca->shown_counters[i]))
			continue;
		err = shca_sysfs_set_counter(
			&hca->sysfs, counter->kind >= TRANSPORT_ERROR ? "hw_counters" : "counters",
			counter->name, counter->value);
		if (err)
			return err;
		hca->shown_counters[i] = counter->value;
	}
	return 0;
}

int shca_counters_publish(struct shca_hca *hca)
{
	return write_files(hca, true);
}

static void on_second(evutil_socket_t fd, short what, void *node)
{
	shca_counters_refresh(node);
}

int shca_counters_refresh(struct shca_node *node)
{
	struct shca_hca *hca;
	int err = 0;

	if (!node->counter_timer)
		node->counter_timer = evtimer_new(node->daemon->base, on_second, node);
	if (!node->counter_timer)
		return -ENOMEM;
	evtimer_add(node->counter_timer, (&(struct timeval){ .tv_sec = 1 }));
	shca_for_each_hca(hca, node)
		err = err ?: write_files(hca, false);
	return err;
}

void shca_counters_stop(struct shca_node *node)
{
	if (node->counter_timer)
		event_free(node->counter_timer);
	node->counter_timer = NULL;
}

json_t *shca_counters_describe_errors(struct shca_adapter *adapter)
{
	const struct counters counters = read_counters(adapter);
	json_t *errors = json_object();

	for (const struct counter *c = counters.all; c < counters.all + SHCA_COUNTERS; c++)
		if (c->kind != TRAFFIC && exists(c, adapter))
			json_object_set_new(errors, c->name, json_integer((json_int_t)c->value));
	return errors;
}
