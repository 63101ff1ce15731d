// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "drivers/hosted/daemon/context/ufile.h"

#include <rdma/ib_user_verbs.h>

#include "drivers/common/core/backend.h"
#include "drivers/common/verbs/inspect.h"
#include "drivers/common/verbs/override.h"
#include "drivers/hosted/ipc/sys.h"
#include "drivers/hosted/ipc/transfer.h"

struct shca_uobject *shca_uobject_create(struct shca_ufile *ufile, enum shca_kind kind)
{
	struct shca_uobject *object = shca_zalloc(sizeof(*object));
	u32 handle;

	if (!object ||
	    shca_table_add(&ufile->objects, 1, 1U << SHCA_HANDLE_BITS, object, &handle)) {
		shca_free(object);
		return NULL;
	}
	object->id = ++ufile->object_serial << SHCA_HANDLE_BITS | handle;
	object->kind = kind;
	return object;
}

struct shca_uobject *shca_uobject_find(struct shca_ufile *ufile, enum shca_kind kind, u32 handle)
{
	struct shca_uobject *object = shca_table_find(&ufile->objects, handle);

	return object && object->kind == kind ? object : NULL;
}

/* The last handle takes the domain or the target with it. */
static int close_domain(struct shca_uobject *object)
{
	struct shca_xrc_domain *domain = object->domain;

	if (object->xrc_users)
		return -EBUSY;
	if (--domain->handles)
		return 0;
	shca_xrcd_destroy(domain->xrcd);
	list_del_init(&domain->in_shared);
	shca_sys_close(domain->file);
	shca_free(domain);
	return 0;
}

static int close_target(const struct shca_ufile *ufile, struct shca_uobject *object)
{
	struct shca_xrc_target *target = object->qp->backend_data;
	int err;

	if (target->handles.next != target->handles.prev) {
		list_del_init(&object->in_target);
		return 0;
	}
	/* Nobody is left to wait for its readers, who use nothing of the target's own. */
	if (ufile->context->abandoned)
		object->qp->had_readers = false;
	err = shca_qp_destroy(object->qp);
	if (!err)
		shca_free(target);
	return err;
}

static int destroy_in_model(const struct shca_ufile *ufile, struct shca_uobject *object)
{
	switch (object->kind) {
	case SHCA_KIND_QP:
		return object->qp->xrcd ? close_target(ufile, object) : shca_qp_destroy(object->qp);
	case SHCA_KIND_XRCD:
		return close_domain(object);
	case SHCA_KIND_SRQ:
		return shca_srq_destroy(object->srq);
	case SHCA_KIND_CQ:
		return shca_cq_destroy(object->cq);
	case SHCA_KIND_MW:
	case SHCA_KIND_MR:
		return shca_mr_destroy(object->mr);
	case SHCA_KIND_PD:
		return shca_pd_destroy(object->pd);
	default:
		return 0;
	}
}

int shca_uobject_destroy(struct shca_ufile *ufile, struct shca_uobject *object)
{
	int err = object->model ? destroy_in_model(ufile, object) : 0;

	if (err)
		return err;
	if (!ufile->context->abandoned) {
		if (object->had_async_event)
			shca_channel_purge(ufile->async, object->id);
		if (object->kind == SHCA_KIND_CQ && object->channel)
			shca_channel_purge(object->channel, object->id);
	}
	if (object->xrcd)
		object->xrcd->xrc_users--;
	shca_memlock_remove(ufile, object);
	shca_channel_put(object->channel);
	shca_pages_uninit(&object->pages);
	shca_table_remove(&ufile->objects, SHCA_HANDLE_OF(object->id));
	shca_free(object);
	return 0;
}

int shca_uobject_destroy_handle(struct shca_ufile *ufile, enum shca_kind kind, u32 handle)
{
	struct shca_uobject *object = shca_uobject_find(ufile, kind, handle);

	return object ? shca_uobject_destroy(ufile, object) : -EINVAL;
}

struct shca_ufile *shca_ufile_create(struct shca_hca *hca, const struct shca_caller *caller,
				     const struct shca_open *opening, int memory_file)
{
	struct shca_ufile *ufile = shca_zalloc(sizeof(*ufile));

	if (!ufile)
		return NULL;
	ufile->daemon = hca->node->daemon;
	ufile->hca = hca;
	ufile->caller = caller;
	ufile->space = opening->space;
	ufile->job = opening->job;
	ufile->segment_file = -1;
	shca_memory_init(&ufile->memory, memory_file, &opening->cookie, caller->pid);
	/* A copier serves one caller. */
	ufile->isolated = shca_is_copier(memory_file);
	list_add_tail(&ufile->in_daemon, &ufile->daemon->ufiles);
	return ufile;
}

static void keep_traffic(struct shca_ufile *ufile)
{
	struct shca_traffic direct, by_driver;

	shca_context_traffic(ufile->context, &direct, &by_driver);
	shca_traffic_add(&ufile->daemon->closed_direct, &direct);
	shca_traffic_add(&ufile->daemon->closed_by_driver, &by_driver);
	shca_jobs_keep_traffic(ufile);
}

static void destroy_context(struct shca_ufile *ufile)
{
	struct shca_uobject *object;
	u32 handle;

	shca_context_abandon(ufile->context);
	for (enum shca_kind kind = 0; kind < SHCA_KINDS; kind++)
		shca_table_for_each(&ufile->objects, handle, object)
			if (object->kind == kind)
				shca_uobject_destroy(ufile, object);
	keep_traffic(ufile);
	shca_context_destroy(ufile->context);
}

void shca_ufile_destroy(struct shca_ufile *ufile)
{
	if (ufile->context)
		destroy_context(ufile);
	shca_channel_put(ufile->async);
	shca_sys_close(ufile->segment_file);
	shca_memory_uninit(&ufile->memory);
	list_del_init(&ufile->in_daemon);
	shca_free(ufile);
}

void shca_ufile_isolate(struct shca_ufile *ufile, uid_t foreign_uid)
{
	ufile->foreign_uid = foreign_uid;
	ufile->isolated = true;
	/* Its id may come to name a set-user-ID program, which the file never reaches. */
	ufile->memory.process.state = SHCA_PID_REFUSED;
	if (ufile->context)
		shca_overrides_changed(ufile->daemon->fabric);
}

static bool is_isolated(const struct shca_context *context)
{
	const struct shca_ufile *ufile = context->backend_data;

	return ufile && ufile->isolated;
}

bool shca_backend_may_share(struct shca_context *reader, struct shca_context *context)
{
	return !is_isolated(reader) && !is_isolated(context);
}

bool shca_backend_same_user(const struct shca_context *a, const struct shca_context *b)
{
	const struct shca_ufile *one = a->backend_data, *other = b->backend_data;

	return !one || !other || one->foreign_uid == other->foreign_uid;
}

void shca_backend_wake(struct shca_cq *cq)
{
	const struct shca_uobject *object = cq->backend_data;
	struct ib_uverbs_comp_event_desc record = { .cq_handle = object->id };

	if (object->channel)
		shca_channel_post(object->channel, &record);
}

static void post_event(struct shca_ufile *ufile, struct shca_uobject *object, enum shca_event event)
{
	struct ib_uverbs_async_event_desc record = { .element = object->id, .event_type = event };

	object->had_async_event = true;
	shca_channel_post(ufile->async, &record);
}

/* Tells everyone who has the target open. */
static void post_target_event(struct shca_xrc_target *target, enum shca_event event)
{
	struct shca_uobject *object;

	list_for_each_entry(object, &target->handles, in_target)
		post_event(object->ufile, object, event);
}

void shca_backend_event(struct shca_context *context, enum shca_event event, void *backend_data)
{
	const struct ib_uverbs_async_event_desc bare = { .event_type = event };
	struct shca_ufile *ufile = context->backend_data;

	if (event == SHCA_EVENT_DEVICE_FATAL)
		shca_channel_post(ufile->async, &bare);
	else if (ufile)
		post_event(ufile, backend_data, event);
	else
		post_target_event(backend_data, event);
}

void shca_post_port_event(const struct shca_hca *hca, u32 event_type)
{
	const struct ib_uverbs_async_event_desc event = { .element = 1, .event_type = event_type };
	struct shca_ufile *ufile;

	list_for_each_entry(ufile, &hca->node->daemon->ufiles, in_daemon)
		if (ufile->hca == hca && ufile->async)
			shca_channel_post(ufile->async, &event);
}

void shca_recent_add_for(struct shca_context *context, const struct shca_log_entry *entry)
{
	const struct shca_ufile *ufile = context->backend_data;

	shca_recent_add(ufile ? ufile->caller->pid : 0, entry);
}

bool shca_backend_print_log_entry(struct shca_context *context, const struct shca_log_entry *entry)
{
	const struct shca_ufile *ufile = context->backend_data;

	return shca_caller_print(ufile->caller, entry);
}
