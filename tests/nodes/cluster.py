# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Programs on the nodes of a fabric that 'softhca daemon' runs."""

import os
import shlex
import signal
from typing import Callable, Sequence

import harness
from conversation import TOO_EARLY, has_succeeded
from harness import Argument, Process, Result, wait_for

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

    def insist(self, start_client: Callable[[], Process]) -> str:
        """Repeats a client until its server listens, and gives its output."""
        results: list[Result] = []

        def got_through() -> bool:
            results.append(self.finish(start_client(), None))
            return not TOO_EARLY.search(results[-1].stdout + results[-1].stderr)

        wait_for(got_through, "the server to listen")
        self.assertTrue(has_succeeded(results[-1].returncode, results[-1].stderr), results[-1])
        return results[-1].stdout

    def sent_bytes(self, paths: Sequence[str] = ("direct", "driver")) -> int:
        wait_for(lambda: not self.status()["contexts"], "contexts to close")
        closed = self.status()["closed"]
        return sum(closed[path]["bytes"] for path in paths)
