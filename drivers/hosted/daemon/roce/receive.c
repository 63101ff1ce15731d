// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The kernel may hand over a train of one sender's packets as one datagram. */
#include "drivers/hosted/daemon/roce/internal.h"

#include <netinet/udp.h>

#include "drivers/common/fabric/cable.h"
#include "drivers/hosted/daemon/packet/packet.h"

#define BATCH_DATAGRAMS 32
#define BATCH_PACKETS 256

struct rx_datagram {
	union shca_sockaddr source;
	struct iovec vector;
	_Alignas(struct cmsghdr) u8 control[4 * CMSG_SPACE(sizeof(int))];
	u8 bytes[UINT16_MAX];
};

struct rx_batch {
	struct shca_roce_endpoint *endpoint;
	struct shca_adapter *adapter;
	u32 count;
	struct shca_arrival arrivals[BATCH_PACKETS];
};

static void hand_over(struct rx_batch *rx)
{
	shca_gateway_receive(rx->adapter, rx->arrivals, rx->count);
	rx->count = 0;
}

static void take_packet(struct rx_batch *rx, struct shca_outer_headers outer, const u8 *bytes,
			u32 size)
{
	struct shca_remote_errors *errors = &rx->adapter->gateway.errors;
	struct shca_arrival *arrival = &rx->arrivals[rx->count];
	bool is_sound;

	rx->endpoint->net->packets++;
	arrival->time = shca_cable_receive(rx->adapter);
	if (arrival->time == SHCA_NEVER)
		return;
	if (size <= SHCA_MAX_TRANSPORT_SIZE)
		arrival->payload = shca_headers_decode(&arrival->headers, bytes, size);
	if (size > SHCA_MAX_TRANSPORT_SIZE || !arrival->payload) {
		errors->bad_lengths++;
		return;
	}
	is_sound = shca_packet_check(&outer, bytes, size);
	shca_captures_add(rx->endpoint->net->daemon, &outer, bytes, size);
	arrival->av = outer.av;
	arrival->path = outer.path;
	if (!is_sound) {
		errors->bad_icrcs++;
	} else if (shca_gid_is_ipv4(&outer.path.sgid) != shca_gid_is_ipv4(&outer.av.dgid)) {
		errors->bad_sources++;
	} else if (++rx->count == BATCH_PACKETS) {
		hand_over(rx);
	}
}

static struct shca_outer_headers outer_headers_of(const struct rx_batch *rx,
						  const union shca_sockaddr *source)
{
	enum shca_network network = shca_roce_network(rx->endpoint);
	struct in6_addr ip = shca_sockaddr_host(source);
	struct shca_outer_headers outer = {
		.av = { .global = true, .dgid = rx->endpoint->gid },
		.path = { .sl = network, .network = network },
		.source_port = shca_sockaddr_port(source),
		.to = rx->adapter->number,
	};

	memcpy(&outer.path.sgid, &ip, sizeof(ip));
	return outer;
}

static bool is_control(const struct cmsghdr *control, int level, int type)
{
	return control->cmsg_level == level && control->cmsg_type == type;
}

/* Returns the size of the packets of a train, or 0 for a single one. */
static u32 read_controls(struct rx_batch *rx, struct msghdr *message, struct shca_av *av)
{
	struct shca_roce_endpoint *endpoint = rx->endpoint;
	u32 segment_size = 0;

	for (struct cmsghdr *c = CMSG_FIRSTHDR(message); c; c = CMSG_NXTHDR(message, c)) {
		u32 value = 0;

		memcpy(&value, CMSG_DATA(c),
		       min_t(size_t, c->cmsg_len - CMSG_LEN(0), sizeof(value)));
		if (is_control(c, SOL_UDP, UDP_GRO)) {
			segment_size = value;
		} else if (is_control(c, SOL_IP, IP_TTL) ||
			   is_control(c, SOL_IPV6, IPV6_HOPLIMIT)) {
			av->hop_limit = value;
		} else if (is_control(c, SOL_IP, IP_TOS)) {
			av->traffic_class = *CMSG_DATA(c);
		} else if (is_control(c, SOL_IPV6, IPV6_FLOWINFO)) {
			av->traffic_class = ntohl(value) >> 20;
			av->flow_label = ntohl(value) & SHCA_FLOW_LABEL_MASK;
		} else if (is_control(c, SOL_SOCKET, SO_RXQ_OVFL)) {
			rx->adapter->gateway.errors.overflows += value - endpoint->kernel_drops;
			endpoint->kernel_drops = value;
		}
	}
	return segment_size;
}

static void take_datagram(struct rx_batch *rx, struct mmsghdr *message,
			  const struct rx_datagram *datagram)
{
	struct shca_outer_headers outer = outer_headers_of(rx, &datagram->source);
	u32 size = read_controls(rx, &message->msg_hdr, &outer.av) ?: message->msg_len;
	u32 offset = 0, index = 0;

	do {
		outer.path.ipv4_id = cpu_to_be16(index++);
		take_packet(rx, outer, datagram->bytes + offset,
			    min_t(u32, size, message->msg_len - offset));
		offset += size;
	} while (offset < message->msg_len);
}

static void prepare(struct mmsghdr *message, struct rx_datagram *datagram)
{
	datagram->vector = (struct iovec){ datagram->bytes, sizeof(datagram->bytes) };
	message->msg_hdr = (struct msghdr){ .msg_name = &datagram->source,
					    .msg_namelen = sizeof(datagram->source),
					    .msg_iov = &datagram->vector,
					    .msg_iovlen = 1,
					    .msg_control = datagram->control,
					    .msg_controllen = sizeof(datagram->control) };
}

void shca_roce_receive(struct shca_roce_endpoint *endpoint)
{
	static struct rx_datagram datagrams[BATCH_DATAGRAMS];
	static struct mmsghdr messages[BATCH_DATAGRAMS];
	/* The kernel has changed only those that it filled last time. */
	static int count = BATCH_DATAGRAMS;
	static struct rx_batch rx;

	for (int i = 0; i < count; i++)
		prepare(&messages[i], &datagrams[i]);
	count = recvmmsg(endpoint->socket, messages, BATCH_DATAGRAMS, MSG_DONTWAIT, NULL);
	rx.endpoint = endpoint;
	rx.adapter = endpoint->net->adapter;
	for (int i = 0; i < count; i++)
		take_datagram(&rx, &messages[i], &datagrams[i]);
	hand_over(&rx);
}
