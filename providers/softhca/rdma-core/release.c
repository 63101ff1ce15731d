// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "providers/softhca/rdma-core/release.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

#include "util/text.h"
#include "util/user/elf.h"

#define LAYOUT(release, private_abi, public_abi, operations, context_front) \
	{ private_abi, public_abi, context_front, SHCA_LAYOUT_##release },

static const struct shca_abi_layout layouts[] = { SHCA_LAYOUTS(LAYOUT) };

/* 0 unless the text is the prefix and then a number. */
static unsigned int number_after(const char *prefix, const char *text)
{
	size_t length = strlen(prefix);

	return strncmp(text, prefix, length) ? 0 : strtoul(text + length, NULL, 10);
}

static void read_symbol_versions(const struct link_map *object, struct shca_release *release)
{
	const ElfW(Verdef) *version = shca_dynamic_table(object, DT_VERDEF);
	const char *strings = shca_dynamic_table(object, DT_STRTAB);

	while (version && strings) {
		const ElfW(Verdaux) *aux = (const void *)version + version->vd_aux;
		unsigned int private_abi =
			number_after("IBVERBS_PRIVATE_", strings + aux->vda_name);
		unsigned int public_abi = number_after("IBVERBS_1.", strings + aux->vda_name);

		if (private_abi > release->private_abi)
			release->private_abi = private_abi;
		if (public_abi > release->public_abi)
			release->public_abi = public_abi;
		version = version->vd_next ? (const void *)version + version->vd_next : NULL;
	}
}

/* The 44 in libibverbs.so.1.14.44.0, which wheels keep when they rename the file. */
static unsigned int number_in_file_name(const char *path)
{
	char *file = realpath(path, NULL);
	const char *version = file ? strstr(basename(file), ".so.1.") : NULL;
	const char *dot = version ? strchr(version + strlen(".so.1."), '.') : NULL;
	unsigned int number = dot ? number_after(".", dot) : 0;

	free(file);
	return number;
}

bool shca_identify_release(const struct link_map *object, struct shca_release *release)
{
	*release = (struct shca_release){};
	read_symbol_versions(object, release);
	if (!release->private_abi)
		return false;
	release->number = number_in_file_name(object->l_name);
	return true;
}

bool shca_is_known_private_abi(const struct shca_release *release)
{
	for (size_t i = 0; i < ARRAY_SIZE(layouts); i++)
		if (layouts[i].private_abi == release->private_abi)
			return true;
	return false;
}

const struct shca_abi_layout *shca_find_layout(const struct shca_release *release)
{
	/* A later release may have moved the operations without a new symbol version. */
	if (release->number > SHCA_LAST_RELEASE)
		return NULL;
	for (size_t i = 0; i < ARRAY_SIZE(layouts); i++)
		if (layouts[i].private_abi == release->private_abi &&
		    layouts[i].public_abi == release->public_abi)
			return &layouts[i];
	return NULL;
}

void shca_report_unsupported(const struct link_map *object, const struct shca_release *release)
{
	char name[32] = "an rdma-core", path[PATH_MAX];
	struct shca_text text = SHCA_TEXT(path);

	shca_text_add_printable(&text, object->l_name);
	if (release->number)
		snprintf(name, sizeof(name), "rdma-core v%u", release->number);
	fprintf(stderr,
		"softhca: %s is from %s (ABI 1.%u, private ABI %u), but only v%d to v%d are supported\n",
		path, name, release->public_abi, release->private_abi, SHCA_FIRST_RELEASE,
		SHCA_LAST_RELEASE);
}
