// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Sizes a send queue. The driver cannot, since it does not learn which opcodes a QP will use. */
#include "transport/queue/capacity.h"

#include "providers/softhca/provider.h"

static u32 longest_headers(const struct ibv_qp_init_attr_ex *init)
{
	if (!(init->comp_mask & IBV_QP_INIT_ATTR_SEND_OPS_FLAGS) || init->qp_type == IBV_QPT_UD)
		return shca_mlx5_longest_headers(init->qp_type == IBV_QPT_UD);
	if (init->send_ops_flags & (IBV_QP_EX_WITH_BIND_MW | IBV_QP_EX_WITH_LOCAL_INV))
		return SHCA_MLX5_MW_HEADERS;
	if (init->send_ops_flags &
	    (IBV_QP_EX_WITH_ATOMIC_CMP_AND_SWP | IBV_QP_EX_WITH_ATOMIC_FETCH_AND_ADD))
		return SHCA_MLX5_ATOMIC_HEADERS;
	if (init->send_ops_flags & (IBV_QP_EX_WITH_RDMA_WRITE | IBV_QP_EX_WITH_RDMA_WRITE_WITH_IMM |
				    IBV_QP_EX_WITH_RDMA_READ))
		return SHCA_MLX5_RDMA_HEADERS;
	return SHCA_MLX5_SEND_HEADERS;
}

struct ibv_qp_cap shca_round_up_cap(const struct ibv_qp_init_attr_ex *init)
{
	struct ibv_qp_cap cap = init->cap;
	struct shca_mlx5_sq sq;

	/* The driver refuses what is too much, and explains it with the program's own figures. */
	if (!cap.max_send_wr || cap.max_send_wr > SHCA_MAX_WR || cap.max_send_sge > SHCA_MAX_SGE ||
	    cap.max_inline_data > SHCA_MAX_INLINE)
		return cap;
	sq = shca_mlx5_sq(cap.max_send_wr, cap.max_send_sge, cap.max_inline_data,
			  longest_headers(init), init->qp_type == IBV_QPT_XRC_SEND);
	cap.max_send_wr = min_t(u32, sq.capacity, SHCA_MAX_WR);
	cap.max_inline_data = min_t(u32, sq.inline_bytes, SHCA_MAX_INLINE);
	return cap;
}
