/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* An open umadN, with the ABI of <rdma/ib_user_mad.h>. */
#ifndef SHCA_MAD_FILE_H
#define SHCA_MAD_FILE_H

#include "drivers/hosted/daemon/beacon.h"
#include "drivers/hosted/daemon/call.h"
#include "drivers/hosted/umad.h"

#define SHCA_UMAD_AGENTS 32
/* The bytes of unread messages at which a file loses further ones. */
#define SHCA_UMAD_MAX_UNREAD (64U << 20)

struct shca_umad_file {
	struct shca_hca *hca;
	/* Of messages, each marked with its agent's id. */
	struct shca_beacon unread;
	size_t unread_size;
	struct shca_umad_agent *agents[SHCA_UMAD_AGENTS];
	bool has_had_agent, has_pkey_index;
	/* What has come so far of a write(), or NULL. */
	struct shca_mad_message *draft;
	size_t drafted;
};

int shca_umad_ioctl(struct shca_umad_file *file, const struct shca_umad_call *head,
		    struct shca_call *call);
int shca_umad_write(struct shca_umad_file *file, const struct shca_umad_call *head,
		    struct shca_call *call);
int shca_umad_read(struct shca_umad_file *file, const struct shca_umad_call *head,
		   struct shca_call *call);

/* Ends its agents, and drops its messages. */
void shca_umad_empty(struct shca_umad_file *file);

#endif
