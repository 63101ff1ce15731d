// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Contexts and their protection domains. */
#include "drivers/common/verbs/inspect.h"
#include "drivers/common/verbs/key.h"
#include "drivers/common/verbs/log.h"
#include "drivers/common/verbs/readers.h"
#include "drivers/common/verbs/xrc_readers.h"
#include "transport/queue/mailbox.h"

static u32 number_of(const struct shca_context *context)
{
	return context->id & SHCA_CONTEXT_NUMBER_MASK;
}

static void join_space(struct shca_context *context)
{
	struct shca_context *other;
	u32 number;

	INIT_LIST_HEAD(&context->same_space);
	shca_table_for_each(&shca_fabric_of(context)->contexts, number, other) {
		if (other != context && other->space == context->space) {
			list_add_tail(&context->same_space, &other->same_space);
			return;
		}
	}
}

int shca_context_create(struct shca_adapter *adapter, u64 space, void *backend_data,
			struct shca_context **created)
{
	struct shca_context *context = shca_zalloc(sizeof(*context));
	struct shca_fabric *fabric = adapter->fabric;
	size_t page_size = fabric->copies_by_address ?
				   SHCA_MAILBOX_OFFSET + sizeof(struct shca_mailbox) :
				   sizeof(*context->page);
	u32 number;

	if (!context)
		return -ENOMEM;
	context->adapter = adapter;
	context->backend_data = backend_data;
	context->space = space;
	INIT_LIST_HEAD(&context->key_rights);
	INIT_LIST_HEAD(&context->staged_mrs);
	INIT_LIST_HEAD(&context->qps);
	INIT_LIST_HEAD(&context->cqs);
	INIT_LIST_HEAD(&context->arena.segments);
	shca_readers_init(context);

	if (shca_table_add(&fabric->contexts, 1, SHCA_CONTEXT_NUMBER_MASK + 1, context, &number))
		goto err_free;
	context->id = ++fabric->context_serial * (SHCA_CONTEXT_NUMBER_MASK + 1) + number;
	context->page_block = shca_block_alloc(context, page_size);
	if (!context->page_block)
		goto err_remove;
	context->page = shca_block_memory(context->page_block);
	join_space(context);
	list_add_tail(&context->in_adapter, &adapter->contexts);
	*created = context;
	return 0;

err_remove:
	shca_arena_withdraw(&context->arena);
	shca_arena_uninit(context);
	shca_table_remove(&fabric->contexts, number);
err_free:
	shca_free(context);
	return -ENOMEM;
}

void shca_context_describe(const struct shca_context *context, struct shca_context_resp *resp)
{
	*resp = (struct shca_context_resp){
		.id = context->id,
		.gid_table_length = context->adapter->port.gid_table_length,
		.ports = SHCA_PORTS,
		.comp_mask = context->chaos.on ? SHCA_CONTEXT_CHAOS : 0,
		.chaos_seed = context->chaos.seed,
		.ethernet = context->adapter->port.ethernet,
		.page = shca_block_place(context->page_block),
	};
}

u32 shca_context_end_grants(struct shca_context *context)
{
	struct shca_qp *qp;

	list_for_each_entry(qp, &context->qps, in_context)
		shca_qp_changed(qp);
	shca_xrc_end_grants(context);
	return shca_grace_period_start(context);
}

void shca_context_start_closing(struct shca_context *context)
{
	if (!context->closing) {
		context->closing = true;
		context->fenced_epoch = shca_context_end_grants(context);
	}
}

int shca_method_close(struct shca_context *context, const struct shca_close_req *req)
{
	if (req->reserved[0] || req->reserved[1])
		return -EINVAL;
	shca_context_start_closing(context);
	if (shca_grace_period_pending(context, context->fenced_epoch, SHCA_ANY_QP, SHCA_ANY_READER))
		return -EAGAIN;
	return 0;
}

void shca_context_abandon(struct shca_context *context)
{
	struct shca_context *target;
	u32 number;

	shca_context_start_closing(context);
	context->abandoned = true;
	shca_cancel(shca_scheduler_of(context), &context->eviction);
	/* Pairs with shca_target_is_abandoned(). */
	shca_exchange(&context->page->abandoned, 1);
	shca_table_for_each(&context->targets, number, target) {
		if (!target->abandoned)
			shca_readers_repair(target, context);
		shca_table_remove(&context->targets, number);
	}
	shca_key_rights_end_of_reader(context);
}

void shca_context_remove(struct shca_context *context)
{
	struct shca_fabric *fabric = shca_fabric_of(context);
	struct shca_context *reader;
	u32 number;

	shca_context_abandon(context);
	shca_table_remove(&fabric->contexts, number_of(context));
	if (context->readers_admitted)
		shca_table_for_each(&fabric->contexts, number, reader)
			shca_table_remove(&reader->targets, number_of(context));

	shca_context_add_port_traffic(context, &context->adapter->former_traffic);
	list_del_init(&context->in_adapter);
	list_del_init(&context->same_space);
	shca_context_log_destroy(context);
	shca_arena_withdraw(&context->arena);
}

void shca_context_free(struct shca_context *context)
{
	shca_keys_uninit(context);
	shca_block_free(context, context->page_block);
	shca_arena_uninit(context);
	shca_free(context);
}

void shca_context_destroy(struct shca_context *context)
{
	shca_context_remove(context);
	shca_context_free(context);
}

int shca_pd_create(struct shca_context *context, struct shca_pd **created)
{
	struct shca_pd *pd = context->pd_count < SHCA_MAX_PD ? shca_zalloc(sizeof(*pd)) : NULL;

	if (!pd || shca_table_add(&shca_fabric_of(context)->pds, 1, SHCA_TABLE_END, pd, &pd->id)) {
		shca_free(pd);
		return shca_no_room(context, "ibv_alloc_pd", context->pd_count, SHCA_MAX_PD);
	}
	pd->context = context;
	context->pd_count++;
	*created = pd;
	return 0;
}

int shca_pd_destroy(struct shca_pd *pd)
{
	if (pd->users)
		return shca_refusal(pd->context, "ibv_dealloc_pd", -EBUSY,
				    "%u objects still use the PD", pd->users);
	shca_table_remove(&shca_fabric_of(pd->context)->pds, pd->id);
	pd->context->pd_count--;
	shca_free(pd);
	return 0;
}
