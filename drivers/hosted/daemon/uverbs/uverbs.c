// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "drivers/hosted/daemon/uverbs/uverbs.h"

#include <infiniband/verbs.h>

#include "drivers/common/verbs/chaos.h"
#include "drivers/common/verbs/log.h"
#include "drivers/hosted/daemon/core/daemon.h"
#include "drivers/hosted/daemon/inject/inject.h"

#define WORD 4

static int open_channel(struct shca_command *command, enum shca_channel_kind kind,
			struct shca_channel **channel)
{
	const struct shca_daemon *daemon = command->ufile->daemon;

	command->call->gives_fd = true;
	return shca_channel_create(daemon->base, daemon->directory->state, kind, channel,
				   &command->call->reply_fd);
}

static int get_context(struct shca_command *command)
{
	struct ib_uverbs_get_context_resp *resp = command->response;
	struct shca_context_resp *driver_resp = command->driver_response;
	const void *memlock = shca_call_take(command->call, sizeof(u64));
	struct shca_ufile *ufile = command->ufile;
	int err = open_channel(command, SHCA_CHANNEL_ASYNC, &ufile->async);

	if (err)
		return err;
	err = shca_context_create(ufile->hca->adapter, ufile->space, ufile, &ufile->context);
	if (err) {
		shca_channel_put(ufile->async);
		ufile->async = NULL;
		ufile->context = NULL;
		return err;
	}
	ufile->memlock.limit = SHCA_NO_MEMLOCK;
	if (memlock)
		memcpy(&ufile->memlock.limit, memlock, sizeof(u64));
	if (ufile->caller->scenario.has_chaos)
		shca_context_use_chaos(ufile->context, ufile->caller->scenario.chaos_seed);
	resp->num_comp_vectors = SHCA_COMP_VECTORS;
	shca_context_describe(ufile->context, driver_resp);
	/* The preload library serves these. */
	driver_resp->comp_mask |= SHCA_CONTEXT_COPY_LIST | SHCA_CONTEXT_IDLE | SHCA_CONTEXT_MAILBOX;
	return 0;
}

static int alloc_pd(struct shca_command *command)
{
	struct ib_uverbs_alloc_pd_resp *resp = command->response;
	struct shca_pd_resp *driver_resp = command->driver_response;
	struct shca_uobject *object = command->object;
	int err = shca_pd_create(command->ufile->context, &object->pd);

	if (err)
		return err;
	resp->pd_handle = SHCA_HANDLE_OF(object->id);
	driver_resp->id = object->pd->id;
	return 0;
}

static int take_pages(struct shca_command *command, const struct shca_mr_init *range)
{
	struct shca_call *call = command->call;
	const struct shca_pinning *pinning = shca_call_take(call, sizeof(*pinning));
	struct shca_mr_extents *pages = &command->object->pages;
	int err;

	if (!pinning || pinning->err > 0 || pinning->copy_reason >= SHCA_COPY_REASONS)
		return -EINVAL;
	if (pinning->err)
		return pinning->err;
	err = shca_pages_init(pages, &command->ufile->memory, range, call->request,
			      call->request_size, call->request_fd);
	pages->copy_reason = pinning->copy_reason;
	pages->is_private = pinning->is_private;
	return err;
}

static int reg_mr(struct shca_command *command)
{
	const struct ib_uverbs_reg_mr *req = command->request;
	struct ib_uverbs_reg_mr_resp *resp = command->response;
	struct shca_uobject *pd = shca_uobject_find(command->ufile, SHCA_KIND_PD, req->pd_handle);
	struct shca_uobject *object = command->object;
	const struct shca_mr_init init = {
		.addr = req->start,
		.length = req->length,
		.iova = req->hca_va,
		.access = req->access_flags,
		.backend_data = object,
	};
	int err = pd ? shca_mr_check(command->ufile->context, &init) : -EINVAL;

	if (!err)
		err = shca_memlock_add_region(command->ufile, object, init.addr, init.length);
	if (!err)
		err = take_pages(command, &init);
	if (!err)
		err = shca_mr_create(pd->pd, &init, &object->mr);
	if (err)
		return err;
	shca_pages_offer_mapping(&object->pages, object->mr);
	object->mr->is_private = object->pages.is_private;
	shca_mr_describe(object->mr, command->driver_response);
	resp->mr_handle = SHCA_HANDLE_OF(object->id);
	resp->lkey = object->mr->region.key;
	resp->rkey = object->mr->region.key;
	return 0;
}

/* The provider makes a new region for new pages. */
static int rereg_mr(struct shca_command *command)
{
	const struct ib_uverbs_rereg_mr *req = command->request;
	struct ib_uverbs_rereg_mr_resp *resp = command->response;
	struct shca_uobject *mr = shca_uobject_find(command->ufile, SHCA_KIND_MR, req->mr_handle);
	struct shca_uobject *pd = shca_uobject_find(command->ufile, SHCA_KIND_PD, req->pd_handle);
	bool new_pd = req->flags & IBV_REREG_MR_CHANGE_PD;

	if (req->flags & ~(IBV_REREG_MR_CHANGE_PD | IBV_REREG_MR_CHANGE_ACCESS))
		return -EOPNOTSUPP;
	if (!mr || (new_pd && !pd))
		return -EINVAL;
	resp->lkey = resp->rkey = mr->mr->region.key;
	return shca_mr_change(mr->mr, new_pd ? pd->pd : mr->mr->pd,
			      req->flags & IBV_REREG_MR_CHANGE_ACCESS ? req->access_flags :
									shca_mr_access(mr->mr));
}

static int alloc_mw(struct shca_command *command)
{
	const struct ib_uverbs_alloc_mw *req = command->request;
	struct ib_uverbs_alloc_mw_resp *resp = command->response;
	struct shca_uobject *pd = shca_uobject_find(command->ufile, SHCA_KIND_PD, req->pd_handle);
	struct shca_uobject *object = command->object;
	int err = pd ? shca_mw_create(pd->pd, req->mw_type, &object->mr) : -EINVAL;

	if (err)
		return err;
	resp->mw_handle = SHCA_HANDLE_OF(object->id);
	resp->rkey = object->mr->region.key;
	shca_mr_describe(object->mr, command->driver_response);
	return 0;
}

static int create_comp_channel(struct shca_command *command)
{
	return open_channel(command, SHCA_CHANNEL_COMPLETIONS, &command->object->channel);
}

static int create_cq(struct shca_command *command)
{
	const struct ib_uverbs_create_cq *req = command->request;
	struct ib_uverbs_create_cq_resp *resp = command->response;
	struct shca_cq_resp *driver_resp = command->driver_response;
	struct shca_uobject *object = command->object;
	const struct shca_uobject *channel =
		shca_uobject_find(command->ufile, SHCA_KIND_CHANNEL, req->comp_channel);
	int err;

	if (req->comp_vector >= SHCA_COMP_VECTORS || (req->comp_channel >= 0 && !channel))
		return -EINVAL;
	err = shca_memlock_add_cq(command->ufile, object, req->cqe);
	if (!err)
		err = shca_cq_create(command->ufile->context, req->cqe, channel, object,
				     &object->cq);
	if (err)
		return err;
	if (channel)
		object->channel = shca_channel_get(channel->channel);
	resp->cq_handle = SHCA_HANDLE_OF(object->id);
	resp->cqe = object->cq->layout.capacity;
	driver_resp->cq = object->cq->layout;
	return 0;
}

static int resize_cq(struct shca_command *command)
{
	const struct ib_uverbs_resize_cq *req = command->request;
	struct ib_uverbs_resize_cq_resp *resp = command->response;
	struct shca_cq_resp *driver_resp = command->driver_response;
	struct shca_uobject *object =
		shca_uobject_find(command->ufile, SHCA_KIND_CQ, req->cq_handle);
	int err = object ? shca_memlock_resize_cq(command->ufile, object, req->cqe) : -EINVAL;

	if (err)
		return err;
	resp->cqe = object->cq->layout.capacity;
	driver_resp->cq = object->cq->layout;
	return 0;
}

struct verb {
	/* NULL for a command that only destroys the object whose handle is at "handle_offset". */
	int (*serve)(struct shca_command *command);
	size_t handle_offset;
	size_t request_size, response_size, driver_response_size;
	bool creates;
	enum shca_kind kind;
};

#define TAKES(name) .request_size = sizeof(struct ib_uverbs_##name)
#define ANSWERS_AS(name) .response_size = sizeof(struct ib_uverbs_##name##_resp)
#define ANSWERS(name) TAKES(name), ANSWERS_AS(name)
#define ADDS(name) .driver_response_size = sizeof(struct shca_##name##_resp)
#define CREATES(what) .creates = true, .kind = SHCA_KIND_##what
#define DESTROYS(what, name, member) \
	.kind = SHCA_KIND_##what, .handle_offset = offsetof(struct ib_uverbs_##name, member)
#define VERB(name, ...) [IB_USER_VERBS_CMD_##name] = { __VA_ARGS__ }

/* Only the reader knows how many events it has read, so destroy responses are left as zeroes. */
static const struct verb verbs[] = {
	VERB(GET_CONTEXT, .serve = get_context, ANSWERS(get_context), ADDS(context)),
	VERB(QUERY_DEVICE, .serve = shca_uverbs_query_device, ANSWERS(query_device)),
	VERB(QUERY_PORT, .serve = shca_uverbs_query_port, ANSWERS(query_port)),
	VERB(ALLOC_PD, .serve = alloc_pd, ANSWERS(alloc_pd), ADDS(pd), CREATES(PD)),
	VERB(DEALLOC_PD, TAKES(dealloc_pd), DESTROYS(PD, dealloc_pd, pd_handle)),
	VERB(REG_MR, .serve = reg_mr, ANSWERS(reg_mr), ADDS(key), CREATES(MR)),
	VERB(DEREG_MR, TAKES(dereg_mr), DESTROYS(MR, dereg_mr, mr_handle)),
	VERB(CREATE_COMP_CHANNEL, .serve = create_comp_channel, ANSWERS(create_comp_channel),
	     CREATES(CHANNEL)),
	VERB(CREATE_CQ, .serve = create_cq, ANSWERS(create_cq), ADDS(cq), CREATES(CQ)),
	VERB(DESTROY_CQ, ANSWERS(destroy_cq), DESTROYS(CQ, destroy_cq, cq_handle)),
	VERB(CREATE_QP, .serve = shca_uverbs_create_qp, ANSWERS(create_qp), ADDS(qp), CREATES(QP)),
	VERB(QUERY_QP, .serve = shca_uverbs_query_qp, ANSWERS(query_qp)),
	VERB(MODIFY_QP, .serve = shca_uverbs_modify_qp, TAKES(modify_qp)),
	VERB(DESTROY_QP, ANSWERS(destroy_qp), DESTROYS(QP, destroy_qp, qp_handle)),
	VERB(CREATE_SRQ, .serve = shca_uverbs_create_srq, ANSWERS(create_srq), ADDS(srq),
	     CREATES(SRQ)),
	VERB(MODIFY_SRQ, .serve = shca_uverbs_modify_srq, TAKES(modify_srq)),
	VERB(QUERY_SRQ, .serve = shca_uverbs_query_srq, ANSWERS(query_srq)),
	VERB(DESTROY_SRQ, ANSWERS(destroy_srq), DESTROYS(SRQ, destroy_srq, srq_handle)),
	VERB(REREG_MR, .serve = rereg_mr, ANSWERS(rereg_mr)),
	VERB(ALLOC_MW, .serve = alloc_mw, ANSWERS(alloc_mw), ADDS(key), CREATES(MW)),
	VERB(DEALLOC_MW, TAKES(dealloc_mw), DESTROYS(MW, dealloc_mw, mw_handle)),
	VERB(RESIZE_CQ, .serve = resize_cq, ANSWERS(resize_cq), ADDS(cq)),
	VERB(ATTACH_MCAST, .serve = shca_uverbs_attach_mcast, TAKES(attach_mcast)),
	VERB(DETACH_MCAST, .serve = shca_uverbs_detach_mcast, TAKES(detach_mcast)),
	VERB(OPEN_XRCD, .serve = shca_uverbs_open_xrcd, ANSWERS(open_xrcd), CREATES(XRCD)),
	VERB(CLOSE_XRCD, TAKES(close_xrcd), DESTROYS(XRCD, close_xrcd, xrcd_handle)),
	VERB(CREATE_XSRQ, .serve = shca_uverbs_create_xsrq, TAKES(create_xsrq),
	     ANSWERS_AS(create_srq), ADDS(srq), CREATES(SRQ)),
	VERB(OPEN_QP, .serve = shca_uverbs_open_qp, TAKES(open_qp), ANSWERS_AS(create_qp),
	     CREATES(QP)),
};

static int run(const struct verb *verb, struct shca_command *command, u64 *id)
{
	int err;

	if (!verb->serve) {
		const u32 *handle =
			(const u32 *)((const char *)command->request + verb->handle_offset);

		return shca_uobject_destroy_handle(command->ufile, verb->kind, *handle);
	}
	if (!verb->creates)
		return verb->serve(command);

	command->object = shca_uobject_create(command->ufile, verb->kind);
	if (!command->object)
		return -ENOMEM;
	err = verb->serve(command);
	if (err) {
		command->object->model = NULL;
		shca_uobject_destroy(command->ufile, command->object);
		return err;
	}
	*id = command->object->id;
	return 0;
}

static int run_unless_failed(u32 number, struct shca_command *command, u64 *id)
{
	struct shca_ufile *ufile = command->ufile;
	const struct shca_attempt attempt = shca_verb_attempt(ufile, number, command->request);
	bool cleans_up = !verbs[number].serve || number == IB_USER_VERBS_CMD_DETACH_MCAST;
	int err;

	if (ufile->context && ufile->context->broken && !cleans_up)
		return shca_refusal(ufile->context, "a verb", -EIO,
				    "an injected fault has broken the device");
	err = shca_fault_before_verb(ufile, &attempt);
	if (err)
		return err;
	err = run(&verbs[number], command, id);
	shca_fault_after_verb(ufile, &attempt, err);
	return err;
}

int shca_uverbs_serve(struct shca_call *call)
{
	const struct ib_uverbs_cmd_hdr *header = shca_call_take(call, sizeof(*header));
	struct shca_command command = { .call = call, .ufile = call->ufile };
	const struct verb *verb;
	u64 *id;

	if (!header)
		return -EINVAL;
	if (header->command >= ARRAY_SIZE(verbs) || !verbs[header->command].request_size)
		return -EOPNOTSUPP;
	verb = &verbs[header->command];
	if (!call->ufile->context != (header->command == IB_USER_VERBS_CMD_GET_CONTEXT))
		return -EINVAL;
	if ((size_t)header->in_words * WORD < sizeof(*header) + verb->request_size ||
	    (size_t)header->out_words * WORD < verb->response_size + verb->driver_response_size)
		return -ENOSPC;
	command.request = shca_call_take(call, (size_t)header->in_words * WORD - sizeof(*header));
	if (!command.request)
		return -EINVAL;

	id = shca_call_append(call, sizeof(*id));
	command.response = shca_call_append(call, verb->response_size);
	command.driver_response = shca_call_append(call, verb->driver_response_size);
	return run_unless_failed(header->command, &command, id);
}
