/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * Checks of a verb's arguments that the device model makes, and that the provider repeats to
 * explain a refusal by the kernel's RDMA core. Each returns 0, or a negative errno and says why.
 */
#ifndef SHCA_TRANSPORT_CHECKS_H
#define SHCA_TRANSPORT_CHECKS_H

#include "transport/explain/names.h"
#include "transport/packet/address.h"

#define SHCA_FIRST_MULTICAST_LID 0xc000

#define SHCA_ACCESS_RIGHTS                                                              \
	(SHCA_ACCESS_LOCAL_WRITE | SHCA_ACCESS_REMOTE_WRITE | SHCA_ACCESS_REMOTE_READ | \
	 SHCA_ACCESS_REMOTE_ATOMIC | SHCA_ACCESS_MW_BIND)

/* Room for any of the reasons. */
#define SHCA_REASON_SIZE 160

#define SHCA_NO_SRQ_IN_XRC "in XRC, no QP is given an SRQ: each message names one"
#define SHCA_NOT_ATTACHED "the QP is not attached to " SHCA_GID_FORMAT " with LID 0x%x"

int shca_check_access(u32 access, struct shca_text *why);
int shca_check_range(u64 addr, u64 length, u64 iova, struct shca_text *why);
int shca_check_port(u32 port, u32 ports, struct shca_text *why);

/* "sgid" is the GID at the vector's index, or NULL if the caller has not looked. */
int shca_check_av(const struct shca_av *av, u32 ports, u32 gid_table_length, bool ethernet,
		  const struct shca_gid *sgid, struct shca_text *why);

int shca_check_group(u32 qp_type, const struct shca_gid *mgid, u16 mlid, bool ethernet,
		     struct shca_text *why);

#endif
