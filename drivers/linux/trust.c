// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Who may map whom: only processes that could take each other over anyway. */
#include <linux/cred.h>
#include <linux/moduleparam.h>
#include <linux/pid_namespace.h>
#include <linux/sched/coredump.h>
#include <linux/sched/signal.h>
#include <linux/security.h>

#include "drivers/linux/context.h"

static bool direct = true;
module_param(direct, bool, 0444);
MODULE_PARM_DESC(direct, "Let processes with the same credentials map each other (default Y)");

static bool same_ids(const struct cred *a, const struct cred *b)
{
	return uid_eq(a->uid, b->uid) && uid_eq(a->euid, b->euid) && uid_eq(a->suid, b->suid) &&
	       uid_eq(a->fsuid, b->fsuid) && gid_eq(a->gid, b->gid) && gid_eq(a->egid, b->egid) &&
	       gid_eq(a->sgid, b->sgid) && gid_eq(a->fsgid, b->fsgid);
}

/* The kernel keeps them sorted. */
static bool same_groups(const struct group_info *a, const struct group_info *b)
{
	return a->ngroups == b->ngroups && !memcmp(a->gid, b->gid, a->ngroups * sizeof(*a->gid));
}

static bool same_set(kernel_cap_t a, kernel_cap_t b)
{
	return cap_issubset(a, b) && cap_issubset(b, a);
}

static bool same_capabilities(const struct cred *a, const struct cred *b)
{
	return same_set(a->cap_effective, b->cap_effective) &&
	       same_set(a->cap_permitted, b->cap_permitted) &&
	       same_set(a->cap_inheritable, b->cap_inheritable) &&
	       same_set(a->cap_ambient, b->cap_ambient) && same_set(a->cap_bset, b->cap_bset);
}

/* A filter is the same only if both have inherited it. */
static bool same_seccomp(const struct task_struct *a, const struct task_struct *b)
{
#ifdef CONFIG_SECCOMP
	return READ_ONCE(a->seccomp.mode) == READ_ONCE(b->seccomp.mode) &&
	       READ_ONCE(a->seccomp.filter) == READ_ONCE(b->seccomp.filter);
#else
	return true;
#endif
}

static u32 security_label(struct task_struct *task)
{
	u32 label;

	security_task_getsecid_obj(task, &label);
	return label;
}

static bool are_equals(struct task_struct *one, struct task_struct *other)
{
	const struct cred *a = __task_cred(one), *b = __task_cred(other);

	return a->user_ns == b->user_ns && same_ids(a, b) &&
	       same_groups(a->group_info, b->group_info) && same_capabilities(a, b) &&
	       task_active_pid_ns(one) == task_active_pid_ns(other) &&
	       task_no_new_privs(one) == task_no_new_privs(other) && same_seccomp(one, other) &&
	       security_label(one) == security_label(other);
}

/* The first thread may have exited, and after an exec none is left in the address space. */
static struct task_struct *find_thread(const struct shca_ib_context *context)
{
	struct task_struct *leader = pid_task(context->process, PIDTYPE_TGID), *thread;

	if (!leader)
		return NULL;
	for_each_thread(leader, thread)
	{
		const struct mm_struct *mm = READ_ONCE(thread->mm);

		if (mm)
			return mm == context->mm ? thread : NULL;
	}
	return NULL;
}

static bool is_dumpable(const struct shca_ib_context *context)
{
	return get_dumpable(context->mm) == SUID_DUMP_USER;
}

/* "thread" is one of the reader's, or NULL for any. */
static bool trusts(const struct shca_ib_context *owner, const struct shca_ib_context *reader,
		   struct task_struct *thread)
{
	struct task_struct *owners;
	bool equal;

	/* The context of an XRC domain is nobody's. */
	if (!owner || !owner->mm || !reader || !reader->mm)
		return false;

	rcu_read_lock();
	if (!thread)
		thread = find_thread(reader);
	owners = find_thread(owner);
	equal = thread && owners && are_equals(thread, owners);
	rcu_read_unlock();

	/* Pairs with commit_creds(): whoever sees dropped privileges sees the flag cleared. */
	smp_rmb();
	return equal && is_dumpable(reader) && is_dumpable(owner);
}

/* The model asks only during the reader's own system calls. */
bool shca_backend_may_share(struct shca_context *reader, struct shca_context *owner)
{
	return direct && shca_ib_context_is_callers(reader->backend_data) &&
	       trusts(owner->backend_data, reader->backend_data, current);
}

bool shca_backend_same_user(const struct shca_context *a, const struct shca_context *b)
{
	return trusts(a->backend_data, b->backend_data, NULL);
}
