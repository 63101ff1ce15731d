/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The formats and codes that all management datagrams share, and those of subnet management. */
#ifndef SHCA_COMMON_MANAGEMENT_MAD_H
#define SHCA_COMMON_MANAGEMENT_MAD_H

#include "kernel-abi/infiniband.h"
#include "util/base.h"

#define SHCA_MAD_SIZE 256
#define SHCA_MAD_BASE_VERSION 1
#define SHCA_PERMISSIVE_LID 0xffff
#define SHCA_GSI_QKEY 0x80010000U

enum shca_mad_class {
	SHCA_CLASS_SUBNET = 0x01,
	SHCA_CLASS_ADMINISTRATION = 0x03,
	SHCA_CLASS_PERFORMANCE = 0x04,
	SHCA_CLASS_CONGESTION = 0x21,
	SHCA_CLASS_DIRECTED = 0x81, /* subnet management too */
};

enum shca_mad_method {
	SHCA_MAD_GET = 0x01,
	SHCA_MAD_SET = 0x02,
	SHCA_MAD_TRAP = 0x05,
	SHCA_MAD_TRAP_REPRESS = 0x07,
	SHCA_MAD_RESPONSE = 0x80, /* a bit */
	SHCA_MAD_GET_RESPONSE = SHCA_MAD_RESPONSE | SHCA_MAD_GET,
};

enum shca_mad_status {
	SHCA_MAD_OK = 0,
	SHCA_MAD_BAD_VERSION = 1 << 2,
	SHCA_MAD_BAD_METHOD = 2 << 2,
	SHCA_MAD_BAD_ATTRIBUTE = 3 << 2, /* or one that does not go with the method */
	SHCA_MAD_BAD_VALUE = 7 << 2, /* in the attribute or its modifier */
};

/* In the status of a directed SMP. */
#define SHCA_SMP_RETURNING 0x8000

/* Every class but subnet management has the first. */
#define SHCA_ATTR_CLASS_PORT_INFO 0x01
#define SHCA_ATTR_NOTICE 0x02

enum shca_subnet_attribute {
	SHCA_ATTR_NODE_DESCRIPTION = 0x10,
	SHCA_ATTR_NODE_INFO = 0x11,
	SHCA_ATTR_SWITCH_INFO = 0x12,
	SHCA_ATTR_GUID_INFO = 0x14,
	SHCA_ATTR_PORT_INFO = 0x15,
	SHCA_ATTR_PKEY_TABLE = 0x16,
	SHCA_ATTR_SL_TO_VL_TABLE = 0x17,
	SHCA_ATTR_VL_ARBITRATION_TABLE = 0x18,
	SHCA_ATTR_LINEAR_TABLE = 0x19,
	SHCA_ATTR_MULTICAST_TABLE = 0x1b,
	SHCA_ATTR_SM_INFO = 0x20,
};

struct shca_mad_header {
	u8 base_version;
	u8 class;
	u8 class_version;
	u8 method;
	__be16 status;
	u8 hop_pointer, hop_count; /* in a directed SMP; other classes have their own use */
	__be64 tid;
	__be16 attribute;
	__be16 reserved;
	__be32 modifier;
};
SHCA_ASSERT_SIZE(shca_mad_header, 24);

#define SHCA_SMP_DATA_SIZE 64
#define SHCA_SMP_PATH_SIZE 64

struct shca_smp {
	struct shca_mad_header header;
	__be64 m_key;
	__be16 dr_slid, dr_dlid; /* these and the paths are only in a directed one */
	u8 reserved[28];
	u8 data[SHCA_SMP_DATA_SIZE];
	u8 initial_path[SHCA_SMP_PATH_SIZE];
	u8 return_path[SHCA_SMP_PATH_SIZE];
};
SHCA_ASSERT_SIZE(shca_smp, SHCA_MAD_SIZE);

union shca_mad {
	struct shca_mad_header header;
	struct shca_smp smp;
	u8 bytes[SHCA_MAD_SIZE];
};

/* The rest of it redirects requests and traps, which no agent here does. */
struct shca_class_port_info {
	u8 base_version;
	u8 class_version;
	__be16 cap_mask;
	__be32 cap_mask2_and_response_time; /* 27 and 5 bits */
};

/* 4.096 microseconds times two to this power. */
#define SHCA_MAD_RESPONSE_TIME 18

static inline bool shca_mad_is_smp(const struct shca_mad_header *header)
{
	return header->class == SHCA_CLASS_SUBNET || header->class == SHCA_CLASS_DIRECTED;
}

#endif
