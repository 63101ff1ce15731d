// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Serves "softhca link". */
#include "drivers/hosted/daemon/control/control.h"

#include "drivers/common/fabric/cable.h"
#include "drivers/hosted/daemon/cm/cm.h"

#define UNCHANGED (-1)

/* The adapters that NODE or NODE/ADAPTER stands for. */
struct selection {
	struct shca_hca *first, *end;
};

struct change {
	int up;
	json_int_t rate, delay, loss, seed;
};

static int select_adapters(struct shca_control *control, const char *text,
			   struct selection *selection)
{
	char why[SHCA_WHY_SIZE];
	struct shca_node *node;
	struct shca_hca *hca;

	if (shca_node_lookup(control->daemon, text, &node, &hca, why))
		return shca_control_fail(control, "%s", why);
	*selection = hca ? (struct selection){ hca, hca + 1 } :
			   (struct selection){ node->hcas, node->hcas + node->hca_count };
	return 0;
}

static int set_cuts(struct shca_hca *hca, struct selection peers, bool cut)
{
	int err = 0;

	for (struct shca_hca *peer = peers.first; peer != peers.end && !err; peer++)
		if (peer != hca)
			err = shca_cable_set_cut(hca->adapter, peer->adapter, cut);
	return err;
}

static u64 updated(u64 value, json_int_t wanted)
{
	return wanted == UNCHANGED ? value : (u64)wanted;
}

static int set_shape(struct shca_adapter *adapter, const struct change *change)
{
	const struct shca_shape *old = &adapter->cable.shape;
	const struct shca_shape shape = {
		.rate = updated(old->rate, change->rate),
		.delay = updated(old->delay, change->delay),
		.loss = min_t(u64, updated(old->loss, change->loss), UINT32_MAX),
		.seed = updated(old->seed, change->seed),
	};

	if (change->rate == UNCHANGED && change->delay == UNCHANGED && change->loss == UNCHANGED &&
	    change->seed == UNCHANGED)
		return 0;
	shca_daemon_expect_bursts();
	return shca_cable_set_shape(adapter, &shape);
}

static int apply(struct shca_control *control, struct selection own, const char *peer,
		 const struct change *change)
{
	struct selection peers = {};
	int err = peer ? select_adapters(control, peer, &peers) : 0;

	if (!err && peers.first == own.first && peers.end == own.first + 1 && peers.end == own.end)
		return shca_control_fail(control, "an adapter cannot be cut off from itself");
	for (struct shca_hca *hca = own.first; hca != own.end && !err; hca++) {
		err = set_shape(hca->adapter, change);
		if (err || change->up == UNCHANGED)
			continue;
		if (peer)
			err = set_cuts(hca, peers, !change->up);
		else
			shca_cable_set_up(hca->adapter, change->up);
	}
	shca_cm_addresses_changed(control->daemon);
	return err;
}

static json_t *list_cuts(const struct shca_adapter *adapter)
{
	json_t *names = json_array();
	struct shca_adapter *other;
	u32 number;

	shca_table_for_each(&adapter->cable.cuts, number, other) {
		const struct shca_hca *hca = shca_hca_of(other);

		json_array_append_new(names, json_sprintf("%s/%s", hca->node->name, hca->name));
	}
	return names;
}

static void describe(json_t *links, struct selection selection)
{
	for (const struct shca_hca *hca = selection.first; hca != selection.end; hca++) {
		const struct shca_shape *shape = &hca->adapter->cable.shape;
		const struct shca_port *port = &hca->adapter->port;

		json_array_append_new(
			links,
			json_pack("{ss ss sb so sI sI sI sI sI sI sI}", "node", hca->node->name,
				  "adapter", hca->name, "up", shca_cable_is_up(hca->adapter),
				  "cut_off_from", list_cuts(hca->adapter), "rate_bps",
				  (json_int_t)shape->rate, "delay_ns", (json_int_t)shape->delay,
				  "loss_ppb", (json_int_t)shape->loss, "seed",
				  (json_int_t)shape->seed, "downs", (json_int_t)port->link_downs,
				  "discarded_packets", (json_int_t)port->discards, "lost_packets",
				  (json_int_t)port->losses));
	}
}

static int list_all(struct shca_control *control, json_t *links)
{
	struct shca_node *node;

	shca_for_each_node(node, control->daemon)
		describe(links, (struct selection){ node->hcas, node->hcas + node->hca_count });
	return 0;
}

int shca_link_control(struct shca_control *control)
{
	struct change change = { UNCHANGED, UNCHANGED, UNCHANGED, UNCHANGED, UNCHANGED };
	const char *node = NULL, *peer = NULL;
	struct selection own = {};
	json_t *links;
	int err;

	if (control->again)
		return shca_control_await_overrides(control);
	err = shca_control_unpack(control, "{s?s s?s s?b s?I s?I s?I s?I}", "node", &node, "peer",
				  &peer, "up", &change.up, "rate", &change.rate, "delay",
				  &change.delay, "loss", &change.loss, "seed", &change.seed);
	if (err)
		return err;
	links = json_array();
	if (json_object_set_new(control->result, "links", links))
		return -ENOMEM;
	if (!node)
		return list_all(control, links);

	err = select_adapters(control, node, &own) ?: apply(control, own, peer, &change);
	if (err)
		return err;
	describe(links, own);
	/* A request that only names a node changes nothing, and waits for nobody. */
	return json_object_size(control->arguments) > 1 ? shca_control_await_overrides(control) : 0;
}
