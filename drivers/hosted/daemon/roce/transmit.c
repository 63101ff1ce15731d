// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Packets of one size for one peer go to the kernel as a train, which it or the interface cuts into
 * datagrams. These get the IPv4 identifications 0, 1, 2 and so on, which their ICRCs cover.
 */
#include "drivers/hosted/daemon/roce/internal.h"

#include <netinet/udp.h>

#include "drivers/common/fabric/cable.h"
#include "drivers/hosted/daemon/packet/packet.h"
#include "transport/packet/grh.h"

#define BATCH_PACKETS 512
/* What a send queue sends in one turn, with its headers. */
#define BATCH_BYTES (288 << 10)
#define BATCH_TRAINS 64

#define TRAIN_PACKETS 64
#define TRAIN_BYTES (UINT16_MAX - SHCA_GRH_SIZE - SHCA_UDP_HEADER_SIZE)

/* Beside the payload, with its padding. */
#define MAX_OVERHEAD (SHCA_MAX_HEADERS + 3 + SHCA_ICRC_SIZE)

struct tx_packet {
	struct shca_roce_endpoint *endpoint;
	struct shca_outer_headers outer;
	u32 qpn; /* of its sender */
	u32 size;
	u8 *bytes;
};

struct train {
	struct tx_packet *first;
	u32 count;
	struct iovec bytes;
	union shca_sockaddr address;
	_Alignas(struct cmsghdr) u8 control[4 * CMSG_SPACE(sizeof(int))];
};

struct shca_roce_batch {
	u32 count, sent, used;
	struct tx_packet packets[BATCH_PACKETS];
	u8 bytes[BATCH_BYTES];
};

struct shca_roce_net *shca_roce_net_of(const struct shca_adapter *adapter)
{
	struct shca_carrier *carrier = adapter->gateway.carrier;

	return carrier ? container_of(carrier, struct shca_roce_net, carrier) : NULL;
}

struct shca_roce_endpoint *shca_roce_find(struct shca_roce_net *net, const struct shca_gid *gid)
{
	struct shca_roce_endpoint *endpoint;

	list_for_each_entry(endpoint, &net->endpoints, in_net)
		if (shca_gid_equal(&endpoint->gid, gid))
			return endpoint;
	return NULL;
}

socklen_t shca_roce_socket_address(const struct shca_roce_endpoint *endpoint,
				   const struct shca_gid *gid, union shca_sockaddr *address)
{
	*address = (union shca_sockaddr){ .ib.sib_family =
						  shca_gid_is_ipv4(gid) ? AF_INET : AF_INET6 };
	shca_sockaddr_set_host(address, gid);
	shca_sockaddr_set_port(address, SHCA_ROCE_UDP_PORT);
	if (address->family == AF_INET6)
		address->in6.sin6_scope_id = endpoint->interface_index;
	return shca_sockaddr_size(address);
}

struct shca_roce_batch *shca_roce_batch_create(void)
{
	return shca_zalloc(sizeof(struct shca_roce_batch));
}

void shca_roce_batch_clear(struct shca_roce_batch *batch)
{
	batch->count = batch->sent = batch->used = 0;
}

/* Only the last of a train may be shorter. */
static bool may_join(const struct train *train, const struct tx_packet *packet)
{
	const struct tx_packet *first = train->first;

	return !first->endpoint->cannot_segment && train->count < TRAIN_PACKETS &&
	       train->bytes.iov_len + packet->size <= TRAIN_BYTES &&
	       packet[-1].size == first->size && packet->size <= first->size &&
	       packet->endpoint == first->endpoint &&
	       !memcmp(&packet->outer.av, &first->outer.av, sizeof(first->outer.av));
}

static void couple(struct train *train, struct tx_packet *packet, const struct tx_packet *end)
{
	train->first = packet;
	train->count = 0;
	train->bytes = (struct iovec){ packet->bytes, 0 };
	do {
		packet->outer.path.ipv4_id = cpu_to_be16(train->count++);
		shca_packet_seal(&packet->outer, packet->bytes, packet->size);
		train->bytes.iov_len += packet->size;
	} while (++packet < end && may_join(train, packet));
}

static void add_control(struct msghdr *message, int level, int type, const void *value, size_t size)
{
	struct cmsghdr *control = message->msg_control + message->msg_controllen;

	memset(control, 0, CMSG_SPACE(size));
	control->cmsg_len = CMSG_LEN(size);
	control->cmsg_level = level;
	control->cmsg_type = type;
	memcpy(CMSG_DATA(control), value, size);
	message->msg_controllen += CMSG_SPACE(size);
}

/* A hop limit of 0 leaves the choice to the route. */
static void address_train(struct train *train, struct msghdr *message)
{
	const struct shca_av *av = &train->first->outer.av;
	const struct shca_roce_endpoint *endpoint = train->first->endpoint;
	bool ipv4 = shca_roce_network(endpoint) == SHCA_NETWORK_IPV4;
	__be32 flow =
		cpu_to_be32(av->traffic_class << 20 | (av->flow_label & SHCA_FLOW_LABEL_MASK));
	int level = ipv4 ? SOL_IP : SOL_IPV6;

	*message = (struct msghdr){
		.msg_name = &train->address,
		.msg_namelen = shca_roce_socket_address(endpoint, &av->dgid, &train->address),
		.msg_iov = &train->bytes,
		.msg_iovlen = 1,
		.msg_control = train->control,
	};
	if (av->hop_limit)
		add_control(message, level, ipv4 ? IP_TTL : IPV6_HOPLIMIT, &(int){ av->hop_limit },
			    sizeof(int));
	if (ipv4 && av->traffic_class)
		add_control(message, level, IP_TOS, &(int){ av->traffic_class }, sizeof(int));
	if (!ipv4 && av->traffic_class)
		add_control(message, level, IPV6_TCLASS, &(int){ av->traffic_class }, sizeof(int));
	if (!ipv4 && (av->flow_label & SHCA_FLOW_LABEL_MASK))
		add_control(message, level, IPV6_FLOWINFO, &flow, sizeof(flow));
	if (train->count > 1)
		add_control(message, SOL_UDP, UDP_SEGMENT, &(u16){ train->first->size },
			    sizeof(u16));
}

static const char *cause_of(int err)
{
	if (err == EMSGSIZE)
		return "it is larger than the MTU of the route";
	if (err == ENETUNREACH || err == EHOSTUNREACH)
		return "there is no route to its dgid";
	return err == EPERM ? "the firewall forbids it" : strerror(err);
}

static void give_up(struct shca_roce_net *net, const struct train *train, int err)
{
	struct shca_roce_endpoint *endpoint = train->first->endpoint;

	/* Before Linux 6.11, only an interface that computes checksums takes trains. */
	if (err == EIO && train->count > 1) {
		endpoint->cannot_segment = true;
		return;
	}
	for (u32 i = 0; i < train->count; i++)
		shca_gateway_report(net->adapter, train->first[i].qpn, 1, cause_of(err));
	net->batch->sent += train->count;
}

static void note_departure(struct shca_roce_net *net, const struct train *train)
{
	for (struct tx_packet *packet = train->first; packet < train->first + train->count;
	     packet++) {
		if (!packet->outer.av.hop_limit)
			packet->outer.av.hop_limit = packet->endpoint->default_hop_limit;
		shca_captures_add(net->daemon, &packet->outer, packet->bytes, packet->size);
	}
	net->batch->sent += train->count;
}

/* Makes one system call. Fails if the socket has no room. */
static bool send_some(struct shca_roce_net *net)
{
	struct shca_roce_batch *batch = net->batch;
	struct tx_packet *next = batch->packets + batch->sent, *end = batch->packets + batch->count;
	struct shca_roce_endpoint *endpoint = next->endpoint;
	struct mmsghdr messages[BATCH_TRAINS];
	struct train trains[BATCH_TRAINS];
	int count = 0;

	do {
		couple(&trains[count], next, end);
		address_train(&trains[count], &messages[count].msg_hdr);
		next += trains[count++].count;
	} while (count < BATCH_TRAINS && next < end && next->endpoint == endpoint);

	count = sendmmsg(endpoint->socket, messages, count, MSG_DONTWAIT);
	if (count < 0 && errno == EAGAIN && !event_add(endpoint->writable, NULL))
		return false;
	if (count < 0)
		give_up(net, trains, errno);
	for (int i = 0; i < count; i++)
		note_departure(net, &trains[i]);
	return true;
}

static bool send_all(struct shca_roce_net *net)
{
	while (net->batch->sent < net->batch->count)
		if (!send_some(net))
			return false;
	shca_roce_batch_clear(net->batch);
	return true;
}

void shca_roce_flush(struct shca_carrier *carrier)
{
	send_all(container_of(carrier, struct shca_roce_net, carrier));
}

static bool make_room(struct shca_roce_net *net, u32 packets, u32 payload)
{
	const struct shca_roce_batch *batch = net->batch;

	return (batch->count + packets <= BATCH_PACKETS &&
		batch->used + payload + packets * MAX_OVERHEAD <= BATCH_BYTES) ||
	       send_all(net);
}

static void add_packet(struct shca_roce_endpoint *endpoint, const struct shca_av *av, u32 qpn,
		       const struct shca_headers *headers, const void *payload)
{
	struct shca_roce_batch *batch = endpoint->net->batch;
	u8 *bytes = batch->bytes + batch->used;
	u32 size = shca_packet_lay_out(headers, payload, bytes);

	batch->packets[batch->count++] = (struct tx_packet){
		.endpoint = endpoint,
		.outer = { .av = *av,
			   .path = { .sgid = endpoint->gid,
				     .network = shca_roce_network(endpoint) },
			   .source_port = SHCA_ROCE_UDP_PORT,
			   .from = endpoint->net->adapter->number },
		.qpn = qpn,
		.size = size,
		.bytes = bytes,
	};
	batch->used += size;
	endpoint->net->packets++;
}

bool shca_roce_load(struct shca_carrier *carrier, const struct shca_burst *burst)
{
	struct shca_roce_net *net = container_of(carrier, struct shca_roce_net, carrier);
	struct shca_roce_endpoint *endpoint = shca_roce_find(net, &burst->path.sgid);
	u32 packets = shca_burst_packets(burst), qpn = burst->chunk.src_qpn;
	struct shca_av av = burst->av;

	/* Linux gives a connection its route's. mlx5 builds address handles without the kernel. */
	if (burst->service != SHCA_SERVICE_UD)
		av.hop_limit = 0;
	if (!endpoint) {
		shca_gateway_report(net->adapter, qpn, packets,
				    "its source GID is no address of the adapter's interface");
		return true;
	}
	if (!make_room(net, packets, shca_chunk_size(&burst->chunk)))
		return false;
	for (u32 i = 0; i < packets; i++) {
		struct shca_headers headers;
		const void *payload = shca_burst_headers(burst, i, &headers);

		if (!(burst->lost >> i & 1))
			add_packet(endpoint, &av, qpn, &headers, payload);
	}
	return true;
}
