/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Shares XRC domains between processes by a file's identity, and targets by their number. */
#ifndef SHCA_DAEMON_XRC_H
#define SHCA_DAEMON_XRC_H

#include "drivers/hosted/daemon/uverbs.h"

struct shca_target;

int shca_uverbs_open_xrcd(struct shca_command *command);
int shca_uverbs_open_qp(struct shca_command *command);
int shca_uverbs_create_xsrq(struct shca_command *command);

/* For CREATE_QP, whose PD's handle is then the domain's. */
int shca_xrc_create_target(struct shca_command *command, u32 xrcd_handle);

/* The last handle takes the domain or the target with it. */
int shca_xrc_close_domain(struct shca_object *object);
int shca_xrc_close_target(struct shca_object *object);

/* Tells everyone who has the target open. */
void shca_xrc_post_event(struct shca_target *target, enum shca_event event);

#endif
