/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* What differs from one rdma-core release to the next. check.c.in holds it to the source. */
#ifndef SHCA_RDMA_CORE_LAYOUTS_H
#define SHCA_RDMA_CORE_LAYOUTS_H

#define SHCA_FIRST_RELEASE 36
#define SHCA_LAST_RELEASE 65

/* The private ABI in which ibv_cmd_get_context() gained an argument. */
#define SHCA_ABI_WITH_FD_ARRAY 57

/* clang-format off */

/*
 * A layout's first release, the symbol versions IBVERBS_PRIVATE_n and IBVERBS_1.n that together
 * identify it, its number of operations, and the pointers that precede verbs_context's sz.
 */
#define SHCA_LAYOUTS(X) \
	X(36, 34, 14, 76, 39) \
	X(57, 57, 14, 76, 39) \
	X(59, 59, 15, 79, 42) \
	X(62, 59, 16, 81, 43) \
	X(64, 64, 17, 83, 45) \
	X(65, 65, 18, 93, 45)

/* The place of each of our operations in verbs_context_ops, with a column for each layout. */
#define SHCA_OPERATIONS(X) \
	X(alloc_mw,              2,  2,  3,  3,  4,  4) \
	X(alloc_parent_domain,   4,  4,  5,  5,  6,  6) \
	X(alloc_pd,              5,  5,  6,  6,  7,  7) \
	X(alloc_td,              6,  6,  7,  7,  8,  8) \
	X(async_event,           7,  7,  8,  8,  9,  9) \
	X(attach_mcast,          9,  9, 10, 10, 11, 11) \
	X(bind_mw,              10, 10, 11, 11, 12, 12) \
	X(close_xrcd,           11, 11, 12, 12, 13, 13) \
	X(cq_event,             12, 12, 13, 13, 14, 14) \
	X(create_ah,            13, 13, 14, 14, 15, 15) \
	X(create_cq,            15, 15, 16, 16, 17, 18) \
	X(create_cq_ex,         16, 16, 17, 17, 18, 19) \
	X(create_qp,            19, 19, 20, 20, 21, 22) \
	X(create_qp_ex,         20, 20, 21, 21, 22, 23) \
	X(create_srq,           22, 22, 23, 23, 24, 25) \
	X(create_srq_ex,        23, 23, 24, 24, 25, 26) \
	X(dealloc_mw,           25, 25, 27, 27, 28, 29) \
	X(dealloc_pd,           26, 26, 28, 28, 29, 30) \
	X(dealloc_td,           27, 27, 29, 29, 30, 31) \
	X(dereg_mr,             28, 28, 30, 30, 31, 32) \
	X(destroy_ah,           29, 29, 31, 31, 32, 33) \
	X(destroy_cq,           31, 31, 33, 33, 34, 36) \
	X(destroy_qp,           34, 34, 36, 36, 37, 39) \
	X(destroy_srq,          36, 36, 38, 38, 39, 41) \
	X(detach_mcast,         38, 38, 40, 40, 41, 43) \
	X(free_context,         39, 39, 41, 42, 44, 46) \
	X(get_srq_num,          41, 41, 43, 44, 46, 48) \
	X(modify_qp,            47, 47, 49, 50, 52, 56) \
	X(modify_srq,           49, 49, 51, 52, 54, 58) \
	X(open_qp,              51, 51, 53, 54, 56, 60) \
	X(open_xrcd,            52, 52, 54, 55, 57, 61) \
	X(poll_cq,              53, 53, 55, 56, 58, 62) \
	X(post_recv,            54, 54, 56, 57, 59, 63) \
	X(post_send,            55, 55, 57, 58, 60, 64) \
	X(post_srq_recv,        57, 57, 59, 60, 62, 66) \
	X(query_device_ex,      58, 58, 60, 61, 63, 69) \
	X(query_port,           60, 60, 62, 63, 65, 71) \
	X(query_qp,             61, 61, 63, 65, 67, 73) \
	X(query_rt_values,      63, 63, 65, 67, 69, 75) \
	X(query_srq,            64, 64, 66, 68, 70, 76) \
	X(reg_mr,               68, 68, 70, 72, 74, 82) \
	X(req_notify_cq,        69, 69, 72, 74, 76, 84) \
	X(rereg_mr,             70, 70, 73, 75, 77, 85) \
	X(resize_cq,            71, 71, 74, 76, 78, 86)

/* clang-format on */

#define SHCA_LAYOUT_NAME(release, ...) SHCA_LAYOUT_##release,
enum {
	SHCA_LAYOUTS(SHCA_LAYOUT_NAME) SHCA_LAYOUT_COUNT
};

/* Bounds on any layout, in pointers. */
#define SHCA_MAX_OPERATIONS 128
#define SHCA_MAX_CONTEXT_FRONT 63

/* ibv_qp_ex ends with wr_abort up to v43. v44 adds wr_atomic_write, and v45 wr_flush. */
#define SHCA_QP_EX_COMMON_SIZE (offsetof(struct ibv_qp_ex, wr_abort) + sizeof(void *))
#define SHCA_MAX_LATER_BUILDERS 2

#endif
