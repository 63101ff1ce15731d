/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The commands for queue pairs and shared receive queues. */
#ifndef SHCA_DAEMON_QUEUE_PAIR_H
#define SHCA_DAEMON_QUEUE_PAIR_H

#include "drivers/hosted/daemon/uverbs.h"

int shca_uverbs_create_qp(struct shca_command *command);
int shca_uverbs_modify_qp(struct shca_command *command);
int shca_uverbs_query_qp(struct shca_command *command);

int shca_uverbs_attach_mcast(struct shca_command *command);
int shca_uverbs_detach_mcast(struct shca_command *command);

int shca_uverbs_make_srq(struct shca_command *command, u32 pd_handle, u32 max_wr, u32 max_sge);
int shca_uverbs_create_srq(struct shca_command *command);
int shca_uverbs_modify_srq(struct shca_command *command);
int shca_uverbs_query_srq(struct shca_command *command);

#endif
