// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Registering with every libibverbs in the process.
 *
 * libibverbs opens a provider, drops the handle, and expects a constructor to have registered. A
 * second copy of libibverbs would find the file open already, and no constructor would run. So what
 * they open is a tiny loader, which we close on their behalf as soon as they call back. The next
 * copy then loads it afresh, while the provider stays.
 */
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

#include "providers/softhca/rdma-core/release.h"

/* libibverbs opens the loader once for each time that its configuration names it. */
#define MAX_LOADER_REFERENCES 16
/* It opens one for each softhca that it hears of: an installed one and a built one, say. */
#define MAX_OPEN_LOADERS 8

struct known_library {
	struct known_library *next;
	const struct link_map *object;
	struct shca_library library;
};

/* Only constructors use it, and the dynamic linker runs one at a time. */
static struct known_library *known_libraries;

static char *open_loaders[MAX_OPEN_LOADERS];

static void remember_loader(const char *path)
{
	static unsigned int count;

	free(__atomic_exchange_n(&open_loaders[count++ % MAX_OPEN_LOADERS], strdup(path),
				 __ATOMIC_ACQ_REL));
}

static void close_loader(char *path)
{
	for (int i = 0; path && i < MAX_LOADER_REFERENCES; i++) {
		void *handle = dlopen(path, RTLD_LAZY | RTLD_NOLOAD);

		/* The reference that we just took, and then one of libibverbs'. */
		if (!handle || dlclose(handle) || dlclose(handle))
			break;
	}
	free(path);
}

static void close_loaders(void)
{
	for (int i = 0; i < MAX_OPEN_LOADERS; i++)
		close_loader(__atomic_exchange_n(&open_loaders[i], NULL, __ATOMIC_ACQ_REL));
}

static bool match_device(struct verbs_sysfs_dev *sysfs)
{
	close_loaders();
	return sysfs->match;
}

static bool match_no_device(struct verbs_sysfs_dev *sysfs)
{
	close_loaders();
	return false;
}

/* No symbol version tells v43, v44 and v45 apart, so see where the library looks for the mask. */
static bool count_later_builders(struct shca_library *library)
{
	for (unsigned int count = 0; count <= SHCA_MAX_LATER_BUILDERS; count++) {
		union {
			union verbs_qp verbs;
			char room_for_an_unknown_layout[2 * sizeof(union verbs_qp)];
		} probe;

		memset(&probe, 0, sizeof(probe));
		probe.verbs.tail[count].comp_mask = VERBS_QP_EX;
		if (library->ibv_qp_to_qp_ex(&probe.verbs.qp)) {
			library->later_builders = count;
			return true;
		}
	}
	return false;
}

static bool find_functions(struct shca_library *library, void *handle)
{
#define FUNCTION(name) { #name, offsetof(struct shca_library, name) },
	static const struct {
		const char *name;
		size_t offset;
	} functions[] = { { "ibv_cmd_get_context", offsetof(struct shca_library, get_context) },
			  VERBS_FUNCTIONS(FUNCTION) };

	for (size_t i = 0; i < ARRAY_SIZE(functions); i++) {
		void *function = dlsym(handle, functions[i].name);

		if (!function)
			return false;
		memcpy((char *)library + functions[i].offset, &function, sizeof(function));
	}
	return true;
}

static bool prepare(struct shca_library *library, void *handle, const struct shca_release *release)
{
	library->device_ops.match_device = match_device;
	library->layout = shca_find_layout(release);
	library->trusts_copy_on_fork = release->number >= 51 || release->private_abi >= 57;
	return library->layout && find_functions(library, handle) && count_later_builders(library);
}

static void register_with(struct known_library *known, void *handle,
			  const struct shca_release *release)
{
	/* An unsupported release that opened our loader must still call back to have it closed. */
	static const struct verbs_device_ops no_device = {
		.name = "softhca",
		.match_device = match_no_device,
	};
	verbs_register_driver_fn *register_driver = NULL;
	char name[48];

	snprintf(name, sizeof(name), "verbs_register_driver_%u", release->private_abi);
	if (shca_is_known_private_abi(release))
		register_driver = dlsym(handle, name);
	if (register_driver && prepare(&known->library, handle, release)) {
		register_driver(&known->library.device_ops);
		return;
	}
	/*
	 * An installed provider is loaded for other vendors' devices too, whose users need no
	 * notice.
	 */
	if (shca_is_any_device_ours())
		shca_report_unsupported(known->object, release);
	if (register_driver)
		register_driver(&no_device);
}

static void meet(const struct link_map *object, const struct verbs_device_ops *ops)
{
	struct shca_release release;
	struct known_library *known;
	void *handle;

	for (known = known_libraries; known; known = known->next)
		if (known->object == object)
			return;
	if (!shca_identify_release(object, &release))
		return;

	/* The handle is never closed: like any provider, we keep our libibverbs loaded. */
	handle = dlopen(object->l_name, RTLD_LAZY | RTLD_NOLOAD);
	known = handle ? calloc(1, sizeof(*known)) : NULL;
	if (!known) {
		fprintf(stderr, "softhca: cannot register with libibverbs: %s\n",
			handle ? strerror(errno) : dlerror());
		return;
	}
	known->object = object;
	known->library.device_ops = *ops;
	known->next = known_libraries;
	known_libraries = known;
	register_with(known, handle, &release);
}

void shca_register_driver(const struct verbs_device_ops *ops, const void *in_loader)
{
	struct link_map *loader;
	Dl_info info;

	if (!dladdr1(in_loader, &info, (void **)&loader, RTLD_DL_LINKMAP))
		return;

	/* Nothing says which copy is opening the loader, but it was loaded earlier. */
	for (const struct link_map *object = loader->l_prev; object; object = object->l_prev)
		meet(object, ops);
	remember_loader(loader->l_name);
}
