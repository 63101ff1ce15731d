// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include <fcntl.h>
#include <grp.h>
#include <linux/capability.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <sched.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "tests/module/identity.h"

#define FIRST_ID 1000
#define MEMLOCK_LIMIT (64UL * MIB)

/* Set for the time of a fork. */
static enum identity childs_identity;

static void set_capabilities(uint32_t mask)
{
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct data[_LINUX_CAPABILITY_U32S_3] = { { .effective = mask,
									   .permitted = mask } };

	assert_ok(syscall(SYS_capset, &header, data));
}

/* Root needs no no_new_privs for this. */
static void install_filter(void)
{
	struct sock_filter allow = BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW);

	assert_ok(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){ 1, &allow }));
}

/* Each of AppArmor's namespaces comes with a label, so no policy has to be compiled. */
static void change_label(void)
{
	static const char request[] = "changeprofile :softhca:unconfined";
	int fd;

	assert_true(!mount("none", "/sys/kernel/security", "securityfs", 0, NULL) ||
		    errno == EBUSY);
	assert_true(!mkdir("/sys/kernel/security/apparmor/policy/namespaces/softhca", 0755) ||
		    errno == EEXIST);
	fd = open("/proc/self/attr/apparmor/current", O_WRONLY | O_CLOEXEC);
	assert_int_equal(write(fd, request, strlen(request)), strlen(request));
	close(fd);
}

static void assume_identity(void)
{
	const enum identity identity = childs_identity;
	const uid_t uid = FIRST_ID + (identity == OTHER_USER) + 2 * (identity == THIRD_USER);
	const gid_t gid = FIRST_ID + (identity == OTHER_GROUP), extra = FIRST_ID + 2;

	if (!identity)
		return;
	childs_identity = 0;
	if (identity == NO_NEW_PRIVILEGES)
		assert_ok(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0));
	if (identity == SECCOMP_FILTER)
		install_filter();
	if (identity == OWN_LABEL)
		change_label();
	assert_ok(setrlimit(RLIMIT_MEMLOCK, &(struct rlimit){ MEMLOCK_LIMIT, MEMLOCK_LIMIT }));
	assert_ok(prctl(PR_SET_KEEPCAPS, 1));
	assert_ok(setgroups(identity == EXTRA_GROUP, &extra));
	assert_ok(setresgid(gid, gid, gid));
	assert_ok(setresuid(uid, uid, uid));
	if (identity == OWN_USER_NAMESPACE)
		assert_ok(unshare(CLONE_NEWUSER));
	set_capabilities(identity == EXTRA_CAPABILITY ? 1U << CAP_NET_RAW : 0);
	assert_ok(prctl(PR_SET_DUMPABLE, identity != NOT_DUMPABLE));
}

struct endpoint *spawn_config_as(enum identity identity, struct ep_config config)
{
	static bool hooked;
	struct endpoint *peer;

	if (!hooked)
		assert_ok(pthread_atfork(NULL, NULL, assume_identity));
	hooked = true;
	childs_identity = identity;
	peer = ep_spawn_config(config);
	childs_identity = 0;
	return peer;
}
