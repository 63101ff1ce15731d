/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The subnet management agent: sma.c has its table, its key and the attributes of a node. */
#ifndef SHCA_COMMON_MANAGEMENT_SMA_H
#define SHCA_COMMON_MANAGEMENT_SMA_H

#include "drivers/common/management/agent.h"

#define SHCA_SMA_VERSION 1

enum shca_node_type {
	SHCA_NODE_ADAPTER = 1,
	SHCA_NODE_SWITCH,
};

extern const struct shca_agent shca_sma;

static inline bool shca_sma_has_key(const struct shca_mad_call *call)
{
	__be64 key = call->home->management.m_key;

	return !key || !call->from || call->request->smp.m_key == key;
}

/* ---- sma_port.c ---- */

enum shca_mad_status shca_get_port_info(const struct shca_mad_call *call);
enum shca_mad_status shca_set_port_info(const struct shca_mad_call *call);

/* ---- sma_tables.c ---- */

enum shca_mad_status shca_get_guid_info(const struct shca_mad_call *call);
enum shca_mad_status shca_set_guid_info(const struct shca_mad_call *call);
enum shca_mad_status shca_get_pkey_table(const struct shca_mad_call *call);
enum shca_mad_status shca_set_pkey_table(const struct shca_mad_call *call);

/* ---- sma_switch.c ---- */

enum shca_mad_status shca_get_switch_info(const struct shca_mad_call *call);
enum shca_mad_status shca_set_switch_info(const struct shca_mad_call *call);
enum shca_mad_status shca_get_linear_table(const struct shca_mad_call *call);
enum shca_mad_status shca_set_linear_table(const struct shca_mad_call *call);
enum shca_mad_status shca_get_multicast_table(const struct shca_mad_call *call);
enum shca_mad_status shca_set_multicast_table(const struct shca_mad_call *call);

/* ---- sma_qos.c ---- */

enum shca_mad_status shca_get_sl_to_vl(const struct shca_mad_call *call);
enum shca_mad_status shca_set_sl_to_vl(const struct shca_mad_call *call);
enum shca_mad_status shca_get_vl_arbitration(const struct shca_mad_call *call);
enum shca_mad_status shca_set_vl_arbitration(const struct shca_mad_call *call);

#endif
