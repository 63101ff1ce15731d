// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "transport/explain/names.h"

#define NAME_IN(names, value, otherwise) \
	((value) < ARRAY_SIZE(names) && (names)[value] ? (names)[value] : (otherwise))

const char *shca_state_name(u32 state)
{
	static const char *const names[] = { "RESET", "INIT", "RTR", "RTS", "SQD", "SQE", "ERR" };

	return NAME_IN(names, state, "an unknown state");
}

const char *shca_qp_type_name(u32 type)
{
	static const char *const names[] = {
		[SHCA_QPT_SMI] = "SMI",
		[SHCA_QPT_GSI] = "GSI",
		[SHCA_QPT_RC] = "RC",
		[SHCA_QPT_UC] = "UC",
		[SHCA_QPT_UD] = "UD",
		[SHCA_QPT_XRC_INITIATOR] = "XRC_SEND",
		[SHCA_QPT_XRC_TARGET] = "XRC_RECV",
	};

	return NAME_IN(names, type, "unknown");
}

const char *shca_opcode_name(u32 opcode)
{
	static const char *const names[] = {
		[SHCA_OP_WRITE] = "RDMA_WRITE",
		[SHCA_OP_WRITE_IMM] = "RDMA_WRITE_WITH_IMM",
		[SHCA_OP_SEND] = "SEND",
		[SHCA_OP_SEND_IMM] = "SEND_WITH_IMM",
		[SHCA_OP_READ] = "RDMA_READ",
		[SHCA_OP_COMPARE_SWAP] = "ATOMIC_CMP_AND_SWP",
		[SHCA_OP_FETCH_ADD] = "ATOMIC_FETCH_AND_ADD",
		[SHCA_OP_LOCAL_INV] = "LOCAL_INV",
		[SHCA_OP_BIND_MW] = "BIND_MW",
		[SHCA_OP_SEND_INV] = "SEND_WITH_INV",
		[SHCA_OP_ATOMIC_WRITE] = "ATOMIC_WRITE",
	};

	return NAME_IN(names, opcode, "an unknown request");
}

const char *shca_status_name(u32 status)
{
#define STATUS(name) [SHCA_WC_##name] = "IBV_WC_" #name
	static const char *const names[] = {
		STATUS(SUCCESS),
		STATUS(LOC_LEN_ERR),
		STATUS(LOC_QP_OP_ERR),
		STATUS(LOC_EEC_OP_ERR),
		STATUS(LOC_PROT_ERR),
		STATUS(WR_FLUSH_ERR),
		STATUS(MW_BIND_ERR),
		STATUS(BAD_RESP_ERR),
		STATUS(LOC_ACCESS_ERR),
		STATUS(REM_INV_REQ_ERR),
		STATUS(REM_ACCESS_ERR),
		STATUS(REM_OP_ERR),
		STATUS(RETRY_EXC_ERR),
		STATUS(RNR_RETRY_EXC_ERR),
		STATUS(LOC_RDD_VIOL_ERR),
		STATUS(REM_INV_RD_REQ_ERR),
		STATUS(REM_ABORT_ERR),
		STATUS(INV_EECN_ERR),
		STATUS(INV_EEC_STATE_ERR),
		STATUS(FATAL_ERR),
		STATUS(RESP_TIMEOUT_ERR),
		STATUS(GENERAL_ERR),
		STATUS(TM_ERR),
		STATUS(TM_RNDV_INCOMPLETE),
	};

	return NAME_IN(names, status, "an error");
}

const char *shca_access_name(u32 access)
{
	static const char *const names[] = {
		"IBV_ACCESS_LOCAL_WRITE",   "IBV_ACCESS_REMOTE_WRITE", "IBV_ACCESS_REMOTE_READ",
		"IBV_ACCESS_REMOTE_ATOMIC", "IBV_ACCESS_MW_BIND",      "IBV_ACCESS_ZERO_BASED",
		"IBV_ACCESS_ON_DEMAND",
	};
	u32 bit = access ? (u32)__builtin_ctz(access) : ARRAY_SIZE(names);

	return NAME_IN(names, bit, "an unknown access flag");
}

void shca_text_add_qp_attrs(struct shca_text *text, u32 mask)
{
	static const char *const names[] = {
		"STATE",
		"CUR_STATE",
		"EN_SQD_ASYNC_NOTIFY",
		"ACCESS_FLAGS",
		"PKEY_INDEX",
		"PORT",
		"QKEY",
		"AV",
		"PATH_MTU",
		"TIMEOUT",
		"RETRY_CNT",
		"RNR_RETRY",
		"RQ_PSN",
		"MAX_QP_RD_ATOMIC",
		"ALT_PATH",
		"MIN_RNR_TIMER",
		"SQ_PSN",
		"MAX_DEST_RD_ATOMIC",
		"PATH_MIG_STATE",
		"CAP",
		"DEST_QPN",
	};
	const char *separator = "";

	for (u32 bit = 0; bit < ARRAY_SIZE(names); bit++) {
		if (mask & (1U << bit)) {
			shca_text_add(text, "%sIBV_QP_%s", separator, names[bit]);
			separator = " | ";
		}
	}
	mask &= ~0U << ARRAY_SIZE(names);
	if (mask)
		shca_text_add(text, "%s0x%x", separator, mask);
}

/* The kernel's errname() is not for modules, and musl and older glibc have nothing like it. */
static const char *errno_name(u32 err)
{
#define ERRNO(name) [name] = #name
	static const char *const names[] = {
		ERRNO(EPERM),	      ERRNO(ENOENT),	  ERRNO(EIO),	       ERRNO(EBADF),
		ERRNO(EAGAIN),	      ERRNO(ENOMEM),	  ERRNO(EACCES),       ERRNO(EFAULT),
		ERRNO(EBUSY),	      ERRNO(EEXIST),	  ERRNO(ENODEV),       ERRNO(EINVAL),
		ERRNO(ENFILE),	      ERRNO(EMFILE),	  ERRNO(ENOSPC),       ERRNO(ENOSYS),
		ERRNO(ENODATA),	      ERRNO(EOPNOTSUPP),  ERRNO(EAFNOSUPPORT), ERRNO(EADDRINUSE),
		ERRNO(EADDRNOTAVAIL), ERRNO(ENETUNREACH), ERRNO(EHOSTUNREACH), ERRNO(ETIMEDOUT),
		ERRNO(ECONNREFUSED),
	};

	return NAME_IN(names, err, NULL);
}

void shca_text_add_failure(struct shca_text *text, const char *verb, int err)
{
	const char *name = errno_name(err);

	if (name)
		shca_text_add(text, "%s failed with %s", verb, name);
	else
		shca_text_add(text, "%s failed with errno %d", verb, err);
}
