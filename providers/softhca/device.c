// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The provider's entry: it registers with libibverbs, and opens devices. */
#include "providers/softhca/check/check.h"
#include "providers/softhca/explain/explain.h"
#include "providers/softhca/mailbox/mailbox.h"
#include "providers/softhca/verbs/verbs.h"

static struct verbs_context *alloc_context(struct ibv_device *device, int fd, void *private_data)
{
	VERBS_RESPONSE(get_context, struct shca_context_resp) resp = {};
	struct verbs_context_ops ops = shca_context_ops;
	struct softhca_context *context;

	_Static_assert(!offsetof(struct softhca_context, verbs), "shca_open_context() fills it in");
	context = shca_open_context(device, fd, sizeof(*context), &resp, sizeof(resp));
	if (!context)
		return NULL;

	context->driver = resp.driver;
	context->numbers_lock.unneeded = !shca_has_chaos(context);
	/* A signal handler that tears everything down may have interrupted their holder. */
	context->objects_lock = context->mappings_lock =
		(pthread_mutex_t)PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
	INIT_LIST_HEAD(&context->peers);
	INIT_LIST_HEAD(&context->mapped_regions);
	INIT_LIST_HEAD(&context->mws);
	INIT_LIST_HEAD(&context->cqs);
	context->page = shca_map_own(context, resp.driver.page);
	if (!context->page) {
		int err = errno;

		shca_close_context(&context->verbs);
		return shca_refuse(err, NULL);
	}
	shca_open_mailbox(context);
	shca_guard_ops(&ops);
	shca_explain_verbs(context, &ops);
	return shca_set_ops(&context->verbs, &ops);
}

/* libibverbs points only into the middle of a device, which Memcheck would call a possible leak. */
static struct listed_device {
	struct verbs_device verbs;
	struct listed_device *next;
} * devices;
static pthread_mutex_t devices_lock = PTHREAD_MUTEX_INITIALIZER;

static struct verbs_device *alloc_device(struct verbs_sysfs_dev *sysfs)
{
	struct listed_device *device = calloc(1, sizeof(*device));

	if (!device)
		return NULL;
	/* The write() ABI cannot say so, and libibverbs would strip IBV_ACCESS_RELAXED_ORDERING. */
	device->verbs.core_support = IB_UVERBS_CORE_SUPPORT_OPTIONAL_MR_ACCESS;
	pthread_mutex_lock(&devices_lock);
	device->next = devices;
	devices = device;
	pthread_mutex_unlock(&devices_lock);
	return &device->verbs;
}

static void free_device(struct verbs_device *verbs)
{
	struct listed_device **link = &devices, *device;

	pthread_mutex_lock(&devices_lock);
	while (&(*link)->verbs != verbs)
		link = &(*link)->next;
	device = *link;
	*link = device->next;
	pthread_mutex_unlock(&devices_lock);
	free(device);
}

/* By modalias, since a device can be renamed. */
static const struct verbs_match_ent matches[] = {
	{ .kind = VERBS_MATCH_MODALIAS, .u.modalias = SHCA_MODALIAS },
	{},
};

static const struct verbs_device_ops device_ops = {
	.name = "softhca",
	.match_min_abi_version = SHCA_ABI_VERSION,
	.match_max_abi_version = SHCA_ABI_VERSION,
	.match_table = matches,
	.alloc_context = alloc_context,
	.alloc_device = alloc_device,
	.uninit_device = free_device,
};

void shca_register_provider(const void *in_loader)
{
	shca_register_driver(&device_ops, in_loader);
}
