// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "drivers/hosted/daemon/packet.h"

#include <net/ethernet.h>
#include <netinet/udp.h>
#include <zlib.h>

#include "transport/grh.h"

#define LNH_LOCAL 2
#define LNH_GLOBAL 3
#define LRH_VL_MASK 0xf0
#define BTH_VARIANT_BYTE 4
#define GRH_VARIANT_BITS 0x0fffffff
#define ETHERTYPE_ROCE 0x8915
#define ROCE_UDP_PORT 4791
#define FIRST_DYNAMIC_PORT 0xc000

struct lrh {
	u8 vl_and_version;
	u8 sl_and_next_header;
	__be16 dlid;
	__be16 words;
	__be16 slid;
};
SHCA_ASSERT_SIZE(lrh, SHCA_LRH_SIZE);

struct writer {
	u8 *next;
	/* Of what has been written, with ones in the fields that may change on the way. */
	uLong icrc;
};

static void add(struct writer *writer, const void *header, const void *invariant, size_t size)
{
	writer->next = mempcpy(writer->next, header, size);
	writer->icrc = crc32_z(writer->icrc, invariant, size);
}

/* The ICRC of a packet that can be routed starts with an LRH of ones, even if it has none. */
static void imagine_lrh(struct writer *writer)
{
	static const u64 ones = U64_MAX;

	writer->icrc = crc32_z(writer->icrc, (const u8 *)&ones, SHCA_LRH_SIZE);
}

static void add_lrh(struct writer *writer, const struct shca_frame *frame, u32 transport_size)
{
	const struct shca_av *av = &frame->av;
	const struct lrh lrh = {
		.sl_and_next_header = frame->path.sl << 4 | (av->global ? LNH_GLOBAL : LNH_LOCAL),
		.dlid = cpu_to_be16(av->dlid),
		.words = cpu_to_be16(
			(SHCA_LRH_SIZE + (av->global ? SHCA_GRH_SIZE : 0) + transport_size) / 4),
		.slid = cpu_to_be16(frame->path.slid),
	};
	struct lrh invariant = lrh;

	if (av->global)
		memset(&invariant, 0xff, sizeof(invariant));
	invariant.vl_and_version |= LRH_VL_MASK;
	add(writer, &lrh, &invariant, sizeof(lrh));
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

static u64 destination_mac(const struct shca_frame *frame)
{
	const struct shca_gid *gid = &frame->av.dgid;
	u32 group = (u32)be64_to_cpu(gid->guid);

	if (!shca_gid_is_multicast(gid, true))
		return mac_of(frame->to);
	return shca_gid_is_ipv4(gid) ? 0x01005e000000 | (group & 0x7fffff) : 0x333300000000 | group;
}

static void add_ethernet(struct writer *writer, const struct shca_frame *frame)
{
	static const u16 types[] = {
		[SHCA_NETWORK_GRH] = ETHERTYPE_ROCE,
		[SHCA_NETWORK_IPV6] = ETHERTYPE_IPV6,
		[SHCA_NETWORK_IPV4] = ETHERTYPE_IP,
	};
	struct ether_header header = { .ether_type = htobe16(types[frame->path.network]) };

	put_mac(header.ether_dhost, destination_mac(frame));
	put_mac(header.ether_shost, mac_of(frame->from));
	writer->next = mempcpy(writer->next, &header, sizeof(header));
	imagine_lrh(writer);
}

static void add_network(struct writer *writer, const struct shca_frame *frame, u32 transport_size)
{
	union shca_network_header header, invariant;

	shca_make_network_header(&frame->av, &frame->path, transport_size, &header);
	invariant = header;
	if (frame->path.network == SHCA_NETWORK_IPV4) {
		invariant.ipv4.tos = invariant.ipv4.ttl = 0xff;
		invariant.ipv4.checksum = cpu_to_be16(0xffff);
		add(writer, &header.ipv4, &invariant.ipv4, sizeof(header.ipv4));
	} else {
		invariant.grh.version_class_flow |= cpu_to_be32(GRH_VARIANT_BITS);
		invariant.grh.hop_limit = 0xff;
		add(writer, &header.grh, &invariant.grh, sizeof(header.grh));
	}
}

/* The source port only spreads flows over paths, and the ICRC stands in for the checksum. */
static void add_udp(struct writer *writer, const struct shca_frame *frame, u32 transport_size)
{
	u32 flow = frame->av.flow_label ?: frame->packet.src_qpn ^ frame->dest_qpn;
	const struct udphdr header = {
		.source = htobe16(FIRST_DYNAMIC_PORT | (u16)flow),
		.dest = htobe16(ROCE_UDP_PORT),
		.len = htobe16(sizeof(header) + transport_size),
	};
	struct udphdr invariant = header;

	invariant.check = 0xffff;
	add(writer, &header, &invariant, sizeof(header));
}

static void add_envelope(struct writer *writer, const struct shca_frame *frame, u32 transport_size)
{
	if (frame->ethernet)
		add_ethernet(writer, frame);
	else
		add_lrh(writer, frame, transport_size);
	if (frame->av.global)
		add_network(writer, frame, transport_size);
	if (frame->path.network != SHCA_NETWORK_GRH)
		add_udp(writer, frame, transport_size);
}

static void add_headers(struct writer *writer, const struct shca_headers *headers)
{
	u8 bytes[SHCA_MAX_HEADERS], invariant[SHCA_MAX_HEADERS];
	size_t size = shca_headers_encode(headers, bytes) - bytes;

	memcpy(invariant, bytes, size);
	invariant[BTH_VARIANT_BYTE] = 0xff;
	add(writer, bytes, invariant, size);
}

size_t shca_packet_encode(const struct shca_frame *frame, u32 index, u8 bytes[SHCA_MAX_PACKET])
{
	static const u8 zeroes[4];
	struct shca_headers headers;
	const void *payload = shca_frame_headers(frame, index, &headers);
	struct writer writer = { .next = bytes };
	u32 icrc;

	add_envelope(&writer, frame, shca_headers_packet_size(&headers));
	add_headers(&writer, &headers);
	add(&writer, payload, payload, headers.payload_length);
	add(&writer, zeroes, zeroes, -headers.payload_length % 4);

	icrc = htole32(writer.icrc);
	writer.next = mempcpy(writer.next, &icrc, SHCA_ICRC_SIZE);
	if (!frame->ethernet)
		writer.next = mempcpy(writer.next, zeroes, SHCA_VCRC_SIZE);
	return writer.next - bytes;
}
