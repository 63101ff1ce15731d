/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* As in Linux, a ufile is one opening of the verbs device, and uobjects are made through it. */
#ifndef SHCA_DAEMON_CONTEXT_UFILE_H
#define SHCA_DAEMON_CONTEXT_UFILE_H

#include <sys/types.h>

#include "drivers/common/verbs/xrc.h"
#include "drivers/hosted/daemon/context/channel.h"
#include "drivers/hosted/daemon/context/pages.h"
#include "drivers/hosted/daemon/core/call.h"
#include "drivers/hosted/daemon/node/node.h"

/* In the order of destruction: each comes before what it uses. */
enum shca_kind {
	SHCA_KIND_QP,
	SHCA_KIND_SRQ,
	SHCA_KIND_CQ,
	SHCA_KIND_XRCD,
	SHCA_KIND_MW,
	SHCA_KIND_MR,
	SHCA_KIND_PD,
	SHCA_KIND_CHANNEL,
	SHCA_KINDS
};

struct shca_xrc_domain {
	struct shca_xrcd *xrcd;
	unsigned int handles;

	/* Keeps the inode's number from being reused. -1 if the domain is private. */
	int file;
	dev_t device;
	ino_t inode;
	struct list_head in_shared;
};

/* It is the backend_data of its QP. */
struct shca_xrc_target {
	struct list_head handles;
};

/* It is the backend_data of its model's object. */
struct shca_uobject {
	u64 id;
	enum shca_kind kind;
	union {
		void *model;
		struct shca_qp *qp;
		struct shca_srq *srq;
		struct shca_cq *cq;
		struct shca_mr *mr;
		struct shca_pd *pd;
		struct shca_xrc_domain *domain;
	};
	/*
	 * The handle of the XRC domain that a target or an SRQ came through, and that one's users.
	 */
	struct shca_uobject *xrcd;
	u32 xrc_users;
	/* For a handle of an XRC target, which many may have. */
	struct shca_ufile *ufile;
	struct list_head in_target;
	/* A channel's own, or a CQ's. */
	struct shca_channel *channel;
	struct shca_mr_extents pages;
	u64 locked; /* its share of the memlock limit */
	bool signals_all;
	bool had_async_event;
};

/* Of one context, in bytes. */
struct shca_memlock {
	u64 limit;
	u64 regions, queues;
	u32 doorbells;
};

/* It is the backend_data of its context. */
struct shca_ufile {
	struct shca_daemon *daemon;
	struct list_head in_daemon;
	/* Its node is hca->node. */
	struct shca_hca *hca;
	const struct shca_caller *caller;
	u64 space;
	u32 job;
	struct shca_memory memory;
	/* The user that the process has become, or 0 while it is the fabric's. */
	uid_t foreign_uid;
	/* It maps nobody, and nobody maps it: the daemon runs its traffic. */
	bool isolated;
	struct shca_memlock memlock;

	/* These exist from GET_CONTEXT on. */
	struct shca_context *context;
	struct shca_channel *async;
	int segment_file;

	/* struct shca_uobject, by handle */
	struct shca_table objects;
	u64 object_serial;
};

/* Takes over "memory_file", unless it returns NULL. */
struct shca_ufile *shca_ufile_create(struct shca_hca *hca, const struct shca_caller *caller,
				     const struct shca_open *opening, int memory_file);
void shca_ufile_destroy(struct shca_ufile *ufile);

/* In owner.c, for struct shca_fabric. */
u64 shca_locate_owner(const struct shca_context *context, u64 address);

/*
 * For a new ufile. A daemon under a limit on file sizes lets the process size the file of its
 * queues, so that only its own limit holds. Returns the file, or -1 if there is no need.
 */
int shca_ufile_lend_segment_file(struct shca_ufile *ufile);

/* For a process that has become another user's. Ends its grants, and gives it no more. */
void shca_ufile_isolate(struct shca_ufile *ufile, uid_t foreign_uid);

/* Gives an object with a handle, and as yet nothing in the model. */
struct shca_uobject *shca_uobject_create(struct shca_ufile *ufile, enum shca_kind kind);
struct shca_uobject *shca_uobject_find(struct shca_ufile *ufile, enum shca_kind kind, u32 handle);
/* Fails if the model refuses, and then the object stays. */
int shca_uobject_destroy(struct shca_ufile *ufile, struct shca_uobject *object);
int shca_uobject_destroy_handle(struct shca_ufile *ufile, enum shca_kind kind, u32 handle);

/* Sends an enum ibv_event_type about the port to each context of the adapter. */
void shca_post_port_event(const struct shca_hca *hca, u32 event_type);

/* For the fabric's on_log_entry. */
void shca_recent_add_for(struct shca_context *context, const struct shca_log_entry *entry);

/* ---- memlock.c ---- */

/*
 * Holds a process to a limit on locked memory, though nothing is locked: it is charged what Linux
 * and mlx5 would pin for each object. Charges come before the object is made, and a size that the
 * device will refuse costs nothing.
 */

/* Each returns -ENOMEM beyond the limit, or -EPERM if that is 0. */
int shca_memlock_add_region(struct shca_ufile *ufile, struct shca_uobject *object, u64 addr,
			    u64 length);
int shca_memlock_add_cq(struct shca_ufile *ufile, struct shca_uobject *object, u32 entries);
int shca_memlock_add_srq(struct shca_ufile *ufile, struct shca_uobject *object, u32 max_wr,
			 u32 max_sge);
int shca_memlock_add_qp(struct shca_ufile *ufile, struct shca_uobject *object,
			const struct shca_qp_init *init);

/* shca_cq_resize(), if there is room for the new queue beside the old one. */
int shca_memlock_resize_cq(struct shca_ufile *ufile, struct shca_uobject *object, u32 entries);

void shca_memlock_remove(struct shca_ufile *ufile, struct shca_uobject *object);

/* ---- job.c ---- */

/*
 * A job is a command that "softhca run" supervises. Its processes inherit its number, and say it
 * when they open the device.
 */

/* { job, parent }. It lasts until the descriptor that comes with the request hangs up. */
int shca_serve_begin_job(struct shca_control *control);

/* { job } -> { messages: that it has sent or served, contexts: the ids of its open ones } */
int shca_serve_job(struct shca_control *control);

/* Before the ufile's context goes. */
void shca_jobs_keep_traffic(const struct shca_ufile *ufile);

void shca_jobs_uninit(struct shca_daemon *daemon);

#endif
