# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Runs a command that may not trace a process or copy to or from one."""

import errno
import os
import signal
import sys

import seccomp

REFUSED = ("ptrace", "process_vm_readv", "process_vm_writev", "pidfd_getfd")

rules = seccomp.SyscallFilter(seccomp.ALLOW)
for name in REFUSED:
    rules.add_rule(seccomp.ERRNO(errno.EPERM), name)
rules.load()
# Python ignores these, and the command would inherit that.
for number in (signal.SIGPIPE, signal.SIGXFSZ):
    signal.signal(number, signal.SIG_DFL)
os.execvp(sys.argv[1], sys.argv[1:])
