// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* softhca's own uverbs methods. */
#include "drivers/common/engine/engine.h"
#include "drivers/common/engine/grant.h"
#include "drivers/common/verbs/log.h"
#include "drivers/common/verbs/readers.h"
#include "drivers/linux/verbs.h"

#define UVERBS_MODULE_NAME shca
#include <rdma/uverbs_named_ioctl.h>

union request {
	struct shca_ring_req ring;
	struct shca_wake_req wake;
	struct shca_grant_req grant;
	struct shca_map_req map;
	struct shca_copy_req copy;
	struct shca_close_req close;
	struct shca_leave_req leave;
	struct shca_explain_req explain;
};

union response {
	struct shca_grant_resp grant;
	struct shca_map_resp map;
	struct shca_explain_resp explain;
};

typedef int method_fn(struct shca_context *context, const union request *req, union response *resp);

static int ring(struct shca_context *context, const union request *req, union response *resp)
{
	int err;

	shca_engine_lock();
	err = shca_method_ring(context, &req->ring);
	shca_engine_run_and_unlock();
	return err;
}

static struct shca_account *account_of(const struct shca_context *context)
{
	return ((const struct shca_ib_context *)context->backend_data)->account;
}

#define locked(payer, call)                  \
	({                                   \
		int locked_err;              \
                                             \
		shca_engine_lock_for(payer); \
		locked_err = (call);         \
		shca_engine_unlock();        \
		locked_err;                  \
	})

static int wake(struct shca_context *context, const union request *req, union response *resp)
{
	return locked(NULL, shca_method_wake(context, &req->wake));
}

static int grant(struct shca_context *context, const union request *req, union response *resp)
{
	return locked(account_of(context), shca_method_grant(context, &req->grant, &resp->grant));
}

static int map(struct shca_context *context, const union request *req, union response *resp)
{
	return locked(account_of(context), shca_method_map(context, &req->map, &resp->map));
}

static int leave(struct shca_context *context, const union request *req, union response *resp)
{
	return locked(NULL, shca_method_leave(context, &req->leave));
}

static int close(struct shca_context *context, const union request *req, union response *resp)
{
	return locked(NULL, shca_method_close(context, &req->close));
}

/* A caller that waits for its queue to run does the running. */
static int explain(struct shca_context *context, const union request *req, union response *resp)
{
	int err;

	shca_engine_lock_for(account_of(context));
	err = shca_method_explain(context, &req->explain, &resp->explain);
	if (!err && resp->explain.running)
		shca_engine_run_and_unlock();
	else
		shca_engine_unlock();
	return err;
}

static int copy(struct shca_context *context, const union request *req, union response *resp)
{
	return shca_ib_copy(context, &req->copy);
}

static int serve(struct uverbs_attr_bundle *attrs, method_fn *method, size_t req_size,
		 size_t resp_size)
{
	struct ib_ucontext *ucontext = ib_uverbs_get_ucontext(attrs);
	struct shca_ib_context *context;
	union response resp;
	union request req;
	int err;

	if (IS_ERR(ucontext))
		return PTR_ERR(ucontext);
	context = to_shca_context(ucontext);
	if (!shca_ib_context_is_callers(context))
		return -EACCES;

	err = _uverbs_copy_from(&req, attrs, SHCA_ATTR_REQUEST, req_size);
	if (!err)
		err = method(context->model, &req, &resp);
	if (err || !resp_size)
		return err;
	return uverbs_copy_to(attrs, SHCA_ATTR_RESPONSE, &resp, resp_size);
}

#define REQUEST(name)                                                                     \
	UVERBS_ATTR_PTR_IN(SHCA_ATTR_REQUEST, UVERBS_ATTR_TYPE(struct shca_##name##_req), \
			   UA_MANDATORY)
#define RESPONSE(name)                                                                       \
	UVERBS_ATTR_PTR_OUT(SHCA_ATTR_RESPONSE, UVERBS_ATTR_TYPE(struct shca_##name##_resp), \
			    UA_MANDATORY)

#define METHOD(id, name, resp_size, ...)                                                \
	static_assert((id)-SHCA_DRIVER_NAMESPACE < UVERBS_API_METHOD_KEY_NUM_DRIVER);   \
	static int UVERBS_HANDLER(id)(struct uverbs_attr_bundle * attrs)                \
	{                                                                               \
		return serve(attrs, name, sizeof(struct shca_##name##_req), resp_size); \
	}                                                                               \
	DECLARE_UVERBS_NAMED_METHOD(id, REQUEST(name), ##__VA_ARGS__)

METHOD(SHCA_METHOD_RING, ring, 0);
METHOD(SHCA_METHOD_WAKE, wake, 0);
METHOD(SHCA_METHOD_GRANT, grant, sizeof(struct shca_grant_resp), RESPONSE(grant));
METHOD(SHCA_METHOD_MAP, map, sizeof(struct shca_map_resp), RESPONSE(map));
METHOD(SHCA_METHOD_COPY, copy, 0);
METHOD(SHCA_METHOD_CLOSE, close, 0);
METHOD(SHCA_METHOD_LEAVE, leave, 0);
METHOD(SHCA_METHOD_EXPLAIN, explain, sizeof(struct shca_explain_resp), RESPONSE(explain));

/* The core's macros paste the id into names. */
enum {
	ADAPTER = SHCA_OBJECT_ADAPTER
};

DECLARE_UVERBS_GLOBAL_METHODS(ADAPTER, &UVERBS_METHOD(SHCA_METHOD_RING),
			      &UVERBS_METHOD(SHCA_METHOD_WAKE), &UVERBS_METHOD(SHCA_METHOD_GRANT),
			      &UVERBS_METHOD(SHCA_METHOD_MAP), &UVERBS_METHOD(SHCA_METHOD_COPY),
			      &UVERBS_METHOD(SHCA_METHOD_CLOSE), &UVERBS_METHOD(SHCA_METHOD_LEAVE),
			      &UVERBS_METHOD(SHCA_METHOD_EXPLAIN));

const struct uapi_definition shca_ib_methods[] = {
	UAPI_DEF_CHAIN_OBJ_TREE_NAMED(ADAPTER),
	{},
};
