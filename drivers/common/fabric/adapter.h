/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* A channel adapter: its identity, its port and its counters. */
#ifndef SHCA_COMMON_FABRIC_ADAPTER_H
#define SHCA_COMMON_FABRIC_ADAPTER_H

#include "drivers/common/fabric/port.h"
#include "drivers/common/fabric/wire.h"
#include "util/version.h"

#define SHCA_VENDOR_ID 0x025348 /* the locally administered prefix of our GUIDs */
#define SHCA_HARDWARE_VERSION 1
#define SHCA_FIRMWARE_VERSION \
	((u64)SHCA_VERSION_MAJOR << 32 | SHCA_VERSION_MINOR << 16 | SHCA_VERSION_PATCH)

#define SHCA_PORTS 1
#define SHCA_MANAGEMENT_QPS 2
#define SHCA_COMP_VECTORS 64

enum shca_device_caps {
	SHCA_DEVICE_BAD_QKEY_COUNTER = 1 << 2,
	SHCA_DEVICE_CURRENT_QP_STATE = 1 << 7,
	SHCA_DEVICE_SYS_IMAGE_GUID = 1 << 11,
	SHCA_DEVICE_RC_RNR_NAK = 1 << 12,
	SHCA_DEVICE_MEM_WINDOW = 1 << 17,
	SHCA_DEVICE_XRC = 1 << 20,
	SHCA_DEVICE_MEM_WINDOW_TYPE_2B = 1 << 24,
	SHCA_DEVICE_CAPS = SHCA_DEVICE_BAD_QKEY_COUNTER | SHCA_DEVICE_CURRENT_QP_STATE |
			   SHCA_DEVICE_SYS_IMAGE_GUID | SHCA_DEVICE_RC_RNR_NAK |
			   SHCA_DEVICE_MEM_WINDOW | SHCA_DEVICE_XRC |
			   SHCA_DEVICE_MEM_WINDOW_TYPE_2B,
};

/* Requests and the data that answers them, without headers. Acknowledgements are left out. */
struct shca_port_traffic {
	u64 sent_packets, sent_bytes;
	u64 received_packets, received_bytes;
};

struct shca_adapter {
	struct shca_fabric *fabric;
	void *backend_data;
	u32 number; /* from 1, and the first LID of an InfiniBand port, if that is free */
	__be64 guid;
	char description[SHCA_DESCRIPTION_SIZE];
	struct shca_port port;
	struct shca_cable cable;
	struct shca_adapter_congestion congestion;
	struct shca_gateway gateway;
	struct shca_endpoint endpoints[SHCA_MANAGEMENT_QPS]; /* QP 0 and QP 1 */
	struct shca_qp *management_qps[SHCA_MANAGEMENT_QPS]; /* a backend's, which get their MADs */
	struct list_head contexts;
	struct shca_port_traffic former_traffic; /* of contexts that have gone */
	struct shca_transport_errors errors;
};

static inline bool shca_qpn_is_management(u32 qpn)
{
	return qpn < SHCA_MANAGEMENT_QPS;
}

/* Its GUID and number follow from the count of earlier adapters. See switch.h for its state. */
int shca_adapter_create(struct shca_fabric *fabric, struct shca_adapter **adapter);
/* The same with a GUID, and a number below the multicast LIDs, that no adapter has. */
int shca_adapter_create_at(struct shca_fabric *fabric, u32 number, __be64 guid,
			   struct shca_adapter **adapter);
void shca_adapter_destroy(struct shca_adapter *adapter);

/* Makes a new adapter a RoCE adapter: it has no LID, and its first two GIDs are link-local. */
void shca_adapter_use_ethernet(struct shca_adapter *adapter);

/* Traffic from and to the GID that was at the index stops. */
void shca_adapter_set_gid(struct shca_adapter *adapter, u32 index, const struct shca_gid *gid);

/* With SHCA_PORT_IS_SM, this is how a subnet manager takes the subnet over, and leaves it. */
void shca_port_change_caps(struct shca_adapter *adapter, u32 set, u32 clear);

/* Takes up to SHCA_DESCRIPTION_SIZE bytes, which need no terminator. */
void shca_adapter_set_description(struct shca_adapter *adapter, const char *text);

#endif
