// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include <sys/mman.h>

#include "providers/softhca/core/cq.h"
#include "tests/module/region.h"

struct registration {
	struct span span;
	unsigned int access;
	int error;
};

static void register_here(struct endpoint *ep, void *arg)
{
	struct registration *call = arg;

	ep->mr = ibv_reg_mr(ep->pd, (void *)(uintptr_t)call->span.addr, call->span.length,
			    call->access);
	if (!ep->mr) {
		call->error = errno;
		return;
	}
	call->span.lkey = ep->mr->lkey;
	call->span.rkey = ep->mr->rkey;
}

int try_register(struct span *span, unsigned int access)
{
	struct registration call = { .span = *span, .access = access };

	ep_dereg_buffer(span->owner);
	ep_call(span->owner, register_here, &call, sizeof(call));
	*span = call.span;
	return call.error;
}

struct span register_instead(struct span span, unsigned int access)
{
	assert_ok(try_register(&span, access));
	return span;
}

static void context_id_here(struct endpoint *ep, void *id)
{
	*(uint32_t *)id = to_softhca_context(ep->context)->driver.id;
}

uint32_t context_id(struct endpoint *ep)
{
	uint32_t id = 0;

	ep_call(ep, context_id_here, &id, sizeof(id));
	assert_int_not_equal(id, 0);
	return id;
}

struct grant_call {
	struct shca_grant_req req;
	struct shca_grant_resp resp;
	int error;
};

static void grant_here(struct endpoint *ep, void *arg)
{
	struct grant_call *call = arg;

	call->error = shca_method(to_softhca_context(ep->context), SHCA_METHOD_GRANT, &call->req,
				  sizeof(call->req), &call->resp, sizeof(call->resp));
}

int try_grant(struct endpoint *reader, struct shca_grant_req req, struct shca_grant_resp *resp)
{
	struct grant_call call = { .req = req };

	ep_call(reader, grant_here, &call, sizeof(call));
	*resp = call.resp;
	return call.error;
}

struct map_call {
	struct shca_map_req req;
	struct shca_map_resp resp;
	int error;
};

static void ask_mapping_here(struct endpoint *ep, void *arg)
{
	struct map_call *call = arg;

	call->error = shca_method(to_softhca_context(ep->context), SHCA_METHOD_MAP, &call->req,
				  sizeof(call->req), &call->resp, sizeof(call->resp));
}

int try_key(struct endpoint *reader, struct shca_map_req req, struct mapping *mapping)
{
	struct map_call call = { .req = req };

	ep_call(reader, ask_mapping_here, &call, sizeof(call));
	*mapping = (struct mapping){ .length = call.resp.mapping_length,
				     .offset = call.resp.mapping_mmap_offset,
				     .writable = call.resp.access & SHCA_ACCESS_LOCAL_WRITE };
	return call.error;
}

int try_ask_mapping(struct endpoint *reader, struct span region, struct mapping *mapping)
{
	return try_key(reader,
		       (struct shca_map_req){ .peer = context_id(region.owner),
					      .key = region.rkey,
					      .use = SHCA_USE_ONE_SIDED,
					      .grant.qpn = reader->info.qpn },
		       mapping);
}

struct mapping ask_mapping(struct endpoint *reader, struct span region)
{
	struct mapping mapping;

	assert_ok(try_ask_mapping(reader, region, &mapping));
	assert_true(mapping.length >= region.length);
	return mapping;
}

struct mmap_call {
	struct mapping mapping;
	int error;
};

static void map_here(struct endpoint *ep, void *arg)
{
	struct mmap_call *call = arg;
	struct mapping *mapping = &call->mapping;

	mapping->start =
		mmap(NULL, mapping->length, PROT_READ | (mapping->writable ? PROT_WRITE : 0),
		     MAP_SHARED, ep->context->cmd_fd, (off_t)mapping->offset);
	call->error = mapping->start == MAP_FAILED ? errno : 0;
}

int try_map(struct endpoint *ep, struct mapping *mapping)
{
	struct mmap_call call = { .mapping = *mapping };

	ep_call(ep, map_here, &call, sizeof(call));
	*mapping = call.mapping;
	return call.error;
}

struct copy_call {
	struct shca_copy_req req;
	int error;
};

static void copy_here(struct endpoint *ep, void *arg)
{
	struct copy_call *call = arg;

	call->error = shca_method(to_softhca_context(ep->context), SHCA_METHOD_COPY, &call->req,
				  sizeof(call->req), NULL, 0);
}

int try_copy(struct span local, struct span region, uint32_t flags)
{
	struct copy_call call = { .req = { .peer = context_id(region.owner),
					   .key = region.rkey,
					   .length = region.length,
					   .flags = flags,
					   .peer_addr = region.addr,
					   .local_addr = local.addr } };

	ep_call(local.owner, copy_here, &call, sizeof(call));
	return call.error;
}
