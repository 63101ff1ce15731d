// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Loading and unloading. */
#define pr_fmt(format) KBUILD_MODNAME ": " format

#include <linux/module.h>
#include <linux/platform_device.h>

#include "drivers/linux/verbs.h"
#include "util/version.h"

#define MAX_ADAPTERS 64

static_assert(IS_ENABLED(CONFIG_64BIT), "mmap offsets and shared words need a 64-bit kernel");
static_assert(IS_ENABLED(CONFIG_MMU_NOTIFIER), "regions must learn that they are unmapped");
static_assert(IS_ENABLED(CONFIG_INFINIBAND_VIRT_DMA), "DMA addresses must be virtual ones");

static unsigned int adapters = 1;
module_param(adapters, uint, 0444);
MODULE_PARM_DESC(adapters, "Number of adapters, 1 to " __stringify(MAX_ADAPTERS) " (default 1)");

static unsigned int receive_contexts[SHCA_DATA_LANES] = { SHCA_DEFAULT_LANE_CONTEXTS };
static unsigned int receive_contexts_count = 1;
module_param_array(receive_contexts, uint, &receive_contexts_count, 0444);
MODULE_PARM_DESC(
	receive_contexts,
	"Receive contexts for each virtual lane, 1 to 64; the last number holds for the lanes that follow (default 4)");

static struct shca_ib_device *devices[MAX_ADAPTERS];
static unsigned int device_count;

/* The parent's name makes the modalias by which the provider knows its devices. */
static int add_adapter(void)
{
	struct platform_device *parent =
		platform_device_register_simple(KBUILD_MODNAME, device_count, NULL, 0);
	struct shca_ib_device *device;

	if (IS_ERR(parent))
		return PTR_ERR(parent);
	device = shca_ib_device_create(&parent->dev);
	if (IS_ERR(device)) {
		platform_device_unregister(parent);
		return PTR_ERR(device);
	}
	devices[device_count++] = device;
	return 0;
}

static int set_receive_contexts(void)
{
	struct shca_scheduler *scheduler = &shca_engine_lock()->scheduler;
	int err = shca_scheduler_set_contexts(scheduler, receive_contexts, receive_contexts_count);
	const char *reason = shca_receive_map_fallback_reason(&scheduler->map);

	shca_engine_unlock();
	if (err) {
		pr_err("each of receive_contexts must be from 1 to %u\n", SHCA_MAX_LANE_CONTEXTS);
		return -EINVAL;
	}
	if (reason)
		pr_info("receive contexts go by QP number alone, since %s\n", reason);
	return 0;
}

static void stop(void)
{
	while (device_count) {
		struct shca_ib_device *device = devices[--device_count];
		struct platform_device *parent = to_platform_device(device->ib.dev.parent);

		shca_ib_device_destroy(device);
		platform_device_unregister(parent);
	}
	shca_engine_uninit();
	shca_watchers_uninit();
	shca_accounts_uninit();
}

static int __init start(void)
{
	int err;

	if (!adapters || adapters > MAX_ADAPTERS) {
		pr_err("adapters is %u, but must be from 1 to %u\n", adapters, MAX_ADAPTERS);
		return -EINVAL;
	}
	err = shca_engine_init();
	if (err)
		return err;
	shca_ib_switch_init(adapters);
	err = set_receive_contexts();
	while (!err && device_count < adapters)
		err = add_adapter();
	if (err)
		stop();
	return err;
}

module_init(start);
module_exit(stop);

MODULE_DESCRIPTION("InfiniBand adapters made of software");
MODULE_VERSION(__stringify(SHCA_VERSION_MAJOR.SHCA_VERSION_MINOR.SHCA_VERSION_PATCH));
MODULE_LICENSE("Dual BSD/GPL");
