# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""A fabric in the foreground, with stock programs on two of its nodes."""

import json
from typing import Any

import harness
from harness import Process, wait_for
from test_stock import is_listening, reserve_port


class Case(harness.Case):
    def start_daemon(self) -> None:
        self.daemon = self.start([self.softhca, "daemon"])
        self.addCleanup(self.daemon.wait, harness.TIMEOUT)
        self.addCleanup(self.daemon.terminate)
        self.read_line(self.daemon)

    def on(self, node: str, *command: harness.Argument) -> Process:
        return self.start([self.softhca, "run", "--node", node, "--", *command])

    def add_nodes(self, *nodes: str) -> None:
        for node in nodes:
            self.finish(self.on(node, "true"))

    def start_pair(self, line: str, server_node: str = "b") -> tuple[Process, Process]:
        """The client is on the node a."""
        with reserve_port() as reservation:
            port = reservation.getsockname()[1]
            command = [*line.split(), "-p", str(port)]
            server = self.on(server_node, *command)
            wait_for(lambda: is_listening(port) or server.poll() is not None, "the server")
        return server, self.on("a", *command, "127.0.0.1")

    def run_pair(self, line: str, server_node: str = "b") -> None:
        for process in self.start_pair(line, server_node):
            self.finish(process)

    def links(self, *arguments: str) -> Any:
        return json.loads(self.call("link", "--json", *arguments).stdout)["links"]

    def wait_for_traffic(self, path: str) -> None:
        """Until more has been sent on the "direct" path, or on that of the "driver"."""
        def sent() -> int:
            return sum(context[path]["messages"] for context in self.status()["contexts"])

        before = sent()
        wait_for(lambda: sent() > before + 1000, f"traffic on the {path} path")

    def assert_refused(self, cause: str, *arguments: harness.Argument) -> None:
        self.assertIn(cause, self.call(*arguments, status=125).stderr)
