// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The records by which paths are found, and groups joined, while a subnet manager runs. */
#include <infiniband/sa.h>
#include <infiniband/umad_sa_mcm.h>

#include "drivers/common/fabric/route.h"
#include "drivers/hosted/daemon/cm/internal.h"

#define MEMBER_TIMEOUT_MS 5000
#define QOS_CLASS_SHIFT 4

enum path_components {
	PATH_SERVICE_ID = 3 << 0,
	PATH_DGID = 1 << 2,
	PATH_SGID = 1 << 3,
	PATH_REVERSIBLE = 1 << 11,
	PATH_COUNT = 1 << 12,
	PATH_PKEY = 1 << 13,
	PATH_QOS_CLASS = 1 << 14,
};

#define MEMBER_IDENTITY                                                \
	(UMAD_SA_MCM_COMP_MASK_MGID | UMAD_SA_MCM_COMP_MASK_PORT_GID | \
	 UMAD_SA_MCM_COMP_MASK_JOIN_STATE)
/* What the first member must say. */
#define MEMBER_CREATION                                                                           \
	(UMAD_SA_MCM_COMP_MASK_QKEY | UMAD_SA_MCM_COMP_MASK_TCLASS | UMAD_SA_MCM_COMP_MASK_PKEY | \
	 UMAD_SA_MCM_COMP_MASK_SL | UMAD_SA_MCM_COMP_MASK_FLOW_LABEL)

struct shca_sa_query *shca_cm_ask_path(struct shca_cm_id *id, u32 timeout_ms,
				       shca_sa_response_fn *on_response)
{
	struct ibv_path_record record;
	const struct shca_sa_request request = {
		.method = UMAD_METHOD_GET,
		.attribute = UMAD_SA_ATTR_PATH_REC,
		.components = PATH_SERVICE_ID | PATH_DGID | PATH_SGID | PATH_REVERSIBLE |
			      PATH_COUNT | PATH_PKEY | PATH_QOS_CLASS,
		.record = &record,
		.size = sizeof(record),
		.timeout_ms = timeout_ms,
	};
	struct ib_path_rec_data guess;

	shca_cm_query_path(id, &guess);
	memcpy(&record, guess.path_rec, sizeof(record));
	record.pkey |= cpu_to_be16(SHCA_PKEY_FULL_MEMBER);
	record.qosclass_sl = cpu_to_be16(id->tos << QOS_CLASS_SHIFT);
	return shca_sa_send(id->adapter, &request, on_response, id);
}

static struct shca_sa_query *ask_membership(const struct shca_adapter *adapter, u8 method,
					    const struct shca_gid *mgid,
					    struct umad_sa_mcmember_record record,
					    shca_sa_response_fn *on_response, void *owner)
{
	const struct shca_sa_request request = {
		.method = method,
		.attribute = UMAD_SA_ATTR_MCMEMBER_REC,
		.components = MEMBER_IDENTITY | (method == UMAD_METHOD_SET ? MEMBER_CREATION : 0),
		.record = &record,
		.size = sizeof(record),
		.timeout_ms = MEMBER_TIMEOUT_MS,
		.group = *mgid,
	};

	memcpy(record.mgid, mgid, sizeof(record.mgid));
	memcpy(record.portgid, &adapter->port.gids[0], sizeof(record.portgid));
	record.scope_state = UMAD_SA_MCM_JOIN_STATE_FULL_MEMBER;
	return shca_sa_send(adapter, &request, on_response, owner);
}

struct shca_sa_query *shca_cm_ask_to_join(const struct shca_cm_id *id, const struct shca_gid *mgid,
					  shca_sa_response_fn *on_response, void *owner)
{
	const struct umad_sa_mcmember_record record = {
		.qkey = cpu_to_be32(shca_cm_qkey(id)),
		.pkey = cpu_to_be16(id->path.pkey | SHCA_PKEY_FULL_MEMBER),
	};

	return ask_membership(id->adapter, UMAD_METHOD_SET, mgid, record, on_response, owner);
}

void shca_cm_ask_to_leave(const struct shca_adapter *adapter, const struct shca_gid *mgid)
{
	ask_membership(adapter, UMAD_SA_METHOD_DELETE, mgid, (struct umad_sa_mcmember_record){},
		       NULL, NULL);
}

struct shca_cm_path shca_cm_parse_group(const void *answer)
{
	const struct umad_sa_mcmember_record *record = answer;
	u32 sl_flow_hop = be32_to_cpu(record->sl_flow_hop);
	struct shca_cm_path path = {
		.dlid = be16_to_cpu(record->mlid),
		.sl = sl_flow_hop >> 28,
		.flow_label = sl_flow_hop >> 8 & SHCA_FLOW_LABEL_MASK,
		.hop_limit = (u8)sl_flow_hop,
		.rate = umad_sa_get_rate_mtu_or_life(record->rate),
		.traffic_class = record->tclass,
	};

	memcpy(&path.dgid, record->mgid, sizeof(path.dgid));
	return path;
}
