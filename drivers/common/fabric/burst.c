// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "drivers/common/fabric/burst.h"
#include "transport/packet/grh.h"

static void count_bytes(struct shca_fabric *fabric, const struct shca_burst *burst, int sign)
{
	s64 bytes = sign * (s64)(sizeof(*burst) + burst->span.length);

	fabric->wire.bytes_in_flight += bytes;
	if (burst->share)
		burst->share->bytes_in_flight += bytes;
}

struct shca_burst *shca_burst_allocate(struct shca_fabric *fabric, const struct shca_burst *model,
				       u32 size)
{
	struct shca_burst *burst = shca_zalloc(sizeof(*burst) + size);

	if (!burst)
		return NULL;
	*burst = *model;
	burst->span = shca_plain_span(burst->data, size);
	INIT_LIST_HEAD(&burst->in_inbox);
	count_bytes(fabric, burst, 1);
	return burst;
}

void shca_burst_set_chunk(struct shca_burst *burst, const struct shca_chunk *chunk)
{
	burst->chunk = *chunk;
	burst->chunk.av = &burst->av;
	burst->chunk.path = &burst->path;
	burst->chunk.spans = &burst->span;
	burst->chunk.data_offset = 0;
	burst->chunk.scattered = false;
}

struct shca_burst *shca_burst_create(const struct shca_endpoint *sender, const struct shca_av *av,
				     u32 dest_qpn, u32 size)
{
	struct shca_burst model = {
		.share = sender->share,
		.from = sender->adapter ? sender->adapter->number : 0,
		.ethernet = sender->port->ethernet,
		.service = sender->service,
		.pkey = shca_pkey_from(sender, av),
		.dest_qpn = dest_qpn,
		.av = *av,
		.remote = shca_goes_to_remote(sender, av),
	};

	if (!shca_route_can_leave(sender, av, NULL))
		return NULL;
	model.path = shca_path_from(sender, av);
	return shca_burst_allocate(sender->fabric, &model, size);
}

struct shca_burst *shca_burst_copy(struct shca_fabric *fabric, const struct shca_burst *burst,
				   u32 first, u32 packets)
{
	struct shca_chunk part = burst->chunk;
	struct shca_burst *copy;

	if (shca_chunk_size(&part))
		shca_chunk_trim(&part, first, packets);
	copy = shca_burst_allocate(fabric, burst, shca_chunk_size(&part));
	if (!copy)
		return NULL;
	memcpy(copy->data, burst->data + part.data_offset, copy->span.length);
	shca_burst_set_chunk(copy, &part);
	return copy;
}

void shca_burst_destroy(struct shca_fabric *fabric, struct shca_burst *burst)
{
	count_bytes(fabric, burst, -1);
	list_del_init(&burst->in_inbox);
	shca_free(burst);
}

const void *shca_burst_headers(const struct shca_burst *burst, u32 index,
			       struct shca_headers *headers)
{
	const void *payload = shca_headers_from_chunk(headers, &burst->chunk, burst->data, index);

	headers->service = burst->chunk.kind == SHCA_CHUNK_CNP ? SHCA_SERVICE_CNP : burst->service;
	headers->pkey = burst->pkey;
	headers->dest_qpn = burst->dest_qpn;
	headers->becn = burst->becn && !index;
	return payload;
}

static u32 envelope_size(const struct shca_burst *burst)
{
	if (burst->ethernet)
		return SHCA_ETHERNET_HEADER_SIZE + shca_network_size(burst->path.network) +
		       SHCA_FCS_SIZE;
	return SHCA_LRH_SIZE + (burst->av.global ? SHCA_GRH_SIZE : 0) + SHCA_VCRC_SIZE;
}

static u32 packet_size(const struct shca_burst *burst, u32 index)
{
	struct shca_headers headers;

	shca_burst_headers(burst, index, &headers);
	return envelope_size(burst) + shca_headers_packet_size(&headers);
}

/* Only the first packet and the last can differ from the others. */
u32 shca_burst_wire_size(const struct shca_burst *burst)
{
	u32 packets = shca_burst_packets(burst), size = packet_size(burst, 0);

	if (packets > 1)
		size += packet_size(burst, packets - 1) + (packets - 2) * packet_size(burst, 1);
	return size;
}

u64 shca_burst_time(const struct shca_burst *burst, u64 rate)
{
	return (shca_burst_wire_size(burst) * 8 * SHCA_SECOND + rate - 1) / rate;
}

struct shca_endpoint *shca_burst_sender(const struct shca_fabric *fabric,
					const struct shca_burst *burst)
{
	struct shca_adapter *adapter = shca_table_find(&fabric->adapters, burst->from);

	if (!burst->from)
		return &fabric->sw->endpoints[burst->chunk.src_qpn];
	return adapter ? shca_endpoint_find(adapter, burst->chunk.src_qpn) : NULL;
}
