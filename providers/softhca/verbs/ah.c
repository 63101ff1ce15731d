// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Address handles. A request carries a copy of its vector, so the driver never hears of them. */
#include "providers/softhca/verbs/verbs.h"
#include "transport/explain/checks.h"

static struct shca_av make_av(const struct ibv_ah_attr *attr)
{
	struct shca_av av = {
		.dlid = attr->dlid,
		.sl = attr->sl & 0xf,
		.path_bits = attr->src_path_bits & 0x7f,
		.static_rate = attr->static_rate,
		.port = attr->port_num,
		.global = !!attr->is_global,
	};

	if (av.global) {
		av.gid_index = attr->grh.sgid_index;
		av.hop_limit = attr->grh.hop_limit;
		av.traffic_class = attr->grh.traffic_class;
		av.flow_label = attr->grh.flow_label & SHCA_FLOW_LABEL_MASK;
		memcpy(&av.dgid, &attr->grh.dgid, sizeof(av.dgid));
	}
	return av;
}

static struct shca_gid source_of(struct ibv_context *context, const struct shca_av *av)
{
	union ibv_gid gid;

	if (shca_verbs(context)->ibv_query_gid(context, av->port, av->gid_index, &gid))
		return (struct shca_gid){};
	return (struct shca_gid){ gid.global.subnet_prefix, gid.global.interface_id };
}

int shca_check_ah_attr(struct ibv_context *context, const struct ibv_ah_attr *attr, int err)
{
	const struct shca_context_resp *driver = &to_softhca_context(context)->driver;
	struct shca_av av = make_av(attr);
	/* An InfiniBand port always has its first GID, so the usual case needs no system call. */
	bool asks = av.global && (driver->ethernet || av.gid_index);
	struct shca_gid sgid = asks ? source_of(context, &av) : (struct shca_gid){};
	char why[SHCA_REASON_SIZE];
	struct shca_text text = SHCA_TEXT(why);

	if (shca_check_av(&av, driver->ports, driver->gid_table_length, driver->ethernet,
			  asks ? &sgid : NULL, &text))
		return shca_because(err, "%s", why);
	return 0;
}

/* The driver asks for this only while it injects faults. */
static int confirm(struct softhca_context *context)
{
	const struct shca_confirm_ah_req req = {};

	if (likely(!shca_load(&context->page->confirms_ahs)))
		return 0;
	return shca_method(context, SHCA_METHOD_CONFIRM_AH, &req, sizeof(req), NULL, 0);
}

struct ibv_ah *shca_create_ah(struct ibv_pd *pd, struct ibv_ah_attr *attr)
{
	struct softhca_context *context = to_softhca_context(pd->context);
	int err = shca_check_ah_attr(pd->context, attr, EINVAL) ?: confirm(context);
	struct softhca_ah *ah;

	if (err)
		return shca_refuse(err, NULL);

	ah = malloc(sizeof(*ah));
	if (!ah)
		return NULL;
	if (__atomic_add_fetch(&context->ah_count, 1, __ATOMIC_RELAXED) > SHCA_MAX_AH) {
		shca_add32(&context->ah_count, -1);
		return shca_refuse(
			shca_because(ENOMEM, "all %u that the device allows exist", SHCA_MAX_AH),
			ah);
	}
	shca_count_pd_user(pd, 1);
	*ah = (struct softhca_ah){ .av = make_av(attr) };
	return &ah->ibv;
}

int shca_destroy_ah(struct ibv_ah *ah)
{
	shca_count_pd_user(ah->pd, -1);
	shca_add32(&to_softhca_context(ah->context)->ah_count, -1);
	free(to_softhca_ah(ah));
	return 0;
}
