// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Address vectors, and kernel consumers' handles for them. A provider makes its own. */
#include "drivers/linux/verbs.h"

struct shca_av shca_av_from_attr(const struct rdma_ah_attr *attr)
{
	const struct ib_global_route *grh = rdma_ah_read_grh(attr);
	struct shca_av av = {
		.dlid = rdma_ah_get_dlid(attr),
		.sl = rdma_ah_get_sl(attr),
		.path_bits = rdma_ah_get_path_bits(attr),
		.static_rate = rdma_ah_get_static_rate(attr),
		.port = rdma_ah_get_port_num(attr),
	};

	if (rdma_ah_get_ah_flags(attr) & IB_AH_GRH) {
		av.global = true;
		av.gid_index = grh->sgid_index;
		av.hop_limit = grh->hop_limit;
		av.traffic_class = grh->traffic_class;
		av.flow_label = grh->flow_label;
		av.dgid = (struct shca_gid){ grh->dgid.global.subnet_prefix,
					     grh->dgid.global.interface_id };
	}
	return av;
}

void shca_av_to_attr(const struct shca_av *av, struct rdma_ah_attr *attr)
{
	union ib_gid dgid = { .global = { av->dgid.prefix, av->dgid.guid } };

	*attr = (struct rdma_ah_attr){ .type = RDMA_AH_ATTR_TYPE_IB };
	rdma_ah_set_dlid(attr, av->dlid);
	rdma_ah_set_sl(attr, av->sl);
	rdma_ah_set_path_bits(attr, av->path_bits);
	rdma_ah_set_static_rate(attr, av->static_rate);
	rdma_ah_set_port_num(attr, av->port);
	if (av->global)
		rdma_ah_set_grh(attr, &dgid, av->flow_label, av->gid_index, av->hop_limit,
				av->traffic_class);
}

/* The core has checked the port and the GID index. */
int shca_ib_create_ah(struct ib_ah *ah, struct rdma_ah_init_attr *init, struct ib_udata *udata)
{
	to_shca_ah(ah)->av = shca_av_from_attr(init->ah_attr);
	return 0;
}

int shca_ib_query_ah(struct ib_ah *ah, struct rdma_ah_attr *attr)
{
	shca_av_to_attr(&to_shca_ah(ah)->av, attr);
	return 0;
}

int shca_ib_destroy_ah(struct ib_ah *ah, u32 flags)
{
	return 0;
}
