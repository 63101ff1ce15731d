/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The RDMA core's objects, each wrapped around the model's, and the operations on them. */
#ifndef SHCA_LINUX_VERBS_H
#define SHCA_LINUX_VERBS_H

#include <linux/xarray.h>
#include <rdma/ib_verbs.h>
#include <rdma/uverbs_ioctl.h>

#include "drivers/common/verbs/xrc.h"
#include "drivers/linux/compat.h"
#include "drivers/linux/context.h"
#include "drivers/linux/pages.h"
#include "drivers/linux/vector.h"
#include "drivers/linux/watch.h"
#include "transport/queue/rq_poster.h"

#define SHCA_MAX_FAST_PAGES (1 << 16)

struct shca_ib_device {
	struct ib_device ib;
	struct shca_adapter *model;
	struct shca_ib_context kernel;
	struct xarray kernel_qps; /* by number, for polling */
};

struct shca_ib_ucontext {
	struct ib_ucontext ib;
	struct shca_ib_context context;
};

struct shca_ib_pd {
	struct ib_pd ib;
	struct shca_pd *model;
	struct shca_ib_context *context;
};

struct shca_ib_mr {
	struct ib_mr ib;
	struct shca_mr *model;

	/* For a process's. */
	struct shca_pages *pages;
	struct list_head in_pinned;
	struct shca_watch watch;
};

struct shca_ib_mw {
	struct ib_mw ib;
	struct shca_mr *model;
};

struct shca_ib_xrcd {
	struct ib_xrcd ib;
	struct shca_xrcd *model;
	struct shca_account *account;
};

struct shca_ib_ah {
	struct ib_ah ib;
	struct shca_av av;
};

/* The core allocates each event that it queues for a process, and charges nobody. */
struct shca_backlog {
	u32 queued;
	u32 paid; /* the most that have been unread at once, after the first */
};

struct shca_ib_cq {
	struct ib_cq ib;
	struct shca_cq *model;
	struct shca_ib_context *context;
	bool created;
	struct shca_backlog wakes;

	/* For a kernel consumer. */
	spinlock_t poll_lock;
	struct shca_interrupt interrupt;
};

/* A kernel consumer's side of its queues; a process has these in its provider. */
struct shca_ib_sq {
	spinlock_t lock;
	struct shca_requester ring;
	u64 *wr_ids;
	u32 tail, retired;
	struct shca_bell bell;
};

struct shca_ib_rq {
	spinlock_t lock;
	struct shca_rq_poster poster;
	struct shca_bell bell;
};

struct shca_ib_srq {
	struct ib_srq ib;
	struct shca_srq *model;
	struct shca_backlog events;
	struct shca_ib_rq rq;
};

struct shca_ib_qp {
	struct ib_qp ib;
	struct shca_qp *model;
	struct shca_account *account;
	struct shca_backlog events;
	bool created;
	bool signals_all;
	struct shca_ib_sq sq;
	struct shca_ib_rq rq; /* unless it has an SRQ */
};

#define to_shca_device(device) container_of(device, struct shca_ib_device, ib)
#define to_shca_context(ucontext) (&container_of(ucontext, struct shca_ib_ucontext, ib)->context)
#define to_shca_pd(pd) container_of(pd, struct shca_ib_pd, ib)
#define to_shca_mr(mr) container_of(mr, struct shca_ib_mr, ib)
#define to_shca_mw(mw) container_of(mw, struct shca_ib_mw, ib)
#define to_shca_xrcd(xrcd) container_of(xrcd, struct shca_ib_xrcd, ib)
#define to_shca_ah(ah) container_of(ah, struct shca_ib_ah, ib)
#define to_shca_cq(cq) container_of(cq, struct shca_ib_cq, ib)
#define to_shca_srq(srq) container_of(srq, struct shca_ib_srq, ib)
#define to_shca_qp(qp) container_of(qp, struct shca_ib_qp, ib)

static inline struct shca_ib_context *shca_caller(struct ib_device *device, struct ib_udata *udata)
{
	struct shca_ib_ucontext *user =
		rdma_udata_to_drv_context(udata, struct shca_ib_ucontext, ib);

	return user ? &user->context : &to_shca_device(device)->kernel;
}

/* Sends driver data to the provider, if that is the caller. No lock may be held. */
static inline int shca_answer(struct ib_udata *udata, void *resp, size_t size)
{
	if (!udata)
		return 0;
	return udata->outlen < size ? -ENOSPC : ib_copy_to_udata(udata, resp, size);
}

/* The core is undoing a creation whose answer it could not deliver, and cannot try again. */
static inline bool shca_is_aborted(const struct ib_uobject *object)
{
	return object && list_empty_careful(&object->list);
}

/* ---- device.c ---- */

struct shca_ib_device *shca_ib_device_create(struct device *parent);
void shca_ib_device_destroy(struct shca_ib_device *device);

/* ---- query.c ---- */

extern const struct attribute_group shca_ib_attribute_group;

int shca_ib_query_device(struct ib_device *device, struct ib_device_attr *attr,
			 struct ib_udata *udata);
void shca_ib_get_dev_fw_str(struct ib_device *device, char *text);
int shca_ib_query_port(struct ib_device *device, u32 number, struct ib_port_attr *attr);
int shca_ib_get_port_immutable(struct ib_device *device, u32 number,
			       struct ib_port_immutable *immutable);
int shca_ib_query_gid(struct ib_device *device, u32 number, int index, union ib_gid *gid);
int shca_ib_query_pkey(struct ib_device *device, u32 number, u16 index, u16 *pkey);

/* ---- management.c ---- */

void shca_ib_switch_init(unsigned int ports);
int shca_ib_start_port_events(struct ib_device *device);
void shca_ib_stop_port_events(struct ib_device *device);

/* Gives the port's agent the device's node_desc. */
void shca_ib_publish_description(struct ib_device *device);

int shca_ib_process_mad(struct ib_device *device, int flags, u32 port, const struct ib_wc *wc,
			const struct ib_grh *grh, const struct ib_mad *in, struct ib_mad *out,
			size_t *out_size, u16 *out_pkey_index);
int shca_ib_modify_port(struct ib_device *device, u32 number, int mask,
			struct ib_port_modify *change);
int shca_ib_modify_device(struct ib_device *device, int mask, struct ib_device_modify *change);

/* ---- context.c ---- */

int shca_ib_alloc_ucontext(struct ib_ucontext *ucontext, struct ib_udata *udata);
void shca_ib_dealloc_ucontext(struct ib_ucontext *ucontext);
int shca_ib_alloc_pd(struct ib_pd *ib_pd, struct ib_udata *udata);
int shca_ib_dealloc_pd(struct ib_pd *ib_pd, struct ib_udata *udata);
int shca_ib_alloc_xrcd(struct ib_xrcd *xrcd, struct ib_udata *udata);
int shca_ib_dealloc_xrcd(struct ib_xrcd *xrcd, struct ib_udata *udata);

/* ---- events.c ---- */

/* For an object that has been destroyed. */
void shca_backlog_uninit(struct shca_backlog *backlog, struct shca_account *account);

/* ---- copy.c, mapping.c, methods.c ---- */

extern const struct uapi_definition shca_ib_methods[];

int shca_ib_copy(struct shca_context *context, const struct shca_copy_req *req);
int shca_ib_mmap(struct ib_ucontext *ucontext, struct vm_area_struct *vma);

/* ---- mr.c, fast_mr.c ---- */

/* Gives a new region its keys, or frees it if its model could not be created. */
struct ib_mr *shca_ib_mr_finish(struct shca_ib_mr *mr, int err);

struct ib_mr *shca_ib_reg_user_mr(struct ib_pd *ib_pd, u64 addr, u64 length, u64 iova, int access,
				  struct ib_udata *udata);
struct ib_mr *shca_ib_rereg_user_mr(struct ib_mr *ib_mr, int flags, u64 addr, u64 length, u64 iova,
				    int access, struct ib_pd *ib_pd, struct ib_udata *udata);
struct ib_mr *shca_ib_get_dma_mr(struct ib_pd *ib_pd, int access);
struct ib_mr *shca_ib_alloc_mr(struct ib_pd *ib_pd, enum ib_mr_type type, u32 max_pages);
int shca_ib_map_mr_sg(struct ib_mr *mr, struct scatterlist *list, int count, unsigned int *offset);
int shca_ib_dereg_mr(struct ib_mr *ib_mr, struct ib_udata *udata);
int shca_ib_alloc_mw(struct ib_mw *ib_mw, struct ib_udata *udata);
int shca_ib_dealloc_mw(struct ib_mw *mw);

/* ---- ah.c ---- */

struct shca_av shca_av_from_attr(const struct rdma_ah_attr *attr);
void shca_av_to_attr(const struct shca_av *av, struct rdma_ah_attr *attr);
int shca_ib_create_ah(struct ib_ah *ah, struct rdma_ah_init_attr *init, struct ib_udata *udata);
int shca_ib_query_ah(struct ib_ah *ah, struct rdma_ah_attr *attr);
int shca_ib_destroy_ah(struct ib_ah *ah, u32 flags);

/* ---- cq.c ---- */

int shca_ib_create_cq(struct ib_cq *ib_cq, const struct ib_cq_init_attr *attr,
		      struct shca_cq_caller *caller);
int shca_ib_resize_cq(struct ib_cq *ib_cq, int entries, struct ib_udata *udata);
int shca_ib_destroy_cq(struct ib_cq *ib_cq, struct ib_udata *udata);

/* ---- srq.c ---- */

int shca_ib_create_srq(struct ib_srq *ib_srq, struct ib_srq_init_attr *init,
		       struct ib_udata *udata);
int shca_ib_modify_srq(struct ib_srq *srq, struct ib_srq_attr *attr, enum ib_srq_attr_mask mask,
		       struct ib_udata *udata);
int shca_ib_query_srq(struct ib_srq *ib_srq, struct ib_srq_attr *attr);
int shca_ib_destroy_srq(struct ib_srq *srq, struct ib_udata *udata);

/* ---- qp.c ---- */

int shca_ib_create_qp(struct ib_qp *ib_qp, struct ib_qp_init_attr *init, struct ib_udata *udata);
int shca_ib_modify_qp(struct ib_qp *ib_qp, struct ib_qp_attr *attr, int mask,
		      struct ib_udata *udata);
int shca_ib_query_qp(struct ib_qp *ib_qp, struct ib_qp_attr *attr, int mask,
		     struct ib_qp_init_attr *init);
int shca_ib_attach_mcast(struct ib_qp *qp, union ib_gid *gid, u16 lid);
int shca_ib_detach_mcast(struct ib_qp *qp, union ib_gid *gid, u16 lid);
int shca_ib_destroy_qp(struct ib_qp *ib_qp, struct ib_udata *udata);

/* ---- queues.c, post.c, poll.c: only for kernel consumers ---- */

/* "id" is the number of the QP or of the SRQ. */
int shca_ib_rq_init(struct shca_ib_rq *rq, struct shca_context *context,
		    const struct shca_rq *model, u32 id);
void shca_ib_rq_uninit(struct shca_ib_rq *rq);

int shca_ib_queues_init(struct shca_ib_qp *qp);
void shca_ib_queues_uninit(struct shca_ib_qp *qp);

/* To match queues that the model has emptied. */
void shca_ib_queues_reset(struct shca_ib_qp *qp);

int shca_ib_post_send(struct ib_qp *ib_qp, const struct ib_send_wr *wr,
		      const struct ib_send_wr **bad);
int shca_ib_post_recv(struct ib_qp *ib_qp, const struct ib_recv_wr *wr,
		      const struct ib_recv_wr **bad);
int shca_ib_post_srq_recv(struct ib_srq *srq, const struct ib_recv_wr *wr,
			  const struct ib_recv_wr **bad);
int shca_ib_poll_cq(struct ib_cq *ib_cq, int count, struct ib_wc *wc);
int shca_ib_req_notify_cq(struct ib_cq *cq, enum ib_cq_notify_flags flags);

/* Removes the completions of a QP that makes no more. */
void shca_ib_purge_cq(struct shca_ib_cq *cq, struct shca_ib_qp *qp);

#endif
