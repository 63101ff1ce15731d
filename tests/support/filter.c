// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "tests/support/filter.h"

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include "tests/support/check.h"

#define LOAD(field) BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, field))
#define UNLESS(value, skip) BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, value, 0, skip)
#define KILL BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS)
#define ALLOW BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)

static void install(struct sock_filter *code, unsigned short length)
{
	assert_ok(prctl(PR_SET_NO_NEW_PRIVS, 1L, 0L, 0L, 0L));
	assert_ok(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){ length, code }));
}

void die_on_call(long number)
{
	struct sock_filter code[] = { LOAD(nr), UNLESS(number, 1), KILL, ALLOW };

	install(code, COUNT_OF(code));
}

void die_on_becoming_dumpable(void)
{
	struct sock_filter code[] = { LOAD(nr),	     UNLESS(SYS_prctl, 5),
				      LOAD(args[0]), UNLESS(PR_SET_DUMPABLE, 3),
				      LOAD(args[1]), UNLESS(1, 1),
				      KILL,	     ALLOW };

	install(code, COUNT_OF(code));
}
