/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * InfiniBand's constants and the adapter's limits. Enumerations have the values that libibverbs
 * and the kernel's RDMA core both use, so neither side translates them.
 */
#ifndef SHCA_ABI_INFINIBAND_H
#define SHCA_ABI_INFINIBAND_H

#include <linux/types.h>

#define SHCA_ASSERT_SIZE(name, size) _Static_assert(sizeof(struct name) == (size), #name)
#define SHCA_ASSERT_OFFSET(name, member, offset) \
	_Static_assert(__builtin_offsetof(struct name, member) == (offset), #name "." #member)

#define SHCA_MAX_SGE 30
#define SHCA_MAX_INLINE 512
#define SHCA_MAX_WR 32768
#define SHCA_MAX_CQE ((1 << 20) - 16)
#define SHCA_MAX_AH (1 << 20)
#define SHCA_MAX_MESSAGE (1U << 30)
#define SHCA_MAX_MTU 4096

#define SHCA_DATA_LANES 8
#define SHCA_MANAGEMENT_LANE 15

#define SHCA_GRH_SIZE 40
#define SHCA_PSN_MASK 0xffffffU
#define SHCA_QPN_MASK 0xffffffU
#define SHCA_MULTICAST_QPN SHCA_QPN_MASK
#define SHCA_FLOW_LABEL_MASK 0xfffffU
#define SHCA_QKEY_OWN 0x80000000U

enum shca_qp_type {
	SHCA_QPT_SMI, /* these two are kinds of UD, and also the numbers of their QPs */
	SHCA_QPT_GSI,
	SHCA_QPT_RC,
	SHCA_QPT_UC,
	SHCA_QPT_UD,
	SHCA_QPT_XRC_INITIATOR = 9, /* these two are kinds of RC */
	SHCA_QPT_XRC_TARGET,
};

enum shca_qp_state {
	SHCA_QPS_RESET,
	SHCA_QPS_INIT,
	SHCA_QPS_RTR,
	SHCA_QPS_RTS,
	SHCA_QPS_SQD,
	SHCA_QPS_SQE,
	SHCA_QPS_ERR,
};

enum shca_access {
	SHCA_ACCESS_LOCAL_WRITE = 1 << 0,
	SHCA_ACCESS_REMOTE_WRITE = 1 << 1,
	SHCA_ACCESS_REMOTE_READ = 1 << 2,
	SHCA_ACCESS_REMOTE_ATOMIC = 1 << 3,
	SHCA_ACCESS_MW_BIND = 1 << 4,
	SHCA_ACCESS_ZERO_BASED = 1 << 5,
	SHCA_ACCESS_RELAXED_ORDERING = 1 << 20,
};

enum shca_opcode {
	SHCA_OP_WRITE,
	SHCA_OP_WRITE_IMM,
	SHCA_OP_SEND,
	SHCA_OP_SEND_IMM,
	SHCA_OP_READ,
	SHCA_OP_COMPARE_SWAP,
	SHCA_OP_FETCH_ADD,
	SHCA_OP_LOCAL_INV,
	SHCA_OP_BIND_MW,
	SHCA_OP_SEND_INV,
	SHCA_OP_ATOMIC_WRITE = 15,
	SHCA_OPCODES
};

enum shca_send_flags {
	SHCA_SEND_FENCE = 1 << 0,
	SHCA_SEND_SIGNALED = 1 << 1,
	SHCA_SEND_SOLICITED = 1 << 2,
	SHCA_SEND_INLINE = 1 << 3,
	SHCA_SEND_WATCHED = 1 << 7, /* only in a WQE: its buffers count in a hold's checksum */
};

/* Several occur only when they are injected. */
enum shca_wc_status {
	SHCA_WC_SUCCESS,
	SHCA_WC_LOC_LEN_ERR,
	SHCA_WC_LOC_QP_OP_ERR,
	SHCA_WC_LOC_EEC_OP_ERR,
	SHCA_WC_LOC_PROT_ERR,
	SHCA_WC_WR_FLUSH_ERR,
	SHCA_WC_MW_BIND_ERR,
	SHCA_WC_BAD_RESP_ERR,
	SHCA_WC_LOC_ACCESS_ERR,
	SHCA_WC_REM_INV_REQ_ERR,
	SHCA_WC_REM_ACCESS_ERR,
	SHCA_WC_REM_OP_ERR,
	SHCA_WC_RETRY_EXC_ERR,
	SHCA_WC_RNR_RETRY_EXC_ERR,
	SHCA_WC_LOC_RDD_VIOL_ERR,
	SHCA_WC_REM_INV_RD_REQ_ERR,
	SHCA_WC_REM_ABORT_ERR,
	SHCA_WC_INV_EECN_ERR,
	SHCA_WC_INV_EEC_STATE_ERR,
	SHCA_WC_FATAL_ERR,
	SHCA_WC_RESP_TIMEOUT_ERR,
	SHCA_WC_GENERAL_ERR,
	SHCA_WC_TM_ERR,
	SHCA_WC_TM_RNDV_INCOMPLETE,
	SHCA_WC_STATUSES
};

enum shca_wc_opcode {
	SHCA_WC_SEND,
	SHCA_WC_WRITE,
	SHCA_WC_READ,
	SHCA_WC_COMPARE_SWAP,
	SHCA_WC_FETCH_ADD,
	SHCA_WC_BIND_MW,
	SHCA_WC_LOCAL_INV,
	SHCA_WC_ATOMIC_WRITE = 9,
	SHCA_WC_RECV = 128,
	SHCA_WC_RECV_WRITE_IMM,
};

struct shca_gid {
	__be64 prefix;
	__be64 guid;
};
SHCA_ASSERT_SIZE(shca_gid, 16);

/* An address vector. The fields after "global" count only when it is set. */
struct shca_av {
	__u16 dlid;
	__u8 sl;
	__u8 path_bits;
	__u8 static_rate;
	__u8 port;
	__u8 pkey_index; /* only for QP 1, whose requests each have their own */
	__u8 reserved;
	__u8 global;
	__u8 gid_index;
	__u8 hop_limit;
	__u8 traffic_class;
	__u32 flow_label;
	struct shca_gid dgid;
};
SHCA_ASSERT_SIZE(shca_av, 32);
SHCA_ASSERT_OFFSET(shca_av, global, 8);
SHCA_ASSERT_OFFSET(shca_av, dgid, 16);

#endif
