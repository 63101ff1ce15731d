/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * What rdma-core's mlx5 provider grants for a queue of a requested size. Programs fill what they
 * are granted and size one queue by another, so granting more does as much harm as granting less.
 */
#ifndef SHCA_TRANSPORT_CAPACITY_H
#define SHCA_TRANSPORT_CAPACITY_H

#include "kernel-abi/infiniband.h"
#include "util/base.h"

/* The sizes of mlx5's formats. A work queue entry is made of segments, and fills whole blocks. */
#define SHCA_MLX5_SEGMENT 16U
#define SHCA_MLX5_BLOCK 64U
#define SHCA_MLX5_INLINE_HEADER 4U

/* What comes before the data of a send request, by its opcode. */
enum shca_mlx5_headers {
	SHCA_MLX5_SEND_HEADERS = 16,
	SHCA_MLX5_RDMA_HEADERS = 32,
	SHCA_MLX5_ATOMIC_HEADERS = 48,
	SHCA_MLX5_DATAGRAM_HEADERS = 64,
	SHCA_MLX5_MW_HEADERS = 192,
};

/* Of a CQ or an SRQ, which keep one slot empty. */
static inline u32 shca_mlx5_capacity(u32 asked)
{
	return roundup_pow_of_two(asked + 1) - 1;
}

/* An SRQ's entry starts with a segment that links it to the next. */
static inline u32 shca_mlx5_srq_sges(u32 asked)
{
	return shca_mlx5_capacity(max_t(u32, asked, 1));
}

static inline u32 shca_mlx5_rq_sges(u32 asked)
{
	return roundup_pow_of_two(max_t(u32, asked, 1));
}

static inline u32 shca_mlx5_rq_capacity(u32 asked, u32 sges)
{
	u32 in_a_block = SHCA_MLX5_BLOCK / SHCA_MLX5_SEGMENT / shca_mlx5_rq_sges(sges);

	return asked ? max_t(u32, roundup_pow_of_two(asked), in_a_block) : 0;
}

/* Of a QP that may use every opcode of its type. */
static inline u32 shca_mlx5_longest_headers(bool datagram)
{
	return datagram ? SHCA_MLX5_DATAGRAM_HEADERS : SHCA_MLX5_MW_HEADERS;
}

struct shca_mlx5_sq {
	u32 bytes;
	u32 capacity;
	u32 inline_bytes;
};

/* The request must be for some entries, and within the device's limits. */
static inline struct shca_mlx5_sq shca_mlx5_sq(u32 asked, u32 sges, u32 inline_bytes, u32 headers,
					       bool xrc)
{
	u32 overhead = headers + (xrc ? SHCA_MLX5_SEGMENT : 0);
	u32 data =
		max_t(u32, (sges ?: 1) * SHCA_MLX5_SEGMENT, SHCA_MLX5_INLINE_HEADER + inline_bytes);
	u32 entry = ALIGN(overhead + data, SHCA_MLX5_BLOCK);
	u32 bytes = roundup_pow_of_two(asked * entry);

	return (struct shca_mlx5_sq){
		.bytes = bytes,
		.capacity = bytes / entry,
		.inline_bytes = entry - overhead - SHCA_MLX5_INLINE_HEADER,
	};
}

#endif
