// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "tools/report.h"

#include <stdlib.h>

#include "tools/command.h"

static void rate_traffic(json_t *traffic, const json_t *earlier, double seconds)
{
	json_t *rates = json_object(), *count;
	const char *key;

	json_object_foreach(traffic, key, count) {
		long long growth = json_integer_value(count) - shca_member_number(earlier, key);

		/* Another daemon has started from zero. */
		if (growth < 0)
			growth = 0;
		json_object_set_new(rates, key,
				    json_integer((long long)((double)growth / seconds)));
	}
	json_object_set_new(traffic, "per_second", rates);
}

/* Pairs the elements that have the same value of "key". */
static void rate_list(json_t *list, const json_t *earlier, const char *key, double seconds)
{
	json_t *by_key = json_object(), *element;
	size_t i;

	json_array_foreach(earlier, i, element) {
		char *name = json_dumps(json_object_get(element, key), JSON_ENCODE_ANY);

		json_object_set(by_key, name, element);
		free(name);
	}
	json_array_foreach(list, i, element) {
		char *name = json_dumps(json_object_get(element, key), JSON_ENCODE_ANY);

		shca_add_rates(element, json_object_get(by_key, name), seconds);
		free(name);
	}
	json_decref(by_key);
}

void shca_add_rates(json_t *owner, const json_t *earlier, double seconds)
{
	static const char *const lists[][2] = {
		{ "nodes", "name" },
		{ "adapters", "guid" },
		{ "contexts", "id" },
	};
	const char *key;
	json_t *member;

	if (!earlier)
		return;
	json_object_foreach(owner, key, member)
		if (json_object_get(member, "bytes"))
			rate_traffic(member, json_object_get(earlier, key), seconds);
	for (size_t i = 0; i < sizeof(lists) / sizeof(*lists); i++)
		rate_list(json_object_get(owner, lists[i][0]),
			  json_object_get(earlier, lists[i][0]), lists[i][1], seconds);
}
