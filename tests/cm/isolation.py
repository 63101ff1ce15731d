# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Runs stock programs off the machine's network, as root or locked down."""

import os
import shlex
import signal
import sys
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Iterator

import harness
from harness import Argument, Process, wait_for

REFUSE_PTRACE = Path(__file__).resolve().with_name("refuse_ptrace.py")

# Unless they are refused, the first call fails with ESRCH and the others pass.
PROBE = """
import ctypes, errno
libc = ctypes.CDLL(None, use_errno=True)
for call in libc.ptrace, libc.process_vm_readv, libc.process_vm_writev:
    assert call(*map(ctypes.c_long, [2, 0, 0, 0, 0, 0])) == -1
    assert ctypes.get_errno() == errno.EPERM
print(open("/proc/self/status").read())
"""


def traffic(counters: dict[str, dict[str, int]]) -> int:
    return counters["direct"]["bytes"] + counters["driver"]["bytes"]


class Case(harness.Case):
    """The daemon runs as the programs do, and lasts for the whole test."""

    # Without root, capabilities or ptrace, as in a strict container.
    locked_down = True

    def setUp(self) -> None:
        super().setUp()
        if self.locked_down:
            self.drop_privileges()
            self.prefix = [*self.network(), *self.confinement()]
        else:
            self.prefix = self.network()
        self.hold()
        self.addCleanup(self.end_strays)
        self.sent = 0

    def end_strays(self) -> None:
        """After a failure, children that left their process group remain."""
        for context in self.status()["contexts"]:
            with suppress(ProcessLookupError):
                os.kill(context["pid"], signal.SIGKILL)

    def unshare(self) -> list[Argument]:
        if os.geteuid() == 0:
            return ["unshare", "--net"]
        user = "current" if self.locked_down else "root"
        return ["unshare", "--net", f"--map-{user}-user"]

    def network(self) -> list[Argument]:
        """Gives each program an empty namespace, with even loopback down."""
        return self.unshare()

    @staticmethod
    def confinement() -> list[Argument]:
        user = harness.as_unprivileged()
        if user:
            user += ["--inh-caps=-all", "--bounding-set=-all"]
        return [sys.executable, "-I", REFUSE_PTRACE, *user]

    def launch(self, line: str) -> Process:
        return self.start([self.softhca, "run", "--", *shlex.split(line)])

    def total_sent(self) -> int:
        """Gives the bytes of all programs so far, once they have ended."""
        reports = []

        def all_have_closed() -> bool:
            reports.append(self.status())
            return not reports[-1]["contexts"]

        wait_for(all_have_closed, "contexts to close")
        return traffic(reports[-1]["closed"])

    @contextmanager
    def sending(self, least: int) -> Iterator[None]:
        """The programs of the block must move that many bytes by RDMA."""
        yield
        before, self.sent = self.sent, self.total_sent()
        self.assertGreaterEqual(self.sent - before, least)

    def test_user(self) -> None:
        if self.locked_down:
            status = self.inside(*harness.python(PROBE))
            self.assertRegex(status, r"\nUid:\t[1-9]")
            self.assertRegex(status, r"\nCapPrm:\t0+\n")
            self.assertRegex(status, r"\nNoNewPrivs:\t1\n")
        else:
            self.assertEqual(self.inside("id", "-u"), "0\n")
        self.assertNotEqual(self.inside("readlink", "/proc/self/ns/net"),
                            os.readlink("/proc/self/ns/net") + "\n")
