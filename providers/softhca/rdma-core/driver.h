/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * The part of libibverbs' provider interface that softhca uses, which distributions do not ship.
 * These layouts are those of private ABI 34, from rdma-core v36 to v56.
 */
#ifndef SHCA_RDMA_CORE_DRIVER_H
#define SHCA_RDMA_CORE_DRIVER_H

#include <infiniband/verbs.h>
#include <rdma/ib_user_verbs.h>
#include <stdbool.h>

struct verbs_sysfs_dev;

enum {
	VERBS_MATCH_MODALIAS = 2
};

/* A table of them ends with zeroes. */
struct verbs_match_ent {
	void *driver_data;
	union {
		const char *modalias;
		uint64_t driver_id;
	};
	uint16_t vendor, device;
	uint8_t kind;
};

struct verbs_device {
	struct ibv_device device;
	void *for_libibverbs[8];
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
	int type, access;
};

/* libibverbs reads a mask behind every QP's ibv_qp_ex, whose size depends on the release. */
union verbs_qp {
	struct ibv_qp qp;
	char largest_layout[384];
};

/* The operations that we provide, at their places among the 76. */
struct verbs_context_ops {
	void *unused_0[5];
	struct ibv_pd *(*alloc_pd)(struct ibv_context *context);
	void *unused_6[7];
	struct ibv_ah *(*create_ah)(struct ibv_pd *pd, struct ibv_ah_attr *attr);
	void *unused_14;
	struct ibv_cq *(*create_cq)(struct ibv_context *context, int entries,
				    struct ibv_comp_channel *channel, int vector);
	void *unused_16[3];
	struct ibv_qp *(*create_qp)(struct ibv_pd *pd, struct ibv_qp_init_attr *init);
	void *unused_20[2];
	struct ibv_srq *(*create_srq)(struct ibv_pd *pd, struct ibv_srq_init_attr *init);
	void *unused_23[3];
	int (*dealloc_pd)(struct ibv_pd *pd);
	void *unused_27;
	int (*dereg_mr)(struct verbs_mr *mr);
	int (*destroy_ah)(struct ibv_ah *ah);
	void *unused_30;
	int (*destroy_cq)(struct ibv_cq *cq);
	void *unused_32[2];
	int (*destroy_qp)(struct ibv_qp *qp);
	void *unused_35;
	int (*destroy_srq)(struct ibv_srq *srq);
	void *unused_37[2];
	void (*free_context)(struct ibv_context *context);
	void *unused_40[7];
	int (*modify_qp)(struct ibv_qp *qp, struct ibv_qp_attr *attr, int mask);
	void *unused_48;
	int (*modify_srq)(struct ibv_srq *srq, struct ibv_srq_attr *attr, int mask);
	void *unused_50[3];
	int (*poll_cq)(struct ibv_cq *cq, int count, struct ibv_wc *wc);
	int (*post_recv)(struct ibv_qp *qp, struct ibv_recv_wr *wr, struct ibv_recv_wr **bad);
	int (*post_send)(struct ibv_qp *qp, struct ibv_send_wr *wr, struct ibv_send_wr **bad);
	void *unused_56;
	int (*post_srq_recv)(struct ibv_srq *srq, struct ibv_recv_wr *wr, struct ibv_recv_wr **bad);
	int (*query_device_ex)(struct ibv_context *context,
			       const struct ibv_query_device_ex_input *input,
			       struct ibv_device_attr_ex *attr, size_t size);
	void *unused_59;
	int (*query_port)(struct ibv_context *context, uint8_t port, struct ibv_port_attr *attr);
	int (*query_qp)(struct ibv_qp *qp, struct ibv_qp_attr *attr, int mask,
			struct ibv_qp_init_attr *init);
	void *unused_62[2];
	int (*query_srq)(struct ibv_srq *srq, struct ibv_srq_attr *attr);
	void *unused_65[3];
	struct ibv_mr *(*reg_mr)(struct ibv_pd *pd, void *addr, size_t length, uint64_t iova,
				 int access);
	int (*req_notify_cq)(struct ibv_cq *cq, int solicited_only);
	void *unused_70[6];
};
_Static_assert(sizeof(struct verbs_context_ops) == 76 * sizeof(void *), "verbs_context_ops");

void verbs_register_driver_34(const struct verbs_device_ops *ops);
void *_verbs_init_and_alloc_context(struct ibv_device *device, int fd, size_t size,
				    struct verbs_context *offset, uint32_t driver_id);
void verbs_set_ops(struct verbs_context *context, const struct verbs_context_ops *ops);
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

int ibv_cmd_get_context(struct verbs_context *context, void *cmd, size_t cmd_size, void *resp,
			size_t resp_size);
int ibv_cmd_query_device_any(struct ibv_context *context,
			     const struct ibv_query_device_ex_input *input,
			     struct ibv_device_attr_ex *attr, size_t attr_size,
			     struct ib_uverbs_ex_query_device_resp *resp, size_t *resp_size);
int ibv_cmd_query_port(struct ibv_context *context, uint8_t port, struct ibv_port_attr *attr,
		       void *cmd, size_t cmd_size);

int ibv_cmd_alloc_pd(struct ibv_context *context, struct ibv_pd *pd, void *cmd, size_t cmd_size,
		     void *resp, size_t resp_size);
int ibv_cmd_dealloc_pd(struct ibv_pd *pd);
int ibv_cmd_reg_mr(struct ibv_pd *pd, void *addr, size_t length, uint64_t iova, int access,
		   struct verbs_mr *mr, void *cmd, size_t cmd_size, void *resp, size_t resp_size);
int ibv_cmd_dereg_mr(struct verbs_mr *mr);

int ibv_cmd_create_cq(struct ibv_context *context, int entries, struct ibv_comp_channel *channel,
		      int vector, struct ibv_cq *cq, void *cmd, size_t cmd_size, void *resp,
		      size_t resp_size);
int ibv_cmd_destroy_cq(struct ibv_cq *cq);

int ibv_cmd_create_srq(struct ibv_pd *pd, struct ibv_srq *srq, struct ibv_srq_init_attr *init,
		       void *cmd, size_t cmd_size, void *resp, size_t resp_size);
int ibv_cmd_modify_srq(struct ibv_srq *srq, struct ibv_srq_attr *attr, int mask, void *cmd,
		       size_t cmd_size);
int ibv_cmd_query_srq(struct ibv_srq *srq, struct ibv_srq_attr *attr, void *cmd, size_t cmd_size);
int ibv_cmd_destroy_srq(struct ibv_srq *srq);

int ibv_cmd_create_qp(struct ibv_pd *pd, struct ibv_qp *qp, struct ibv_qp_init_attr *init,
		      void *cmd, size_t cmd_size, void *resp, size_t resp_size);
int ibv_cmd_modify_qp(struct ibv_qp *qp, struct ibv_qp_attr *attr, int mask, void *cmd,
		      size_t cmd_size);
int ibv_cmd_query_qp(struct ibv_qp *qp, struct ibv_qp_attr *attr, int mask,
		     struct ibv_qp_init_attr *init, void *cmd, size_t cmd_size);
int ibv_cmd_destroy_qp(struct ibv_qp *qp);

#endif
