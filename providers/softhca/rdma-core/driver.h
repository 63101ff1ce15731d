/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * The part of libibverbs' provider interface that softhca uses, which distributions do not ship.
 * These declarations hold for every supported release. Nothing links to the functions: library.h
 * reaches them in whichever libibverbs a context belongs to.
 */
#ifndef SHCA_RDMA_CORE_DRIVER_H
#define SHCA_RDMA_CORE_DRIVER_H

#include <infiniband/verbs.h>
#include <rdma/ib_user_verbs.h>
#include <stdbool.h>

#include "providers/softhca/rdma-core/layouts.h"

enum {
	VERBS_MATCH_MODALIAS = 2,
	VERBS_QP_EX = 1 << 1,
};

/* A table of them ends with zeroes. */
struct verbs_match_ent {
	void *driver_data;
	union {
		const char *modalias;
		uint64_t driver_id;
	} u;
	uint16_t vendor, device;
	uint8_t kind;
};

/* Only its beginning. */
struct verbs_sysfs_dev {
	void *for_libibverbs[3];
	const struct verbs_match_ent *match;
};

struct verbs_device {
	struct ibv_device device;
	const struct verbs_device_ops *ops;
	uint64_t for_libibverbs[4];
	uint64_t core_support;
	uint64_t spare[2];
};

struct verbs_device_ops {
	const char *name;
	uint32_t match_min_abi_version, match_max_abi_version;
	const struct verbs_match_ent *match_table;
	const void *static_providers;
	bool (*match_device)(struct verbs_sysfs_dev *sysfs);
	struct verbs_context *(*alloc_context)(struct ibv_device *device, int fd,
					       void *private_data);
	struct verbs_context *(*import_context)(struct ibv_device *device, int fd);
	struct verbs_device *(*alloc_device)(struct verbs_sysfs_dev *sysfs);
	void (*uninit_device)(struct verbs_device *device);
};

struct verbs_mr {
	struct ibv_mr mr;
	int mr_type, access;
};

struct verbs_xrcd {
	struct ibv_xrcd xrcd;
	uint32_t comp_mask, handle;
};

struct verbs_srq {
	struct ibv_srq srq;
	enum ibv_srq_type srq_type;
	struct verbs_xrcd *xrcd;
	struct ibv_cq *cq;
	uint32_t srq_num;
};

union verbs_cq {
	struct ibv_cq cq;
	struct ibv_cq_ex cq_ex;
};

/*
 * libibverbs keeps a mask and an XRC domain behind its own ibv_qp_ex, which may be shorter or
 * longer than our header's. So leave the members after wr_abort to shca_extend_qp().
 */
union verbs_qp {
	struct ibv_qp qp;
	struct ibv_qp_ex qp_ex;
	struct {
		char common[SHCA_QP_EX_COMMON_SIZE];
		union {
			void (*builder)(void);
			uint32_t comp_mask;
		} tail[SHCA_MAX_LATER_BUILDERS + 2];
	};
};

/* Our operations, in no release's order. Those left NULL fail with EOPNOTSUPP. */
struct verbs_context_ops {
	struct ibv_mw *(*alloc_mw)(struct ibv_pd *pd, enum ibv_mw_type type);
	struct ibv_pd *(*alloc_parent_domain)(struct ibv_context *context,
					      struct ibv_parent_domain_init_attr *init);
	struct ibv_pd *(*alloc_pd)(struct ibv_context *context);
	struct ibv_td *(*alloc_td)(struct ibv_context *context, struct ibv_td_init_attr *init);
	void (*async_event)(struct ibv_context *context, struct ibv_async_event *event);
	int (*attach_mcast)(struct ibv_qp *qp, const union ibv_gid *gid, uint16_t lid);
	int (*bind_mw)(struct ibv_qp *qp, struct ibv_mw *mw, struct ibv_mw_bind *bind);
	int (*close_xrcd)(struct ibv_xrcd *xrcd);
	void (*cq_event)(struct ibv_cq *cq);
	struct ibv_ah *(*create_ah)(struct ibv_pd *pd, struct ibv_ah_attr *attr);
	struct ibv_cq *(*create_cq)(struct ibv_context *context, int entries,
				    struct ibv_comp_channel *channel, int vector);
	struct ibv_cq_ex *(*create_cq_ex)(struct ibv_context *context,
					  struct ibv_cq_init_attr_ex *init);
	struct ibv_qp *(*create_qp)(struct ibv_pd *pd, struct ibv_qp_init_attr *init);
	struct ibv_qp *(*create_qp_ex)(struct ibv_context *context,
				       struct ibv_qp_init_attr_ex *init);
	struct ibv_srq *(*create_srq)(struct ibv_pd *pd, struct ibv_srq_init_attr *init);
	struct ibv_srq *(*create_srq_ex)(struct ibv_context *context,
					 struct ibv_srq_init_attr_ex *init);
	int (*dealloc_mw)(struct ibv_mw *mw);
	int (*dealloc_pd)(struct ibv_pd *pd);
	int (*dealloc_td)(struct ibv_td *td);
	int (*dereg_mr)(struct verbs_mr *mr);
	int (*destroy_ah)(struct ibv_ah *ah);
	int (*destroy_cq)(struct ibv_cq *cq);
	int (*destroy_qp)(struct ibv_qp *qp);
	int (*destroy_srq)(struct ibv_srq *srq);
	int (*detach_mcast)(struct ibv_qp *qp, const union ibv_gid *gid, uint16_t lid);
	void (*free_context)(struct ibv_context *context);
	int (*get_srq_num)(struct ibv_srq *srq, uint32_t *number);
	int (*modify_qp)(struct ibv_qp *qp, struct ibv_qp_attr *attr, int mask);
	int (*modify_srq)(struct ibv_srq *srq, struct ibv_srq_attr *attr, int mask);
	struct ibv_qp *(*open_qp)(struct ibv_context *context, struct ibv_qp_open_attr *attr);
	struct ibv_xrcd *(*open_xrcd)(struct ibv_context *context, struct ibv_xrcd_init_attr *init);
	int (*poll_cq)(struct ibv_cq *cq, int count, struct ibv_wc *wc);
	int (*post_recv)(struct ibv_qp *qp, struct ibv_recv_wr *wr, struct ibv_recv_wr **bad);
	int (*post_send)(struct ibv_qp *qp, struct ibv_send_wr *wr, struct ibv_send_wr **bad);
	int (*post_srq_recv)(struct ibv_srq *srq, struct ibv_recv_wr *wr, struct ibv_recv_wr **bad);
	int (*query_device_ex)(struct ibv_context *context,
			       const struct ibv_query_device_ex_input *input,
			       struct ibv_device_attr_ex *attr, size_t size);
	int (*query_port)(struct ibv_context *context, uint8_t port, struct ibv_port_attr *attr);
	int (*query_qp)(struct ibv_qp *qp, struct ibv_qp_attr *attr, int mask,
			struct ibv_qp_init_attr *init);
	int (*query_rt_values)(struct ibv_context *context, struct ibv_values_ex *values);
	int (*query_srq)(struct ibv_srq *srq, struct ibv_srq_attr *attr);
	struct ibv_mr *(*reg_mr)(struct ibv_pd *pd, void *addr, size_t length, uint64_t iova,
				 int access);
	int (*req_notify_cq)(struct ibv_cq *cq, int solicited_only);
	int (*rereg_mr)(struct verbs_mr *mr, int flags, struct ibv_pd *pd, void *addr,
			size_t length, int access);
	int (*resize_cq)(struct ibv_cq *cq, int entries);
};

typedef void verbs_register_driver_fn(const struct verbs_device_ops *ops);
void *_verbs_init_and_alloc_context(struct ibv_device *device, int fd, size_t size,
				    struct verbs_context *offset, uint32_t driver_id);
void verbs_set_ops(struct verbs_context *context, const void *ops_in_release_order);
void verbs_uninit_context(struct verbs_context *context);

/* Room for a command, which the ibv_cmd functions fill in. They return 0 or a positive errno. */
#define VERBS_COMMAND(name)                      \
	struct {                                 \
		struct ib_uverbs_cmd_hdr header; \
		struct ib_uverbs_##name body;    \
	}

/* Room for the core's response to a command, and for the driver's data after it. */
#define VERBS_RESPONSE(name, driver_type)                          \
	struct {                                                   \
		char core[sizeof(struct ib_uverbs_##name##_resp)]; \
		driver_type driver;                                \
	}

/* This function has had two signatures. */
union verbs_get_context_fn {
	int (*plain)(struct verbs_context *context, void *cmd, size_t cmd_size, void *resp,
		     size_t resp_size);
	int (*with_fd_array)(struct verbs_context *context, void *cmd, size_t cmd_size, void *fds,
			     void *resp, size_t resp_size);
};

int ibv_cmd_query_device_any(struct ibv_context *context,
			     const struct ibv_query_device_ex_input *input,
			     struct ibv_device_attr_ex *attr, size_t attr_size,
			     struct ib_uverbs_ex_query_device_resp *resp, size_t *resp_size);
int ibv_cmd_query_port(struct ibv_context *context, uint8_t port, struct ibv_port_attr *attr,
		       void *cmd, size_t cmd_size);

int ibv_cmd_alloc_pd(struct ibv_context *context, struct ibv_pd *pd, void *cmd, size_t cmd_size,
		     void *resp, size_t resp_size);
int ibv_cmd_dealloc_pd(struct ibv_pd *pd);
int ibv_cmd_open_xrcd(struct ibv_context *context, struct verbs_xrcd *xrcd, int xrcd_size,
		      struct ibv_xrcd_init_attr *init, void *cmd, size_t cmd_size, void *resp,
		      size_t resp_size);
int ibv_cmd_close_xrcd(struct verbs_xrcd *xrcd);

int ibv_cmd_reg_mr(struct ibv_pd *pd, void *addr, size_t length, uint64_t iova, int access,
		   struct verbs_mr *mr, void *cmd, size_t cmd_size, void *resp, size_t resp_size);
int ibv_cmd_rereg_mr(struct verbs_mr *mr, uint32_t flags, void *addr, size_t length, uint64_t iova,
		     int access, struct ibv_pd *pd, void *cmd, size_t cmd_size, void *resp,
		     size_t resp_size);
int ibv_cmd_dereg_mr(struct verbs_mr *mr);
int ibv_cmd_alloc_mw(struct ibv_pd *pd, enum ibv_mw_type type, struct ibv_mw *mw, void *cmd,
		     size_t cmd_size, void *resp, size_t resp_size);
int ibv_cmd_dealloc_mw(struct ibv_mw *mw);

int ibv_cmd_create_cq(struct ibv_context *context, int entries, struct ibv_comp_channel *channel,
		      int vector, struct ibv_cq *cq, void *cmd, size_t cmd_size, void *resp,
		      size_t resp_size);
int ibv_cmd_resize_cq(struct ibv_cq *cq, int entries, void *cmd, size_t cmd_size, void *resp,
		      size_t resp_size);
int ibv_cmd_destroy_cq(struct ibv_cq *cq);

int ibv_cmd_create_srq(struct ibv_pd *pd, struct ibv_srq *srq, struct ibv_srq_init_attr *init,
		       void *cmd, size_t cmd_size, void *resp, size_t resp_size);
/* Its command is create_xsrq, and its response create_srq's. */
int ibv_cmd_create_srq_ex(struct ibv_context *context, struct verbs_srq *srq,
			  struct ibv_srq_init_attr_ex *init, void *cmd, size_t cmd_size, void *resp,
			  size_t resp_size);
int ibv_cmd_modify_srq(struct ibv_srq *srq, struct ibv_srq_attr *attr, int mask, void *cmd,
		       size_t cmd_size);
int ibv_cmd_query_srq(struct ibv_srq *srq, struct ibv_srq_attr *attr, void *cmd, size_t cmd_size);
int ibv_cmd_destroy_srq(struct ibv_srq *srq);

/* Its command and response are those of create_qp. */
int ibv_cmd_create_qp_ex(struct ibv_context *context, union verbs_qp *qp,
			 struct ibv_qp_init_attr_ex *init, void *cmd, size_t cmd_size, void *resp,
			 size_t resp_size);
/* Its response is create_qp's. */
int ibv_cmd_open_qp(struct ibv_context *context, union verbs_qp *qp, int qp_size,
		    struct ibv_qp_open_attr *attr, void *cmd, size_t cmd_size, void *resp,
		    size_t resp_size);
int ibv_cmd_modify_qp(struct ibv_qp *qp, struct ibv_qp_attr *attr, int mask, void *cmd,
		      size_t cmd_size);
int ibv_cmd_query_qp(struct ibv_qp *qp, struct ibv_qp_attr *attr, int mask,
		     struct ibv_qp_init_attr *init, void *cmd, size_t cmd_size);
int ibv_cmd_destroy_qp(struct ibv_qp *qp);
int ibv_cmd_attach_mcast(struct ibv_qp *qp, const union ibv_gid *gid, uint16_t lid);
int ibv_cmd_detach_mcast(struct ibv_qp *qp, const union ibv_gid *gid, uint16_t lid);

/* clang-format off */

/* Every function of libibverbs that we call, public ones included, if its signature is fixed. */
#define VERBS_FUNCTIONS(X) \
	X(_verbs_init_and_alloc_context) \
	X(ibv_cmd_alloc_mw) \
	X(ibv_cmd_alloc_pd) \
	X(ibv_cmd_attach_mcast) \
	X(ibv_cmd_close_xrcd) \
	X(ibv_cmd_create_cq) \
	X(ibv_cmd_create_qp_ex) \
	X(ibv_cmd_create_srq) \
	X(ibv_cmd_create_srq_ex) \
	X(ibv_cmd_dealloc_mw) \
	X(ibv_cmd_dealloc_pd) \
	X(ibv_cmd_dereg_mr) \
	X(ibv_cmd_destroy_cq) \
	X(ibv_cmd_destroy_qp) \
	X(ibv_cmd_destroy_srq) \
	X(ibv_cmd_detach_mcast) \
	X(ibv_cmd_modify_qp) \
	X(ibv_cmd_modify_srq) \
	X(ibv_cmd_open_qp) \
	X(ibv_cmd_open_xrcd) \
	X(ibv_cmd_query_device_any) \
	X(ibv_cmd_query_port) \
	X(ibv_cmd_query_qp) \
	X(ibv_cmd_query_srq) \
	X(ibv_cmd_reg_mr) \
	X(ibv_cmd_rereg_mr) \
	X(ibv_cmd_resize_cq) \
	X(ibv_is_fork_initialized) \
	X(ibv_qp_to_qp_ex) \
	X(ibv_query_gid) \
	X(verbs_set_ops) \
	X(verbs_uninit_context)

/* clang-format on */

#endif
