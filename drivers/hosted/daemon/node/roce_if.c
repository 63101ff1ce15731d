// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "drivers/hosted/daemon/node/node.h"

#include <infiniband/verbs.h>

#include "drivers/common/fabric/cable.h"
#include "drivers/common/verbs/override.h"

/* What Linux leaves for headers, so that both ends of a link choose the same MTU. */
#define HEADROOM 96
_Static_assert(HEADROOM >= SHCA_ROCE_OVERHEAD, "the largest packet fits");

const char *shca_roce_if_name(const struct shca_hca *hca)
{
	const char *name = hca->node->identity.interface;

	return *name && !hca->index ? name : NULL;
}

const struct shca_interface *shca_roce_if_find(const struct shca_hca *hca)
{
	const char *name = shca_roce_if_name(hca);

	return name && hca->node->network ? shca_addresses_interface(hca->node->network, name) :
					    NULL;
}

/* Is 0 if not even the smallest fits. */
static u8 mtu_on(const struct shca_interface *interface)
{
	u8 mtu = IBV_MTU_4096;

	while (mtu && (128U << mtu) + HEADROOM > interface->mtu)
		mtu--;
	return mtu;
}

/* Only a change counts, so that "softhca link" can take the port down too. */
static void follow_port(struct shca_hca *hca)
{
	const struct shca_interface *interface = shca_roce_if_find(hca);
	u8 mtu = interface ? mtu_on(interface) : IBV_MTU_4096;
	bool is_down = interface ? !interface->running || !mtu :
				   shca_roce_if_name(hca) && hca->node->network;

	mtu = mtu ?: IBV_MTU_256;
	if (mtu != hca->adapter->port.mtu) {
		hca->adapter->port.mtu = mtu;
		shca_overrides_changed(hca->adapter->fabric);
	}
	if (is_down != hca->roce_if.is_down)
		shca_cable_set_up(hca->adapter, !is_down);
	hca->roce_if.is_down = is_down;
}

static void describe_failure(const struct shca_roce_if_socket *failed, char why[SHCA_WHY_SIZE])
{
	shca_give_reason(why, "cannot listen on UDP port %d of %s (%s): %s", SHCA_ROCE_UDP_PORT,
			 shca_ip_text(&failed->address.ip).text, failed->address.interface_name,
			 failed->error == -EADDRINUSE ?
				 "another fabric, program or RoCE driver has it" :
				 strerror(-failed->error));
}

static void open_socket(struct shca_hca *hca, struct shca_roce_if_socket *own)
{
	int fd = socket(own->address.family, SOCK_DGRAM | SOCK_CLOEXEC, 0), earlier = own->error;
	struct shca_daemon *daemon = hca->node->daemon;
	char why[SHCA_WHY_SIZE];

	own->error = fd < 0 ? -errno :
			      shca_roce_open(daemon, hca->adapter, &own->address.ip,
					     own->address.interface_index, fd, &own->endpoint);
	if (!own->error)
		return;
	own->endpoint = NULL;
	describe_failure(own, why);
	if (own->error != earlier)
		shca_daemon_log("%s", why);
}

static bool is_at(const struct shca_roce_if_socket *own, const struct shca_address *address)
{
	return address && own->address.interface_index == address->interface_index &&
	       IN6_ARE_ADDR_EQUAL(&own->address.ip, &address->ip);
}

/* A socket that cannot be opened is tried again with the next change. */
void shca_roce_if_follow(struct shca_hca *hca, const struct shca_address *const *addresses)
{
	struct shca_roce_if_socket *sockets = hca->roce_if.sockets;
	bool is_on = shca_roce_if_find(hca);

	for (size_t i = 0; i < SHCA_GID_PAIRS; i++) {
		if (is_on && is_at(&sockets[i], addresses[i]))
			continue;
		if (sockets[i].endpoint)
			shca_roce_close(sockets[i].endpoint);
		sockets[i] = (struct shca_roce_if_socket){};
	}
	for (size_t i = 0; is_on && i < SHCA_GID_PAIRS; i++) {
		if (!addresses[i] || sockets[i].endpoint)
			continue;
		sockets[i].address = *addresses[i];
		open_socket(hca, &sockets[i]);
	}
	follow_port(hca);
}

static int check_namespace(u64 namespace, char why[SHCA_WHY_SIZE])
{
	if (namespace == shca_namespace_id())
		return 0;
	return shca_refuse(why, -EMEDIUMTYPE,
			   "its daemon is in another network namespace; with --roce, each "
			   "namespace needs a fabric of its own (--fabric or --private)");
}

int shca_roce_if_check(struct shca_daemon *daemon, const struct shca_identity *wanted, char *why)
{
	const struct shca_node *node;
	int err;

	if (!*wanted->interface)
		return 0;
	err = check_namespace(wanted->namespace, why);
	if (err)
		return err;
	shca_for_each_node(node, daemon)
		if (node->members && strcmp(node->name, wanted->node) != 0 &&
		    !strcmp(node->identity.interface, wanted->interface))
			return shca_refuse(why, -EMEDIUMTYPE,
					   "its node %s is on %s, and an interface has room for "
					   "one; give --node %s, or choose another interface",
					   node->name, wanted->interface, node->name);
	return 0;
}

/* The program may have changed its namespace since it started. */
int shca_roce_if_check_present(const struct shca_hca *hca, char *why)
{
	int err = check_namespace(hca->node->network->namespace, why);

	if (err || shca_roce_if_find(hca))
		return err;
	return shca_refuse(why, -EMEDIUMTYPE, "its daemon finds no interface %s",
			   shca_roce_if_name(hca));
}

int shca_roce_if_check_sockets(const struct shca_hca *hca, char *why)
{
	for (size_t i = 0; i < SHCA_GID_PAIRS; i++) {
		if (hca->roce_if.sockets[i].error) {
			describe_failure(&hca->roce_if.sockets[i], why);
			return -EMEDIUMTYPE;
		}
	}
	return 0;
}

static json_t *describe_sockets(const struct shca_roce_if *roce_if)
{
	json_t *list = json_array();

	for (const struct shca_roce_if_socket *own = roce_if->sockets;
	     own < roce_if->sockets + SHCA_GID_PAIRS; own++)
		if (own->endpoint || own->error)
			json_array_append_new(
				list, json_pack("{ss si ss?}", "address",
						shca_ip_text(&own->address.ip).text, "gid_index",
						(int)(2 * (own - roce_if->sockets) + 1), "error",
						own->error ? strerror(-own->error) : NULL));
	return list;
}

static json_t *describe_cm(const struct shca_roce_if *roce_if)
{
	static const char *const names[SHCA_CM_COUNTERS] = {
		[SHCA_CM_SENT] = "sent",
		[SHCA_CM_REPEATED] = "repeated",
		[SHCA_CM_RECEIVED] = "received",
		[SHCA_CM_MALFORMED] = "malformed",
		[SHCA_CM_UNEXPECTED] = "unexpected",
		[SHCA_CM_TURNED_AWAY] = "turned_away",
		[SHCA_CM_STALE] = "stale",
	};
	json_t *counters = json_object();

	for (int i = 0; i < SHCA_CM_COUNTERS; i++)
		json_object_set_new(counters, names[i],
				    json_integer((json_int_t)roce_if->cm_counters[i]));
	return counters;
}

json_t *shca_roce_if_describe(const struct shca_hca *hca)
{
	if (!shca_roce_if_name(hca))
		return NULL;
	return json_pack("{ss si so so}", "interface", shca_roce_if_name(hca), "mtu",
			 128 << hca->adapter->port.mtu, "addresses",
			 describe_sockets(&hca->roce_if), "cm", describe_cm(&hca->roce_if));
}
