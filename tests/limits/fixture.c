// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "tests/limits/fixture.h"

#include <fcntl.h>

struct ibv_device_attr limits_of(const struct endpoint *ep)
{
	struct ibv_device_attr_ex attr;

	assert_ok(ibv_query_device_ex(ep->context, NULL, &attr));
	return attr.orig_attr;
}

uint32_t longest_message(const struct endpoint *ep)
{
	struct ibv_port_attr port;

	assert_ok(ibv_query_port(ep->context, PORT, &port));
	return port.max_msg_sz;
}

union ibv_gid group_gid(uint32_t number)
{
	return (union ibv_gid){ .global = { htobe64(0xff12ULL << 48), htobe64(number) } };
}

struct ibv_qp *create_small_qp(struct endpoint *ep, enum ibv_qp_type type)
{
	struct ibv_qp_init_attr init = {
		.send_cq = ep->cq, .recv_cq = ep->cq, .cap = { 1, 1, 1, 1, 0 }, .qp_type = type
	};

	return ibv_create_qp(ep->pd, &init);
}

void expect_room_for(struct endpoint *ep, const struct kind *kind, uint32_t count)
{
	void **objects = created(calloc(count, sizeof(*objects)));

	for (uint32_t i = 0; i < count; i++) {
		objects[i] = kind->create(ep, i);
		require(objects[i], "object %u of %u: %s", i + 1, count, strerror(errno));
	}
	assert_refused(kind->create(ep, count), ENOMEM);
	assert_ok(kind->destroy(ep, objects[count / 2]));
	objects[count / 2] = created(kind->create(ep, count));
	assert_refused(kind->create(ep, count + 1), ENOMEM);
	for (uint32_t i = 0; i < count; i++)
		assert_ok(kind->destroy(ep, objects[i]));
	free(objects);
}

#define KIND(name, creation, destructor)                                 \
	static void *create_##name(struct endpoint *ep, uint32_t number) \
	{                                                                \
		return creation;                                         \
	}                                                                \
	static int destroy_##name(struct endpoint *ep, void *object)     \
	{                                                                \
		return destructor(object);                               \
	}                                                                \
	const struct kind name = { create_##name, destroy_##name }

KIND(pds, ibv_alloc_pd(ep->context), ibv_dealloc_pd);
KIND(cqs, ibv_create_cq(ep->context, 1, NULL, NULL, 0), ibv_destroy_cq);
KIND(srqs, ibv_create_srq(ep->pd, &(struct ibv_srq_init_attr){ .attr = { 1, 1, 0 } }),
     ibv_destroy_srq);
KIND(qps, create_small_qp(ep, IBV_QPT_RC), ibv_destroy_qp);
KIND(regions, ibv_reg_mr(ep->pd, ep->buffer, 1, FULL_ACCESS), ibv_dereg_mr);
KIND(windows, ibv_alloc_mw(ep->pd, IBV_MW_TYPE_2), ibv_dealloc_mw);
KIND(address_handles,
     ibv_create_ah(ep->pd, &(struct ibv_ah_attr){ .dlid = ep->info.lid, .port_num = PORT }),
     ibv_destroy_ah);
KIND(xrc_domains, open_xrcd(ep->context, -1, O_CREAT), ibv_close_xrcd);
