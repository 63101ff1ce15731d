// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The records by which paths are found, and groups joined, while a subnet manager runs. */
#include <infiniband/sa.h>

#include "drivers/common/fabric/partition.h"
#include "drivers/hosted/daemon/cm/internal.h"

#define ATTR_PATH_RECORD 0x35
#define ATTR_MEMBER_RECORD 0x38
#define MEMBER_TIMEOUT_MS 5000
#define FULL_MEMBER 1
#define QOS_CLASS_SHIFT 4
#define RECORD_VALUE_MASK 0x3f

enum path_components {
	PATH_SERVICE_ID = 3 << 0,
	PATH_DGID = 1 << 2,
	PATH_SGID = 1 << 3,
	PATH_REVERSIBLE = 1 << 11,
	PATH_COUNT = 1 << 12,
	PATH_PKEY = 1 << 13,
	PATH_QOS_CLASS = 1 << 14,
};

enum member_components {
	MEMBER_MGID = 1 << 0,
	MEMBER_PORT_GID = 1 << 1,
	MEMBER_QKEY = 1 << 2,
	MEMBER_TRAFFIC_CLASS = 1 << 6,
	MEMBER_PKEY = 1 << 7,
	MEMBER_SL = 1 << 12,
	MEMBER_FLOW_LABEL = 1 << 13,
	MEMBER_JOIN_STATE = 1 << 16,

	MEMBER_IDENTITY = MEMBER_MGID | MEMBER_PORT_GID | MEMBER_JOIN_STATE,
	/* What the first member must say. */
	MEMBER_CREATION =
		MEMBER_QKEY | MEMBER_TRAFFIC_CLASS | MEMBER_PKEY | MEMBER_SL | MEMBER_FLOW_LABEL,
};

struct member_record {
	struct shca_gid mgid, port_gid;
	__be32 qkey;
	__be16 mlid;
	u8 mtu, traffic_class;
	__be16 pkey;
	u8 rate, packet_lifetime;
	__be32 sl_flow_and_hops; /* 4, 20 and 8 bits */
	u8 scope_and_join_state;
	u8 reserved[7];
};
SHCA_ASSERT_SIZE(member_record, 56);

struct shca_sa_query *shca_cm_ask_path(struct shca_cm_id *id, u32 timeout_ms,
				       shca_sa_answer_fn *on_answer)
{
	struct ibv_path_record record;
	const struct shca_sa_question question = {
		.method = SHCA_MAD_GET,
		.attribute = ATTR_PATH_RECORD,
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
	return shca_sa_ask(id->adapter, &question, on_answer, id);
}

static struct shca_sa_query *ask_membership(const struct shca_adapter *adapter, u8 method,
					    struct member_record record,
					    shca_sa_answer_fn *on_answer, void *owner)
{
	const struct shca_sa_question question = {
		.method = method,
		.attribute = ATTR_MEMBER_RECORD,
		.components = MEMBER_IDENTITY | (method == SHCA_MAD_SET ? MEMBER_CREATION : 0),
		.record = &record,
		.size = sizeof(record),
		.timeout_ms = MEMBER_TIMEOUT_MS,
		.group = record.mgid,
	};

	record.port_gid = adapter->port.gids[0];
	record.scope_and_join_state = FULL_MEMBER;
	return shca_sa_ask(adapter, &question, on_answer, owner);
}

struct shca_sa_query *shca_cm_ask_to_join(const struct shca_cm_id *id, const struct shca_gid *mgid,
					  shca_sa_answer_fn *on_answer, void *owner)
{
	const struct member_record record = {
		.mgid = *mgid,
		.qkey = cpu_to_be32(shca_cm_qkey(id)),
		.pkey = cpu_to_be16(id->path.pkey | SHCA_PKEY_FULL_MEMBER),
	};

	return ask_membership(id->adapter, SHCA_MAD_SET, record, on_answer, owner);
}

void shca_cm_ask_to_leave(const struct shca_adapter *adapter, const struct shca_gid *mgid)
{
	ask_membership(adapter, SHCA_SA_DELETE, (struct member_record){ .mgid = *mgid }, NULL,
		       NULL);
}

struct shca_cm_path shca_cm_parse_group(const void *answer)
{
	const struct member_record *record = answer;
	u32 sl_flow_and_hops = be32_to_cpu(record->sl_flow_and_hops);

	return (struct shca_cm_path){
		.dgid = record->mgid,
		.dlid = be16_to_cpu(record->mlid),
		.sl = sl_flow_and_hops >> 28,
		.flow_label = sl_flow_and_hops >> 8 & SHCA_FLOW_LABEL_MASK,
		.hop_limit = (u8)sl_flow_and_hops,
		.rate = record->rate & RECORD_VALUE_MASK,
		.traffic_class = record->traffic_class,
	};
}
