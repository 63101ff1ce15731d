// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "drivers/hosted/daemon/cm/internal.h"

/* From annex A11 of the InfiniBand specification. An IPv4 address follows twelve zeroes. */
struct ip_header {
	u8 version;
	u8 ip_version; /* in the upper half */
	__be16 sender_port;
	struct in6_addr sender, receiver;
};
SHCA_ASSERT_SIZE(ip_header, SHCA_CM_IP_HEADER_SIZE);

size_t shca_cm_private_size(enum shca_cm_message_kind kind)
{
	static const u8 sizes[] = {
		[SHCA_CM_REQ] = 92,	  [SHCA_CM_REJ] = 148,
		[SHCA_CM_REP] = 196,	  [SHCA_CM_SIDR_REQ] = SHCA_CM_MAX_PRIVATE_DATA,
		[SHCA_CM_SIDR_REP] = 136,
	};

	return sizes[kind];
}

int shca_cm_put_private(struct shca_cm_message *message, size_t offset, const void *data,
			size_t size)
{
	if (offset + size > shca_cm_private_size(message->kind))
		return shca_cm_fail(-EINVAL,
				    "private_data_len is %zu, and the message has room for %zu",
				    size, shca_cm_private_size(message->kind) - offset);
	if (size)
		memcpy(message->private_data + offset, data, size);
	return 0;
}

static struct in6_addr host_in_header(const union shca_sockaddr *addr)
{
	if (addr->family == AF_INET6)
		return addr->in6.sin6_addr;
	return (struct in6_addr){ .s6_addr32 = { [3] = addr->in.sin_addr.s_addr } };
}

void shca_cm_put_ip_header(struct shca_cm_message *request, const union shca_sockaddr *sender,
			   const union shca_sockaddr *receiver)
{
	const struct ip_header header = {
		.ip_version = (sender->family == AF_INET ? 4 : 6) << 4,
		.sender_port = cpu_to_be16(shca_sockaddr_port(sender)),
		.sender = host_in_header(sender),
		.receiver = host_in_header(receiver),
	};

	memcpy(request->private_data, &header, sizeof(header));
}

bool shca_cm_get_ip_header(const struct shca_cm_message *request, union shca_sockaddr *sender,
			   union shca_sockaddr *receiver)
{
	struct ip_header header;
	int ip_version;

	memcpy(&header, request->private_data, sizeof(header));
	ip_version = header.ip_version >> 4;
	if (header.version || (ip_version != 4 && ip_version != 6))
		return false;

	memset(sender, 0, sizeof(*sender));
	sender->family = ip_version == 4 ? AF_INET : AF_INET6;
	*receiver = *sender;
	shca_sockaddr_set_host(sender, &header.sender);
	shca_sockaddr_set_port(sender, be16_to_cpu(header.sender_port));
	shca_sockaddr_set_host(receiver, &header.receiver);
	shca_sockaddr_set_port(receiver, (u16)request->service);
	return true;
}

struct shca_cm_path shca_cm_reverse_path(const struct shca_cm_path *path)
{
	struct shca_cm_path reverse = *path;

	reverse.sgid = path->dgid;
	reverse.dgid = path->sgid;
	reverse.from = path->to;
	reverse.to = path->from;
	reverse.slid = path->dlid;
	reverse.dlid = path->slid;
	return reverse;
}
