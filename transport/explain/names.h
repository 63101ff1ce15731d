/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* What a programmer calls InfiniBand's things, for explanations. Any value has a name. */
#ifndef SHCA_TRANSPORT_NAMES_H
#define SHCA_TRANSPORT_NAMES_H

#include "kernel-abi/infiniband.h"
#include "util/text.h"

const char *shca_state_name(u32 state);
const char *shca_qp_type_name(u32 type);
const char *shca_opcode_name(u32 opcode);
const char *shca_status_name(u32 status);

/* Of the lowest bit that is set. */
const char *shca_access_name(u32 access);

/* Adds the names of the bits of an ibv_qp_attr_mask. */
void shca_text_add_qp_attrs(struct shca_text *text, u32 mask);

/* Adds the start of a refusal's line. "err" is positive. */
void shca_text_add_failure(struct shca_text *text, const char *verb, int err);

/* For a format string, as ibv_devinfo prints a GID. */
#define SHCA_GID_FORMAT "%04x:%04x:%04x:%04x:%04x:%04x:%04x:%04x"
#define SHCA_GID_HALF(half)                                             \
	(u16)(be64_to_cpu(half) >> 48), (u16)(be64_to_cpu(half) >> 32), \
		(u16)(be64_to_cpu(half) >> 16), (u16)be64_to_cpu(half)
#define SHCA_GID_ARGS(gid) SHCA_GID_HALF((gid)->prefix), SHCA_GID_HALF((gid)->guid)

#endif
