// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "drivers/hosted/daemon/status.h"

#include "drivers/hosted/daemon/recent.h"
#include "drivers/hosted/daemon/user.h"

static const char *const copy_reasons[] = {
	[SHCA_COPY_NONE] = NULL,
	[SHCA_COPY_REQUESTED] = "requested",
	[SHCA_COPY_THREADS] = "threads",
	[SHCA_COPY_PINNED] = "pinned",
	[SHCA_COPY_STACK] = "stack",
	[SHCA_COPY_MAPPING_KIND] = "mapping-kind",
	[SHCA_COPY_OVERLAP] = "overlap",
	[SHCA_COPY_SHORT_LIVED] = "short-lived",
	[SHCA_COPY_RESOURCES] = "resources",
	[SHCA_COPY_VALGRIND] = "valgrind",
	[SHCA_COPY_FORKED] = "forked",
};
_Static_assert(ARRAY_SIZE(copy_reasons) == SHCA_COPY_REASONS, "each reason has a name");

static json_t *describe_region(const struct shca_object *object)
{
	const struct shca_mr *mr = object->mr;
	u64 mapped = shca_pages_mapped_bytes(&object->pages, mr->region.addr, mr->region.length);
	u64 copied = mr->region.length - mapped;

	return json_pack("{sI sI ss?}", "mapped_bytes", (json_int_t)mapped, "copied_bytes",
			 (json_int_t)copied, "copy_reason",
			 copied ? copy_reasons[object->pages.copy_reason] : NULL);
}

static json_t *describe_traffic(const struct shca_traffic *traffic)
{
	return json_pack("{sI sI}", "messages", (json_int_t)traffic->messages, "bytes",
			 (json_int_t)(traffic->request_bytes + traffic->response_bytes));
}

static json_t *describe_user(struct shca_user *user)
{
	struct shca_traffic direct, by_driver;
	json_t *regions = json_array();
	struct shca_object *object;
	u32 handle;

	shca_table_for_each(&user->objects, handle, object)
		if (object->kind == SHCA_KIND_MR)
			json_array_append_new(regions, describe_region(object));
	shca_context_traffic(user->context, &direct, &by_driver);
	return json_pack("{si si so so so}", "pid", user->pid, "qps", user->context->qp_count,
			 "regions", regions, "direct", describe_traffic(&direct), "driver",
			 describe_traffic(&by_driver));
}

int shca_status_report(struct shca_control *control)
{
	struct shca_engine *engine = control->engine;
	json_t *contexts = json_array();
	struct shca_user *user;

	list_for_each_entry(user, &engine->users, in_engine)
		if (user->context)
			json_array_append_new(contexts, describe_user(user));
	json_object_set_new(control->result, "contexts", contexts);
	json_object_set_new(control->result, "recent_errors", shca_recent_describe());
	json_object_set_new(control->result, "closed",
			    json_pack("{so so}", "direct", describe_traffic(&engine->closed_direct),
				      "driver", describe_traffic(&engine->closed_by_driver)));
	return 0;
}
