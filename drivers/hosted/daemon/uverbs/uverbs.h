/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The commands of the uverbs write() ABI. */
#ifndef SHCA_DAEMON_UVERBS_H
#define SHCA_DAEMON_UVERBS_H

#include <rdma/ib_user_verbs.h>

#include "drivers/hosted/daemon/context/ufile.h"

/* A command whose lengths have been checked. */
struct shca_command {
	struct shca_call *call;
	struct shca_ufile *ufile;
	const void *request;
	/* Zeroed. The driver's data follows the core's. */
	void *response;
	void *driver_response;
	/* What the command is making. It is destroyed if the command fails. */
	struct shca_uobject *object;
};

int shca_uverbs_serve(struct shca_call *call);

/* ---- query.c ---- */

int shca_uverbs_query_device(struct shca_command *command);
int shca_uverbs_query_port(struct shca_command *command);

/* ---- qp.c ---- */

int shca_uverbs_create_qp(struct shca_command *command);
int shca_uverbs_modify_qp(struct shca_command *command);
int shca_uverbs_query_qp(struct shca_command *command);

int shca_uverbs_attach_mcast(struct shca_command *command);
int shca_uverbs_detach_mcast(struct shca_command *command);

int shca_uverbs_create_srq(struct shca_command *command);
int shca_uverbs_create_xsrq(struct shca_command *command);
int shca_uverbs_modify_srq(struct shca_command *command);
int shca_uverbs_query_srq(struct shca_command *command);

/* ---- xrc.c ---- */

int shca_uverbs_open_xrcd(struct shca_command *command);
int shca_uverbs_open_qp(struct shca_command *command);

/* For CREATE_QP, whose PD's handle is then the domain's. */
int shca_xrc_create_target(struct shca_command *command, u32 xrcd_handle);

/* ---- methods.c ---- */

int shca_serve_method(struct shca_call *call);
int shca_serve_mmap(struct shca_call *call);
int shca_serve_close_channel(struct shca_call *call);
int shca_serve_get_waker(struct shca_call *call);
int shca_serve_get_memory(struct shca_call *call);
int shca_serve_suspend(struct shca_call *call);
int shca_serve_moved(struct shca_call *call);
int shca_serve_resume(struct shca_call *call);
int shca_serve_share(struct shca_call *call);

#endif
