# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Programs on the nodes of a fabric that 'softhca daemon' runs."""

import os
import shlex
import signal
from typing import Sequence

import harness
from harness import Argument, Process, wait_for

CALLER = os.environ["CALLER_PROGRAM"]
READY = "softhca: the fabric is ready"
RPING = "rping -C 5 -S 100 -V -v"
LAST_PING = "ping data: rdma-ping-4: EFGHIJ"


class Case(harness.Case):
    def start_daemon(self, *options: Argument) -> Process:
        return self.await_daemon(self.start([self.softhca, "daemon", *options]))

    def await_daemon(self, daemon: Process) -> Process:
        """A killed daemon would leave its files behind."""
        def stop() -> None:
            if daemon.poll() is None:
                os.killpg(daemon.pid, signal.SIGTERM)
                daemon.wait(harness.TIMEOUT)

        self.addCleanup(stop)
        self.assertEqual(self.read_line(daemon), READY)
        return daemon

    def launch(self, node: str, line: str) -> Process:
        """The node's name may be followed by options."""
        return self.start([self.softhca, "run", "--node", *node.split(), "--",
                           *shlex.split(line)])

    def on(self, node: str, line: str) -> str:
        return self.finish(self.launch(node, line)).stdout.strip()

    def refusal(self, *options: Argument) -> str:
        return self.call("run", *options, "--", "true", status=125).stderr

    def sent_bytes(self, paths: Sequence[str] = ("direct", "driver")) -> int:
        wait_for(lambda: not self.status()["contexts"], "contexts to close")
        closed = self.status()["closed"]
        return sum(closed[path]["bytes"] for path in paths)
