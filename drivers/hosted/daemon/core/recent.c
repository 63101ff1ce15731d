// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The last errors that the daemon saw, whether or not anyone asked to have them explained. */
#include "drivers/hosted/daemon/core/daemon.h"

#include "transport/explain/log_entry.h"

#define RECENT_ERRORS 64

struct recent_error {
	pid_t pid;
	u64 time; /* of the last repetition */
	struct shca_log_entry entry;
};

static struct recent_error errors[RECENT_ERRORS];
static u64 total;

void shca_recent_add(pid_t pid, const struct shca_log_entry *entry)
{
	struct recent_error *newest = &errors[(total - 1) % RECENT_ERRORS];

	if (total && newest->pid == pid && shca_log_entry_repeats(&newest->entry, entry)) {
		newest->entry.count++;
		newest->time = shca_clock_ns();
	} else {
		errors[total++ % RECENT_ERRORS] =
			(struct recent_error){ pid, shca_clock_ns(), *entry };
	}
}

static json_t *describe(const struct recent_error *error)
{
	const struct shca_log_entry *entry = &error->entry;

	return json_pack("{si so* ss sI sI}", "pid", error->pid, "qpn",
			 entry->qpn == SHCA_NO_QPN ? NULL : json_integer(entry->qpn), "text",
			 entry->text, "count", (json_int_t)entry->count, "age_ms",
			 (json_int_t)((shca_clock_ns() - error->time) / SHCA_MILLISECOND));
}

json_t *shca_recent_describe(void)
{
	json_t *list = json_array();

	for (u64 i = total - min_t(u64, total, RECENT_ERRORS); i < total; i++)
		json_array_append_new(list, describe(&errors[i % RECENT_ERRORS]));
	return list;
}
