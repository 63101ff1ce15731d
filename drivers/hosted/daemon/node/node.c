// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "drivers/hosted/daemon/node/node.h"

#include "drivers/common/management/management.h"

#define MAX_QUOTED 64
#define ADVICE "; end the programs that use it, or choose another "

static struct shca_node *find_node(struct shca_daemon *daemon, const char *name, size_t length)
{
	struct shca_node *node;

	shca_for_each_node(node, daemon)
		if (strlen(node->name) == length && !memcmp(node->name, name, length))
			return node;
	return NULL;
}

struct shca_node *shca_node_find(struct shca_daemon *daemon, const char *name)
{
	return find_node(daemon, name, strlen(name));
}

static struct shca_hca *find_hca(struct shca_node *node, const char *name)
{
	struct shca_hca *hca;

	shca_for_each_hca(hca, node)
		if (!strcmp(hca->name, name))
			return hca;
	shca_for_each_hca(hca, node)
		if (name[0] == (char)('0' + hca->index) && !name[1])
			return hca;
	return NULL;
}

/* How much of a text fits in a reason, without cutting a character of UTF-8. */
static int quotable(const char *text, size_t length)
{
	if (length <= MAX_QUOTED)
		return (int)length;
	for (length = MAX_QUOTED; length && (text[length] & 0xc0) == 0x80;)
		length--;
	return (int)length;
}

int shca_node_lookup(struct shca_daemon *daemon, const char *text, struct shca_node **node,
		     struct shca_hca **hca, char why[SHCA_WHY_SIZE])
{
	size_t length = strcspn(text, "/");
	const char *adapter = text[length] ? text + length + 1 : NULL;

	*hca = NULL;
	*node = find_node(daemon, text, length);
	if (!*node)
		return shca_refuse(why, -ENOENT, "the fabric has no node '%.*s'",
				   quotable(text, length), text);
	if (!adapter)
		return 0;
	*hca = find_hca(*node, adapter);
	if (!*hca)
		return shca_refuse(why, -ENOENT, "the node %s has no adapter '%.*s'", (*node)->name,
				   quotable(adapter, strlen(adapter)), adapter);
	return 0;
}

static int create_node(struct shca_daemon *daemon, const char *name, struct shca_node **created,
		       char why[SHCA_WHY_SIZE])
{
	struct shca_node *node;
	int number;

	if (daemon->node_count == SHCA_MAX_NODES)
		return shca_refuse(why, -EMEDIUMTYPE,
				   "it has no room for the node %s, as it has had %u nodes since "
				   "its daemon started",
				   name, SHCA_MAX_NODES);
	number = shca_number_node(daemon, name, why);
	if (number < 0)
		return number;
	node = shca_zalloc(sizeof(*node));
	if (!node)
		return shca_refuse(why, -ENOMEM, "%s", strerror(ENOMEM));
	node->daemon = daemon;
	node->number = number;
	snprintf(node->name, sizeof(node->name), "%s", name);
	list_add_tail(&node->in_nodes, &daemon->nodes);
	daemon->node_count++;
	*created = node;
	return 0;
}

static int create_adapter(struct shca_node *node, unsigned int index)
{
	struct shca_hca *hca = &node->hcas[index];
	int err = shca_adapter_create_at(node->daemon->fabric, node->number + index,
					 shca_guid_for(node->name, index), &hca->adapter);

	if (err)
		return err;
	hca->node = node;
	hca->index = index;
	INIT_LIST_HEAD(&hca->agents);
	INIT_LIST_HEAD(&hca->managers);
	hca->adapter->backend_data = hca;
	if (shca_identity_is_ethernet(&node->daemon->identity))
		shca_adapter_use_ethernet(hca->adapter);
	return 0;
}

static void describe_hca(const struct shca_hca *hca)
{
	char text[SHCA_NODE_NAME_SIZE + SHCA_DEVICE_NAME_SIZE];
	bool is_named = strcmp(hca->node->name, SHCA_DEFAULT_NODE) != 0;

	snprintf(text, sizeof(text), "%s %s", hca->node->name, hca->name);
	shca_adapter_set_description(hca->adapter, is_named ? text : hca->name);
}

static int publish_hca(struct shca_node *node, unsigned int index, unsigned int uverbs_index)
{
	struct shca_hca *hca = &node->hcas[index];
	int err = hca->adapter ? 0 : create_adapter(node, index);

	if (err)
		return err;
	shca_identity_device_name(&node->identity, index, hca->name);
	describe_hca(hca);
	hca->sysfs = (struct shca_sysfs){
		.root = node->daemon->directory->state,
		.node = node->name,
		.index = uverbs_index,
		.umad_index = index,
		.name = hca->name,
	};
	return shca_netdev_publish(hca) ?: shca_counters_publish(hca);
}

/* Gives an idle node the adapters that its identity asks for, and a new sysfs tree for them. */
static int publish_node(struct shca_node *node)
{
	unsigned int count = shca_identity_adapter_count(&node->identity);
	const struct shca_directory *directory = node->daemon->directory;
	unsigned int uverbs_indexes[SHCA_MAX_ADAPTERS];
	int err;

	shca_directory_clear_node(directory, node->name);
	err = shca_sysfs_allot(directory->state, node->name, count, uverbs_indexes);
	for (unsigned int i = 0; i < count && !err; i++)
		err = publish_hca(node, i, uverbs_indexes[i]);
	node->hca_count = err ? 0 : count;
	return err;
}

static int wake_node(struct shca_node *node, const struct shca_identity *wanted, int namespace_fd)
{
	bool is_published = node->hca_count && !memcmp(&node->identity, wanted, sizeof(*wanted));
	int err;

	node->identity = *wanted;
	if (!is_published)
		node->hca_count = 0;
	err = shca_network_enter(node, namespace_fd);
	if (err || is_published)
		return err;
	err = publish_node(node);
	if (err)
		shca_network_leave(node);
	return err;
}

static int check_link_layer(const struct shca_daemon *daemon, const struct shca_identity *wanted,
			    char why[SHCA_WHY_SIZE])
{
	const char *own = daemon->identity.link_layer;

	if (!strcmp(own, wanted->link_layer))
		return 0;
	return shca_refuse(
		why, -EMEDIUMTYPE,
		"its link layer is %s, not %s; give --link-layer %s, or choose another fabric", own,
		wanted->link_layer, own);
}

/* A program that asks for neither adapters nor addresses takes those that the node has. */
static int check_agreement(const struct shca_node *node, const struct shca_identity *wanted,
			   char why[SHCA_WHY_SIZE])
{
	const struct shca_identity *own = &node->identity;
	unsigned int count = shca_identity_adapter_count(wanted);
	bool is_named = strcmp(node->name, SHCA_DEFAULT_NODE) != 0;

	if (strcmp(own->link_layer, wanted->link_layer) != 0 ||
	    strcmp(own->name, wanted->name) != 0)
		return shca_refuse(why, -EMEDIUMTYPE,
				   "its adapter%s%s is %s (%s), not %s (%s)" ADVICE "fabric",
				   is_named ? " on the node " : "", is_named ? node->name : "",
				   own->name, own->link_layer, wanted->name, wanted->link_layer);
	if (strcmp(own->interface, wanted->interface) != 0)
		return shca_refuse(why, -EMEDIUMTYPE, "its node %s runs %s%s" ADVICE "node",
				   node->name, *own->interface ? "with --roce " : "without --roce",
				   own->interface);
	if (wanted->adapter_count && count != node->hca_count)
		return shca_refuse(why, -EMEDIUMTYPE,
				   "its node %s has %u adapter%s, not %u" ADVICE "node", node->name,
				   node->hca_count, node->hca_count == 1 ? "" : "s", count);
	if (wanted->address_count &&
	    memcmp(own->addresses, wanted->addresses, sizeof(own->addresses)) != 0)
		return shca_refuse(why, -EMEDIUMTYPE,
				   "its node %s has other addresses" ADVICE "node", node->name);
	return 0;
}

static int start_roce(struct shca_hca *hca, char why[SHCA_WHY_SIZE])
{
	int err = shca_roce_if_check_present(hca, why);

	if (err)
		return err;
	shca_netdev_update(hca);
	return shca_roce_if_check_sockets(hca, why);
}

static int join_idle(struct shca_daemon *daemon, const struct shca_identity *wanted,
		     int namespace_fd, struct shca_node **node, char why[SHCA_WHY_SIZE])
{
	int err = check_link_layer(daemon, wanted, why);

	if (!err)
		err = shca_network_check_addresses(daemon, wanted, why);
	if (!err && namespace_fd == -1)
		err = -ENONET;
	if (!err && !*node)
		err = create_node(daemon, wanted->node, node, why);
	if (err)
		return err;
	err = namespace_fd < 0 ? namespace_fd : wake_node(*node, wanted, namespace_fd);
	if (err)
		return shca_refuse(why, err, "its daemon cannot set up the node %s: %s",
				   wanted->node, strerror(-err));
	err = *wanted->interface ? start_roce(&(*node)->hcas[0], why) : 0;
	if (err)
		shca_network_leave(*node);
	return err;
}

int shca_node_join(struct shca_daemon *daemon, const struct shca_identity *wanted, int namespace_fd,
		   struct shca_node **joined, char why[SHCA_WHY_SIZE])
{
	struct shca_node *node = shca_node_find(daemon, wanted->node);
	int err = shca_roce_if_check(daemon, wanted, why);

	if (!err)
		err = node && node->members ? check_agreement(node, wanted, why) :
					      join_idle(daemon, wanted, namespace_fd, &node, why);
	if (err)
		return err;
	*joined = node;
	if (!node->members++)
		shca_network_announce(node);
	return 0;
}

void shca_node_leave(struct shca_node *node)
{
	if (--node->members)
		return;
	shca_counters_stop(node);
	shca_network_leave(node);
}

void shca_nodes_destroy(struct shca_daemon *daemon)
{
	struct shca_node *node, *later;

	list_for_each_entry_safe(node, later, &daemon->nodes, in_nodes) {
		for (unsigned int i = 0; i < SHCA_MAX_ADAPTERS && node->hcas[i].adapter; i++)
			shca_adapter_destroy(node->hcas[i].adapter);
		shca_free(node);
	}
}
