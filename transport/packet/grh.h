/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The network header that a datagram's receiver finds in the first 40 bytes of its buffer. */
#ifndef SHCA_TRANSPORT_GRH_H
#define SHCA_TRANSPORT_GRH_H

#include "transport/packet/chunk.h"

#define SHCA_NEXT_HEADER_BTH 0x1b
#define SHCA_NEXT_HEADER_UDP 17
#define SHCA_UDP_HEADER_SIZE 8
#define SHCA_UD_HEADERS_AND_ICRC (12 + 8 + 4)
#define SHCA_IPV4_DONT_FRAGMENT 0x4000

/* An IPv6 header has the same form. */
struct shca_grh {
	__be32 version_class_flow;
	__be16 payload_length;
	u8 next_header;
	u8 hop_limit;
	struct shca_gid sgid;
	struct shca_gid dgid;
};
SHCA_ASSERT_SIZE(shca_grh, SHCA_GRH_SIZE);

struct shca_ipv4_header {
	u8 version_and_words;
	u8 tos;
	__be16 total_length;
	__be16 id;
	__be16 fragment;
	u8 ttl;
	u8 protocol;
	__be16 checksum;
	__be32 source;
	__be32 destination;
};
SHCA_ASSERT_SIZE(shca_ipv4_header, 20);

union shca_network_header {
	struct shca_grh grh;
	struct {
		u8 unused[SHCA_GRH_SIZE - sizeof(struct shca_ipv4_header)];
		struct shca_ipv4_header ipv4;
	};
};

static inline __be16 shca_ipv4_checksum(const struct shca_ipv4_header *header)
{
	const u8 *bytes = (const u8 *)header;
	u32 sum = 0;

	for (size_t i = 0; i < sizeof(*header); i += 2)
		sum += bytes[i] << 8 | bytes[i + 1];
	sum = (sum & 0xffff) + (sum >> 16);
	return cpu_to_be16((u16) ~(sum + (sum >> 16)));
}

/* The size of a datagram from its BTH to its ICRC. */
static inline u32 shca_datagram_size(const struct shca_chunk *chunk)
{
	return SHCA_UD_HEADERS_AND_ICRC + (shca_op_has_imm(chunk->opcode) ? 4 : 0) +
	       ALIGN(chunk->length, 4);
}

static inline u32 shca_udp_size(enum shca_network network)
{
	return network == SHCA_NETWORK_GRH ? 0 : SHCA_UDP_HEADER_SIZE;
}

/* The size of the network header, with any UDP header. */
static inline u32 shca_network_size(enum shca_network network)
{
	return (network == SHCA_NETWORK_IPV4 ? sizeof(struct shca_ipv4_header) : SHCA_GRH_SIZE) +
	       shca_udp_size(network);
}

static inline void shca_make_ipv4_header(const struct shca_av *av, const struct shca_path *path,
					 u32 payload, struct shca_ipv4_header *header)
{
	*header = (struct shca_ipv4_header){
		.version_and_words = 4 << 4 | sizeof(*header) / 4,
		.tos = av->traffic_class,
		.total_length = cpu_to_be16(sizeof(*header) + payload),
		.id = path->ipv4_id,
		.fragment = cpu_to_be16(SHCA_IPV4_DONT_FRAGMENT),
		.ttl = av->hop_limit,
		.protocol = SHCA_NEXT_HEADER_UDP,
		.source = cpu_to_be32(shca_gid_ipv4(&path->sgid)),
		.destination = cpu_to_be32(shca_gid_ipv4(&av->dgid)),
	};
	header->checksum = shca_ipv4_checksum(header);
}

/* "size" is that of the packet from its BTH to its ICRC. */
static inline void shca_make_network_header(const struct shca_av *av, const struct shca_path *path,
					    u32 size, union shca_network_header *header)
{
	u8 network = path->network;
	u32 payload = shca_udp_size(network) + size;

	if (network == SHCA_NETWORK_IPV4) {
		memset(header->unused, 0, sizeof(header->unused));
		shca_make_ipv4_header(av, path, payload, &header->ipv4);
		return;
	}
	header->grh = (struct shca_grh){
		.version_class_flow = cpu_to_be32(6U << 28 | av->traffic_class << 20 |
						  (av->flow_label & SHCA_FLOW_LABEL_MASK)),
		.payload_length = cpu_to_be16(payload),
		.next_header =
			network == SHCA_NETWORK_GRH ? SHCA_NEXT_HEADER_BTH : SHCA_NEXT_HEADER_UDP,
		.hop_limit = av->hop_limit,
		.sgid = path->sgid,
		.dgid = av->dgid,
	};
}

#endif
