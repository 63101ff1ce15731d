// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The ICRC covers all that comes before it, with ones in the fields that may change on the way. */
#include "drivers/hosted/daemon/packet/packet.h"

#include <libdeflate.h>
#include <net/ethernet.h>
#include <netinet/udp.h>
#include <zlib.h>

#include "transport/packet/grh.h"

#define LNH_LOCAL 2
#define LNH_GLOBAL 3
#define LRH_VL_MASK 0xf0
#define BTH_VARIANT_BYTE 4
#define GRH_VARIANT_BITS 0x0fffffff
#define ETHERTYPE_ROCE 0x8915
#define FIRST_DYNAMIC_PORT 0xc000

/* After so many bytes of zeroes, a CRC-32 is what it was before them. */
#define CRC_PERIOD 0xffffffffLL

struct lrh {
	u8 vl_and_version;
	u8 sl_and_next_header;
	__be16 dlid;
	__be16 words;
	__be16 slid;
};
SHCA_ASSERT_SIZE(lrh, SHCA_LRH_SIZE);

static struct lrh make_lrh(const struct shca_burst *burst, u32 size)
{
	const struct shca_av *av = &burst->av;

	return (struct lrh){
		.vl_and_version = burst->lane << 4,
		.sl_and_next_header = burst->path.sl << 4 | (av->global ? LNH_GLOBAL : LNH_LOCAL),
		.dlid = cpu_to_be16(av->dlid),
		.words = cpu_to_be16((SHCA_LRH_SIZE + (av->global ? SHCA_GRH_SIZE : 0) + size) / 4),
		.slid = cpu_to_be16(burst->path.slid),
	};
}

static void put_mac(u8 *mac, u64 address)
{
	__be64 bytes = cpu_to_be64(address << 16);

	memcpy(mac, &bytes, ETH_ALEN);
}

/* An adapter's address has the prefix of its GUID, and its number. */
static u64 mac_of(u32 adapter)
{
	return (u64)SHCA_VENDOR_ID << 24 | adapter;
}

static u64 destination_mac(const struct shca_outer_headers *outer)
{
	const struct shca_gid *gid = &outer->av.dgid;
	u32 group = (u32)be64_to_cpu(gid->guid);

	if (!shca_gid_is_multicast(gid, true))
		return mac_of(outer->to);
	return shca_gid_is_ipv4(gid) ? 0x01005e000000 | (group & 0x7fffff) : 0x333300000000 | group;
}

static u8 *put_ethernet(u8 *to, const struct shca_outer_headers *outer)
{
	static const u16 types[] = {
		[SHCA_NETWORK_GRH] = ETHERTYPE_ROCE,
		[SHCA_NETWORK_IPV6] = ETHERTYPE_IPV6,
		[SHCA_NETWORK_IPV4] = ETHERTYPE_IP,
	};
	struct ether_header header = { .ether_type = htobe16(types[outer->path.network]) };

	put_mac(header.ether_dhost, destination_mac(outer));
	put_mac(header.ether_shost, mac_of(outer->from));
	return mempcpy(to, &header, sizeof(header));
}

/* With any UDP header, for whose checksum the ICRC stands in. */
static u8 *put_network(u8 *to, const struct shca_outer_headers *outer, u32 size, bool invariant)
{
	const struct udphdr udp = {
		.source = htobe16(outer->source_port),
		.dest = htobe16(SHCA_ROCE_UDP_PORT),
		.len = htobe16(sizeof(udp) + size),
		.check = invariant ? 0xffff : 0,
	};
	union shca_network_header header;

	shca_make_network_header(&outer->av, &outer->path, size, &header);
	if (outer->path.network == SHCA_NETWORK_IPV4) {
		if (invariant) {
			header.ipv4.tos = header.ipv4.ttl = 0xff;
			header.ipv4.checksum = cpu_to_be16(0xffff);
		}
		to = mempcpy(to, &header.ipv4, sizeof(header.ipv4));
	} else {
		if (invariant) {
			header.grh.version_class_flow |= cpu_to_be32(GRH_VARIANT_BITS);
			header.grh.hop_limit = 0xff;
		}
		to = mempcpy(to, &header.grh, sizeof(header.grh));
	}
	return outer->path.network == SHCA_NETWORK_GRH ? to : mempcpy(to, &udp, sizeof(udp));
}

/* The invariant headers before the transport part end at "end", and have room for a BTH. */
static u32 finish_icrc(const u8 *start, u8 *end, const u8 *transport, u32 size)
{
	u32 icrc;

	memcpy(end, transport, SHCA_BTH_SIZE);
	end[BTH_VARIANT_BYTE] = 0xff;
	icrc = libdeflate_crc32(0, start, end + SHCA_BTH_SIZE - start);
	return libdeflate_crc32(icrc, transport + SHCA_BTH_SIZE,
				size - SHCA_BTH_SIZE - SHCA_ICRC_SIZE);
}

/* That of a packet that can be routed starts with an LRH of ones, even if it has none. */
static u32 global_icrc(const struct shca_outer_headers *outer, const u8 *transport, u32 size)
{
	u8 start[SHCA_LRH_SIZE + SHCA_GRH_SIZE + SHCA_UDP_HEADER_SIZE + SHCA_BTH_SIZE];

	memset(start, 0xff, SHCA_LRH_SIZE);
	return finish_icrc(start, put_network(start + SHCA_LRH_SIZE, outer, size, true), transport,
			   size);
}

static u32 local_icrc(struct lrh lrh, const u8 *transport, u32 size)
{
	u8 start[SHCA_LRH_SIZE + SHCA_BTH_SIZE];

	lrh.vl_and_version |= LRH_VL_MASK;
	return finish_icrc(start, mempcpy(start, &lrh, sizeof(lrh)), transport, size);
}

static void put_icrc(u8 *transport, u32 size, u32 icrc)
{
	icrc = htole32(icrc);
	memcpy(transport + size - SHCA_ICRC_SIZE, &icrc, SHCA_ICRC_SIZE);
}

u32 shca_packet_lay_out(const struct shca_headers *headers, const void *payload, u8 *transport)
{
	u8 *end =
		mempcpy(shca_headers_encode(headers, transport), payload, headers->payload_length);
	u32 pad = -headers->payload_length % 4;

	memset(end, 0, pad);
	return end + pad + SHCA_ICRC_SIZE - transport;
}

void shca_packet_seal(const struct shca_outer_headers *outer, u8 *transport, u32 size)
{
	put_icrc(transport, size, global_icrc(outer, transport, size));
}

/* The change to the four bytes from the IPv4 identification on that changes the ICRC so. */
static u32 trace_back(u32 difference, u32 size)
{
	static u32 operators[SHCA_MAX_TRANSPORT_SIZE / 4 + 1];
	u32 distance = shca_network_size(SHCA_NETWORK_IPV4) -
		       offsetof(struct shca_ipv4_header, id) + size - SHCA_ICRC_SIZE;

	if (!operators[size / 4])
		operators[size / 4] = crc32_combine_gen(CRC_PERIOD - distance);
	return crc32_combine_op(difference, 0, operators[size / 4]);
}

bool shca_packet_check(struct shca_outer_headers *outer, const u8 *transport, u32 size)
{
	u32 icrc, change;

	memcpy(&icrc, transport + size - SHCA_ICRC_SIZE, SHCA_ICRC_SIZE);
	change = le32toh(icrc) ^ global_icrc(outer, transport, size);
	if (!change || outer->path.network != SHCA_NETWORK_IPV4)
		return !change;
	change = trace_back(change, size);
	if (change > UINT16_MAX)
		return false;
	outer->path.ipv4_id ^= (__force __be16)htole16(change);
	return true;
}

size_t shca_packet_wrap(const struct shca_outer_headers *outer, const u8 *transport, u32 size,
			u8 bytes[SHCA_MAX_PACKET])
{
	u8 *to = put_network(put_ethernet(bytes, outer), outer, size, false);

	return (u8 *)mempcpy(to, transport, size) - bytes;
}

/* The source port only spreads flows over paths. */
static struct shca_outer_headers envelope_of(const struct shca_burst *burst)
{
	u32 flow = burst->av.flow_label ?: burst->chunk.src_qpn ^ burst->dest_qpn;

	return (struct shca_outer_headers){ burst->av, burst->path, FIRST_DYNAMIC_PORT | (u16)flow,
					    burst->from, burst->to };
}

size_t shca_packet_encode(const struct shca_burst *burst, u32 index, u8 bytes[SHCA_MAX_PACKET])
{
	const struct shca_outer_headers outer = envelope_of(burst);
	u8 transport[SHCA_MAX_TRANSPORT_SIZE], *to;
	struct shca_headers headers;
	const void *payload = shca_burst_headers(burst, index, &headers);
	u32 size = shca_packet_lay_out(&headers, payload, transport);
	const struct lrh lrh = make_lrh(burst, size);

	put_icrc(transport, size,
		 burst->av.global ? global_icrc(&outer, transport, size) :
				    local_icrc(lrh, transport, size));
	if (burst->ethernet)
		return shca_packet_wrap(&outer, transport, size, bytes);
	to = mempcpy(bytes, &lrh, sizeof(lrh));
	if (burst->av.global)
		to = put_network(to, &outer, size, false);
	to = mempcpy(to, transport, size);
	memset(to, 0, SHCA_VCRC_SIZE);
	return to + SHCA_VCRC_SIZE - bytes;
}
