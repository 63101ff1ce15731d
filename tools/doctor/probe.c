// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Uses a device as a program would. libibverbs is not linked, since the command runs without it. */
#include <dlfcn.h>
#include <errno.h>
#include <infiniband/verbs.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "providers/softhca/rdma-core/release.h"
#include "tools/command.h"
#include "tools/doctor/doctor.h"

#define VERB(name) ((__typeof__(&(name)))find_verb(#name))

static void *find_verb(const char *name)
{
	void *library = dlopen(SHCA_LIBIBVERBS, RTLD_NOW);
	void *verb = library ? dlsym(library, name) : NULL;

	if (!verb)
		shca_die("%s", dlerror());
	return verb;
}

static void *checked(void *result, const char *action)
{
	if (!result)
		shca_die("cannot %s: %s", action, strerror(errno));
	return result;
}

static struct ibv_device *find_device(void)
{
	struct ibv_device **device = VERB(ibv_get_device_list)(NULL);

	for (; device && *device; device++)
		if (shca_is_our_device((*device)->name))
			return *device;
	shca_die("libibverbs finds no softhca device");
}

static void register_page(struct ibv_device *device)
{
	struct ibv_context *context = checked(VERB(ibv_open_device)(device), "open the device");
	struct ibv_pd *pd = checked(VERB(ibv_alloc_pd)(context), "allocate a protection domain");
	size_t size = (size_t)getpagesize();
	void *page = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	checked(page == MAP_FAILED ? NULL : page, "allocate a page");
	checked(VERB(ibv_reg_mr)(pd, page, size, IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE),
		"register a page");
}

/* The trial's fabric is private, so the only region is ours. */
static json_t *ask_copy_reason(void)
{
	json_t *status = shca_control_call(getenv(SHCA_ENV_FABRIC), "status", NULL);
	json_t *reason;

	if (json_unpack(status, "{s[{s[{sO}]}]}", "contexts", "regions", "copy_reason", &reason))
		shca_die("the daemon does not know the region");
	json_decref(status);
	return reason;
}

bool shca_is_hosted(void)
{
	const char *preloaded = getenv("LD_PRELOAD");

	return preloaded && (strstr(preloaded, SHCA_FILTER) || strstr(preloaded, SHCA_PRELOAD));
}

void shca_probe(void)
{
	struct ibv_device *device = find_device();
	json_t *result = json_pack("{so}", "device", shca_json_text(device->name));

	register_page(device);
	if (shca_is_hosted())
		json_object_set_new(result, "copy_reason", ask_copy_reason());
	shca_json_print(result);
	json_decref(result);
}
