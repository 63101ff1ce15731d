// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* An id's addresses and path, in the forms of the ABI. */
#include <infiniband/sa.h>
#include <infiniband/umad_sa.h>

#include "drivers/hosted/daemon/cm/internal.h"

/* Devices have indexes only in netlink, where librdmacm does not find ours. */
#define NO_DEVICE_INDEX UINT32_MAX

#define SL_MASK 0xf
/* Twice this is the longest time-out that a QP can have. */
#define MAX_PACKET_LIFETIME 30
#define USABLE_PATH (IB_PATH_GMP | IB_PATH_PRIMARY | IB_PATH_BIDIRECTIONAL)

_Static_assert(sizeof(struct ibv_path_data) == sizeof(struct ib_path_rec_data), "one format");

void shca_cm_query_route(const struct shca_cm_id *id, struct rdma_ucm_query_route_resp *resp)
{
	struct ib_user_path_rec *record = &resp->ib_route[0];
	const struct shca_cm_path *path = &id->path;

	memcpy(&resp->src_addr, &id->source, sizeof(resp->src_addr));
	memcpy(&resp->dst_addr, &id->destination, sizeof(resp->dst_addr));
	resp->ibdev_index = NO_DEVICE_INDEX;
	if (!id->adapter)
		return;
	resp->node_guid = (__force u64)id->adapter->guid;
	resp->port_num = SHCA_CM_PORT;
	resp->num_paths = id->has_route;
	if (id->has_route)
		*record = (struct ib_user_path_rec){
			.dlid = cpu_to_be16(path->dlid),
			.slid = cpu_to_be16(path->slid),
			.flow_label = cpu_to_be32(path->flow_label),
			.reversible = 1,
			.mtu = path->mtu,
			.hop_limit = path->hop_limit,
			.traffic_class = path->traffic_class,
			.numb_path = 1,
			.sl = path->sl,
			.mtu_selector = UMAD_SA_SELECTOR_EXACTLY,
			.rate_selector = UMAD_SA_SELECTOR_EXACTLY,
			.rate = path->rate,
			.packet_life_time_selector = UMAD_SA_SELECTOR_EXACTLY,
			.packet_life_time = path->packet_lifetime,
		};
	memcpy(record->dgid, &path->dgid, sizeof(record->dgid));
	memcpy(record->sgid, &path->sgid, sizeof(record->sgid));
	record->pkey = cpu_to_be16(path->pkey);
}

static void describe(const struct shca_cm_id *id, const union shca_sockaddr *source,
		     const union shca_sockaddr *destination, struct rdma_ucm_query_addr_resp *resp)
{
	resp->src_size = shca_sockaddr_size(source);
	resp->dst_size = shca_sockaddr_size(destination);
	memcpy(&resp->src_addr, source, resp->src_size);
	memcpy(&resp->dst_addr, destination, resp->dst_size);
	resp->ibdev_index = NO_DEVICE_INDEX;
	if (!id->adapter)
		return;
	resp->node_guid = (__force u64)id->adapter->guid;
	resp->port_num = SHCA_CM_PORT;
	resp->pkey = (__force u16)cpu_to_be16(id->path.pkey);
}

void shca_cm_query_addr(const struct shca_cm_id *id, struct rdma_ucm_query_addr_resp *resp)
{
	describe(id, &id->source, &id->destination, resp);
}

static union shca_sockaddr as_gid(const struct shca_cm_id *id, const union shca_sockaddr *addr,
				  const struct shca_gid *gid)
{
	union shca_sockaddr result = { .ib.sib_family = AF_IB };

	if (addr->family == AF_IB)
		return *addr;
	result.ib.sib_pkey = cpu_to_be16(id->path.pkey);
	result.ib.sib_sid = cpu_to_be64(shca_sockaddr_service(addr, id->port_space));
	shca_sockaddr_set_host(&result, gid);
	return result;
}

void shca_cm_query_gid(const struct shca_cm_id *id, struct rdma_ucm_query_addr_resp *resp)
{
	union shca_sockaddr source = as_gid(id, &id->source, &id->path.sgid);
	union shca_sockaddr destination = as_gid(id, &id->destination, &id->path.dgid);

	describe(id, &source, &destination, resp);
}

static u8 exactly(u8 value)
{
	return umad_sa_set_rate_mtu_or_life(UMAD_SA_SELECTOR_EXACTLY, value);
}

void shca_cm_query_path(const struct shca_cm_id *id, struct ib_path_rec_data *data)
{
	const union shca_sockaddr *server = id->passive ? &id->source : &id->destination;
	const struct shca_cm_path *path = &id->path;
	struct ibv_path_record record = {
		.service_id = cpu_to_be64(shca_sockaddr_service(server, id->port_space)),
		.dlid = cpu_to_be16(path->dlid),
		.slid = cpu_to_be16(path->slid),
		.flowlabel_hoplimit = cpu_to_be32(path->flow_label << 8 | path->hop_limit),
		.tclass = path->traffic_class,
		.reversible_numpath = IBV_PATH_RECORD_REVERSIBLE | 1,
		.pkey = cpu_to_be16(path->pkey),
		.qosclass_sl = cpu_to_be16(path->sl),
		.mtu = exactly(path->mtu),
		.rate = exactly(path->rate),
		.packetlifetime = exactly(path->packet_lifetime),
	};

	memcpy(&record.dgid, &path->dgid, sizeof(record.dgid));
	memcpy(&record.sgid, &path->sgid, sizeof(record.sgid));
	data->flags = USABLE_PATH;
	memcpy(data->path_rec, &record, sizeof(record));
}

struct shca_cm_path shca_cm_parse_path_record(const void *bytes)
{
	const struct ibv_path_record *record = bytes;
	u32 flow_and_hops = be32_to_cpu(record->flowlabel_hoplimit);
	struct shca_cm_path path = {
		.flow_label = flow_and_hops >> 8 & SHCA_FLOW_LABEL_MASK,
		.slid = be16_to_cpu(record->slid),
		.dlid = be16_to_cpu(record->dlid),
		.pkey = be16_to_cpu(record->pkey),
		.sl = be16_to_cpu(record->qosclass_sl) & SL_MASK,
		.mtu = umad_sa_get_rate_mtu_or_life(record->mtu),
		.rate = umad_sa_get_rate_mtu_or_life(record->rate),
		.hop_limit = (u8)flow_and_hops,
		.traffic_class = record->tclass,
		.packet_lifetime = min_t(u8, umad_sa_get_rate_mtu_or_life(record->packetlifetime),
					 MAX_PACKET_LIFETIME),
	};

	memcpy(&path.dgid, &record->dgid, sizeof(path.dgid));
	memcpy(&path.sgid, &record->sgid, sizeof(path.sgid));
	return path;
}

int shca_cm_parse_path(const void *records, size_t size, struct shca_cm_path *path)
{
	struct ibv_path_data data;

	if (size % sizeof(data))
		return shca_cm_fail(-EINVAL, "optlen %zu is no multiple of struct ibv_path_data",
				    size);
	for (size_t offset = 0; offset < size; offset += sizeof(data)) {
		memcpy(&data, (const char *)records + offset, sizeof(data));
		if (data.flags == USABLE_PATH) {
			*path = shca_cm_parse_path_record(&data.path);
			return 0;
		}
	}
	return shca_cm_fail(-EINVAL, "no path is primary, for GMPs and bidirectional");
}
