// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "drivers/hosted/daemon/netdev.h"

static const char *primary_interface(const struct shca_netdev *netdev)
{
	return shca_addresses_primary(&netdev->engine->addresses)->interface_name;
}

static void on_change(struct shca_address_watcher *watcher)
{
	struct shca_netdev *netdev = container_of(watcher, struct shca_netdev, watcher);

	shca_sysfs_set_interface(&netdev->sysfs, primary_interface(netdev));
}

int shca_netdev_init(struct shca_netdev *netdev, struct shca_engine *engine, int root)
{
	int err;

	*netdev = (struct shca_netdev){
		.engine = engine,
		.watcher.changed = on_change,
		.sysfs.root = root,
	};
	/* Verbs need no netlink: where it is refused, the adapter has only the loopback address. */
	shca_addresses_follow(&engine->addresses, engine->base);
	err = shca_sysfs_publish(&netdev->sysfs, engine->adapter, primary_interface(netdev));
	if (!err)
		shca_addresses_watch(&engine->addresses, &netdev->watcher);
	return err;
}

void shca_netdev_uninit(struct shca_netdev *netdev)
{
	shca_addresses_unwatch(&netdev->watcher);
}
