// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "tools/findings/findings.h"

#include <string.h>

#define ROW(id, ...) { __VA_ARGS__ },

const struct shca_kind_info shca_kinds[] = { SHCA_FINDING_KINDS(ROW){} };

const struct shca_kind_info *shca_kind_named(const char *name)
{
	for (const struct shca_kind_info *kind = shca_kinds; kind->name; kind++)
		if (!strcmp(kind->name, name))
			return kind;
	return NULL;
}

const char *shca_kind_level(const struct shca_kind_info *kind)
{
	return kind->is_error ? "error" : "warning";
}
