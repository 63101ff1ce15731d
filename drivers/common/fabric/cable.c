// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "drivers/common/fabric/transit.h"
#include "util/random.h"

void shca_cable_init(struct shca_adapter *adapter)
{
	struct shca_port *far_end = shca_switch_port_of(adapter);

	shca_pipe_init(&adapter->cable.out, adapter->fabric, &adapter->port.arbiter);
	shca_pipe_init(&adapter->cable.in, adapter->fabric, far_end ? &far_end->arbiter : NULL);
	shca_crossbar_connect(&adapter->cable);
}

static void count_shape(const struct shca_adapter *adapter, int change)
{
	struct shca_wire *wire = &adapter->fabric->wire;

	wire->shaped_cables += shca_cable_is_shaped(adapter) ? change : 0;
	wire->delaying_cables += adapter->cable.shape.delay ? change : 0;
}

void shca_cable_uninit(struct shca_adapter *adapter)
{
	struct shca_adapter *other;
	u32 number;

	count_shape(adapter, -1);
	shca_crossbar_disconnect(&adapter->cable);
	shca_pipe_reset(&adapter->cable.out);
	shca_pipe_reset(&adapter->cable.in);
	shca_table_for_each(&adapter->cable.cuts, number, other)
		shca_cable_set_cut(adapter, other, false);
}

bool shca_cable_set_up(struct shca_adapter *adapter, bool up)
{
	bool was_up = shca_cable_is_up(adapter);

	adapter->port.management.unplugged = !up;
	shca_link_update(adapter);
	return was_up != shca_cable_is_up(adapter);
}

int shca_cable_set_cut(struct shca_adapter *a, struct shca_adapter *b, bool cut)
{
	int err = 0;

	if (a == b)
		return -EINVAL;
	if (cut == shca_cables_are_cut(a, b))
		return 0;
	if (cut)
		err = shca_table_insert(&a->cable.cuts, b->number, b) ?:
			      shca_table_insert(&b->cable.cuts, a->number, a);
	if (err || !cut) {
		shca_table_remove(&a->cable.cuts, b->number);
		shca_table_remove(&b->cable.cuts, a->number);
	}
	shca_routes_changed(a->fabric);
	return err;
}

int shca_cable_set_shape(struct shca_adapter *adapter, const struct shca_shape *shape)
{
	struct shca_cable *cable = &adapter->cable;

	if ((shape->rate && shape->rate < SHCA_MIN_RATE) || shape->rate > SHCA_MAX_RATE ||
	    shape->delay > SHCA_MAX_DELAY || shape->loss > SHCA_TOTAL_LOSS)
		return -ERANGE;
	if (shape->rate != cable->shape.rate) {
		shca_pipe_reset(&cable->out);
		shca_pipe_reset(&cable->in);
	}
	count_shape(adapter, -1);
	cable->shape = *shape;
	count_shape(adapter, 1);
	/* No two pipes lose in step, even with one seed. */
	cable->out.seed = shca_random_at(shape->seed, 2ULL * adapter->number);
	cable->in.seed = shca_random_at(shape->seed, 2ULL * adapter->number + 1);
	cable->out.draws = cable->in.draws = 0;
	shca_routes_changed(adapter->fabric);
	return 0;
}

void shca_tap_attach(struct shca_fabric *fabric, struct shca_tap *tap)
{
	list_add_tail(&tap->in_wire, &fabric->wire.taps);
	shca_routes_changed(fabric);
}

void shca_tap_detach(struct shca_fabric *fabric, struct shca_tap *tap)
{
	list_del_init(&tap->in_wire);
	shca_routes_changed(fabric);
}

u64 shca_cables_delay(const struct shca_adapter *from, const struct shca_adapter *to)
{
	return (from ? from->cable.shape.delay : 0) +
	       (to && to != from ? to->cable.shape.delay : 0);
}

u64 shca_pipe_lose(struct shca_adapter *adapter, struct shca_pipe *pipe, u32 packets, u64 lost)
{
	u32 loss = adapter->cable.shape.loss;

	for (u32 i = 0; loss && i < packets; i++) {
		if (!(lost >> i & 1) &&
		    shca_random_at(pipe->seed, pipe->draws++) % SHCA_TOTAL_LOSS < loss) {
			lost |= 1ULL << i;
			adapter->port.losses++;
		}
	}
	return lost;
}

u64 shca_cable_receive(struct shca_adapter *adapter)
{
	if (!shca_route_passes(adapter, &adapter->endpoints[SHCA_QPT_GSI], 1, NULL) ||
	    shca_pipe_lose(adapter, &adapter->cable.in, 1, 0))
		return SHCA_NEVER;
	return shca_backend_now() + adapter->cable.shape.delay;
}
