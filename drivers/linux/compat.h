/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* What differs between Linux 6.1 and 6.12. */
#ifndef SHCA_LINUX_COMPAT_H
#define SHCA_LINUX_COMPAT_H

#include <linux/mm.h>
#include <linux/version.h>
#include <rdma/ib_verbs.h>

/* Whether pinning a private page for reading gives its process a copy of its own first. */
#define SHCA_READ_PINS_UNSHARE (LINUX_VERSION_CODE >= KERNEL_VERSION(6, 2, 0))

#if LINUX_VERSION_CODE < KERNEL_VERSION(6, 3, 0)
static inline void vm_flags_mod(struct vm_area_struct *vma, vm_flags_t set, vm_flags_t clear)
{
	vma->vm_flags = (vma->vm_flags | set) & ~clear;
}
#endif

/* The last argument of create_cq, which is NULL for a kernel consumer. */
#if LINUX_VERSION_CODE < KERNEL_VERSION(6, 11, 0)
#define shca_cq_caller ib_udata
#define shca_cq_udata(caller) (caller)
#else
#define shca_cq_caller uverbs_attr_bundle
#define shca_cq_udata(caller) ((caller) ? &(caller)->driver_udata : NULL)
#endif

/*
 * The core counts the events that a process has read, and has no call to tell a driver. These
 * mirror the start of its records for a QP or an SRQ, and for a CQ, which are alike in both
 * kernels.
 */
struct shca_core_events {
	struct ib_uobject uobject;
	void *file;
	struct list_head unread;
	u32 read;
};

struct shca_core_cq_events {
	struct shca_core_events async;
	struct list_head unread;
	u32 read;
};

#endif
